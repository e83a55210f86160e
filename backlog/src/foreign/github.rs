//! The array that `gh issue list --json` prints, with whichever fields were asked for.

use std::collections::HashSet;

use serde::Deserialize;

use super::fields::{Fields, LeftOut, append};
use super::json::{Document, Object};
use super::link::{Entry, link};
use super::{Error, Foreign, Status};

#[derive(Deserialize)]
struct Label {
    name: String,
}

#[derive(Deserialize)]
struct Related {
    number: u64,
    url: Option<String>,
}

#[derive(Default, Deserialize)]
struct Connection {
    nodes: Vec<Related>,
}

/// An array of `prd`'s own cards has titles too, but its ids are numbers.
pub fn recognises(first: &Object) -> bool {
    first.contains_key("number")
        || (first.contains_key("title") && first.get("id").is_none_or(|id| id.get().starts_with('"')))
}

pub fn read<'a>(document: &Document<'a>, records: Vec<&'a str>) -> Result<Foreign, Error> {
    let mut issues = Vec::new();
    for text in records {
        let mut record = Fields { place: document.place(text), fields: document.parse(text)? };
        let missing =
            "\"number\" is missing; list the issues with --json number,title,body,labels,state,stateReason,url";
        issues.push((record.take::<Option<u64>>("number")?.ok_or_else(|| record.error(missing))?, record));
    }
    // `gh` lists the newest first.
    issues.sort_by_key(|(number, _)| *number);
    let listed: HashSet<u64> = issues.iter().map(|(number, _)| *number).collect();
    let mut left_out = LeftOut::default();
    let entries = issues.into_iter().map(|(number, record)| issue(number, record, &listed, &mut left_out));
    link(entries.collect::<Result<_, _>>()?, left_out)
}

fn issue(number: u64, mut record: Fields, listed: &HashSet<u64>, left_out: &mut LeftOut) -> Result<Entry, Error> {
    let key = |number| format!("github:{number}");
    let mut item = record.item(key(number), "body", &[])?;
    let url = record.text("url")?;
    append(&mut item.body, "Source", &url);
    item.labels = record.take::<Vec<Label>>("labels")?.into_iter().map(|label| label.name).collect();
    let is_closed = record.take::<bool>("closed")? | (record.word("state")? == "closed");
    item.status = match record.word("stateReason")?.as_str() {
        "not_planned" | "duplicate" => Status::Dropped,
        reason if is_closed || reason == "completed" => Status::Done,
        _ => Status::Idea,
    };
    // A list is a selection, so a link out of it is no mistake.
    let issues = url.rsplit_once('/').map_or("", |(issues, _)| issues);
    let mut inside = |other: Related| {
        let is_listed = listed.contains(&other.number) && other.url.is_none_or(|url| url.starts_with(issues));
        if !is_listed {
            left_out.add("links to issues that are not in the list");
        }
        is_listed.then(|| key(other.number))
    };
    item.after = record.take::<Connection>("blockedBy")?.nodes.into_iter().filter_map(&mut inside).collect();
    let parent = record.take::<Option<Related>>("parent")?.and_then(inside);
    record.finish(&["id", "subIssuesSummary"], left_out);
    Ok(Entry { item, parent })
}
