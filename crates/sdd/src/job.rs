//! One card's turn with a job: planning it, or building it up to a reviewed branch.

use prd_agent::{Agent, Cancel, Failure};
use prd_backlog::text::short;
use prd_backlog::{Card, CardId, Finding, Footprint, Lines, Need, Role, Spec, Stage, State, Step, Unit, Work, limits};
use prd_git::{Repo, Worktree};

use crate::config::Engine;
use crate::plan::{self, Plan};
use crate::{Site, Tested, current_work, planned_footprint, reply};

/// Why a job ended.
#[derive(Clone, Debug, PartialEq)]
pub enum Ending {
    Planned,
    Reviewed,
    /// Its changes collide with those of this earlier card.
    Yielded(CardId),
    NeedsPerson {
        need: Need,
        reason: String,
    },
    Cancelled,
    /// The run has no more money for it.
    OverBudget,
    /// No agent was paid, because this commit of the target fails.
    TargetFails {
        tip: String,
        output: String,
    },
    UsageLimit {
        message: String,
        resets_at: Option<u64>,
    },
    /// No card can go on. `blames` says that this card's agent is the cause.
    Halt {
        reason: String,
        blames: bool,
    },
}

impl Ending {
    pub(crate) fn blocked(reason: impl Into<String>) -> Self {
        Ending::NeedsPerson { need: Need::Decision, reason: reason.into() }
    }
}

impl From<prd_git::Error> for Ending {
    fn from(error: prd_git::Error) -> Self {
        Ending::blocked(error.to_string())
    }
}

impl From<Failure> for Ending {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Cancelled => Ending::Cancelled,
            Failure::UsageLimit { message, resets_at } => Ending::UsageLimit { message, resets_at },
            Failure::Login(_) | Failure::Spawn(_) => Ending::Halt { reason: failure.to_string(), blames: false },
            _ => Ending::blocked(format!("the agent stopped: {failure}")),
        }
    }
}

/// The run, as a job sees it.
pub trait Host: Sync {
    /// Returns once the record is durable, with the dollars of the run's budget that this job may spend.
    fn save(&self, work: &Work, step: String, event: Option<String>) -> Result<f64, Ending>;
    /// Like [`Host::save`], for a record that has gained its plan.
    fn planned(&self, work: &Work, footprint: Footprint) -> Result<(), Ending>;
    fn observed(&self, files: Vec<String>, lines: Lines);
    fn action(&self, text: &str);
    /// How far the ledger of Superpowers says that the plan has come.
    fn progress(&self, done: usize, tasks: usize);
    fn propose(&self, ideas: Vec<Spec>);
    /// The cards under way that began before this one.
    fn earlier(&self) -> Vec<(CardId, Work)>;
}

pub struct Job<'a> {
    pub site: &'a Site,
    pub agent: &'a Agent,
    pub host: &'a dyn Host,
    pub cancel: &'a Cancel,
    pub card: Card,
    pub work: Work,
    /// The branch to land on, if the card has none yet.
    pub target: String,
    /// When the run began, and which of its jobs this is.
    pub run: u64,
    pub number: usize,
    /// The dollars of the run's budget that this job may spend.
    pub allowance: f64,
}

