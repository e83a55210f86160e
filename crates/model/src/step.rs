//! What the engine asks of a worker. A step is plain data and names its commits, so any worker can carry it out, and
//! carrying it out twice does no harm.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    BranchName, CardId, Clash, CommitId, Finding, GateName, Layer, Patch, Published, Role, Session, StepId, Unit,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub id: StepId,
    /// Whose log it goes to. The steps of the landing queue are no one card's.
    pub card: Option<CardId>,
    pub kind: StepKind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
pub enum StepKind {
    /// An agent is called. Only this kind takes a job.
    Ask(Box<Ask>),
    /// Runs the tests. If they fail, it finds out whether `base` fails too.
    Test {
        commit: CommitId,
        base: Option<CommitId>,
    },
    Check(Check),
    /// Red, then green: the tests among these files of a patch must fail without the others.
    Prove {
        patch: Patch,
        files: Vec<String>,
        is_task: bool,
    },
    /// Shows a patch to the user's pre-commit hook.
    Commit {
        patch: Patch,
        footing: CommitId,
    },
    /// Shows a message to the user's commit-msg hook.
    Word {
        commit: CommitId,
        message: String,
    },
    /// Merges a patch into a card's head.
    Merge {
        patch: Patch,
        head: CommitId,
        footing: CommitId,
    },
    Lay(Lay),
    /// Looks for what a person has done to a card's branch.
    Collect {
        branch: BranchName,
        head: CommitId,
        footing: CommitId,
        tip: CommitId,
    },
    /// Makes one commit of each card, each on top of the one before.
    Stack {
        target: BranchName,
        tip: CommitId,
        cards: Vec<Candidate>,
    },
    /// Fast-forwards the target.
    Advance {
        target: BranchName,
        patch: Patch,
        cards: Vec<Patch>,
    },
    Publish(Publish),
    /// Asks about a pull request, and once it is merged brings the target up to the remote one.
    Follow(Follow),
    /// Closes the pull request at this address.
    Close(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ask {
    pub role: Role,
    pub question: Question,
    /// The commit that the agent finds in its worktree.
    pub commit: CommitId,
    pub target: BranchName,
    pub brief: Brief,
    /// The name of the agent.
    pub agent: String,
    /// It is to use its stronger model, if it has one.
    pub is_hard: bool,
    pub session: Option<Session>,
    pub limits: CallLimits,
}

/// What an agent is asked for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Question {
    Plan(Planning),
    Write {
        writing: Writing,
        draft: Option<CommitId>,
    },
    /// With `lenient`, a resolution that keeps only one side is not sent back.
    Resolve {
        writing: Writing,
        clash: Clash,
        draft: Option<CommitId>,
        lenient: bool,
    },
    Review(Reviewing),
    /// Another commit message, since a hook has refused this one.
    Reword {
        message: String,
        refusal: String,
        patch: Patch,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Planning {
    /// The plans, or else the requirements, of the prerequisites that have not landed.
    pub prerequisites: Vec<String>,
    /// The requirement that the earlier plan was written for, if that was another.
    pub planned_for: Option<String>,
    /// The commit that the earlier plan was written against.
    pub plan_base: Option<CommitId>,
    /// Building has begun, and this many tasks of the earlier plan stay.
    pub kept_tasks: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CallLimits {
    pub dollars: Option<f64>,
    pub time: Duration,
}

/// What every role is told of a card.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Brief {
    pub card: CardId,
    pub title: String,
    pub body: String,
    pub notes: Vec<String>,
    pub declared_files: Vec<String>,
    /// The project's rules that apply, by their place in the configuration.
    pub rules: Vec<usize>,
    pub plan: Option<String>,
    pub ledger: String,
    /// The card is to mend the target, so it starts although that fails.
    pub mends_target: bool,
    /// The titles of some other open cards, so that they are not proposed again.
    pub other_cards: Vec<String>,
    /// What went wrong with the first try at this same call.
    pub first_try: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Writing {
    pub unit: Unit,
    pub round: u32,
    pub branch: BranchName,
    pub footing: CommitId,
    /// The commit's message, which stays off the target.
    pub subject: String,
    pub findings: Vec<Finding>,
    pub earlier_findings: Vec<Finding>,
    pub last_report: String,
    /// What the piece has written so far. Other pieces' work may lie between, so only these files count, if any are named.
    pub written: Option<Patch>,
    pub written_files: Vec<String>,
    pub earlier_tasks: Vec<String>,
    pub plan_base: Option<CommitId>,
    pub planned_files: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reviewing {
    pub unit: Unit,
    pub round: u32,
    /// The verdict is on the whole card, so the reviewer also writes its commit message.
    pub whole: bool,
    pub footing: CommitId,
    pub patches: Vec<Patch>,
    /// It is a re-review if there are any.
    pub open: Vec<Finding>,
    pub deferred: Vec<Finding>,
    pub rulings: Vec<String>,
    /// The gates that this work has passed.
    pub gates: Vec<GateName>,
    pub concerns: Vec<String>,
    pub report: String,
    /// The commit message from an earlier review of the whole card.
    pub message: Option<String>,
}

/// Runs every gate on one head of a card.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    /// From the card's footing to the head that is judged.
    pub card: Patch,
    /// It is one task of a plan, which gets the quick tests.
    pub is_task: bool,
    pub may_be_empty: bool,
    /// The footing is known to fail, since the card is to mend it.
    pub mends_footing: bool,
    pub rules: Vec<usize>,
}

/// Makes a footing, and merges it into the card's head if the card has one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lay {
    pub tip: CommitId,
    pub layers: Vec<Layer>,
    pub card: Laying,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Laying {
    /// The card needs a branch, named after this title.
    First { title: String },
    /// From its present footing to its head.
    Again(Patch),
}

/// A card in the landing queue.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Candidate {
    pub card: CardId,
    /// From its footing to its head.
    pub patch: Patch,
    /// Absent for a card that waits for a person, and is only to be compared with the target.
    pub message: Option<String>,
    /// The cards of this batch without which it may not land.
    pub after: Vec<CardId>,
    /// Something of the user's was in its way, which is to be looked at before anything else.
    pub parked: bool,
    pub checklist: Option<Checklist>,
}

/// The boxes that a card's commit ticks, by their text, in a file of the repository.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Checklist {
    pub path: String,
    pub boxes: Vec<String>,
}

/// Pushes a card as one commit, and opens its pull request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Publish {
    pub branch: BranchName,
    pub target: BranchName,
    /// From a commit of the target, or with a `base` from the card's footing.
    pub patch: Patch,
    /// The branch of the pull request that it is built on, with its tip.
    pub base: Option<(BranchName, CommitId)>,
    pub pushed: Option<CommitId>,
    pub message: String,
    pub title: String,
    pub body: String,
    pub checklist: Option<Box<Checklist>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Follow {
    pub published: Published,
    pub branch: BranchName,
    pub pushed: Option<CommitId>,
    pub target: BranchName,
    pub tip: CommitId,
}

impl StepKind {
    /// Whether it takes one of the checkouts in which tests run.
    pub fn runs_tests(&self) -> bool {
        matches!(
            self,
            StepKind::Test { .. }
                | StepKind::Check(_)
                | StepKind::Prove { .. }
                | StepKind::Commit { .. }
                | StepKind::Word { .. }
        )
    }
}

impl Ask {
    /// Every commit that the call needs, or that its prompt may quote from.
    pub fn commits(&self) -> Vec<&CommitId> {
        let mut commits = vec![&self.commit];
        let mut patches = Vec::new();
        match &self.question {
            Question::Plan(planning) => commits.extend(&planning.plan_base),
            Question::Write { writing, draft } | Question::Resolve { writing, draft, .. } => {
                commits.push(&writing.footing);
                commits.extend(&writing.plan_base);
                commits.extend(draft);
                patches.extend(&writing.written);
            }
            Question::Review(reviewing) => {
                commits.push(&reviewing.footing);
                patches.extend(&reviewing.patches);
            }
            Question::Reword { patch, .. } => patches.push(patch),
        }
        if let Question::Resolve { clash, .. } = &self.question {
            commits.extend([&clash.base, &clash.ours, &clash.theirs]);
            commits.extend(clash.footing.iter().map(|footing| &footing.commit));
        }
        commits.extend(patches.into_iter().flat_map(|patch| [&patch.from, &patch.to]));
        commits
    }
}

impl Question {
    pub fn unit(&self) -> Option<Unit> {
        match self {
            Question::Write { writing, .. } | Question::Resolve { writing, .. } => Some(writing.unit),
            Question::Review(reviewing) => Some(reviewing.unit),
            Question::Plan(_) | Question::Reword { .. } => None,
        }
    }
}
