//! One supervised call of a coding agent or a shell command.
//!
//! [`Agent::call`] and [`Shell::run`] block until the child and everything that it started have ended. Both go through
//! one supervisor, so they share its time limits, its bounds on output and its way of stopping.

mod acp;
mod agent;
mod call;
mod cancel;
mod claude;
mod codex;
mod command;
mod confine;
mod family;
mod instructions;
mod log;
mod output;
mod place;
mod placeholders;
mod processes;
mod sandbox;
mod secrets;
mod session;
mod shell;
mod supervisor;

pub use agent::{Agent, Kind};
pub use call::{Call, Failure, Outcome, Usage};
pub use cancel::Cancel;
pub use confine::check_confinement;
pub use family::{inside, reap};
pub use place::Place;
pub use placeholders::PLACEHOLDERS;
pub use processes::MARKER;
pub use sandbox::Sandbox;
pub use secrets::{redact, redact_for_agent};
pub use shell::{Ran, Shell};