impl Job<'_> {
    /// Does what the card's state asks for, and gives its worktree back with all work saved.
    pub fn run(mut self) -> Ending {
        self.catch_up();
        let ending = match self.card.state {
            State::Planning { .. } => self.plan(),
            _ => self.check_plan_approved().and_then(|()| self.in_worktree(Self::build)),
        };
        let ending = ending.unwrap_or_else(|ending| ending);
        self.save(None).err().unwrap_or(ending)
    }

    pub(crate) fn repo(&self) -> &Repo {
        &self.site.repo
    }

    pub(crate) fn target(&self) -> &str {
        self.work.target.as_deref().unwrap_or(&self.target)
    }

    /// A lite card has none, and is its own single task.
    pub(crate) fn parsed_plan(&self) -> Option<Plan> {
        self.work.plan.as_ref().map(|text| plan::parse(text, &[], &self.repo().checkout))
    }

    pub(crate) fn save(&mut self, event: Option<String>) -> Result<(), Ending> {
        let step = match (&self.work.stage, &self.card.state) {
            (_, State::Planning { .. }) => "planning".to_owned(),
            (None, _) => String::new(),
            (Some(Stage { unit, step, round, .. }), _) => {
                let of = self
                    .parsed_plan()
                    .filter(|_| matches!(unit, Unit::Task(_)))
                    .map(|plan| format!("/{}", plan.tasks.len()));
                let step = ["write", "commit", "test", "review"][*step as usize];
                let round = if *round > 0 { format!(", round {round}") } else { String::new() };
                format!("{unit}{}, {step}{round}", of.unwrap_or_default())
            }
        };
        self.allowance = self.host.save(&self.work, step, event)?;
        Ok(())
    }

    /// Takes account of what a person has done since the last job.
    fn catch_up(&mut self) {
        let (card, work) = (&self.card, &mut self.work);
        let comments: Vec<Finding> = card.notes.iter().skip(work.notes_seen).map(Finding::important).collect();
        work.notes_seen = card.notes.len();
        if work.attempt == card.attempt {
            return;
        }
        (work.attempt, work.attempt_calls, work.moved_target) = (card.attempt, work.calls.len(), false);
        (work.repairs, work.cleared) = (Vec::new(), None);
        if let Some(stage) = &mut work.stage {
            (stage.round, stage.warned) = (stage.round.min(1), false);
        } else if !comments.is_empty()
            && let Some(reviewed) = work.reviewed.take()
        {
            let (findings, open, seen) = (comments.clone(), comments, Some(reviewed.clone()));
            work.stage =
                Some(Stage { unit: Unit::Final, base: reviewed, round: 1, findings, open, seen, ..Stage::default() });
        }
    }

    fn check_plan_approved(&self) -> Result<(), Ending> {
        let held = self.card.spec.hold_plan || self.site.config.hold_plan;
        if held && self.work.plan.is_some() && !self.work.plan_approved && self.work.branch.is_none() {
            return Err(Ending::NeedsPerson { need: Need::PlanApproval, reason: "its plan waits for approval".into() });
        }
        Ok(())
    }

    /// No agent is paid to work on a target that fails, unless mending it is the point.
    pub(crate) fn check_target(&self, worktree: &mut Worktree) -> Result<(), Ending> {
        let Some(command) = self.site.config.test.as_ref().filter(|_| !self.card.spec.fixes_tests) else {
            return Ok(());
        };
        self.host.action(&format!("testing {} before any agent starts", self.target()));
        let tested = self.site.test(command, worktree, Some(self.card.id), self.cancel)?;
        self.host.action("");
        match tested {
            Tested::Failed(output) => Err(Ending::TargetFails { tip: worktree.head()?, output }),
            _ => Ok(()),
        }
    }

    fn plan(&mut self) -> Result<Ending, Ending> {
        self.save(None)?;
        let tip = self.repo().tip(self.target())?;
        let (mut worktree, _) = self.repo().take_worktree(prd_git::Owner::Nobody)?;
        worktree.switch(None, &tip)?;
        self.check_target(&mut worktree)?;
        let prompt = self.plan_prompt();
        let text = self.ask(&worktree, Role::Plan, &prompt, reply::plan)?;
        limits::check_plan(&text).map_err(|error| Ending::blocked(error.to_string()))?;
        let footprint = planned_footprint(self.repo(), &text, &self.repo().tracked());
        (self.work.plan, self.work.plan_base, self.work.plan_approved) = (Some(text), Some(tip), false);
        self.host.planned(&self.work, footprint)?;
        if self.card.state == (State::Planning { approved: true }) {
            self.check_plan_approved()?;
        }
        Ok(Ending::Planned)
    }

    fn build(&mut self, worktree: &mut Worktree) -> Result<Ending, Ending> {
        loop {
            if self.cancel.is_cancelled() {
                return Err(Ending::Cancelled);
            }
            if self.work.stage.is_some() {
                self.step(worktree)?;
            } else if self.work.reviewed.is_some() {
                return Ok(Ending::Reviewed);
            } else if let Some(other) = self.collision()? {
                self.work.yielded = true;
                return Ok(Ending::Yielded(other));
            } else {
                self.work.stage = Some(self.next_stage(worktree)?);
                self.save(None)?;
            }
        }
    }

    fn next_stage(&mut self, worktree: &Worktree) -> Result<Stage, Ending> {
        let tip = self.repo().tip(self.target())?;
        if !self.take_in(worktree, &tip)? && self.work.yielded {
            self.work.yielded = false;
            return Ok(Stage { unit: Unit::Resolve(tip), ..Stage::default() });
        }
        self.work.yielded = false;
        let (base, done) = (worktree.head()?, self.work.tasks.len());
        let (unit, step) = match self.parsed_plan() {
            Some(_) if self.site.config.engine == Engine::Superpowers && done == 0 => (Unit::Final, Step::Write),
            plan if done < plan.as_ref().map_or(1, |plan| plan.tasks.len()) => (Unit::Task(done + 1), Step::Write),
            _ => (Unit::Final, Step::Test),
        };
        Ok(Stage { unit, step, base, ..Stage::default() })
    }

    /// Merges the target into the branch. False if that conflicts.
    pub(crate) fn take_in(&mut self, worktree: &Worktree, tip: &str) -> Result<bool, Ending> {
        let head = worktree.head()?;
        // A target that was rewritten is left for landing to deal with.
        if self.repo().contains(&head, tip)
            || self.work.base.as_ref().is_some_and(|base| !self.repo().contains(tip, base))
        {
            return Ok(true);
        }
        let merge = self.repo().merge(&head, tip)?;
        if merge.clean {
            let commit = match self.repo().contains(tip, &head) {
                true => tip.to_owned(),
                false => self.repo().commit_tree(&merge.tree, &[&head, tip], &self.merge_subject(tip))?,
            };
            worktree.switch(self.work.branch.as_deref(), &commit)?;
            (self.work.base, self.work.head) = (Some(tip.to_owned()), Some(commit));
        }
        Ok(merge.clean)
    }

    pub(crate) fn merge_subject(&self, tip: &str) -> String {
        format!("Merge {} at {} into card {}", self.target(), short(tip), self.card.id)
    }

    /// An earlier card whose work so far conflicts with this one's.
    fn collision(&self) -> Result<Option<CardId>, Ending> {
        let Some(head) = self.work.head.as_ref().filter(|_| !self.work.tasks.is_empty()) else { return Ok(None) };
        let tip = self.repo().tip(self.target())?;
        let subject = |card, head| prd_git::Subject { card, head, target: tip.clone() };
        let mut subjects = vec![subject(self.card.id, head.clone())];
        for (id, work) in self.host.earlier().into_iter().filter(|(_, work)| work.target == self.work.target) {
            subjects.extend(
                current_work(self.repo(), self.repo().worktree_of(id).as_ref(), &work).map(|head| subject(id, head)),
            );
        }
        if subjects.len() == 1 {
            return Ok(None);
        }
        let found = prd_git::conflicts(self.repo(), &subjects, Some(self.card.id), false)?;
        Ok(found.iter().find_map(|found| found.cards.get(1).copied()))
    }
}
