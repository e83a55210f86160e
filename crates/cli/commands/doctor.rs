//! `prd doctor`: each check, and how to mend the ones that fail.

use prd_backlog::text::count;
use prd_runner::{Client, Error, Request, Result, Select};
use prd_sdd::config::Land;
use prd_sdd::{Config, Site, Tested};
use prd_tui::page::{BAD, BOLD, DIM, GOOD, PLAIN, Page, span};
use serde_json::json;

use crate::output::{self, Output};

pub fn doctor(client: &Client, restore: bool, out: Output) -> Result<u8> {
    let (repo, mut checks) = (&client.repo, Vec::new());
    let mut check = |name: &str, result: Result<String>| {
        if !out.json {
            _ = output::print(&page(name, &result));
        }
        let (ok, (said, hint)) =
            (result.is_ok(), result.map_or_else(|error| (error.message, error.hint), |said| (said, None)));
        checks.push(json!({"check": name, "ok": ok, "detail": said, "hint": hint}));
        ok
    };
    let git = check("git", repo.check_git().map_err(Error::from));
    check("identity", repo.check_identity().map(|()| "git knows who you are".into()).map_err(Error::from));
    let found = if repo.checkout.join(prd_sdd::config::FILE).exists() {
        "prd.toml is valid"
    } else {
        "there is no prd.toml, so the defaults apply"
    };
    check("config", client.config().map(|_| found.into()));
    if let Ok(config) = client.config() {
        check("backlog", backlog(client, restore));
        let target = repo.target(config.target.as_deref()).map_err(Error::from);
        check("target", target.clone());
        let agent = prd_runner::ready_agent(repo, &config);
        check(
            "agent",
            agent.clone().map(|agent| {
                format!(
                    "{}, {}",
                    agent.kind,
                    if agent.sandboxed() { "whose sandbox starts" } else { "which is not sandboxed" }
                )
            }),
        );
        if config.land == Land::Pr {
            let version = std::process::Command::new("gh").arg("--version").output();
            check(
                "gh",
                version
                    .map(|_| "found".into())
                    .map_err(|_| Error::new("gh is not on PATH").hint("install the GitHub CLI, and run gh auth login")),
            );
        }
        if let (Ok(target), true) = (target, git) {
            check("tests", tests(client, config, &target));
        }
    }
    out.result(&checks, |_| Page::default())?;
    Ok(checks.iter().any(|check| check["ok"] == false).into())
}

fn page(name: &str, result: &Result<String>) -> Page {
    let mut page = Page::default();
    match result {
        Ok(said) => page.line([span("ok    ", GOOD), span(format!("{name:<10}"), BOLD), span(said, PLAIN)]),
        Err(Error { message, hint, .. }) => {
            let (first, rest) = message.split_once('\n').unwrap_or((message, ""));
            page.line([span("FAIL  ", BAD), span(format!("{name:<10}"), BOLD), span(first, PLAIN)]).text(16, rest, DIM);
            page.text(16, &hint.as_ref().map_or(String::new(), |hint| format!("→ {hint}")), PLAIN)
        }
    };
    page
}

fn backlog(client: &Client, restore: bool) -> Result<String> {
    match client.request(Request::records(Select::All)) {
        Ok(response) => Ok(count(response.cards.len(), "card")),
        Err(error)
            if error.damage
                && (restore || output::confirm(&format!("{error}. Restore it from its automatic export?"))?) =>
        {
            Ok(format!("restored {}; the damaged store is kept beside the new one", count(client.restore()?, "card")))
        }
        Err(error) => Err(error),
    }
}

/// Runs the tests as a card's would be run: on the target, in a worktree, and confined.
fn tests(client: &Client, config: Config, target: &str) -> Result<String> {
    let Some(command) = config.test.clone() else {
        return Ok("there is no test command, so no card lands without you; set test in prd.toml".into());
    };
    output::note(&format!("running `{command}` on {target}"));
    let (agent, cancel) = (config.agent(&client.repo.checkout), crate::signals::cancel()?);
    let site = Site::new(client.repo.clone(), config, agent.as_ref(), "doctor")?;
    let hint = "if they pass in your checkout, they need ignored files: name them in .worktreeinclude, or set setup in prd.toml";
    match site.test_commit(&client.repo.tip(target)?, &cancel)? {
        Tested::Passed => Ok(format!("`{command}` passes")),
        Tested::Flaked(_) => Ok(format!("`{command}` is flaky: it passed only when run again")),
        Tested::Failed(output) => Err(Error::new(output).hint(hint)),
    }
}
