//! A backlog with no faults and no person, for the scheduling benchmark.

use std::collections::BTreeSet;

use prd_analyzer::History;
use prd_engine::Setting;
use prd_model::{Card, CardId, Config, Spec, State};
use prd_sdd::Practice;

use crate::dice::{Dice, MINUTE};
use crate::simulation::Simulation;

/// A lite, approved card. Its id is its place in the list, from 0.
pub struct BenchCard {
    pub spec: Spec,
    /// How long it takes to write. A repair takes half as long, and reviews and tests take no time.
    pub minutes: f64,
    /// The places of the cards that it conflicts with, if the two are written alongside. The engine is not told.
    pub collides: BTreeSet<usize>,
}

/// Returns the minutes until every card has landed, and the number of repairs.
pub fn replay(cards: &[BenchCard], history: History, jobs: usize) -> (f64, usize) {
    let config = Config::parse(&format!("test = 'test'\njobs = {jobs}")).expect("there is at least one job");
    let setting = Setting { practice: Practice { config, ..Practice::default() }, ..Setting::default() };
    let mut dice = Dice::new(0);
    dice.calm_down();
    let mut simulation = Simulation::new(dice, setting);
    simulation.history = history;
    let durations = simulation.durations.insert(Default::default());
    let collisions = simulation.git.collisions.insert(BTreeSet::new());
    for (id, card) in (0..).map(CardId).zip(cards) {
        let spec = Spec { lite: true, ..card.spec.clone() };
        simulation.store.cards.insert(id, Card { id, spec, state: State::Approved, ..Card::default() });
        durations.insert(id, (card.minutes * MINUTE as f64) as u64);
        collisions.extend(card.collides.iter().map(|other| [id, CardId(*other as u32)]));
    }
    simulation.run();
    (simulation.elapsed as f64 / MINUTE as f64, simulation.repairs)
}
