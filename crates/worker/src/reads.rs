//! Finds out which of a commit's files a command reads, and which folders it lists, from their times of access.

use std::collections::BTreeSet;
use std::fs::{self, File, FileTimes};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::SystemTime;

use prd_model::folders;
use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Reads {
    files: BTreeSet<String>,
    /// The root is the empty path.
    folders: BTreeSet<String>,
    /// The file system does not keep times of access, so anything may have been read.
    is_unknown: bool,
}

impl Reads {
    /// Runs `command`, and adds what it reads of the `tracked` files under `root`.
    pub fn watch<T>(&mut self, root: &Path, tracked: &[String], command: impl FnOnce() -> T) -> T {
        let all_folders: BTreeSet<&str> = tracked.iter().flat_map(|path| folders(path)).chain([""]).collect();
        // Most systems record only the first access since a change, so each time is set back to before any.
        let set_back = |path: &str| {
            let path = root.join(path);
            !path.is_symlink()
                && File::open(path)
                    .and_then(|file| file.set_times(FileTimes::new().set_accessed(SystemTime::UNIX_EPOCH)))
                    .is_ok()
        };
        let was_read = |path: &&str| root.join(path).symlink_metadata().is_ok_and(|file| file.atime() != 0);
        self.is_unknown |= !(set_back(".git") && fs::read(root.join(".git")).is_ok() && was_read(&".git"));
        tracked.iter().map(String::as_str).chain(all_folders.iter().copied()).for_each(|path| _ = set_back(path));
        let result = command();
        self.files.extend(tracked.iter().map(String::as_str).filter(was_read).map(str::to_owned));
        self.folders.extend(all_folders.into_iter().filter(was_read).map(str::to_owned));
        result
    }

    /// Whether the command could have noticed that this file changed, or with `comes_or_goes` that it came or went.
    pub fn covers(&self, path: &str, comes_or_goes: bool, is_old_folder: impl Fn(&str) -> bool) -> bool {
        // A file in a new folder shows in the listing of the nearest folder that was there before.
        let above: Vec<&str> = folders(path).collect();
        let listed_in = || above.iter().rev().copied().find(|folder| is_old_folder(folder)).unwrap_or("");
        self.is_unknown || self.files.contains(path) || (comes_or_goes && self.folders.contains(listed_in()))
    }
}
