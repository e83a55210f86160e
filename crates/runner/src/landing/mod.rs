//! The landing queue. It merges the queued cards off to the side, tests exactly that tree, and fast-forwards the
//! target to it. A failure is bisected down to its card, and the cards before that one land.

mod admit;
mod advance;
mod hold;
mod pull_request;

use std::sync::Arc;

use prd_agent::Cancel;
use prd_backlog::text::tail;
use prd_backlog::{Card, Finding, Gate, Landing, Stage, State, Unit, Verdict, Work};
use prd_git::Repo;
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
                Err(Ending::NeedsPerson { reason, .. }) => self.block(&entry, reason),
                Err(ending) => return Err(ending),
            }
        }
        let Some(last) = chain.last() else { return Ok(()) };
        let test = |commit: &str| self.site.test_commit(commit, &self.cancel);
        let tested = test(&last.merge)?;
        if !matches!(tested, Tested::Failed(_)) {
            return self.advance(chain, &target, &tip, &tested).map(drop);
        }
        let failing =
            first_failing(chain.len(), |count| test(&chain[count - 1].merge).map(|t| matches!(t, Tested::Failed(_))))?;
        let mut guilty = chain.swap_remove(failing - 1);
        chain.truncate(failing - 1);
        let base = chain.last().map_or(tip.clone(), |last| last.merge.clone());
        match (test(&base)?, test(&guilty.merge)?) {
            (Tested::Failed(output), _) if !guilty.card.spec.fixes_tests => {
                self.park(
                    &guilty,
                    format!(
                        "{target} fails its tests by itself; mend it, or add a card with --fixes-tests\n{}",
                        tail(&output, 2000)
                    ),
                );
            }
            (innocent, Tested::Failed(output))
                if chain.is_empty() || self.advance(chain, &target, &tip, &innocent)? =>
            {
                guilty.work.report.push(test_conflict(vec![guilty.card.id], &output));
                guilty.gate(&guilty.merge.clone(), Verdict::Failed, &output);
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

    fn in_the_way(&self, entry: &Entry, target: &str) -> Result<Option<String>> {
        let changes = self.repo().changes(entry.work.base.as_deref().unwrap_or_default(), &entry.head)?;
        Ok(self.repo().in_the_way(target, &changes)?)
    }

    fn park(&self, entry: &Entry, reason: String) {
        if matches!(entry.card.state, State::Landing(_)) {
            self.move_to(
                entry,
                State::Landing(Landing::Parked { reason: reason.clone() }),
                format!("cannot land: {reason}"),
            );
        }
    }

    fn block(&self, entry: &Entry, reason: String) {
        self.move_to(entry, State::blocked(&reason), format!("needs you: {reason}"));
    }

    fn repair(&self, mut entry: Entry, unit: Unit, tip: &str, fault: &str, output: Option<String>) {
        if entry.work.repairs.iter().filter(|earlier| *earlier == tip).count() >= REPAIRS {
            return self.block(&entry, format!("it still {fault} after {REPAIRS} repairs"));
        }
        entry.work.report.iter_mut().for_each(|conflict| conflict.repaired = true);
        entry.work.repairs.push(tip.to_owned());
        entry.work.stage =
            Some(Stage { unit, findings: output.into_iter().map(Finding::important).collect(), ..Stage::default() });
        self.move_to(&entry, State::Landing(Landing::Repairing), format!("{fault}; an agent will repair it"));
    }

    fn move_to(&self, entry: &Entry, state: State, event: String) {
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

    fn gate(&mut self, commit: &str, verdict: Verdict, evidence: &str) {
        let (commit, evidence) = (commit.to_owned(), tail(evidence, 4000).to_owned());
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
