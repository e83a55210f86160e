//! A requirement card: the small record that every command reads. Its run is recorded apart, in [`crate::Work`].

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;
use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{Spec, State};

/// A small integer that is never reused.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct CardId(pub u32);

impl fmt::Display for CardId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

impl FromStr for CardId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.trim().trim_start_matches('#').parse().map(CardId).map_err(|_| "a card's id is a number, such as 4")
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Card {
    pub id: CardId,
    /// Names the card across backlogs, so that importing it again updates it.
    pub key: String,
    pub spec: Spec,
    pub state: State,
    pub created: u64,
    /// When the state last changed.
    pub changed: u64,
    /// How many cards had landed when this one was approved. The scheduler ages cards by it.
    pub approved_after: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub footprint: Footprint,
    #[serde(skip_serializing_if = "is_default")]
    pub has_plan: bool,
    /// When building first began. Of two running cards that collide, the later one yields.
    #[serde(skip_serializing_if = "is_default")]
    pub started: Option<u64>,
    /// Grows each time a person sends the card on again, which renews its rounds and its budget.
    #[serde(skip_serializing_if = "is_default")]
    pub attempt: u32,
    /// Answers and comments from people, oldest first.
    #[serde(skip_serializing_if = "is_default")]
    pub notes: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub reverts: Option<CardId>,
    /// Where its run stands, such as "task 2/5, review, round 1".
    #[serde(skip_serializing_if = "is_default")]
    pub step: String,
    /// Dollars, where the agent reports them.
    #[serde(skip_serializing_if = "is_default")]
    pub cost: Option<f64>,
    /// Milliseconds for which it has held a job.
    #[serde(skip_serializing_if = "is_default")]
    pub worked: u64,
}

/// What is known of the paths that a card writes, beyond those declared in its [`Spec`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Footprint {
    /// A hint from the card's text. It orders cards and never holds one up.
    pub guessed: Vec<String>,
    pub planned: Vec<String>,
    pub observed: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub planned_lines: Lines,
    #[serde(skip_serializing_if = "is_default")]
    pub observed_lines: Lines,
}

/// Ranges of lines by file, from 1 and with their end.
pub type Lines = BTreeMap<String, Vec<(u32, u32)>>;

impl Card {
    pub fn new(id: CardId, spec: Spec) -> Self {
        Card { id, key: uuid::Uuid::new_v4().simple().to_string(), spec, created: now(), ..Card::default() }
    }

    /// The paths, folders and globs that the card holds: declared, planned and observed.
    pub fn files(&self) -> Vec<String> {
        let all = self.spec.files.iter().chain(&self.footprint.planned).chain(&self.footprint.observed);
        all.collect::<BTreeSet<_>>().into_iter().cloned().collect()
    }

    pub fn needs_plan(&self) -> bool {
        !self.spec.lite && !self.has_plan
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub at: u64,
    pub text: String,
}

/// Milliseconds since the Unix epoch, the unit of every stored time.
pub fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_millis() as u64)
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
