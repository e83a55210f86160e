//! Finds which patterns overlap a given one without comparing it to all of them.

use foldhash::{HashMap, HashMapExt};
use smallvec::{SmallVec, smallvec};

use prd_model::{Pattern, folders};

/// Nearly every list here has one item, which then needs no allocation.
type Few<T> = SmallVec<[T; 2]>;

/// Patterns, each with the values that were filed under it. Equal patterns share one entry.
pub struct Index<'a, T> {
    entries: Vec<(&'a Pattern, Few<T>)>,
    /// Entries by their anchor, and by each folder above it.
    at: HashMap<&'a str, Few<usize>>,
    below: HashMap<&'a str, Vec<usize>>,
}

impl<'a, T> Index<'a, T> {
    /// It has room for this many patterns, and grows past that.
    pub fn new(patterns: usize) -> Self {
        Index { entries: Vec::with_capacity(patterns), at: HashMap::with_capacity(patterns), below: HashMap::new() }
    }

    pub fn insert(&mut self, pattern: &'a Pattern, value: T) {
        let anchored = self.at.entry(pattern.anchor()).or_default();
        match anchored.iter().find(|&&entry| self.entries[entry].0.as_str() == pattern.as_str()) {
            Some(&entry) => self.entries[entry].1.push(value),
            None => {
                anchored.push(self.entries.len());
                above(pattern.anchor())
                    .for_each(|folder| self.below.entry(folder).or_default().push(self.entries.len()));
                self.entries.push((pattern, smallvec![value]));
            }
        }
    }

    pub fn overlapping<'s>(&'s self, pattern: &'s Pattern) -> impl Iterator<Item = (&'a Pattern, &'s [T])> {
        let anchor = pattern.anchor();
        let outer = above(anchor).chain([anchor]).filter_map(|folder| self.at.get(folder)).flatten();
        let entries = outer.chain(self.below.get(anchor).into_iter().flatten()).map(|&entry| &self.entries[entry]);
        entries.filter(|(other, _)| other.overlaps(pattern)).map(|(other, values)| (*other, values.as_slice()))
    }
}

/// The root and each folder down to `path`, without `path` itself.
fn above(path: &str) -> impl Iterator<Item = &str> {
    (!path.is_empty()).then_some("").into_iter().chain(folders(path))
}
