//! Lists a worktree's uncommitted work, and tells it from files that are no card's.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use crate::command::Git;
use crate::{Owner, Result, Worktree};

/// One line of `git status`.
pub(crate) struct Entry {
    code: [u8; 2],
    pub path: PathBuf,
}

impl Entry {
    pub fn name(&self) -> String {
        self.path.to_string_lossy().into_owned()
    }

    pub fn is_unmerged(&self) -> bool {
        self.code.contains(&b'U') || matches!(&self.code, b"AA" | b"DD")
    }

    pub(crate) fn is_ignored(&self) -> bool {
        self.code == *b"!!"
    }

    pub(crate) fn is_untracked(&self) -> bool {
        matches!(&self.code, b"??" | b"!!")
    }

    pub(crate) fn is_folder(&self) -> bool {
        self.path.as_os_str().as_bytes().ends_with(b"/")
    }
}

pub(crate) fn status(git: Git, ignored: &str) -> Result<Vec<Entry>> {
    let flags = ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=none"];
    let output = git.args(flags).args([format!("--ignored={ignored}")]).bytes()?;
    let lines = output.split(|byte| *byte == 0).filter(|line| line.len() > 3);
    let mut entries: Vec<Entry> =
        lines.map(|line| Entry { code: [line[0], line[1]], path: OsStr::from_bytes(&line[3..]).into() }).collect();
    // git lists a folder that ignores itself, as `.venv` and `.pytest_cache` do, piece by piece. It is one thing.
    let rules = entries.iter().filter(|entry| entry.is_ignored() && entry.path.ends_with(".gitignore"));
    let folders: Vec<PathBuf> =
        rules.filter_map(|entry| Some(entry.path.parent()?.join(""))).filter(|folder| folder != "").collect();
    entries.retain(|entry| !entry.is_ignored() || !folders.iter().any(|folder| entry.path.starts_with(folder)));
    entries.extend(folders.into_iter().map(|path| Entry { code: *b"!!", path }));
    Ok(entries)
}

impl Worktree {
    /// Changes whenever the file does.
    pub(crate) fn stamp(&self, path: &str) -> i64 {
        self.path().join(path).symlink_metadata().map_or(0, |file| file.mtime() * 1_000_000_000 + file.mtime_nsec())
    }

    /// A file that is no card's work: one of `.worktreeinclude`, one that is as set-up made it, or the empty
    /// read-only placeholder that an agent's sandbox keeps in place of a dotfile.
    pub(crate) fn is_local(&self, entry: &Entry) -> bool {
        let name = entry.name();
        let made =
            || self.marker.made.get(&name).is_some_and(|stamp| entry.is_ignored() || *stamp == self.stamp(&name));
        let hollow = |file: fs::Metadata| file.len() == 0 && file.permissions().readonly();
        let placeholder =
            || name.starts_with('.') && self.path().join(&entry.path).symlink_metadata().is_ok_and(hollow);
        self.marker.included.contains(&name) || (entry.is_untracked() && (made() || placeholder()))
    }

    pub(crate) fn edits(&self) -> Result<Vec<Entry>> {
        if self.is_blank() {
            return Ok(Vec::new());
        }
        Ok(status(self.git(), "no")?.into_iter().filter(|entry| !self.is_local(entry)).collect())
    }

    pub fn has_edits(&self) -> Result<bool> {
        Ok(!self.edits()?.is_empty())
    }

    /// Untracked and ignored files, and ignored folders.
    pub(crate) fn untracked(&self) -> Result<Vec<String>> {
        let entries = status(self.git(), "matching")?;
        Ok(entries.iter().filter(|entry| entry.is_untracked()).map(Entry::name).collect())
    }

    /// The uncommitted work, and the ignored files and folders that are not local.
    pub(crate) fn survey(&self) -> Result<(Vec<Entry>, Vec<String>)> {
        // No agent is at work now, so git may refresh the index. Until it does, it reads every newly written file.
        let git =
            self.git().env("GIT_OPTIONAL_LOCKS", if matches!(self.owner(), Owner::Person(_)) { "0" } else { "1" });
        let entries = status(git, "matching")?.into_iter().filter(|entry| !self.is_local(entry));
        let (ignored, edits): (Vec<_>, _) = entries.partition(|entry| entry.is_ignored());
        Ok((edits, ignored.iter().map(Entry::name).filter(|name| !name.starts_with(".superpowers/")).collect()))
    }

    pub(crate) fn is_repository(&self, entry: &Entry) -> bool {
        self.path().join(&entry.path).join(".git").exists()
    }

    /// Submodules and nested repositories with work in them, which no commit of this repository can hold.
    pub fn nested_work(&self) -> Result<Vec<String>> {
        Ok(self.edits()?.iter().filter(|entry| self.is_repository(entry)).map(Entry::name).collect())
    }
}
