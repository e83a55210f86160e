//! Task Master's `tasks.json`: one list of tasks, or one for each tag.

use super::fields::{Fields, LeftOut};
use super::json::{Document, Object};
use super::link::{Entry, link};
use super::{Error, Foreign, Status};

/// The tag that Task Master gives to an untagged file when it migrates one.
const DEFAULT_TAG: &str = "master";
const SECTIONS: &[(&str, &str)] =
    &[("details", "Details"), ("acceptanceCriteria", "Acceptance criteria"), ("testStrategy", "Test strategy")];
const BOOKKEEPING: &[&str] = &["subtasks", "parentTaskId", "parentId"];

pub fn read<'a>(document: &Document<'a>, text: &'a str) -> Result<Option<Foreign>, Error> {
    if !text.contains("\"tasks\"") {
        return Ok(None);
    }
    let mut lists = Vec::new();
    for (tag, value) in document.parse::<Object>(text)? {
        match serde_json::from_str::<Object>(value.get()) {
            Ok(tagged) => lists.extend(tagged.get("tasks").map(|tasks| (tag, tasks.get()))),
            Err(_) if tag == "tasks" => lists.push((DEFAULT_TAG.to_owned(), value.get())),
            Err(_) => {}
        }
    }
    if lists.is_empty() {
        return Ok(None);
    }
    lists.sort_by_key(|(_, tasks)| tasks.as_ptr());

    let mut left_out = LeftOut::default();
    let mut entries = Vec::new();
    for (tag, tasks) in &lists {
        for text in document.list(tasks)? {
            let (id, parent) = task(document, text, tag, None, &mut left_out)?;
            let priority = parent.item.priority;
            entries.push(parent);
            let subtasks = document.parse::<Object>(text)?.remove("subtasks").filter(|list| list.get() != "null");
            for text in subtasks.map_or(Ok(Vec::new()), |list| document.list(list.get()))? {
                let (_, mut subtask) = task(document, text, tag, Some(&id), &mut left_out)?;
                subtask.item.priority = subtask.item.priority.or(priority);
                entries.push(subtask);
            }
        }
    }
    prefer_siblings(&mut entries);
    link(entries, left_out).map(Some)
}

fn task<'a>(
    document: &Document<'a>,
    text: &'a str,
    tag: &str,
    parent: Option<&str>,
    left_out: &mut LeftOut,
) -> Result<(String, Entry), Error> {
    let key = |id: &str| format!("taskmaster:{tag}:{id}");
    let mut record = Fields { place: document.place(text), fields: document.parse(text)? };
    let id = record.required("id")?;
    let id = parent.filter(|_| !id.contains('.')).map_or(id.clone(), |parent| format!("{parent}.{id}"));
    let mut item = record.item(key(&id), "description", SECTIONS)?;
    item.priority = record.priority(left_out)?;
    item.labels.extend((tag != DEFAULT_TAG).then(|| tag.to_owned()));
    item.after = record.texts("dependencies")?.iter().map(|id| key(id)).collect();
    item.status = match record.word("status")?.as_str() {
        "done" | "completed" => Status::Done,
        "cancelled" => Status::Dropped,
        "" | "pending" => Status::Idea,
        other => {
            left_out.add(format!("the status \"{other}\", read as open"));
            Status::Idea
        }
    };
    record.finish(if parent.is_none() { BOOKKEEPING } else { &BOOKKEEPING[1..] }, left_out);
    Ok((id, Entry { item, parent: parent.map(key) }))
}

/// Among a subtask's dependencies a bare number is a sibling if there is one, and otherwise a task.
fn prefer_siblings(entries: &mut [Entry]) {
    let keys: std::collections::HashSet<String> = entries.iter().map(|entry| entry.item.key.clone()).collect();
    for Entry { item, parent } in entries {
        let Some(parent) = parent else { continue };
        for key in &mut item.after {
            let sibling = format!("{parent}.{}", key.rsplit(':').next().unwrap_or(key));
            if sibling != item.key && keys.contains(&sibling) {
                *key = sibling;
            }
        }
    }
}
