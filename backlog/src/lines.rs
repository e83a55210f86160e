//! Reads and writes `prd`'s own JSON Lines.

use prd_model::{Error, Line};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::format1;

/// One line of an export, without its line feed.
pub fn write_line(line: &Line) -> serde_json::Result<Vec<u8>> {
    let mut value = serde_json::to_value(line)?;
    if let (Some(record), Some(work)) = (&line.record, value["record"]["work"].as_object_mut())
        && let Value::Object(released) = format1::released_keys(record)?
    {
        work.extend(released);
    }
    serde_json::to_vec(&value)
}

/// Reads JSON Lines, or the array that `prd list --json` prints. `name` is for errors.
pub fn read_lines(name: &str, text: &str) -> Result<Vec<Line>, Error> {
    let invalid = |place: &str, cause: &dyn std::fmt::Display| Error::new(format!("{place}: {cause}"));
    let mut lines = Vec::new();
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    let mut offset = 0;
    let mut number = 1;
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
    if let Some(record) = fields.get_mut("record").filter(|record| record.is_object()) {
        format1::upgrade(record).map_err(|error| format!("record: {error}"))?;
    }
    let status = fields.remove("status").map(|status| status.as_str().unwrap_or_default().parse()).transpose()?;
    let line = Line::deserialize(&fields).map_err(|error| {
        // A flattened struct's error does not say which key it is about.
        let alone = |(key, value): &(&String, &Value)| Line::deserialize(serde_json::json!({ *key: value })).is_err();
        format!("{}: {error}", fields.iter().find(alone).map_or("the card", |(key, _)| key))
    })?;
    Ok(Line { status, ..line })
}
