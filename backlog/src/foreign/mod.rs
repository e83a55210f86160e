//! Reads the backlogs of other tools, recognised by shape, into one form.

mod backlog_md;
mod beads;
mod fields;
mod github;
mod json;
mod link;
mod task_master;

use std::path::Path;

use json::{Document, Object};

use prd_model::Status;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Foreign {
    pub items: Vec<Item>,
    /// What cannot be carried over, a line for each kind.
    pub left_out: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Item {
    /// Unique, and the same at every import, such as `beads:rb-a1b`.
    pub key: String,
    /// `file:line`.
    pub place: String,
    pub title: String,
    /// The description, with details and acceptance criteria under their own headings.
    pub body: String,
    pub labels: Vec<String>,
    /// From 0, the first, to 4. Normal is 2.
    pub priority: Option<u8>,
    /// Keys of other items. They form a cycle only if the source's own dependencies do.
    pub after: Vec<String>,
    /// Idea, done or dropped.
    pub status: Status,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {file}: {cause}")]
    Read { file: String, cause: std::io::Error },
    #[error("{file} is larger than the limit of {limit} bytes")]
    TooLarge { file: String, limit: usize },
    #[error("{place}: this is not UTF-8 text; save the file as UTF-8")]
    NotText { place: String },
    #[error("{place}: {problem}")]
    Record { place: String, problem: String },
    #[error("{place}: {key} is already defined at {first}")]
    Duplicate { place: String, key: String, first: String },
    #[error("{place}: {key} depends on {missing}, which is not in this backlog")]
    Unknown { place: String, key: String, missing: String },
}

impl Error {
    fn record(place: &str, problem: impl Into<String>) -> Self {
        Error::Record { place: place.to_owned(), problem: problem.into() }
    }

    pub(crate) fn read(path: &Path, cause: std::io::Error) -> Self {
        Error::Read { file: path.display().to_string(), cause }
    }
}

/// Reads Beads, Task Master or `gh issue list --json`. `name` is the file's, for messages. Any other text, `prd`'s
/// own JSON Lines included, gives `None` after a look at its first record.
pub fn from_text(name: &str, text: &str) -> Result<Option<Foreign>, Error> {
    let text = text.trim_start_matches('\u{feff}');
    let document = Document::new(name, text);
    if let Some(inside) = text.trim_start().strip_prefix('[') {
        if !inside.trim_start().starts_with(['{', ']']) {
            return Ok(None);
        }
        let records = document.list(text)?;
        return match records.first().map(|first| document.parse::<Object>(first)).transpose()? {
            Some(first) if beads::recognises(&first) => beads::read(&document, records).map(Some),
            Some(first) if !github::recognises(&first) => Ok(None),
            _ => github::read(&document, records).map(Some),
        };
    }
    match serde_json::Deserializer::from_str(text).into_iter::<Object>().next() {
        Some(Ok(first)) if beads::recognises(&first) => {
            beads::read(&document, text.lines().filter(|line| !line.trim().is_empty()).collect()).map(Some)
        }
        Some(Ok(first)) if first.contains_key("title") => Ok(None),
        // A broken tasks.json is still told by its opening, which no line of JSON Lines has.
        Some(Err(_)) if text.trim_start().lines().next().map(str::trim) != Some("{") => Ok(None),
        Some(_) => task_master::read(&document, text),
        None => Ok(None),
    }
}

/// Reads a Backlog.md folder, or the project that holds one. Any other folder gives `None`.
pub fn from_folder(dir: &Path) -> Result<Option<Foreign>, Error> {
    backlog_md::read(dir)
}
