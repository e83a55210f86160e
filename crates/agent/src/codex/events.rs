//! Reading the output of `codex exec --json`. Unknown events and fields are ignored.

use std::collections::HashSet;

use jiff::civil::{DateTime, Time};
use jiff::{ToSpan, ZonedDateTime};
use prd_process::Channel;
use serde_json::Value;

use super::bridge::CONNECTED;
use crate::attempt::Attempt;
use crate::session::Digest;
use crate::{Failure, provider, text};

const ESCAPED: &str = "Codex in the sandbox: this version runs its commands by itself; npm install -g @openai/codex";

pub(super) struct Events {
    pub digest: Digest,
    message: String,
    /// Codex must use the server in the sandbox, and has not connected to it yet.
    awaiting_bridge: bool,
    /// The ids of the commands under way.
    commands: HashSet<String>,
}

impl Events {
    pub fn new(confined: bool) -> Events {
        Events {
            digest: Digest::default(),
            message: String::new(),
            awaiting_bridge: confined,
            commands: HashSet::new(),
        }
    }

    pub fn read(&mut self, line: &str, channel: &mut Channel, attempt: &Attempt) {
        if line == CONNECTED {
            self.awaiting_bridge = false;
            return;
        }
        let Ok(event) = serde_json::from_str::<Value>(line) else {
            return channel.log.result(line);
        };
        let item = &event["item"];
        match (text(&event["type"]), text(&item["type"])) {
            _ if self.digest.verdict.is_some() => {}
            ("thread.started", _) => self.digest.id = event["thread_id"].as_str().map(str::to_owned),
            ("item.started", "command_execution" | "file_change") if self.awaiting_bridge => {
                self.stop(Failure::Spawn(ESCAPED.into()), channel);
            }
            ("item.started", "command_execution") => {
                self.commands.insert(text(&item["id"]).to_owned());
                attempt.act(channel, &format!("Run {}", script(text(&item["command"]))));
            }
            ("item.completed", "command_execution") => {
                self.commands.remove(text(&item["id"]));
                channel.log.result(text(&item["aggregated_output"]));
            }
            ("item.completed", "file_change") => {
                for change in item["changes"].as_array().into_iter().flatten() {
                    attempt.act(channel, &format!("Edit {}", text(&change["path"])));
                }
            }
            ("item.completed", "agent_message") => {
                self.message = text(&item["text"]).to_owned();
                channel.log.write(&self.message);
            }
            ("item.completed", "error") => drop(channel.log.write(text(&item["message"]))),
            ("error", _) => {
                if let failure @ Failure::Login(_) = classify(channel.log.write(text(&event["message"]))) {
                    self.stop(failure, channel);
                }
            }
            ("turn.failed", _) => {
                self.digest.verdict = Some(Err(classify(channel.log.write(text(&event["error"]["message"])))));
            }
            ("turn.completed", _) => {
                self.digest.totals.input_tokens = event["usage"]["input_tokens"].as_u64();
                self.digest.totals.output_tokens = event["usage"]["output_tokens"].as_u64();
                self.digest.verdict = Some(Ok(std::mem::take(&mut self.message)));
            }
            _ => {}
        }
        attempt.waits_for_command(channel, !self.commands.is_empty() && self.digest.verdict.is_none());
    }

    fn stop(&mut self, failure: Failure, channel: &mut Channel) {
        self.digest.verdict = Some(Err(failure));
        channel.stop();
    }
}

/// A command without the shell that Codex wraps it in.
fn script(command: &str) -> &str {
    let inner = command.split_once(" -c ").map_or(command, |(_, inner)| inner);
    ['\'', '"'].iter().find_map(|&quote| inner.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(inner)
}

fn classify(message: String) -> Failure {
    match provider::classify(None, message) {
        Failure::UsageLimit { message, .. } => {
            Failure::UsageLimit { resets_at: reset_time(&message.to_lowercase(), &ZonedDateTime::now()), message }
        }
        failure => failure,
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
