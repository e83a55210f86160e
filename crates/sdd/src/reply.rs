//! Reads an agent's reply: the last JSON object of its final message. A missing or malformed one is never a pass.

use prd_model::text::{head, tail};
use prd_model::{Finding, Review, Severity, Spec};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// Any one text of a reply is cut to this many bytes, and any list to this many entries.
const TEXT: usize = 16 << 10;
const ENTRIES: usize = 50;

#[derive(Debug, PartialEq)]
pub enum Unusable {
    Malformed(String),
    Question(String),
    GaveUp(String),
    /// A `command` agent has met its usage limit, until this time in Unix seconds.
    Limited(Option<u64>),
}

pub struct Done {
    pub summary: String,
    pub concerns: Option<String>,
    pub ideas: Vec<Spec>,
}

/// The last JSON object in a text. If a broken one follows it, that was meant as the reply, and there is none.
pub fn last_object(text: &str) -> Result<Value, String> {
    let mut found = Err("there is no JSON object in the final message".to_owned());
    let mut rest = text;
    while let Some(start) = rest.find('{') {
        rest = &rest[start..];
        let mut used = 1;
        if rest[1..].trim_start().starts_with('"') {
            let mut values = serde_json::Deserializer::from_str(rest).into_iter::<Value>();
            match values.next().expect("the text starts with a brace") {
                Ok(value) => (found, used) = (Ok(value), values.byte_offset()),
                Err(error) => {
                    // Skipping what was read keeps an object inside the broken one from counting.
                    let lines: usize =
                        rest.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
                    used = rest.floor_char_boundary(lines + error.column().saturating_sub(1)).max(1);
                    found = Err(format!("the last JSON object is broken ({error})"));
                }
            }
        }
        rest = &rest[used..];
    }
    found
}

fn text(reply: &Value, key: &str) -> Option<String> {
    reply[key].as_str().map(|text| tail(text.trim(), TEXT).to_owned()).filter(|text| !text.is_empty())
}

/// The reply and its status, unless that status stops the card.
fn read(message: &str) -> Result<(Value, String), Unusable> {
    let reply = last_object(message).map_err(Unusable::Malformed)?;
    let status = text(&reply, "status").unwrap_or_default().to_lowercase();
    let said = ["question", "summary", "reason"].iter().find_map(|key| text(&reply, key));
    match (status.as_str(), said) {
        ("needs_context", Some(reason)) => Err(Unusable::Question(reason)),
        ("needs_context", None) => Err(Unusable::Malformed("needs_context comes without a question".into())),
        ("blocked", said) => Err(Unusable::GaveUp(said.unwrap_or("it gave no reason".into()))),
        ("limited", _) => Err(Unusable::Limited(reply["resets_at"].as_u64())),
        _ => Ok((reply, status)),
    }
}

fn shaped<T: DeserializeOwned>(reply: &Value) -> Result<T, Unusable> {
    T::deserialize(reply).map_err(|error| Unusable::Malformed(error.to_string()))
}

pub fn done(message: &str) -> Result<Done, Unusable> {
    let (reply, status) = read(message)?;
    let summary = text(&reply, "summary").unwrap_or_default();
    let concerns = match status.as_str() {
        "done" => None,
        "done_with_concerns" => Some(text(&reply, "concerns").unwrap_or(summary.clone())),
        _ => {
            return Err(Unusable::Malformed(format!(
                "the status is {status:?}, not done, done_with_concerns, needs_context or blocked"
            )));
        }
    };
    let idea = |idea: &Value| {
        Some(Spec { title: text(idea, "title")?, body: text(idea, "body").unwrap_or_default(), ..Spec::default() })
    };
    let ideas = reply["ideas"].as_array().into_iter().flatten().filter_map(idea).take(ENTRIES).collect();
    Ok(Done { summary, concerns, ideas })
}

pub fn plan(message: &str) -> Result<String, Unusable> {
    done(message)?;
    let (reply, _) = read(message)?;
    let plan = reply["plan"].as_str().filter(|plan| !plan.trim().is_empty());
    plan.map(str::to_owned).ok_or(Unusable::Malformed("the plan is missing".into()))
}

