//! The git commands that reach the network, for `land = "pr"`.

use prd_model::{BranchName, CommitId};

use crate::command::Git;
use crate::{Repo, Result};

#[derive(Clone, Copy)]
pub struct Remote<'a> {
    pub repo: &'a Repo,
    pub name: &'a str,
}

impl Remote<'_> {
    /// Pushes a card's branch, with the user's hooks.
    pub fn push(self, commit: &CommitId, branch: &BranchName) -> Result<()> {
        let spec = format!("{commit}:refs/heads/{branch}");
        Git::with_hooks(self.repo, &self.repo.checkout)
            .limited()
            .args(["push", "--quiet", "--no-follow-tags", "--", self.name, &spec])
            .run()
    }

    pub fn has(self, branch: &BranchName) -> Result<bool> {
        Ok(!self.repo.git().limited().args(["ls-remote", "--", self.name, &branch.full_name()]).text()?.is_empty())
    }

    /// Fetches a branch, and returns its tip at the remote.
    pub fn fetch(self, branch: &BranchName) -> Result<CommitId> {
        let name = "refs/prd/fetched";
        let flags = ["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--"];
        self.repo.git().limited().args(flags).args([self.name, &format!("+refs/heads/{branch}:{name}")]).run()?;
        self.repo.git().args(["rev-parse", name]).text().map(CommitId::new)
    }
}
