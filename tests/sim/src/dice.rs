//! The one source of chance.

use std::ops::Range;

pub const SECOND: u64 = 1000;
pub const MINUTE: u64 = 60 * SECOND;

/// Each seed has its own rate for each of these, often none, so that no kind of trouble always hides another.
#[derive(Clone, Copy)]
pub enum Mishap {
    Crash,
    Provider,
    FailedStep,
    Delivery,
    Flake,
    Bug,
    Conflict,
    Objection,
    Unhelpful,
}

pub struct Dice {
    rng: fastrand::Rng,
    /// In thousandths, for each kind of mishap.
    rates: [u64; Mishap::Unhelpful as usize + 1],
}

impl Dice {
    pub fn new(seed: u64) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        let rates = std::array::from_fn(|_| [0, 0, 30, 100, 300][rng.u64(..5) as usize]);
        Dice { rng, rates }
    }

    pub fn calm_down(&mut self) {
        self.rates.fill(0);
    }

    pub fn strikes(&mut self, mishap: Mishap) -> bool {
        self.roll(0..1000) < self.rates[mishap as usize]
    }

    pub fn roll(&mut self, range: Range<u64>) -> u64 {
        self.rng.u64(range)
    }

    pub fn one_in(&mut self, count: u64) -> bool {
        self.roll(0..count) == 0
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> Option<T> {
        (!items.is_empty()).then(|| items[self.roll(0..items.len() as u64) as usize].clone())
    }

    /// There are few, so that cards often share one.
    pub fn file(&mut self) -> String {
        format!("src/{}.rs", self.roll(0..6))
    }
}
