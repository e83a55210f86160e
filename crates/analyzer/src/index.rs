//! Finds which patterns overlap a given one without comparing it to all of them.

use foldhash::{HashMap, HashMapExt};

use crate::Pattern;
use crate::pattern::folders;

/// Patterns, each with the values that were filed under it. Equal patterns share one entry.
pub struct Index<'a, T> {
    entries: Vec<(&'a Pattern, Vec<T>)>,
    by_text: HashMap<&'a str, usize>,
    /// Entries by their anchor, and by each folder above it.
    at: HashMap<&'a str, Vec<usize>>,
    below: HashMap<&'a str, Vec<usize>>,
}

impl<T> Default for Index<'_, T> {
    fn default() -> Self {
        Index { entries: Vec::new(), by_text: HashMap::new(), at: HashMap::new(), below: HashMap::new() }
    }
}

impl<'a, T> Index<'a, T> {
    pub fn insert(&mut self, pattern: &'a Pattern, value: T) {
        let next = self.entries.len();
        let entry = *self.by_text.entry(pattern.as_str()).or_insert(next);
        if entry == next {
            self.entries.push((pattern, Vec::new()));
            self.at.entry(pattern.anchor()).or_default().push(entry);
            above(pattern.anchor()).for_each(|folder| self.below.entry(folder).or_default().push(entry));
        }
        self.entries[entry].1.push(value);
    }

    pub fn overlapping<'s>(&'s self, pattern: &'s Pattern) -> impl Iterator<Item = (&'a Pattern, &'s [T])> {
        let anchor = pattern.anchor();
        let outer = above(anchor).chain([anchor]).filter_map(|folder| self.at.get(folder));
        let entries = outer.chain(self.below.get(anchor)).flatten().map(|&entry| &self.entries[entry]);
        entries.filter(|(other, _)| other.overlaps(pattern)).map(|(other, values)| (*other, values.as_slice()))
    }
}

/// The root and each folder down to `path`, without `path` itself.
fn above(path: &str) -> impl Iterator<Item = &str> {
    (!path.is_empty()).then_some("").into_iter().chain(folders(path))
}
