//! One start of an agent's program, and what the drivers of all kinds do alike.

use std::process::Command;
use std::time::Duration;

use prd_process::{Channel, Confinement, Exit, Input, Launch, Needs, Supervised, supervise};

use crate::session::Session;
use crate::{Agent, Call, Cancel, Failure, Kind, Place};

pub(crate) struct Attempt<'a> {
    pub agent: &'a Agent,
    /// The program and its leading arguments; never empty.
    pub program: &'a [String],
    pub call: &'a Call,
    pub resume: Option<&'a Session>,
    pub place: &'a Place,
    pub cancel: &'a Cancel,
    pub on_action: &'a (dyn Fn(&str) + Sync),
}

impl Attempt<'_> {
    pub fn prompt(&self) -> String {
        let Some(session) = self.resume else { return self.call.prompt.clone() };
        let prompt = self.call.resumed_prompt.as_ref().unwrap_or(&self.call.prompt);
        if session.dir == self.place.dir {
            return prompt.clone();
        }
        format!(
            "{prompt}\nYour worktree is now {}, and no longer {}.\n",
            self.place.dir.display(),
            session.dir.display()
        )
    }

    /// Says whether one of the agent's commands is running, during which it has nothing to say.
    pub fn waits_for_command(&self, channel: &mut Channel, is_waiting: bool) {
        channel.allowed_silence = if is_waiting { self.call.command_limit } else { Duration::ZERO };
    }

    /// The sandbox for this call, if the agent is confined. `adjust` adds what its kind needs.
    pub fn confine(
        &self,
        adjust: impl FnOnce(&mut Needs) -> Result<(), Failure>,
    ) -> Result<Option<Confinement>, Failure> {
        if !self.agent.confined(&self.place.sandbox) {
            return Ok(None);
        }
        let mut needs = self.agent.needs(self.place);
        needs.read_only = self.call.read_only;
        needs.commits = self.call.superpowers;
        adjust(&mut needs)?;
        Confinement::new(self.place, &needs).map(Some)
    }

    /// The command that runs the agent's whole program in the sandbox, if there is one.
    pub fn whole(&self, confinement: Option<&Confinement>) -> Command {
        match confinement {
            Some(confinement) => self.place.trusted_command(&confinement.wrap(self.program)),
            None => self.place.command(self.program),
        }
    }

    pub fn run(
        &self,
        mut command: Command,
        input: Input,
        confinement: Option<&Confinement>,
        on_line: &mut dyn FnMut(&str, &mut Channel),
    ) -> Supervised {
        for key in &self.agent.account.withheld {
            command.env_remove(key);
        }
        // After INT Claude Code reports what the call has cost, and after TERM it does not.
        let interrupt_first = self.agent.kind == Kind::Claude;
        let launch = Launch {
            command,
            input,
            idle: self.call.idle,
            total: self.call.total,
            interrupt_first,
            confinement,
            script: "",
        };
        supervise(launch, self.place, self.cancel, on_line)
    }

    /// Logs and reports something that the agent does, with paths made relative to the worktree.
    pub fn act(&self, channel: &mut Channel, action: &str) {
        let action = action.replace(&format!("{}/", self.place.dir.display()), "");
        (self.on_action)(&channel.log.action(&action));
    }
}

/// The failure of an agent that gave no reason in its stream.
pub(crate) fn unexplained(exit: &Exit) -> Failure {
    Failure::Failed(format!("the agent ended without a result ({})\n{}", exit.status, exit.stderr).trim().into())
}
