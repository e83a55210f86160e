//! What the repository's history says about each file: how often changes to it collide, and what changes with it.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

/// With fewer pairs of nearby changes than this, a file's history says nothing.
const ENOUGH_PAIRS: u32 = 3;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct History {
    pub files: HashMap<String, FileHistory>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FileHistory {
    /// Pairs of changes to the file that were made near each other in time.
    pub pairs: u32,
    /// Those of them that met on the same or adjacent lines.
    pub collided: u32,
    /// Files that changed nearly every time that this one did.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub companions: Vec<String>,
}

impl History {
    /// The file's record, if there is enough of it.
    pub fn of(&self, path: &str) -> Option<&FileHistory> {
        self.files.get(path).filter(|file| file.pairs >= ENOUGH_PAIRS)
    }

    /// The chance that two changes to the file collide. With too little history it is taken to be certain.
    pub fn chance(&self, path: &str) -> f64 {
        // One imagined pair at a typical rate keeps a short clean record from reading as no risk at all.
        self.of(path).map_or(1.0, |file| (f64::from(file.collided) + 0.2) / (f64::from(file.pairs) + 1.0))
    }

    /// The files that usually change along with `files`, and are not among them.
    pub fn companions(&self, files: &[String]) -> Vec<String> {
        let all = files.iter().filter_map(|path| self.files.get(path)).flat_map(|file| &file.companions);
        let mut found: Vec<String> = all.filter(|path| !files.contains(path)).cloned().collect();
        found.sort();
        found.dedup();
        found
    }
}
