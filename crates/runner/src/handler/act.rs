//! What each of a person's actions does to a card.

use prd_backlog::text::{headline, short, some};
use prd_backlog::{Card, CardId, Change, Landing, Need, Spec, State, Status, Step, Work, limits, now};

use super::Handler;
use crate::{Action, Error, Result};

impl Handler {
    pub(super) fn act(&self, id: CardId, action: &Action, notes: &mut Vec<String>) -> Result<Change> {
        let card = self.backlog.card(id)?;
        let unchanged = |notes: &mut Vec<String>, already: &str| {
            notes.push(format!("card {id} is {already} already"));
            Ok(Change::quiet(card.clone(), None))
        };
        match (action, &card.state) {
            (Action::Drop | Action::Stop, State::Landing(Landing::Committing { .. })) => {
                Err(Error::new(format!("card {id} is landing at this very moment"))
                    .hint(format!("to undo it, run prd revert {id}")))
            }
            (Action::Approve, State::Idea | State::Dropped) => self.moved(id, State::Approved, None, "approved"),
            (Action::Approve, State::Planning { approved: false }) => {
                self.moved(id, State::Planning { approved: true }, None, "approved")
            }
            (Action::Approve, State::Blocked { need: Need::Ruling, .. }) => {
                let mut work = self.backlog.work(id)?;
                if let Some(stage) = &mut work.stage {
                    (stage.step, stage.overruled) = (Step::Review, true);
                }
                self.moved(id, State::Approved, Some(work), "was accepted over the reviewer's findings")
            }
            (Action::Approve, State::Blocked { need: Need::PlanApproval, .. }) => {
                let work = Work { plan_approved: true, ..self.backlog.work(id)? };
                self.moved(id, State::Approved, Some(work), "its plan was approved")
            }
            (Action::Approve, State::Approved | State::Planning { .. } | State::Running { .. } | State::Landing(_)) => {
                unchanged(notes, "approved")
            }
            (Action::Drop, State::Dropped) => unchanged(notes, "dropped"),
            (Action::Drop, state) if state.is_open() => {
                let waiting =
                    self.backlog.cards().filter(|other| other.state.is_open() && other.spec.after.contains(&id));
                let waiting = some(waiting.map(|other| other.id), 10);
                notes.extend((!waiting.is_empty()).then(|| format!("still waiting for card {id}: {waiting}")));
                self.moved(id, State::Dropped, None, "dropped")
            }
            (Action::Stop, State::Planning { approved: false }) => self.moved(id, State::Idea, None, "stopped"),
            (Action::Stop, State::Approved | State::Planning { .. } | State::Running { .. } | State::Landing(_)) => {
                self.moved(id, State::blocked("it was stopped"), None, "stopped")
            }
            (Action::Retry(comment), State::Blocked { .. } | State::Review { .. } | State::Dropped) => {
                self.resume(card, comment.as_deref())
            }
            (Action::Answer(text), State::Blocked { .. } | State::Review { .. }) => self.resume(card, Some(text)),
            (Action::Merge, State::Review { pull_request: Some(url), .. }) => {
                Err(Error::new(format!("card {id} lands through its pull request")).hint(format!("merge {url}")))
            }
            (Action::Merge, State::Review { .. } | State::Landing(Landing::Parked { .. })) => self.merge(card),
            (Action::Merge, State::Landing(_)) => unchanged(notes, "landing"),
            (Action::Merge, State::Done { .. }) => unchanged(notes, "done"),
            (Action::Revert, State::Done { commit: Some(merge) }) => self.revert(card, merge),
            (Action::Revert, State::Done { commit: None }) => {
                let message = format!("card {id} was imported as done, so its commits are unknown");
                Err(Error::new(message).hint("undo them with git revert"))
            }
            (Action::Plan, State::Planning { .. }) => unchanged(notes, "being planned"),
            (Action::Plan, State::Idea | State::Approved | State::Blocked { need: Need::PlanApproval, .. })
                if card.started.is_none() =>
            {
                self.moved(id, State::Planning { approved: card.state != State::Idea }, None, "planning")
            }
            _ => Err(self.refusal(card, action)),
        }
    }

    fn refusal(&self, card: &Card, action: &Action) -> Error {
        let only = match action {
            Action::Approve => "only an idea, a held plan, or work that only its reviewer rejects can be approved",
            Action::Drop => "only an open card can be dropped",
            Action::Stop => "only a card that is approved or under way can be stopped",
            Action::Retry(_) => "only a card that is blocked, in review or dropped can be retried",
            Action::Answer(_) => "only a card that is blocked or in review takes an answer",
            Action::Merge => "only a card in review can be merged",
            Action::Revert => "only a card that landed here can be reverted",
            Action::Plan => "only a card on which no work has begun can be planned",
        };
        let id = card.id;
        let hint = match (&card.state, self.view(card).hint) {
            (State::Done { commit: Some(_) }, _) => format!("to undo it, run prd revert {id}"),
            (State::Idea, _) => format!("to have it built, run prd approve {id} and prd run"),
            (_, hint) if hint.is_empty() => format!("prd show {id} says where it stands"),
            (_, hint) => hint,
        };
        let reverted = |other: &Card| other.reverts == Some(id) && other.state.status() == Status::Done;
        let status = match card.state {
            State::Idea => "an idea".into(),
            State::Approved => "approved".into(),
            State::Review { .. } => "in review".into(),
            State::Dropped if card.started.is_none() && self.backlog.cards().any(reverted) => "reverted already".into(),
            ref state => state.status().to_string(),
        };
        Error::new(format!("card {id} is {status}, and {only}")).hint(hint)
    }

