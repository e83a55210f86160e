//! Takes an errand to a worker, and to another if the trouble that it meets is the first one's own.

use std::sync::Arc;
use std::time::{Duration, Instant};

use prd_git::Worktree;
use prd_model::{CommitId, Fault};
use prd_worker::{Errand, ErrandResult, Halt, OnActivity, StepContext, Workers, is_shortage};

use super::roll::{Rest, Wish};
use super::seat::Seat;
use super::{Fleet, shared_disk};
use crate::lock;

/// An errand that loses this many workers in a row may be what ends them, as by using up their memory.
const LOSSES: usize = 3;
/// The longest that a worker is passed over for trouble of its own.
const REST: Duration = Duration::from_secs(300);

/// Serves one step, and says what its errands wait for.
pub struct Courier<'a> {
    pub fleet: &'a Arc<Fleet>,
    pub on_wait: &'a (dyn Fn(String) + Sync),
}

impl Workers for Courier<'_> {
    fn send(&self, context: StepContext, errand: &Errand, on_activity: OnActivity) -> ErrandResult {
        if let Errand::Call(ask) = errand {
            // A call is the engine's to make again, with its edits and what is left of its budget.
            let mut report = self.send_once(context, errand, on_activity);
            let mut losses = lock(&self.fleet.losses);
            let piece = (context.card, ask.question.unit());
            let count = losses.remove(&piece).unwrap_or(0) + 1;
            match &mut report {
                ErrandResult::Lost(loss) if count == LOSSES => loss.is_repeated = true,
                ErrandResult::Lost(_) => _ = losses.insert(piece, count),
                _ => {}
            }
            return report;
        }
        for _ in 1..LOSSES {
            match self.send_once(context, errand, on_activity) {
                ErrandResult::Lost(_) => {}
                report => return report,
            }
        }
        self.send_once(context, errand, on_activity)
    }

    fn set_up(&self, context: StepContext, worktree: &mut Worktree, commit: &CommitId) -> Option<ErrandResult> {
        let errand = Errand::set_up(commit);
        let shares_disk = !context.site.config.launcher.is_empty();
        shares_disk.then(|| shared_disk::send(self.fleet, context, &errand, worktree, &|_| {}).unwrap_or_else(halted))
    }
}

fn halted(Halt(fault): Halt) -> ErrandResult {
    ErrandResult::Halted(fault)
}

impl Courier<'_> {
    fn send_once(&self, context: StepContext, errand: &Errand, on_activity: OnActivity) -> ErrandResult {
        if context.site.config.launcher.is_empty() {
            return self.send_to_member(context, errand, on_activity).unwrap_or_else(ErrandResult::Halted);
        }
        let worktree = shared_disk::take_worktree(context, errand).map_err(Halt::from);
        let sent = worktree
            .and_then(|mut worktree| shared_disk::send(self.fleet, context, errand, &mut worktree, on_activity));
        sent.unwrap_or_else(halted)
    }

    fn send_to_member(
        &self,
        context: StepContext,
        errand: &Errand,
        on_activity: OnActivity,
    ) -> Result<ErrandResult, Fault> {
        let mut wish = Wish { agent: errand.agent().map(str::to_owned), card: context.card, ..Wish::default() };
        if let Errand::Call(ask) = errand {
            wish.session = ask.session.as_ref().and_then(|session| session.worker.clone());
        }
        loop {
            let seat = Seat::take(self.fleet, context, wish.clone(), self.on_wait)?;
            let report = seat.carry(context, errand, on_activity);
            let rest = report.fault().and_then(|fault| rest_for(fault, errand));
            if rest.is_some_and(|rest| self.relieve(seat.place, rest)) {
                let ErrandResult::Called(mut outcome) = report else { continue };
                outcome.result = Err(Fault::Interrupted);
                return Ok(ErrandResult::Called(outcome));
            }
            let is_doubtful = report.casts_doubt_on_worker(errand);
            match wish.doubted {
                None if is_doubtful => wish.doubted = Some(seat.place),
                Some(doubted)
                    if !is_doubtful && report.fault().is_none() && !matches!(report, ErrandResult::Lost(_)) =>
                {
                    let cause = format!("it fails what {} can run; prd doctor says more", seat.name);
                    self.relieve(doubted, Rest { until: Instant::now() + REST, cause, agent: None });
                    return Ok(report);
                }
                _ => return Ok(report),
            }
            if !lock(&self.fleet.roll).can_suit(&wish) {
                return Ok(report);
            }
        }
    }

    /// False if no other worker can take over.
    fn relieve(&self, place: usize, rest: Rest) -> bool {
        let mut roll = lock(&self.fleet.roll);
        let text = format!("{} is passed over for now: {}", roll.members[place].name, rest.cause);
        let is_relieved = roll.rest(place, rest);
        drop(roll);
        if is_relieved {
            self.fleet.tell(text, false);
        }
        is_relieved
    }
}

/// None unless the fault may be one worker's alone. Each has its own login, disk and memory.
fn rest_for(fault: &Fault, errand: &Errand) -> Option<Rest> {
    let until_reset = |at: &u64| Duration::from_millis(at.saturating_mul(1000).saturating_sub(prd_backlog::now()));
    let (cause, agent, time) = match fault {
        Fault::Fatal(cause) => (cause, None, REST),
        Fault::Overloaded(cause) if is_shortage(cause) => (cause, None, REST),
        Fault::Refused(cause) => (cause, errand.agent(), REST),
        Fault::Limited { message, resets_at } => {
            (message, errand.agent(), resets_at.as_ref().map_or(REST, until_reset))
        }
        _ => return None,
    };
    let until = Instant::now() + time.clamp(Duration::from_secs(1), REST);
    Some(Rest { until, cause: cause.clone(), agent: agent.map(str::to_owned) })
}
