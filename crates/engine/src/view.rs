//! What the faces show. Text, JSON and the board are all drawn from these values.

use prd_model::text::{count, duration};
use prd_model::{CardId, Need, Phase, Record, Role, Size, Status, TaskNumber, Unit, WorkerView};
use prd_scheduler::{Blocker, Why};
use serde::{Deserialize, Serialize};

/// A card, as `--json` prints it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CardView {
    pub id: CardId,
    pub title: String,
    pub body: String,
    pub status: Status,
    /// Declared, planned and observed.
    pub files: Vec<String>,
    pub tags: Vec<String>,
    pub labels: Vec<String>,
    pub after: Vec<CardId>,
    pub priority: u8,
    pub size: Size,
    pub lite: bool,
    pub blockers: Vec<Blocker>,
    /// The cards that have not landed on whose work it is built.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub built_on: Vec<CardId>,
    /// Each of its steps that is under way.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<String>,
    /// It is on its way to the target, and waits for no person, not even through another card.
    #[serde(default, rename = "moving", skip_serializing_if = "std::ops::Not::not")]
    pub is_moving: bool,
    /// Files that it will probably change too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub guesses: Vec<String>,
    /// The cards with which it shares files at an accepted risk.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shares: Vec<Blocker>,
    /// Why it stands where it does, in words.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// What a person can do about it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub hint: String,
    /// Set when it waits for a person.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub need: Option<Need>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pull_request: Option<String>,
    /// The card whose agent had this idea.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proposed_by: Option<CardId>,
    /// Its agent's latest action.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub action: String,
    /// Dollars. Null where the agent reports none.
    pub cost: Option<f64>,
    /// When its status last changed, in milliseconds since the Unix epoch.
    pub since: u64,
}

impl CardView {
    /// The cards that come before this one: those that it is built on, or else those that it waits for.
    pub fn edges(&self) -> impl Iterator<Item = (CardId, Why)> {
        let why = |other: &CardId| if self.after.contains(other) { Why::After } else { Why::File };
        // Two cards under way may each wait for a task of the other, which would be no tree.
        let waits = self.blockers.iter().filter(|blocker| self.status != Status::Running || !blocker.why.is_overlap());
        let waits =
            waits.filter(|blocker| !self.built_on.contains(&blocker.id)).map(|blocker| (blocker.id, blocker.why));
        self.built_on.iter().map(move |other| (*other, why(other))).chain(waits)
    }

    /// Whether it has one of the statuses, if any is given, and all of the labels.
    pub fn matches(&self, statuses: &[Status], labels: &[String]) -> bool {
        (statuses.is_empty() || statuses.contains(&self.status))
            && labels.iter().all(|label| self.labels.contains(label))
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RunView {
    pub pid: u32,
    pub checkout: String,
    pub target: String,
    pub started: u64,
    pub jobs: usize,
    pub busy: usize,
    pub spent: Option<f64>,
    /// Why no new work starts.
    pub pause: Option<String>,
    /// A person asked for a pause.
    #[serde(default)]
    pub paused: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub workers: Vec<WorkerView>,
}

/// Minutes until the approved cards are done, with `jobs` and with twice as many.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Forecast {
    pub jobs: usize,
    pub minutes: [f64; 2],
    /// How many landed cards the pace comes from.
    pub samples: usize,
}

impl std::fmt::Display for Forecast {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let [now, doubled] = self.minutes.map(|minutes| duration(minutes.ceil() as u64 * 60_000));
        write!(f, "all that needs no person is done in about {now} with {}", count(self.jobs, "job"))?;
        if doubled != now {
            write!(f, ", {doubled} with {}", 2 * self.jobs)?;
        }
        // The first cards to land are the quick ones.
        if self.samples < 2 * self.jobs { f.write_str(" (a guess until more cards have landed)") } else { Ok(()) }
    }
}

/// One agent call.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CallTime {
    pub job: usize,
    pub card: CardId,
    pub task: Option<TaskNumber>,
    pub role: Role,
    pub from: u64,
    pub to: u64,
}

/// How a run ended.
#[derive(Debug)]
pub struct Summary {
    pub landed: usize,
    pub spent: Option<f64>,
    pub started: u64,
    pub millis: u64,
    pub interrupted: bool,
    /// Why approved cards were not started.
    pub pause: Option<String>,
    /// The approved cards that have not landed.
    pub left: Vec<CardView>,
    pub ideas: usize,
}

#[derive(Clone, Debug, Serialize)]
pub struct TaskView {
    pub number: usize,
    pub title: String,
    pub files: Vec<String>,
    /// "done", "started" or "to do".
    pub status: &'static str,
    pub rounds: u32,
}

impl TaskView {
    /// The tasks of a card's plan. A lite card is its own single task.
    pub fn all(record: &Record, root: &std::path::Path) -> Vec<TaskView> {
        let Record { card, work, .. } = record;
        let tasks: Vec<(String, Vec<String>)> = match &work.plan {
            Some(text) => prd_sdd::plan::parse(text, &[], root).tasks.into_iter().map(|t| (t.title, t.files)).collect(),
            None if card.spec.lite => vec![(card.spec.title.clone(), card.spec.files.clone())],
            None => Vec::new(),
        };
        let build = work.build();
        let view = |(number, (title, files))| {
            let piece = build.and_then(|build| build.piece(Unit::Task(TaskNumber(number))));
            let is_called = work.calls.iter().any(|call| call.task == Some(TaskNumber(number)));
            let status = match piece.map(|piece| &piece.phase) {
                Some(Phase::Passed) => "done",
                Some(phase) if is_called || *phase != Phase::UNWRITTEN => "started",
                _ if build.is_some_and(|build| build.judgement.passed.is_some()) => "done",
                _ => "to do",
            };
            let rounds = piece.map_or(0, |piece| piece.round);
            TaskView { number, title, files, status, rounds }
        };
        (1..).zip(tasks).map(view).collect()
    }
}
