//! Format 1, in which a card had one stage at a time. Old stores, backups and exports are read through here, and an
//! export still carries these keys beside `progress`.

use prd_model::{
    BranchName, Build, Cause, Clearance, CommitId, Finding, Footing, Patch, Phase, Piece, Progress, Record, Revision,
    TaskNumber, Unit,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// The fields of a card's work that `progress` has replaced.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Work {
    attempt: u32,
    notes_seen: usize,
    target: Option<BranchName>,
    branch: Option<BranchName>,
    base: Option<CommitId>,
    head: Option<CommitId>,
    left_at: Option<CommitId>,
    tasks: Vec<Task>,
    stage: Option<Stage>,
    yielded: bool,
    reviewed: Option<CommitId>,
    holds: Vec<String>,
    cleared: Option<CommitId>,
    moved_target: bool,
    deferred: Vec<Finding>,
    /// The name of a ref, which git takes in place of the commit's id.
    interrupted: Option<CommitId>,
    repairs: Vec<CommitId>,
}

#[derive(Serialize, Deserialize)]
struct Task {
    base: CommitId,
    head: CommitId,
    rounds: u32,
    summary: String,
}

#[derive(Serialize, Deserialize)]
struct Stage {
    unit: StageUnit,
    step: StageStep,
    /// Empty in a repair that has not begun.
    base: CommitId,
    round: u32,
    findings: Vec<Finding>,
    seen: Option<CommitId>,
    open: Vec<Finding>,
    concerns: Vec<String>,
    summary: String,
    session: Option<String>,
    warned: bool,
    overruled: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StageUnit {
    Task(TaskNumber),
    Final,
    Resolve(CommitId),
    Fix(CommitId),
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StageStep {
    Write,
    Commit,
    Test,
    Review,
}

/// Brings the JSON of a [`Record`] up to date. One that is so already stays as it is.
pub(crate) fn upgrade(record: &mut Value) -> serde_json::Result<()> {
    if !record["work"].is_object() || !record["work"]["progress"].is_null() {
        return Ok(());
    }
    if !record["card"].is_object() {
        record["card"] = json!({});
    }
    let mut old = Work::deserialize(&record["work"])?;
    if let Some(branch) = old.branch.as_ref().filter(|branch| !branch.is_a_cards()) {
        return Err(serde::de::Error::custom(format!("the branch {branch} is not one that prd makes")));
    }
    // A person had sent the card on, and no run had taken account of that yet.
    if record["card"]["attempt"].as_u64().unwrap_or(0) != u64::from(old.attempt) {
        record["work"]["attempt_calls"] = record["work"]["calls"].as_array().map_or(0, Vec::len).into();
        old.repairs.clear();
        old.cleared = None;
        old.moved_target = false;
        if let Some(stage) = &mut old.stage {
            stage.round = stage.round.min(1);
        }
    }
    record["card"]["target"] = json!(old.target);
    let state = &record["card"]["state"];
    let has_landed = !state["done"].is_null();
    let is_pushed = state["review"]["pull_request"].is_string();
    let is_lite = record["work"]["plan"].is_null();
    let progress = match build(old, is_lite) {
        None => Progress::NotBegun,
        Some(build) if has_landed => Progress::Landed(Box::new(build)),
        Some(mut build) => {
            build.passage.pushed = is_pushed.then(|| build.head.clone());
            Progress::Begun(Box::new(build))
        }
    };
    record["work"]["progress"] = serde_json::to_value(progress)?;
    Ok(())
}

fn build(old: Work, is_lite: bool) -> Option<Build> {
    let mut build = Build::new(old.branch?, Footing::on_target(old.base?));
    build.head = old.left_at.or(old.head)?;
    for (number, task) in TaskNumber::up_to(old.tasks.len()).zip(old.tasks) {
        let merged = Some(Patch { from: task.base, to: task.head });
        build.pieces.push(Piece {
            round: task.rounds,
            summary: task.summary,
            merged,
            ..Piece::new(Unit::Task(number), Phase::Passed)
        });
    }
    let mut reviewed = old.reviewed.is_some();
    if let Some(stage) = old.stage {
        let is_whole = matches!(stage.unit, StageUnit::Final) || (is_lite && matches!(stage.unit, StageUnit::Task(_)));
        reviewed |= stage.overruled && is_whole;
        build.pieces.extend(piece(stage, &build.head, old.interrupted));
    }
    build.judgement.written_to = Revision(old.notes_seen);
    build.judgement.passed = reviewed.then_some(Revision(old.notes_seen));
    build.judgement.deferred = old.deferred;
    build.passage.holds = old.holds;
    build.passage.clearance = old.cleared.map(|_| Clearance::default());
    build.passage.repairs = old.repairs;
    build.passage.moved_target = old.moved_target;
    Some(build)
}

/// A repair that has committed nothing is left out, since the landing queue asks for it again if it is still needed.
fn piece(stage: Stage, head: &CommitId, interrupted: Option<CommitId>) -> Option<Piece> {
    let unit = match stage.unit {
        StageUnit::Task(number) => Unit::Task(number),
        StageUnit::Final => Unit::Final,
        _ if stage.base.is_empty() || stage.base == *head => return None,
        StageUnit::Resolve(_) => Unit::Resolve,
        StageUnit::Fix(_) => Unit::Fix,
    };
    let is_first = stage.round == 0 && !unit.is_fitting();
    let cause = if is_first { Cause::First } else { Cause::Objections(stage.findings) };
    let draft = interrupted.map(|to| Patch { from: head.clone(), to });
    let phase = match stage.step {
        _ if stage.overruled => Phase::Passed,
        StageStep::Write | StageStep::Commit => Phase::Writing { cause, draft },
        StageStep::Test | StageStep::Review => Phase::Stalled,
    };
    let is_written = !(is_first && matches!(phase, Phase::Writing { .. }));
    let unreviewed = Patch { from: stage.seen.unwrap_or(stage.base.clone()), to: head.clone() };
    Some(Piece {
        round: stage.round,
        merged: is_written.then(|| Patch { from: stage.base, to: head.clone() }),
        unreviewed: Some(unreviewed).filter(|patch| patch.from != patch.to).into_iter().collect(),
        open: stage.open,
        concerns: stage.concerns,
        summary: stage.summary,
        warned: stage.warned,
        ..Piece::new(unit, phase)
    })
}

/// The keys of format 1 for a record's work. Of several pieces under way, the first is the stage.
pub(crate) fn released_keys(record: &Record) -> serde_json::Result<Value> {
    let Some(build) = record.work.build() else { return serde_json::to_value(Work::default()) };
    let done = build.pieces.iter().filter(|piece| piece.phase == Phase::Passed && piece.unit.task().is_some());
    let task = |piece: &Piece| {
        let Patch { from, to } = piece.merged.clone()?;
        Some(Task { base: from, head: to, rounds: piece.round, summary: piece.summary.clone() })
    };
    let stage = build.pieces.iter().find(|piece| piece.phase != Phase::Passed).map(|piece| stage(piece, build));
    let is_writing = stage.as_ref().is_some_and(|stage| stage.step == StageStep::Write);
    serde_json::to_value(Work {
        notes_seen: build.judgement.written_to.0,
        target: record.card.target.clone(),
        branch: Some(build.branch.clone()),
        base: Some(build.footing.commit.clone()),
        head: Some(build.head.clone()),
        left_at: is_writing.then(|| build.head.clone()),
        tasks: done.filter_map(task).collect(),
        stage,
        reviewed: build.judgement.passed.map(|_| build.head.clone()),
        holds: build.passage.holds.clone(),
        cleared: build.passage.clearance.as_ref().map(|_| build.head.clone()),
        moved_target: build.passage.moved_target,
        deferred: build.judgement.deferred.clone(),
        repairs: build.passage.repairs.clone(),
        ..Work::default()
    })
}

fn stage(piece: &Piece, build: &Build) -> Stage {
    let unit = match piece.unit {
        Unit::Task(number) => StageUnit::Task(number),
        Unit::Final => StageUnit::Final,
        Unit::Resolve => StageUnit::Resolve(build.footing.commit.clone()),
        Unit::Fix => StageUnit::Fix(build.footing.commit.clone()),
    };
    let (step, findings) = match &piece.phase {
        Phase::Writing { cause, .. } => (StageStep::Write, cause.findings().to_vec()),
        Phase::Resolving { findings, .. } => (StageStep::Write, findings.clone()),
        Phase::Committing(_) | Phase::Merging(_) => (StageStep::Commit, Vec::new()),
        Phase::Checking(_) | Phase::Proving(_) | Phase::Stalled => (StageStep::Test, Vec::new()),
        Phase::Reviewing(_) | Phase::Passed => (StageStep::Review, Vec::new()),
    };
    Stage {
        unit,
        step,
        base: piece.merged.as_ref().map_or(&build.head, |patch| &patch.from).clone(),
        round: piece.round,
        findings,
        seen: None,
        open: piece.open.clone(),
        concerns: piece.concerns.clone(),
        summary: piece.summary.clone(),
        session: None,
        warned: piece.warned,
        overruled: false,
    }
}
