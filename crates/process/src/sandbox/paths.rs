//! What confined code may do with each path. The most specific rule holds, and without a rule it may do nothing.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

/// As many as Linux follows.
const MOST_LINKS: usize = 40;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Access {
    Hidden,
    /// This other file, a copy without credentials, is seen in its place.
    Replaced(PathBuf),
    Read,
    Write,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Paths {
    /// By real path, so a folder comes before what is in it. All the paths exist, since only those can be mounted.
    pub rules: BTreeMap<PathBuf, Access>,
    /// The symbolic links on the way to those paths, with their targets.
    pub links: BTreeMap<PathBuf, PathBuf>,
    /// Folders whose contents confined code decides, now or in another call.
    #[serde(skip)]
    untrusted: Vec<PathBuf>,
}

impl Paths {
    /// `path` must be real.
    pub fn access(&self, path: &Path) -> &Access {
        path.ancestors().find_map(|ancestor| self.rules.get(ancestor)).unwrap_or(&Access::Hidden)
    }

    pub fn is_visible(&self, path: &Path) -> bool {
        matches!(self.access(path), Access::Read | Access::Write)
    }

    /// From now on no link inside `folder` is followed, since it could have been pointed at anything.
    pub fn distrust(&mut self, folder: &Path) {
        self.untrusted.extend(folder.canonicalize());
    }

    pub fn is_untrusted(&self, path: &Path) -> bool {
        self.untrusted.iter().any(|folder| path.starts_with(folder))
    }

    /// Never takes away what an earlier rule gave.
    pub fn allow_read(&mut self, path: &Path) {
        if let Some(real) = self.reach(path)
            && !self.is_visible(&real)
        {
            self.rules.insert(real, Access::Read);
        }
    }

    pub fn allow_write(&mut self, path: &Path) {
        // A folder that confined code controls is writable as a whole or not at all.
        if let Some(real) = self.reach(path).filter(|real| !self.is_untrusted(real)) {
            self.untrusted.push(real.clone());
            self.rules.insert(real, Access::Write);
        }
    }

    /// Gives `path` this access, whatever the folder around it has.
    pub fn set(&mut self, path: &Path, access: Access) {
        let Some(real) = self.reach(path) else { return };
        // A mount point cannot be renamed. Were the folders on the way not ones too, they could be swapped for links.
        for folder in real.ancestors().skip(1) {
            if *self.access(folder) == Access::Write {
                self.rules.insert(folder.to_owned(), Access::Write);
            }
        }
        self.rules.insert(real, access);
    }

    /// Takes away the right to write, and gives none to read.
    pub fn protect(&mut self, path: &Path) {
        if self.resolve(path).is_some_and(|real| *self.access(&real) == Access::Write) {
            self.set(path, Access::Read);
        }
    }

    pub fn hide(&mut self, path: &Path) {
        if let Ok(real) = path.canonicalize()
            && self.is_visible(&real)
        {
            self.set(&real, Access::Hidden);
        }
    }

    /// Where `path` really leads. `None` if that is nowhere, or by way of an untrusted link.
    pub fn resolve(&self, path: &Path) -> Option<PathBuf> {
        self.follow(path, &mut Vec::new())
    }

    /// The same, and keeps the links on the way.
    pub fn reach(&mut self, path: &Path) -> Option<PathBuf> {
        let mut links = Vec::new();
        let real = self.follow(path, &mut links)?;
        self.links.extend(links);
        Some(real)
    }

    fn follow(&self, path: &Path, links: &mut Vec<(PathBuf, PathBuf)>) -> Option<PathBuf> {
        if !path.is_absolute() || links.len() > MOST_LINKS {
            return None;
        }
        let mut real = PathBuf::new();
        for part in path.components() {
            if part == Component::ParentDir {
                real.pop();
                continue;
            }
            let next = real.join(part);
            if !next.symlink_metadata().ok()?.is_symlink() {
                real = next;
                continue;
            }
            if self.is_untrusted(&next) {
                return None;
            }
            let target = next.read_link().ok()?;
            links.push((next, target.clone()));
            real = self.follow(&real.join(target), links)?;
        }
        Some(real)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn follows_the_users_links_and_not_the_worktrees() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        for name in ["worktree", "tool", "private"] {
            fs::create_dir(root.join(name)).unwrap();
        }
        symlink("tool", root.join("current")).unwrap();
        symlink("../private", root.join("worktree/bin")).unwrap();
        symlink("loop", root.join("loop")).unwrap();
        let mut paths = Paths::default();
        paths.allow_write(&root.join("worktree"));
        for name in ["current", "worktree/bin", "loop", "missing"] {
            paths.allow_read(&root.join(name));
        }
        let expected = [(root.join("tool"), Access::Read), (root.join("worktree"), Access::Write)];
        assert_eq!(paths.rules, expected.into());
        assert_eq!(paths.links[&root.join("current")], Path::new("tool"));
    }
}
