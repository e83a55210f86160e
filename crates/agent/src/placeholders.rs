//! The mount points that agents' sandboxes put in a worktree, and leave there when they are killed.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::place::scrubbed;
use crate::{Place, sandbox};

/// Names that the sandboxes of Claude Code and Codex create at the top of the worktree while a command runs.
pub const PLACEHOLDERS: &[&str] = &[
    ".agents",
    ".aws",
    ".bash_profile",
    ".bashrc",
    ".claude",
    ".codex",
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

/// Has the agent's git ignore the placeholders, on which `git add -A` fails, for as long as the result is kept.
pub(crate) fn hide_from_git(command: &mut Command, place: &Place) -> Option<TempDir> {
    // Git reads one global ignore file, so ours must hold the user's rules too.
    let mut git = scrubbed(["git", "config", "--path", "core.excludesFile"].map(String::from));
    let named = git.current_dir(&place.dir).envs(place.env.iter().cloned()).output().ok()?.stdout;
    let theirs = match String::from_utf8_lossy(&named).trim_end() {
        "" => place.folder("XDG_CONFIG_HOME", ".config")?.join("git/ignore"),
        path => place.dir.join(path),
    };
    let ours: String = PLACEHOLDERS.iter().map(|name| format!("\n/{name}")).collect();
    let folder = sandbox::scratch(place).ok()?;
    let file = folder.path().join("ignore");
    fs::write(&file, fs::read_to_string(theirs).unwrap_or_default() + &ours).ok()?;
    let count: usize = place.path("GIT_CONFIG_COUNT").and_then(|count| count.to_str()?.parse().ok()).unwrap_or(0);
    command.env(format!("GIT_CONFIG_KEY_{count}"), "core.excludesFile").env(format!("GIT_CONFIG_VALUE_{count}"), file);
    command.env("GIT_CONFIG_COUNT", (count + 1).to_string());
    Some(folder)
}

/// When dropped, removes the placeholders that have appeared since it was made, if they are empty.
pub(crate) struct Sweep {
    dir: PathBuf,
    present: Vec<PathBuf>,
}

impl Sweep {
    pub fn new(dir: &Path) -> Sweep {
        // Git checks out no read-only file, so an empty one was left when `prd` itself was killed.
        let stale = |path: &PathBuf| path.metadata().is_ok_and(|file| file.len() == 0 && file.permissions().readonly());
        Sweep { dir: dir.to_owned(), present: candidates(dir).into_iter().filter(|path| !stale(path)).collect() }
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
