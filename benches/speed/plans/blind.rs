//! The baseline: a worktree for each card, whatever files they share, with each card's steps in order and no overhead.

use std::collections::BTreeSet;

use super::Score;
use super::backlog::{Backlog, SHORT_REVIEW_MINUTES, TEST_MINUTES, repair_minutes};

struct Job {
    card: usize,
    ends: f64,
    /// How many cards had landed when it began.
    landed_before: usize,
}

pub(super) fn simulate(backlog: &Backlog, jobs: usize) -> Score {
    let mut waiting: Vec<usize> = (0..backlog.cards.len()).collect();
    let mut running: Vec<Job> = Vec::new();
    let mut landed = Vec::new();
    let mut now = 0.0;
    let mut repairs = Vec::new();
    while landed.len() < backlog.cards.len() {
        let is_ready = |card: &mut usize| backlog.cards[*card].after.iter().all(|other| landed.contains(other));
        for card in waiting.extract_if(.., is_ready).take(jobs - running.len()) {
            running.push(Job { card, ends: now + backlog.cards[card].serial_minutes(), landed_before: landed.len() });
        }
        running.sort_by(|a, b| a.ends.total_cmp(&b.ends));
        let Job { card, ends, landed_before } = running.remove(0);
        now = ends;
        let files: BTreeSet<usize> =
            landed[landed_before..].iter().flat_map(|other| backlog.collisions(card, *other)).collect();
        if files.is_empty() {
            landed.push(card);
        } else {
            let minutes = repair_minutes(files.len()) + SHORT_REVIEW_MINUTES;
            repairs.push(minutes);
            running.push(Job { card, ends: now + minutes + TEST_MINUTES, landed_before: landed.len() });
        }
    }
    Score {
        speed_up: backlog.serial_minutes() / now,
        agent_time: 1.0 + repairs.iter().sum::<f64>() / backlog.agent_minutes(),
        repairs: repairs.len() as f64,
    }
}
