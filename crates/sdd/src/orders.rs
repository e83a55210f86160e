//! Turns what is due for a card into a step for a worker.

use std::path::Path;

use prd_analyzer::Node;
use prd_model::config::{Builder, Rule};
use prd_model::step::{Ask, Brief, CallLimits, Check, Planning, Question, Reviewing, Writing};
use prd_model::{
    BranchName, Build, Card, CommitId, Patch, Pattern, Phase, Piece, Role, StepKind, Subject, TaskNumber, Unit,
    Verdict, Wording, Work,
};

use crate::due::is_whole;
use crate::{Due, FRESH_ROUND, Method, Practice, message, plan};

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

    /// Its agent and its limits are for the engine to fill in, which knows who is free and keeps the budget.
    fn ask(&self, role: Role, is_hard: bool, commit: &CommitId, question: Question) -> Ask {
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
            other_cards: Vec::new(),
            first_try: None,
        };

        Ask {
            role,
            question,
            commit: commit.clone(),
            target: self.target.clone(),
            brief,
            agent: String::new(),
            is_hard,
            session: None,
            limits: CallLimits::default(),
        }
    }

    pub fn plan(&self, commit: &CommitId, prerequisites: Vec<String>) -> StepKind {
        let planning = Planning {
            prerequisites,
            planned_for: self.work.planned_for.clone(),
            plan_base: self.work.plan_base.clone(),
            kept_tasks: Method::begun_tasks(self.work),
        };
        let ask = self.ask(Role::Plan, false, commit, Question::Plan(planning));
        StepKind::Ask(Box::new(Ask { session: self.work.plan_session.clone(), ..ask }))
    }

    /// There is none if `due` is not what is due.
    pub fn step(&self, due: Due) -> Option<StepKind> {
        let build = self.work.begun()?;
        let footing = build.footing.commit.clone();
        if due == Due::Replan {
            return Some(self.plan(&build.head, Vec::new()));
        }
        let Some(unit) = due.unit() else { return Some(self.wording(build)) };
        let piece = build.piece(unit)?;
        let is_task = unit.task().is_some() && !is_whole(self.card, unit);
        let ask = match &piece.phase {
            Phase::Writing { cause, draft } => {
                let role = due.role(build);
                // The planner of a single task has read all that its implementer would.
                let planners = self
                    .work
                    .plan_session
                    .as_ref()
                    .filter(|_| role == Role::Implement && is_whole(self.card, unit) && unit != Unit::Final);
                let session = piece.session.as_ref().or(planners).cloned();
                let from = draft.as_ref().map_or(&build.head, |draft| &draft.from);
                let writing = self.writing(build, piece, cause.findings());
                let question = Question::Write { writing, draft: draft.as_ref().map(|draft| draft.to.clone()) };
                Ask { session, ..self.ask(role, piece.round >= FRESH_ROUND, from, question) }
            }
            Phase::Resolving { clash, findings, draft } => {
                let writing = self.writing(build, piece, findings);
                let question =
                    Question::Resolve { writing, clash: clash.clone(), draft: draft.clone(), lenient: piece.warned };
                self.ask(Role::Resolve, false, &clash.ours, question)
            }
            Phase::Reviewing(commit) => {
                let reviewing = self.reviewing(build, piece, commit);
                let is_hard = reviewing.whole && self.work.plan.is_some();
                let is_of_all = reviewing.whole && reviewing.open.is_empty();
                let commit = reviewing.patches.last().filter(|_| is_of_all).map_or(commit, |all| &all.to).clone();
                self.ask(Role::Review, is_hard, &commit, Question::Review(reviewing))
            }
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
        let patch = build.own_change();
        let question = Question::Reword { message: self.message(build), refusal: output.clone(), patch };
        StepKind::Ask(Box::new(self.ask(Role::Review, false, &build.head, question)))
    }

    /// The message of the one commit that lands.
    pub fn message(&self, build: &Build) -> String {
        match &build.judgement.wording {
            Wording::Accepted(message) => message.clone(),
            _ => {
                let text = build.judgement.message.as_deref().unwrap_or(&self.card.spec.title);
                let trailers = message::trailers(self.card.id, self.writers().as_deref());
                message::compose(text, if self.practice.config.has_trailers() { &trailers } else { "" })
            }
        }
    }

    /// The agents that wrote the card, as its commit names them.
    fn writers(&self) -> Option<String> {
        let mut labels: Vec<&str> = Vec::new();
        for call in self.work.calls.iter().filter(|call| call.role.writes() && !call.unfinished) {
            let label = self.practice.agents.get(&call.agent).map_or(call.agent.as_str(), |agent| &agent.label);
            if !labels.contains(&label) {
                labels.push(label);
            }
        }
        (!labels.is_empty()).then(|| labels.join(", "))
    }

    fn task_title(&self, task: TaskNumber) -> Option<String> {
        let plan = plan::parse(self.work.plan.as_deref()?, &[], Path::new(""));
        Some(plan.tasks.get(task.index())?.title.clone()).filter(|title| !title.is_empty())
    }

    fn writing(&self, build: &Build, piece: &Piece, findings: &[prd_model::Finding]) -> Writing {
        let is_first = piece.phase.is_first_try();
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
            last_report: piece.summary.clone(),
            written: match piece.unit {
                Unit::Final => Some(build.own_change()),
                _ => piece.merged.clone(),
            },
            written_files: if piece.unit == Unit::Final { Vec::new() } else { piece.files.clone() },
            earlier_tasks: written.map(|other| format!("{}: {}", other.unit, other.summary)).collect(),
            plan_base: self.work.plan_base.clone(),
            planned_files: self.card.footprint.planned.clone(),
        }
    }

    fn reviewing(&self, build: &Build, piece: &Piece, commit: &CommitId) -> Reviewing {
        let whole = is_whole(self.card, piece.unit);
        let is_final = whole && piece.open.is_empty();
        let passed = self.work.gates.iter().filter(|gate| {
            gate.commit == *commit && gate.unit == Subject::Piece(piece.unit) && gate.verdict == Verdict::Passed
        });
        // The head may have taken in another footing since this commit was made.
        let checked = build.tested.as_ref().filter(|tested| tested.head == *commit);
        let footing = checked.map_or(&build.footing.commit, |tested| &tested.base).clone();
        let all =
            Patch { from: footing.clone(), to: if checked.is_some() { commit.clone() } else { build.head.clone() } };
        Reviewing {
            unit: piece.unit,
            round: piece.round,
            whole,
            rulings: build.judgement.rulings.clone(),
            gates: passed.map(|gate| gate.name.clone()).collect(),
            footing,
            patches: if is_final { vec![all] } else { piece.unreviewed.clone() },
            open: piece.open.clone(),
            deferred: if whole { build.judgement.deferred.clone() } else { Vec::new() },
            concerns: piece.concerns.clone(),
            report: piece.summary.clone(),
            message: build.judgement.message.clone().filter(|_| whole && !is_final),
        }
    }

    /// Whether one call of the agent, with Superpowers, carries out the whole plan.
    pub fn is_superpowers(ask: &Ask, builder: Builder) -> bool {
        builder == Builder::Superpowers && ask.role == Role::Implement && ask.question.unit() == Some(Unit::Final)
    }
}
