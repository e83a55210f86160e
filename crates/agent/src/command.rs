//! The `command` agent: any program that reads a prompt and prints a reply.

use crate::call::Attempt;
use crate::output::Tail;
use crate::supervisor::Input;
use crate::{Outcome, Usage};

/// How much of the end of stdout is kept as the reply.
const REPLY_LIMIT: usize = 512 << 10;

pub(crate) fn call(attempt: &Attempt) -> Outcome {
    let mut stdout = Tail::new(REPLY_LIMIT);
    let exit = attempt.run(attempt.command(), Input::Prompt(&attempt.call.prompt), &mut |line, link| {
        // Whatever it prints before its reply says what it is doing.
        let shown = link.log.write(line);
        if shown.starts_with(char::is_alphanumeric) {
            (attempt.on_action)(&shown);
        }
        stdout.push(line);
    });
    let message = exit.and_then(|exit| if exit.status.success() { Ok(stdout.take()) } else { Err(exit.unexplained()) });
    Outcome { message, usage: Usage::default(), session: None }
}
