//! Codex, driven through `codex exec --json`. It reports tokens but no cost, and its errors only as text.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use jiff::civil::{DateTime, Time};
use jiff::{ToSpan, ZonedDateTime};
use serde_json::{Value, json};

use crate::call::Attempt;
use crate::output::text;
use crate::placeholders::Sweep;
use crate::sandbox::{self, Access, real};
use crate::session::Report;
use crate::supervisor::{Input, Link};
use crate::{Failure, Kind, Outcome, instructions};

const SETTINGS: &[&str] = &[
    "approval_policy=\"never\"",
    // A login shell may reset PATH.
    "allow_login_shell=false",
    // Hides keys and tokens from commands.
    "shell_environment_policy.ignore_default_excludes=false",
    "default_permissions=\"prd\"",
    "features.hooks=false",
    "features.unbounded_connection_retries=false",
];

const WITHOUT_SUPERPOWERS: &[&str] =
    &["features.plugins=false", "features.multi_agent=false", "skills.include_instructions=false"];

pub(crate) fn call(attempt: &Attempt) -> Outcome {
    let scratch = match sandbox::scratch(attempt.place) {
        Ok(scratch) => scratch,
        Err(failure) => return failure.into(),
    };
    let _placeholders = (!attempt.call.read_only).then(|| Sweep::new(&attempt.place.dir));
    let (mut report, mut message) = (Report::default(), String::new());
    let exit = attempt.run(command(attempt, scratch.path()), Input::Prompt(&attempt.call.prompt), &mut |line, link| {
        match serde_json::from_str(line) {
            Ok(event) => read(&event, &mut report, &mut message, link, attempt),
            Err(_) => link.log.result(line),
        }
    });
    report.outcome(Kind::Codex, attempt, exit)
}

fn command(attempt: &Attempt, scratch: &Path) -> Command {
    let Attempt { call, place, .. } = attempt;
    let mut settings: Vec<String> = SETTINGS.iter().map(|setting| setting.to_string()).collect();
    if !call.superpowers {
        settings.extend(WITHOUT_SUPERPOWERS.iter().map(|setting| setting.to_string()));
    }
    settings.push(permissions(attempt, scratch));
    let project = instructions::read(&place.dir, &["AGENTS.md"]);
    if !project.is_empty() {
        settings.push(format!("developer_instructions={}", json!(project)));
    }
    // A trusted worktree's `.codex/config.toml` could start programs outside the sandbox.
    settings.push(format!("projects={{{}={{trust_level=\"untrusted\"}}}}", json!(real(&place.dir).to_string_lossy())));

    let mut command = attempt.command();
    // A command that one of the user's rules allows would run outside the sandbox.
    command.args(["exec", "--json", "--ignore-rules"]);
    command.arg("-C").arg(&place.dir).args(settings.iter().flat_map(|setting| ["-c", setting]));
    command.args(call.model.iter().map(|model| format!("--model={model}")));
    if let Some(session) = attempt.resume {
        command.args(["resume", &session.id]);
    }
    command.arg("-").env("TMPDIR", scratch);
    sandbox::redirect_caches(&mut command, place);
    command
}

/// A profile, unlike `--sandbox`, can keep a path read-only inside a writable folder. The most specific path wins.
fn permissions(attempt: &Attempt, scratch: &Path) -> String {
    let Access { mut writable, kept } = Access::of(attempt.call, attempt.place);
    // Its sandbox fails to start with a single writable file.
    writable.retain(|path| path.is_dir());
    let mut rules = BTreeMap::from([("/".into(), "read"), (scratch.to_owned(), "write")]);
    for (paths, access) in [(writable, "write"), (kept, "read"), (sandbox::logins(attempt.place), "deny")] {
        rules.extend(paths.into_iter().map(|path| (path, access)));
    }
    let rules: Vec<_> =
        rules.iter().map(|(path, access)| format!("{}={access:?}", json!(path.to_string_lossy()))).collect();
    // Without the network even loopback is denied.
    format!("permissions.prd={{filesystem={{{}}},network={{enabled=true}}}}", rules.join(","))
}

fn read(event: &Value, report: &mut Report, message: &mut String, link: &mut Link, attempt: &Attempt) {
    let item = &event["item"];
    match (text(&event["type"]), text(&item["type"])) {
        ("thread.started", _) => report.id = event["thread_id"].as_str().map(str::to_owned),
        ("item.started", "command_execution") => attempt.act(link, &format!("Run {}", script(text(&item["command"])))),
        ("item.completed", "command_execution") => link.log.result(text(&item["aggregated_output"])),
        ("item.completed", "file_change") => {
            for change in item["changes"].as_array().into_iter().flatten() {
                attempt.act(link, &format!("Edit {}", text(&change["path"])));
            }
        }
        ("item.completed", "agent_message") => {
            *message = text(&item["text"]).to_owned();
            link.log.write(message);
        }
        ("item.completed", "error") => drop(link.log.write(text(&item["message"]))),
        ("error", _) => {
            if let failure @ Failure::Login(_) = classify(link.log.write(text(&event["message"]))) {
                report.verdict = Some(Err(failure));
                link.stop();
            }
        }
        ("turn.failed", _) => report.verdict = Some(Err(classify(link.log.write(text(&event["error"]["message"]))))),
        ("turn.completed", _) => {
            report.totals.input_tokens = event["usage"]["input_tokens"].as_u64();
            report.totals.output_tokens = event["usage"]["output_tokens"].as_u64();
            report.verdict = Some(Ok(std::mem::take(message)));
        }
        _ => {}
    }
}

/// A command without the shell that Codex wraps it in.
fn script(command: &str) -> &str {
    let inner = command.split_once(" -c ").map_or(command, |(_, inner)| inner);
    ['\'', '"'].iter().find_map(|&quote| inner.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(inner)
}

fn classify(message: String) -> Failure {
    let lower = message.to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
    if says(&["401 unauthorized", "sign in again", "missing environment variable"]) {
        Failure::Login(message)
    } else if says(&["usage limit", "quota exceeded", "429 too many requests"]) {
        Failure::UsageLimit { resets_at: reset_time(&lower, &ZonedDateTime::now()), message }
    } else {
        Failure::Failed(message)
    }
}

/// Reads "try again at 2:24 pm." or "try again at jan 3rd, 2027 2:24 pm.", which are in local time.
fn reset_time(message: &str, now: &ZonedDateTime) -> Option<u64> {
    let when = message.split_once("try again at ")?.1.split('.').next()?;
    let time = match when.split_once(", ") {
        Some((day, rest)) => {
            let day = day.trim_end_matches(char::is_alphabetic);
            DateTime::strptime("%b %d %Y %I:%M %p", format!("{day} {rest}")).ok()?
        }
        None => now.date().to_datetime(Time::strptime("%I:%M %p", when).ok()?),
    };
    // The seconds were cut off.
    let after = time.to_zoned_datetime(now.time_zone().clone()).ok()?.checked_add(1.minute()).ok()?;
    after.timestamp().as_second().try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_when_the_limit_resets() {
        let now = jiff::Timestamp::UNIX_EPOCH.to_zoned_datetime(jiff::tz::TimeZone::UTC);
        assert_eq!(reset_time("try again at 1:00 pm.", &now), Some(13 * 3600 + 60));
        assert_eq!(reset_time("or try again at jan 3rd, 1970 1:00 am.", &now), Some(49 * 3600 + 60));
        assert_eq!(reset_time("try again later.", &now), None);
    }
}
