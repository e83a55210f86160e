//! Keeps the dependencies free of cycles.

use std::collections::HashSet;

use prd_analyzer::{Analysis, Cycle};
use prd_model::{CardId, Change, Error, Result, State};

use crate::world::World;

/// Refuses changes that would close a cycle of dependencies.
pub(super) fn check(world: &World, changes: &[Change]) -> Result<()> {
    let rewired = |Change { card, .. }: &&Change| match world.cards.find(card.id) {
        Ok(old) => {
            (&old.spec.after, &old.spec.tags) != (&card.spec.after, &card.spec.tags) || old.state == State::Dropped
        }
        // Nothing can come after a lone new card, unless it provides something.
        Err(_) => {
            changes.len() > 1
                || card.spec.after.contains(&card.id)
                || card.spec.tags.iter().any(|tag| tag.starts_with("provides:"))
        }
    };
    let Some(first) = changes.iter().find(rewired) else { return Ok(()) };
    let changed: HashSet<CardId> = changes.iter().map(|change| change.card.id).collect();
    let cards =
        world.cards.iter().filter(|card| !changed.contains(&card.id)).chain(changes.iter().map(|change| &change.card));
    let analysis = Analysis::new(cards.filter(|card| !matches!(card.state, State::Done { .. })), world.config());
    let Some(Cycle(cycle)) = analysis.cycle(first.card.id) else { return Ok(()) };
    let chain = cycle.iter().map(CardId::to_string).collect::<Vec<_>>().join(" -> ");
    let title =
        |id: &CardId| analysis.position(*id).map(|node| format!("\n  {id}: {}", analysis.nodes[node].card.spec.title));
    let titles: String = cycle[1..].iter().rev().filter_map(title).take(20).collect();
    let message = format!("card {} cannot come after card {}: {chain} is a cycle{titles}", cycle[0], cycle[1]);
    Err(Error::new(message).hint("remove one of these cards' prerequisites or needs: tags"))
}
