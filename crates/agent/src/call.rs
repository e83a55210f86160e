//! What a caller asks of an agent, and what comes back.

use std::process::Command;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::session::Session;
use crate::supervisor::{Exit, Input, Launch, Link, supervise};
use crate::{Cancel, Place};

/// One headless call.
#[derive(Clone, Debug)]
pub struct Call {
    pub prompt: String,
    /// The agent may read the worktree, but not change it.
    pub read_only: bool,
    pub model: Option<String>,
    /// An earlier [`Outcome::session`]. If the agent no longer knows it, the call starts afresh.
    pub resume: Option<String>,
    /// Enforced where the agent reports cost as it goes, and overshot by up to one request.
    pub budget_usd: Option<f64>,
    /// The longest silence.
    pub idle: Duration,
    pub total: Duration,
    /// Turns on Superpowers, skills and subagents, and lets the agent commit. Otherwise all are off.
    pub superpowers: bool,
}

/// How a call ended. A failed call may still have cost money, and may still be resumed.
#[derive(Debug)]
pub struct Outcome {
    /// The final message, or the end of a `command` agent's stdout. It is not redacted.
    pub message: Result<String, Failure>,
    pub usage: Usage,
    /// Opaque; for [`Call::resume`].
    pub session: Option<String>,
}

impl From<Failure> for Outcome {
    fn from(failure: Failure) -> Self {
        Outcome { message: Err(failure), usage: Usage::default(), session: None }
    }
}

/// What this call alone used. `None` is unknown, not zero. Input tokens include cached ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub cost_usd: Option<f64>,
}

/// Why a child gave no result. The texts are redacted.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    #[error("could not start {0}")]
    Spawn(String),
    #[error("the agent's login was refused: {0}")]
    Login(String),
    /// `resets_at` is in Unix seconds.
    #[error("the usage limit is reached: {message}")]
    UsageLimit { message: String, resets_at: Option<u64> },
    #[error("the budget is spent")]
    Budget,
    #[error("no output for {0:?}")]
    Idle(Duration),
    #[error("still running after {0:?}")]
    Timeout(Duration),
    #[error("stopped on request")]
    Cancelled,
    #[error("{0}")]
    Failed(String),
}

/// All that the driver of one kind of agent needs.
pub(crate) struct Attempt<'a> {
    pub program: &'a [String],
    pub call: &'a Call,
    pub resume: Option<&'a Session>,
    pub place: &'a Place,
    pub cancel: &'a Cancel,
    pub on_action: &'a (dyn Fn(&str) + Sync),
}

impl Attempt<'_> {
    pub fn command(&self) -> Command {
        self.place.command(self.program)
    }

    pub fn run(
        &self,
        command: Command,
        input: Input,
        on_line: &mut dyn FnMut(&str, &mut Link),
    ) -> Result<Exit, Failure> {
        supervise(
            Launch { command, input, idle: self.call.idle, total: self.call.total },
            self.place,
            self.cancel,
            on_line,
        )
    }

    /// Logs and reports something that the agent does, with paths made relative to the worktree.
    pub fn act(&self, link: &mut Link, action: &str) {
        let action = action.replace(&format!("{}/", self.place.dir.display()), "");
        (self.on_action)(&link.log.action(&action));
    }
}
