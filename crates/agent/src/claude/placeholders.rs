//! Removing the mount points that Claude Code's sandbox leaves in a worktree when it is stopped.

use std::fs;
use std::path::{Path, PathBuf};

/// Names that Claude Code's sandbox creates at the top of the worktree while a command runs.
pub const PLACEHOLDERS: &[&str] = &[
    ".bash_profile",
    ".bashrc",
    ".claude",
    ".gitconfig",
    ".gitmodules",
    ".idea",
    ".mcp.json",
    ".profile",
    ".ripgreprc",
    ".vscode",
    ".zprofile",
    ".zshrc",
];

/// When dropped, removes the placeholders that have appeared since it was made, if they are empty.
pub(super) struct Sweep {
    dir: PathBuf,
    present: Vec<PathBuf>,
}

impl Sweep {
    pub fn new(dir: &Path) -> Sweep {
        Sweep { dir: dir.to_owned(), present: candidates(dir) }
    }
}

impl Drop for Sweep {
    fn drop(&mut self) {
        for path in candidates(&self.dir).iter().filter(|path| !self.present.contains(path)) {
            let _ = match path.symlink_metadata() {
                Ok(file) if file.is_file() && file.len() == 0 => fs::remove_file(path),
                // This fails for anything but an empty folder.
                _ => fs::remove_dir(path),
            };
        }
    }
}

/// The existing paths that could be placeholders, those inside `.claude` first.
fn candidates(dir: &Path) -> Vec<PathBuf> {
    let claude = Some(dir.join(".claude")).filter(|folder| !folder.is_symlink());
    let inner = claude.and_then(|folder| folder.read_dir().ok()).into_iter().flatten().flatten();
    let outer = PLACEHOLDERS.iter().map(|name| dir.join(name)).filter(|path| path.symlink_metadata().is_ok());
    inner.map(|entry| entry.path()).chain(outer).collect()
}
