//! What a worker makes of a step.

use serde::{Deserialize, Serialize};

use crate::{
    BranchName, CardId, CommitId, Conflict, Finding, Footing, Footprint, GateName, Observed, Patch, PullRequest,
    Session, Spec, Verdict,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub result: Result<Finished, Fault>,
    /// Present if an agent was called, however that ended.
    pub usage: Option<Usage>,
    /// The edits of a write that did not finish.
    pub draft: Option<CommitId>,
    pub session: Option<Session>,
    /// The ledger as the agent left it.
    pub ledger: Option<String>,
    /// For the card's history.
    pub remarks: Vec<String>,
    /// The cards that the agent proposes.
    pub ideas: Vec<Spec>,
    /// The worker on which the agent was called.
    pub worker: Option<String>,
}

impl From<Result<Finished, Fault>> for Outcome {
    fn from(result: Result<Finished, Fault>) -> Self {
        Outcome {
            result,
            usage: None,
            draft: None,
            session: None,
            ledger: None,
            remarks: Vec::new(),
            ideas: Vec::new(),
            worker: None,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// Without any time for which the run was suspended or the machine slept.
    pub millis: u64,
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub prompt_bytes: u64,
    pub cost: Option<f64>,
}

/// The result of a step that came to its end. Each kind of step has its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Finished {
    Answered(Answer),
    Tested(Tested),
    Checked(Vec<GateResult>),
    /// The commit with whatever the hook mended.
    Committed {
        commit: CommitId,
        observed: Observed,
    },
    /// The message with whatever the hooks added.
    Worded(String),
    /// A hook said no, in these words.
    Rejected(String),
    /// The new head, unless the merge conflicts.
    Merged(Option<(CommitId, Observed)>),
    Laid(Laid),
    /// The head with a person's work, and the commit of the target that they merged into it.
    Collected {
        head: CommitId,
        footing: Option<CommitId>,
        observed: Observed,
    },
    /// Nobody has touched the branch.
    Untouched,
    /// The card's record comes from another clone, whose commits are not here.
    Missing,
    Stacked(Vec<Stacked>),
    Advanced(Advanced),
    Published {
        url: String,
        commit: CommitId,
    },
    Followed(PullRequest),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Planned {
        plan: String,
        footprint: Footprint,
    },
    Written(Written),
    Resolved {
        written: Written,
        resolution: Resolution,
    },
    Reviewed(Review),
    Reworded(Option<String>),
    /// Only a person can decide this.
    Question(String),
    GaveUp(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Written {
    /// It ends where it starts if the agent changed nothing. A resolution starts from git's conflict markers.
    pub patch: Patch,
    pub files: Vec<String>,
    pub observed: Observed,
    pub summary: String,
    pub concerns: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Resolution {
    /// With the reasons, if any, for which a person must see it.
    Accepted {
        holds: Vec<String>,
    },
    Untouched,
    MarkersLeft(String),
    OneSided(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Review {
    pub passed: bool,
    pub findings: Vec<Finding>,
    /// The numbers, from 1, of the earlier minor findings that no longer stand.
    pub settled: Vec<usize>,
    pub message: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tested {
    Passed,
    /// It failed with this output, and then passed.
    Flaked(String),
    Failed(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GateResult {
    pub name: GateName,
    pub verdict: Verdict,
    pub evidence: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Laid {
    First {
        footing: Footing,
        branch: BranchName,
    },
    Merged {
        footing: Footing,
        head: CommitId,
        observed: Observed,
    },
    /// The footing is made, and the card's own work conflicts with it.
    CardConflicts {
        footing: Footing,
    },
    /// No footing is made, since this layer conflicts with what lies under it.
    LayerConflicts(CardId),
}

/// What became of one candidate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stacked {
    pub fit: Fit,
    /// Its conflicts with the target.
    pub report: Vec<Conflict>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fit {
    Stacked(CommitId),
    /// It merges cleanly, and was only to be compared.
    Clean,
    /// This commit of the target holds its work already.
    Found(CommitId),
    /// It would change nothing.
    Empty,
    Conflicts(Vec<String>),
    /// It depends on how another card of the batch fares.
    Later,
    InTheWay(String),
    /// git failed on this card alone.
    Unreadable(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Advanced {
    Moved,
    /// Someone else moved the target first.
    BaseMoved,
    /// Nothing has changed. Each card that is itself held up has the reason.
    Refused(Vec<Option<String>>),
}

/// Why a step did not come to its end. The variant says whose trouble that is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    /// It was cancelled, or its worker was lost. It can simply be repeated.
    Interrupted,
    /// It may be the card's trouble or everyone's, and may pass. It gets one more try.
    Failed(String),
    /// The agent passed a time limit, which another try would do again.
    TimedOut(String),
    /// It is the card's own, and needs a person.
    Blocked(String),
    /// The call has spent the money that was reserved for it.
    Spent,
    /// This commit, which the card only stands on, fails its set-up or its tests.
    BaseFails { commit: CommitId, output: String },
    /// The provider or the machine is short of something for now.
    Overloaded(String),
    /// `resets_at` is in Unix seconds.
    Limited { message: String, resets_at: Option<u64> },
    /// This agent's login, model or credit is refused until a person has acted.
    Refused(String),
    /// No card can go on until a person has acted.
    Fatal(String),
    /// The same, and this card's agent is the cause.
    MovedTarget(String),
}

impl Usage {
    /// What counts against a budget in tokens, which is nothing if its cost is known.
    pub fn unpriced_tokens(&self) -> u64 {
        let tokens = self.input_tokens.unwrap_or(0).saturating_add(self.output_tokens.unwrap_or(0));
        if self.cost.is_some() { 0 } else { tokens }
    }

    /// A figure stays unknown only if it is unknown in both.
    pub fn add(&mut self, more: Usage) {
        fn sum<T: std::ops::Add<Output = T>>(a: Option<T>, b: Option<T>) -> Option<T> {
            a.into_iter().chain(b).reduce(|a, b| a + b)
        }
        self.millis += more.millis;
        self.input_tokens = sum(self.input_tokens, more.input_tokens);
        self.output_tokens = sum(self.output_tokens, more.output_tokens);
        self.prompt_bytes += more.prompt_bytes;
        self.cost = sum(self.cost, more.cost);
    }
}

impl GateResult {
    pub fn new(name: GateName, verdict: Verdict, evidence: impl Into<String>) -> Self {
        GateResult { name, verdict, evidence: evidence.into() }
    }
}
