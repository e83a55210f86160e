//! Claude Code, driven through `claude -p`.
//!
//! It runs outside the sandbox, where its login is. It starts every command through a prefix that confines it, and
//! its file tools get the same policy as permission rules.

mod account;
mod events;
mod permissions;
mod settings;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use prd_process::{Confinement, Input};

use crate::attempt::Attempt;
use crate::{Failure, Outcome, deny_rules};

pub(crate) use account::account;

const SWITCHES: &[&str] = &[
    // No command may move the next one out of the worktree.
    "CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY",
    // It would attach any file that a card mentions as `@path`, whatever the permission rules say.
    "CLAUDE_CODE_DISABLE_ATTACHMENTS",
    // It would wait for such a command, and then give a second result in the place of the first.
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS",
];

pub(crate) fn call(attempt: &Attempt) -> Result<Outcome, Failure> {
    let Attempt { call, place, .. } = attempt;
    let confinement = attempt.confine(|needs| {
        if call.superpowers {
            needs.readable.extend(settings::plugin_folders(&deny_rules::claude_folder(place)));
            needs.env.extend(["CLAUDE_PLUGIN_ROOT", "CLAUDE_PROJECT_DIR"].map(String::from));
        }
        Ok(())
    })?;
    let mut command = match &confinement {
        Some(confinement) => {
            let mut command = place.trusted_command(attempt.program);
            command.env("CLAUDE_CODE_SHELL_PREFIX", write_prefix(confinement)?);
            command
        }
        None => place.command(attempt.program),
    };
    // Partial messages keep a long answer from looking like silence.
    command.args(["-p", "--output-format", "stream-json", "--verbose", "--include-partial-messages"]);
    command.args(["--permission-mode", "dontAsk", "--strict-mcp-config"]);
    command.envs(SWITCHES.iter().map(|name| (name, "1")));
    // A command that hangs should fail by itself, and leave the agent time to say so.
    let patience = call.command_limit.min(call.total.mul_f64(0.9)).as_millis().min(i32::MAX as u128).to_string();
    command.env("BASH_DEFAULT_TIMEOUT_MS", &patience).env("BASH_MAX_TIMEOUT_MS", &patience);
    settings::apply(&mut command, call, place, confinement.as_ref());
    command.args(call.model.iter().map(|model| format!("--model={model}")));
    command.args(call.schema.iter().map(|schema| format!("--json-schema={schema}")));
    if let Some(session) = attempt.resume {
        command.args(["--resume", &session.id]);
    }
    if let Some(budget) = call.budget_usd {
        command.arg(format!("--max-budget-usd={budget}"));
    }

    let mut events = events::Events::default();
    let supervised =
        attempt.run(command, Input::Prompt(&attempt.prompt()), confinement.as_ref(), &mut |line, channel| {
            events.read(line, channel, attempt)
        });
    Ok(events.digest.outcome(attempt, supervised))
}

/// Writes the script to which Claude Code hands each command, as one argument.
fn write_prefix(confinement: &Confinement) -> Result<PathBuf, Failure> {
    let file = confinement.folder().join("confine");
    let words = confinement.wrap(&["bash".into(), "-c".into()]);
    let words = shlex::try_join(words.iter().map(String::as_str)).expect("a path holds no NUL");
    // Claude Code ends a command by noting its folder in the system's temporary one, which may not be writable.
    let script = format!("#!/bin/sh\nexec {words} \"${{1%' && pwd -P >| '*}}\"\n");
    fs::write(&file, script)
        .and_then(|()| fs::set_permissions(&file, fs::Permissions::from_mode(0o700)))
        .map_err(|error| Failure::Spawn(format!("a sandbox: {}: {error}", file.display())))?;
    Ok(file)
}
