//! Keeps the cards in line with git: a card is done exactly when its work is on its target.

use prd_model::{Card, CardId, CommitId, Landing, State, Undone};

use crate::world::World;
use crate::{Drift, Effect, Survey};

pub(crate) fn take_survey(world: &mut World, mut survey: Survey) {
    let drift = std::mem::take(&mut survey.drift);
    if survey != world.survey {
        if survey.elsewhere != world.survey.elsewhere {
            world.forget_graph();
        }
        world.survey = survey;
        world.cards.version += 1;
    }
    for change in drift {
        match change {
            Drift::Present { card, commit, head } => found(world, card, commit, head),
            Drift::Absent(card) => undo(world, card, None),
            Drift::Reverted { commit, by } => reverted(world, &commit, by),
        }
    }
}

/// A card whose target was renamed or deleted lands on the run's. Only its own change goes with it.
pub(crate) fn retarget(world: &mut World, id: CardId) {
    let Some(gone) = world.cards.card(id).target.clone().filter(|target| !world.survey.tips.contains_key(target))
    else {
        return;
    };
    if let Some(target) = world.survey.target.clone() {
        world.cards.tell(id, format!("will land on {target}, since there is no branch {gone} any more"));
        world.cards.card_mut(id).target = Some(target);
    }
}

fn found(world: &mut World, id: CardId, commit: CommitId, head: Option<CommitId>) {
    match &world.cards.card(id).state {
        State::Done { .. } => {
            let event = format!("is now {}, since its target was rewritten", commit.short());
            world.cards.set_state(id, State::Done { commit: Some(commit) }, event);
        }
        State::Dropped => restore(world, id),
        State::Landing(Landing::Committing { .. }) => land(world, id, commit, head, "landed"),
        _ => land(world, id, commit, head, "was merged by hand"),
    }
}

pub(crate) fn land(world: &mut World, id: CardId, commit: CommitId, head: Option<CommitId>, how: &str) {
    let Some(build) = world.build(id) else { return };
    let units = build.pieces.iter().map(|piece| piece.unit).collect();
    let retire = Effect::Retire {
        card: id,
        branch: build.branch.clone(),
        head: head.clone().unwrap_or(build.head.clone()),
        units,
    };
    world.effects.push(retire);
    world.advance(id, |method| method.landed(head));
    let card = world.cards.card_mut(id);
    card.footprint.tasks.clear();
    card.forced = false;
    let event = format!("{how} on {} as {}", card.target.as_ref().map_or("", |target| target.as_str()), commit.short());
    world.cards.set_state(id, State::Done { commit: Some(commit.clone()) }, event);
    if let Some(undone) = world.cards.card(id).reverts {
        undo(world, undone, Some(commit));
    }
}

fn reverted(world: &mut World, commit: &CommitId, by: CommitId) {
    let landed_as = |card: &&Card| matches!(&card.state, State::Done { commit: Some(own) } if own == commit);
    let ids: Vec<CardId> = world.cards.iter().filter(landed_as).map(|card| card.id).collect();
    ids.into_iter().for_each(|id| undo(world, id, Some(by.clone())));
    restore_undone_by(world, commit);
}

/// Takes a done card off the target. If it was itself a revert, what it undid is back.
fn undo(world: &mut World, id: CardId, by: Option<CommitId>) {
    let State::Done { commit: Some(landed) } = world.cards.card(id).state.clone() else { return };
    let reverter =
        world.cards.iter().find(|card| card.reverts == Some(id) && card.state == State::Done { commit: by.clone() });
    let event = match (reverter, &by) {
        (Some(reverter), _) => format!("reverted by card {}", reverter.id),
        (_, Some(by)) => format!("reverted by {}", by.short()),
        (_, None) => format!("is no longer on its target, which has lost {}", landed.short()),
    };
    world.cards.set_state(id, State::Dropped, event);
    let card = world.cards.card_mut(id);
    card.undone = Some(Undone { landed: landed.clone(), by });
    card.started = None;
    world.forget_graph();
    restore_undone_by(world, &landed);
}

fn restore_undone_by(world: &mut World, commit: &CommitId) {
    let is_undone = |card: &&Card| card.undone.as_ref().is_some_and(|undone| undone.by.as_ref() == Some(commit));
    let ids: Vec<CardId> = world.cards.iter().filter(is_undone).map(|card| card.id).collect();
    ids.into_iter().for_each(|id| restore(world, id));
}

fn restore(world: &mut World, id: CardId) {
    let Some(Undone { landed, .. }) = world.cards.card_mut(id).undone.take() else { return };
    world.cards.set_state(id, State::Done { commit: Some(landed.clone()) }, "is on its target again");
    if let Some(undone) = world.cards.card(id).reverts {
        undo(world, undone, Some(landed));
    }
}
