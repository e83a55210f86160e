//! What each of a person's actions does to a card.

use prd_model::text::{headline, some};
use prd_model::{Card, CardId, Change, Comment, Error, Landing, Need, Result, Spec, State, Status, Work, limits};
use prd_sdd::{Method, message};

use super::{change, new_card, outline_of, steer};
use crate::explain::Explainer;
use crate::world::World;
use crate::{Action, Facts, Undoing};

/// It is stored with the card and compared later, so its words must never change.
pub(super) const STOPPED: &str = "it was stopped";

/// Whether `--all` includes the card. Retrying all leaves those that wait for a person's word.
pub(super) fn is_one_of_all(card: &Card, action: &Action) -> bool {
    match (action, &card.state) {
        (Action::Approve, State::Idea) => card.proposed_by.is_none(),
        (Action::Merge, State::Review { pull_request, .. }) => pull_request.is_none(),
        (Action::Merge, State::Landing(Landing::Parked { .. })) => true,
        (Action::Retry(_), State::Blocked { need, .. }) => matches!(need, Need::Decision | Need::Ruling),
        _ => false,
    }
}

pub(super) fn act(
    explainer: &Explainer,
    id: CardId,
    action: &Action,
    facts: &Facts,
    notes: &mut Vec<String>,
) -> Result<Change> {
    let world = explainer.world;
    let card = world.cards.find(id)?;
    let moved =
        |state: State, work: Option<Work>, event: &str| Ok(change(world, Card { state, ..card.clone() }, work, event));
    let unchanged = |notes: &mut Vec<String>, already: &str| {
        notes.push(format!("card {id} is {already} already"));
        Ok(Change { card: card.clone(), work: None, events: Vec::new() })
    };
    match (action, &card.state) {
        (Action::Drop | Action::Stop, State::Landing(Landing::Committing { .. })) => {
            Err(Error::new(format!("card {id} is landing at this very moment"))
                .hint(format!("to undo it, run prd revert {id}")))
        }
        (Action::Approve, State::Idea) => moved(State::Approved, None, "approved"),
        (Action::Approve, State::Dropped) => resume(world, card, None, "approved"),
        (Action::Approve, State::Planning { approved: false }) => {
            moved(State::Planning { approved: true }, None, "approved")
        }
        (Action::Approve, State::Blocked { need: Need::Ruling, .. }) => moved(
            State::Approved,
            Some(changed_work(world, card, |method| method.overrule())),
            "was accepted over the reviewer's findings",
        ),
        (Action::Approve, State::Blocked { need: Need::PlanApproval, .. }) => moved(
            State::Approved,
            Some(Work { plan_approved: true, ..world.cards.work(id).clone() }),
            "its plan was approved",
        ),
        (Action::Approve, State::Approved | State::Planning { .. } | State::Running {} | State::Landing(_)) => {
            unchanged(notes, "approved")
        }
        (Action::Start, State::Idea | State::Approved | State::Planning { .. } | State::Running {}) => {
            start(world, card, notes)
        }
        (Action::Drop, State::Dropped) => unchanged(notes, "dropped"),
        (Action::Drop, state) if state.is_open() => {
            let waiting = world.cards.iter().filter(|other| other.state.is_open() && other.spec.after.contains(&id));
            let waiting = some(waiting.map(|other| other.id), 10);
            notes.extend((!waiting.is_empty()).then(|| format!("still waiting for card {id}: {waiting}")));
            moved(State::Dropped, None, "dropped")
        }
        (Action::Stop, State::Planning { approved: false }) => moved(State::Idea, None, "stopped"),
        (Action::Stop, State::Approved | State::Planning { .. } | State::Running {} | State::Landing(_)) => {
            moved(State::blocked(STOPPED), None, "stopped")
        }
        (Action::Retry(comment), State::Blocked { .. } | State::Review { .. } | State::Dropped) => {
            resume(world, card, comment.as_deref().map(Comment::plain).as_ref(), "retried")
        }
        (Action::Answer(text), State::Blocked { .. } | State::Review { .. }) => {
            resume(world, card, Some(&Comment::plain(text)), "answered")
        }
        (Action::Comment(comment), state) if state.is_open() => steer::comment(world, card, comment),
        (Action::Draft(comment), state) if state.is_open() => steer::draft(world, card, comment),
        (Action::Discard(comment), _) => Ok(steer::discard(world, card, comment)),
        (Action::Merge, State::Review { pull_request: Some(url), .. }) => {
            Err(Error::new(format!("card {id} lands through its pull request")).hint(format!("merge {url}")))
        }
        (Action::Merge, State::Review { .. } | State::Landing(Landing::Parked { .. })) => {
            merge(world, card, State::Landing(Landing::Queued), facts)
        }
        // It may be on its way to a hold, which the person means to lift.
        (Action::Merge, State::Landing(Landing::Queued | Landing::Repairing))
            if crate::run::hold(world, id).is_some() =>
        {
            merge(world, card, card.state.clone(), &Facts::default())
        }
        (Action::Merge, State::Landing(_)) => unchanged(notes, "landing"),
        (Action::Merge, State::Done { .. }) => unchanged(notes, "done"),
        (Action::Revert, State::Done { commit: Some(_) }) => revert(world, card, facts),
        (Action::Revert, State::Done { commit: None }) => {
            Err(Error::new(format!("card {id} was imported as done, so its commits are unknown"))
                .hint("undo them with git revert"))
        }
        (Action::Plan, State::Planning { .. }) => unchanged(notes, "being planned"),
        (Action::Plan, State::Idea | State::Approved | State::Blocked { need: Need::PlanApproval, .. })
            if card.started.is_none() =>
        {
            moved(State::Planning { approved: card.state != State::Idea }, None, "planning")
        }
        _ => Err(refusal(explainer, card, action)),
    }
}

