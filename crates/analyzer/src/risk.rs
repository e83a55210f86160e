//! What the repository's history says about each file: how often changes to it collide, and what changes with it.

use foldhash::HashMap;
use prd_model::Footprint;
use serde::{Deserialize, Serialize};

/// With fewer pairs of nearby changes than this, a file's history says nothing.
const ENOUGH_PAIRS: u32 = 3;
/// The chance that is left when two plans name different lines of a file.
const PLANNED_APART: f64 = 0.1;
/// Line numbers drift as other cards land, so ranges this close count as meeting.
const MARGIN: u32 = 3;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct History {
    /// Every shared file is a conflict, whatever is known of it.
    #[serde(skip)]
    pub strict: bool,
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

    /// The chance that two cards collide in a file. With too little to go by it is taken to be certain.
    pub fn chance(&self, path: &str, a: &Footprint, b: &Footprint) -> f64 {
        if self.strict || lines_meet(path, a, b) {
            return 1.0;
        }
        // One imagined pair at a typical rate keeps a short clean record from reading as no risk at all.
        let usual = self.of(path).map_or(1.0, |file| (f64::from(file.collided) + 0.2) / (f64::from(file.pairs) + 1.0));
        // Lines that a diff shows may still grow, so only two plans can say that the cards stay apart.
        let apart = a.planned_lines.contains_key(path) && b.planned_lines.contains_key(path);
        if apart { usual.min(PLANNED_APART) } else { usual }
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

/// Whether the lines that two cards plan to change in a file, or have changed, come close.
pub fn lines_meet(path: &str, a: &Footprint, b: &Footprint) -> bool {
    fn lines<'a>(path: &str, of: &'a Footprint) -> impl Iterator<Item = &'a (u32, u32)> + use<'a> {
        of.planned_lines.get(path).into_iter().chain(of.observed_lines.get(path)).flatten()
    }
    lines(path, a)
        .any(|x| lines(path, b).any(|y| x.0 <= y.1.saturating_add(MARGIN) && y.0 <= x.1.saturating_add(MARGIN)))
}
