//! The landing queue. It merges the queued cards off to the side, tests exactly that tree, and fast-forwards the
//! target to it. A failure is bisected down to its card, and the cards before that one land.

mod hold;
mod pull_request;

use std::sync::Arc;

use prd_agent::Cancel;
use prd_backlog::text::{headline, some, tail};
use prd_backlog::{Card, ConflictKind, Finding, Gate, Landing, Stage, State, Unit, Verdict, Work};
use prd_git::{Advance, Repo, Subject};
use prd_sdd::config::Land;
use prd_sdd::{Ending, Site, Tested};

use crate::Handle;
use crate::report::{first_failing, test_conflict};

type Result<T> = std::result::Result<T, Ending>;

/// A card is blocked rather than repaired once more against the same tip of the target.
const REPAIRS: usize = 3;

pub(crate) struct Queue {
    pub site: Arc<Site>,
    pub run: Handle,
    pub cancel: Cancel,
}

#[derive(Clone)]
struct Entry {
    card: Card,
    work: Work,
    /// The reviewed commit.
    head: String,
    /// Its merge with the target and the entries before it.
    merge: String,
}

impl Queue {
    fn repo(&self) -> &Repo {
        &self.site.repo
    }

    /// One pass over the cards. Those that it leaves queued get another.
    pub fn land(&self, cards: Vec<(Card, Work)>) {
        let entry = |(card, work): (Card, Work)| Entry {
            head: work.reviewed.clone().unwrap_or_default(),
            merge: String::new(),
            card,
            work,
        };
        let mut entries: Vec<Entry> = cards.into_iter().map(entry).collect();
        entries.sort_by_key(|entry| (entry.work.target.clone(), !entry.card.spec.fixes_tests, entry.card.changed));
        // Each pull request is tested alone, since nothing says in which order they will be merged.
        let together = |a: &Entry, b: &Entry| a.work.target == b.work.target && self.site.config.land != Land::Pr;
        for batch in entries.chunk_by(together) {
            if let Err(ending) = self.land_batch(batch.to_vec()) {
                batch.iter().for_each(|entry| self.give_up(entry, &ending));
            }
        }
    }

    fn give_up(&self, entry: &Entry, ending: &Ending) {
        if let Ending::NeedsPerson { reason, .. } | Ending::Halt { reason, .. } = ending {
            self.park(entry, reason.clone());
        }
    }

    fn land_batch(&self, batch: Vec<Entry>) -> Result<()> {
        let target = batch[0].work.target.clone().unwrap_or_default();
        let tip = self.repo().tip(&target)?;
        let mut chain: Vec<Entry> = Vec::new();
        for mut entry in batch {
            match self.admit(&mut entry, &target, &tip, chain.last().map_or(&tip, |last| &last.merge)) {
                Ok(true) => chain.push(entry),
                Ok(false) => {}
                Err(Ending::NeedsPerson { reason, .. }) => {
                    self.settle(&entry, State::blocked(&reason), format!("needs you: {reason}"))
                }
                Err(ending) => return Err(ending),
            }
        }
        let Some(last) = chain.last() else { return Ok(()) };
        let test = |commit: &str| self.site.test_commit(commit, &self.cancel);
        let tested = test(&last.merge)?;
        if !matches!(tested, Tested::Failed(_)) {
            return self.commit(chain, &target, &tip, &tested).map(drop);
        }
        let failing =
            first_failing(chain.len(), |count| test(&chain[count - 1].merge).map(|t| matches!(t, Tested::Failed(_))))?;
        let mut guilty = chain.swap_remove(failing - 1);
        chain.truncate(failing - 1);
        let base = chain.last().map_or(tip.clone(), |last| last.merge.clone());
        match (test(&base)?, test(&guilty.merge)?) {
            (Tested::Failed(output), _) if !guilty.card.spec.fixes_tests => {
                self.park(&guilty, format!("{target} fails its tests by itself. {}", tail(&output, 2000)));
            }
            (innocent, Tested::Failed(output))
                if chain.is_empty() || self.commit(chain, &target, &tip, &innocent)? =>
            {
                guilty.work.report.push(test_conflict(vec![guilty.card.id], &output));
                guilty.gate(Verdict::Failed, &output);
                self.repair(
                    guilty,
                    Unit::Fix(base.clone()),
                    &base,
                    &format!("fails the tests when merged with {target}"),
                    Some(output),
                );
            }
            _ => {}
        }
        Ok(())
    }

