//! The untracked files that belong in a worktree, and the sweep that removes all others.

use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use prd_git::Worktree;
use prd_model::{CommitId, Pattern};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::halt::Result;
use crate::reads::Reads;

/// Files from which the usual package managers and build tools install.
const MANIFESTS: [&str; 33] = [
    ".npmrc",
    ".tool-versions",
    ".yarnrc.yml",
    "Cargo.lock",
    "Cargo.toml",
    "Gemfile",
    "Gemfile.lock",
    "Makefile",
    "Pipfile.lock",
    "build.gradle",
    "build.gradle.kts",
    "bun.lock",
    "composer.json",
    "composer.lock",
    "go.mod",
    "go.sum",
    "go.work",
    "justfile",
    "mix.lock",
    "package-lock.json",
    "package.json",
    "pnpm-lock.yaml",
    "pnpm-workspace.yaml",
    "poetry.lock",
    "pom.xml",
    "pyproject.toml",
    "settings.gradle",
    "settings.gradle.kts",
    "setup.cfg",
    "setup.py",
    "tsconfig.json",
    "uv.lock",
    "yarn.lock",
];

pub(crate) fn is_manifest(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    MANIFESTS.contains(&name) || (name.starts_with("requirements") && name.ends_with(".txt"))
}

/// uv tags a virtualenv too, which is no cache.
pub(crate) fn is_tagged_cache(folder: &Path) -> bool {
    folder.join("CACHEDIR.TAG").is_file() && !folder.join("pyvenv.cfg").exists()
}

/// A file's size, mode and time of modification. A folder has only its mode, since its entries are listed themselves.
type Stamp = (u64, u32, i64, i64);

pub(crate) fn stamp(file: &Metadata) -> Stamp {
    if file.is_dir() { (0, file.mode(), 0, 0) } else { (file.len(), file.mode(), file.mtime(), file.mtime_nsec()) }
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Inventory {
    /// Stands for the set-up command and the included files. It is empty until set-up has passed.
    pub key: String,
    /// The commit on which set-up ran.
    pub commit: Option<CommitId>,
    pub reads: Reads,
    files: HashMap<String, Stamp>,
}

/// Walks the untracked files of a worktree.
pub(crate) struct Strays<'a> {
    pub worktree: &'a Worktree,
    /// The folders that the user calls caches. With none at all, even tagged ones are not spared.
    pub caches: Option<&'a [Pattern]>,
}

/// What a sweep found of the files that belong.
#[derive(Default)]
pub(crate) struct Swept {
    /// Those that are changed or gone.
    pub spoiled: Vec<String>,
    pub has_caches: bool,
}

impl Inventory {
    /// One that is missing or cannot be read only makes set-up run again.
    pub fn load(worktree: &Worktree) -> Inventory {
        serde_json::from_slice(&fs::read(worktree.inventory_file()).unwrap_or_default()).unwrap_or_default()
    }

    pub fn store(&self, worktree: &Worktree) -> Result<()> {
        Ok(fs::write(worktree.inventory_file(), serde_json::to_vec(self).map_err(std::io::Error::from)?)?)
    }

    pub fn clear(&mut self) {
        self.key.clear();
        self.files.clear();
    }

    /// Notes how a file is now.
    pub fn renew(&mut self, root: &Path, path: &str) -> Result<()> {
        self.files.insert(path.to_owned(), stamp(&root.join(path).symlink_metadata()?));
        Ok(())
    }
}

impl Strays<'_> {
    /// A cache keeps track of its own inputs, so it is right for any commit.
    fn is_cache(&self, path: &Path, name: &str) -> bool {
        self.caches.is_some_and(|named| named.iter().any(|cache| cache.covers(name)) || is_tagged_cache(path))
    }

    /// Visits every untracked file and folder outside the caches, each folder before what is in it. True if there is a cache.
    fn visit(&self, mut visit: impl FnMut(&Path, String, Metadata) -> Result<()>) -> Result<bool> {
        let root = self.worktree.path();
        let mut has_caches = false;
        for stray in self.worktree.strays()? {
            let mut entries = WalkDir::new(root.join(stray)).follow_root_links(false).into_iter();
            while let Some(entry) = entries.next() {
                let entry = entry?;
                let name = entry.path().strip_prefix(root).unwrap_or(entry.path()).to_string_lossy().into_owned();
                if entry.file_type().is_dir() && self.is_cache(entry.path(), &name) {
                    has_caches = true;
                    entries.skip_current_dir();
                } else {
                    visit(entry.path(), name, entry.metadata()?)?;
                }
            }
        }
        Ok(has_caches)
    }

    pub fn take_stock(&self, inventory: &mut Inventory) -> Result<()> {
        self.visit(|_, name, file| {
            inventory.files.insert(name, stamp(&file));
            Ok(())
        })
        .map(drop)
    }

    /// Removes all that is neither in the inventory nor a cache.
    pub fn sweep(&self, inventory: &Inventory) -> Result<Swept> {
        let mut intact = std::collections::HashSet::new();
        let mut folders: Vec<PathBuf> = Vec::new();
        let has_caches = self.visit(|path, name, file| {
            match inventory.files.get_key_value(&name) {
                Some((name, known)) => intact.extend((*known == stamp(&file)).then_some(name)),
                None if file.is_dir() => {
                    fs::set_permissions(path, fs::Permissions::from_mode(file.mode() | 0o700))?;
                    folders.push(path.to_owned());
                }
                None => fs::remove_file(path)?,
            }
            Ok(())
        })?;
        // One that holds a cache stays.
        folders.iter().rev().for_each(|folder| _ = fs::remove_dir(folder));
        Ok(Swept {
            spoiled: inventory.files.keys().filter(|name| !intact.contains(name)).cloned().collect(),
            has_caches,
        })
    }
}
