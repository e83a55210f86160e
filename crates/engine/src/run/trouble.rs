//! Tells trouble that is one card's from trouble that is everyone's, and pauses the run for the second kind.

use std::collections::{BTreeMap, BTreeSet};

use prd_model::text::{duration, headline};
use prd_model::{CardId, Unit};

use super::Period;

/// When this many cards fail with no call succeeding in between, the fault is taken not to be theirs.
const ALIKE: usize = 3;
/// A run that is to end by itself gives up on such a fault after this many pauses.
const PATIENCE: u32 = 3;
/// Pauses double from 2 s up to this many milliseconds.
const LONGEST_FOR_OVERLOAD: u64 = 5 * 60_000;
const LONGEST_FOR_FAILURES: u64 = 30 * 60_000;
/// For a usage limit that does not say when it resets.
const UNKNOWN_RESET: u64 = 15 * 60_000;
/// After a pause one call goes first. If it has not failed within this time, the others follow.
const PROBE: u64 = 60_000;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Limit,
    Overload,
    Failures,
}

struct Pause {
    kind: Kind,
    period: Period,
    message: String,
    /// The fault was not an agent's, so no other step may start either.
    is_total: bool,
}

/// What to do about a step that failed.
pub(super) enum Ruling {
    TryAgain,
    Block,
    /// It is no card's own. These cards were blocked for it before that was plain.
    Pause {
        blamed: Vec<CardId>,
    },
}

#[derive(Default)]
pub(super) struct Trouble {
    /// It stays after its period is over, until a call has succeeded.
    pause: Option<Pause>,
    pauses: u32,
    /// The cards that have failed since a call last succeeded, and whether they are blocked for it.
    failed: BTreeMap<CardId, bool>,
    /// Cards that failed while others succeeded, whose trouble is therefore their own.
    at_fault: BTreeSet<CardId>,
    /// What went wrong with the first try at a step.
    first_tries: BTreeMap<(CardId, Option<Unit>), String>,
    /// A step is waiting for the pause to end.
    pub holds_work: bool,
}

impl Trouble {
    fn active(&self, now: u64) -> Option<&Pause> {
        self.pause.as_ref().filter(|pause| pause.period.holds(now))
    }

    pub fn pause(&self, now: u64) -> Option<String> {
        let pause = self.active(now)?;
        let wait = duration(pause.period.to - now);
        Some(match pause.kind {
            Kind::Limit => format!("the usage limit is reached, for about {wait}: {}", pause.message),
            Kind::Overload => format!("overloaded, so it tries again in {wait}: {}", pause.message),
            Kind::Failures => format!(
                "several cards have failed in a row; put that right, and run prd retry --all or prd run: {}",
                pause.message
            ),
        })
    }

    pub fn stops_all(&self, now: u64) -> bool {
        self.active(now).is_some_and(|pause| pause.is_total)
    }

    /// Only one call at a time may run, to see whether the trouble is over.
    pub fn is_probing(&self, now: u64) -> bool {
        self.pause
            .as_ref()
            .is_some_and(|pause| pause.kind != Kind::Limit && Period::new(pause.period.to, PROBE).holds(now))
    }

    pub fn is_suspect(&self, card: CardId) -> bool {
        self.failed.contains_key(&card) && self.pause.is_some()
    }

    pub fn is_worth_waiting(&self) -> bool {
        self.holds_work
            && self.pause.as_ref().is_some_and(|pause| pause.kind != Kind::Failures || self.pauses <= PATIENCE)
    }

    pub fn next_timer(&self, now: u64) -> Option<u64> {
        let end = self.pause.as_ref()?.period.to;
        Some(if now < end { end } else { end + PROBE })
    }

    pub fn first_try(&self, card: CardId, unit: Option<Unit>) -> Option<&String> {
        self.first_tries.get(&(card, unit))
    }

    pub fn step_succeeded(&mut self, card: CardId, unit: Option<Unit>) {
        self.first_tries.remove(&(card, unit));
    }

    pub fn call_succeeded(&mut self, now: u64, card: CardId) {
        // A call that began before the trouble says nothing about it.
        if self.active(now).is_some() {
            return;
        }
        if self.pause.take().is_some() {
            self.at_fault.extend(self.failed.keys());
        }
        self.at_fault.remove(&card);
        self.failed.clear();
        self.pauses = 0;
    }

    /// A person has asked for another try. A usage limit stands all the same.
    pub fn try_again(&mut self, cards: &[CardId]) {
        self.pause.take_if(|pause| pause.kind != Kind::Limit);
        self.pauses = 0;
        self.failed.clear();
        self.first_tries.retain(|(card, _), _| !cards.contains(card));
    }

    /// Returns how long the pause is.
    pub fn limited(&mut self, now: u64, message: &str, resets_at: Option<u64>) -> u64 {
        let millis = resets_at
            .map_or(UNKNOWN_RESET, |at| at.saturating_mul(1000).saturating_sub(now).clamp(1000, 8 * 86_400_000));
        self.pause = Some(Pause {
            kind: Kind::Limit,
            period: Period::new(now, millis),
            message: headline(message, 200),
            is_total: false,
        });
        millis
    }

    pub fn overloaded(&mut self, now: u64, message: &str, is_total: bool) {
        self.back_off(now, Kind::Overload, message, is_total);
    }

    fn back_off(&mut self, now: u64, kind: Kind, message: &str, is_total: bool) {
        if let Some(pause) = self.pause.as_mut().filter(|pause| pause.period.holds(now)) {
            pause.is_total |= is_total;
            return;
        }
        self.pauses += 1;
        let longest = if kind == Kind::Failures { LONGEST_FOR_FAILURES } else { LONGEST_FOR_OVERLOAD };
        let period = Period::new(now, (1000_u64 << self.pauses.min(20)).min(longest));
        self.pause = Some(Pause { kind, period, message: headline(&message.replace('\n', " "), 300), is_total });
    }

    /// `may_retry` is false where a second try would end the same way.
    pub fn failed(
        &mut self,
        now: u64,
        card: CardId,
        unit: Option<Unit>,
        fault: &str,
        may_retry: bool,
        is_agent: bool,
    ) -> Ruling {
        if !self.at_fault.contains(&card) {
            self.failed.entry(card).or_default();
            if self.failed.len() >= ALIKE {
                self.back_off(now, Kind::Failures, fault, !is_agent);
                self.first_tries.clear();
                let blamed = self.failed.iter_mut().filter(|(_, is_blocked)| **is_blocked).map(|(card, is_blocked)| {
                    *is_blocked = false;
                    *card
                });
                return Ruling::Pause { blamed: blamed.collect() };
            }
        }
        if may_retry && self.first_tries.insert((card, unit), fault.to_owned()).is_none() {
            return Ruling::TryAgain;
        }
        self.first_tries.remove(&(card, unit));
        self.failed.entry(card).and_modify(|is_blocked| *is_blocked = true);
        Ruling::Block
    }

    /// A person has stopped the card, so its being blocked is no longer this run's doing.
    pub fn forget(&mut self, card: CardId) {
        self.failed.remove(&card);
    }
}
