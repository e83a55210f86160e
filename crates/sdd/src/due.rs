//! Which steps follow from a card's progress.

use prd_model::{Build, Card, Cause, Config, Phase, Piece, Unit, Wording};

/// How work is done in this repository.
#[derive(Clone, Debug, Default)]
pub struct Practice {
    pub config: Config,
    pub has_commit_hook: bool,
    pub has_message_hook: bool,
    /// As a commit's trailer names it.
    pub agent: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Due {
    Write(Unit),
    Commit(Unit),
    Merge(Unit),
    Resolve(Unit),
    Check(Unit),
    Prove(Unit),
    Review(Unit),
    /// The user's hooks are to see the commit message.
    Word,
    Reword,
}

impl Due {
    pub fn unit(self) -> Option<Unit> {
        match self {
            Due::Write(unit)
            | Due::Commit(unit)
            | Due::Merge(unit)
            | Due::Resolve(unit)
            | Due::Check(unit)
            | Due::Prove(unit)
            | Due::Review(unit) => Some(unit),
            Due::Word | Due::Reword => None,
        }
    }

    pub fn takes_job(self) -> bool {
        matches!(self, Due::Write(_) | Due::Resolve(_) | Due::Review(_) | Due::Reword)
    }
}

/// The next step of each piece that can go on, whether or not it is under way already.
pub fn due(card: &Card, build: &Build, practice: &Practice) -> Vec<Due> {
    if is_judged(card, build) {
        return match build.judgement.wording {
            Wording::Unchecked | Wording::Rewritten { .. } if practice.has_message_hook => vec![Due::Word],
            Wording::Refused { .. } if practice.has_message_hook => vec![Due::Reword],
            _ => Vec::new(),
        };
    }
    // A resolver fits one head to one footing, so the head stands still until it has done.
    let is_refitting = build.fitting().is_some_and(|piece| matches!(piece.phase, Phase::Resolving { .. }));
    let step = |piece: &Piece| match &piece.phase {
        Phase::Writing { .. } | Phase::Merging(_) if is_refitting => None,
        Phase::Writing { cause: Cause::First, .. } => {
            may_begin(card, build, piece, &practice.config).then_some(Due::Write(piece.unit))
        }
        Phase::Writing { .. } => Some(Due::Write(piece.unit)),
        Phase::Committing(_) => Some(Due::Commit(piece.unit)),
        Phase::Merging(_) => Some(Due::Merge(piece.unit)),
        Phase::Resolving { .. } => Some(Due::Resolve(piece.unit)),
        Phase::Checking(_) => Some(Due::Check(piece.unit)),
        Phase::Proving(_) => Some(Due::Prove(piece.unit)),
        Phase::Reviewing(_) => Some(Due::Review(piece.unit)),
        Phase::Stalled | Phase::Passed => None,
    };
    build.pieces.iter().filter_map(step).collect()
}

/// A task begins once its prerequisites are written, unless one of them is known to fail.
fn may_begin(card: &Card, build: &Build, piece: &Piece, config: &Config) -> bool {
    let Some(number) = piece.unit.task() else { return true };
    let after = card.footprint.tasks.get(number.index()).map_or(&[][..], |task| &task.after);
    let needs = |other: &&Piece| {
        other.unit.task().is_some_and(|other| after.contains(&other) || (piece.in_order && other < number))
    };
    let is_ready = |other: &Piece| match other.phase {
        _ if !config.ahead() => other.phase == Phase::Passed,
        Phase::Writing { cause: Cause::Gates(_), .. } => false,
        _ => other.merged.is_some(),
    };
    build.pieces.iter().filter(needs).all(is_ready)
}

/// Every piece has passed, and so has the whole card, by its latest requirement.
fn is_judged(card: &Card, build: &Build) -> bool {
    build.all_passed() && build.judgement.passed == Some(card.revision())
}

/// Nothing is left to do before the card lands.
pub fn is_built(card: &Card, build: &Build, practice: &Practice) -> bool {
    is_judged(card, build) && (!practice.has_message_hook || matches!(build.judgement.wording, Wording::Accepted(_)))
}

/// A step in words, such as "task 2/5, review, round 1".
pub fn describe(card: &Card, build: &Build, due: Due) -> String {
    let action = match due {
        Due::Write(_) => "write",
        Due::Commit(_) | Due::Merge(_) => "commit",
        Due::Resolve(_) => "conflict",
        Due::Check(_) | Due::Prove(_) => "test",
        Due::Review(_) => "review",
        Due::Word | Due::Reword => return "commit message".into(),
    };
    let Some(piece) = due.unit().and_then(|unit| build.piece(unit)) else { return action.into() };
    let tasks = card.footprint.tasks.len();
    let of = if piece.unit.task().is_some() && tasks > 0 { format!("/{tasks}") } else { String::new() };
    let round = if piece.round > 0 { format!(", round {}", piece.round) } else { String::new() };
    format!("{}{of}, {action}{round}", piece.unit)
}
