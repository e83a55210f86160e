//! What a person's comments do to a card. It never lands without them.

use prd_model::text::{count, headline};
use prd_model::{Card, Change, Comment, Error, Landing, Result, Role, State, Work, limits};
use prd_sdd::Method;

use super::act::{STOPPED, resume};
use super::change;
use crate::world::World;

const DRAFTS: usize = 500;

pub(super) fn check_text(text: &str) -> Result<()> {
    if text.trim().is_empty() {
        return Err(Error::new("the answer or comment is empty"));
    } else if text.len() > limits::BODY {
        return Err(Error::new(format!("the answer or comment is past the limit of {} bytes", limits::BODY)));
    }
    Ok(())
}

pub(super) fn draft(world: &World, card: &Card, comment: &Comment) -> Result<Change> {
    check_text(&comment.text)?;
    let mut work = world.cards.work(card.id).clone();
    if work.drafts.len() >= DRAFTS {
        return Err(Error::new(format!("card {} has {DRAFTS} drafts, which is the limit", card.id)));
    }
    work.drafts.push(comment.clone());
    let event = format!("has {}", count(work.drafts.len(), "draft comment"));
    Ok(change(world, card.clone(), Some(work), event))
}

pub(super) fn discard(world: &World, card: &Card, comment: &Comment) -> Change {
    let mut work = world.cards.work(card.id).clone();
    work.drafts.retain(|draft| draft != comment);
    change(world, card.clone(), Some(work), "a draft comment was taken back")
}

/// The drafts and these last words as one review. It notes which change they were made on.
pub(super) fn take_review(work: &mut Work, last: Option<&Comment>) -> String {
    work.commented_on = work.begun().map(|build| build.own_change());
    let drafts = std::mem::take(&mut work.drafts);
    let comments = drafts.iter().chain(last).filter(|comment| !comment.text.trim().is_empty());
    comments.map(Comment::to_string).collect::<Vec<_>>().join("\n\n")
}

/// One line with the person's own words, and without the code that they are about.
pub(super) fn as_event(review: &str) -> String {
    let own: Vec<&str> = review.lines().filter(|line| !line.is_empty() && !line.starts_with("> ")).collect();
    format!("you said: {}", headline(&own.join(" "), 200))
}

pub(super) fn comment(world: &World, card: &Card, comment: &Comment) -> Result<Change> {
    let is_stopped = card.state.reason() == Some(STOPPED);
    if matches!(card.state, State::Blocked { .. } | State::Review { .. }) && !is_stopped {
        return resume(world, card, Some(comment), "commented");
    } else if matches!(card.state, State::Landing(Landing::Committing { .. })) {
        let hint = "add a new card for further work";
        return Err(Error::new(format!("card {} is landing at this very moment", card.id)).hint(hint));
    }
    let mut card = card.clone();
    let mut work = world.cards.work(card.id).clone();
    let review = take_review(&mut work, Some(comment));
    check_text(&review)?;
    let event = as_event(&review);
    card.notes.push(review);
    // Once building has begun, comments outrank the plan, and the last review holds the work to them.
    card.has_plan &= work.build().is_some() || !is_planners(&work);
    Method::apply(&card, &mut work, &world.setting.practice, |method| method.steered());
    Ok(change(world, card, Some(work), event))
}

/// Whether the plan is a planner's, and not one that the user brought.
pub(super) fn is_planners(work: &Work) -> bool {
    !work.is_plan_brought && work.calls.iter().any(|call| call.role == Role::Plan)
}

/// Whether the change alters what agents are to build.
pub(super) fn is_steered(world: &World, change: &Change) -> bool {
    let Ok(old) = world.cards.find(change.card.id) else { return false };
    let new = &change.card;
    let old_plan = world.cards.loaded(old.id).map(|work| &work.plan);
    let has_new_plan = change.work.as_ref().is_some_and(|work| Some(&work.plan) != old_plan);
    has_new_plan || old.notes != new.notes || old.spec.title != new.spec.title || old.spec.body != new.spec.body
}
