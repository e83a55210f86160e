//! One look at a pull request. Unless something has changed, it costs one request.

use prd_git::{Advance, Target};
use prd_model::step::Follow;
use prd_model::{CommitId, News, PullRequest, Tested};
use serde::Deserialize;

use super::api::{Api, parse};
use super::feedback::{self, Check};
use super::publish::added_by_others;
use super::{remote, upstream};
use crate::halt::Result;
use crate::{Site, StepContext, Tester};

const FIELDS: &str = "state,mergeCommit,headRefOid,mergeable,updatedAt,statusCheckRollup";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Viewed {
    state: String,
    merge_commit: Option<MergeCommit>,
    head_ref_oid: Option<CommitId>,
    mergeable: String,
    updated_at: String,
    status_check_rollup: Option<Vec<Check>>,
}

#[derive(Deserialize)]
struct MergeCommit {
    oid: CommitId,
}

pub(crate) fn follow(context: StepContext, follow: &Follow) -> Result<PullRequest> {
    let Site { repo, config, .. } = context.site;
    let Follow { published, branch, pushed, .. } = follow;
    let viewed: Viewed = parse(&upstream(repo, config).gh_pr(&["view", &published.url, "--json", FIELDS])?)?;
    match (viewed.state.as_str(), &viewed.merge_commit) {
        ("MERGED", Some(commit)) => return merged(context, follow, &commit.oid),
        ("CLOSED", _) => return Ok(PullRequest::Closed),
        _ => {}
    }
    if viewed.head_ref_oid.is_some() && viewed.head_ref_oid != *pushed {
        let there = remote(repo, config).fetch(branch)?;
        let Some(patch) = added_by_others(context.site, branch, pushed.as_ref(), &there)? else {
            // GitHub has yet to notice the last push, so what it says is about an earlier one.
            return Ok(PullRequest::Open(News { updated: published.updated.clone(), ..News::default() }));
        };
        let met = repo.commits().merge_base(&there, &upstream(repo, config).fetch(&follow.target)?)?;
        let caught_up = met.map(|met| catch_up(context, follow, &met)).transpose()?;
        return Ok(match caught_up {
            Some(Err(obstacle)) => PullRequest::Delayed(format!("has new commits of {}{obstacle}", follow.target)),
            _ => PullRequest::Pushed(patch),
        });
    }
    if viewed.mergeable == "CONFLICTING" && published.base.is_none() {
        let theirs = upstream(repo, config).fetch(&follow.target)?;
        let is_outdated = pushed.as_ref().map_or(Ok(false), |pushed| repo.commits().contains(pushed, &theirs))?;
        if !is_outdated {
            let delayed = |obstacle| PullRequest::Delayed(format!("conflicts with {}{obstacle}", follow.target));
            return Ok(catch_up(context, follow, &theirs)?.map_or_else(delayed, PullRequest::Conflicts));
        }
    }
    news(context.site, follow, viewed).map(PullRequest::Open)
}

fn news(site: &Site, Follow { published, .. }: &Follow, viewed: Viewed) -> Result<News> {
    let failed: Vec<Check> = viewed.status_check_rollup.into_iter().flatten().filter(Check::has_failed).collect();
    let api = Api::new(&site.repo, &published.url)?;
    let mut feedback =
        feedback::of_checks(&api, &failed, viewed.head_ref_oid.as_deref().unwrap_or_default(), &published.heard)?;
    if viewed.updated_at != published.updated {
        feedback.extend(feedback::of_reviews(&api, &published.heard)?);
    }
    Ok(News { feedback, failing: failed.into_iter().map(|check| check.name).collect(), updated: viewed.updated_at })
}

fn merged(context: StepContext, follow: &Follow, commit: &CommitId) -> Result<PullRequest> {
    Ok(match catch_up(context, follow, commit)? {
        Ok(_) => PullRequest::Merged(commit.clone()),
        Err(obstacle) => PullRequest::Delayed(format!("is merged{obstacle}")),
    })
}

/// Fast-forwards the local target to the remote one, unless it holds `needed` already. Returns its tip, or else the
/// end of a sentence that says what is in the way.
fn catch_up(
    context: StepContext,
    Follow { target, tip, .. }: &Follow,
    needed: &CommitId,
) -> Result<std::result::Result<CommitId, String>> {
    let Site { repo, config, .. } = context.site;
    let commits = repo.commits();
    if commits.contains(tip, needed)? {
        return Ok(Ok(tip.clone()));
    }
    let to_pull = Err(format!("; pull it into {target}"));
    let theirs = upstream(repo, config).fetch(target)?;
    if !commits.contains(&theirs, needed)? {
        return Ok(Err(format!(", but not into {target} yet")));
    } else if !commits.contains(&theirs, tip)? {
        return Ok(to_pull);
    } else if let Tested::Failed(_) = Tester::new(context).test(config.test.as_deref(), &theirs, None)? {
        return Ok(Err(format!(", but {target} at the remote fails its tests; pull it if you want it")));
    }
    let has_moved =
        Target { repo, branch: target }.advance(tip, &theirs, context.site.runs_checkout_hooks())? == Advance::Moved;
    Ok(if has_moved { Ok(theirs) } else { to_pull })
}
