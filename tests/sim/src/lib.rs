//! Drives the real engine through a backlog, with a model of all that surrounds it. One seed decides everything, so a
//! failure replays exactly.
//!
//! A seed begins with a storm, in which a person meddles and anything may fail. In the calm that follows, the person
//! only does what the cards ask for, and the backlog must drain. The referee watches throughout.

mod agent;
mod bench;
mod desk;
mod dice;
mod git;
mod person;
mod referee;
mod scenario;
mod simulation;
mod trace;
mod worker;

use std::panic::{AssertUnwindSafe, catch_unwind};

pub use bench::{BenchCard, replay};

/// What became of one seed.
pub struct Report {
    /// The invariant that was broken, or the engine's own panic.
    pub violation: Option<String>,
    pub events: usize,
    pub crashes: usize,
    pub landed: usize,
    /// Empty unless it was asked for.
    pub trace: Vec<String>,
}

pub fn run_seed(seed: u64, is_traced: bool) -> Report {
    let mut simulation = scenario::from_seed(seed, is_traced);
    let violation = catch_unwind(AssertUnwindSafe(|| simulation.run())).err().map(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        text.unwrap_or("a panic").to_owned()
    });
    Report {
        violation,
        events: simulation.events,
        crashes: simulation.crashes,
        landed: simulation.referee.landed.len(),
        trace: simulation.trace.lines,
    }
}
