//! A job's thread, and what its ending means for its card.

use std::sync::Arc;
use std::time::{Duration, Instant};

use prd_agent::Cancel;
use prd_backlog::text::{headline, short};
use prd_backlog::{CardId, Landing, State, now};
use prd_sdd::{Ending, Job};

use super::Run;
use crate::{Error, Result, Span};

/// How long to pause for a usage limit that does not say when it resets.
const UNKNOWN_RESET: Duration = Duration::from_secs(15 * 60);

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
        let (host, allowance) = (self.link(id), self.allowance());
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
}
