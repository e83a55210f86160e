//! The `prd` binary: arguments in, one request or run, text or JSON out.

mod args;
mod commands;
mod mcp;
mod output;
mod signals;

use std::process::ExitCode;

use clap::Parser;
use clap::error::{ContextKind, ContextValue, ErrorKind};
use tracing_subscriber::filter::LevelFilter;

/// Exit status when a card needs a person or could not land, or a conflict was found.
const ATTENTION: u8 = 3;

/// Set to a level such as `debug`, it has each step traced on stderr.
const TRACE: &str = "PRD_LOG";

fn main() -> ExitCode {
    if let Some(code) = prd_agent::serve_as_helper() {
        return code;
    }
    if let Some(level) = std::env::var(TRACE).ok().and_then(|level| level.parse::<LevelFilter>().ok()) {
        tracing_subscriber::fmt().with_max_level(level).with_writer(std::io::stderr).init();
    }
    let args::Args { json, command } = args::Args::try_parse().unwrap_or_else(|mut error| {
        let stray = error.get(ContextKind::InvalidArg).is_some_and(|word| !word.to_string().starts_with('-'));
        if error.kind() == ErrorKind::UnknownArgument && stray {
            error.insert(
                ContextKind::Suggested,
                ContextValue::StyledStrs(vec!["put a text of several words in quotes".into()]),
            );
        }
        error.exit()
    });
    match commands::dispatch(command, output::Output { json }) {
        Ok(code) => ExitCode::from(code),
        Err(error) => {
            output::error(&error);
            ExitCode::FAILURE
        }
    }
}
