//! The steps that move a card's head, all made off to the side.

use prd_model::step::{Lay, Laying};
use prd_model::{BranchName, CardId, CommitId, Fault, Finished, Footing, Laid, Patch};

use crate::halt::Result;
use crate::{Halt, Site, takeover};

/// Merges a piece's write into a head that has moved since the write began.
pub(crate) fn merge(site: &Site, patch: &Patch, head: &CommitId, footing: &CommitId) -> Result<Finished> {
    let merge = site.merger().merge(patch, head)?;
    if !merge.is_clean() {
        return Ok(Finished::Merged(None));
    }
    let commit = site.repo.commits().plain(merge.tree, &[head, &patch.to], "Merge work that was written alongside")?;
    let observed = site.observe(footing, &commit)?;
    Ok(Finished::Merged(Some((commit, observed))))
}

pub(crate) fn lay(site: &Site, card: CardId, lay: &Lay) -> Result<Laid> {
    let repo = &site.repo;
    let mut commit = lay.tip.clone();
    for layer in &lay.layers {
        if layer.base == commit {
            commit = layer.head.clone();
            continue;
        }
        let merge = site.merger().merge(&Patch { from: layer.base.clone(), to: layer.head.clone() }, &commit)?;
        if !merge.is_clean() {
            return Ok(Laid::LayerConflicts(layer.card));
        }
        commit = repo.commits().scratch(
            merge.tree,
            &[&commit, &layer.head],
            &format!("Add the work of card {}", layer.card),
        )?;
    }
    let footing = Footing { commit, tip: lay.tip.clone(), layers: lay.layers.clone() };
    let own = match &lay.card {
        Laying::First { title } => return Ok(Laid::First { footing, branch: repo.refs().free_branch(card, title)? }),
        Laying::Again(own) => own,
    };
    let head = if own.from == footing.commit {
        own.to.clone()
    } else if own.from == own.to && repo.commits().contains(&footing.commit, &own.to)? {
        footing.commit.clone()
    } else {
        let merge = site.merger().merge(own, &footing.commit)?;
        if !merge.is_clean() {
            return Ok(Laid::CardConflicts { footing });
        } else if own.from == own.to {
            footing.commit.clone()
        } else {
            repo.commits().plain(
                merge.tree,
                &[&own.to, &footing.commit],
                &format!("Take in what has changed under card {card}"),
            )?
        }
    };
    Ok(Laid::Merged { observed: site.observe(&footing.commit, &head)?, footing, head })
}

pub(crate) fn collect(
    site: &Site,
    card: CardId,
    branch: &BranchName,
    head: &CommitId,
    footing: &CommitId,
    tip: &CommitId,
) -> Result<Finished> {
    let repo = &site.repo;
    let commits = repo.commits();
    if !commits.exists(head)? || !commits.exists(footing)? {
        return Ok(Finished::Missing);
    }
    if let Some(worktree) = repo.pool().opened(card)
        && worktree.branch()?.as_ref() == Some(branch)
    {
        let snapshot = worktree.edits().snapshot()?;
        let committed = worktree.head()?;
        if snapshot != committed {
            worktree.adopt(&commits.plain(
                repo.objects().tree_of(&snapshot)?,
                &[&committed],
                &format!("Changes by hand to card {card}"),
            )?)?;
        }
    }
    let Some(theirs) = takeover::by_hand(repo, branch, head)? else {
        takeover::move_branch(repo, card, branch, head)?;
        return Ok(Finished::Untouched);
    };
    let head = match commits.merge_base(head, &theirs)? {
        Some(base) if base == *head => theirs,
        base => {
            let merge =
                site.merger().merge(&Patch { from: base.unwrap_or(footing.clone()), to: theirs.clone() }, head)?;
            if !merge.is_clean() {
                return Err(Halt(Fault::Blocked(format!(
                    "what was changed by hand on {branch} conflicts with the card's later work; merge {head} into it"
                ))));
            }
            commits.plain(merge.tree, &[head, &theirs], &format!("Merge the changes by hand to card {card}"))?
        }
    };
    let merged_target = takeover::merged_target(repo, &head, footing, tip)?;
    let observed = site.observe(merged_target.as_ref().unwrap_or(footing), &head)?;
    Ok(Finished::Collected { head, footing: merged_target, observed })
}
