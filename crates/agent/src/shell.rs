//! Shell commands that `prd` runs itself: tests, set-up and checks.

use std::time::Duration;

use crate::confine::confine;
use crate::output::Tail;
use crate::supervisor::{Input, Launch, supervise};
use crate::{Cancel, Failure, Place};

/// A command for `sh -c`, run with an empty stdin.
#[derive(Clone, Copy, Debug)]
pub struct Shell<'a> {
    pub command: &'a str,
    pub limit: Duration,
    /// Lets it write only where a sandboxed agent may, and keeps the model's keys from it.
    pub confined: bool,
}

/// A command that ran to its end, or to its time limit.
#[derive(Clone, Debug)]
pub struct Ran {
    /// `None` if a signal or the time limit ended it.
    pub code: Option<i32>,
    /// The last 8 KiB of stdout and stderr, redacted.
    pub tail: String,
}

impl Ran {
    pub fn passed(&self) -> bool {
        self.code == Some(0)
    }
}

impl Shell<'_> {
    pub fn run(&self, place: &Place, cancel: &Cancel) -> Result<Ran, Failure> {
        let (mut command, _scratch) =
            if self.confined { confine(place, "sh")? } else { (place.command(&["sh".into()]), None) };
        command.arg("-c").arg(self.command);
        let launch = Launch { command, input: Input::None, idle: Duration::MAX, total: self.limit };
        let mut tail = Tail::short();
        match supervise(launch, place, cancel, &mut |line, link| tail.push(&link.log.write(line))) {
            Ok(exit) => Ok(Ran { code: exit.status.code(), tail: tail.take() }),
            Err(failure @ Failure::Timeout(_)) => Ok(Ran { code: None, tail: format!("{}{failure}", tail.take()) }),
            Err(failure) => Err(failure),
        }
    }
}
