//! A worktree's uncommitted work as a commit. The worktree and its index stay as they are.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::status::{Entry, status};
use crate::{Result, Worktree, fingerprint};

impl Worktree {
    /// HEAD, or a commit on top of it with the uncommitted work.
    pub fn snapshot(&self) -> Result<String> {
        let head = self.head()?;
        if self.is_blank() {
            return Ok(head);
        }
        let cache = self.repo.state_folder(&format!("cache/{}", self.number()))?;
        let index = self.own_index(&cache)?;
        let git = self.git().set("core.untrackedCache=true").set("status.showUntrackedFiles=all");
        let mut edits = status(git.env("GIT_INDEX_FILE", &index).env("GIT_OPTIONAL_LOCKS", "1"), "no")?;
        edits.retain(|entry| !self.is_local(entry));
        if edits.is_empty() {
            return Ok(head);
        }
        let stamp = |entry: &Entry| {
            let file = self.path().join(&entry.path).symlink_metadata().ok();
            (entry.name(), file.map(|file| (file.len(), file.ino(), file.ctime(), file.ctime_nsec())))
        };
        let stamps: Vec<_> = edits.iter().map(stamp).collect();
        let key = fingerprint(format!("{head}{stamps:?}").as_bytes());
        if let Some(commit) = fs::read_to_string(cache.join("snapshot")).unwrap_or_default().strip_prefix(&key)
            && self.repo.tree_of(commit).is_ok()
        {
            return Ok(commit.to_owned());
        }
        // A file that changed within the last tick of a coarse clock could change again and keep its stamp.
        let second = (prd_backlog::now() / 1000) as i64;
        let settled = stamps.iter().all(|(_, file)| file.is_none_or(|(_, _, changed, _)| changed < second - 1));
        let scratch = copy_index(&index, &cache)?;
        self.add(self.git().env("GIT_INDEX_FILE", scratch.path()), &edits)?;
        let tree = self.git().env("GIT_INDEX_FILE", scratch.path()).args(["write-tree"]).text()?;
        let commit = if tree == self.repo.tree_of(&head)? { head } else { self.repo.scratch_commit(&tree, &head)? };
        if settled {
            fs::write(cache.join("snapshot"), key + &commit)?;
        }
        Ok(commit)
    }

    /// A copy of the index in which git may keep what it learns, which halves the time of the next look.
    fn own_index(&self, cache: &Path) -> Result<PathBuf> {
        let (real, own, source) = (self.marker.admin.join("index"), cache.join("index"), cache.join("source"));
        // Two processes must not interleave one's copy with the other's note of its source.
        let lock = fs::File::create(cache.join("lock"))?;
        lock.lock()?;
        let file = real.metadata()?;
        let stamp = format!("{:?}", (file.ino(), file.len(), file.ctime(), file.ctime_nsec()));
        if !own.exists() || fs::read_to_string(&source).unwrap_or_default() != stamp {
            copy_index(&real, cache)?.persist(&own).map_err(|error| error.error)?;
            fs::write(source, stamp)?;
        }
        lock.unlock()?;
        Ok(own)
    }
}

/// git trusts an entry only if it is older than the index, so a copy must be as old as its original.
fn copy_index(index: &Path, folder: &Path) -> Result<NamedTempFile> {
    let (mut original, mut copy) = (fs::File::open(index)?, NamedTempFile::new_in(folder)?);
    std::io::copy(&mut original, &mut copy)?;
    copy.as_file().set_modified(original.metadata()?.modified()?)?;
    Ok(copy)
}
