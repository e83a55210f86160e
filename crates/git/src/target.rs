//! Moves the target branch without disturbing the user, who may have it checked out.

use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;

use git2::RepositoryState;
use prd_backlog::text::some;

use crate::command::Git;
use crate::status::status;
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
        let result = git.limited().env("GIT_REFLOG_ACTION", "prd land").run();
        Ok(match (self.tip(branch)?, result) {
            (tip, _) if self.contains(&tip, to) => Advance::Moved,
            (tip, _) if tip != from => Advance::BaseMoved,
            (_, Err(Error::Command { message, .. })) => Advance::Refused(message),
            (_, result) => result.map(|()| Advance::Refused(format!("the checkout left {branch} just then")))?,
        })
    }

    /// What of the user's keeps `changes` from landing on `branch`, in words. It only reads.
    pub fn in_the_way(&self, branch: &str, changes: &[Changed]) -> Result<Option<String>> {
        let linked =
            fs::read_dir(self.common.join("worktrees")).into_iter().flatten().flatten().map(|entry| entry.path());
        let names = ["rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START"];
        let mut states =
            linked.chain([self.common.clone()]).flat_map(|dir| names.map(|name| fs::read_to_string(dir.join(name))));
        if states.any(|name| name.is_ok_and(|name| name.trim().trim_start_matches("refs/heads/") == branch)) {
            return Ok(Some(format!("{branch} is being rebased or bisected")));
        }
        let Some(root) = self.checkout_of(branch)? else { return Ok(None) };
        let checkout = git2::Repository::open(&root)?;
        if matches!(
            checkout.state(),
            RepositoryState::Merge | RepositoryState::CherryPick | RepositoryState::CherryPickSequence
        ) {
            return Ok(Some(format!("you are in the middle of a merge or cherry-pick on {branch}")));
        } else if checkout.path().join("index.lock").exists() {
            return Ok(Some(format!("another git command holds {}", checkout.path().join("index.lock").display())));
        }
        let entries = status(Git::new(self, &root), "no")?;
        if let Some(entry) = entries.iter().find(|entry| entry.is_unmerged()) {
            return Ok(Some(format!("your checkout has a conflict in {}; resolve it", entry.name())));
        }
        let edited: HashSet<String> = entries.iter().map(|entry| entry.name()).collect();
        // A file that the user has committed is for the merge to deal with.
        let tip = self.tip(branch)?;
        let taken = |change: &Changed| {
            change.is_added()
                && root.join(&change.path).symlink_metadata().is_ok_and(|m| !m.is_dir())
                && !self.has_file(&tip, &change.path).unwrap_or(false)
        };
        let paths = some(
            changes.iter().filter(|change| edited.contains(&change.path) || taken(change)).map(|change| &change.path),
            5,
        );
        Ok((!paths.is_empty())
            .then(|| format!("it would overwrite your {paths}; commit or stash edits, and move untracked files")))
    }

    /// Whether a move of `branch` since it stood at `from` was made under `GIT_REFLOG_ACTION=action`, or in a way
    /// that ignores that variable and that people do not use to commit. None where there is no reflog to tell.
    pub fn moved_by(&self, branch: &str, from: &str, action: &str) -> Result<Option<bool>> {
        let library = self.library()?;
        let log = library.reflog(&format!("refs/heads/{branch}"))?;
        let suspect = |entry: git2::ReflogEntry| {
            let message = entry.message().ok().flatten().unwrap_or_default();
            let rewound = || !self.contains(&entry.id_new().to_string(), &entry.id_old().to_string());
            message.is_empty()
                || message.starts_with(action)
                || ((message == "push" || message.starts_with("branch:")) && rewound())
        };
        Ok((!log.is_empty()).then(|| log.iter().take_while(|entry| entry.id_new().to_string() != from).any(suspect)))
    }
}
