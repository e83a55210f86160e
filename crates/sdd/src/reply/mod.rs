//! Reads an agent's reply from its final message. It takes what models really write, but a reply that is missing or
//! unclear is never a pass.

mod objects;
mod planned;
mod schema;
mod verdict;

use prd_model::Spec;
use prd_model::step::Question;
use prd_model::text::tail;
use serde_json::Value;

use objects::{Object, fold_keys};
pub use planned::plan;
pub use schema::schema;
use verdict::mark;
pub use verdict::{commit_message, review};

/// Any one text of a reply is cut to this many bytes, and any list to this many entries.
const TEXT: usize = 16 << 10;
const ENTRIES: usize = 50;
const STATUSES: [&str; 6] = ["done", "done_with_concerns", "needs_context", "blocked", "failed", "limited"];
/// An object with one of these keys is meant as a reply.
const KEYS: [&str; 5] = ["spec", "quality", "summary", "plan", "cards"];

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
}

/// The object that a message replies with, and the text around it.
pub struct Reply<'a> {
    pub fields: Value,
    before: &'a str,
    after: &'a str,
}

/// A value as a word in small letters, so that `"Needs context"` and `"**PASS**"` mean what they say.
fn word(value: &Value) -> String {
    let text = value.as_str().unwrap_or_default().trim_matches(|letter: char| !letter.is_alphabetic());
    text.to_lowercase().replace([' ', '-'], "_")
}

fn is_meant(object: &Object, message: &str) -> bool {
    match &object.fields {
        Ok(fields) => {
            let has_status = fields.get("status").is_some_and(|status| STATUSES.contains(&word(status).as_str()));
            has_status || KEYS.iter().any(|key| fields.contains_key(*key))
        }
        Err(_) => {
            let text = message[object.bytes.clone()].to_lowercase();
            KEYS.iter().chain(&["status"]).any(|key| text.contains(&format!("\"{key}\"")))
        }
    }
}

impl<'a> Reply<'a> {
    /// The last object that is meant as a reply, or else the last of any. Prose that follows may quote others.
    pub fn find(message: &'a str) -> Result<Self, Unusable> {
        let objects = objects::find(message);
        let meant: Vec<&Object> = objects.iter().filter(|object| is_meant(object, message)).collect();
        let Some(last) = meant.last().copied().or(objects.last()) else {
            return Err(Unusable::Malformed("there is no JSON object in the final message".into()));
        };
        let broken = |error: &String| Unusable::Malformed(format!("the last JSON object is broken ({error})"));
        let fields = Value::Object(last.fields.as_ref().map_err(broken)?.clone());
        let is_worse =
            |other: &&Object| other.fields.as_ref().is_ok_and(|other| objects_to_work(&other.clone().into()));
        let is_quoted = !last.stands_alone || !without_fence(&message[last.bytes.end..]).is_empty();
        if is_quoted && !objects_to_work(&fields) && meant.iter().any(is_worse) {
            return Err(Unusable::Malformed("the final message holds replies that disagree".into()));
        }
        Ok(Reply { fields, before: &message[..last.bytes.start], after: &message[last.bytes.end..] })
    }

    /// The same, unless its status stops the card.
    fn going_on(message: &'a str) -> Result<Self, Unusable> {
        let reply = Reply::find(message)?;
        let said = first_text(&reply.fields, &["question", "summary", "reason"]);
        match (word(&reply.fields["status"]).as_str(), said) {
            ("needs_context", Some(reason)) => Err(Unusable::Question(reason)),
            ("needs_context", None) => Err(Unusable::Malformed("needs_context comes without a question".into())),
            ("blocked", said) => Err(Unusable::GaveUp(said.unwrap_or("it gave no reason".into()))),
            ("limited", _) => Err(Unusable::Limited(reply.fields["resets_at"].as_u64())),
            _ => Ok(reply),
        }
    }

    fn done(&self) -> Result<Done, Unusable> {
        let summary = first_text(&self.fields, &["summary"]).unwrap_or_default();
        let concerns = match word(&self.fields["status"]).as_str() {
            "done" => None,
            "done_with_concerns" => Some(first_text(&self.fields, &["concerns"]).unwrap_or(summary.clone())),
            status => {
                let fault = format!("the status is {status:?}, not done, done_with_concerns, needs_context or blocked");
                return Err(Unusable::Malformed(fault));
            }
        };
        Ok(Done { summary, concerns })
    }

    /// The text before the object, without a fence that only opens for it.
    fn prose(&self) -> String {
        let before = self.before.trim_end();
        let is_fenced = self.after.trim_start().starts_with('`');
        let before = if is_fenced { before.trim_end_matches("json").trim_end_matches('`') } else { before };
        format!("{}\n\n{}", before.trim_end(), without_fence(self.after)).trim().to_owned()
    }
}

fn without_fence(text: &str) -> &str {
    text.trim().trim_start_matches('`').trim()
}

/// Whether a whole reply says that the work is not good, or not done.
fn objects_to_work(fields: &Value) -> bool {
    let marks = [mark(&fields["spec"]), mark(&fields["quality"])];
    let fails = marks.iter().all(Option::is_some) && marks.contains(&Some(false));
    fails || ["blocked", "needs_context"].contains(&word(&fields["status"]).as_str())
}

/// The first of these fields that has any text. A list of texts counts as their lines.
fn first_text(fields: &Value, keys: &[&str]) -> Option<String> {
    let text = |value: &Value| match value {
        Value::Array(items) => items.iter().filter_map(Value::as_str).collect::<Vec<_>>().join("\n"),
        other => other.as_str().unwrap_or_default().to_owned(),
    };
    keys.iter().map(|key| tail(text(&fields[key]).trim(), TEXT).to_owned()).find(|text| !text.is_empty())
}

/// The entries of a field that should be a list. A bare text is an entry whose field `key` it is.
fn entries(list: &Value, key: &str) -> Vec<Value> {
    match list {
        Value::Array(items) => items.iter().flat_map(|item| entries(item, key)).collect(),
        Value::Object(fields) if !fields.is_empty() => vec![fold_keys(fields.clone()).into()],
        Value::String(text) if !["", "none"].contains(&word(list).as_str()) => vec![serde_json::json!({key: text})],
        _ => Vec::new(),
    }
}

/// What is wrong with a message as the reply to this question, if it cannot be read at all.
pub fn fault(question: &Question, message: &str) -> Option<String> {
    let unusable = match question {
        Question::Plan(_) => plan(message).err(),
        Question::Write { .. } | Question::Resolve { .. } => done(message).err(),
        Question::Review(_) => review(message).err(),
        Question::Reword { .. } => commit_message(message).err(),
    };
    match unusable? {
        Unusable::Malformed(fault) => Some(fault),
        _ => None,
    }
}

pub fn done(message: &str) -> Result<Done, Unusable> {
    Reply::going_on(message)?.done()
}

/// The cards that a reply proposes, whatever else it says.
pub fn ideas(message: &str) -> Vec<Spec> {
    let Ok(reply) = Reply::find(message) else { return Vec::new() };
    let idea = |idea: &Value| {
        let body = first_text(idea, &["body", "description"]).unwrap_or_default();
        Some(Spec { title: first_text(idea, &["title"])?, body, ..Spec::default() })
    };
    entries(&reply.fields["ideas"], "title").iter().filter_map(idea).take(ENTRIES).collect()
}
