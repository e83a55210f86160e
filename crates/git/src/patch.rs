//! A change line by line, for a person to review.

use git2::{Delta, DiffFindOptions, DiffOptions, Patch};

use crate::objects::tree;
use crate::{Repo, Result};

pub struct PatchedFile {
    pub path: String,
    /// Such as "new", or "renamed from a.rs".
    pub remark: String,
    pub lines: Vec<PatchLine>,
}

pub struct PatchLine {
    /// `+`, `-` or a space, or `@` for the start of a hunk, whose text is the function around it.
    pub sign: char,
    /// In the old file for a line that is removed, and otherwise in the new.
    pub number: u32,
    pub text: String,
}

pub fn patched_files(repo: &Repo, from: &str, to: &str) -> Result<Vec<PatchedFile>> {
    let paths = repo.objects().changed_paths(from, to)?;
    if paths.is_empty() {
        return Ok(Vec::new());
    }
    // Told which paths differ, libgit2 does not go through all the others.
    let mut options = DiffOptions::new();
    options.disable_pathspec_match(true).indent_heuristic(true);
    paths.iter().for_each(|path| _ = options.pathspec(path));
    let library = repo.library()?;
    let mut diff =
        library.diff_tree_to_tree(Some(&tree(&library, from)?), Some(&tree(&library, to)?), Some(&mut options))?;
    diff.find_similar(Some(DiffFindOptions::new().renames(true)))?;
    let mut files = Vec::new();
    for (place, delta) in diff.deltas().enumerate() {
        let path = |file: git2::DiffFile| String::from_utf8_lossy(file.path_bytes().unwrap_or_default()).into_owned();
        let lines = Patch::from_diff(&diff, place)?.as_ref().map(lines).transpose()?.unwrap_or_default();
        let remark = match delta.status() {
            Delta::Added => "new".into(),
            Delta::Deleted => "deleted".into(),
            Delta::Renamed => format!("renamed from {}", path(delta.old_file())),
            _ if delta.old_file().mode() != delta.new_file().mode() => "its mode has changed".into(),
            _ if lines.is_empty() => "binary".into(),
            _ => String::new(),
        };
        let file = if delta.status() == Delta::Deleted { delta.old_file() } else { delta.new_file() };
        files.push(PatchedFile { path: path(file), remark, lines });
    }
    Ok(files)
}

fn lines(patch: &Patch) -> Result<Vec<PatchLine>> {
    let mut lines = Vec::new();
    for place in 0..patch.num_hunks() {
        let (hunk, length) = patch.hunk(place)?;
        let header = String::from_utf8_lossy(hunk.header());
        lines.push(PatchLine {
            sign: '@',
            number: 0,
            text: header.splitn(3, "@@").nth(2).unwrap_or_default().trim().to_owned(),
        });
        for at in 0..length {
            let line = patch.line_in_hunk(place, at)?;
            if matches!(line.origin(), '+' | '-' | ' ') {
                let number = line.new_lineno().or(line.old_lineno()).unwrap_or(0);
                lines.push(PatchLine {
                    sign: line.origin(),
                    number,
                    text: String::from_utf8_lossy(line.content()).into_owned(),
                });
            }
        }
    }
    Ok(lines)
}
