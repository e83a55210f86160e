//! Compares the cards with git, since people merge, reset, rebase and revert without telling `prd`.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs;

use prd_engine::{Drift, Engine, Survey};
use prd_git::{Merger, Repo};
use prd_model::{BranchName, Build, Card, CardId, CommitId, Landing, Patch, Result, State};
use prd_sdd::message;

const FILE: &str = "surveyed.json";

#[derive(Default)]
pub(crate) struct Surveyor {
    /// A run's target, which does not follow the user's checkout.
    pub target: Option<BranchName>,
    /// The tip at which each target's done cards were last checked. It is kept from one command to the next.
    checked: Option<BTreeMap<BranchName, CommitId>>,
    is_unsaved: bool,
    /// The target's tip and the branch's at which each card was last found not to be merged.
    unmerged: HashMap<CardId, [CommitId; 2]>,
    /// Whether a commit's work is in a tip.
    presence: HashMap<[CommitId; 2], bool>,
}

impl Surveyor {
    pub fn survey(&mut self, repo: &Repo, engine: &Engine, is_alone: bool) -> Result<Survey> {
        let config = &engine.setting().practice.config;
        let merger = Merger { repo, append_only: &config.append_only };
        let mut survey = Survey { target: self.target(repo, config.target.as_deref())?, ..Survey::default() };
        let targets: BTreeSet<&BranchName> =
            engine.cards().filter_map(|card| card.target.as_ref()).chain(&survey.target).collect();
        for target in targets {
            survey.tips.extend(repo.refs().find(target)?.map(|tip| (target.clone(), tip)));
        }
        for (target, tip) in &survey.tips {
            survey.drift.extend(self.check_done(merger, engine, target, tip)?);
        }
        let mut waiting: Vec<(&Card, &Build)> =
            engine.active_cards().filter_map(|card| Some((card, engine.work(card.id)?.begun()?))).collect();
        // Where one commit holds the work of two cards, a finished card has the first claim to it.
        waiting.sort_by_key(|(_, build)| build.judgement.passed.is_none());
        for (card, build) in waiting {
            let Some(tip) = card.target.as_ref().and_then(|target| survey.tips.get(target)) else { continue };
            let drift = match &card.state {
                State::Landing(Landing::Committing { commit }) if is_alone => repo
                    .commits()
                    .contains(tip, commit)?
                    .then(|| Drift::Present { card: card.id, commit: commit.clone(), head: None }),
                state if state.needs_person() && !build.passage.moved_target => {
                    self.merged_by_hand(merger, engine, card, build, tip, &survey.drift)?
                }
                _ => None,
            };
            survey.drift.extend(drift);
        }
        for (card, commit, target) in engine.needed_elsewhere(survey.target.as_ref()) {
            let Some(tip) = survey.tips.get(&target) else { continue };
            let key = [commit.clone(), tip.clone()];
            if !self.presence.contains_key(&key) {
                let is_present = !repo.commits().exists(&commit)?
                    || repo.commits().contains(tip, &commit)?
                    || counterpart(merger, card, &commit, tip)?.is_some();
                self.presence.insert(key.clone(), is_present);
            }
            survey.elsewhere.extend((!self.presence[&key]).then_some(card));
        }
        Ok(survey)
    }

    fn target(&mut self, repo: &Repo, configured: Option<&str>) -> Result<Option<BranchName>> {
        match &self.target {
            Some(target) if repo.refs().find(target)?.is_some() => {}
            Some(_) => self.target = Some(repo.target(configured)?),
            None => match repo.target(configured) {
                Err(prd_git::Error::Unusable { .. }) => return Ok(None),
                target => return Ok(Some(target?)),
            },
        }
        Ok(self.target.clone())
    }

    /// Call it once what the surveys found is stored. Failing to save only costs the next command some time.
    pub fn remember(&mut self, repo: &Repo) {
        if std::mem::take(&mut self.is_unsaved) {
            _ = fs::write(repo.state_dir().join(FILE), serde_json::to_vec(&self.checked).unwrap_or_default());
        }
    }

