//! Adds cards, and updates those that are imported again.

use std::collections::{HashMap, HashSet};

use prd_analyzer::near_duplicate;
use prd_model::{Card, CardId, Change, Error, Line, Pattern, Record, Result, State, Work};

use super::edit::{check_agent, checked, set_plan};
use super::{change, new_card};
use crate::world::World;
use crate::{Edit, Facts};

/// An imported id above this is not kept, so that ids stay small and never run out.
const LARGEST_ID: u32 = 10_000_000;

pub(super) fn add(world: &World, lines: Vec<Line>, facts: &Facts, notes: &mut Vec<String>) -> Result<Vec<Change>> {
    let keyed = lines.iter().any(|line| line.key.is_some());
    let known: HashMap<&str, &Card> =
        world.cards.iter().filter(|_| keyed).map(|card| (card.key.as_str(), card)).collect();
    let old = |line: &Line| line.key.as_deref().and_then(|key| known.get(key).copied());
    check_same_project(world, lines.iter().filter_map(|line| Some((old(line)?, line))))?;
    let mut next = world.cards.next_id().0;
    let asked = || lines.iter().filter(|line| old(line).is_none()).filter_map(|line| line.id);
    let keep_ids = asked().all(|id| (next..=LARGEST_ID).contains(&id.0));
    next = asked().filter(|_| keep_ids).max().map_or(next, |id| id.0 + 1);

    let mut ids = Vec::new();
    let mut renamed = HashMap::new();
    let mut keys = HashSet::new();
    for line in &lines {
        let id = old(line).map(|card| card.id).or(line.id.filter(|_| keep_ids)).unwrap_or_else(|| {
            next += 1;
            CardId(next - 1)
        });
        if line.id.is_some_and(|own| renamed.insert(own, id).is_some())
            || line.key.as_ref().is_some_and(|key| !keys.insert(key))
        {
            return Err(Error::new("an earlier card has the same id or key").at(&line.place));
        }
        ids.push(id);
    }
    let mut changes = Vec::new();
    for (mut line, id) in lines.into_iter().zip(ids) {
        let place = std::mem::take(&mut line.place);
        let old = old(&line);
        for after in &mut line.spec.after {
            let stored = || world.cards.find(*after).map(|card| card.id).map_err(|error| error.at(&place));
            *after = renamed.get(after).copied().map_or_else(stored, Ok)?;
        }
        let change = match old {
            Some(old) => update(world, old, line, facts),
            None => create(world, id, line, &renamed, facts).map(Some),
        };
        changes.extend(change.map_err(|error| error.at(&place))?);
    }
    if let [Change { card, .. }] = &changes[..] {
        notes.extend(remarks_on(world, card));
    }
    Ok(changes)
}

/// Most tools number each project's items from 1, so another project's would overwrite the cards of the first.
fn check_same_project<'a>(world: &World, known: impl Iterator<Item = (&'a Card, &'a Line)>) -> Result<()> {
    let mut strangers = Vec::new();
    for (card, line) in known {
        match &world.cards.work(card.id).imported {
            Some(last) if last.title != line.spec.title.trim() && last.body.trim() != line.spec.body.trim() => {
                strangers.push((card, line));
            }
            _ => return Ok(()),
        }
    }
    let [(card, line), _, ..] = strangers[..] else { return Ok(()) };
    Err(Error::new(format!(
        "these items have the ids of an earlier import, but none of its text: \"{}\" would replace card {}, \"{}\"",
        line.spec.title, card.id, card.spec.title
    ))
    .hint("to add them as another project's, import them with --project NAME"))
}

