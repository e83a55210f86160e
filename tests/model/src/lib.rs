//! A scripted stand-in for model APIs, so that real agent CLIs can be tested with no account and no network.
//!
//! ```no_run
//! use prd_scripted_model::{Cli, Model, Reply};
//!
//! let model = Model::start(|request| match request.turn {
//!     0 => Reply::write("a.txt", "hello\n"),
//!     _ => Reply::text("done"),
//! });
//! let setup = Cli::Claude.set_up(&model, "/tmp/empty-home".as_ref());
//! std::process::Command::new(&setup.command[0]).env_clear().envs(setup.env).args(["-p", "Greet"]).status();
//! ```

mod anthropic;
mod cli;
mod gemini;
mod openai;
mod registry;
mod server;

pub use cli::{Cli, Setup};
pub use registry::start_registry;
pub use server::Model;

use serde_json::Value;

/// The tokens that every answer claims to have used.
pub const INPUT_TOKENS: u64 = 1000;
pub const OUTPUT_TOKENS: u64 = 50;

/// What an agent asked the model.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// The first prompt of the session, without what the CLI adds.
    pub prompt: String,
    /// The latest prompt, which differs from the first after a resume.
    pub latest: String,
    /// How many tool calls were answered since the latest prompt.
    pub turn: usize,
    /// Those answers.
    pub results: Vec<String>,
    /// The whole request, as JSON text.
    pub body: String,
    /// The key or token that it came with.
    pub credential: String,
}

impl Request {
    fn hear(&mut self, text: &str) {
        let added = [
            "<system-reminder",
            "<environment_context",
            "<session_context",
            "# AGENTS.md",
            "[Request interrupted",
            "Stop hook feedback",
            "[structured-output-enforce]",
            "<turn_aborted",
        ];
        if added.iter().any(|start| text.trim_start().starts_with(start)) {
            return;
        }
        if self.prompt.is_empty() {
            self.prompt = text.to_owned();
        }
        self.latest = text.to_owned();
        self.turn = 0;
        self.results.clear();
    }

    fn observe(&mut self, result: &Value) {
        self.results.push(texts(result).join("\n"));
        self.turn += 1;
    }
}

/// What the model does next.
#[derive(Clone, Debug)]
pub enum Reply {
    /// Ends the turn with this message.
    Text(String),
    /// Runs a command with the CLI's shell tool.
    Shell(String),
    /// Writes a file with the CLI's file tool. Claude Code must have read a file to overwrite it.
    Write {
        path: String,
        content: String,
    },
    /// Calls any tool, by the CLI's name for it.
    Tool {
        name: String,
        input: Value,
    },
    Unauthorized,
    /// Fails with this HTTP status.
    Error {
        status: u16,
        message: String,
    },
    /// `resets_at` is in Unix seconds. Claude Code reports it only under a subscription login.
    UsageLimit {
        resets_at: u64,
    },
    /// Starts a stream and sends nothing.
    Stall,
}

impl Reply {
    pub fn text(text: impl Into<String>) -> Reply {
        Reply::Text(text.into())
    }

    pub fn shell(command: impl Into<String>) -> Reply {
        Reply::Shell(command.into())
    }

    pub fn write(path: impl Into<String>, content: impl Into<String>) -> Reply {
        Reply::Write { path: path.into(), content: content.into() }
    }

    pub fn tool(name: impl Into<String>, input: Value) -> Reply {
        Reply::Tool { name: name.into(), input }
    }
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// The texts of a content field, which is a string or a list of blocks.
fn texts(content: &Value) -> Vec<&str> {
    content.as_str().into_iter().chain(items(content).filter_map(|block| block["text"].as_str())).collect()
}
