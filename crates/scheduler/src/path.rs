//! The longest path from each task to the end of the backlog. Lengths are counted in the writing of one task.

use std::collections::HashMap;

use prd_analyzer::Analysis;
use prd_model::{Card, CardId, TaskNumber, TaskOutline};

const REVIEW: f64 = 0.5;
const PLAN: f64 = 2.0;
/// From the last write of a planned card to its landing: tests, a review, the final review and tests again.
const CLOSING: f64 = 2.5;
/// Each task lengthens the final review, and adds to the chance of a last fix.
const CLOSING_A_TASK: f64 = 0.1;
/// All the calls of one task: its writing, its review, and on average some of a fix round.
const TASK: f64 = 1.8;
/// The tasks that a card is taken to have until it is planned.
const UNPLANNED_TASKS: f64 = 7.0;
/// The chain of tasks that a card is taken to have until it is planned.
const UNPLANNED: f64 = 4.0;
/// How far the review of a task moves up among the steps while jobs are scarce, and how far down afterwards.
const EARLY_REVIEW: f64 = 3.0;
const LATE_REVIEW: f64 = 1.5;

/// The two things that bound how soon the unwritten tasks can land.
#[derive(Clone, Copy, Default)]
pub struct Horizon {
    longest_path: f64,
    work_a_job: f64,
}

impl Horizon {
    pub fn length(self) -> f64 {
        self.longest_path.max(self.work_a_job)
    }

    /// What is added to the path of a task's review. While jobs are scarce, a flaw should be found before more is built
    /// on it. Once the longest path is the bound, reviews are kept for the jobs that it leaves idle.
    pub fn review_lead(self) -> f64 {
        if self.work_a_job > self.longest_path { EARLY_REVIEW } else { -LATE_REVIEW }
    }
}

#[derive(Default)]
pub struct Paths {
    /// The longest chain of cards that wait for each card to be written.
    beyond: HashMap<CardId, f64>,
    /// The priority of the most urgent card that waits for each card.
    urgency: HashMap<CardId, u8>,
}

impl Paths {
    pub fn new(analysis: &Analysis) -> Self {
        let mut beyond = vec![0.0_f64; analysis.nodes.len()];
        let mut urgency = HashMap::<CardId, u8>::new();
        for node in analysis.dependants_first() {
            let card = analysis.nodes[node].card;
            let own = if card.needs_plan() {
                UNPLANNED
            } else {
                chains(&card.footprint.tasks).into_iter().fold(1.0, f64::max)
            };
            let path = own + beyond[node];
            let priority = urgency.get(&card.id).map_or(card.spec.priority, |others| card.spec.priority.min(*others));
            for (prerequisite, _) in analysis.prerequisites(node) {
                beyond[prerequisite] = beyond[prerequisite].max(path);
                let known = urgency.entry(analysis.nodes[prerequisite].card.id).or_insert(priority);
                *known = priority.min(*known);
            }
        }
        Paths {
            urgency,
            beyond: analysis
                .nodes
                .iter()
                .map(|node| node.card.id)
                .zip(beyond)
                .filter(|(_, path)| *path > 0.0)
                .collect(),
        }
    }

    fn beyond(&self, card: CardId) -> f64 {
        self.beyond.get(&card).copied().unwrap_or(0.0)
    }

    pub fn priority(&self, card: &Card) -> u8 {
        self.urgency.get(&card.id).map_or(card.spec.priority, |others| card.spec.priority.min(*others))
    }

    /// From the first task of a planned card.
    pub fn card(&self, card: &Card) -> f64 {
        chains(&card.footprint.tasks).into_iter().fold(1.0, f64::max) + self.beyond(card.id) + CLOSING
    }

    pub fn plan(&self, card: CardId) -> f64 {
        PLAN + UNPLANNED + self.beyond(card) + CLOSING
    }

    pub fn write(&self, card: CardId, tasks: &[TaskOutline], task: TaskNumber) -> f64 {
        chains(tasks).get(task.index()).unwrap_or(&1.0) + self.after_tasks(card, tasks)
    }

    /// All that is built on a task may have to follow its fix, so its review lies on their path too.
    pub fn review(&self, card: CardId, tasks: &[TaskOutline], task: TaskNumber) -> f64 {
        self.write(card, tasks, task) - 1.0
    }

    fn after_tasks(&self, card: CardId, tasks: &[TaskOutline]) -> f64 {
        self.closing(card) + tasks.len() as f64 * CLOSING_A_TASK
    }

    pub fn horizon<'a>(
        &self,
        cards: impl Iterator<Item = &'a Card>,
        is_written: impl Fn(CardId, TaskNumber) -> bool,
        jobs: usize,
    ) -> Horizon {
        let mut work = 0.0;
        let mut longest = 0.0_f64;
        for card in cards {
            if card.needs_plan() {
                work += PLAN + UNPLANNED_TASKS * TASK;
            }
            let tasks = &card.footprint.tasks;
            let unwritten =
                TaskNumber::up_to(tasks.len()).zip(chains(tasks)).filter(|(task, _)| !is_written(card.id, *task));
            for (_, chain) in unwritten {
                work += TASK;
                longest = longest.max(chain + self.after_tasks(card.id, tasks));
            }
        }
        Horizon { longest_path: longest, work_a_job: work / jobs as f64 }
    }

    /// The steps of a card whose tasks have all passed.
    pub fn closing(&self, card: CardId) -> f64 {
        self.beyond(card) + CLOSING
    }
}

/// For each task, the most tasks in a chain that starts with it.
fn chains(tasks: &[TaskOutline]) -> Vec<f64> {
    let mut chains = vec![1.0_f64; tasks.len()];
    for (place, task) in tasks.iter().enumerate().rev() {
        for earlier in &task.after {
            chains[earlier.index()] = chains[earlier.index()].max(chains[place] + 1.0);
        }
    }
    chains
}

/// The share of a card's work that lies on its longest path.
pub(crate) fn serial_share(tasks: &[TaskOutline]) -> f64 {
    let longest = chains(tasks).into_iter().fold(0.0, f64::max);
    ((PLAN + longest + CLOSING) / (PLAN + tasks.len() as f64 * (1.0 + REVIEW) + CLOSING - REVIEW)).min(1.0)
}
