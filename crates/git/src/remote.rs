//! The only commands that reach the network, for `land = "pr"`.

use std::process::{Command, Stdio};

use crate::command::{Git, REDIRECTS, finish};
use crate::{Repo, Result};

impl Repo {
    /// Runs `gh pr` on the repository of `remote`. By itself, gh would prefer a remote named upstream.
    pub fn gh_pr(&self, remote: &str, args: &[&str]) -> Result<String> {
        let url = self.git().args(["remote", "get-url", "--", remote]).text()?;
        let mut gh = Command::new("gh");
        REDIRECTS.iter().chain(&["CLICOLOR_FORCE", "GH_FORCE_TTY"]).for_each(|name| _ = gh.env_remove(name));
        gh.arg("pr").args(args).args(["--repo", &url]).current_dir(&self.checkout).env("GH_PROMPT_DISABLED", "1");
        let output = finish(gh.stdin(Stdio::null()))
            .map_err(|error| std::io::Error::other(format!("gh cannot be run: {error}")))?;
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
        match output.status.success() {
            true => Ok(text(&output.stdout)),
            false => Err(std::io::Error::other(format!("gh pr {} failed: {}", args[0], text(&output.stderr))).into()),
        }
    }

    /// Pushes a card's branch, with the user's hooks.
    pub fn push(&self, remote: &str, commit: &str, branch: &str) -> Result<()> {
        let spec = format!("{commit}:refs/heads/{branch}");
        Git::with_hooks(self, &self.checkout)
            .limited()
            .args(["push", "--quiet", "--no-follow-tags", "--", remote, &spec])
            .run()
    }

    /// Fetches a branch, and returns its tip at the remote.
    pub fn fetch(&self, remote: &str, branch: &str) -> Result<String> {
        let (name, flags) = ("refs/prd/fetched", ["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--"]);
        self.git().limited().args(flags).args([remote, &format!("+refs/heads/{branch}:{name}")]).run()?;
        self.git().args(["rev-parse", name]).text()
    }
}