pub(super) fn changed_work(world: &World, card: &Card, change: impl FnOnce(&mut Method)) -> Work {
    let mut work = world.cards.work(card.id).clone();
    Method::apply(card, &mut work, &world.setting.practice, change);
    work
}

fn refusal(explainer: &Explainer, card: &Card, action: &Action) -> Error {
    let only = match action {
        Action::Approve => "only an idea, a held plan, or work that only its reviewer rejects can be approved",
        Action::Start => "only a card that is yet to be built can be started",
        Action::Drop => "only an open card can be dropped",
        Action::Stop => "only a card that is approved or under way can be stopped",
        Action::Retry(_) => "only a card that is blocked, in review or dropped can be retried",
        Action::Answer(_) => "only a card that is blocked or in review takes an answer",
        Action::Comment(_) | Action::Draft(_) | Action::Discard(_) => "only an open card takes a comment",
        Action::Merge => "only a card in review can be merged",
        Action::Revert => "only a card that landed here can be reverted",
        Action::Plan => "only a card on which no work has begun can be planned",
    };
    let id = card.id;
    let hint = match (&card.state, explainer.view(card).hint) {
        (State::Done { .. }, _) if matches!(action, Action::Comment(_) | Action::Draft(_) | Action::Answer(_)) => {
            "for more work, add a new card with prd add".into()
        }
        (State::Done { commit: Some(_) }, _) => format!("to undo it, run prd revert {id}"),
        (state, _) if state.is_open() && matches!(action, Action::Answer(_)) => {
            format!("to steer it, run prd comment {id} \"...\"")
        }
        (State::Idea, _) => format!("to have it built, run prd approve {id} and prd run"),
        (_, hint) if hint.is_empty() => format!("prd show {id} says where it stands"),
        (_, hint) => hint,
    };
    let reverted = |other: &Card| other.reverts == Some(id) && other.state.status() == Status::Done;
    let status = match card.state {
        State::Idea => "an idea".into(),
        State::Approved => "approved".into(),
        State::Review { .. } => "in review".into(),
        State::Dropped if card.started.is_none() && explainer.world.cards.iter().any(reverted) => {
            "reverted already".into()
        }
        ref state => state.status().to_string(),
    };
    Error::new(format!("card {id} is {status}, and {only}")).hint(hint)
}

