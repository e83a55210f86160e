//! `prd demo`: a scripted agent, and everything else real, in a temporary repository.

use std::process::Command;
use std::time::Duration;

use prd_runner::{Client, Error, Import, Options, Request, Result, Run};

use super::run;
use crate::output::{self, Output};

const FILES: [(&str, &str); 3] = [
    ("project.sh", include_str!("../demo/project.sh")),
    ("agent.sh", include_str!("../demo/agent.sh")),
    ("cards.jsonl", include_str!("../demo/cards.jsonl")),
];

pub fn demo(keep: bool) -> Result<u8> {
    let folder = tempfile::Builder::new().prefix("prd-demo-").disable_cleanup(keep).tempdir()?;
    FILES.iter().try_for_each(|(name, text)| std::fs::write(folder.path().join(name), text))?;
    let made = Command::new("sh").arg("project.sh").current_dir(&folder).output()?;
    if !made.status.success() {
        return Err(Error::new(format!(
            "the demo's repository cannot be made: {}",
            String::from_utf8_lossy(&made.stderr)
        )));
    }
    let client = Client::discover(&folder.path().join("textkit"))?;
    let lines = Import::new(&client.repo).read(&folder.path().join("cards.jsonl"), true)?;
    client.request(Request::Add { lines, dry_run: false })?;

    let out = Output { json: false };
    output::note("The agent is scripted: no model runs. The scheduler, worktrees, tests and merges are real.\n");
    super::read::status(&client, out)?;
    output::raw(b"\n")?;
    let started = Run::start(&client, Options::default())?;
    let on_board = output::is_interactive();
    let summary = if on_board {
        run::with_board(&client, started, "demo, scripted agent", Duration::from_secs(4))?
    } else {
        run::with_lines(started, out)?
    };
    let code = run::conclude(&client, summary, on_board, out)?;
    output::note(&match keep {
        true => format!(
            "\nlook around with: cd {} && prd show 7 && git log --graph --oneline",
            client.repo.checkout.display()
        ),
        false => "\nto look around afterwards, run prd demo --keep; in your own repository, start with prd add".into(),
    });
    Ok(code)
}
