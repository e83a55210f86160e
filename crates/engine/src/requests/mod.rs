//! Turns a request into changes to cards, all or none. A run notices the changes, and acts on them.

mod act;
mod add;
mod cycle;
mod edit;
mod reimport;
mod steer;

use prd_analyzer::near_duplicate;
use prd_model::text::some;
use prd_model::{Card, CardId, Change, Config, Entry, Error, Line, Result, Spec, State, TaskOutline, Work};

use crate::cards::Cards;
use crate::explain::Explainer;
use crate::run::Run;
use crate::world::World;
use crate::{Action, Effect, Facts, Request, Response};

/// The timeline looks at this many of the most recently changed cards.
const RECENT: usize = 300;

#[derive(Default)]
pub(crate) struct Applied {
    pub ids: Vec<CardId>,
    pub unchanged: Vec<CardId>,
    pub notes: Vec<String>,
}

pub(crate) fn apply(world: &mut World, mut run: Option<&mut Run>, request: Request, facts: &Facts) -> Result<Applied> {
    let mut notes = Vec::new();
    let mut done = None;
    let changes = match request {
        Request::Add { lines, .. } => add::add(world, lines, facts, &mut notes)?,
        Request::Edit { id, edit } => {
            let change = edit::edit(world, id, &edit, facts)?;
            notes.extend(edit::plan_doubt(world, &change));
            vec![change]
        }
        Request::Pause(_) | Request::Jobs(_) => {
            run.ok_or_else(|| Error::new("no run is up").hint("start one with prd run"))?.steer(world, &request);
            return Ok(Applied::default());
        }
        request => {
            let Some((ids, action)) = acted_on(&world.cards, &request) else { return Ok(Applied::default()) };
            let explainer = Explainer { world, run: run.as_deref() };
            let changes =
                ids.iter().map(|&id| act::act(&explainer, id, &action, facts, &mut notes)).collect::<Result<_>>()?;
            if matches!(request, Request::ActOnAll(Action::Approve)) {
                notes.extend(left_proposals(&world.cards));
            }
            done = Some(action);
            changes
        }
    };
    cycle::check(world, &changes)?;
    let ids: Vec<CardId> = changes.iter().map(|change| change.card.id).collect();
    let unchanged = changes.iter().filter(|change| change.events.is_empty()).map(|change| change.card.id).collect();
    for change in changes.into_iter().filter(|change| !change.events.is_empty()) {
        if let (Some(Action::Revert), Some(build)) = (&done, change.work.as_ref().and_then(Work::begun)) {
            world.effects.push(Effect::MoveBranch {
                card: change.card.id,
                branch: build.branch.clone(),
                head: build.head.clone(),
            });
        }
        let id = change.card.id;
        let is_steered = steer::is_steered(world, &change);
        world.cards.put(change);
        if let Some(run) = run.as_deref_mut().filter(|_| is_steered) {
            run.steered(world, id);
        }
    }
    world.forget_graph();
    if let (Some(run), Some(action)) = (&mut run, done) {
        run.acted(world, &action, &ids);
    }
    Ok(Applied { ids, unchanged, notes })
}

pub(crate) fn preview(explainer: &Explainer, lines: Vec<Line>, facts: &Facts) -> Result<Response> {
    let mut notes = Vec::new();
    let changes = add::add(explainer.world, lines, facts, &mut notes)?;
    cycle::check(explainer.world, &changes)?;
    Ok(Response {
        cards: changes.iter().map(|change| explainer.view(&change.card)).collect(),
        notes,
        ..Response::default()
    })
}

/// Adds the cards that an agent has proposed. One that fails the checks is not worth stopping a card for.
pub(crate) fn propose(world: &mut World, by: CardId, ideas: Vec<Spec>) {
    for mut spec in ideas {
        // Each review of a card meets the same older bug.
        let proposed = Card { id: world.cards.next_id(), spec: spec.clone(), ..Card::default() };
        let is_known = |card: &Card| card.spec.title.eq_ignore_ascii_case(spec.title.trim());
        if world.cards.iter().any(is_known) || near_duplicate(&proposed, world.cards.iter()).is_some() {
            continue;
        }
        spec.body = format!("{}\n\nProposed by the agent of card {by}.", spec.body);
        let changes = add::add(world, vec![Line { spec, ..Line::default() }], &Facts::default(), &mut Vec::new());
        for mut change in changes.into_iter().flatten() {
            change.card.proposed_by = Some(by);
            world.cards.put(change);
        }
    }
}

/// Agents add ideas while nobody looks, so each needs an approval of its own.
fn left_proposals(cards: &Cards) -> Option<String> {
    let proposed = cards.iter().filter(|card| card.state == State::Idea && card.proposed_by.is_some());
    let ids = some(proposed.map(|card| card.id), 20);
    (!ids.is_empty()).then(|| format!("left to approve by id, since agents proposed them: {ids}"))
}

fn acted_on(cards: &Cards, request: &Request) -> Option<(Vec<CardId>, Action)> {
    let (mut ids, action) = match request {
        Request::Act { ids, action } => (ids.clone(), action),
        Request::ActOnAll(action) => {
            (cards.iter().filter(|card| act::is_one_of_all(card, action)).map(|card| card.id).collect(), action)
        }
        _ => return None,
    };
    ids.sort();
    ids.dedup();
    Some((ids, action.clone()))
}

pub(crate) fn to_merge(cards: &Cards, request: &Request) -> Vec<CardId> {
    acted_on(cards, request)
        .filter(|(_, action)| matches!(action, Action::Merge))
        .map(|(ids, _)| ids)
        .unwrap_or_default()
}

/// The cards whose work a request reads.
pub(crate) fn named(cards: &Cards, request: &Request) -> Vec<CardId> {
    match request {
        Request::Edit { id, .. } => vec![*id],
        Request::Add { lines, .. } => reimport::candidates(cards, lines).map(|card| card.id).collect(),
        Request::Timeline => {
            let mut recent: Vec<&Card> = cards.iter().filter(|card| card.worked > 0).collect();
            recent.sort_by_key(|card| std::cmp::Reverse(card.changed));
            recent.iter().take(RECENT).map(|card| card.id).collect()
        }
        request => acted_on(cards, request).map(|(ids, _)| ids).unwrap_or_default(),
    }
}

/// The outline of a plan whose paths need no placing in the repository.
pub(crate) fn outline_of(plan: &str, config: &Config) -> Vec<TaskOutline> {
    prd_sdd::outline(&prd_sdd::plan::parse(plan, &[], "/".as_ref()), &config.append_only)
}

fn change(world: &World, card: Card, work: Option<Work>, event: impl Into<String>) -> Change {
    Change { card, work, events: vec![Entry { at: world.now(), text: event.into() }] }
}

fn new_card(world: &World, id: CardId, spec: Spec) -> Card {
    let key = format!("{:032x}", world.setting.entropy ^ u128::from(id.0));
    Card { id, key, spec, state: State::Idea, created: world.now(), ..Card::default() }
}
