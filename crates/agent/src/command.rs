//! The `command` agent: any program that reads a prompt and prints a reply.

use crate::output::{LINE_LIMIT, Tail};
use crate::supervisor::{Input, Job, supervise};
use crate::{Call, Cancel, Outcome, Place, Usage};

pub(crate) fn call(program: &[String], call: &Call, place: &Place, cancel: &Cancel) -> Outcome {
    let job =
        Job { command: place.command(program), input: Input::Prompt(&call.prompt), idle: call.idle, total: call.total };
    let mut stdout = Tail::new(LINE_LIMIT);
    let exit = supervise(job, place, cancel, &mut |line, link| {
        link.log.write(line);
        stdout.push(line);
    });
    let message = exit.and_then(|exit| match exit.status.success() {
        true => Ok(stdout.take()),
        false => Err(exit.unexplained()),
    });
    Outcome { message, usage: Usage::default(), session: None }
}
