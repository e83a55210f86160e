//! After each event: ends what should no longer run, and starts what can.

use std::sync::Arc;
use std::time::{Duration, Instant};

use prd_agent::Cancel;
use prd_backlog::text::{dollars, duration};
use prd_backlog::{Card, CardId, Change, Landing, State, now};
use prd_scheduler::{Phase, Start};
use prd_sdd::config::Land;

use super::Run;
use crate::Result;
use crate::landing::Queue;

/// The only things that are polled are those that give no event: what a person does in git, and pull requests.
const RECHECK: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_secs(30);

impl Run {
    pub(super) fn dispatch(&mut self) -> Result<()> {
        if self.next_timer().is_some_and(|due| due <= Instant::now()) {
            self.look_again()?;
        }
        let stale = std::mem::take(&mut self.stale);
        if stale {
            for (id, worker) in &self.workers {
                if !self.handler.backlog.card(*id)?.state.holds_job() {
                    worker.cancel.cancel();
                }
            }
            self.live().view.pause = self.pause().or(self.throttle());
            if !self.is_stopping() {
                self.end_yields()?;
                self.fill_jobs()?;
                self.land()?;
            }
            self.live().view.busy = self.workers.len();
            self.touch();
        }
        let workers = &self.workers;
        let ended = self
            .replies
            .extract_if(.., |(_, response)| !response.cards.iter().any(|card| workers.contains_key(&card.id)));
        ended.for_each(|(reply, response)| _ = reply.send(Ok(response)));
        Ok(())
    }

    pub(super) fn next_timer(&self) -> Option<Instant> {
        let waits = self.broken.is_some() || self.handler.backlog.cards().any(|card| card.state.needs_person());
        let reset = self.limited.as_ref().map(|(reset, _)| *reset);
        waits
            .then_some(self.recheck)
            .into_iter()
            .chain(reset)
            .chain(self.kept_until)
            .min()
            .filter(|_| !self.is_stopping())
    }

    fn look_again(&mut self) -> Result<()> {
        self.recheck = Instant::now() + RECHECK;
        self.handler.settle()?;
        let tip = self.target_tip();
        let mended = self.broken.take_if(|(broken, _)| Some(&*broken) != tip.as_ref()).is_some();
        let reset = self.limited.take_if(|(reset, _)| *reset <= Instant::now()).is_some();
        self.retry_parked = true;
        let lands = |card: &Card| {
            matches!(card.state, State::Landing(Landing::Parked { .. }))
                || (self.poll <= Instant::now() && has_pull_request(card))
        };
        let overdue = self.kept_until.take_if(|until| *until <= Instant::now()).is_some();
        let moved = mended || reset || overdue || self.handler.backlog.cards().any(lands);
        self.stale |= moved || !self.live().notices.is_empty();
        Ok(())
    }

    fn target_tip(&mut self) -> Option<String> {
        let target = self.live().view.target.clone();
        self.site.repo.tip(&target).ok()
    }

    /// Why no agent may start.
    fn pause(&mut self) -> Option<String> {
        let budget = self.site.config.limits.run_usd;
        if let Some((reset, message)) = &self.limited {
            let wait = duration(reset.saturating_duration_since(Instant::now()).as_millis() as u64);
            Some(format!("the usage limit is reached, for about {wait}: {message}"))
        } else if self.over_budget || self.allowance() <= 0.0 {
            Some(format!("the run has spent its budget of {}", dollars(Some(budget))))
        } else {
            self.live().view.paused.then(|| "paused by you".into())
        }
    }

    /// Why no new card may start, while those under way go on.
    fn throttle(&self) -> Option<String> {
        let in_review = self.handler.backlog.cards().filter(|card| matches!(card.state, State::Review { .. })).count();
        match &self.broken {
            _ if in_review >= self.site.config.limits.in_review.max(1) => {
                Some(format!("{in_review} cards are in review, which is the limit"))
            }
            broken => broken.as_ref().map(|_| "the target fails its tests; prd doctor shows the output".into()),
        }
    }

    /// Each job's share of what is left of the run's budget, so that all of them together keep to it.
    pub(super) fn allowance(&mut self) -> f64 {
        (self.site.config.limits.run_usd - self.live().view.spent.unwrap_or(0.0)) / self.workers.len().max(1) as f64
    }

    /// A card stops yielding once the other has landed, or no longer moves by itself.
    fn end_yields(&mut self) -> Result<()> {
        let backlog = &self.handler.backlog;
        let moving = |id| backlog.card(id).is_ok_and(|card| card.state.is_moving());
        let freed = backlog
            .cards()
            .filter(|card| matches!(card.state, State::Running { yields_to: Some(other) } if !moving(other)));
        let changes =
            freed.map(|card| self.handler.moved(card.id, State::RUNNING, None, "goes on")).collect::<Result<_>>()?;
        self.handler.apply(changes, None)
    }

