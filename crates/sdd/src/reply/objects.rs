//! Finds the JSON objects in a message, as models write them: among prose, and with raw line breaks, a bare `\d` or a
//! trailing comma. One that is cut off is never completed, since its end could have changed its meaning.

use std::ops::Range;

use serde_json::{Map, Value};

pub(super) struct Object {
    /// With its keys in small letters. An error says why it is broken.
    pub fields: Result<Map<String, Value>, String>,
    pub bytes: Range<usize>,
    /// No prose stands before it on its line.
    pub stands_alone: bool,
}

pub(super) fn find(text: &str) -> Vec<Object> {
    let mut objects = Vec::new();
    let mut at = 0;
    while let Some(start) = text[at..].find('{').map(|offset| at + offset) {
        at = start + 1;
        if !text[at..].trim_start().starts_with('"') {
            continue;
        }
        let (json, length) = mend(&text[start..]);
        let fields = serde_json::from_str(&json).map(fold_keys).map_err(|error| error.to_string());
        // A stray quote in prose would swallow all that follows, so the search goes on at the next paragraph.
        let paragraph = text[start..].find("\n\n").filter(|_| fields.is_err());
        at = start + paragraph.map_or(length, |end| end.min(length));
        let before = text[..start].trim_end_matches([' ', '\t', '`', '*']).trim_end_matches("```json");
        objects.push(Object { fields, bytes: start..at, stands_alone: before.is_empty() || before.ends_with('\n') });
    }
    objects
}

/// The object at the start of `text` as strict JSON, and its length in `text`.
fn mend(text: &str) -> (String, usize) {
    let mut json = String::new();
    let mut depth = 0;
    let mut is_in_string = false;
    let mut letters = text.char_indices();
    while let Some((at, letter)) = letters.next() {
        match letter {
            '\\' if is_in_string && is_escape(&text[at + 1..]) => {
                json.push(letter);
                json.extend(letters.next().map(|(_, escaped)| escaped));
            }
            '\\' if is_in_string => json.push_str("\\\\"),
            '"' => {
                is_in_string = !is_in_string;
                json.push(letter);
            }
            _ if is_in_string && letter < ' ' => json += &format!("\\u{:04x}", u32::from(letter)),
            _ if is_in_string => json.push(letter),
            ',' if text[at + 1..].trim_start().starts_with(['}', ']']) => {}
            '{' => {
                depth += 1;
                json.push(letter);
            }
            '}' if depth == 1 => return (json + "}", at + 1),
            '}' => {
                depth -= 1;
                json.push(letter);
            }
            // Such as the fence after an object that lacks its end.
            '`' => return (json, at),
            _ => json.push(letter),
        }
    }
    (json, text.len())
}

fn is_escape(after_backslash: &str) -> bool {
    let is_code = |digits: &str| digits.bytes().all(|digit| digit.is_ascii_hexdigit());
    after_backslash.starts_with(['"', '\\', '/', 'b', 'f', 'n', 'r', 't'])
        || (after_backslash.starts_with('u') && after_backslash.get(1..5).is_some_and(is_code))
}

pub(super) fn fold_keys(fields: Map<String, Value>) -> Map<String, Value> {
    fields.into_iter().map(|(key, value)| (key.trim().to_lowercase(), value)).collect()
}
