//! Stages a worktree's uncommitted work, or discards it.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::command::Git;
use crate::status::{Entry, status};
use crate::{Owner, Result, Worktree};

impl Worktree {
    /// Discards uncommitted work, and returns the ignored files and folders that are not local.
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
        entries.retain(|entry| !(self.is_local(entry) || (entry.is_ignored() && entry.is_folder())));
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
