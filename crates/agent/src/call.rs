//! What a caller asks of an agent, and what comes back.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Failure, Refusal};

/// One headless call.
#[derive(Clone, Debug, Default)]
pub struct Call {
    /// With none, an ACP agent only opens a session, which shows whether it is logged in.
    pub prompt: String,
    /// Takes the prompt's place if the session is resumed, and leaves out what that has heard.
    pub resumed_prompt: Option<String>,
    /// The JSON schema of the reply, for an agent that can be held to one.
    pub schema: Option<serde_json::Value>,
    /// A folder of the worktree that git ignores, and that the agent must be able to read.
    pub handouts: Option<String>,
    /// The agent may read the worktree, but not change it.
    pub read_only: bool,
    pub model: Option<String>,
    /// An earlier [`Outcome::session`]. If the agent no longer knows it, the call starts afresh.
    pub resume: Option<String>,
    /// Enforced where the agent reports cost as it goes, and overshot by up to one request.
    pub budget_usd: Option<f64>,
    /// The longest silence.
    pub idle: Duration,
    /// How long one of the agent's commands may run. Meanwhile its silence does not count.
    pub command_limit: Duration,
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
    /// What the sandbox withheld from commands that then complained. The agent may have done without.
    pub refused: Vec<Refusal>,
    /// Without the time during which this process was suspended, or the machine asleep.
    pub elapsed: Duration,
}

impl Outcome {
    /// All but the size of the prompt, which only the caller knows.
    pub fn used(&self) -> prd_model::Usage {
        let Usage { input_tokens, output_tokens, cost_usd } = self.usage;
        prd_model::Usage {
            millis: self.elapsed.as_millis() as u64,
            input_tokens,
            output_tokens,
            prompt_bytes: 0,
            cost: cost_usd,
        }
    }
}

impl From<Failure> for Outcome {
    fn from(failure: Failure) -> Self {
        Outcome {
            message: Err(failure),
            usage: Usage::default(),
            session: None,
            refused: Vec::new(),
            elapsed: Duration::ZERO,
        }
    }
}

/// What this call alone used. `None` is unknown, not zero. Input tokens include cached ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub cost_usd: Option<f64>,
}
