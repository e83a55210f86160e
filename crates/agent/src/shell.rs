//! Shell commands that `prd` runs itself: tests, set-up and checks.

use std::time::Duration;

use crate::confine::confine;
use crate::output::Tail;
use crate::supervisor::{Input, Job, supervise};
use crate::{Cancel, Failure, Place};

/// A command for `sh -c`, run with an empty stdin.
#[derive(Clone, Copy, Debug)]
pub struct Shell<'a> {
    pub command: &'a str,
    pub limit: Duration,
    /// Lets it write only where a sandboxed agent may, and keeps the model's keys from it.
    pub confined: bool,
}

/// A command that ran to its end.
#[derive(Clone, Debug)]
pub struct Ran {
    pub passed: bool,
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    /// The last 8 KiB of stdout and stderr, redacted.
    pub tail: String,
}

impl Shell<'_> {
    pub fn run(&self, place: &Place, cancel: &Cancel) -> Result<Ran, Failure> {
        let (mut command, _scratch) =
            if self.confined { confine(place, "sh")? } else { (place.command(&["sh".into()]), None) };
        command.arg("-c").arg(self.command);
        let job = Job { command, input: Input::None, idle: Duration::MAX, total: self.limit };
        let mut tail = Tail::short();
        let exit = supervise(job, place, cancel, &mut |line, link| tail.push(&link.log.write(line)))?;
        Ok(Ran { passed: exit.status.success(), code: exit.status.code(), tail: tail.take() })
    }
}
