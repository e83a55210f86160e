//! Turns what is due for a card into a step for a worker.

use std::path::Path;

use prd_analyzer::Node;
use prd_model::config::{Builder, Rule};
use prd_model::step::{Ask, Brief, CallLimits, Check, Question, Reviewing, Writing};
use prd_model::{
    BranchName, Build, Card, Cause, CommitId, Patch, Pattern, Phase, Piece, Role, StepKind, TaskNumber, Unit, Wording,
    Work,
};

use crate::{Due, FRESH_ROUND, Practice, message, plan};

pub struct Orders<'a> {
    pub card: &'a Card,
    pub work: &'a Work,
    pub practice: &'a Practice,
    pub target: &'a BranchName,
}

impl Orders<'_> {
    /// The places of the project's rules that the card's tags or files trigger.
    fn rules(&self) -> Vec<usize> {
        let config = &self.practice.config;
        if config.rules.is_empty() {
            return Vec::new();
        }
        let node = Node::new(self.card, config);
        let files: Vec<Pattern> = self.card.files().iter().map(|file| Pattern::lenient(file)).collect();
        let applies = |rule: &Rule| {
            let mut tags =
                rule.tags.iter().map(|tag| Pattern::literal(tag.to_lowercase().rsplit(':').next().unwrap_or(tag)));
            (rule.tags.is_empty() && rule.paths.is_empty())
                || tags.any(|tag| node.changes.iter().chain(&node.needs).any(|area| area.overlaps(&tag)))
                || rule.paths.iter().any(|path| files.iter().any(|file| file.overlaps(path)))
        };
        (0..config.rules.len()).filter(|place| applies(&config.rules[*place])).collect()
    }

    /// Its limits are for the engine to fill in, which keeps the budget.
    fn ask(&self, role: Role, strong: bool, commit: &CommitId, question: Question) -> Ask {
        let spec = &self.card.spec;
        let brief = Brief {
            card: self.card.id,
            title: spec.title.clone(),
            body: spec.body.clone(),
            notes: self.card.notes.clone(),
            declared_files: spec.files.clone(),
            rules: self.rules(),
            plan: self.work.plan.clone(),
            ledger: self.work.ledger.clone(),
            mends_target: spec.fixes_tests,
            first_try: None,
        };
        let model = self.practice.config.model(role, strong);
        Ask {
            role,
            question,
            commit: commit.clone(),
            target: self.target.clone(),
            brief,
            model,
            session: None,
            limits: CallLimits::default(),
        }
    }

    pub fn plan(&self, tip: &CommitId, prerequisites: Vec<String>) -> StepKind {
        StepKind::Ask(Box::new(self.ask(Role::Plan, false, tip, Question::Plan { prerequisites })))
    }

    /// There is none if `due` is not what is due.
    pub fn step(&self, due: Due) -> Option<StepKind> {
        let build = self.work.begun()?;
        let footing = build.footing.commit.clone();
        let Some(unit) = due.unit() else { return Some(self.wording(build)) };
        let piece = build.piece(unit)?;
        let is_task = unit.task().is_some() && self.work.plan.is_some();
        let ask = match &piece.phase {
            Phase::Writing { cause, draft } => {
                let role = if *cause == Cause::First { Role::Implement } else { Role::Fix };
                let from = draft.as_ref().map_or(&build.head, |draft| &draft.from);
                let writing = self.writing(build, piece, cause.findings());
                let question = Question::Write { writing, draft: draft.as_ref().map(|draft| draft.to.clone()) };
                Ask { session: piece.session.clone(), ..self.ask(role, piece.round >= FRESH_ROUND, from, question) }
            }
            Phase::Resolving { clash, findings, draft } => {
                let writing = self.writing(build, piece, findings);
                let question =
                    Question::Resolve { writing, clash: clash.clone(), draft: draft.clone(), lenient: piece.warned };
                self.ask(Role::Resolve, false, &clash.ours, question)
            }
            Phase::Reviewing(commit) => self.ask(
                Role::Review,
                unit == Unit::Final,
                commit,
                Question::Review(self.reviewing(build, piece, commit)),
            ),
            Phase::Committing(patch) => return Some(StepKind::Commit { patch: patch.clone(), footing }),
            Phase::Merging(patch) => {
                return Some(StepKind::Merge { patch: patch.clone(), head: build.head.clone(), footing });
            }
            Phase::Checking(layer) => {
                return Some(StepKind::Check(Check {
                    card: Patch { from: layer.base.clone(), to: layer.head.clone() },
                    is_task,
                    may_be_empty: is_task || unit.is_fitting(),
                    mends_footing: self.card.spec.fixes_tests,
                    rules: self.rules(),
                }));
            }
            Phase::Proving(commit) => {
                let patch = Patch { from: piece.unreviewed.first()?.from.clone(), to: commit.clone() };
                return Some(StepKind::Prove { patch, files: piece.files.clone(), is_task });
            }
            Phase::Stalled | Phase::Passed => return None,
        };
        Some(StepKind::Ask(Box::new(ask)))
    }

    fn wording(&self, build: &Build) -> StepKind {
        let Wording::Refused { output, .. } = &build.judgement.wording else {
            return StepKind::Word { commit: build.head.clone(), message: self.message(build) };
        };
        let patch = Patch { from: build.footing.commit.clone(), to: build.head.clone() };
        let question = Question::Reword { message: self.message(build), refusal: output.clone(), patch };
        StepKind::Ask(Box::new(self.ask(Role::Review, false, &build.head, question)))
    }

    /// The message of the one commit that lands.
    pub fn message(&self, build: &Build) -> String {
        match &build.judgement.wording {
            Wording::Accepted(message) => message.clone(),
            _ => {
                let agent = Some(self.practice.agent.as_str()).filter(|_| !self.work.calls.is_empty());
                message::compose(
                    build.judgement.message.as_deref().unwrap_or(&self.card.spec.title),
                    self.card.id,
                    agent,
                )
            }
        }
    }

    fn task_title(&self, task: TaskNumber) -> Option<String> {
        let plan = plan::parse(self.work.plan.as_deref()?, &[], Path::new(""));
        Some(plan.tasks.get(task.index())?.title.clone()).filter(|title| !title.is_empty())
    }

    fn writing(&self, build: &Build, piece: &Piece, findings: &[prd_model::Finding]) -> Writing {
        let is_first = matches!(piece.phase, Phase::Writing { cause: Cause::First, .. });
        let written =
            build.pieces.iter().filter(|other| is_first && other.unit.task().is_some() && other.merged.is_some());
        let subject = match (&piece.phase, piece.unit) {
            (Phase::Resolving { .. }, _) => format!("Resolve the conflicts of card {}", self.card.id),
            (_, Unit::Fix | Unit::Resolve) => format!("Fit card {} to what has changed under it", self.card.id),
            _ if !is_first => format!("Mend the findings of {}, round {}", piece.unit, piece.round),
            (_, Unit::Task(task)) => self.task_title(task).unwrap_or(self.card.spec.title.clone()),
            _ => self.card.spec.title.clone(),
        };
        Writing {
            unit: piece.unit,
            round: piece.round,
            branch: build.branch.clone(),
            footing: build.footing.commit.clone(),
            subject,
            findings: findings.to_vec(),
            earlier_findings: piece.open.iter().filter(|finding| !findings.contains(finding)).cloned().collect(),
            last_report: if piece.round >= FRESH_ROUND { piece.summary.clone() } else { String::new() },
            earlier_tasks: written.map(|other| format!("{}: {}", other.unit, other.summary)).collect(),
            plan_base: self.work.plan_base.clone(),
            planned_files: self.card.footprint.planned.clone(),
        }
    }

    fn reviewing(&self, build: &Build, piece: &Piece, commit: &CommitId) -> Reviewing {
        let is_final = piece.unit == Unit::Final && piece.open.is_empty();
        // The head may have taken in another footing since this commit was made.
        let checked = build.tested.as_ref().filter(|tested| tested.head == *commit);
        let footing = checked.map_or(&build.footing.commit, |tested| &tested.base).clone();
        let all =
            Patch { from: footing.clone(), to: if checked.is_some() { commit.clone() } else { build.head.clone() } };
        Reviewing {
            unit: piece.unit,
            round: piece.round,
            whole: piece.unit == Unit::Final || (piece.unit.task().is_some() && self.work.plan.is_none()),
            footing,
            patches: if is_final { vec![all] } else { piece.unreviewed.clone() },
            open: piece.open.clone(),
            deferred: if is_final { build.judgement.deferred.clone() } else { Vec::new() },
            concerns: piece.concerns.clone(),
            report: piece.summary.clone(),
        }
    }

    /// Whether one call of the agent, with Superpowers, carries out the whole plan.
    pub fn is_superpowers(ask: &Ask, builder: Builder) -> bool {
        builder == Builder::Superpowers && ask.role == Role::Implement && ask.question.unit() == Some(Unit::Final)
    }
}
