//! Beads: the JSON Lines of `bd export`, or the array of `bd list --json`.

use serde::Deserialize;

use super::fields::{Fields, LeftOut};
use super::json::{Document, Object};
use super::link::{Entry, link};
use super::{Error, Foreign, Status};

const SECTIONS: &[(&str, &str)] =
    &[("design", "Design"), ("acceptance_criteria", "Acceptance criteria"), ("notes", "Notes")];
const BOOKKEEPING: &[&str] = &["content_hash", "dependency_count", "dependent_count", "comment_count", "parent"];

#[derive(Deserialize)]
struct Dependency {
    depends_on_id: String,
    #[serde(rename = "type")]
    kind: Option<String>,
}

pub fn recognises(first: &Object) -> bool {
    let id = first.get("id").map(|id| id.get()).filter(|id| id.starts_with('"'));
    let is_issue = id.is_some_and(|id| first.contains_key("issue_type") || id.contains('-'));
    (is_issue && !first.contains_key("number")) || first.contains_key("_type")
}

pub fn read<'a>(document: &Document<'a>, records: Vec<&'a str>) -> Result<Foreign, Error> {
    let mut left_out = LeftOut::default();
    let mut entries = Vec::new();
    for text in records {
        let mut record = Fields { place: document.place(text), fields: document.parse(text)? };
        match record.word("_type")?.as_str() {
            "" | "issue" => entries.push(issue(record, &mut left_out)?),
            other => left_out.add(format!("records of the type \"{other}\"")),
        }
    }
    link(entries, left_out)
}

fn issue(mut record: Fields, left_out: &mut LeftOut) -> Result<Entry, Error> {
    let key = |id: &str| format!("beads:{}", id.to_lowercase());
    let id = record.required("id")?;
    let mut item = record.item(key(&id), "description", SECTIONS)?;
    item.labels = record.texts("labels")?;
    item.priority = match record.word("priority")?.trim_start_matches('p') {
        "" => None,
        digit @ ("0" | "1" | "2" | "3" | "4") => digit.parse().ok(),
        other => return Err(record.error(format!("the priority {other} is not from 0 to 4"))),
    };
    item.status = match record.word("status")?.as_str() {
        "closed" => Status::Done,
        "tombstone" => Status::Dropped,
        "" | "open" => Status::Idea,
        other => {
            left_out.add(format!("the status \"{other}\", read as open"));
            Status::Idea
        }
    };
    let mut parent = None;
    for Dependency { depends_on_id: other, kind } in record.take::<Vec<Dependency>>("dependencies")? {
        match kind.map(|kind| kind.to_lowercase()).as_deref().unwrap_or("blocks") {
            _ if other.starts_with("external:") => left_out.add("dependencies on other projects"),
            "blocks" | "waits-for" => item.after.push(key(&other)),
            "parent-child" if parent.is_none() => parent = Some(key(&other)),
            kind => left_out.add(format!("links of the type \"{kind}\"")),
        }
    }
    record.finish(BOOKKEEPING, left_out);
    Ok(Entry { item, parent })
}
