//! The only commands that reach the network, for `land = "pr"`.

use std::process::{Command, Stdio};

use prd_model::{BranchName, CommitId};

use crate::command::{Git, REDIRECTS, TIME_LIMIT, finish};
use crate::{Repo, Result};

#[derive(Clone, Copy)]
pub struct Remote<'a> {
    pub repo: &'a Repo,
    pub name: &'a str,
}

impl Remote<'_> {
    /// Runs `gh pr` on the repository of this remote. By itself, gh would prefer a remote named upstream.
    pub fn gh_pr(self, args: &[&str]) -> Result<String> {
        let url = self.repo.git().args(["remote", "get-url", "--", self.name]).text()?;
        let mut gh = Command::new("gh");
        REDIRECTS.iter().chain(&["CLICOLOR_FORCE", "GH_FORCE_TTY"]).for_each(|name| _ = gh.env_remove(name));
        gh.arg("pr").args(args).args(["--repo", &url]).current_dir(&self.repo.checkout).env("GH_PROMPT_DISABLED", "1");
        let output = finish(gh.stdin(Stdio::null()), TIME_LIMIT)
            .map_err(|error| std::io::Error::other(format!("gh cannot be run: {error}")))?;
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
        match output.status.success() {
            true => Ok(text(&output.stdout)),
            false => Err(std::io::Error::other(format!("gh pr {} failed: {}", args[0], text(&output.stderr))).into()),
        }
    }

    /// Pushes a card's branch, with the user's hooks.
    pub fn push(self, commit: &CommitId, branch: &BranchName) -> Result<()> {
        let spec = format!("{commit}:refs/heads/{branch}");
        Git::with_hooks(self.repo, &self.repo.checkout)
            .limited()
            .args(["push", "--quiet", "--no-follow-tags", "--", self.name, &spec])
            .run()
    }

    /// Fetches a branch, and returns its tip at the remote.
    pub fn fetch(self, branch: &BranchName) -> Result<CommitId> {
        let name = "refs/prd/fetched";
        let flags = ["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--"];
        self.repo.git().limited().args(flags).args([self.name, &format!("+refs/heads/{branch}:{name}")]).run()?;
        self.repo.git().args(["rev-parse", name]).text().map(CommitId::new)
    }
}
