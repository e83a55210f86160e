//! `prd`'s own JSON Lines: one card a line, of which only `title` is required.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Card, CardId, Error, Event, Spec, State, Status, Work};

/// All that is stored about one card.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    pub card: Card,
    pub work: Work,
    pub events: Vec<Event>,
}

/// A card as people and scripts write it. `record` carries the rest from one backlog to another.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Line {
    /// Where the line was read, for errors.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub place: String,
    pub id: Option<CardId>,
    #[serde(flatten)]
    pub spec: Spec,
    pub status: Option<Status>,
    pub key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub record: Option<Record>,
    /// Keys that mean nothing here.
    #[serde(flatten, skip_serializing)]
    pub unknown: Map<String, Value>,
}

impl Line {
    pub fn new(mut record: Record, status: Status) -> Self {
        Line {
            id: Some(record.card.id),
            spec: std::mem::take(&mut record.card.spec),
            status: Some(status),
            key: Some(std::mem::take(&mut record.card.key)),
            plan: record.work.plan.take(),
            record: Some(record),
            ..Line::default()
        }
    }

    /// The state that the line asks for. The status decides, and the record adds detail where it agrees.
    pub fn state(&self) -> State {
        let recorded = self.record.as_ref().map(|record| &record.card.state);
        match (self.status.unwrap_or(Status::Idea), recorded) {
            // Whatever was under way goes back to the scheduler, and resumes from its record.
            (Status::Ready | Status::Waiting | Status::Conflict | Status::Running | Status::Landing, _) => {
                State::Approved
            }
            (status, Some(state)) if state.status() == status => state.clone(),
            (Status::Idea, _) => State::Idea,
            (Status::Done, _) => State::Done { commit: None },
            (Status::Dropped, _) => State::Dropped,
            (status, _) => State::blocked(format!("it was imported with the status {status}")),
        }
    }
}

/// Reads JSON Lines, or the array that `prd list --json` prints. `name` is for errors.
pub fn read_lines(name: &str, text: &str) -> Result<Vec<Line>, Error> {
    let invalid = |place: &str, cause: &dyn std::fmt::Display| Error::Invalid(format!("{place}: {cause}"));
    let mut lines = Vec::new();
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    let (mut offset, mut number) = (0, 1);
    while let Some(value) = values.next() {
        let start = text.len() - text[offset..].trim_start().len();
        number += text[offset..start].matches('\n').count();
        let place = format!("{name}: line {number}");
        match value.map_err(|error| invalid(&place, &format!("not JSON ({error})")))? {
            Value::Array(entries) => {
                for (index, entry) in (1..).zip(entries) {
                    let place = format!("{name}: entry {index}");
                    lines.push(Line { place: place.clone(), ..read(entry).map_err(|cause| invalid(&place, &cause))? });
                }
            }
            value => lines.push(Line { place: place.clone(), ..read(value).map_err(|cause| invalid(&place, &cause))? }),
        }
        offset = values.byte_offset();
        number += text[start..offset].matches('\n').count();
    }
    Ok(lines)
}

fn read(value: Value) -> Result<Line, String> {
    let Value::Object(fields) = value else { return Err("a card is a JSON object with a title".into()) };
    let fields = fields.into_iter().filter(|(_, value)| !value.is_null());
    let mut fields: Map<String, Value> = fields.map(|(key, value)| (key.to_lowercase(), value)).collect();
    let status = fields.remove("status").map(|status| status.as_str().unwrap_or_default().parse()).transpose()?;
    let line = Line::deserialize(&fields).map_err(|error| {
        // A flattened struct's error does not say which key it is about.
        let alone = |(key, value): &(&String, &Value)| Line::deserialize(serde_json::json!({ *key: value })).is_err();
        format!("{}: {error}", fields.iter().find(alone).map_or("the card", |(key, _)| key))
    })?;
    Ok(Line { status, ..line })
}
