//! One agent call for a card: its budget, its record, and a second try.

use std::sync::mpsc;
use std::time::Duration;

use prd_agent::Failure;
use prd_backlog::text::{dollars, duration};
use prd_backlog::{Call, Role, Unit, now};
use prd_git::Worktree;

use crate::config::Engine;
use crate::reply::Unusable;
use crate::stage::FRESH_ROUND;
use crate::{Ending, Job};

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
            let run_is_tighter = self.allowance <= self.card_allowance();
            let fault = match self.call(worktree, role, &prompt)?.map(|message| read(&message)) {
                Ok(Ok(reply)) => return Ok(reply),
                Ok(Err(Unusable::Stopped(ending))) => return Err(ending),
                Ok(Err(Unusable::Malformed(fault))) => format!("gave no usable reply: {fault}"),
                Err(Failure::Failed(fault)) => format!("failed: {fault}"),
                Err(Failure::Budget) if run_is_tighter => return Err(Ending::OverBudget),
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
            prompt: prd_agent::redact_for_agent(prompt),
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
        Ok(outcome.message.map(|message| prd_agent::redact_for_agent(&message)))
    }
}
