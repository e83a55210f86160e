//! One side of a merge, and the cheap look at its changed lines that spares most files from being parsed.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;
use std::sync::OnceLock;

use similar::{Algorithm, DiffTag, capture_diff_slices};

use crate::language::Language;
use crate::source::{LARGEST, Source, is_word, words};

/// How far above a changed parameter its function's name is looked for.
const LONGEST_HEADER: usize = 40;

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
            let FileChange { before, after, .. } = &self.change;
            // Trimmed, so that other line endings and indentation make no line new.
            let [old, new] = [before, after].map(|text| text.split('\n').map(str::trim).collect::<Vec<_>>());
            let ends = after.match_indices('\n').map(|(at, _)| at + 1);
            let starts: Vec<usize> = [0].into_iter().chain(ends).chain([after.len()]).collect();
            let mut glance = Glance::default();
            for change in capture_diff_slices(Algorithm::Myers, &old, &new) {
                let (tag, removed, added) = change.as_tag_tuple();
                if tag == DiffTag::Equal {
                    continue;
                }
                for at in open_header(&old, removed.start).into_iter().chain(removed) {
                    for name in self.maybe_defined(old[at]) {
                        let constructs = self.language.constructor() == Some(name);
                        let classes =
                            old[..if constructs { at } else { 0 }].iter().rfind(|line| line.contains("class "));
                        let class = classes.and_then(|line| words(line).skip_while(|word| *word != "class").nth(1));
                        glance.altered.insert(class.unwrap_or(name).to_owned());
                    }
                }
                for line in &new[added.clone()] {
                    glance.introduced.extend(self.maybe_defined(line).map(str::to_owned));
                    glance.words.extend(words(line).map(str::to_owned));
                }
                glance.added.push(starts[added.start]..starts[added.end]);
            }
            glance
        })
    }

    /// The word of a line that stands where a definition has its name.
    fn maybe_defined<'a>(&self, line: &'a str) -> impl Iterator<Item = &'a str> {
        let after = |keywords: &str| {
            let is_keyword = |word: &&str| keywords.split(' ').any(|keyword| keyword == *word);
            words(line).skip_while(|word| !is_keyword(word)).find(|word| !is_keyword(word))
        };
        let before = |ends: &[char]| words(&line[..line.find(ends)?]).next_back();
        let opening = &line[..line.len() - line.trim_start_matches(is_word).len()];
        let is_statement =
            matches!(opening, "" | "return" | "if" | "for" | "while" | "throw" | "await" | "new" | "import");
        let is_call = line.split('(').next().is_some_and(|head| head.contains(['.', '=']));
        let names = match self.language.family() {
            _ if is_statement && !line.starts_with(['@', '*', '<', '#']) => [None, None],
            _ if line.starts_with("* ") || line.starts_with("# ") => [None, None],
            Language::Rust => {
                [after("fn struct enum union trait type mod const static macro_rules async unsafe mut"), after("fn")]
            }
            Language::Python => [
                after("def class"),
                Some(opening).filter(|_| line[opening.len()..].starts_with([' ', ':']) && line.contains('=')),
            ],
            Language::Go if line.starts_with("func (") => {
                [line.split_once(')').and_then(|(_, rest)| words(rest).next()), None]
            }
            Language::Go => [
                after("func type const var"),
                Some(opening).filter(|_| !line[opening.len()..].starts_with(['.', ',', ':']) && !line.contains(":=")),
            ],
            Language::Java => {
                [after("class interface enum record"), before(&['(']).filter(|_| !is_call || line.starts_with("p"))]
            }
            _ => {
                let holds_function = line.contains("function") || line.contains("=>");
                let assigned = before(&['=', ':']).filter(|_| {
                    holds_function && !line.split(['=', ':']).next().is_some_and(|head| head.contains('('))
                });
                [
                    after("function class interface type enum const let var async"),
                    assigned.or(before(&['(', '<']).filter(|_| !is_call)),
                ]
            }
        };
        names.into_iter().flatten()
    }
}

/// The line above `at` whose bracket is still open there.
fn open_header(lines: &[&str], at: usize) -> Option<usize> {
    let mut depth = 0;
    (at.saturating_sub(LONGEST_HEADER)..at).rev().find(|&above| {
        depth += lines[above].matches('(').count().cast_signed() - lines[above].matches(')').count().cast_signed();
        depth > 0
    })
}
