//! The part of `prd` that sandboxes run, for tests whose own executable cannot play it.

use std::process::ExitCode;

fn main() -> ExitCode {
    prd_agent::serve_as_helper().unwrap_or(ExitCode::FAILURE)
}
