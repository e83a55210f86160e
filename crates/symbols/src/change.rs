//! One side of a merge, and the cheap look at its changed lines that spares most files from being parsed.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;
use std::sync::OnceLock;

use similar::{Algorithm, DiffTag, capture_diff_slices};

use crate::header::Headers;
use crate::language::Language;
use crate::source::{LARGEST, Source, words};

/// A file before and after a change. Empty text means that it is absent.
#[derive(Debug, Clone)]
pub struct FileChange {
    pub path: String,
    pub before: String,
    pub after: String,
}

/// Everything that one branch changes. It keeps what it has parsed, so reuse it for every pair.
pub struct Side {
    pub(crate) files: Vec<File>,
}

impl Side {
    pub fn new(files: Vec<FileChange>) -> Side {
        let file = |change: FileChange| {
            let language =
                Language::of(&change.path).filter(|_| change.before.len().max(change.after.len()) <= LARGEST)?;
            Some(File { change, language, glance: OnceLock::new(), before: OnceLock::new(), after: OnceLock::new() })
        };
        Side { files: files.into_iter().filter_map(file).collect() }
    }
}

pub struct File {
    pub change: FileChange,
    pub language: Language,
    glance: OnceLock<Glance>,
    before: OnceLock<Option<Source>>,
    after: OnceLock<Option<Source>>,
}

/// What the changed lines show without parsing. The sets of names may hold too much.
#[derive(Default)]
pub struct Glance {
    /// Names whose definition may be gone, or have other parameters.
    pub altered: BTreeSet<String>,
    /// Names that may be newly defined.
    pub introduced: BTreeSet<String>,
    /// The words of the new lines.
    pub words: HashSet<String>,
    /// The new lines, as bytes of the text after the change.
    pub added: Vec<Range<usize>>,
}

impl File {
    pub fn before(&self) -> Option<&Source> {
        self.before.get_or_init(|| Source::parse(&self.change.path, &self.change.before)).as_ref()
    }

    pub fn after(&self) -> Option<&Source> {
        self.after.get_or_init(|| Source::parse(&self.change.path, &self.change.after)).as_ref()
    }

    pub fn glance(&self) -> &Glance {
        self.glance.get_or_init(|| {
            let text = &self.change.after;
            let [before, after] = [&self.change.before, text].map(|text| Headers::new(self.language, text));
            let old = before.trimmed();
            let new = after.trimmed();
            let ends = text.match_indices('\n').map(|(at, _)| at + 1);
            let starts: Vec<usize> = [0].into_iter().chain(ends).chain([text.len()]).collect();
            let mut glance = Glance::default();
            for change in capture_diff_slices(Algorithm::Myers, &old, &new) {
                let (tag, removed, added) = change.as_tag_tuple();
                if tag == DiffTag::Equal {
                    continue;
                }
                let touched = before.open_above(removed.start).into_iter().chain(removed);
                glance.altered.extend(touched.filter_map(|at| before.name(at)).map(str::to_owned));
                glance.introduced.extend(added.clone().filter_map(|at| after.name(at)).map(str::to_owned));
                glance.words.extend(new[added.clone()].iter().flat_map(|line| words(line)).map(str::to_owned));
                glance.added.push(starts[added.start]..starts[added.end]);
            }
            glance
        })
    }
}
