//! What the faces show. Text, JSON and the board are all drawn from these values.

use prd_backlog::text::{count, duration};
use prd_backlog::{CardId, Need, Record, Role, Size, Stage, Status, Unit};
use prd_scheduler::Blocker;
use serde::{Deserialize, Serialize};

/// A card, as `--json` prints it.
#[derive(Clone, Debug, Serialize, Deserialize)]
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
    /// Its agent's latest action.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub action: String,
    /// Dollars. Null where the agent reports none.
    pub cost: Option<f64>,
    /// When its status last changed, in milliseconds since the Unix epoch.
    pub since: u64,
}

impl CardView {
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
        let [now, doubled] = self.minutes.map(|minutes| duration((minutes * 60_000.0) as u64));
        write!(
            f,
            "all that needs no person is done in about {now} with {}, {doubled} with {}",
            count(self.jobs, "job"),
            2 * self.jobs
        )?;
        if self.samples == 0 { f.write_str(" (a guess until a card has landed)") } else { Ok(()) }
    }
}

/// One stretch of one job's time. `role` is absent in one that is still going on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Span {
    pub job: usize,
    pub card: CardId,
    pub role: Option<Role>,
    pub from: u64,
    pub to: u64,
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
    pub fn all(record: &Record, repo: &prd_git::Repo) -> Vec<TaskView> {
        let Record { card, work, .. } = record;
        let tasks: Vec<(String, Vec<String>)> = match &work.plan {
            Some(text) => {
                prd_sdd::plan::parse(text, &[], &repo.checkout).tasks.into_iter().map(|t| (t.title, t.files)).collect()
            }
            None if card.spec.lite => vec![(card.spec.title.clone(), card.spec.files.clone())],
            None => Vec::new(),
        };
        let view = |(number, (title, files))| {
            let (status, rounds) = match (work.tasks.get(number - 1), &work.stage) {
                (Some::<&prd_backlog::TaskDone>(done), _) => ("done", done.rounds),
                (_, Some(Stage { unit, round, .. })) if *unit == Unit::Task(number) => ("started", *round),
                _ if work.reviewed.is_some() => ("done", 0),
                _ => ("to do", 0),
            };
            TaskView { number, title, files, status, rounds }
        };
        (1..).zip(tasks).map(view).collect()
    }
}
