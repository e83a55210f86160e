//! Clashes between definitions and uses in changes that merge cleanly.
//!
//! Only the changed files are known, and no types are checked. A clash is a warning that should rarely be wrong, so
//! where the syntax does not show that a use means a definition, nothing is reported.

mod change;
mod clash;
mod comments;
mod definition;
mod header;
mod imports;
mod language;
mod refers;
mod signature;
mod source;
mod usage;

pub use change::{FileChange, Side};
pub use clash::{Clash, ClashKind, clashes};
pub use comments::differ_only_in_comments;
use definition::Kind;
use language::Language;
use source::Source;

/// Whether the file is in Rust, Python, JavaScript, TypeScript, Go or Java.
pub fn supported(path: &str) -> bool {
    Language::of(path).is_some()
}

/// The innermost function or type around a line, counted from 1.
pub fn enclosing(path: &str, text: &str, line: usize) -> Option<String> {
    // Only the top-level item around the line is parsed. One starts in the first column, below a blank line.
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let starts = |index: &usize| {
        lines[index - 1].trim().is_empty()
            && lines[*index].starts_with(|c: char| c.is_alphabetic() || "#@/".contains(c))
    };
    let first = (1..line.min(lines.len())).rfind(starts).unwrap_or(0);
    let end = (line.max(1)..lines.len()).find(starts).unwrap_or(lines.len());
    let source = Source::parse(path, &lines[first..end].concat())?;
    let line = line - first;
    let around = source.definitions.iter().filter(|found| found.kind != Kind::Value && found.lines.contains(&line));
    match around.min_by_key(|found| found.bytes.len()) {
        Some(found) if found.kind == Kind::Constructor => {
            Some(source.language.constructor().unwrap_or(&found.name).to_owned())
        }
        Some(found) => Some(found.name.clone()),
        // Between the methods of a Rust `impl`, which is no definition.
        None => {
            let point = tree_sitter::Point::new(line.checked_sub(1)?, 0);
            let node = source.tree.root_node().descendant_for_point_range(point, point)?;
            definition::scope(&source, node).0.types.pop()
        }
    }
}

/// The names that a file defines outside function bodies, each once, in order.
pub fn definitions(path: &str, text: &str) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    let all = Source::parse(path, text).into_iter().flat_map(|source| source.definitions);
    all.filter(|found| !found.scope.local).map(|found| found.name).filter(|name| seen.insert(name.clone())).collect()
}

/// The first and last line of each definition of `name` in a file.
pub fn lines_of(path: &str, text: &str, name: &str) -> Vec<(u32, u32)> {
    let named =
        Source::parse(path, text).into_iter().flat_map(|source| source.definitions).filter(|found| found.name == name);
    named.map(|found| (*found.lines.start() as u32, *found.lines.end() as u32)).collect()
}
