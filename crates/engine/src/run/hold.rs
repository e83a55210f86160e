//! Which cards a person must see before they land.

use prd_model::CardId;
use prd_model::text::some;

use crate::world::World;

pub(crate) fn hold(world: &World, id: CardId) -> Option<String> {
    let card = world.cards.card(id);
    let passage = &world.build(id)?.passage;
    let is_guarded = |path: &&String| world.setting.guarded.iter().any(|guard| guard.covers(&path.to_lowercase()));
    let is_unseen =
        |path: &&String| passage.clearance.as_ref().is_none_or(|clearance| clearance.written_since.contains(*path));
    let guarded = some(card.footprint.observed.iter().filter(is_unseen).filter(is_guarded), 5);
    let mut reasons = passage.holds.clone();
    if !guarded.is_empty() {
        reasons.push(format!("it changes {guarded}"));
    }
    if passage.clearance.is_none() {
        reasons.extend(
            card.spec
                .hold
                .then_some("it was added with --hold")
                .or(world.config().holds_every_card())
                .map(str::to_owned),
        );
    }
    (!reasons.is_empty()).then(|| reasons.join("; "))
}
