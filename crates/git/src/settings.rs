//! The user's settings for hooks and signing. git itself is asked, since libgit2 skips some configuration files.

use std::path::PathBuf;

use crate::Repo;
use crate::command::Git;

/// The hooks that a commit runs.
pub(crate) const COMMIT_HOOKS: [&str; 6] =
    ["pre-commit", "prepare-commit-msg", "commit-msg", "post-commit", "reference-transaction", "post-index-change"];

#[derive(Debug)]
pub(crate) struct Settings {
    hooks_dir: PathBuf,
    /// From git 2.54 on, hooks can be defined in the configuration.
    configured_hooks: bool,
    signs: bool,
}

impl Repo {
    fn settings(&self) -> &Settings {
        self.settings.get_or_init(|| {
            // git config fails for a key that is not set.
            let get = |args: [&str; 2]| Git::with_hooks(self, &self.checkout).args(["config"]).args(args).text().ok();
            Settings {
                hooks_dir: get(["--type=path", "core.hooksPath"])
                    .map_or(self.common.join("hooks"), |path| self.checkout.join(path)),
                configured_hooks: get(["--get-regexp", r"^hook\..*\.event$"]).is_some(),
                signs: get(["--type=bool", "commit.gpgSign"]).is_some_and(|value| value == "true"),
            }
        })
    }

    /// The folder of the hooks that apply in the user's checkout.
    pub fn hooks_dir(&self) -> &PathBuf {
        &self.settings().hooks_dir
    }

    pub fn has_commit_hooks(&self) -> bool {
        self.settings().configured_hooks || COMMIT_HOOKS.iter().any(|hook| self.hooks_dir().join(hook).exists())
    }

    pub fn signs_commits(&self) -> bool {
        self.settings().signs
    }
}
