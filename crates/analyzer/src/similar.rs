//! Notices a card that says nearly what another one says.

use prd_model::{Card, State};

/// The other card whose title shares the most words with this one's, if that is at least two in three.
pub fn near_duplicate<'a>(card: &Card, others: impl Iterator<Item = &'a Card>) -> Option<&'a Card> {
    let own: Vec<&str> = words(&card.spec.title).collect();
    let likeness = |other: &Card| {
        let mut shared = 0;
        let mut all = 0;
        for word in words(&other.spec.title) {
            shared += usize::from(own.iter().any(|mine| mine.eq_ignore_ascii_case(word)));
            all += 1;
        }
        100 * shared.min(own.len()) / (own.len() + all - shared).max(1)
    };
    let others = others.filter(|other| other.id != card.id && other.state != State::Dropped);
    let alike = others.map(|other| (likeness(other), other)).filter(|(likeness, _)| *likeness >= 66);
    alike.max_by_key(|(likeness, _)| *likeness).map(|(_, other)| other)
}

fn words(title: &str) -> impl Iterator<Item = &str> {
    let words = title.split(|c: char| !c.is_alphanumeric()).map(|word| word.trim_end_matches('s'));
    words.filter(|word| !["", "a", "an", "the", "to", "for", "of"].contains(word))
}
