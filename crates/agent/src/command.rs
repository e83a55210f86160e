//! The `command` agent: any program that reads a prompt and prints a reply.

use std::path::PathBuf;

use prd_process::{Input, Tail};

use crate::attempt::{Attempt, unexplained};
use crate::{Failure, Outcome, Usage};

/// How much of the end of stdout is kept as the reply.
const REPLY_LIMIT: usize = 512 << 10;

pub(crate) fn call(attempt: &Attempt) -> Result<Outcome, Failure> {
    let confinement = attempt.confine(|needs| {
        needs.programs.push(attempt.program[0].clone());
        needs.readable.extend(scripts(attempt.program));
        Ok(())
    })?;
    let command = attempt.whole(confinement.as_ref());
    let mut stdout = Tail::new(REPLY_LIMIT);
    let supervised =
        attempt.run(command, Input::Prompt(&attempt.call.prompt), confinement.as_ref(), &mut |line, channel| {
            // Whatever it prints before its reply says what it is doing.
            let shown = channel.log.write(line);
            if shown.starts_with(char::is_alphanumeric) {
                (attempt.on_action)(&shown);
            }
            stdout.push(line);
        });
    let message = supervised
        .exit
        .and_then(|exit| if exit.status.success() { Ok(stdout.take()) } else { Err(unexplained(&exit)) });
    Ok(Outcome {
        message,
        usage: Usage::default(),
        session: None,
        refused: supervised.refused,
        elapsed: supervised.elapsed,
    })
}

/// The files that a program is given by their full paths, as in `["python3", "/path/agent.py"]`.
pub(crate) fn scripts(program: &[String]) -> impl Iterator<Item = PathBuf> {
    program.iter().map(PathBuf::from).filter(|word| word.is_absolute() && word.is_file())
}
