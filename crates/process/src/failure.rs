//! Why a child gave no result.

use std::time::Duration;

/// The texts are redacted.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    #[error("could not start {0}")]
    Spawn(String),
    #[error("the agent's login was refused: {0}")]
    Login(String),
    /// `resets_at` is in Unix seconds.
    #[error("the usage limit is reached: {message}")]
    UsageLimit { message: String, resets_at: Option<u64> },
    /// The provider cannot answer now, and the same call may work later.
    #[error("the model's provider is overloaded: {0}")]
    Overloaded(String),
    /// The provider will not serve this model or account until a person acts.
    #[error("the model's provider refused the call: {0}")]
    Refused(String),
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
