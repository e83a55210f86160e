//! One entry of a conflict report, as it is stored with a card and printed as JSON.

use serde::{Deserialize, Serialize};

use crate::CardId;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Conflict {
    /// Two cards, or one card against the target.
    pub cards: Vec<CardId>,
    pub kind: ConflictKind,
    pub path: String,
    /// What happened, in words.
    pub detail: String,
    #[serde(default)]
    pub hunks: Vec<Hunk>,
    /// An agent was sent to repair it.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub repaired: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ConflictKind {
    Text,
    Symbol,
    Test,
}

/// Lines that two sides changed differently.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Hunk {
    /// Where the first side's lines start in the merged file, from 1.
    pub line: usize,
    pub function: Option<String>,
    pub base: String,
    /// The first card's lines, then the second card's or the target's.
    pub sides: [String; 2],
}

impl Conflict {
    pub fn new(cards: Vec<CardId>, kind: ConflictKind, path: &str) -> Self {
        Conflict { cards, kind, path: path.to_owned(), detail: String::new(), hunks: Vec::new(), repaired: false }
    }

    /// The cards merge cleanly, and the tests then fail with this output.
    pub fn of_tests(mut cards: Vec<CardId>, output: &str) -> Self {
        cards.sort();
        let detail = format!("the merge is clean, but the tests fail on it\n{}", crate::text::tail(output, 2000));
        Conflict { detail, ..Conflict::new(cards, ConflictKind::Test, "") }
    }

    /// "card 2" and "card 4", or "card 2" and "the target".
    pub fn names(&self) -> [String; 2] {
        [0, 1].map(|side| self.cards.get(side).map_or("the target".into(), |id| format!("card {id}")))
    }
}