    /// What has become of the done cards of a target since it was last checked.
    fn check_done(
        &mut self,
        merger: Merger,
        engine: &Engine,
        target: &BranchName,
        tip: &CommitId,
    ) -> Result<Vec<Drift>> {
        let repo = merger.repo;
        let commits = repo.commits();
        let saved =
            || serde_json::from_slice(&fs::read(repo.state_dir().join(FILE)).unwrap_or_default()).unwrap_or_default();
        let before = self.checked.get_or_insert_with(saved).get(target).cloned();
        if before.as_ref() == Some(tip) {
            return Ok(Vec::new());
        }
        let cards = engine.cards().filter(|card| card.target.as_ref() == Some(target));
        let before = match before {
            Some(before) if commits.exists(&before)? => Some(before),
            _ => None,
        };
        let mut drift = Vec::new();
        let has_only_grown = before.as_ref().map_or(Ok(false), |before| commits.contains(tip, before))?;
        let has_lost_cards = cards.clone().any(|card| card.undone.as_ref().is_some_and(|undone| undone.by.is_none()));
        if !has_only_grown || has_lost_cards {
            drift = check_ancestry(merger, cards.clone(), tip)?;
        }
        if let Some(before) = before.filter(|_| cards.clone().any(|card| !card.state.is_open())) {
            for by in commits.between(&before, [tip])? {
                for named in message::reverted(&commits.message(&by)?) {
                    drift.extend(commits.resolve(named)?.map(|commit| Drift::Reverted { commit, by: by.clone() }));
                }
            }
        }
        self.checked.get_or_insert_default().insert(target.clone(), tip.clone());
        self.is_unsaved = true;
        Ok(drift)
    }

    /// A card with no work of its own has not been merged, and neither has an unfinished one whose work so far another
    /// card happens to have done.
    fn merged_by_hand(
        &mut self,
        merger: Merger,
        engine: &Engine,
        card: &Card,
        build: &Build,
        tip: &CommitId,
        found: &[Drift],
    ) -> Result<Option<Drift>> {
        let repo = merger.repo;
        let key = [tip.clone(), repo.refs().find(&build.branch)?.unwrap_or(build.head.clone())];
        if self.unmerged.get(&card.id) == Some(&key) {
            return Ok(None);
        }
        self.unmerged.insert(card.id, key);
        let footing = &build.footing.commit;
        if !repo.commits().exists(&build.head)?
            || !repo.commits().exists(footing)?
            || repo.objects().changes(footing, &build.head)?.is_empty()
        {
            return Ok(None);
        }
        let head = prd_worker::by_hand(repo, &build.branch, &build.head)?;
        let patch = Patch { from: footing.clone(), to: head.clone().unwrap_or(build.head.clone()) };
        let Some(commit) = merger.landed_at(tip, &patch)? else { return Ok(None) };
        let is_its = |other: &Card| matches!(&other.state, State::Done { commit: Some(own) } | State::Landing(Landing::Committing { commit: own }) if *own == commit);
        let is_anothers = engine.cards().any(is_its)
            || found.iter().any(|drift| matches!(drift, Drift::Present { commit: own, .. } if *own == commit));
        Ok((build.judgement.passed.is_some() || !is_anothers).then_some(Drift::Present { card: card.id, commit, head }))
    }
}

/// Finds the done cards whose commits have left the target, and the undone ones whose work is back.
fn check_ancestry<'a>(
    merger: Merger,
    cards: impl Iterator<Item = &'a Card> + Clone,
    tip: &CommitId,
) -> Result<Vec<Drift>> {
    let commits = merger.repo.commits();
    let landed = |card: &'a Card| match &card.state {
        State::Done { commit } => commit.as_ref(),
        _ => card.undone.as_ref().map(|undone| &undone.landed),
    };
    let reverts = cards.clone().filter_map(|card| card.undone.as_ref()?.by.as_ref());
    let gone: HashSet<CommitId> =
        commits.between(tip, cards.clone().filter_map(landed).chain(reverts))?.into_iter().collect();
    let mut drift = Vec::new();
    for card in cards {
        let Some(commit) = landed(card) else { continue };
        let present = |commit: CommitId| Drift::Present { card: card.id, commit, head: None };
        match &card.undone {
            None if gone.contains(commit) => {
                drift.push(counterpart(merger, card.id, commit, tip)?.map_or(Drift::Absent(card.id), present))
            }
            Some(undone) if !gone.contains(commit) && commits.exists(commit)? => {
                let is_back = match &undone.by {
                    Some(by) => gone.contains(by) && !reverts_in(merger, commit, tip)?,
                    None => true,
                };
                drift.extend(is_back.then(|| present(commit.clone())));
            }
            _ => {}
        }
    }
    Ok(drift)
}

/// Whether a later commit reverts this one, as when the revert itself has been rebased.
fn reverts_in(merger: Merger, commit: &CommitId, tip: &CommitId) -> Result<bool> {
    let commits = merger.repo.commits();
    for later in commits.between(commit, [tip])? {
        if message::reverted(&commits.message(&later)?).any(|named| commit.starts_with(named)) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The commit that a landed one has become, through a rebase, an amend, a squash or a cherry-pick.
fn counterpart(merger: Merger, card: CardId, commit: &CommitId, tip: &CommitId) -> Result<Option<CommitId>> {
    let commits = merger.repo.commits();
    for other in commits.between(commit, [tip])? {
        if message::cards(&commits.message(&other)?).any(|named| named == card) {
            return Ok(Some(other));
        }
    }
    let Some(from) = commits.parents(commit)?.into_iter().next() else { return Ok(None) };
    Ok(merger.landed_at(tip, &Patch { from, to: commit.clone() })?)
}
