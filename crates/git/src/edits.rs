//! A worktree's uncommitted work, told apart from the files that are no card's.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use prd_model::CommitId;

use crate::command::Git;
use crate::status::{StatusLine, status};
use crate::{Result, TreeId, Worktree, snapshot};

#[derive(Clone, Copy)]
pub struct Edits<'a>(pub(crate) &'a Worktree);

/// All the work in a worktree.
pub struct Staged {
    pub tree: TreeId,
    /// Submodules and nested repositories with work in them, which no commit of this repository can hold.
    pub nested: Vec<String>,
}

impl Edits<'_> {
    /// Changes whenever the file does.
    fn modified(self, path: &Path) -> i64 {
        self.0.path().join(path).symlink_metadata().map_or(0, |file| file.mtime() * 1_000_000_000 + file.mtime_nsec())
    }

    /// One of `.worktreeinclude`, or one that is as set-up made it.
    fn is_local(self, line: &StatusLine) -> bool {
        let name = line.name();
        let registration = &self.0.registration;
        let made = || registration.made.get(&name).is_some_and(|stamp| *stamp == self.modified(&line.path));

        registration.included.contains(&name) || (line.is_untracked() && made())
    }

    pub(crate) fn list(self, git: Git) -> Result<Vec<StatusLine>> {
        if self.0.is_blank() {
            return Ok(Vec::new());
        }
        Ok(status(git)?.into_iter().filter(|line| !self.is_local(line)).collect())
    }

    pub fn any(self) -> Result<bool> {
        Ok(!self.list(self.0.git())?.is_empty())
    }

    /// Those of these tracked files that have been changed or removed.
    pub fn among(self, paths: &[String]) -> Result<Vec<String>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        // Unlike `status`, this passes over a file in which only line endings that git converts have changed.
        let diff = self.0.git().set("diff.autoRefreshIndex=true").args([
            "diff",
            "--name-only",
            "--no-renames",
            "-z",
            "HEAD",
            "--",
        ]);
        Ok(diff.fields()?.into_iter().filter(|path| paths.contains(path)).collect())
    }

    pub(crate) fn untracked(self) -> Result<BTreeMap<String, i64>> {
        let lines = status(self.0.git())?;
        Ok(lines
            .iter()
            .filter(|line| line.is_untracked())
            .map(|line| (line.name(), self.modified(&line.path)))
            .collect())
    }

    pub fn nested(self) -> Result<Vec<String>> {
        Ok(self.nested_among(&self.list(self.0.git())?))
    }

    fn nested_among(self, lines: &[StatusLine]) -> Vec<String> {
        let is_repository = |line: &&StatusLine| {
            let path = self.0.path().join(&line.path);
            !path.is_symlink() && path.join(".git").exists()
        };
        lines.iter().filter(is_repository).map(StatusLine::name).collect()
    }

    /// HEAD, or a commit on top of it with the uncommitted work. The worktree and its index stay as they are.
    pub fn snapshot(self) -> Result<CommitId> {
        snapshot::take(self.0)
    }

    /// Stages everything, and returns the tree of all that was done since `start`, committed or not.
    pub fn stage(self, start: &CommitId) -> Result<Staged> {
        let lines = self.list(self.0.git())?;
        let tree = match lines.is_empty() {
            true => self.0.repo.objects().tree_of(&self.0.head()?)?,
            false => add(self.0.git(), &lines).and_then(|()| self.staged_tree())?,
        };
        Ok(Staged { tree: self.without_local(start, tree)?, nested: self.nested_among(&lines) })
    }

    /// Stages the edits to tracked files, as a formatter makes them.
    pub fn stage_tracked(self) -> Result<()> {
        self.0.git().args(["add", "--update"]).run()
    }

    pub fn staged_tree(self) -> Result<TreeId> {
        self.0.repo.objects().tree_of(&self.0.git().args(["write-tree"]).text()?)
    }

    /// Takes out what must never be committed, even if an agent has done so: an included file, or a link that works
    /// only on this machine.
    pub fn without_local(self, start: &CommitId, tree: TreeId) -> Result<TreeId> {
        let objects = self.0.repo.objects();
        let mut paths = objects.changed_paths(start, &tree.to_string())?;
        paths.retain(|path| self.0.registration.included.contains(path) || self.is_local_link(path));
        if paths.is_empty() { Ok(tree) } else { objects.graft(&tree.to_string(), start, &paths) }
    }

    fn is_local_link(self, path: &str) -> bool {
        let link = self.0.path().join(path);
        let Ok(target) = link.read_link() else { return false };
        let place = crate::normalised(&link.with_file_name("").join(&target));
        match place.starts_with(self.0.path()) {
            true => target.is_absolute(),
            false => place.canonicalize().unwrap_or(place).starts_with(&self.0.repo.checkout),
        }
    }
}

pub(crate) fn add(git: Git, lines: &[StatusLine]) -> Result<()> {
    // A folder here is a repository of its own, which no commit can hold.
    let files = lines.iter().filter(|line| !line.is_folder());
    let input: Vec<u8> = files.flat_map(|line| [line.path.as_os_str().as_bytes(), b"\0"].concat()).collect();
    git.args(["update-index", "--add", "--remove", "--replace", "-z", "--stdin"]).input(input).run()
}