fn start(world: &World, card: &Card, notes: &mut Vec<String>) -> Result<Change> {
    let prerequisites = some(world.unmet(card.id).map(|blocker| blocker.id), 10);
    notes.extend(
        (!prerequisites.is_empty()).then(|| format!("card {} still needs the work of {prerequisites}", card.id)),
    );
    let state = match card.state {
        State::Idea => State::Approved,
        State::Planning { .. } => State::Planning { approved: true },
        ref state => state.clone(),
    };
    Ok(change(world, Card { state, forced: true, ..card.clone() }, None, "is to start at once, whatever it shares"))
}

pub(super) fn resume(world: &World, card: &Card, said: Option<&Comment>, event: &str) -> Result<Change> {
    let mut work = world.cards.work(card.id).clone();
    let said = said.map(|comment| steer::take_review(&mut work, Some(comment)));
    said.as_deref().map(steer::check_text).transpose()?;
    let event = said.as_ref().map_or(event.into(), |text| steer::as_event(text));
    let mut next = Card { state: State::Approved, ..card.clone() };
    if let (State::Blocked { need: Need::Answer, reason }, Some(answer)) = (&card.state, &said) {
        next.notes.push(format!("Question: {reason}\n  Answer: {answer}"));
        return Ok(change(world, next, Some(work), event));
    }
    next.notes.extend(said);
    // The planner revises a plan that is sent back.
    if matches!(card.state, State::Blocked { need: Need::PlanApproval, .. }) {
        next.is_plan_stale = work.begun().is_some();
        next.has_plan = next.is_plan_stale;
    }
    if let Some(plan) = work.plan.as_ref().filter(|_| next.footprint.tasks.is_empty()) {
        next.footprint.tasks = outline_of(plan, world.config());
    }
    let undone = next.undone.take();
    let is_reverted = undone.as_ref().is_some_and(|undone| undone.by.is_some());
    if is_reverted {
        next.footprint.observed.clear();
        next.footprint.observed_lines.clear();
        next.target = None;
    } else if undone.is_some() {
        next.started = Some(world.now());
    }
    Method::apply(&next, &mut work, &world.setting.practice, |method| {
        if is_reverted {
            method.start_over()
        } else {
            method.reopen()
        }
        method.renew();
    });
    Ok(change(world, next, Some(work), event))
}

/// Commits that the person added to the branch land too, through the same tests.
fn merge(world: &World, card: &Card, state: State, facts: &Facts) -> Result<Change> {
    let id = card.id;
    let branch = facts.branches.get(&id).cloned().unwrap_or_default();
    if let Some(worktree) = branch.edited_in {
        let hint = format!("commit them there, or have them reviewed with prd retry {id}");
        return Err(Error::new(format!("card {id} has uncommitted changes in {worktree}")).hint(hint));
    }
    let work = changed_work(world, card, |method| method.clear(branch.by_hand, branch.merged_target));
    Ok(change(world, Card { state, ..card.clone() }, Some(work), "cleared to land"))
}

/// A revert is a card of its own, whose branch undoes the commit on top of that very commit. Landing does the rest.
fn revert(world: &World, card: &Card, facts: &Facts) -> Result<Change> {
    let id = card.id;
    if let Some(other) = world.cards.iter().find(|other| other.reverts == Some(id) && other.state.is_open()) {
        return Err(Error::new(format!("card {} reverts card {id} already", other.id)));
    }
    let Undoing { patch, subject, files, branch } =
        facts.undoing.clone().ok_or_else(|| Error::new("only one card can be reverted at a time"))??;
    let title = headline(&format!("Revert card {id}: {subject}"), limits::TITLE - 1);
    let body = format!(
        "Undo all that card {id} changed, which landed as {}. Keep what others have changed since.",
        patch.from.short()
    );
    let spec = Spec { title, body, lite: true, priority: 0, fixes_tests: true, ..Spec::default() };
    let mut revert = new_card(world, world.cards.next_id(), spec);
    revert.state = State::Landing(Landing::Queued);
    revert.reverts = Some(id);
    revert.started = Some(world.now());
    revert.target = card.target.clone();
    revert.footprint.observed = files;
    let message = message::revert(&subject, &patch.from);
    let mut work = Work::default();
    Method::apply(&revert, &mut work, &world.setting.practice, |method| method.begin_built(branch, patch, message));
    Ok(change(world, revert, Some(work), format!("added, to revert card {id}")))
}
