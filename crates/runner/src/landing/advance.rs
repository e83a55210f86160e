//! The last step of a landing: claiming the cards, moving the target, and recording how that went.

use prd_backlog::text::headline;
use prd_backlog::{Card, Change, Landing, State, Verdict};
use prd_git::Advance;
use prd_sdd::Tested;
use prd_sdd::config::Land;

use super::{Entry, Queue, Result};
use crate::Run;

impl Queue {
    /// Moves the target to the end of a chain that has passed. False if it did not move.
    pub(super) fn advance(&self, mut chain: Vec<Entry>, target: &str, tip: &str, tested: &Tested) -> Result<bool> {
        let end = chain[chain.len() - 1].merge.clone();
        self.record_tests(&mut chain, &end, tested);
        if self.site.config.land == Land::Pr {
            return self.open_pull_request(&chain[0], target).map(|()| false);
        } else if !self.claim(chain.clone()) {
            return Ok(false);
        }
        match self.repo().advance(target, tip, &end).unwrap_or_else(|error| Advance::Refused(error.to_string())) {
            Advance::Moved => {
                let branches: Vec<String> = chain.iter().filter_map(|entry| entry.work.branch.clone()).collect();
                self.record(chain, |run, entry| run.handler.landed(entry.card.id, &entry.merge, entry.work, "landed"));
                // A branch that stays is harmless, and `prd clean` removes it.
                _ = self.repo().delete_merged(&branches, &end);
                return Ok(true);
            }
            Advance::Refused(said) => {
                let states = self.refused(&chain, target, &said);
                self.record(chain.into_iter().zip(states).collect(), put_back);
            }
            _ => self.record(chain.into_iter().map(|entry| (entry, Landing::Queued)).collect(), put_back),
        }
        Ok(false)
    }

    fn record_tests(&self, chain: &mut [Entry], end: &str, tested: &Tested) {
        let Some(command) = &self.site.config.test else { return };
        let (verdict, evidence) = match tested {
            Tested::Flaked(output) => {
                self.run.tell(|run| {
                    run.say("the tests are flaky: a merge failed once, and then passed");
                    Ok(())
                });
                (Verdict::Warned, format!("The tests are flaky: they passed only when run again. {output}"))
            }
            _ => (Verdict::Passed, command.clone()),
        };
        chain.iter_mut().for_each(|entry| entry.gate(end, verdict, &evidence));
    }

    /// From here on nobody can drop these cards. If anyone has already, the chain is built again without them.
    fn claim(&self, chain: Vec<Entry>) -> bool {
        let claim = move |run: &mut Run| {
            if !chain.iter().all(|entry| entry.is_current(run)) {
                return Ok(false);
            }
            let committing = |Entry { card, work, merge, .. }| {
                let state = State::Landing(Landing::Committing { commit: merge });
                Ok(Change::quiet(Card { state, ..run.handler.backlog.card(card.id)?.clone() }, Some(work)))
            };
            let changes = chain.into_iter().map(committing).collect::<crate::Result<_>>()?;
            run.handler.apply(changes, None).map(|()| true)
        };
        !self.cancel.is_cancelled() && self.run.ask(claim) == Some(true)
    }

    /// Parks the cards that something of the user's is in the way of, or all of them if that is true of none.
    fn refused(&self, chain: &[Entry], target: &str, said: &str) -> Vec<Landing> {
        let mut reasons: Vec<_> = chain.iter().map(|entry| self.in_the_way(entry, target).ok().flatten()).collect();
        if reasons.iter().all(Option::is_none) {
            reasons.fill(Some(format!("git cannot move {target}: {}", headline(said, 300))));
        }
        reasons.into_iter().map(|reason| reason.map_or(Landing::Queued, |reason| Landing::Parked { reason })).collect()
    }

    /// Applies the changes of all the items at once.
    fn record<T: Send + 'static>(&self, items: Vec<T>, changes: fn(&Run, T) -> crate::Result<Vec<Change>>) {
        self.run.ask(move |run| {
            let all: Vec<_> = items.into_iter().map(|item| changes(run, item)).collect::<crate::Result<_>>()?;
            run.stale = true;
            run.handler.apply(all.into_iter().flatten().collect(), None)
        });
    }
}

/// Undoes the claim on a card that has not landed.
fn put_back(run: &Run, (Entry { card, mut work, .. }, state): (Entry, Landing)) -> crate::Result<Vec<Change>> {
    work.gates.pop_if(|gate| gate.unit == "landing");
    let state = State::Landing(state);
    Ok(vec![match state.reason().filter(|_| state != card.state).map(|reason| format!("cannot land: {reason}")) {
        Some(event) => run.handler.moved(card.id, state, Some(work), event)?,
        None => Change::quiet(Card { state, ..run.handler.backlog.card(card.id)?.clone() }, Some(work)),
    }])
}
