//! The `prd` binary: arguments in, one request or run, text or JSON out.

mod args;
mod commands;
mod mcp;
mod output;
mod signals;

use std::process::ExitCode;

use clap::Parser;

/// Exit status when a card needs a person or could not land, or a conflict was found.
const ATTENTION: u8 = 3;

fn main() -> ExitCode {
    let args::Args { json, command } = args::Args::parse();
    match commands::dispatch(command, output::Output { json }) {
        Ok(code) => ExitCode::from(code),
        Err(error) => {
            output::error(&error);
            ExitCode::FAILURE
        }
    }
}
