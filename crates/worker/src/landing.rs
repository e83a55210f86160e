//! The steps of the landing queue: making each card's one commit, and moving the target.

use prd_git::{Advance, Contender, Target};
use prd_model::step::Candidate;
use prd_model::text::headline;
use prd_model::{Advanced, BranchName, CardId, CommitId, Conflict, ConflictKind, Fault, Fit, Patch, Stacked};

use crate::halt::Result;
use crate::{Halt, Site, checklist};

pub(crate) fn stack(site: &Site, target: &BranchName, tip: &CommitId, cards: &[Candidate]) -> Result<Vec<Stacked>> {
    let mut stack =
        Stack { site, target: Target { repo: &site.repo, branch: target }, tip, top: tip.clone(), cards: Vec::new() };
    let add = |candidate| match stack.add(candidate) {
        Err(Halt(Fault::Failed(reason))) => Ok(Stacked { fit: Fit::Unreadable(reason), report: Vec::new() }),
        stacked => stacked,
    };
    cards.iter().map(add).collect()
}

struct Stack<'a> {
    site: &'a Site,
    target: Target<'a>,
    tip: &'a CommitId,
    top: CommitId,
    cards: Vec<CardId>,
}

impl Stack<'_> {
    fn add(&mut self, candidate: &Candidate) -> Result<Stacked> {
        let patch = &candidate.patch;
        if let Some(commit) = self.site.merger().landed_at(self.tip, patch)? {
            return Ok(Stacked { fit: Fit::Found(commit), report: Vec::new() });
        }
        if candidate.parked
            && let Some(reason) = self.in_the_way(candidate)?
        {
            return Ok(Stacked { fit: Fit::InTheWay(reason), report: Vec::new() });
        }
        let fit = self.fit(candidate)?;
        let mut report = self.report(candidate)?;
        let is_real = |conflict: &Conflict| matches!(&fit, Fit::Conflicts(paths) if paths.contains(&conflict.path));
        report.retain(|conflict| conflict.kind != ConflictKind::Text || is_real(conflict));
        if let Fit::Stacked(commit) = &fit {
            self.top = commit.clone();
            self.cards.push(candidate.card);
        }
        Ok(Stacked { fit, report })
    }

    fn in_the_way(&self, Candidate { patch, checklist, .. }: &Candidate) -> Result<Option<String>> {
        let repo = &self.site.repo;
        let mut changes = repo.objects().changes(&patch.from, &patch.to)?;
        changes.extend(checklist::changes(repo, self.tip, checklist.as_ref())?);
        Ok(self.target.in_the_way(&changes)?)
    }

    fn report(&self, candidate: &Candidate) -> Result<Vec<Conflict>> {
        let Candidate { card, patch, after, .. } = candidate;
        let head = patch.to.clone();
        let contender = match after.is_empty() {
            true => Contender { card: *card, head, target: self.site.merger().side(patch, self.tip)?, footing: None },
            false => Contender { card: *card, head, target: self.tip.clone(), footing: Some(patch.from.clone()) },
        };
        Ok(prd_git::conflicts(&self.site.repo, &[contender], Some(*card), true)?)
    }

    /// How a card's change would fare on a commit.
    fn try_on(&self, card: &Candidate, onto: &CommitId, message: Option<&str>) -> Result<Fit> {
        let repo = &self.site.repo;
        let merge = self.site.merger().merge(&card.patch, onto)?;
        Ok(match message {
            _ if !merge.is_clean() => Fit::Conflicts(merge.conflicted_paths()),
            _ if merge.tree == repo.objects().tree_of(onto)? => Fit::Empty,
            Some(message) => {
                let tree = checklist::ticked(repo, merge.tree, card.checklist.as_ref())?;
                Fit::Stacked(repo.commits().signed(tree, &[onto], &prd_agent::redact(message))?)
            }
            None => Fit::Clean,
        })
    }

    fn fit(&self, card: &Candidate) -> Result<Fit> {
        let Candidate { message, after, .. } = card;
        let Some(message) = message else {
            return if after.is_empty() { self.try_on(card, self.tip, None) } else { Ok(Fit::Clean) };
        };
        if !after.iter().all(|card| self.cards.contains(card)) {
            return Ok(Fit::Later);
        }
        Ok(match self.try_on(card, &self.top, Some(message))? {
            fit if matches!(fit, Fit::Stacked(_)) || self.top == *self.tip => fit,
            // It may conflict only with a card of this batch, which may yet fail.
            _ if after.is_empty() => Some(self.try_on(card, self.tip, None)?)
                .filter(|fit| matches!(fit, Fit::Conflicts(_)))
                .unwrap_or(Fit::Later),
            _ => Fit::Later,
        })
    }
}

pub(crate) fn advance(site: &Site, branch: &BranchName, patch: &Patch, cards: &[Patch]) -> Result<Advanced> {
    let target = Target { repo: &site.repo, branch };
    if site.repo.refs().find(branch)?.is_none() {
        return Ok(Advanced::BaseMoved);
    }
    let said = match target.advance(&patch.from, &patch.to, site.runs_checkout_hooks())? {
        Advance::Moved => return Ok(Advanced::Moved),
        Advance::BaseMoved => return Ok(Advanced::BaseMoved),
        Advance::Refused(said) => said,
    };
    let in_the_way = |card: &Patch| Ok(target.in_the_way(&site.repo.objects().changes(&card.from, &card.to)?)?);
    let mut reasons = cards.iter().map(in_the_way).collect::<Result<Vec<_>>>()?;
    if reasons.iter().all(Option::is_none) {
        reasons.fill(Some(format!("git cannot move {branch}: {}", headline(&said, 300))));
    }
    Ok(Advanced::Refused(reasons))
}
