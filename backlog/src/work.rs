//! The record of one card's run. It is saved after each step, so a run resumes where it stopped.

use serde::{Deserialize, Serialize};

use crate::{Conflict, Spec};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Work {
    /// The card's attempt that this record has caught up with.
    pub attempt: u32,
    /// Calls before this index belong to earlier attempts, and to their budgets.
    pub attempt_calls: usize,
    /// How many of the card's notes have been acted on.
    pub notes_seen: usize,
    /// What the card's source said at the last import. The next one takes only what has changed there since.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub imported: Option<Spec>,
    pub plan: Option<String>,
    /// The commit that the plan was written against.
    pub plan_base: Option<String>,
    pub plan_approved: bool,
    /// The branch that the card started from, and lands on.
    pub target: Option<String>,
    pub branch: Option<String>,
    /// The newest commit of the target that the branch holds.
    pub base: Option<String>,
    /// The tip of the branch after `prd`'s latest commit step.
    pub head: Option<String>,
    /// Its tip when an agent that had committed was interrupted. Any other move was made by hand.
    pub left_at: Option<String>,
    pub tasks: Vec<TaskDone>,
    pub stage: Option<Stage>,
    /// The ledger, which moves with the card from one worktree to the next. No decision rests on it.
    pub ledger: String,
    /// The card yielded, so it takes in the target before its next task even if that conflicts.
    pub yielded: bool,
    /// The commit that passed the last review, which is the one that lands.
    pub reviewed: Option<String>,
    /// Why a person must look before the card lands.
    pub holds: Vec<String>,
    /// The commit that a person asked to have merged.
    pub cleared: Option<String>,
    /// An agent moved the target, so the card's commits being there does not make it done.
    pub moved_target: bool,
    /// Minor findings, for the final review.
    pub deferred: Vec<Finding>,
    pub gates: Vec<Gate>,
    pub calls: Vec<Call>,
    /// The ref that holds the uncommitted edits of an interrupted step.
    pub interrupted: Option<String>,
    /// The conflict report of the latest landing, after the conflicts that were sent for repair.
    pub report: Vec<Conflict>,
    /// The tip of the target that each repair was made against.
    pub repairs: Vec<String>,
}

/// A piece of work on its way through write, commit, test and review.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Stage {
    pub unit: Unit,
    pub step: Step,
    /// The branch's tip before the stage began.
    pub base: String,
    /// 0 for the first try, then the fix round.
    pub round: u32,
    /// What the next write must mend.
    pub findings: Vec<Finding>,
    /// The commit that the last reviewer saw, and what it left open. A re-review covers only what came since.
    pub seen: Option<String>,
    pub open: Vec<Finding>,
    /// What `prd` noticed, for the reviewer to rule on.
    pub concerns: Vec<String>,
    pub summary: String,
    /// The implementer's session, which the early fix rounds resume.
    pub session: Option<String>,
    /// The stage was sent back once already for a fault that gets only one more try.
    pub warned: bool,
    /// A person has accepted the work as it is, over the reviewer's findings.
    pub overruled: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    /// The plan's task with this number, from 1.
    Task(usize),
    /// The whole branch.
    #[default]
    Final,
    /// A merge of this commit of the target, which conflicts.
    Resolve(String),
    /// A merge of this commit of the target, which fails the tests.
    Fix(String),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    #[default]
    Write,
    Commit,
    Test,
    Review,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TaskDone {
    pub base: String,
    pub head: String,
    pub rounds: u32,
    pub summary: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub severity: Severity,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    #[serde(alias = "Critical")]
    Critical,
    #[serde(alias = "Important")]
    Important,
    #[serde(alias = "Minor")]
    Minor,
}

/// One judgement of one commit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gate {
    pub name: String,
    /// "task 2", "final", "resolve", "fix" or "landing".
    pub unit: String,
    pub round: u32,
    pub commit: String,
    pub verdict: Verdict,
    pub evidence: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Passed,
    Failed,
    /// Put before the reviewer.
    Warned,
    NotProven,
}

/// One agent call. Tokens and cost are absent where the agent reports none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub role: Role,
    pub at: u64,
    pub millis: u64,
    /// When the run that made the call began.
    pub run: u64,
    pub job: usize,
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub cost: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Plan,
    Implement,
    Review,
    Fix,
    Resolve,
}

impl Call {
    /// The sum of the costs that are known, if any is.
    pub fn total_cost<'a>(calls: impl IntoIterator<Item = &'a Call>) -> Option<f64> {
        calls.into_iter().filter_map(|call| call.cost).reduce(|a, b| a + b)
    }
}

impl Finding {
    pub fn important(text: impl Into<String>) -> Self {
        Finding { severity: Severity::Important, text: text.into() }
    }
}

impl std::fmt::Display for Finding {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}: {}", ["critical", "important", "minor"][self.severity as usize], self.text)
    }
}

impl std::fmt::Display for Role {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.pad(["plan", "implement", "review", "fix", "resolve"][*self as usize])
    }
}

impl std::fmt::Display for Verdict {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.pad(["passed", "failed", "warned", "not proven"][*self as usize])
    }
}

impl std::fmt::Display for Unit {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Unit::Task(number) => write!(f, "task {number}"),
            Unit::Final => f.write_str("final"),
            Unit::Resolve(_) => f.write_str("resolve"),
            Unit::Fix(_) => f.write_str("fix"),
        }
    }
}
