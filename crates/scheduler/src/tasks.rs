//! Puts in order the tasks of different cards that share a file, where a repair would cost more than the wait.

use std::collections::BTreeMap;

use prd_analyzer::{History, Index};
use prd_model::{Card, CardId, Footprint, Pattern, TaskNumber};

/// What a repair costs, in the writing of one task: a resolver, a reviewer and two test runs, at the very end.
const REPAIR: f64 = 2.0;

/// What a task that is written still costs another to wait for: its tests, and landing after its card.
const TESTS: f64 = 0.3;

/// A task whose path ends more than this before the backlog does loses nothing by waiting, since others use its job.
const SLACK: f64 = 1.0;

/// A wait on the longest path counts this many times, since the rival's next task has often begun by its end.
const CRITICAL: f64 = 2.0;

/// One task of a card that has begun.
pub struct TaskClaim<'a> {
    pub card: &'a Card,
    pub task: TaskNumber,
    pub files: Vec<Pattern>,
    /// In the writing of one task.
    pub until_written: f64,
    /// It is written, or being written.
    pub has_begun: bool,
}

/// A task that another should come after.
pub struct Rival<'a> {
    pub claim: &'a TaskClaim<'a>,
    /// The file in which they are most likely to collide.
    pub file: &'a str,
}

pub struct TaskClaims<'a> {
    claims: &'a [TaskClaim<'a>],
    index: Index<'a, usize>,
    history: &'a History,
}

impl<'a> TaskClaims<'a> {
    pub fn new(claims: &'a [TaskClaim<'a>], history: &'a History) -> Self {
        let mut index = Index::new(claims.iter().map(|claim| claim.files.len()).sum());
        for (place, claim) in claims.iter().enumerate() {
            claim.files.iter().for_each(|file| index.insert(file, place));
        }
        TaskClaims { claims, index, history }
    }

    /// `slack` is by how much the task's path is shorter than the rest of the backlog.
    pub fn rivals(&self, card: CardId, task: TaskNumber, slack: f64) -> Vec<Rival<'a>> {
        let Ok(own) = self.claims.binary_search_by_key(&(card, task), |claim| (claim.card.id, claim.task)) else {
            return Vec::new();
        };
        let own = &self.claims[own];
        // The lines that its card has changed so far are those of other tasks, and say nothing about this one.
        let planned = Footprint { planned_lines: own.card.footprint.planned_lines.clone(), ..Footprint::default() };
        let mut meetings = BTreeMap::<usize, Vec<(f64, &'a str)>>::new();
        for mine in &own.files {
            for (theirs, places) in self.index.overlapping(mine) {
                for &place in places.iter().filter(|&&place| self.claims[place].card.id != card) {
                    let is_same_file = mine.as_str() == theirs.as_str();
                    let chance = if is_same_file {
                        self.history.chance(mine.as_str(), &planned, &self.claims[place].card.footprint)
                    } else {
                        1.0
                    };
                    meetings.entry(place).or_default().push((chance, mine.as_str()));
                }
            }
        }
        let rival = |(place, files): (usize, Vec<(f64, &'a str)>)| {
            let claim = &self.claims[place];
            let chance = 1.0 - files.iter().map(|(chance, _)| 1.0 - chance).product::<f64>();
            let (worst, file) = files.into_iter().max_by(|a, b| a.0.total_cmp(&b.0))?;
            let delay = if slack > SLACK { 0.0 } else { CRITICAL * claim.until_written };
            // A chance of 1 stands for a history that says too little, and then the wait is always taken.
            (worst >= 1.0 || chance * REPAIR > delay + TESTS).then_some(Rival { claim, file })
        };
        meetings.into_iter().filter_map(rival).collect()
    }
}
