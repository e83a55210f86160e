//! Reading Claude Code's `stream-json` output. Unknown events and fields are ignored.

use std::collections::HashSet;

use prd_process::Channel;
use serde_json::Value;

use crate::attempt::Attempt;
use crate::session::Digest;
use crate::{Failure, Usage, provider, text};

#[derive(Default)]
pub(super) struct Events {
    pub digest: Digest,
    /// The class of the last API error, which the result leaves out.
    error: String,
    resets_at: Option<u64>,
    /// The ids of the tool calls under way.
    tools: HashSet<String>,
    /// What the model has said since its last tool call. A model that ignores the schema is asked once more, and its
    /// reply may then be in either message.
    said: String,
}

impl Events {
    pub fn read(&mut self, line: &str, channel: &mut Channel, attempt: &Attempt) {
        let Ok(event) = serde_json::from_str::<Value>(line) else {
            channel.log.result(line);
            return;
        };
        let blocks = event["message"]["content"].as_array().into_iter().flatten();
        match (text(&event["type"]), text(&event["subtype"])) {
            ("system", "init") => self.digest.id = event["session_id"].as_str().map(str::to_owned),
            ("system", "api_retry") => self.retry(&event, channel),
            ("rate_limit_event", _) if event["rate_limit_info"]["status"] == "rejected" => {
                self.resets_at = event["rate_limit_info"]["resetsAt"].as_u64();
            }
            ("assistant", _) => {
                self.error = text(&event["error"]).to_owned();
                for block in blocks {
                    match text(&block["type"]) {
                        "text" => {
                            channel.log.write(text(&block["text"]));
                            self.said += &format!("{}\n", text(&block["text"]));
                        }
                        "tool_use" if block["name"] == "StructuredOutput" => {
                            drop(channel.log.write(&block["input"].to_string()))
                        }
                        "tool_use" => {
                            self.said.clear();
                            self.tools.insert(text(&block["id"]).to_owned());
                            attempt.act(channel, &describe(block));
                        }
                        _ => {}
                    }
                }
            }
            ("user", _) => {
                for block in blocks {
                    self.tools.remove(text(&block["tool_use_id"]));
                    channel.log.result(text(&block["content"]));
                }
            }
            ("result", _) => self.result(&event, channel, attempt.call.schema.is_some()),
            _ => {}
        }
        attempt.waits_for_command(channel, !self.tools.is_empty());
    }

    fn retry(&mut self, event: &Value, channel: &mut Channel) {
        let note = channel.log.write(&format!("API error {} ({})", event["error_status"], text(&event["error"])));
        // Claude Code would go on for three minutes. Its first retry is the one that renews an expired token.
        if event["error_status"] == 401 && self.error == "401" {
            self.digest.verdict = Some(Err(Failure::Login(note)));
            channel.stop();
        }
        self.error = event["error_status"].to_string();
    }

    fn result(&mut self, event: &Value, channel: &mut Channel, has_schema: bool) {
        if self.digest.id.is_some() {
            self.digest.totals = totals(event);
        }
        // The call was ended for another reason or has given its reply, and only its cost is news.
        if channel.interrupted() || matches!(self.digest.verdict, Some(Ok(_))) {
            return;
        }
        // An API failure has the subtype `success`.
        if event["is_error"] == false || event["subtype"] == "error_max_structured_output_retries" {
            let message = match &event["structured_output"] {
                Value::Null if has_schema && !self.said.is_empty() => std::mem::take(&mut self.said),
                Value::Null => text(&event["result"]).to_owned(),
                reply => reply.to_string(),
            };
            self.digest.verdict = Some(Ok(message));
            return;
        }
        let causes = [&event["result"], &event["errors"][0], &event["subtype"]];
        let message = channel.log.write(causes.iter().find_map(|cause| cause.as_str()).unwrap_or_default());
        let status = event["api_error_status"].as_u64();
        self.digest.verdict = Some(Err(match self.error.as_str() {
            _ if event["subtype"] == "error_max_budget_usd" => Failure::Budget,
            // A subscription that does not cover the call gets this class too.
            "authentication_failed" if status != Some(403) => Failure::Login(message),
            "billing_error" => Failure::Refused(message),
            class => match provider::classify(status.or(status_of(class)), message) {
                Failure::UsageLimit { message, .. } => Failure::UsageLimit { message, resets_at: self.resets_at },
                failure => failure,
            },
        }));
    }
}

/// The HTTP status that a class of error stands for. After a retry, the class is the status itself.
fn status_of(class: &str) -> Option<u64> {
    match class {
        "rate_limit" => Some(429),
        "server_error" | "overloaded" => Some(500),
        "model_not_found" => Some(404),
        _ => class.parse().ok(),
    }
}

/// Unlike `usage`, `modelUsage` counts subagents; like the cost, it covers the whole session.
fn totals(result: &Value) -> Usage {
    let sum = |keys: &[&str]| {
        let models = result["modelUsage"].as_object()?.values();
        Some(models.flat_map(|model| keys.iter().filter_map(|key| model[key].as_u64())).fold(0, u64::saturating_add))
    };
    Usage {
        input_tokens: sum(&["inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"]),
        output_tokens: sum(&["outputTokens"]),
        cost_usd: result["total_cost_usd"].as_f64(),
    }
}

fn describe(tool: &Value) -> String {
    let keys = ["file_path", "command", "pattern", "skill", "description"];
    let subject = keys.iter().find_map(|key| tool["input"][key].as_str()).unwrap_or_default();
    format!("{} {subject}", text(&tool["name"]))
}
