//! Plays the schedule forward in simulated time.

use prd_model::{Card, Size, State};

use crate::{Scheduler, Standing};

/// With more cards than this the forecast is a bound, since playing it out takes time with the square of the count.
const PLAYED_OUT: usize = 100;

/// How long cards take here.
#[derive(Clone, Copy, Debug)]
pub struct Pace {
    /// The minutes of a medium card. A small one takes half of that and a large one twice.
    medium: f64,
    /// How many landed cards that comes from. With none it is an assumption.
    pub samples: usize,
}

impl Default for Pace {
    fn default() -> Self {
        Pace { medium: 24.0, samples: 0 }
    }
}

impl Pace {
    pub fn of<'a>(cards: impl Iterator<Item = &'a Card>) -> Pace {
        let timed = cards.filter(|card| matches!(card.state, State::Done { .. }) && card.worked > 0);
        let mut minutes = 0.0;
        let mut units = 0.0;
        let mut samples = 0;
        for card in timed {
            minutes += card.worked as f64 / 60_000.0;
            units += Pace::units(card.spec.size);
            samples += 1;
        }
        if samples == 0 { Pace::default() } else { Pace { medium: minutes / units, samples } }
    }

    pub(crate) fn minutes(self, size: Size) -> f64 {
        self.medium * Pace::units(size)
    }

    fn units(size: Size) -> f64 {
        [0.5, 1.0, 2.0][size as usize]
    }
}

/// Minutes until every card that can land without a person has landed.
pub fn forecast(scheduler: &Scheduler, standings: &[Standing], jobs: usize) -> f64 {
    let standings = &without_held_up(scheduler, standings);
    let all_work: f64 = (0..standings.len()).map(|card| scheduler.left(card, standings[card])).sum();
    // A plan's tasks and reviews overlap, so its card takes less time than its agents do.
    let on_the_clock = |card: usize| {
        if scheduler.by_task {
            crate::path::serial_share(&scheduler.analysis.nodes[card].card.footprint.tasks)
        } else {
            1.0
        }
    };
    let left = |card: usize| scheduler.left(card, standings[card]) * on_the_clock(card);
    if standings.iter().filter(|standing| standing.is_live()).count() <= PLAYED_OUT {
        return simulate(scheduler, standings.to_vec(), jobs, left).max(all_work / jobs as f64);
    }
    let mut chain = vec![0.0_f64; standings.len()];
    for &card in &scheduler.dependants_first {
        chain[card] += left(card);
        for (prerequisite, _) in scheduler.analysis.prerequisites(card) {
            chain[prerequisite] = chain[prerequisite].max(chain[card]);
        }
    }
    chain.into_iter().fold(all_work / jobs as f64, f64::max)
}

/// Sets aside the cards that cannot land until a person has dealt with a prerequisite.
fn without_held_up(scheduler: &Scheduler, standings: &[Standing]) -> Vec<Standing> {
    let mut standings = standings.to_vec();
    for &card in scheduler.dependants_first.iter().rev() {
        let mut prerequisites = scheduler.analysis.prerequisites(card);
        if prerequisites.any(|(other, _)| matches!(standings[other], Standing::Aside | Standing::NeedsPerson)) {
            standings[card] = Standing::Aside;
        }
    }
    standings
}

/// Runs the scheduler to its end and returns the minutes that took. `minutes` gives a card's work.
fn simulate(scheduler: &Scheduler, mut standings: Vec<Standing>, jobs: usize, minutes: impl Fn(usize) -> f64) -> f64 {
    struct Job {
        card: usize,
        ends: f64,
    }
    let mut now = 0.0;
    let mut running = Vec::new();
    for (card, standing) in standings.iter_mut().enumerate() {
        match standing {
            Standing::Building(_) => running.push(Job { card, ends: minutes(card) }),
            Standing::Planning => *standing = Standing::Approved,
            Standing::Landing => *standing = Standing::Landed,
            _ => {}
        }
    }
    loop {
        for card in scheduler.schedule(&standings, jobs).ready().take(jobs.saturating_sub(running.len())) {
            standings[card] = Standing::Building(0.0);
            running.push(Job { card, ends: now + minutes(card) });
        }
        let Some(first) = (0..running.len()).min_by(|&a, &b| running[a].ends.total_cmp(&running[b].ends)) else {
            return now;
        };
        for job in &running {
            if let Standing::Building(spent) = &mut standings[job.card] {
                *spent += running[first].ends - now;
            }
        }
        let Job { card, ends } = running.swap_remove(first);
        now = ends;
        standings[card] = Standing::Landed;
    }
}
