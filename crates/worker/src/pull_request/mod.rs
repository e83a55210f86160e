//! `land = "pr"`: pushes a card, opens a pull request through `gh`, and follows it to its merge.

mod api;
mod feedback;
mod follow;
mod publish;

use prd_git::{Remote, Repo, gh};
use prd_model::{Config, Error};

pub(crate) use follow::follow;
pub(crate) use publish::publish;

/// Where branches are pushed.
fn remote<'a>(repo: &'a Repo, config: &'a Config) -> Remote<'a> {
    Remote { repo, name: config.remote() }
}

/// Where pull requests are opened.
fn upstream<'a>(repo: &'a Repo, config: &'a Config) -> Remote<'a> {
    Remote { repo, name: config.upstream() }
}

/// Finds out before any agent is paid whether a pull request could be opened.
pub fn check_gh(repo: &Repo, config: &Config) -> prd_model::Result<String> {
    remote(repo, config).hosted()?;
    let hosted = upstream(repo, config).hosted()?;
    let host = hosted.as_ref().map_or("github.com", |hosted| &hosted.host);
    let hint = format!("install the GitHub CLI, and run gh auth login --hostname {host}");
    gh(repo, &["auth", "status", "--hostname", host]).map_err(|error| Error::new(error).hint(hint))?;
    Ok(format!("logged in to {host}"))
}

pub fn close_pull_request(repo: &Repo, config: &Config, url: &str) -> prd_git::Result<()> {
    upstream(repo, config).gh_pr(&["close", url]).map(drop)
}
