//! One agent call for a card: its budget, its record, the watch on its worktree, and what it may not do.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use prd_agent::Failure;
use prd_backlog::text::{dollars, duration, short};
use prd_backlog::{Call, Role, Unit, now};
use prd_git::Worktree;

use crate::config::Engine;
use crate::reply::Unusable;
use crate::stage::FRESH_ROUND;
use crate::{Ending, Job, ledger};

/// The watch on a worktree looks this soon after the agent acts, and ever more rarely while nothing changes.
const WATCH: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(8)];

impl Job<'_> {
    /// Calls the agent and reads its reply. A call that fails, or gives no usable reply, gets one more try.
    pub(crate) fn ask<T>(
        &mut self,
        worktree: &Worktree,
        role: Role,
        prompt: &str,
        read: fn(&str) -> Result<T, Unusable>,
    ) -> Result<T, Ending> {
        let (mut prompt, mut tries) = (prompt.to_owned(), 0);
        loop {
            let fault = match self.call(worktree, role, &prompt)?.map(|message| read(&message)) {
                Ok(Ok(reply)) => return Ok(reply),
                Ok(Err(Unusable::Stopped(ending))) => return Err(ending),
                Ok(Err(Unusable::Malformed(fault))) => format!("gave no usable reply: {fault}"),
                Err(Failure::Failed(fault)) => format!("failed: {fault}"),
                Err(Failure::Budget) if self.allowance <= self.card_allowance() => return Err(Ending::OverBudget),
                Err(failure) => return Err(failure.into()),
            };
            tries += 1;
            if tries == 2 {
                return Err(Ending::blocked(format!("the {role} call {fault}")));
            }
            self.save(Some(format!("the {role} call {fault}; trying once more")))?;
            prompt += &format!(
                "\n\n# Second try\n\nThe first try {fault}\nEnd with the JSON object that is described above.\n"
            );
        }
    }

    fn card_allowance(&self) -> f64 {
        self.site.config.limits.card_usd
            - Call::total_cost(self.work.calls.iter().skip(self.work.attempt_calls)).unwrap_or(0.0)
    }

    fn call(&mut self, worktree: &Worktree, role: Role, prompt: &str) -> Result<Result<String, Failure>, Ending> {
        let (config, repo) = (&self.site.config, &self.site.repo);
        let worked = self.work.calls.iter().skip(self.work.attempt_calls).map(|call| call.millis).sum();
        let time_left = config.limits.card_minutes.0.saturating_sub(Duration::from_millis(worked));
        if self.card_allowance() <= 0.0 {
            return Err(Ending::blocked(format!(
                "it has spent its budget of {}",
                dollars(Some(config.limits.card_usd))
            )));
        } else if time_left.is_zero() {
            return Err(Ending::blocked(format!("it has used its {} of agent time", duration(worked))));
        } else if self.allowance <= 0.0 {
            return Err(Ending::OverBudget);
        }
        let stage = self.work.stage.as_ref().filter(|_| role != Role::Plan);
        let read_only = matches!(role, Role::Plan | Role::Review);
        let is_final = stage.is_some_and(|stage| stage.unit == Unit::Final);
        let superpowers = config.engine == Engine::Superpowers && role == Role::Implement && is_final;
        let strong = if read_only { is_final } else { stage.is_some_and(|stage| stage.round >= FRESH_ROUND) };
        let call = prd_agent::Call {
            prompt: prd_agent::redact(prompt),
            read_only,
            model: config.model(role, strong),
            resume: stage.filter(|_| !read_only).and_then(|stage| stage.session.clone()),
            budget_usd: Some(self.card_allowance().min(self.allowance)),
            idle: config.limits.idle_minutes.0,
            total: if superpowers { time_left } else { time_left.min(config.limits.call_minutes.0) },
            superpowers,
        };
        let mut place = self.site.place(worktree, Some(self.card.id));
        place.env.extend([("PRD_ROLE".into(), role.to_string()), ("GIT_REFLOG_ACTION".into(), self.reflog_action())]);
        if let Some(Unit::Task(number)) = stage.map(|stage| &stage.unit) {
            place.env.push(("PRD_TASK".into(), number.to_string()));
        }
        let (head, tip, at) = (worktree.head()?, repo.tip(self.target())?, now());

        self.site.log(
            self.card.id,
            &stage.map_or(role.to_string(), |stage| format!("{}, round {}: {role}", stage.unit, stage.round)),
        );

        let (acted, actions) = mpsc::sync_channel(1);
        let outcome = std::thread::scope(|scope| {
            if matches!(role, Role::Implement | Role::Fix) {
                scope.spawn(|| self.watch(worktree, actions, superpowers));
            }
            let host = self.host;
            let on_action = move |action: &str| {
                _ = acted.try_send(());
                host.action(action);
            };
            self.agent.call(&call, &place, self.cancel, &on_action)
        });

        let prd_agent::Usage { input_tokens, output_tokens, cost_usd: cost } = outcome.usage;
        let (millis, run, job) = (now().saturating_sub(at), self.run, self.number);
        self.work.calls.push(Call { role, at, millis, run, job, input_tokens, output_tokens, cost });
        if !read_only {
            self.stage_mut().session = outcome.session;
        }
        self.check_target_unmoved(worktree, &tip)?;
        if read_only {
            self.undo_changes(worktree, role, &head)?
        } else {
            self.check_branch(worktree, &head)?
        }
        Ok(outcome.message.map(|message| prd_agent::redact(&message)))
    }

    /// Keeps the card's observed footprint up to date until the call ends and drops its end of `actions`.
    fn watch(&self, worktree: &Worktree, actions: mpsc::Receiver<()>, follow_ledger: bool) {
        let (mut pause, mut cost, mut seen) = (WATCH[0], Duration::ZERO, self.work.head.clone());
        let mut due = Instant::now() + pause;
        loop {
            match actions.recv_timeout(due.saturating_duration_since(Instant::now())) {
                Err(RecvTimeoutError::Disconnected) => return,
                Ok(()) => due = due.min(Instant::now() + WATCH[0].max(cost * 50)),
                Err(RecvTimeoutError::Timeout) => {
                    let started = Instant::now();
                    // A look that fails, as when a file vanishes under it, is made good by the next.
                    let snapshot = worktree.snapshot().ok();
                    pause = if snapshot == seen { (pause * 2).min(WATCH[1]) } else { WATCH[0] };
                    if let (Some(base), Some(commit), true) = (&self.work.base, &snapshot, snapshot != seen) {
                        _ = self.observe(base, commit);
                    }
                    if let Some(ledger) = ledger::read(worktree, self.card.id).filter(|_| follow_ledger) {
                        self.host.progress(ledger::completed(&ledger), self.tasks().map_or(0, |plan| plan.tasks.len()));
                    }
                    (seen, cost) = (snapshot, started.elapsed());
                    due = Instant::now() + pause.max(cost * 50);
                }
            }
        }
    }

    pub(crate) fn observe(&self, base: &str, commit: &str) -> Result<(), Ending> {
        self.host.observed(self.repo().changed_paths(base, commit)?, self.repo().changed_lines(base, commit)?);
        Ok(())
    }

    fn reflog_action(&self) -> String {
        format!("agent of card {}.", self.card.id)
    }

    /// The user and the landing queue move the target too, so the reflog must say that it was the agent.
    fn check_target_unmoved(&mut self, worktree: &Worktree, before: &str) -> Result<(), Ending> {
        let (repo, target) = (&self.site.repo, self.target().to_owned());
        let now = repo.tip(&target).unwrap_or_default();
        if now == before {
            return Ok(());
        }
        let head = worktree.head()?;
        let holds_own = repo.contains(&now, &head) && !repo.contains(before, &head);
        let blamed = now.is_empty()
            || repo
                .moved_by(&target, before, &self.reflog_action())?
                .unwrap_or(holds_own || !repo.contains(&now, before));
        if blamed {
            self.work.moved_target = true;
            let saved = repo.save(self.card.id, before)?;
            let (id, to) = (self.card.id, if now.is_empty() { "nothing" } else { short(&now) });
            let reason = format!(
                "the agent of card {id} moved {target} from {} to {to}; the old tip is kept as {saved}",
                short(before)
            );
            return Err(Ending::Halt { reason, blames: true });
        }
        Ok(())
    }

    /// A planner or reviewer may change nothing. What it did change is saved, and undone.
    fn undo_changes(&mut self, worktree: &Worktree, role: Role, head: &str) -> Result<(), Ending> {
        let branch = self.work.branch.clone().filter(|_| role != Role::Plan);
        if worktree.has_edits()? || worktree.head()? != head || worktree.branch() != branch {
            let saved = self.repo().save(self.card.id, &worktree.snapshot()?)?;
            worktree.discard()?;
            worktree.switch(branch.as_deref(), head)?;
            self.save(Some(format!("the {role} call changed the worktree; that was undone, and is kept as {saved}")))?;
        }
        Ok(())
    }

    fn check_branch(&mut self, worktree: &Worktree, before: &str) -> Result<(), Ending> {
        if worktree.branch() != self.work.branch {
            let saved = self.repo().save(self.card.id, &worktree.snapshot()?)?;
            return Err(Ending::blocked(format!("the agent left the card's branch; its work is kept as {saved}")));
        }
        // Commits that were judged stay on the branch. What the agent made of them becomes a change on top.
        if !self.repo().contains(&worktree.head()?, before) {
            let snapshot = worktree.snapshot()?;
            self.repo().save(self.card.id, &snapshot)?;
            worktree.switch(self.work.branch.as_deref(), before)?;
            worktree.restore(&snapshot)?;
        }
        Ok(())
    }
}
