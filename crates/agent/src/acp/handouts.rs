//! Gemini CLI's file tools refuse whatever git ignores, and so the plan and a long diff.

use std::path::{Path, PathBuf};
use std::{fs, io};

/// Exempts a folder in the worktree's `.geminiignore`, and puts that file back when it is dropped. It is only for calls
/// whose edits go nowhere, since after a crash it would be taken for the agent's work.
pub(super) struct Exemption {
    file: PathBuf,
    original: Option<Vec<u8>>,
}

impl Exemption {
    /// `folder` is relative to the worktree. There is none if the file is a link, which could lead anywhere.
    pub fn new(worktree: &Path, folder: &str) -> io::Result<Option<Exemption>> {
        let file = worktree.join(".geminiignore");
        if file.is_symlink() {
            return Ok(None);
        }
        let original = file.exists().then(|| fs::read(&file)).transpose()?;
        let top = folder.split('/').next().unwrap_or(folder);
        let patterns = format!("\n!/{top}\n!/{top}/**\n");
        fs::write(&file, [original.as_deref().unwrap_or_default(), patterns.as_bytes()].concat())?;
        Ok(Some(Exemption { file, original }))
    }
}

impl Drop for Exemption {
    fn drop(&mut self) {
        // The agent may have put a link in its place.
        _ = fs::remove_file(&self.file);
        if let Some(original) = &self.original {
            _ = fs::write(&self.file, original);
        }
    }
}

/// For an agent that writes, and so can run commands.
pub(super) fn advice(folder: &str) -> String {
    format!("\nYour file tools refuse {folder}, which git ignores, so read what is there with a command.\n")
}
