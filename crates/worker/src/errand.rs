//! The parts of a step that run agents' code, and so may be sent to another machine: a call, and a run of the tests.
//!
//! All else stays with the run: the gates' rules, the merges, the user's hooks and every ref.

use prd_git::Worktree;
use prd_model::step::Ask;
use prd_model::{Answer, CommitId, Fault, Finished, Outcome, Tested};
use serde::{Deserialize, Serialize};

use crate::own_secrets::{screened, scrubbed};
use crate::testing::Attempt;
use crate::{Halt, StepContext, Tester, ask};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Errand {
    Call(Box<Ask>),
    /// Runs a command once. It fails if it rewrites one of the `kept` files.
    Attempt {
        command: Option<String>,
        commit: CommitId,
        kept: Vec<String>,
    },
    /// Runs it until it is plain whose fault a failure is.
    Judge {
        command: Option<String>,
        commit: CommitId,
        base: Option<CommitId>,
    },
}

/// How an errand ended.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrandResult {
    Called(Box<Outcome>),
    Attempted(Attempt),
    Judged(Tested),
    Halted(Fault),
    /// No worker says this of itself.
    #[serde(skip)]
    Lost(Loss),
}

/// A worker went away in the middle of an errand.
#[derive(Debug)]
pub struct Loss {
    pub worker: String,
    pub cause: String,
    /// How long it had the errand.
    pub millis: u64,
    /// The errand has lost so many workers in a row that it may be what ends them.
    pub is_repeated: bool,
}

/// What an errand says of itself while it is under way.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    Action(String),
    /// The agent's copy of the ledger of Superpowers.
    Ledger(String),
    /// The worktree as it is now.
    Edited(CommitId),
    /// Work that will go no further, and is to be kept.
    Saved(CommitId),
}

pub type OnActivity<'a> = &'a (dyn Fn(Activity) + Sync);

/// Whoever takes errands to the configured workers.
pub trait Workers: Sync {
    /// Waits for a worker, and then for the errand's end. The commits that it names are here by then.
    fn send(&self, context: StepContext, errand: &Errand, on_activity: OnActivity) -> ErrandResult;

    /// Has a worker check out a commit and run set-up in a worktree of this machine's, if it can see one.
    fn set_up(&self, context: StepContext, worktree: &mut Worktree, commit: &CommitId) -> Option<ErrandResult>;
}

impl Errand {
    /// Only checks out the commit, and runs set-up.
    pub fn set_up(commit: &CommitId) -> Errand {
        Errand::Attempt { command: None, commit: commit.clone(), kept: Vec::new() }
    }

    /// The first is the one that is checked out.
    pub fn commits(&self) -> Vec<&CommitId> {
        match self {
            Errand::Call(ask) => ask.commits(),
            Errand::Attempt { commit, .. } => vec![commit],
            Errand::Judge { commit, base, .. } => [commit].into_iter().chain(base).collect(),
        }
    }

    pub fn agent(&self) -> Option<&str> {
        match self {
            Errand::Call(ask) => Some(&ask.agent),
            _ => None,
        }
    }

    pub fn is_call(&self) -> bool {
        matches!(self, Errand::Call(_))
    }

    /// Carries it out on this machine.
    pub fn run(&self, context: StepContext, on_activity: OnActivity) -> ErrandResult {
        let context = StepContext { workers: None, ..context };
        let report = match self {
            Errand::Call(ask) if context.site.is_replica() => {
                let outcome = ask::ask(context, ask, &|activity| match activity {
                    // Edits that cannot be looked through are made good by the next.
                    Activity::Edited(edits) => {
                        _ = scrubbed(context.site, &ask.commit, &edits).map(Activity::Edited).map(on_activity)
                    }
                    other => on_activity(other),
                });
                screened(context.site, &ask.commit, outcome).map(|outcome| ErrandResult::Called(Box::new(outcome)))
            }
            Errand::Call(ask) => Ok(ErrandResult::Called(Box::new(ask::ask(context, ask, on_activity)))),
            Errand::Attempt { command, commit, kept } => {
                Tester::new(context).attempt_keeping(command.as_deref(), commit, kept).map(ErrandResult::Attempted)
            }
            Errand::Judge { command, commit, base } => {
                Tester::new(context).judge(command.as_deref(), commit, base.as_ref()).map(ErrandResult::Judged)
            }
        };
        report.unwrap_or_else(|Halt(fault)| ErrandResult::Halted(fault))
    }
}

impl ErrandResult {
    pub fn fault(&self) -> Option<&Fault> {
        match self {
            ErrandResult::Called(outcome) => outcome.result.as_ref().err(),
            ErrandResult::Halted(fault) => Some(fault),
            _ => None,
        }
    }

    /// Whether the worker may lack a tool that the project needs. Nothing has shown that it can pass the tests at all.
    pub fn casts_doubt_on_worker(&self, errand: &Errand) -> bool {
        match self {
            ErrandResult::Judged(Tested::Failed(_)) => matches!(errand, Errand::Judge { base: None, .. }),
            ErrandResult::Attempted(attempt) => {
                matches!(attempt, Attempt::NotSetUp(_) | Attempt::Failed { lacks_program: true, .. })
            }
            _ => matches!(self.fault(), Some(Fault::BaseFails { .. })),
        }
    }

    /// The commits that its worker has made, and that the run needs.
    pub fn commits(&self) -> Vec<&CommitId> {
        let ErrandResult::Called(outcome) = self else { return Vec::new() };
        let written = match &outcome.result {
            Ok(Finished::Answered(Answer::Written(written) | Answer::Resolved { written, .. })) => Some(written),
            _ => None,
        };
        written.map(|written| &written.patch.to).into_iter().chain(&outcome.draft).collect()
    }

    /// For a report that is not the one which its errand calls for.
    pub(crate) fn into_halt(self, errand: &Errand) -> Halt {
        Halt(match self {
            ErrandResult::Halted(Fault::BaseFails { commit, .. }) if !errand.commits().contains(&&commit) => {
                Fault::Failed("its worker blamed a commit that it was not given".into())
            }
            ErrandResult::Halted(fault) if !matches!(fault, Fault::MovedTarget(_)) => fault,
            ErrandResult::Lost(loss) => {
                Fault::Failed(format!("the tests keep losing their worker, last {}: {}", loss.worker, loss.cause))
            }
            _ => Fault::Failed("its worker answered something that was not asked".into()),
        })
    }
}
