//! A worktree's uncommitted work: listing it, staging it and discarding it.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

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

    fn is_untracked(&self) -> bool {
        matches!(&self.code, b"??" | b"!!")
    }

    fn is_folder(&self) -> bool {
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
    let rules = entries.iter().filter(|entry| entry.code == *b"!!" && entry.path.ends_with(".gitignore"));
    let folders: Vec<PathBuf> =
        rules.filter_map(|entry| Some(entry.path.parent()?.join(""))).filter(|folder| folder != "").collect();
    entries.retain(|entry| entry.code != *b"!!" || !folders.iter().any(|folder| entry.path.starts_with(folder)));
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
            || self.marker.made.get(&name).is_some_and(|stamp| entry.code == *b"!!" || *stamp == self.stamp(&name));
        let hollow = |file: fs::Metadata| file.len() == 0 && file.permissions().readonly();
        let placeholder =
            || name.starts_with('.') && self.path().join(&entry.path).symlink_metadata().is_ok_and(hollow);
        self.marker.included.contains(&name) || (entry.is_untracked() && (made() || placeholder()))
    }

    fn edits(&self) -> Result<Vec<Entry>> {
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
    fn survey(&self) -> Result<(Vec<Entry>, Vec<String>)> {
        // No agent is at work now, so git may refresh the index. Until it does, it reads every newly written file.
        let git =
            self.git().env("GIT_OPTIONAL_LOCKS", if matches!(self.owner(), Owner::Person(_)) { "0" } else { "1" });
        let entries = status(git, "matching")?.into_iter().filter(|entry| !self.is_local(entry));
        let (ignored, edits): (Vec<_>, _) = entries.partition(|entry| entry.code == *b"!!");
        Ok((edits, ignored.iter().map(Entry::name).filter(|name| !name.starts_with(".superpowers/")).collect()))
    }

    pub fn ignored(&self) -> Result<Vec<String>> {
        Ok(self.survey()?.1)
    }

    /// Discards uncommitted work, and returns what [`Worktree::ignored`] would.
    pub fn tidy(&self) -> Result<Vec<String>> {
        let (edits, ignored) = self.survey()?;
        self.discard_entries(edits).map(|()| ignored)
    }

    pub(crate) fn add(&self, git: Git, edits: &[Entry]) -> Result<()> {
        // A folder here is a repository of its own, which no commit can hold.
        let files = edits.iter().filter(|entry| !entry.is_folder());
        let input: Vec<u8> = files.flat_map(|entry| [entry.path.as_os_str().as_bytes(), b"\0"].concat()).collect();
        git.args(["update-index", "--add", "--remove", "--replace", "-z", "--stdin"]).input(input).run()
    }

    /// Stages all uncommitted work, and says whether there is something to commit. If commits since `since` hold
    /// a file from `.worktreeinclude`, they are undone first, so that it is in no commit of the branch.
    pub fn stage(&self, since: &str) -> Result<bool> {
        let private = &self.marker.included;
        if !private.is_empty() {
            let head = self.head()?;
            if head != since && !self.repo.commits_touching(since, &head, private)?.is_empty() {
                self.git().args(["reset", "--quiet", "--soft", since]).run()?;
            }
            self.git()
                .args(["update-index", "--force-remove", "-z", "--stdin"])
                .input(private.join("\0") + "\0")
                .run()?;
        }
        let edits = self.edits()?;
        if edits.is_empty() {
            return Ok(self.is_merging());
        }
        self.add(self.git(), &edits)?;
        Ok(self.is_merging() || self.git().args(["write-tree"]).text()? != self.repo.tree_of(&self.head()?)?)
    }

    /// Discards uncommitted work.
    pub fn discard(&self) -> Result<()> {
        self.discard_entries(self.edits()?)
    }

    /// Discards ignored files as well, unless there is work that no snapshot can hold.
    pub(crate) fn discard_all(&self) -> Result<bool> {
        let mut entries = status(self.git(), "matching")?;
        entries.retain(|entry| !(self.is_local(entry) || (entry.code == *b"!!" && entry.is_folder())));
        if entries.iter().any(|entry| self.is_repository(entry)) {
            return Ok(false);
        }
        self.discard_entries(entries).map(|()| true)
    }

    fn discard_entries(&self, entries: Vec<Entry>) -> Result<()> {
        // A person may be at work in theirs at any time.
        if let (Owner::Person(card), false) = (self.owner(), entries.is_empty()) {
            self.repo.save(card, &self.snapshot()?)?;
        }
        let (untracked, tracked): (Vec<_>, Vec<_>) = entries.iter().partition(|entry| entry.is_untracked());
        self.remove(untracked.iter().filter(|entry| !entry.is_folder()).map(|entry| &entry.path))?;
        if !tracked.is_empty() || self.is_merging() {
            self.git().args(["reset", "--quiet", "--hard"]).run()?;
        }
        Ok(())
    }

    fn is_repository(&self, entry: &Entry) -> bool {
        self.path().join(&entry.path).join(".git").exists()
    }

    /// Submodules and nested repositories with work in them, which no commit of this repository can hold.
    pub fn nested_work(&self) -> Result<Vec<String>> {
        Ok(self.edits()?.iter().filter(|entry| self.is_repository(entry)).map(Entry::name).collect())
    }

    /// Removes files, and the folders that this leaves empty.
    pub(crate) fn remove(&self, paths: impl Iterator<Item = impl AsRef<Path>>) -> Result<()> {
        for path in paths {
            let (path, folders) = (path.as_ref(), path.as_ref().ancestors().skip(1));
            match fs::remove_file(self.path().join(path)) {
                Err(error) if error.kind() != std::io::ErrorKind::NotFound => return Err(error.into()),
                _ => {
                    _ = folders
                        .take_while(|f| *f != Path::new(""))
                        .try_for_each(|f| fs::remove_dir(self.path().join(f)))
                }
            }
        }
        Ok(())
    }
}
