//! Moves the target branch without disturbing the user, who may have it checked out.

use std::collections::HashSet;
use std::fs;

use git2::RepositoryState;
use prd_model::text::some;
use prd_model::{BranchName, CommitId};

use crate::command::{FAST_FORWARD, Git};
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

#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub repo: &'a Repo,
    pub branch: &'a BranchName,
}

impl Target<'_> {
    /// Fast-forwards the branch. With `runs_hooks`, the user's hooks hear of it if the branch is checked out.
    pub fn advance(self, from: &CommitId, to: &CommitId, runs_hooks: bool) -> Result<Advance> {
        let Target { repo, branch } = self;
        let checkout = repo.refs().checkout_of(branch)?;
        if repo.refs().tip(branch)? != *from {
            return Ok(Advance::BaseMoved);
        }
        let git = match &checkout {
            Some(path) if runs_hooks => Git::with_hooks(repo, path).args(FAST_FORWARD).args([&**to]),
            Some(path) => Git::new(repo, path).args(FAST_FORWARD).args([&**to]),
            // Unlike update-ref, fetch refuses a branch that is being rebased or bisected.
            None => repo
                .git()
                .args(["fetch", "--quiet", "--no-write-fetch-head", "--no-recurse-submodules", "--no-tags", "."])
                .args([format!("{to}:refs/heads/{branch}")]),
        };
        let result = git.limited().env("GIT_REFLOG_ACTION", "prd land").run();
        Ok(match (repo.refs().tip(branch)?, result) {
            (tip, _) if repo.commits().contains(&tip, to)? => Advance::Moved,
            (tip, _) if tip != *from => Advance::BaseMoved,
            (_, Err(Error::Command { message, .. })) => Advance::Refused(message),
            (_, result) => result.map(|()| Advance::Refused(format!("the checkout left {branch} just then")))?,
        })
    }

    /// What of the user's keeps `changes` from landing on the branch, in words. It only reads.
    pub fn in_the_way(self, changes: &[Changed]) -> Result<Option<String>> {
        let Target { repo, branch } = self;
        let names = ["rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START"];
        let mut states = repo.refs().git_dirs().flat_map(|dir| names.map(|name| fs::read_to_string(dir.join(name))));
        if states.any(|name| name.is_ok_and(|name| name.trim().trim_start_matches("refs/heads/") == branch.as_str())) {
            return Ok(Some(format!("{branch} is being rebased or bisected")));
        }
        let Some(root) = repo.refs().checkout_of(branch)? else { return Ok(None) };
        let checkout = git2::Repository::open(&root)?;
        if matches!(
            checkout.state(),
            RepositoryState::Merge | RepositoryState::CherryPick | RepositoryState::CherryPickSequence
        ) {
            return Ok(Some(format!("you are in the middle of a merge or cherry-pick on {branch}")));
        } else if checkout.path().join("index.lock").exists() {
            return Ok(Some(format!("another git command holds {}", checkout.path().join("index.lock").display())));
        }
        let entries = status(Git::new(repo, &root))?;
        if let Some(entry) = entries.iter().find(|entry| entry.is_unmerged()) {
            return Ok(Some(format!("your checkout has a conflict in {}; resolve it", entry.name())));
        }
        let edited: HashSet<String> = entries.iter().map(|entry| entry.name()).collect();
        // A file that the user has committed is for the merge to deal with.
        let tip = repo.refs().tip(branch)?;
        let mut tracked = HashSet::new();
        for change in changes {
            if repo.objects().has_file(&tip, &change.path)? {
                tracked.insert(&change.path);
            }
        }
        let taken = |change: &Changed| {
            change.is_added()
                && root.join(&change.path).symlink_metadata().is_ok_and(|m| !m.is_dir())
                && !tracked.contains(&change.path)
        };
        let paths = some(
            changes.iter().filter(|change| edited.contains(&change.path) || taken(change)).map(|change| &change.path),
            5,
        );
        Ok((!paths.is_empty())
            .then(|| format!("it would overwrite your {paths}; commit or stash edits, and move untracked files")))
    }

    /// Whether a move of the branch since it stood at `from` was made under `GIT_REFLOG_ACTION=action`, or in a way
    /// that ignores that variable and that people do not use to commit. None where there is no reflog to tell.
    pub fn moved_by(self, from: &CommitId, action: &str) -> Result<Option<bool>> {
        let library = self.repo.library()?;
        let log = library.reflog(&self.branch.full_name())?;
        for entry in log.iter().take_while(|entry| CommitId::new(entry.id_new()) != *from) {
            let message = entry.message().ok().flatten().unwrap_or_default();
            let may_rewind = message == "push" || message.starts_with("branch:");
            let rewound = may_rewind
                && !self.repo.commits().contains(&CommitId::new(entry.id_new()), &CommitId::new(entry.id_old()))?;
            if message.is_empty() || message.starts_with(action) || rewound {
                return Ok(Some(true));
            }
        }
        Ok((!log.is_empty()).then_some(false))
    }
}
