//! What a person says about a card, and the checks that all such input passes.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::is_default;
use crate::{CardId, Error};

/// Input past these sizes is refused.
pub mod limits {
    pub const TITLE: usize = 1_000;
    pub const BODY: usize = 1 << 20;
    pub const PLAN: usize = 2 << 20;
    pub const IMPORT: usize = 256 << 20;
    /// Entries in each of a card's lists.
    pub const LIST: usize = 10_000;
    /// One path, tag or label.
    pub const ENTRY: usize = 4_096;

    pub fn check_plan(text: &str) -> Result<(), crate::Error> {
        if text.trim().is_empty() {
            return Err(crate::Error::new("the plan is empty"));
        }
        super::within("the plan", text.len(), PLAN, "bytes")
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Size {
    #[serde(alias = "S")]
    S,
    #[default]
    #[serde(alias = "M")]
    M,
    #[serde(alias = "L")]
    L,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Spec {
    pub title: String,
    pub body: String,
    pub files: Vec<String>,
    pub tags: Vec<String>,
    pub labels: Vec<String>,
    pub after: Vec<CardId>,
    /// 0 goes first, 4 last.
    pub priority: u8,
    pub size: Size,
    #[serde(skip_serializing_if = "is_default")]
    pub lite: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub hold: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub hold_plan: bool,
    /// The card may start although the target's tests fail.
    #[serde(skip_serializing_if = "is_default")]
    pub fixes_tests: bool,
    /// The agent that writes it, whatever the roles say.
    #[serde(skip_serializing_if = "is_default")]
    pub agent: Option<String>,
}

impl Default for Spec {
    fn default() -> Self {
        Spec {
            title: String::new(),
            body: String::new(),
            files: Vec::new(),
            tags: Vec::new(),
            labels: Vec::new(),
            after: Vec::new(),
            priority: 2,
            size: Size::M,
            lite: false,
            hold: false,
            hold_plan: false,
            fixes_tests: false,
            agent: None,
        }
    }
}

impl Spec {
    /// The same card in its one stored form, or the reason why it cannot be stored.
    pub fn checked(mut self) -> Result<Spec, Error> {
        self.title = self.title.split_whitespace().collect::<Vec<_>>().join(" ");
        self.body = self.body.replace("\r\n", "\n").trim_end().trim_start_matches('\n').to_owned();
        if self.title.is_empty() {
            return Err(Error::new("a card needs a title"));
        }
        if self.priority > 4 {
            return Err(Error::new(format!("priority {} is not one of 0 (first) to 4", self.priority)));
        }
        within("the title", self.title.chars().count(), limits::TITLE, "characters")?;
        within("the body", self.body.len(), limits::BODY, "bytes")?;
        within("the list of prerequisites", self.after.len(), limits::LIST, "entries")?;
        self.files = list("file", &self.files, normalize_path)?;
        self.tags = list("tag", &self.tags, normalize_tag)?;
        self.labels = list("label", &self.labels, |label| Ok(label.trim().to_owned()))?;
        self.agent = self.agent.map(|name| name.trim().to_lowercase()).filter(|name| !name.is_empty());
        self.after.sort();
        self.after.dedup();
        Ok(self)
    }
}

fn within(what: &str, size: usize, limit: usize, unit: &str) -> Result<(), Error> {
    if size > limit {
        return Err(Error::new(format!("{what} has {size} {unit}, and the limit is {limit}")));
    }
    Ok(())
}

fn list(what: &str, entries: &[String], normalize: fn(&str) -> Result<String, Error>) -> Result<Vec<String>, Error> {
    within(&format!("the list of {what}s"), entries.len(), limits::LIST, "entries")?;
    let mut seen = BTreeSet::new();
    let mut kept = Vec::new();
    for entry in entries {
        within(&format!("a {what}"), entry.len(), limits::ENTRY, "bytes")?;
        if entry.trim().is_empty() {
            return Err(Error::new(format!("a {what} cannot be empty")));
        }
        let entry = normalize(entry)?;
        if seen.insert(entry.clone()) {
            kept.push(entry);
        }
    }
    Ok(kept)
}

/// A path from the repository's root, without `.` and `..`. The root itself becomes `**`.
pub fn normalize_path(path: &str) -> Result<String, Error> {
    let outside = || Error::new(format!("{path} is outside the repository"));
    if path.starts_with('/') || path.starts_with("~/") {
        return Err(outside());
    }
    let mut parts = Vec::new();
    for part in path.trim().split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop().ok_or_else(outside)?),
            part => parts.push(part),
        }
    }
    let slash = if path.ends_with('/') { "/" } else { "" };
    Ok(if parts.is_empty() { "**".into() } else { parts.join("/") + slash })
}

pub fn normalize_tag(tag: &str) -> Result<String, Error> {
    let lower = tag.to_lowercase();
    let (kind, area) = lower.split_once(':').map_or(("", lower.as_str()), |(kind, area)| (kind.trim(), area));
    let area = area.trim().trim_matches('/');
    match kind {
        _ if area.is_empty() => Err(Error::new(format!("the tag {tag:?} names nothing"))),
        "" => Ok(area.to_owned()),
        "provides" | "needs" => Ok(format!("{kind}:{area}")),
        _ => Err(Error::new(format!("the tag {tag:?} is none of AREA, provides:AREA and needs:AREA"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_normalized_or_refused() {
        for (typed, stored) in [("./src//a.rs", "src/a.rs"), ("src/x/../", "src/"), (".", "**"), ("a/*.rs", "a/*.rs")] {
            assert_eq!(normalize_path(typed).unwrap(), stored);
        }
        for outside in ["../a", "a/../../b", "/etc/passwd", "~/a"] {
            assert!(normalize_path(outside).unwrap_err().to_string().contains(outside));
        }
    }

    #[test]
    fn a_misspelt_kind_of_tag_is_refused() {
        assert_eq!(normalize_tag("Needs: User-API").unwrap(), "needs:user-api");
        assert!(normalize_tag("need:api").is_err());
        assert!(normalize_tag("provides:").is_err());
    }
}