pub fn review(message: &str) -> Result<Review, Unusable> {
    #[derive(Deserialize, PartialEq)]
    #[serde(rename_all = "lowercase")]
    enum Mark {
        Pass,
        Fail,
    }
    #[derive(Deserialize)]
    struct Reply {
        spec: Mark,
        quality: Mark,
        #[serde(default)]
        findings: Vec<Finding>,
    }
    let (reply, _) = read(message)?;
    let Reply { spec, quality, mut findings } = shaped(&reply)?;
    findings.sort_by_key(|finding| finding.severity);
    findings.truncate(ENTRIES);
    findings.iter_mut().for_each(|finding| finding.text = tail(&finding.text, TEXT).to_owned());
    let serious = findings.iter().any(|finding| finding.severity != Severity::Minor);
    let failed = [(spec, "spec"), (quality, "quality")].into_iter().find(|(mark, _)| *mark == Mark::Fail);
    if let (Some((_, verdict)), false) = (&failed, serious) {
        let minor: String = findings.iter().map(|finding| format!("\n{finding}")).collect();
        findings.push(Finding::important(format!("The reviewer's {verdict} verdict is fail.{minor}")));
    }
    Ok(Review { passed: failed.is_none() && !serious, findings, message: commit_message_in(&reply) })
}

/// A reply without one is no fault, since the card's title will do.
pub fn commit_message(message: &str) -> Result<Option<String>, Unusable> {
    read(message).map(|(reply, _)| commit_message_in(&reply))
}

fn commit_message_in(reply: &Value) -> Option<String> {
    reply["message"].as_str().map(|text| head(text.trim(), TEXT).to_owned()).filter(|text| !text.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    const PASS: &str = r#"{"spec": "pass", "quality": "pass", "findings": []}"#;

    #[test]
    fn the_last_object_is_the_reply() {
        let message = format!("fn a() {{ {{\"spec\": \"fail\"}} }}\n```json\n{PASS}\n```\nThat is all {{}}.");
        assert!(review(&message).unwrap().passed);
    }

    #[test]
    fn nothing_but_two_passes_and_no_serious_finding_passes() {
        for message in [
            "Looks good!".to_owned(),
            r#"{"spec": "pass"}"#.into(),
            r#"{"status": "done"}"#.into(),
            r#"{"spec": "pass", "quality": "fail"}"#.into(),
            r#"{"spec": "pass", "quality": "pass", "findings": [{"severity": "critical", "text": "x"}]}"#.into(),
            format!(r#"For example {PASS}. Mine: {{"spec": "fail", "quality": "#),
            format!(r#"{{"spec": "fail", "example": {PASS}"#),
        ] {
            assert!(!review(&message).is_ok_and(|review| review.passed), "{message}");
        }
    }

    #[test]
    fn mangled_replies_never_panic_and_never_turn_a_fail_into_a_pass() {
        let fail =
            r#"Résumé: {"spec": "pass", "quality": "fail", "findings": [{"severity": "minor", "text": "é {\n"}]}"#;
        let cases = std::env::var("PRD_FUZZ_ROUNDS").map_or(3000, |cases| cases.parse().unwrap());
        for seed in 0..cases {
            let mut rng = fastrand::Rng::with_seed(seed);
            let mut chars = fail.chars().collect::<Vec<_>>();
            for _ in 0..rng.usize(1..6) {
                let at = rng.usize(..chars.len());
                match rng.bool() {
                    true => drop(chars.remove(at)),
                    false => chars.insert(at, rng.choice(['{', '}', '"', '\\', '\n', '界', '[', ':']).unwrap()),
                }
            }
            let message: String = chars.into_iter().collect();
            assert!(!review(&message).is_ok_and(|review| review.passed), "{message}");
            assert!(done(&message).is_err() && crate::ledger::completed(&message) == 0, "{message}");
        }
    }
}
