//! What a worktree needs beyond its tracked files: the ignored files of `.worktreeinclude`, and the result of set-up.

use std::fs;
use std::path::PathBuf;

use prd_analyzer::Pattern;

use crate::{Result, Worktree, fingerprint};

/// Files from which the usual package managers and build tools install.
const MANIFESTS: [&str; 26] = [
    ".npmrc",
    ".tool-versions",
    "Cargo.lock",
    "Cargo.toml",
    "Gemfile",
    "Gemfile.lock",
    "Makefile",
    "Pipfile.lock",
    "build.gradle",
    "build.gradle.kts",
    "bun.lock",
    "composer.lock",
    "go.mod",
    "go.sum",
    "justfile",
    "mix.lock",
    "package-lock.json",
    "package.json",
    "pnpm-lock.yaml",
    "poetry.lock",
    "pom.xml",
    "pyproject.toml",
    "setup.cfg",
    "setup.py",
    "uv.lock",
    "yarn.lock",
];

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

    /// Runs `setup` unless it last ran here on the same command and inputs. `run` says whether it succeeded.
    ///
    /// The inputs are package manifests, the files that the command names, and `inputs`.
    pub fn set_up<E: From<crate::Error>>(
        &mut self,
        command: &str,
        inputs: &[Pattern],
        run: impl FnOnce(&Worktree) -> std::result::Result<bool, E>,
    ) -> std::result::Result<bool, E> {
        let mut seen = command.to_owned();
        self.repo.blobs(&self.head()?, |folder, name, id| {
            let manifest = MANIFESTS.contains(&name) || name.starts_with("requirements");
            let listed = || inputs.iter().any(|input| input.covers(&format!("{folder}{name}")));
            if manifest || command.contains(name) || listed() {
                seen += &format!("\n{folder}{name} {id}");
            }
        })?;
        let key = fingerprint(seen.as_bytes());
        if key == self.marker.setup {
            return Ok(true);
        }
        self.marker.setup.clear();
        self.write_marker()?;
        let before: std::collections::HashSet<String> = self.untracked()?.into_iter().collect();
        let passed = run(self)?;
        let made =
            self.untracked()?.into_iter().filter(|path| !before.contains(path) || self.marker.made.contains_key(path));
        self.marker.made = made.map(|path| (path.clone(), self.stamp(&path))).collect();
        self.marker.setup = if passed { key } else { String::new() };
        self.write_marker()?;
        Ok(passed)
    }
}
