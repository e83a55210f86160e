//! The last step of a landing: claiming the cards, moving the target, and recording how that went.

use prd_backlog::text::headline;
use prd_backlog::{Landing, State, Verdict};
use prd_git::Advance;
use prd_sdd::Tested;
use prd_sdd::config::Land;

use super::{Entry, Queue, Result};

impl Queue {
    /// Moves the target to the end of a chain that has passed. False if it did not move.
    pub(super) fn commit(&self, mut chain: Vec<Entry>, target: &str, tip: &str, tested: &Tested) -> Result<bool> {
        let end = chain[chain.len() - 1].merge.clone();
        for entry in chain.iter_mut().filter(|_| self.site.config.test.is_some()) {
            match tested {
                Tested::Flaked(output) => entry
                    .gate(Verdict::Warned, &format!("The tests are flaky: they passed only when run again. {output}")),
                _ => entry.gate(Verdict::Passed, self.site.config.test.as_deref().unwrap_or_default()),
            }
            entry.work.gates.last_mut().into_iter().for_each(|gate| gate.commit = end.clone());
        }
        if matches!(tested, Tested::Flaked(_)) {
            self.run.tell(|run| {
                run.say("the tests are flaky: a merge failed once, and then passed");
                Ok(())
            });
        }
        if self.site.config.land == Land::Pr {
            return self.open_pull_request(&chain[0], target).map(|()| false);
        }
        // From here on nobody can drop these cards. If anyone has already, the chain is built again without them.
        let claimed = chain.clone();
        let claim = move |run: &mut crate::Run| {
            let intact = claimed.iter().all(|entry| entry.is_current(run));
            let changes = claimed.into_iter().filter(|_| intact).map(|Entry { card, work, merge, .. }| {
                let change = run.handler.moved(
                    card.id,
                    State::Landing(Landing::Committing { commit: merge }),
                    Some(work),
                    "",
                )?;
                Ok(prd_backlog::Change { events: Vec::new(), ..change })
            });
            run.handler.apply(changes.collect::<crate::Result<_>>()?, None).map(|()| intact)
        };
        if self.cancel.is_cancelled() || self.run.ask(claim) != Some(true) {
            return Ok(false);
        }
        let advance =
            self.repo().advance(target, tip, &end).unwrap_or_else(|error| Advance::Refused(error.to_string()));
        let mut states = vec![Landing::Queued; chain.len()];
        if let Advance::Refused(said) = &advance {
            let reasons: Vec<_> = chain.iter().map(|entry| self.in_the_way(entry, target).ok().flatten()).collect();
            let unexplained = reasons
                .iter()
                .all(Option::is_none)
                .then(|| format!("git cannot move {target}: {}", headline(said, 300)));
            states = reasons
                .into_iter()
                .map(|reason| {
                    reason.or(unexplained.clone()).map_or(Landing::Queued, |reason| Landing::Parked { reason })
                })
                .collect();
        }
        let (moved, branches): (_, Vec<String>) =
            (advance == Advance::Moved, chain.iter().filter_map(|entry| entry.work.branch.clone()).collect());
        self.run.ask(move |run| {
            let mut changes = Vec::new();
            for (Entry { card, mut work, merge, .. }, state) in chain.into_iter().zip(states) {
                if moved {
                    changes.extend(run.handler.landed(card.id, &merge, work, "landed")?);
                } else {
                    work.gates.pop_if(|gate| gate.unit == "landing");
                    let state = State::Landing(state);
                    let event =
                        state.reason().filter(|_| state != card.state).map(|reason| format!("cannot land: {reason}"));
                    let mut change =
                        run.handler.moved(card.id, state, Some(work), event.as_deref().unwrap_or_default())?;
                    change.events.retain(|_| event.is_some());
                    changes.push(change);
                }
            }
            run.stale = true;
            run.handler.apply(changes, None)
        });
        if moved {
            // A branch that stays is harmless, and `prd clean` removes it.
            _ = self.repo().delete_merged(&branches, &end);
        }
        Ok(moved)
    }
}
