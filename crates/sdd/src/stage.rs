//! The loop that every piece of work goes through: write, commit, test, review, and back to write for a fix round.

use prd_backlog::text::{headline, tail};
use prd_backlog::{Finding, Gate, Need, Role, Severity, Stage, Step, TaskDone, Unit, Verdict};
use prd_git::Worktree;

use crate::reply::{self, Review};
use crate::workplace::merging;
use crate::{Ending, Job, ledger};

pub(crate) const ROUNDS: u32 = 5;
/// From this round on, a fresh implementer on the stronger model takes over.
pub(crate) const FRESH_ROUND: u32 = 4;
/// A repair gets three tries in all.
const REPAIR_ROUNDS: u32 = 2;
const EVIDENCE: usize = 4000;

impl Job<'_> {
    pub(crate) fn stage(&self) -> &Stage {
        self.work.stage.as_ref().expect("steps are taken only within a stage")
    }

    pub(crate) fn stage_mut(&mut self) -> &mut Stage {
        self.work.stage.as_mut().expect("steps are taken only within a stage")
    }

    pub(crate) fn is_repair(&self) -> bool {
        matches!(self.stage().unit, Unit::Resolve(_) | Unit::Fix(_))
    }

    /// Takes the stage's next step, and records it.
    pub(crate) fn step(&mut self, worktree: &mut Worktree) -> Result<(), Ending> {
        let event = match self.stage().step {
            _ if self.stage().base.is_empty() => self.begin_repair(worktree)?,
            Step::Write if self.is_needless_fix(worktree)? => self.end_repair(worktree)?,
            Step::Write => self.write(worktree)?,
            Step::Commit => self.commit_step(worktree)?,
            Step::Test => match self.check(worktree)? {
                findings if findings.is_empty() => self.go_to(Step::Review),
                findings => self.send_back(findings)?,
            },
            Step::Review => self.review(worktree)?,
        };
        self.save(event)
    }

    fn go_to(&mut self, step: Step) -> Option<String> {
        self.stage_mut().step = step;
        None
    }

    pub(crate) fn record(&mut self, name: &str, verdict: Verdict, evidence: &str) {
        let (stage, commit) = (self.stage(), self.work.head.clone().unwrap_or_default());
        let (name, unit, round) = (name.to_owned(), stage.unit.to_string(), stage.round);
        let evidence = match evidence.split_once('\n') {
            Some((first, rest)) => format!("{first}\n{}", tail(rest, EVIDENCE)),
            None => tail(evidence, EVIDENCE).to_owned(),
        };
        self.work.gates.push(Gate { name, unit, round, commit, verdict, evidence });
    }

    fn write(&mut self, worktree: &Worktree) -> Result<Option<String>, Ending> {
        let role = match self.stage().round {
            _ if merging(self.repo(), &self.work, &worktree.head()?).is_some() => Role::Resolve,
            0 if !self.is_repair() => Role::Implement,
            _ => Role::Fix,
        };
        let prompt = self.write_prompt(role)?;
        let done = self.ask(worktree, role, &prompt, reply::done)?;
        self.host.propose(done.ideas);
        let stage = self.stage_mut();
        stage.summary = done.summary;
        stage.concerns = done.concerns.into_iter().map(|text| format!("The implementer has doubts: {text}")).collect();
        Ok(self.go_to(Step::Commit))
    }

    /// Commits all uncommitted work. Returns the output of a hook that rejects it.
    pub(crate) fn commit(&mut self, worktree: &Worktree, message: &str) -> Result<Option<String>, Ending> {
        if worktree.stage(self.work.head.as_deref().unwrap_or_default())? {
            let mut place = self.site.place(worktree, Some(self.card.id));
            // Hooks often run the project's own scripts, which the card may have changed. The key is outside.
            let confined = self.site.confined && self.repo().has_commit_hooks();
            (place.launcher, place.sandbox.commits) = (Vec::new(), true);
            place.env.extend(worktree.commit_env(message, !confined));
            let ran = self.site.shell(Worktree::COMMIT, &place, confined, self.cancel)?;
            if !ran.passed() {
                return Ok(Some(format!("git refused the commit, most likely through a hook:\n{}", ran.tail)));
            } else if confined && self.repo().signs_commits() {
                worktree.sign()?;
            }
        }
        let head = worktree.head()?;
        // The base only moves forward. If the target was rewound past it, landing leaves those commits out.
        let met = self.repo().merge_base(&head, &self.repo().tip(self.target())?)?;
        let base = self.work.base.clone().filter(|base| !self.repo().contains(&met, base)).unwrap_or(met);
        self.observe(&base, &head)?;
        (self.work.base, self.work.head) = (Some(base), Some(head));
        Ok(None)
    }

    fn commit_step(&mut self, worktree: &Worktree) -> Result<Option<String>, Ending> {
        if let Some(finding) = self.check_resolution(worktree)? {
            return self.send_back(vec![finding]);
        }
        let before = self.work.head.clone().unwrap_or_default();
        if let Some(rejected) = self.commit(worktree, &self.commit_message())? {
            self.record("commit", Verdict::Failed, &rejected);
            return self.send_back(vec![Finding::important(rejected)]);
        }
        if worktree.head()? == before && self.is_repair() {
            self.go_to(Step::Write);
            return Err(Ending::blocked("the repair changed nothing"));
        } else if worktree.head()? == before {
            // The agent may have found that the fault lay outside the tree.
            self.site.forget_failures();
        }
        Ok(self.go_to(Step::Test))
    }

    fn commit_message(&self) -> String {
        let (stage, card) = (self.stage(), &self.card);
        let subject = match (&stage.unit, self.parsed_plan()) {
            (Unit::Resolve(tip), _) if stage.round == 0 => self.merge_subject(tip),
            (Unit::Fix(_), _) => format!("Fit card {} to {}", card.id, self.target()),
            _ if stage.round > 0 => format!("Mend the findings of round {}", stage.round),
            (Unit::Task(number), Some(plan)) if plan.tasks.len() > 1 => plan.tasks[number - 1].title.clone(),
            _ => card.spec.title.clone(),
        };
        format!("{}\n\n{}\n\nCard: {}", headline(&subject, 100), tail(stage.summary.trim(), EVIDENCE), card.id)
    }

    fn review(&mut self, worktree: &Worktree) -> Result<Option<String>, Ending> {
        if self.stage().overruled {
            let open: String = self.stage().open.iter().map(|finding| format!("\n{finding}")).collect();
            self.record("review", Verdict::Warned, &format!("A person accepted the work, over these findings:{open}"));
            return self.pass(worktree.head()?);
        }
        let prompt = self.review_prompt(worktree)?;
        let Review { passed, findings } = self.ask(worktree, Role::Review, &prompt, reply::review)?;
        let concerns = self.stage().concerns.iter().map(|concern| format!("put before the reviewer: {concern}"));
        let evidence: Vec<String> = findings.iter().map(Finding::to_string).chain(concerns).collect();
        self.record("review", if passed { Verdict::Passed } else { Verdict::Failed }, &evidence.join("\n"));
        let (minor, open): (Vec<_>, Vec<_>) = findings.into_iter().partition(|found| found.severity == Severity::Minor);
        let head = worktree.head()?;
        let lines = ledger::review_lines(self.stage(), &head, &minor, &open);
        ledger::append(worktree, self.card.id, &mut self.work, &lines)?;
        self.work.deferred.extend(minor);
        if !passed {
            let stage = self.stage_mut();
            (stage.seen, stage.open) = (Some(head), open.clone());
            return self.send_back(open).map_err(|ending| match ending {
                Ending::NeedsPerson { reason, .. } => Ending::NeedsPerson { need: Need::Ruling, reason },
                other => other,
            });
        }
        self.pass(head)
    }

    fn pass(&mut self, head: String) -> Result<Option<String>, Ending> {
        let Stage { unit, base, round, summary, .. } = self.work.stage.take().unwrap_or_default();
        let last = match unit {
            Unit::Task(_) => {
                self.work.tasks.push(TaskDone { base, head: head.clone(), rounds: round, summary });
                self.work.plan.is_none()
            }
            Unit::Final => true,
            // A repair between two tasks is followed by the next task.
            Unit::Resolve(_) | Unit::Fix(_) => self.work.reviewed.is_some(),
        };
        self.work.reviewed = last.then_some(head);
        Ok(Some(format!("passed the review ({unit})")))
    }

    /// Opens the next fix round, or asks for a person after the last.
    fn send_back(&mut self, findings: Vec<Finding>) -> Result<Option<String>, Ending> {
        let rounds = if self.is_repair() { REPAIR_ROUNDS } else { ROUNDS };
        let first = findings.first().map_or(String::new(), |finding| headline(&finding.text, 200));
        let stage = self.stage_mut();
        (stage.findings, stage.step) = (findings, Step::Write);
        if stage.round >= rounds {
            return Err(Ending::blocked(format!("{} still fails after {rounds} fix rounds: {first}", stage.unit)));
        }
        stage.round += 1;
        if stage.round >= FRESH_ROUND {
            stage.session = None;
        }
        Ok(Some(format!("{} goes to fix round {}: {first}", stage.unit, stage.round)))
    }
}