/// What a person may want to know of the one card that they have added.
fn remarks_on(world: &World, card: &Card) -> Vec<String> {
    let alike = near_duplicate(card, world.cards.iter());
    let alike = alike.map(|other| format!("card {} looks much the same: {}", other.id, other.spec.title));
    let provided = |area: &str| {
        let tags = world.cards.iter().flat_map(|other| &other.spec.tags);
        let mut areas = tags.filter_map(|tag| tag.strip_prefix("provides:"));
        areas.any(|other| Pattern::literal(other).overlaps(&Pattern::literal(area)))
    };
    let missing = card.spec.tags.iter().filter_map(|tag| tag.strip_prefix("needs:")).filter(|area| !provided(area));
    alike.into_iter().chain(missing.map(|area| format!("no card provides {area}, so it is taken to exist"))).collect()
}

fn create(world: &World, id: CardId, line: Line, renamed: &HashMap<CardId, CardId>, facts: &Facts) -> Result<Change> {
    let state = line.state();
    let Record { card: recorded, mut work, events } = line.record.unwrap_or_default();
    let fresh = new_card(world, id, checked(line.spec)?);
    // An export may come from a clone with other agents, and must still be read whole.
    if events.is_empty() {
        check_agent(world, &fresh.spec)?;
    }
    if line.key.is_some() && events.is_empty() {
        work.imported = Some(fresh.spec.clone());
    }
    let created = if recorded.created == 0 { fresh.created } else { recorded.created };
    let reverts = recorded.reverts.and_then(|id| renamed.get(&id).copied());
    let proposed_by = recorded.proposed_by.and_then(|id| renamed.get(&id).copied());
    let mut card = Card {
        id,
        proposed_by,
        key: line.key.unwrap_or(fresh.key),
        spec: fresh.spec,
        state,
        created,
        reverts,
        has_plan: false,
        ..recorded
    };
    if let Some(branch) = work.build().map(|build| &build.branch).filter(|branch| !branch.is_a_cards()) {
        return Err(Error::new(format!("the branch {branch} is not one that prd makes")));
    }
    if let prd_model::Progress::Begun(build) = &mut work.progress {
        // A card that it was built on may have another id here, or be missing.
        let here = |id: CardId| {
            renamed
                .get(&id)
                .copied()
                .ok_or_else(|| Error::new(format!("it is built on card {id}, which is not imported with it")))
        };
        for layer in &mut build.footing.layers {
            layer.card = here(layer.card)?;
        }
        build.tested.iter_mut().for_each(|layer| layer.card = id);
    }
    if let Some(plan) = line.plan {
        set_plan(world, &mut card, &mut work, plan, facts)?;
    }
    let added = change(world, card, None, "added");
    let work = Some(work).filter(|work| *work != Work::default());
    Ok(if events.is_empty() { Change { work, ..added } } else { Change { work, events, ..added } })
}

/// The user's own edits stay, unless the source has changed the same thing. A card that has begun stays as it is.
fn update(world: &World, old: &Card, line: Line, facts: &Facts) -> Result<Option<Change>> {
    if !matches!(old.state, State::Idea | State::Approved) || old.started.is_some() {
        return Ok(None);
    }
    let state = line.state();
    let mut card = old.clone();
    let before = world.cards.work(old.id).clone();
    let mut work = before.clone();
    let said = checked(line.spec)?;
    // An export of prd's own, which has events, says all that there is to say.
    let exported = line.record.as_ref().is_some_and(|record| !record.events.is_empty());
    card.spec = match work.imported.as_mut().filter(|_| !exported) {
        Some(last) => {
            let edit = Edit::between(&std::mem::replace(last, said.clone()), &said);
            checked(edit.still_to_do(&old.spec).applied_to(&old.spec)?)?
        }
        None => said,
    };
    if matches!(state, State::Approved | State::Done { .. } | State::Dropped) {
        card.state = state;
    }
    let plan = line.plan.filter(|plan| Some(plan) != work.plan.as_ref() && work.build().is_none());
    if let Some(plan) = plan {
        card.footprint = line.record.unwrap_or_default().card.footprint;
        set_plan(world, &mut card, &mut work, plan, facts)?;
    }
    let work = Some(work).filter(|work| *work != before);
    Ok((card != *old || work.is_some()).then(|| change(world, card, work, "updated by an import")))
}
