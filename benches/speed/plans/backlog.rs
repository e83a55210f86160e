//! A backlog shaped like the latest plans of a clone, and how long each of its steps takes. None of their text is used.

use std::collections::BTreeSet;
use std::path::Path;

use fastrand::Rng;
use serde::{Deserialize, Serialize};

use crate::fixture::Fixture;

const PLANS: usize = 8;
pub const PAST_CHANGES: usize = 5;
pub const TEST_MINUTES: f64 = 1.0;
/// A review of a repair, or of the last fix.
pub const SHORT_REVIEW_MINUTES: f64 = 1.0;
const REJECTED: f64 = 0.3;
/// The share of a task's files that its plan names.
const LISTED: f64 = 0.82;
/// Each file gets one of these as the chance that two changes to it collide.
const COLLISION_RATES: [f64; 7] = [0.0, 0.0, 0.0, 0.1, 0.3, 0.5, 0.9];

#[derive(Serialize, Deserialize)]
pub struct Backlog {
    pub cards: Vec<Card>,
    /// For each line of each file, the changes that write it. A line with two is a collision.
    pub lines: Vec<Vec<Vec<String>>>,
}

#[derive(Serialize, Deserialize)]
pub struct Card {
    pub after: Vec<usize>,
    pub tasks: Vec<Task>,
    pub fails_final_review: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Task {
    pub name: String,
    pub minutes: f64,
    pub files: Vec<usize>,
    pub listed: Vec<usize>,
    pub after: Vec<usize>,
    pub is_flawed: bool,
    /// Its fix changes an interface, and so breaks what has been built on it.
    pub fix_breaks: bool,
}

pub fn path(file: usize) -> String {
    format!("src/file-{file}.txt")
}

pub fn repair_minutes(files: usize) -> f64 {
    2.0 + 2.0 * files as f64
}

impl Card {
    pub fn planning_minutes(&self) -> f64 {
        3.0 + 0.7 * self.tasks.len() as f64
    }

    pub fn final_review_minutes(&self) -> f64 {
        2.0 + 0.3 * self.tasks.len() as f64
    }

    /// A fix takes half as long as its task, a review half, and a second review a quarter.
    pub fn agent_minutes(&self) -> f64 {
        let tasks: f64 = self.tasks.iter().map(|task| task.minutes * if task.is_flawed { 2.25 } else { 1.5 }).sum();
        let last_fix = self.tasks.last().filter(|_| self.fails_final_review);
        self.planning_minutes()
            + tasks
            + self.final_review_minutes()
            + last_fix.map_or(0.0, |task| task.minutes / 2.0 + SHORT_REVIEW_MINUTES)
    }

    pub fn serial_minutes(&self) -> f64 {
        let fixes = self.tasks.iter().filter(|task| task.is_flawed).count() + usize::from(self.fails_final_review);
        self.agent_minutes() + (self.tasks.len() + fixes + 1) as f64 * TEST_MINUTES
    }
}

impl Backlog {
    /// A task depends on the earlier ones that first wrote a file which it mentions, or with which it shares one. A plan
    /// depends on the earlier ones that create a file which it mentions.
    pub fn of_clone(clone: &str) -> Backlog {
        let plans = latest_plans(clone);
        let paths: BTreeSet<&String> = plans.iter().flat_map(|plan| &plan.tasks).flat_map(|task| &task.files).collect();
        let number = |path: &String| paths.iter().position(|known| *known == path).expect("it was collected");
        let mut rng = Rng::with_seed(1);
        let mut cards = Vec::new();
        for (place, plan) in plans.iter().enumerate() {
            let mut tasks = Vec::new();
            for (index, task) in plan.tasks.iter().enumerate() {
                let files: Vec<usize> = task.files.iter().map(number).collect();
                let needs = |earlier: &usize| {
                    let earlier = &plan.tasks[*earlier];
                    earlier.files.iter().any(|file| task.files.contains(file) || task.text.contains(file))
                        || uses_definition(task, earlier)
                };
                tasks.push(Task {
                    name: format!("c{}t{}", place + 1, index + 1),
                    minutes: 2.0 + (task.text.lines().count() as f64).sqrt() / 6.0,
                    listed: files.iter().copied().filter(|_| rng.f64() < LISTED).collect(),
                    files,
                    after: (0..index).filter(needs).collect(),
                    is_flawed: rng.f64() < REJECTED,
                    fix_breaks: rng.u8(..3) == 0,
                });
            }
            let mentions = |file: &String| plan.tasks.iter().any(|task| task.text.contains(file));
            let after = (0..place).filter(|earlier| created(&plans[*earlier]).any(mentions)).collect();
            cards.push(Card { after, tasks, fails_final_review: rng.f64() < REJECTED });
        }
        let lines = (0..paths.len()).map(|file| lines_of(file, &cards, &mut rng)).collect();
        Backlog { cards, lines }
    }