    /// Settles a card that is not to be tested now, or else merges it onto `onto`.
    fn admit(&self, entry: &mut Entry, target: &str, tip: &str, onto: &str) -> Result<bool> {
        let (repo, id) = (self.repo(), entry.card.id);
        let base = entry.work.base.clone().unwrap_or_default();
        if let Some(commit) = repo.landed_at(tip, &base, &entry.head)? {
            let work = entry.work.clone();
            self.if_unchanged(entry, move |run| run.handler.landed(id, &commit, work, "was found"));
            return Ok(false);
        }
        if let State::Review { pull_request: Some(url), .. } = &entry.card.state {
            return self.follow_pull_request(entry, url, target, tip).map(|()| false);
        }
        if entry.card.state.needs_person() && self.park_if_in_the_way(entry, target)? {
            return Ok(false);
        }
        let subject = Subject { card: id, head: entry.head.clone(), target: tip.to_owned() };
        let report = prd_git::conflicts(repo, &[subject], Some(id))?;
        let mut conflicted: Vec<String> =
            report.iter().filter(|c| c.kind == ConflictKind::Text).map(|c| c.path.clone()).collect();
        entry.work.report.retain(|conflict| conflict.repaired);
        entry.work.report.extend(report);
        if let Some(reason) = hold::reason(&self.site, &entry.card, &entry.work)? {
            let also = if conflicted.is_empty() {
                String::new()
            } else {
                format!("; it conflicts with {target} in {}", some(conflicted, 3))
            };
            self.settle(entry, State::review(format!("{reason}{also}")), format!("is in review: {reason}{also}"));
            return Ok(false);
        }
        if conflicted.is_empty() {
            let merge = repo.merge(onto, &entry.head)?;
            if merge.clean {
                let message = format!(
                    "Merge card {id}: {}\n\n{}",
                    headline(&entry.card.spec.title, 200),
                    tail(&entry.card.spec.body, 4000)
                );
                entry.merge = repo.commit_tree(&merge.tree, &[onto, &entry.head], message.trim_end())?;
                return Ok(true);
            } else if onto != tip {
                // It conflicts only with a card of this batch, which may yet fail.
                return Ok(false);
            }
            conflicted = merge.conflicts.into_iter().map(|(path, _)| path).collect();
        }
        self.repair(
            entry.clone(),
            Unit::Resolve(tip.to_owned()),
            tip,
            &format!("conflicts with {target} in {}", some(conflicted, 3)),
            None,
        );
        Ok(false)
    }

    /// Moves the target to the end of a chain that has passed. False if it did not move.
    fn commit(&self, mut chain: Vec<Entry>, target: &str, tip: &str, tested: &Tested) -> Result<bool> {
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

    fn in_the_way(&self, entry: &Entry, target: &str) -> Result<Option<String>> {
        let changes = self.repo().changes(entry.work.base.as_deref().unwrap_or_default(), &entry.head)?;
        let paths = self.repo().in_the_way(target, &changes)?;
        Ok((!paths.is_empty())
            .then(|| format!("your uncommitted {} is in the way; commit, stash or move it", some(paths, 5))))
    }

    fn park_if_in_the_way(&self, entry: &Entry, target: &str) -> Result<bool> {
        Ok(self.in_the_way(entry, target)?.map(|reason| self.park(entry, reason)).is_some())
    }

    fn park(&self, entry: &Entry, reason: String) {
        if matches!(entry.card.state, State::Landing(_)) {
            self.settle(
                entry,
                State::Landing(Landing::Parked { reason: reason.clone() }),
                format!("cannot land: {reason}"),
            );
        }
    }

    fn repair(&self, mut entry: Entry, unit: Unit, tip: &str, fault: &str, output: Option<String>) {
        if entry.work.repairs.iter().filter(|earlier| *earlier == tip).count() >= REPAIRS {
            let reason = format!("it still {fault} after {REPAIRS} repairs");
            return self.settle(&entry, State::blocked(&reason), format!("needs you: {reason}"));
        }
        entry.work.report.iter_mut().for_each(|conflict| conflict.repaired = true);
        entry.work.repairs.push(tip.to_owned());
        entry.work.stage =
            Some(Stage { unit, findings: output.into_iter().map(Finding::important).collect(), ..Stage::default() });
        self.settle(&entry, State::Landing(Landing::Repairing), format!("{fault}; an agent will repair it"));
    }

    fn settle(&self, entry: &Entry, state: State, event: String) {
        let (id, work) = (entry.card.id, entry.work.clone());
        if state != entry.card.state {
            self.if_unchanged(entry, move |run| Ok(vec![run.handler.moved(id, state, Some(work), event)?]));
        }
    }

    /// A verdict counts only if nobody has acted on the card since the pass began.
    fn if_unchanged(
        &self,
        entry: &Entry,
        changes: impl FnOnce(&crate::Run) -> crate::Result<Vec<prd_backlog::Change>> + Send + 'static,
    ) {
        let entry = entry.clone();
        self.run.ask(move |run| {
            run.stale = true;
            if entry.is_current(run) { run.handler.apply(changes(run)?, None) } else { Ok(()) }
        });
    }
}

impl Entry {
    fn is_current(&self, run: &crate::Run) -> bool {
        let Card { id, state, changed, spec, .. } = &self.card;
        run.handler
            .backlog
            .card(*id)
            .is_ok_and(|now| (&now.state, &now.changed, now.spec.hold) == (state, changed, spec.hold))
    }

    fn gate(&mut self, verdict: Verdict, evidence: &str) {
        let (commit, evidence) = (self.merge.clone(), tail(evidence, 4000).to_owned());
        self.work.gates.push(Gate {
            name: "tests".into(),
            unit: "landing".into(),
            round: 0,
            commit,
            verdict,
            evidence,
        });
    }
}
