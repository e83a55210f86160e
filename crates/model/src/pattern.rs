//! A path, folder, glob or tag, and whether two of them can name the same thing.

use std::collections::BTreeMap;

use globset::{GlobBuilder, GlobMatcher};

#[derive(Debug, thiserror::Error)]
#[error("{0} is not a valid glob: {1}")]
pub struct BadPattern(String, String);

/// A literal covers everything below it, as `db` covers `db/schema`. Brackets are literal, as in `app/[id]/page.tsx`.
#[derive(Clone, Debug)]
pub struct Pattern {
    text: String,
    glob: Option<Box<GlobMatcher>>,
}

const WILD: [char; 3] = ['*', '?', '{'];

impl Pattern {
    pub fn parse(text: &str) -> Result<Self, BadPattern> {
        let mut pattern = Pattern::literal(text);
        if text.bytes().any(|byte| WILD.contains(&char::from(byte))) {
            let escaped = pattern.text.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]");
            let glob = GlobBuilder::new(&escaped).literal_separator(true).backslash_escape(true).build();
            let glob = glob.map_err(|error| BadPattern(text.to_owned(), error.kind().to_string()))?;
            pattern.glob = Some(Box::new(glob.compile_matcher()));
        }
        Ok(pattern)
    }

    /// A pattern as people write it in configuration, where `/a` and `./a` both mean `a` at the root.
    pub fn configured(text: &str) -> Result<Self, BadPattern> {
        let path = crate::normalize_path(text.trim_start_matches('/'));
        Pattern::parse(&path.map_err(|error| BadPattern(text.to_owned(), error.to_string()))?)
    }

    /// What is no valid glob stands for itself.
    pub fn lenient(text: &str) -> Self {
        Pattern::parse(text).unwrap_or_else(|_| Pattern::literal(text))
    }

    pub fn literal(text: &str) -> Self {
        Pattern { text: text.trim_end_matches('/').to_owned(), glob: None }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn is_glob(&self) -> bool {
        self.glob.is_some()
    }

    /// The deepest literal path at or below which every match lies.
    pub fn anchor(&self) -> &str {
        if self.is_glob() { self.head().rsplit_once('/').map_or("", |(folder, _)| folder) } else { &self.text }
    }

    /// Whether `path` is matched, or lies in a folder that is.
    pub fn covers(&self, path: &str) -> bool {
        match &self.glob {
            None => path.strip_prefix(&self.text).is_some_and(|rest| rest.is_empty() || rest.starts_with('/')),
            Some(glob) => glob.is_match(path) || folders(path).any(|folder| glob.is_match(folder)),
        }
    }

    /// Errs towards true where only the file system could tell.
    pub fn overlaps(&self, other: &Pattern) -> bool {
        match (self.is_glob(), other.is_glob()) {
            (false, false) => self.covers(&other.text) || other.covers(&self.text),
            (false, true) => other.overlaps(self),
            (true, false) => self.covers(&other.text) || (other.may_be_folder() && self.may_enter(&other.text)),
            (true, true) => {
                let a = self.ending();
                let b = other.ending();
                let endings = a.ends_with(b) || b.ends_with(a) || !a.contains('.') || !b.contains('.');
                endings && (self.head().starts_with(other.head()) || other.head().starts_with(self.head()))
            }
        }
    }

    fn head(&self) -> &str {
        self.text.split(WILD).next().unwrap_or_default()
    }

    fn ending(&self) -> &str {
        self.text.rsplit(['*', '?', '}']).next().unwrap_or_default()
    }

    fn may_be_folder(&self) -> bool {
        std::path::Path::new(&self.text).extension().is_none()
    }

    /// Whether this glob can match something inside `folder`.
    fn may_enter(&self, folder: &str) -> bool {
        let deep_enough = self.text.contains("**") || self.text.matches('/').count() > folder.matches('/').count();
        Pattern::literal(folder).covers(self.anchor()) || (deep_enough && folder.starts_with(self.head()))
    }
}

/// `a` and `a/b` for `a/b/c`.
pub fn folders(path: &str) -> impl Iterator<Item = &str> {
    path.bytes().enumerate().filter(|(_, byte)| *byte == b'/').map(|(end, _)| &path[..end])
}

/// `[tags]` of `prd.toml`: the tags that a card gets from its files.
#[derive(Clone, Debug, Default)]
pub struct PathTags(pub Vec<(String, Pattern)>);

impl PathTags {
    pub fn new(tags: &BTreeMap<String, Vec<String>>) -> Result<Self, BadPattern> {
        let pairs = tags.iter().flat_map(|(tag, paths)| paths.iter().map(move |path| (tag, path)));
        pairs
            .map(|(tag, path)| Ok((tag.to_lowercase(), Pattern::configured(path)?)))
            .collect::<Result<_, _>>()
            .map(PathTags)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlap_is_symmetric_and_follows_folders() {
        for (a, b, expected) in [
            ("src/a.rs", "src/a.rs", true),
            ("src/", "src/a.rs", true),
            ("src/auth", "src/auth.rs", false),
            ("src/*.rs", "src/a.rs", true),
            ("src/*.rs", "src/deep/a.rs", false),
            ("src/*.rs", "src", true),
            ("src/*.rs", "src/deep", false),
            ("src/**/*.rs", "src/deep", true),
            ("src/*", "src/deep/a.rs", true),
            ("src/*.rs", "src/*.py", false),
            ("src/**", "**/*.py", true),
            ("docs/*.md", "src/*.md", false),
            ("**", "anything/at.all", true),
            ("src/{a,b}.rs", "src/b.rs", true),
            ("app/[id]/*.tsx", "app/[id]/page.tsx", true),
            ("app/[id]/page.tsx", "app/i/page.tsx", false),
        ] {
            let x = Pattern::parse(a).unwrap();
            let y = Pattern::parse(b).unwrap();
            assert_eq!((x.overlaps(&y), y.overlaps(&x)), (expected, expected), "{a} and {b}");
        }
    }
}