    fn resume(&self, card: &Card, said: Option<&str>) -> Result<Change> {
        if said.is_some_and(|text| text.trim().is_empty()) {
            return Err(Error::new("the answer or comment is empty"));
        } else if said.is_some_and(|text| text.len() > limits::BODY) {
            return Err(Error::new(format!("the answer or comment is past the limit of {} bytes", limits::BODY)));
        }
        let mut next = Card { state: State::Approved, ..card.clone() };
        match (&card.state, said) {
            (State::Blocked { need: Need::Answer, reason }, Some(answer)) => {
                next.notes.push(format!("Question: {reason}\n  Answer: {answer}"))
            }
            (state, said) => {
                next.notes.extend(said.map(str::to_owned));
                next.attempt += 1;
                // The planner revises a plan that is sent back.
                next.has_plan &= !matches!(state, State::Blocked { need: Need::PlanApproval, .. });
            }
        }
        Ok(Change::new(next, said.map_or("retried".into(), |text| format!("sent on with: {}", headline(text, 200)))))
    }

    fn merge(&self, card: &Card) -> Result<Change> {
        let (id, mut work) = (card.id, self.backlog.work(card.id)?);
        // Commits that the person added to the branch land too, through the same tests.
        let tip = work.branch.as_ref().and_then(|branch| self.repo.tip(branch).ok()).or(work.reviewed.clone());
        if let Some(worktree) = self.repo.worktree_of(id).filter(|worktree| worktree.branch() == work.branch)
            && worktree.snapshot().ok() != tip
        {
            let message = format!("card {id} has uncommitted changes in {}", worktree.path().display());
            return Err(
                Error::new(message).hint(format!("commit them there, or have them reviewed with prd retry {id}"))
            );
        }
        // The person may have merged the target in.
        if let (Some(tip), Some(target)) = (&tip, &work.target) {
            let met = self.repo.merge_base(tip, &self.repo.tip(target)?)?;
            work.base = work.base.filter(|base| work.holds.is_empty() && !self.repo.contains(&met, base)).or(Some(met));
        }
        (work.head, work.reviewed, work.cleared, work.holds) = (tip.clone(), tip.clone(), tip, Vec::new());
        self.moved(id, State::Landing(Landing::Queued), Some(work), "cleared to land")
    }

    /// A revert is a card of its own, whose branch undoes the merge on top of that very merge. Landing does the rest.
    fn revert(&self, card: &Card, merge: &str) -> Result<Change> {
        let (repo, id, landed) = (&self.repo, card.id, self.backlog.work(card.id)?);
        if let Some(other) = self.backlog.cards().find(|other| other.reverts == Some(id) && other.state.is_open()) {
            return Err(Error::new(format!("card {} reverts card {id} already", other.id)));
        }
        // Only of a merge commit is it certain that it brought in the card and nothing else.
        let tree = match &repo.parents(merge)?[..] {
            [before, merged] if Some(merged) == landed.head.as_ref() => repo.tree_of(before)?,
            _ => {
                let message = format!("card {id} did not land as a merge commit of its own");
                return Err(
                    Error::new(message).hint(format!("undo its commits, up to {}, with git revert", short(merge)))
                );
            }
        };

        let title = headline(&format!("Revert card {id}: {}", card.spec.title), limits::TITLE - 1);
        let body = format!(
            "Undo all that card {id} changed, which landed as {}. Keep what others have changed since.",
            short(merge)
        );
        let commit = repo.commit_tree(&tree, &[merge], &format!("{title}\n\nThis reverts commit {merge}."))?;
        let spec = Spec { title, body, lite: true, priority: 0, fixes_tests: true, ..Spec::default() };
        let mut revert = Card {
            state: State::Landing(Landing::Queued),
            reverts: Some(id),
            started: Some(now()),
            ..Card::new(self.backlog.next_id(), spec)
        };
        revert.footprint.observed = repo.changed_paths(merge, &commit)?;
        let branch = repo.free_branch(revert.id.0, &revert.spec.title);
        let work = Work {
            target: landed.target.clone(),
            base: Some(merge.to_owned()),
            branch: Some(branch.clone()),
            head: Some(commit.clone()),
            reviewed: Some(commit.clone()),
            cleared: Some(commit.clone()),
            ..Work::default()
        };
        repo.set_ref(&format!("refs/heads/{branch}"), &commit)?;
        Ok(Change { work: Some(work), ..Change::new(revert, format!("added, to revert card {id}")) })
    }
}
