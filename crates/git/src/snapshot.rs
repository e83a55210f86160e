//! A worktree's uncommitted work as a commit. The worktree and its index stay as they are.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use prd_model::CommitId;
use tempfile::NamedTempFile;

use crate::status::StatusLine;
use crate::{Result, Worktree, edits, fingerprint};

pub(crate) fn take(worktree: &Worktree) -> Result<CommitId> {
    let repo = &worktree.repo;
    let head = worktree.head()?;
    if worktree.is_blank() {
        return Ok(head);
    }
    let cache = repo.state_folder(&format!("cache/{}", worktree.number()))?;
    let index = own_index(worktree, &cache)?;
    let git = worktree.git().set("core.untrackedCache=true").set("status.showUntrackedFiles=all");
    let lines = worktree.edits().list(git.env("GIT_INDEX_FILE", &index).env("GIT_OPTIONAL_LOCKS", "1"))?;
    if lines.is_empty() {
        return Ok(head);
    }
    let stamp = |line: &StatusLine| {
        let file = worktree.path().join(&line.path).symlink_metadata().ok();
        (line.name(), file.map(|file| (file.len(), file.ino(), file.ctime(), file.ctime_nsec())))
    };
    let stamps: Vec<_> = lines.iter().map(stamp).collect();
    let key = fingerprint(format!("{head}{stamps:?}").as_bytes());
    let cached = fs::read_to_string(cache.join("snapshot")).unwrap_or_default().strip_prefix(&key).map(CommitId::new);
    if let Some(commit) = cached.filter(|commit| commit.len() == head.len())
        && repo.commits().exists(&commit)?
    {
        return Ok(commit);
    }
    // A file that changed within the last tick of a coarse clock could change again and keep its stamp.
    let second = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() as i64;
    let settled = stamps.iter().all(|(_, file)| file.is_none_or(|(_, _, changed, _)| changed < second - 1));
    let scratch = copy_index(&index, &cache)?;
    edits::add(worktree.git().env("GIT_INDEX_FILE", scratch.path()), &lines)?;
    let tree =
        repo.objects().tree_of(&worktree.git().env("GIT_INDEX_FILE", scratch.path()).args(["write-tree"]).text()?)?;
    let tree = worktree.edits().without_local(&head, tree)?;
    let commit = if tree == repo.objects().tree_of(&head)? {
        head
    } else {
        repo.commits().scratch(tree, &[&head], "Uncommitted work")?
    };
    if settled {
        fs::write(cache.join("snapshot"), key + &commit)?;
    }
    Ok(commit)
}

/// A copy of the index in which git may keep what it learns, which halves the time of the next look.
fn own_index(worktree: &Worktree, cache: &Path) -> Result<PathBuf> {
    let real = worktree.git_dir().join("index");
    let own = cache.join("index");
    let source = cache.join("source");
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

/// git trusts an entry only if it is older than the index, so a copy must be as old as its original.
fn copy_index(index: &Path, folder: &Path) -> Result<NamedTempFile> {
    let mut original = fs::File::open(index)?;
    let mut copy = NamedTempFile::new_in(folder)?;
    std::io::copy(&mut original, &mut copy)?;
    copy.as_file().set_modified(original.metadata()?.modified()?)?;
    Ok(copy)
}
