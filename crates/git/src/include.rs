//! Puts untracked files into a worktree: those of `.worktreeinclude`, and `prd`'s own.

use std::fs;
use std::path::PathBuf;

use crate::{Result, Worktree};

impl Worktree {
    /// Copies in the ignored files that `.worktreeinclude` names in the user's checkout.
    pub fn copy_included(&mut self) -> Result<()> {
        let repo = self.repo.clone();
        let mut paths = Vec::new();
        if repo.checkout.join(".worktreeinclude").exists() {
            let named = repo.git().args(["ls-files", "-z", "--others", "--ignored", "--exclude-from=.worktreeinclude"]);
            // check-ignore fails when none of them is ignored.
            let ignored = repo.git().args(["check-ignore", "-z", "--stdin"]).input(named.bytes()?);
            paths = ignored.fields().unwrap_or_default();
            paths.retain(|path| repo.checkout.join(path).is_file());
        } else if self.marker.included.is_empty() {
            return Ok(());
        }
        self.remove(self.marker.included.iter())?;
        self.marker.included = paths;
        self.write_marker()?;
        for path in &self.marker.included {
            fs::copy(repo.checkout.join(path), self.make_way(path)?)?;
        }
        Ok(())
    }

    /// Writes a file of `prd`'s own into the worktree.
    pub fn write(&self, path: &str, text: &str) -> Result<()> {
        Ok(fs::write(self.make_way(path)?, text)?)
    }

    /// Clears the place for a new file, such that no link which a card left can lead the write outside.
    fn make_way(&self, path: &str) -> Result<PathBuf> {
        let file = self.path().join(path);
        let folder = file.parent().unwrap_or(self.path());
        if !folder.ancestors().find_map(|folder| folder.canonicalize().ok()).is_some_and(|f| f.starts_with(self.path()))
        {
            return Err(std::io::Error::other(format!("{path} leads out of the worktree")).into());
        }
        fs::create_dir_all(folder)?;
        _ = fs::remove_file(&file);
        Ok(file)
    }
}
