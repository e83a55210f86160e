//! A requirement card: the small record that every command reads. Its run is recorded apart, in [`Work`].

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{BranchName, CardId, CommitId, Revision, Spec, State, TaskNumber, Work, is_default};

/// Times are milliseconds since the Unix epoch.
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
    /// The requirement has changed since building began, so a planner is to say what remains to be done.
    #[serde(skip_serializing_if = "is_default")]
    pub is_plan_stale: bool,
    /// When building first began.
    #[serde(skip_serializing_if = "is_default")]
    pub started: Option<u64>,
    /// The branch that it lands on, or has landed on. It has none until it begins.
    #[serde(skip_serializing_if = "is_default")]
    pub target: Option<BranchName>,
    /// A person has asked that it wait for no file or tag.
    #[serde(skip_serializing_if = "is_default")]
    pub forced: bool,
    /// Answers and comments from people, oldest first.
    #[serde(skip_serializing_if = "is_default")]
    pub notes: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub reverts: Option<CardId>,
    /// The card whose agent had this idea.
    #[serde(skip_serializing_if = "is_default")]
    pub proposed_by: Option<CardId>,
    /// Set in a card that is dropped because its landing was undone.
    #[serde(skip_serializing_if = "is_default")]
    pub undone: Option<Undone>,
    /// Where its run stands, such as "task 2/5, review, round 1".
    #[serde(skip_serializing_if = "is_default")]
    pub step: String,
    /// Dollars, where the agent reports them.
    #[serde(skip_serializing_if = "is_default")]
    pub cost: Option<f64>,
    /// Milliseconds of its agents.
    #[serde(skip_serializing_if = "is_default")]
    pub worked: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Undone {
    pub landed: CommitId,
    /// The commit that reverts it. There is none if the target was reset.
    pub by: Option<CommitId>,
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
    /// The plan's tasks, until the card has landed.
    #[serde(skip_serializing_if = "is_default")]
    pub tasks: Vec<TaskOutline>,
}

/// As much of a task as scheduling needs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TaskOutline {
    pub files: Vec<String>,
    /// The tasks that must be written first. They form no cycle.
    pub after: Vec<TaskNumber>,
}

/// Ranges of lines by file, from 1 and with their end.
pub type Lines = BTreeMap<String, Vec<(u32, u32)>>;

/// What a commit changes against a card's footing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Observed {
    pub files: Vec<String>,
    pub lines: Lines,
}

impl Card {
    /// The paths, folders and globs that the card holds: declared, planned and observed.
    pub fn files(&self) -> Vec<String> {
        let all = self.spec.files.iter().chain(&self.footprint.planned).chain(&self.footprint.observed);
        all.collect::<BTreeSet<_>>().into_iter().cloned().collect()
    }

    pub fn needs_plan(&self) -> bool {
        !self.spec.lite && !self.has_plan
    }

    pub fn revision(&self) -> Revision {
        Revision(self.notes.len())
    }
}

/// One line of a card's history.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub at: u64,
    pub text: String,
}

/// The new content of one card, for the store.
#[derive(Clone, Debug)]
pub struct Change {
    pub card: Card,
    /// Absent where it is as it was.
    pub work: Option<Work>,
    pub events: Vec<Entry>,
}