    pub fn tasks(&self) -> impl Iterator<Item = &Task> {
        self.cards.iter().flat_map(|card| &card.tasks)
    }

    pub fn agent_minutes(&self) -> f64 {
        self.cards.iter().map(Card::agent_minutes).sum()
    }

    pub fn serial_minutes(&self) -> f64 {
        self.cards.iter().map(Card::serial_minutes).sum()
    }

    /// A file after this many past changes and these tasks.
    pub fn text(&self, file: usize, past: usize, written: &BTreeSet<String>) -> String {
        let is_made =
            |change: &&String| written.contains(*change) || change.parse().is_ok_and(|number: usize| number < past);
        let line = |(number, changes): (usize, &Vec<String>)| {
            let made: Vec<&String> = changes.iter().filter(is_made).collect();
            format!("a{number}\nb{number}\n{number} {made:?}\nc{number}\n")
        };
        self.lines[file].iter().enumerate().map(line).collect()
    }

    /// The files in which two cards write one line.
    pub fn collisions(&self, a: usize, b: usize) -> Vec<usize> {
        let writes =
            |card: usize, line: &Vec<String>| self.cards[card].tasks.iter().any(|task| line.contains(&task.name));
        (0..self.lines.len())
            .filter(|file| self.lines[*file].iter().any(|line| writes(a, line) && writes(b, line)))
            .collect()
    }
}

/// The last Markdown files, by name, in any folder called `plans`, that have several tasks and name their files.
fn latest_plans(clone: &str) -> Vec<prd_sdd::plan::Plan> {
    let fx = Fixture::empty("repo");
    let clone = std::fs::canonicalize(clone).expect("the clone exists");
    fx.sh(&format!("git clone -q --bare --shared '{}' .", clone.display()));
    let tree: Vec<String> =
        fx.sh("git -c core.quotePath=false ls-tree -r --name-only HEAD").lines().map(String::from).collect();
    let mut names: Vec<&String> = tree.iter().filter(|path| path.contains("plans/") && path.ends_with(".md")).collect();
    names.sort_by_key(|path| Path::new(*path).file_name());
    let read = |path: &String| {
        let text = crate::fixture::Ran::of(fx.command("git").args(["show", &format!("HEAD:{path}")])).out;
        prd_sdd::plan::parse(&text, &tree, &fx.repo)
    };
    let mut plans: Vec<_> = names
        .into_iter()
        .rev()
        .map(read)
        .filter(|plan| plan.tasks.len() > 2 && !plan.files.is_empty())
        .take(PLANS)
        .collect();
    assert!(!plans.is_empty(), "{} has no plans", clone.display());
    plans.reverse();
    plans
}

fn created(plan: &prd_sdd::plan::Plan) -> impl Iterator<Item = &String> {
    let lines = plan.tasks.iter().flat_map(|task| task.text.lines()).filter(|line| line.contains("Create"));
    plan.files.iter().filter(move |file| lines.clone().any(|line| line.contains(*file)))
}

/// Whether a task's text has a name, too long to be a common word, that the code in an earlier task defines.
fn uses_definition(task: &prd_sdd::plan::Task, earlier: &prd_sdd::plan::Task) -> bool {
    let words: Vec<&str> = earlier.text.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
    let defines =
        |word: &str| ["fn", "def", "func", "function", "class", "struct", "enum", "interface", "trait"].contains(&word);
    words.windows(2).any(|pair| defines(pair[0]) && pair[1].len() >= 8 && task.text.contains(pair[1]))
}

/// Each change has a line of its own in the file, and two that collide have one more in common.
fn lines_of(file: usize, cards: &[Card], rng: &mut Rng) -> Vec<Vec<String>> {
    let rate = COLLISION_RATES[rng.usize(..COLLISION_RATES.len())];
    let past: Vec<Vec<String>> = (0..PAST_CHANGES).map(|change| vec![change.to_string()]).collect();
    let writers = |card: &Card| {
        card.tasks.iter().filter(|task| task.files.contains(&file)).map(|task| task.name.clone()).collect()
    };
    let future: Vec<Vec<String>> = cards.iter().map(writers).filter(|tasks: &Vec<String>| !tasks.is_empty()).collect();
    let mut lines: Vec<Vec<String>> = past.iter().chain(&future).flatten().map(|change| vec![change.clone()]).collect();
    for group in [past, future] {
        for (place, one) in group.iter().enumerate() {
            for other in &group[..place] {
                if rng.f64() < rate {
                    lines.push([one, other].into_iter().filter_map(|changes| rng.choice(changes).cloned()).collect());
                }
            }
        }
    }
    lines
}
