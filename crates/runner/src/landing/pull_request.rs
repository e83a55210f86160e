//! `land = "pr"`: pushes a card's branch, opens a pull request through `gh`, and follows it to its merge.

use std::fmt::Write;

use prd_backlog::State;
use prd_backlog::text::{head, headline, short, tail};
use prd_git::Advance;
use prd_sdd::Tested;
use serde::Deserialize;

use super::{Entry, Queue, Result};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PullRequest {
    state: String,
    merge_commit: Option<Commit>,
}

#[derive(Deserialize)]
struct Commit {
    oid: String,
}

impl Queue {
    fn gh(&self, args: &[&str]) -> std::result::Result<String, prd_git::Error> {
        self.repo().gh_pr(self.site.config.remote(), args)
    }

    pub(super) fn open_pull_request(&self, entry: &Entry, target: &str) -> Result<()> {
        match self.push(entry, target) {
            Ok(url) => {
                let state = State::Review {
                    reason: format!("its pull request is open: {url}"),
                    pull_request: Some(url.clone()),
                };
                self.move_to(entry, state, format!("opened {url}"));
            }
            // Blocked and not parked, so that a remote which refuses is not asked again every few seconds.
            Err(error) => self.block(entry, error.to_string()),
        }
        Ok(())
    }

    fn push(&self, entry: &Entry, target: &str) -> std::result::Result<String, prd_git::Error> {
        let (repo, remote, branch) =
            (self.repo(), self.site.config.remote(), entry.work.branch.as_deref().unwrap_or_default());
        if !repo.contains(&repo.fetch(remote, target)?, entry.work.base.as_deref().unwrap_or_default()) {
            let cause = format!(
                "it builds on commits of {target} that {remote} lacks, and would publish them; push {target} first"
            );
            return Err(std::io::Error::other(cause).into());
        }
        repo.push(remote, &entry.head, branch)?;
        let open = self.gh(&["list", "--head", branch, "--base", target, "--json", "url,isCrossRepository"])?;
        let open: Vec<serde_json::Value> = serde_json::from_str(&open).map_err(std::io::Error::from)?;
        // A fork may have a branch of the same name.
        if let Some(url) =
            open.iter().filter(|found| found["isCrossRepository"] == false).find_map(|found| found["url"].as_str())
        {
            return Ok(url.to_owned());
        }
        let (title, body) =
            (format!("--title={}", headline(&entry.card.spec.title, 250)), format!("--body={}", body(entry)));
        let created = self.gh(&["create", "--base", target, "--head", branch, &title, &body])?;
        Ok(created.lines().last().unwrap_or_default().to_owned())
    }

    /// Once the pull request is merged, brings the local target up to the remote one, if that passes the tests.
    pub(super) fn follow_pull_request(&self, entry: &Entry, url: &str, target: &str, tip: &str) -> Result<()> {
        let repo = self.repo();
        let wait = |why: String| {
            self.move_to(
                entry,
                State::Review { reason: format!("{url} {why}"), pull_request: Some(url.to_owned()) },
                format!("{url} {why}"),
            );
            Ok(())
        };
        let viewed = self.gh(&["view", url, "--json", "state,mergeCommit"]);
        let commit = match viewed
            .and_then(|json| Ok(serde_json::from_str::<PullRequest>(&json).map_err(std::io::Error::from)?))
        {
            Ok(PullRequest { state, merge_commit: Some(commit) }) if state == "MERGED" => commit.oid,
            Ok(PullRequest { state, .. }) if state == "CLOSED" => {
                self.block(entry, format!("{url} was closed without a merge"));
                return Ok(());
            }
            Ok(_) => return Ok(()),
            Err(error) => return wait(format!("cannot be checked: {error}")),
        };
        if !repo.contains(tip, &commit) {
            let remote = match repo.fetch(self.site.config.remote(), target) {
                Ok(remote) if repo.contains(&remote, tip) && repo.contains(&remote, &commit) => remote,
                _ => return wait(format!("is merged; pull it into {target}")),
            };
            if let Tested::Failed(_) = self.site.test_commit(&remote, &self.cancel)? {
                return wait(format!("is merged, but {target} at the remote fails its tests; pull it if you want it"));
            }
            if repo.advance(target, tip, &remote)? != Advance::Moved {
                return wait(format!("is merged; pull it into {target}"));
            }
        }
        let (id, work) = (entry.card.id, entry.work.clone());
        self.if_unchanged(entry, move |run| run.handler.landed(id, &commit, work, "landed"));
        Ok(())
    }
}

/// The requirement, the gates' evidence and the conflict report. It stays under GitHub's limit of 65,536 characters.
fn body(entry: &Entry) -> String {
    let Entry { card, work, .. } = entry;
    let requirement = head(&card.spec.body, 30_000);
    let mut evidence = "| Step | Gate | Verdict | Commit | Evidence |\n|---|---|---|---|---|\n".to_owned();
    for gate in work.gates.iter().rev().take(100).rev() {
        let said = headline(&gate.evidence, 160).replace(['|', '`'], " ");
        let said = if said.is_empty() { said } else { format!("`{said}`") };
        _ = writeln!(
            evidence,
            "| {} | {} | {} | {} | {said} |",
            gate.unit,
            gate.name,
            gate.verdict,
            short(&gate.commit)
        );
    }
    let report: String = work
        .report
        .iter()
        .map(|conflict| format!("- {}: {}\n", conflict.kind, headline(&conflict.detail, 300)))
        .collect();
    let report = if report.is_empty() { "No conflict with the target." } else { tail(&report, 5000) };
    let body = format!(
        "## Requirement\n\n{}\n\n{requirement}\n\n## Gates\n\n{evidence}\n## Conflicts\n\n{report}\n",
        card.spec.title
    );
    prd_agent::redact(&body).replace('\0', "")
}
