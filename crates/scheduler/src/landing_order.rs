//! The order in which to land cards so that the fewest need a repair.

use prd_model::{CardId, Conflict, ConflictKind};

/// With more cards than this in conflict, the search takes the most promising card instead of trying each.
const EXACT: usize = 24;

/// The cards that land without a repair if they go first, and then the rest.
///
/// A card needs a repair if it conflicts with the target or with any card before it, so the first group is a
/// largest set without a conflict inside it. A clash of symbols is only a warning, and does not count.
pub fn landing_order(cards: &[CardId], conflicts: &[Conflict]) -> (Vec<CardId>, Vec<CardId>) {
    let real = conflicts.iter().filter(|conflict| conflict.kind != ConflictKind::Symbol);
    let pairs: std::collections::HashSet<_> = real
        .flat_map(|c| [(c.cards[0], c.cards[c.cards.len() - 1]), (c.cards[c.cards.len() - 1], c.cards[0])])
        .collect();
    let meet = |a: CardId, b: CardId| pairs.contains(&(a, b));
    let first = largest(cards.iter().copied().filter(|&card| !meet(card, card)).collect(), &meet);
    cards.iter().partition(|card| first.contains(card))
}

fn largest(cards: Vec<CardId>, meet: &impl Fn(CardId, CardId) -> bool) -> Vec<CardId> {
    let around = |card: CardId| cards.iter().copied().filter(move |&other| meet(card, other));
    let Some(quietest) = cards.iter().copied().min_by_key(|&card| around(card).count()) else { return Vec::new() };
    // Some largest set holds this card or one of its rivals. With at most one rival, it may as well be this card.
    let search = cards.len() <= EXACT && around(quietest).count() > 1;
    let with = |card: CardId| {
        let mut set =
            largest(cards.iter().copied().filter(|&other| other != card && !meet(card, other)).collect(), meet);
        set.push(card);
        set
    };
    around(quietest).filter(|_| search).chain([quietest]).map(with).max_by_key(Vec::len).unwrap_or_default()
}

#[test]
fn the_card_in_the_middle_of_the_conflicts_goes_last() {
    let conflict = |cards: &[u32]| Conflict::new(cards.iter().copied().map(CardId).collect(), ConflictKind::Text, "a");
    let order = landing_order(&[1, 2, 3, 4].map(CardId), &[conflict(&[1, 2]), conflict(&[1, 3]), conflict(&[4])]);
    assert_eq!(order, (vec![CardId(2), CardId(3)], vec![CardId(1), CardId(4)]));
}