    fn fill_jobs(&mut self) -> Result<()> {
        self.kept_until = None;
        if self.pause().is_some() {
            return Ok(());
        }
        let free = |run: &Run| run.handler.jobs().saturating_sub(run.workers.len());
        let jobless =
            |card: &&Card| card.state.holds_job() && !self.workers.contains_key(&card.id) && self.is_in_scope(card.id);
        let resumed: Vec<CardId> =
            self.handler.backlog.cards().filter(jobless).map(|card| card.id).take(free(self)).collect();
        resumed.into_iter().try_for_each(|id| self.spawn(id))?;

        let tip = self.target_tip();
        self.broken.take_if(|(broken, _)| Some(&*broken) != tip.as_ref());
        let lands_by =
            self.handler.backlog.cards().filter_map(Phase::lands_by).filter_map(|by| by.checked_sub(now())).min();
        self.kept_until = lands_by.map(|millis| Instant::now() + Duration::from_millis(millis + 1));
        if free(self) == 0 || self.only.is_some() || (self.throttle().is_some() && self.broken.is_none()) {
            return Ok(());
        }
        let awaited = self.awaits_history.filter(|until| Instant::now() < *until);
        self.kept_until = self.kept_until.into_iter().chain(awaited).min();
        let changes = self.next_starts(free(self), awaited.is_some());
        // The cards that a newly planning one was to keep out are free, and get their turn in another round.
        self.stale |= changes.iter().any(|change| change.card.state != State::RUNNING);
        let ids: Vec<CardId> = changes.iter().map(|change| change.card.id).collect();
        self.handler.apply(changes, None)?;
        ids.iter().try_for_each(|&id| self.spawn(id))
    }

    /// The changes that give the free jobs to cards.
    fn next_starts(&self, free: usize, awaits_history: bool) -> Vec<Change> {
        self.handler.with_scheduler(|analysis, scheduler, phases| {
            let schedule = scheduler.schedule(phases, self.handler.jobs());
            // Until history says otherwise, a shared file is a conflict, which would put the wrong cards first.
            let unsure = awaits_history && !schedule.conflicting.is_empty();
            let free = if unsure { usize::from(self.workers.is_empty()) } else { free };
            let card = |node: usize| analysis.nodes[node].card;
            // Planning claims nothing, so a card that only a conflict holds up is planned meanwhile.
            let plannable = schedule.conflicting.into_iter().filter(|&node| card(node).needs_plan()).map(Start::Now);
            let allowed = |start: &Start| match *start {
                Start::Now(node) => {
                    !self.workers.contains_key(&card(node).id) && (self.broken.is_none() || card(node).spec.fixes_tests)
                }
                Start::AfterLanding => true,
            };
            let starts = schedule.starts.into_iter().chain(plannable).filter(allowed).take(free);
            starts.filter_map(Start::card).map(|node| started(card(node))).collect()
        })
    }

    /// Hands all that is queued to the landing thread, unless that is busy.
    fn land(&mut self) -> Result<()> {
        if self.lander.is_some() {
            return Ok(());
        }
        let (parked, poll) =
            (std::mem::take(&mut self.retry_parked), self.poll <= Instant::now() && self.site.config.land == Land::Pr);
        let due = |card: &&Card| match card.state {
            _ if !self.is_in_scope(card.id) || self.workers.contains_key(&card.id) => false,
            State::Landing(Landing::Queued) => true,
            State::Landing(Landing::Parked { .. }) => parked,
            _ => poll && has_pull_request(card),
        };
        let backlog = &self.handler.backlog;
        let cards = backlog
            .cards()
            .filter(due)
            .map(|card| Ok((card.clone(), backlog.work(card.id)?)))
            .collect::<Result<Vec<_>>>()?;
        if self.poll <= Instant::now() {
            self.poll = Instant::now() + POLL;
        }
        if !cards.is_empty() {
            let cancel = self.lander.insert(Cancel::default()).clone();
            let queue = Queue { site: Arc::clone(&self.site), run: self.handle(), cancel };
            std::thread::spawn(move || {
                let result = crate::run::worker::guarded(|| queue.land(cards));
                queue.run.tell(|run| {
                    (run.lander, run.stale) = (None, true);
                    run.recheck = Instant::now() + RECHECK;
                    run.learn();
                    result
                });
            });
        }
        Ok(())
    }

    /// Learns from new commits of the target in the background.
    pub(super) fn learn(&mut self) {
        let Some(tip) =
            self.target_tip().filter(|tip| !self.learning && Some(tip.as_str()) != self.handler.learned_tip())
        else {
            return;
        };
        let (repo, run) = (self.site.repo.clone(), self.handle());
        self.learning = true;
        std::thread::spawn(move || {
            // History is only ever a help, so a run goes on without it.
            let learned = prd_git::learn(&repo, &tip, None).ok();
            run.tell(|run| {
                (run.learning, run.awaits_history, run.stale) = (false, None, true);
                if let Some(learned) = learned {
                    run.handler.set_learned(learned);
                }
                Ok(())
            });
        });
    }
}

fn started(card: &Card) -> Change {
    let (state, started, event) = match (card.needs_plan(), card.started) {
        (true, started) => (State::Planning { approved: true }, started, "planning"),
        (false, None) => (State::RUNNING, Some(now()), "started"),
        (false, started) => (State::RUNNING, started, "resumed"),
    };
    Change::new(Card { state, started, ..card.clone() }, event)
}

fn has_pull_request(card: &Card) -> bool {
    matches!(card.state, State::Review { pull_request: Some(_), .. })
}
