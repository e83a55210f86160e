//! A reviewer's reply.

use prd_model::text::head;
use prd_model::{Finding, Review, Severity};
use serde_json::Value;

use super::{ENTRIES, Reply, TEXT, Unusable, entries, first_text, word};

/// True for a pass.
pub(super) fn mark(value: &Value) -> Option<bool> {
    match word(value).as_str() {
        "pass" | "passed" => Some(true),
        "fail" | "failed" => Some(false),
        _ => None,
    }
}

/// A severity that is missing or unknown sends the work back, as any doubt does.
fn finding(entry: &Value) -> Finding {
    let severity = match word(&entry["severity"]).as_str() {
        "critical" | "blocker" => Severity::Critical,
        "minor" | "nit" | "nitpick" | "low" | "info" | "note" | "suggestion" | "style" | "trivial" => Severity::Minor,
        _ => Severity::Important,
    };
    let has_only_text =
        entry.as_object().is_some_and(|fields| fields.keys().all(|key| key == "text" || key == "severity"));
    let text = first_text(entry, &["text"]).filter(|_| has_only_text).unwrap_or_else(|| {
        let others = entry.as_object().into_iter().flatten().filter(|(key, _)| *key != "severity");
        let parts =
            others.map(|(key, value)| format!("{key}: {}", value.as_str().map_or(value.to_string(), str::to_owned)));
        head(&parts.collect::<Vec<_>>().join("; "), TEXT).to_owned()
    });
    Finding { severity, text }
}

pub fn review(message: &str) -> Result<Review, Unusable> {
    let fields = Reply::going_on(message)?.fields;
    let mut findings: Vec<Finding> = entries(&fields["findings"], "text").iter().map(finding).collect();
    findings.sort_by_key(|finding| finding.severity);
    findings.truncate(ENTRIES);
    let mut failed = None;
    for verdict in ["quality", "spec"] {
        let unclear =
            || Unusable::Malformed(format!("the verdict {verdict:?} is {}, not pass or fail", fields[verdict]));
        if !mark(&fields[verdict]).ok_or_else(unclear)? {
            failed = Some(verdict);
        }
    }
    let is_serious = findings.iter().any(|finding| finding.severity != Severity::Minor);
    if let Some(verdict) = failed.filter(|_| !is_serious) {
        let minor: String = findings.iter().map(|finding| format!("\n{finding}")).collect();
        findings.push(Finding::important(format!("The reviewer's {verdict} verdict is fail.{minor}")));
    }
    let numbers = fields["settled"].as_array().into_iter().flatten().take(ENTRIES);
    let settled = numbers.filter_map(|number| number.to_string().trim_matches('"').parse().ok()).collect();
    Ok(Review { passed: failed.is_none() && !is_serious, findings, settled, message: commit_message_in(&fields) })
}

/// A reply without one is no fault, since the card's title will do.
pub fn commit_message(message: &str) -> Result<Option<String>, Unusable> {
    Reply::going_on(message).map(|reply| commit_message_in(&reply.fields))
}

fn commit_message_in(fields: &Value) -> Option<String> {
    fields["message"].as_str().map(|text| head(text.trim(), TEXT).to_owned()).filter(|text| !text.is_empty())
}
