//! Starts a call of an agent.

use std::collections::BTreeSet;

use prd_model::text::{head, headline};
use prd_model::{Call, Card, CardId, Need, State, StepKind, Unit};
use prd_sdd::Due;

use super::Run;
use super::budget::{self, Reservation};
use super::dispatch::{label, wait};
use super::flights::{AgentCall, Purpose};
use super::roster::Roster;
use crate::world::World;

/// A prerequisite's plan is cut to this many bytes in a planner's prompt.
const PREREQUISITE: usize = 96 << 10;
/// An agent is told of this many other cards, which are taken from so many of the newest.
const OTHER_CARDS: usize = 15;
const NEWEST: usize = 200;

/// True if the card was blocked instead.
pub(super) fn start_agent(world: &mut World, run: &mut Run, id: CardId, due: Option<Due>) -> bool {
    let Some(orders) = world.orders(id).filter(|_| world.cards.card(id).state.takes_steps()) else { return false };
    let kind = match due {
        Some(due) => orders.step(due),
        None => world.tip(id).map(|tip| orders.plan(tip, prerequisites(world, id))),
    };
    let Some(StepKind::Ask(mut ask)) = kind else { return false };
    ask.agent = match Roster::new(world, run).choose(id, due) {
        Ok(name) => name.to_owned(),
        Err(unavailable) => {
            wait(world, run, id, due, &unavailable.cause, None);
            return false;
        }
    };
    ask.session.take_if(|session| session.agent != ask.agent);
    ask.limits = match budget::reserve(world, run, &ask) {
        Reservation::Granted(limits) => limits,
        Reservation::Later => {
            wait(world, run, id, due, "what is left of the budget is reserved", None);
            return false;
        }
        Reservation::Exhausted(reason) => {
            world.block(id, Need::Decision, reason);
            return true;
        }
    };
    let unit = due.and_then(Due::unit);
    ask.brief.first_try = run.troubles.first_try(id, unit).cloned();
    ask.brief.other_cards = other_cards(world, id);
    let job = run.flights.free_job();
    let stood_on_cards = run.stance(id).has_stood_on_cards;
    let call = Call {
        role: ask.role,
        agent: ask.agent.clone(),
        worker: None,
        prompt_bytes: 0,
        at: world.now(),
        millis: 0,
        run: run.started,
        job,
        input_tokens: None,
        output_tokens: None,
        cost: None,
        task: unit.and_then(Unit::task),
        unfinished: true,
        rework: stood_on_cards && unit == Some(Unit::Fix),
    };
    let (_, work) = world.cards.both_mut(id);
    work.calls.push(call);
    let agent = AgentCall {
        name: ask.agent.clone(),
        job,
        place: work.calls.len() - 1,
        reserved: ask.limits.dollars.unwrap_or(0.0),
        commit: ask.commit.clone(),
    };
    let label = label(world, id, due);
    run.stance(id).keeps_job_until = None;
    let flight = run.flights.start(world, due.map_or(Purpose::Plan, Purpose::Due), Some(id), StepKind::Ask(ask));
    flight.label = label;
    flight.agent = Some(agent);
    false
}

/// What a planner is told of each prerequisite that is not on the target yet.
fn prerequisites(world: &World, id: CardId) -> Vec<String> {
    let ids: BTreeSet<CardId> = world.unmet(id).map(|blocker| blocker.id).collect();
    let text = |other: CardId| {
        let spec = &world.cards.card(other).spec;
        let plan = world.cards.loaded(other).and_then(|work| work.plan.as_deref());
        format!("Card {other}, {}\n\n{}", headline(&spec.title, 200), head(plan.unwrap_or(&spec.body), PREREQUISITE))
    };
    ids.into_iter().map(text).collect()
}

/// The card's own proposals go first, since each of its calls notices the same things. They count even if dropped.
fn other_cards(world: &World, id: CardId) -> Vec<String> {
    let newest = world.cards.iter().rev().take(NEWEST).filter(|card| card.id != id);
    let (own, others): (Vec<_>, Vec<_>) = newest.partition(|card| card.proposed_by == Some(id));
    // An imported idea may be a stranger's text, which no agent reads until a person approves it.
    let is_shown = |card: &&Card| card.state.is_open() && (card.state != State::Idea || card.proposed_by.is_some());
    let open = others.into_iter().filter(is_shown);
    own.into_iter().chain(open).take(OTHER_CARDS).map(|card| headline(&card.spec.title, 100)).collect()
}
