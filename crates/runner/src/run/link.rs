//! What a job reports to the event loop while it works.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use prd_backlog::text::headline;
use prd_backlog::{Call, CardId, Change, Footprint, Line, Lines, Spec, Work, now};
use prd_sdd::{Ending, Host};

use super::{Handle, Run};
use crate::{Request, Result};

/// In milliseconds.
const SHOW_EVERY: u64 = 50;

impl Run {
    pub(super) fn link(&mut self, id: CardId) -> Link {
        let action = Arc::clone(self.live().actions.entry(id).or_default());
        Link { run: self.handle(), id, action, shown: AtomicU64::new(0) }
    }

    fn record(&mut self, id: CardId, work: Work, edit: impl FnOnce(&mut Change)) -> Result<f64> {
        let mut card = self.handler.backlog.card(id)?.clone();
        let before = std::mem::replace(&mut card.cost, Call::total_cost(&work.calls));
        if let Some(cost) = card.cost.filter(|cost| Some(*cost) != before) {
            *self.live().view.spent.get_or_insert(0.0) += cost - before.unwrap_or(0.0);
        }
        card.worked += self.live().spans.get(&id).map_or(0, |span| now().saturating_sub(span.from));
        let mut change = Change::quiet(card, Some(work));
        edit(&mut change);
        self.handler.apply(vec![change], None)?;
        self.live().spans.entry(id).and_modify(|span| span.from = now());
        Ok(self.allowance())
    }

    /// Changes what is shown of a card that is under way, with no event.
    fn annotate(&mut self, id: CardId, edit: impl FnOnce(&mut prd_backlog::Card)) -> Result<bool> {
        let mut card = self.handler.backlog.card(id)?.clone();
        edit(&mut card);
        let changed = card != *self.handler.backlog.card(id)?;
        if changed {
            self.handler.apply(vec![Change::quiet(card, None)], None)?;
        }
        Ok(changed)
    }
}

pub(super) struct Link {
    pub run: Handle,
    id: CardId,
    action: Arc<Mutex<String>>,
    /// When boards were last told of an action, in units of [`SHOW_EVERY`].
    shown: AtomicU64,
}

impl Host for Link {
    fn save(&self, work: &Work, step: String, event: Option<String>) -> std::result::Result<f64, Ending> {
        self.action.lock().unwrap_or_else(PoisonError::into_inner).clear();
        let (id, work) = (self.id, work.clone());
        let edit = move |change: &mut Change| {
            change.card.step = step;
            change.events.extend(event.map(|text| prd_backlog::Event { at: now(), text }));
        };
        self.run.ask(move |run| run.record(id, work, edit)).ok_or(Ending::Cancelled)
    }

    fn planned(&self, work: &Work, footprint: Footprint) -> std::result::Result<(), Ending> {
        let (id, work) = (self.id, work.clone());
        let edit = move |change: &mut Change| (change.card.footprint, change.card.has_plan) = (footprint, true);
        self.run.ask(move |run| run.record(id, work, edit)).map(drop).ok_or(Ending::Cancelled)
    }

    fn observed(&self, files: Vec<String>, lines: Lines) {
        let id = self.id;
        self.run.tell(move |run| {
            run.stale |=
                run.annotate(id, |card| (card.footprint.observed, card.footprint.observed_lines) = (files, lines))?;
            Ok(())
        });
    }

    fn action(&self, text: &str) {
        *self.action.lock().unwrap_or_else(PoisonError::into_inner) = headline(text, 200);
        if self.shown.swap(now() / SHOW_EVERY, Relaxed) != now() / SHOW_EVERY {
            self.run.tell(|run| {
                run.touch();
                Ok(())
            });
        }
    }

    fn progress(&self, done: usize, tasks: usize) {
        let (id, step) = (self.id, format!("task {}/{tasks}, in Superpowers", tasks.min(done + 1)));
        self.run.tell(move |run| run.annotate(id, |card| card.step = step).map(drop));
    }

    fn propose(&self, ideas: Vec<Spec>) {
        for mut spec in ideas {
            spec.body = format!("{}\n\nProposed by the agent of card {}.", spec.body, self.id);
            let lines = vec![Line { spec, ..Line::default() }];
            // An idea that fails the checks is not worth stopping a card for.
            self.run.tell(|run| {
                run.handler
                    .handle(None, Request::Add { lines, dry_run: false })
                    .map(drop)
                    .or_else(|e| if e.fatal { Err(e) } else { Ok(()) })
            });
        }
    }

    fn earlier(&self) -> Vec<(CardId, Work)> {
        let id = self.id;
        let earlier = move |run: &mut Run| {
            let (backlog, own) = (&run.handler.backlog, run.handler.backlog.card(id)?);
            let moving = backlog.cards().filter(|card| card.state.is_moving());
            let earlier = moving.filter(|card| (card.started, card.id) < (own.started, id));
            let sharing =
                earlier.filter(|card| card.footprint.observed.iter().any(|path| own.footprint.observed.contains(path)));
            sharing.map(|card| Ok((card.id, backlog.work(card.id)?))).collect()
        };
        self.run.ask(earlier).unwrap_or_default()
    }
}
