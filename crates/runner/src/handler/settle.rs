//! Brings the store into line with git: a card is done exactly when its work is on the target.

use prd_backlog::text::short;
use prd_backlog::{Card, CardId, Change, Landing, State, Work};

use super::Handler;
use crate::Result;

impl Handler {
    /// Finds the cards that a person merged by hand, or whose landing a crash kept from being recorded.
    pub fn settle(&mut self) -> Result<()> {
        let committing =
            |card: &Card| self.live.is_none() && matches!(card.state, State::Landing(Landing::Committing { .. }));
        let cards = self
            .backlog
            .cards()
            .filter(|card| (card.state.needs_person() && card.started.is_some()) || committing(card));
        let mut cards =
            cards.map(|card| Ok((card.clone(), self.backlog.work(card.id)?))).collect::<Result<Vec<_>>>()?;
        // Where one commit holds the work of two cards, a finished card has the first claim to it.
        cards.sort_by_key(|(_, work)| work.reviewed.is_none());
        for (Card { id, state, .. }, mut work) in cards {
            let tip = |branch: &Option<String>| self.repo.tip(branch.as_ref()?).ok();
            let (Some(target), Some(head), Some(base)) =
                (tip(&work.target), tip(&work.branch).or(work.head.clone()), &work.base)
            else {
                continue;
            };
            let commits = [target, head];
            if work.moved_target || self.settled.get(&id) == Some(&commits) {
                continue;
            }
            let [target, head] = &commits;
            let landed = match state {
                State::Landing(Landing::Committing { commit }) => {
                    self.repo.contains(target, &commit).then_some((commit, "landed"))
                }
                _ => self.merged_by_hand(&work, target, base, head).map(|commit| (commit, "was merged by hand")),
            };
            match landed {
                Some((commit, how)) => {
                    work.head = Some(head.clone());
                    let changes = self.landed(id, &commit, work, how)?;
                    self.apply(changes, None)?;
                }
                None => _ = self.settled.insert(id, commits),
            }
        }
        Ok(())
    }

    /// A card with no work of its own has not been merged, and neither has an unfinished one whose work so far
    /// another card happens to have done. A record from another clone may name commits that are not here.
    fn merged_by_hand(&self, work: &Work, target: &str, base: &str, head: &str) -> Option<String> {
        self.repo.changes(base, work.left_at.as_ref().or(work.head.as_ref())?).ok()?.first()?;
        let commit = self.repo.landed_at(target, base, head).ok()??;
        let anothers = |card: &Card| match &card.state {
            State::Done { commit: Some(theirs) } | State::Landing(Landing::Committing { commit: theirs }) => {
                *theirs == commit
            }
            _ => false,
        };
        (work.reviewed.is_some() || !self.backlog.cards().any(anothers)).then_some(commit)
    }

    /// The changes that record a landing. A card that it reverts is no longer done, and starts afresh if retried.
    pub fn landed(&self, id: CardId, commit: &str, work: Work, how: &str) -> Result<Vec<Change>> {
        let event = format!("{how} on {} as {}", work.target.as_deref().unwrap_or_default(), short(commit));
        let mut changes = vec![self.moved(id, State::Done { commit: Some(commit.to_owned()) }, Some(work), event)?];
        if let Some(undone) = self.backlog.card(id)?.reverts {
            let Work { plan, plan_base, plan_approved, calls, gates, .. } = self.backlog.work(undone)?;
            let work =
                Work { plan, plan_base, plan_approved, attempt_calls: calls.len(), calls, gates, ..Work::default() };
            let mut change = self.moved(undone, State::Dropped, Some(work), format!("reverted by card {id}"))?;
            (change.card.started, change.card.footprint.observed) = (None, Vec::new());
            changes.push(change);
        }
        Ok(changes)
    }
}
