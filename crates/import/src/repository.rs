//! What the readers of plans and specs need to know of the repository that they import into.

use std::path::Path;

use prd_sdd::plan::Tree;

pub struct Repository<'a> {
    /// The root of the worktree, with its links resolved.
    pub root: &'a Path,
    pub tree: &'a Tree<'a>,
    pub history: &'a dyn History,
}

pub trait History: Sync {
    /// A file's text in the latest commit. Empty if it is not there.
    fn committed_text(&self, path: &str) -> String;

    /// Whether this is the start of the id of a commit that the latest one does not hold.
    fn is_unmerged(&self, commit: &str) -> bool;
}

impl Repository<'_> {
    /// The path from the root, if it leads to something inside once its links are resolved.
    pub(crate) fn inside(&self, path: &Path) -> Option<String> {
        Some(path.canonicalize().ok()?.strip_prefix(self.root).ok()?.to_str()?.to_owned())
    }

    /// The path from the root, if agents will find this text there. Their worktrees hold only what is committed.
    pub(crate) fn in_reach(&self, path: &Path, text: &str) -> Option<String> {
        let is_same =
            |path: &String| self.history.committed_text(path).trim_start_matches('\u{feff}').lines().eq(text.lines());
        self.inside(path).filter(is_same)
    }

    /// What a file or folder is known by from one import to the next.
    pub(crate) fn name(&self, path: &Path) -> String {
        let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        real.strip_prefix(self.root).unwrap_or(&real).display().to_string()
    }
}
