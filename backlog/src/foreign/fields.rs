//! What every format shares: taking typed fields from a record, and counting what nobody took.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::{Error, Item};

/// Counts the things that cannot be carried over, by kind.
#[derive(Default)]
pub struct LeftOut(BTreeMap<String, usize>);

impl LeftOut {
    pub fn add(&mut self, kind: impl Into<String>) {
        *self.0.entry(kind.into()).or_default() += 1;
    }

    pub fn lines(self) -> Vec<String> {
        self.0.into_iter().map(|(kind, count)| format!("{kind} ({count})")).collect()
    }
}

pub struct Fields {
    pub place: String,
    pub fields: Map<String, Value>,
}

impl Fields {
    /// Takes a field. One that is absent or null has its type's default.
    pub fn take<T: DeserializeOwned + Default>(&mut self, name: &str) -> Result<T, Error> {
        match self.fields.remove(name) {
            None | Some(Value::Null) => Ok(T::default()),
            Some(value) => T::deserialize(value).map_err(|error| self.error(format!("\"{name}\": {error}"))),
        }
    }

    /// Takes text that may have been written as a number, such as an id.
    pub fn text(&mut self, name: &str) -> Result<String, Error> {
        let value = self.take(name)?;
        self.scalar(name, value)
    }

    /// Takes a word such as a status, in lower case.
    pub fn word(&mut self, name: &str) -> Result<String, Error> {
        Ok(self.text(name)?.to_lowercase())
    }

    pub fn required(&mut self, name: &str) -> Result<String, Error> {
        Some(self.text(name)?)
            .filter(|text| !text.is_empty())
            .ok_or_else(|| self.error(format!("\"{name}\" is missing")))
    }

    /// Takes a list of texts, or a single one.
    pub fn texts(&mut self, name: &str) -> Result<Vec<String>, Error> {
        let values = match self.take(name)? {
            Value::Array(values) => values,
            one => vec![one],
        };
        let texts = values.into_iter().map(|value| self.scalar(name, value));
        texts.filter(|text| !text.as_ref().is_ok_and(String::is_empty)).collect()
    }

    fn scalar(&self, name: &str, value: Value) -> Result<String, Error> {
        match value {
            Value::Null => Ok(String::new()),
            Value::String(text) => Ok(text.trim().replace("\r\n", "\n")),
            Value::Number(number) => Ok(number.to_string()),
            _ => Err(self.error(format!("\"{name}\" must be text"))),
        }
    }

    /// Takes a priority that is given in words.
    pub fn priority(&mut self, left_out: &mut LeftOut) -> Result<Option<u8>, Error> {
        let word = self.word("priority")?;
        let known = (0..).zip(["critical", "high", "medium", "low", "lowest"]).find(|(_, known)| *known == word);
        if known.is_none() && !word.is_empty() {
            left_out.add(format!("the priority \"{word}\""));
        }
        Ok(known.map(|(priority, _)| priority))
    }

    /// Starts an item with the title, and a body of `description` and then each field under its heading.
    pub fn item(&mut self, key: String, description: &str, sections: &[(&str, &str)]) -> Result<Item, Error> {
        let title = self.required("title")?.split_whitespace().collect::<Vec<_>>().join(" ");
        let mut item = Item { key, place: self.place.clone(), title, body: self.text(description)?, ..Item::default() };
        for (name, heading) in sections {
            append(&mut item.body, heading, &self.texts(name)?.join("\n"));
        }
        Ok(item)
    }

    /// Counts the fields that hold something and were not taken, except the tool's own bookkeeping.
    pub fn finish(self, bookkeeping: &[&str], left_out: &mut LeftOut) {
        let is_empty = |value: &Value| {
            value.is_null()
                || value == ""
                || *value == false
                || *value == 0
                || value.as_array().is_some_and(Vec::is_empty)
                || value.get("totalCount").is_some_and(|count| *count == 0)
        };
        let rest = self.fields.iter().filter(|(name, value)| !is_empty(value) && !bookkeeping.contains(&name.as_str()));
        let (dates, others): (Vec<_>, Vec<_>) =
            rest.map(|(name, _)| name).partition(|name| ["_at", "At", "_date"].iter().any(|end| name.ends_with(end)));
        if !dates.is_empty() {
            left_out.add("dates");
        }
        others.into_iter().for_each(|name| left_out.add(format!("the field \"{name}\"")));
    }

    pub fn error(&self, problem: impl Into<String>) -> Error {
        Error::record(&self.place, problem)
    }
}

/// Adds a section to a body, unless it is empty.
pub fn append(body: &mut String, heading: &str, text: &str) {
    if !text.is_empty() {
        let gap = if body.is_empty() { "" } else { "\n\n" };
        body.extend([gap, "## ", heading, "\n\n", text]);
    }
}
