//! Shell commands that `prd` runs itself: tests, set-up, checks and commits.

use std::time::Duration;

use crate::{Cancel, Confinement, Failure, Input, Launch, Needs, Place, Refusal, Tail, supervise};

/// A command for `sh -c`, run with an empty stdin.
#[derive(Clone, Copy, Debug)]
pub struct Shell<'a> {
    pub command: &'a str,
    pub limit: Duration,
    /// Runs it in the place's sandbox, unless that is turned off.
    pub confined: bool,
}

/// A command that ran to its end, or to its time limit.
#[derive(Clone, Debug)]
pub struct Ran {
    /// `None` if a signal or the time limit ended it.
    pub code: Option<i32>,
    /// The last 8 KiB of stdout and stderr, fit for a prompt: a secret's value shows as `${NAME}`.
    pub tail: String,
    /// What the sandbox withheld, as far as the failure shows that it mattered. Empty if the command passed.
    pub refused: Vec<Refusal>,
}

impl Ran {
    pub fn passed(&self) -> bool {
        self.code == Some(0)
    }
}

impl Shell<'_> {
    pub fn run(&self, place: &Place, cancel: &Cancel) -> Result<Ran, Failure> {
        self.run_with(&Needs::default(), place, cancel)
    }

    /// Runs it with the policy adjusted as it is for an agent.
    pub fn run_with(&self, needs: &Needs, place: &Place, cancel: &Cancel) -> Result<Ran, Failure> {
        let confined = self.confined && place.sandbox.enabled;
        let confinement = confined.then(|| Confinement::new(place, needs)).transpose()?;
        let words = ["sh", "-c", self.command].map(String::from);
        let command = match &confinement {
            Some(confinement) => place.trusted_command(&confinement.wrap(&words)),
            None => place.command(&words),
        };
        let launch = Launch {
            command,
            input: Input::None,
            idle: Duration::MAX,
            total: self.limit,
            interrupt_first: false,
            confinement: confinement.as_ref(),
            script: self.command,
        };
        let mut tail = Tail::short();
        let supervised = supervise(launch, place, cancel, &mut |line, channel| tail.push(&channel.log.quote(line)));
        let mut ran = Ran { code: None, tail: tail.take(), refused: supervised.refused };
        match supervised.exit {
            Ok(exit) => ran.code = exit.status.code(),
            Err(failure @ Failure::Timeout(_)) => ran.tail += &failure.to_string(),
            Err(failure) => return Err(failure),
        }
        if ran.passed() {
            ran.refused.clear();
        }
        Ok(ran)
    }
}
