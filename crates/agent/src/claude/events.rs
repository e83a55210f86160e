//! Reading Claude Code's `stream-json` output. Unknown events and fields are ignored.

use serde_json::Value;

use crate::call::Attempt;
use crate::output::text;
use crate::session::Report;
use crate::supervisor::Link;
use crate::{Failure, Usage};

#[derive(Default)]
pub(super) struct Events {
    pub report: Report,
    /// The class of the last API error, which the result leaves out.
    error: String,
    resets_at: Option<u64>,
}

impl Events {
    pub fn read(&mut self, line: &str, link: &mut Link, attempt: &Attempt) {
        let Ok(event) = serde_json::from_str::<Value>(line) else {
            link.log.result(line);
            return;
        };
        let blocks = event["message"]["content"].as_array().into_iter().flatten();
        match (text(&event["type"]), text(&event["subtype"])) {
            ("system", "init") => self.report.id = event["session_id"].as_str().map(str::to_owned),
            ("system", "api_retry") => self.retry(&event, link),
            ("rate_limit_event", _) if event["rate_limit_info"]["status"] == "rejected" => {
                self.resets_at = event["rate_limit_info"]["resetsAt"].as_u64();
            }
            ("assistant", _) => {
                self.error = text(&event["error"]).to_owned();
                for block in blocks {
                    match text(&block["type"]) {
                        "text" => drop(link.log.write(text(&block["text"]))),
                        "tool_use" => attempt.act(link, &describe(block)),
                        _ => {}
                    }
                }
            }
            ("user", _) => blocks.for_each(|block| link.log.result(text(&block["content"]))),
            ("result", _) => self.result(&event, link),
            _ => {}
        }
    }

    fn retry(&mut self, event: &Value, link: &mut Link) {
        let note = link.log.write(&format!("API error {} ({})", event["error_status"], text(&event["error"])));
        // Claude Code would go on for three minutes. Its first retry is the one that renews an expired token.
        if event["error_status"] == 401 && self.error == "401" {
            self.report.verdict = Some(Err(Failure::Login(note)));
            link.stop();
        }
        self.error = event["error_status"].to_string();
    }

    fn result(&mut self, event: &Value, link: &mut Link) {
        if self.report.id.is_some() {
            self.report.totals = totals(event);
        }
        // An API failure has the subtype `success`.
        if event["is_error"] == false {
            self.report.verdict = Some(Ok(text(&event["result"]).to_owned()));
            return;
        }
        let causes = [&event["result"], &event["errors"][0], &event["subtype"]];
        let message = link.log.write(causes.iter().find_map(|cause| cause.as_str()).unwrap_or_default());
        self.report.verdict = Some(Err(match self.error.as_str() {
            _ if event["subtype"] == "error_max_budget_usd" => Failure::Budget,
            "authentication_failed" | "401" => Failure::Login(message),
            "rate_limit" | "billing_error" => Failure::UsageLimit { message, resets_at: self.resets_at },
            _ => Failure::Failed(message),
        }));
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
