//! A job's thread, what it reports to the event loop, and what its ending means for its card.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use prd_agent::Cancel;
use prd_backlog::text::{headline, short};
use prd_backlog::{Call, CardId, Change, Footprint, Landing, Line, Lines, Spec, State, Work, now};
use prd_sdd::{Ending, Host, Job};

use super::{Handle, Run};
use crate::{Error, Request, Result, Span};

/// How long to pause for a usage limit that does not say when it resets.
const UNKNOWN_RESET: Duration = Duration::from_secs(15 * 60);
/// In milliseconds.
const SHOW_EVERY: u64 = 50;

pub(super) struct Worker {
    pub cancel: Cancel,
    /// From 1, for the timeline.
    number: usize,
}

/// A thread that panics must still report back, or the run would wait for it for ever.
pub(super) fn guarded<T>(act: impl FnOnce() -> T) -> Result<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(act))
        .map_err(|_| Error::new("prd has a bug, and stopped; no work is lost"))
}

impl Run {
    pub(super) fn spawn(&mut self, id: CardId) -> Result<()> {
        let (card, work) = (self.handler.backlog.card(id)?.clone(), self.handler.backlog.work(id)?);
        let number =
            (1..).find(|number| self.workers.values().all(|worker| worker.number != *number)).unwrap_or_default();
        let (site, agent, cancel) = (Arc::clone(&self.site), self.agent.clone()?, Cancel::default());
        let (target, run) = (self.live().view.target.clone(), self.live().view.started);
        self.live().spans.insert(id, Span { job: number, card: id, role: None, from: now(), to: 0 });
        self.workers.insert(id, Worker { cancel: cancel.clone(), number });
        let action = Arc::clone(self.live().actions.entry(id).or_default());
        let (host, allowance) = (Link { run: self.handle(), id, action, shown: AtomicU64::new(0) }, self.allowance());
        std::thread::spawn(move || {
            let job = Job {
                site: &site,
                agent: &agent,
                host: &host,
                cancel: &cancel,
                card,
                work,
                target,
                run,
                number,
                allowance,
            };
            let ending = guarded(|| job.run());
            host.run.tell(move |run| {
                run.workers.remove(&id);
                run.live().actions.remove(&id);
                run.live().spans.remove(&id);
                run.stale = true;
                run.ended(id, ending?)
            });
        });
        Ok(())
    }

    fn ended(&mut self, id: CardId, ending: Ending) -> Result<()> {
        let state = self.handler.backlog.card(id)?.state.clone();
        let back = match state {
            State::Planning { approved: false } => State::Idea,
            State::Landing(_) => state.clone(),
            _ => State::Approved,
        };
        let (next, event) = match ending {
            Ending::Planned => (back, "planned".to_owned()),
            Ending::Reviewed => (State::Landing(Landing::Queued), "is built".into()),
            Ending::Yielded(other) => (
                State::Running { yields_to: Some(other) },
                format!("yields to card {other}, since their changes collide"),
            ),
            // An idea is never blocked, since sending it on from there would approve it.
            Ending::NeedsPerson { reason, .. } if back == State::Idea => (back, format!("was not planned: {reason}")),
            Ending::NeedsPerson { need, reason } => {
                (State::Blocked { need, reason: reason.clone() }, format!("needs you: {reason}"))
            }
            Ending::OverBudget => {
                self.over_budget = true;
                (back, "waits, because the run's budget is spent".into())
            }
            Ending::Cancelled => (back, "interrupted".into()),
            Ending::TargetFails { tip, output } => {
                let event = format!("waits, because the target fails its tests at {}", short(&tip));
                if self.broken.replace((tip, output.clone())).is_none() && self.watch {
                    self.live().notices.push(super::Notice {
                        card: None,
                        text: format!("the target fails its tests. {output}"),
                        attention: true,
                    });
                }
                (back, event)
            }
            Ending::UsageLimit { message, resets_at } => {
                let wait = resets_at.map_or(UNKNOWN_RESET, |at| {
                    Duration::from_secs(at.saturating_sub(now() / 1000).clamp(1, 8 * 86_400))
                });
                self.limited = Some((Instant::now() + wait, headline(&message, 200)));
                (
                    back,
                    format!(
                        "waits for the usage limit, for about {}",
                        prd_backlog::text::duration(wait.as_millis() as u64)
                    ),
                )
            }
            Ending::Halt { reason, blames } => {
                self.fail(Error::new(&reason).hint("when that is put right, prd run resumes every card"));
                (if blames { State::blocked(&reason) } else { back }, format!("stopped the run: {reason}"))
            }
        };
        // A person has stopped or dropped it meanwhile, and that stands.
        if !state.holds_job() {
            return Ok(());
        }
        let mut change = self.handler.moved(id, next, None, event)?;
        if self.handler.backlog.work(id)?.branch.is_none() {
            change.card.started = None;
        }
        self.handler.apply(vec![change], None)
    }

    fn record(&mut self, id: CardId, work: Work, edit: impl FnOnce(&mut Change)) -> Result<f64> {
        let mut card = self.handler.backlog.card(id)?.clone();
        let before = std::mem::replace(&mut card.cost, Call::total_cost(&work.calls));
        if let Some(cost) = card.cost.filter(|cost| Some(*cost) != before) {
            *self.live().view.spent.get_or_insert(0.0) += cost - before.unwrap_or(0.0);
        }
        card.worked += self.live().spans.get(&id).map_or(0, |span| now().saturating_sub(span.from));
        let mut change = Change { card, work: Some(work), events: Vec::new() };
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
        self.handler
            .apply(changed.then(|| Change { card, work: None, events: Vec::new() }).into_iter().collect(), None)?;
        Ok(changed)
    }
}

struct Link {
    run: Handle,
    id: CardId,
    action: Arc<Mutex<String>>,
    /// When boards were last told of an action, in units of [`SHOW_EVERY`].
    shown: AtomicU64,
}

impl Host for Link {
    fn save(&self, work: &Work, step: String, event: Option<String>) -> std::result::Result<f64, Ending> {
        self.action.lock().into_iter().for_each(|mut action| action.clear());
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
        self.action.lock().into_iter().for_each(|mut action| *action = headline(text, 200));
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
