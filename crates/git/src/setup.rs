//! Runs a worktree's set-up only when it is due.

use prd_analyzer::Pattern;

use crate::{Worktree, fingerprint};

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
    /// Runs `setup` unless it last ran here on the same command and inputs, and all that it made is still
    /// there. `run` says whether it succeeded.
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
        let intact = || self.marker.made.keys().all(|path| self.path().join(path).symlink_metadata().is_ok());
        if key == self.marker.setup && intact() {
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
