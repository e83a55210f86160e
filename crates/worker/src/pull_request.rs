//! `land = "pr"`: pushes a card, opens a pull request through `gh`, and follows it to its merge.

use prd_agent::redact;
use prd_git::{Advance, Remote, Target};
use prd_model::step::Publish;
use prd_model::{BranchName, CommitId, Fault, Finished, PullRequest, Tested};
use serde::Deserialize;

use crate::halt::Result;
use crate::{Halt, Job, Site, Tester};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Viewed {
    state: String,
    merge_commit: Option<MergeCommit>,
}

#[derive(Deserialize)]
struct MergeCommit {
    oid: CommitId,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Listed {
    url: String,
    is_cross_repository: bool,
}

fn remote(site: &Site) -> Remote<'_> {
    Remote { repo: &site.repo, name: site.config.remote() }
}

pub(crate) fn publish(site: &Site, publish: &Publish) -> Result<Finished> {
    let Publish { branch, target, patch, .. } = publish;
    let remote = remote(site);
    if !site.repo.commits().contains(&remote.fetch(target)?, &patch.from)? {
        let reason = format!(
            "it builds on commits of {target} that {} lacks, and would publish them; push {target} first",
            remote.name
        );
        return Err(Halt(Fault::Blocked(reason)));
    }
    let commit = to_push(site, publish)?;
    remote.push(&commit, branch)?;
    let listed = remote.gh_pr(&[
        "list",
        "--head",
        branch.as_str(),
        "--base",
        target.as_str(),
        "--json",
        "url,isCrossRepository",
    ])?;
    let listed: Vec<Listed> = serde_json::from_str(&listed).map_err(std::io::Error::from)?;
    // A fork may have a branch of the same name.
    if let Some(Listed { url, .. }) = listed.into_iter().find(|found| !found.is_cross_repository) {
        return Ok(Finished::Published { url, commit });
    }
    let [title, body] = [("title", &publish.title), ("body", &publish.body)]
        .map(|(flag, text)| format!("--{flag}={}", redact(text).replace('\0', "")));
    let created = remote.gh_pr(&["create", "--base", target.as_str(), "--head", branch.as_str(), &title, &body])?;
    Ok(Finished::Published { url: created.lines().last().unwrap_or_default().to_owned(), commit })
}

/// The card as one commit. Once one is pushed, a later change is a further commit, so that no push is forced.
fn to_push(site: &Site, Publish { branch, patch, pushed, message, .. }: &Publish) -> Result<CommitId> {
    let repo = &site.repo;
    let commits = repo.commits();
    let tree = repo.objects().tree_of(&patch.to)?;
    // A run may have died between a push and its record, so the commit is noted before it is pushed.
    let note = format!("refs/prd/pushed/{branch}");
    let noted = repo.refs().resolve(&note)?;
    let mut parents = Vec::new();
    if let Some(pushed) = noted.as_ref().or(pushed.as_ref()) {
        if repo.objects().tree_of(pushed)? == tree {
            return Ok(pushed.clone());
        }
        parents.push(pushed);
    }
    if !parents.first().map_or(Ok(false), |pushed| commits.contains(pushed, &patch.from))? {
        parents.push(&patch.from);
    }
    let commit = commits.signed(tree, &parents, &redact(message))?;
    repo.refs().set(&note, &commit)?;
    Ok(commit)
}

pub(crate) fn follow(job: Job, url: &str, target: &BranchName, tip: &CommitId) -> Result<PullRequest> {
    let site = job.site;
    let commits = site.repo.commits();
    let viewed = remote(site).gh_pr(&["view", url, "--json", "state,mergeCommit"])?;
    let commit = match serde_json::from_str(&viewed).map_err(std::io::Error::from)? {
        Viewed { state, merge_commit: Some(commit) } if state == "MERGED" => commit.oid,
        Viewed { state, .. } if state == "CLOSED" => return Ok(PullRequest::Closed),
        _ => return Ok(PullRequest::Open),
    };
    if commits.contains(tip, &commit)? {
        return Ok(PullRequest::Merged(commit));
    }
    let to_pull = PullRequest::Delayed(format!("is merged; pull it into {target}"));
    let theirs = remote(site).fetch(target)?;
    if !commits.contains(&theirs, tip)? || !commits.contains(&theirs, &commit)? {
        return Ok(to_pull);
    } else if let Tested::Failed(_) = Tester::new(job).test(site.config.test.as_deref(), &theirs, None)? {
        return Ok(PullRequest::Delayed(format!(
            "is merged, but {target} at the remote fails its tests; pull it if you want it"
        )));
    }
    let moved = Target { repo: &site.repo, branch: target }.advance(tip, &theirs)? == Advance::Moved;
    Ok(if moved { PullRequest::Merged(commit) } else { to_pull })
}
