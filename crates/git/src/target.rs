//! Moves the target branch without disturbing the user, who may have it checked out.

use std::collections::HashSet;
use std::path::PathBuf;

use crate::command::Git;
use crate::worktree::status;
use crate::{Changed, Error, Repo, Result};

#[derive(Debug, PartialEq)]
pub enum Advance {
    Moved,
    /// Someone else moved the branch first.
    BaseMoved,
    /// git would not do it, in these words. Nothing has changed.
    Refused(String),
}

impl Repo {
    /// The worktree that has a branch checked out.
    pub fn checkout_of(&self, branch: &str) -> Result<Option<PathBuf>> {
        Ok(self.checkouts()?.into_iter().find(|(_, name)| name == branch).map(|(path, _)| path))
    }

    /// Fast-forwards `branch` from `from` to `to`.
    pub fn advance(&self, branch: &str, from: &str, to: &str) -> Result<Advance> {
        let checkout = self.checkout_of(branch)?;
        if self.tip(branch)? != from {
            return Ok(Advance::BaseMoved);
        }
        let git = match &checkout {
            // Each flag overrides a setting under which a merge loses work or reports a false success.
            Some(path) => Git::with_hooks(self, path).args([
                "merge",
                "--quiet",
                "--ff-only",
                "--no-overwrite-ignore",
                "--no-autostash",
                "--no-squash",
                to,
            ]),
            // Unlike update-ref, fetch refuses a branch that is being rebased or bisected.
            None => self
                .git()
                .args(["fetch", "--quiet", "--no-write-fetch-head", "--no-recurse-submodules", "--no-tags", "."])
                .args([format!("{to}:refs/heads/{branch}")]),
        };
        let result = git.env("GIT_REFLOG_ACTION", "prd land").run();
        Ok(match (self.tip(branch)?, result) {
            (tip, _) if self.contains(&tip, to) => Advance::Moved,
            (tip, _) if tip != from => Advance::BaseMoved,
            (_, Err(Error::Command { message, .. })) if message.contains("refusing to fetch") => {
                Advance::Refused(format!("{branch} is being rebased or bisected"))
            }
            (_, Err(Error::Command { message, .. })) => Advance::Refused(message),
            (_, result) => result.map(|()| Advance::Refused(format!("the checkout left {branch} just then")))?,
        })
    }

    /// The user's edited, staged, untracked or ignored files that `changes` would overwrite. It only reads.
    pub fn in_the_way(&self, branch: &str, changes: &[Changed]) -> Result<Vec<String>> {
        let Some(root) = self.checkout_of(branch)? else { return Ok(Vec::new()) };
        let edited: HashSet<String> = status(Git::new(self, &root), "no")?.iter().map(|entry| entry.name()).collect();
        let taken = |change: &Changed| {
            change.is_added() && root.join(&change.path).symlink_metadata().is_ok_and(|m| !m.is_dir())
        };
        let blocked = changes.iter().filter(|change| edited.contains(&change.path) || taken(change));
        Ok(blocked.map(|change| change.path.clone()).collect())
    }

    /// Whether a move of `branch` since it stood at `from` was made under `GIT_REFLOG_ACTION=action`, or by
    /// plumbing, which people do not use to commit.
    pub fn moved_by(&self, branch: &str, from: &str, action: &str) -> Result<bool> {
        let library = self.library()?;
        let log = library.reflog(&format!("refs/heads/{branch}"))?;
        Ok(log.iter().take_while(|entry| entry.id_new().to_string() != from).any(|entry| {
            let message = entry.message().ok().flatten().unwrap_or_default();
            message.is_empty() || message.starts_with(action)
        }))
    }
}
