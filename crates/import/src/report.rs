//! Collects all that an import has to tell, so that a person can mend it in one go.

use std::collections::BTreeMap;

use prd_model::{Error, Result};

use crate::{Found, Item};

#[derive(Default)]
pub struct Report {
    skipped: Vec<String>,
    remarks: Vec<String>,
    /// What cannot be carried over, counted by kind.
    left_out: BTreeMap<String, usize>,
}

impl Report {
    /// The value, or else nothing and a line that says what was skipped. The error names its place.
    pub(crate) fn or_skip<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.skipped.push(error.message)).ok()
    }

    pub(crate) fn skip(&mut self, place: &str, reason: &str) {
        self.skipped.push(format!("{place}: {reason}"));
    }

    pub(crate) fn remark(&mut self, line: String) {
        self.remarks.push(line);
    }

    pub(crate) fn leave_out(&mut self, kind: impl Into<String>) {
        *self.left_out.entry(kind.into()).or_default() += 1;
    }

    pub(crate) fn hold(&mut self, item: &mut Item, reason: &str) {
        item.hold(reason);
        self.remarks.push(format!("kept as an idea: {}: {reason}", item.place));
    }

    /// Takes in what was told of one part of the import.
    pub(crate) fn extend(&mut self, part: Report) {
        self.skipped.extend(part.skipped);
        self.remarks.extend(part.remarks);
        for (kind, count) in part.left_out {
            *self.left_out.entry(kind).or_default() += count;
        }
    }

    /// It is an error if everything was skipped.
    pub(crate) fn finish(self, items: Vec<Item>) -> Result<Found> {
        if items.is_empty() && !self.skipped.is_empty() {
            return Err(Error::new(self.skipped.join("\n")));
        }
        let skipped = self.skipped.into_iter().map(|line| format!("skipped: {line}"));
        let left_out = self.left_out.into_iter().map(|(kind, count)| format!("left out: {kind} ({count})"));
        Ok(Found { items, notes: skipped.chain(self.remarks).chain(left_out).collect() })
    }
}
