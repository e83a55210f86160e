//! Runs the tests as a fresh clone would, in a checkout that no agent has been in, and remembers each tree that passed.

use std::fs;
use std::path::PathBuf;

use prd_agent::{Agent, Ran};
use prd_git::{Owner, Worktree, fingerprint};
use prd_model::text::some;
use prd_model::{CommitId, Fault, Tested};
use serde::{Deserialize, Serialize};

use crate::errand::{Errand, ErrandResult};
use crate::furnish::{furnish, strip};
use crate::halt::Result;
use crate::site::unless_refused;
use crate::{Halt, StepContext};

/// A shell's exit status for a program that it cannot find.
const NOT_FOUND: i32 = 127;

/// Keeps its checkout, once it has needed one, until it is dropped.
pub struct Tester<'a> {
    context: StepContext<'a>,
    worktree: Option<Worktree>,
    /// The last run had a cache, or the result of an earlier set-up.
    was_warm: bool,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Attempt {
    Passed,
    Failed {
        output: String,
        tail: String,
        lacks_program: bool,
    },
    /// It passed its time limit, or a signal ended it.
    Ended(String),
    NotSetUp(String),
}

impl Attempt {
    pub fn failure(self) -> Option<String> {
        match self {
            Attempt::Passed => None,
            Attempt::Failed { output, .. } | Attempt::Ended(output) | Attempt::NotSetUp(output) => Some(output),
        }
    }
}

impl<'a> Tester<'a> {
    pub fn new(context: StepContext<'a>) -> Self {
        Tester { context, worktree: None, was_warm: false }
    }

    /// The checkout with `commit` in it, or else the output of a set-up that failed.
    pub(crate) fn checkout(&mut self, commit: &CommitId) -> Result<std::result::Result<&Worktree, String>> {
        let worktree = match self.worktree.take() {
            Some(worktree) => worktree,
            None => self.context.site.take(Owner::Tests, None)?,
        };
        let worktree = self.worktree.insert(worktree);
        match self.context.workers.and_then(|workers| workers.set_up(self.context, worktree, commit)) {
            None | Some(ErrandResult::Attempted(Attempt::Passed)) => {}
            Some(ErrandResult::Attempted(Attempt::NotSetUp(output))) => return Ok(Err(output)),
            Some(other) => return Err(other.into_halt(&Errand::set_up(commit))),
        }
        let furnished = furnish(self.context, worktree, commit)?;
        self.was_warm = furnished.is_warm;
        Ok(furnished.failure.map_or(Ok(worktree), Err))
    }

    /// The checkout as it was left, even if its set-up failed.
    pub(crate) fn worktree(&self) -> &Worktree {
        self.worktree.as_ref().expect("a commit has been checked out")
    }

    /// Runs a command once. With none, only set-up can fail.
    pub(crate) fn attempt(&mut self, command: Option<&str>, commit: &CommitId) -> Result<Attempt> {
        self.attempt_keeping(command, commit, &[])
    }

    /// The same, for a check that must leave the `kept` files as they are. A linter that mends what it finds passes,
    /// although the commit still has the fault.
    pub(crate) fn attempt_keeping(
        &mut self,
        command: Option<&str>,
        commit: &CommitId,
        kept: &[String],
    ) -> Result<Attempt> {
        let context = self.context;
        if let Some(workers) = context.workers {
            let errand =
                Errand::Attempt { command: command.map(str::to_owned), commit: commit.clone(), kept: kept.to_vec() };
            return match workers.send(context, &errand, &|_| {}) {
                ErrandResult::Attempted(attempt) => Ok(attempt),
                other => Err(other.into_halt(&errand)),
            };
        }
        let worktree = match self.checkout(commit)? {
            Ok(worktree) => worktree,
            Err(output) => return Ok(Attempt::NotSetUp(output)),
        };
        let Some(command) = command else { return Ok(Attempt::Passed) };
        let heading = format!("{command}, on {}", commit.short());
        let Ran { code, tail, .. } = context.site.shell_quietly(&heading, command, worktree, context)?;
        let output = match code {
            Some(0) => match &worktree.edits().among(kept)?[..] {
                [] => return Ok(Attempt::Passed),
                paths => format!("`{command}` rewrites {}. Run it, and keep what it writes.\n{tail}", some(paths, 10)),
            },
            Some(NOT_FOUND) => format!(
                "`{command}` needs a program that is not installed in a new worktree; install it, or set setup or test in prd.toml\n{tail}"
            ),
            _ => format!("`{command}` failed\n{tail}"),
        };
        Ok(if code.is_some() {
            Attempt::Failed { output, tail, lacks_program: code == Some(NOT_FOUND) }
        } else {
            Attempt::Ended(output)
        })
    }

    /// The file whose being there says that the commit's tree has passed.
    fn pass_file(&self, command: Option<&str>, commit: &CommitId) -> Result<PathBuf> {
        let site = self.context.site;
        let key = format!("{} {command:?} {:?}", site.repo.objects().tree_of(commit)?, site.config.setup);
        Ok(site.repo.state_dir().join("passed").join(fingerprint(key.as_bytes())))
    }

    /// Like [`Tester::judge`], but a tree that has passed the same command is not run at all.
    pub fn test(&mut self, command: Option<&str>, commit: &CommitId, base: Option<&CommitId>) -> Result<Tested> {
        let is_trivial = command.is_none() && self.context.site.config.setup.is_none();
        if is_trivial || self.pass_file(command, commit)?.exists() {
            Ok(Tested::Passed)
        } else {
            self.judge(command, commit, base)
        }
    }

    /// A failure counts only if it happens twice, and is neither the checkout's fault nor that of `base`, which is
    /// known to have passed.
    pub fn judge(&mut self, command: Option<&str>, commit: &CommitId, base: Option<&CommitId>) -> Result<Tested> {
        let tested = match self.context.workers {
            Some(workers) => {
                let owned = command.map(str::to_owned);
                let errand = Errand::Judge { command: owned, commit: commit.clone(), base: base.cloned() };
                match workers.send(self.context, &errand, &|_| {}) {
                    ErrandResult::Judged(tested) => Ok(tested),
                    other => Err(other.into_halt(&errand)),
                }
            }
            None => self.judge_here(command, commit, base),
        };
        match &tested {
            Ok(Tested::Passed | Tested::Flaked(_)) => fs::write(self.pass_file(command, commit)?, "")?,
            Ok(Tested::Failed(_)) => _ = fs::remove_file(self.pass_file(command, commit)?),
            Err(Halt(Fault::BaseFails { commit, .. })) => _ = fs::remove_file(self.pass_file(command, commit)?),
            Err(_) => {}
        }
        tested
    }

    fn judge_here(&mut self, command: Option<&str>, commit: &CommitId, base: Option<&CommitId>) -> Result<Tested> {
        let first = self.attempt(command, commit)?;
        let is_worth_repeating = !matches!(first, Attempt::Ended(_));
        match first.failure() {
            None => Ok(Tested::Passed),
            Some(output) if is_worth_repeating && self.attempt(command, commit)?.failure().is_none() => {
                Ok(Tested::Flaked(output))
            }
            Some(output) => self.find_fault(command, commit, base, output),
        }
    }

    fn find_fault(
        &mut self,
        command: Option<&str>,
        commit: &CommitId,
        base: Option<&CommitId>,
        output: String,
    ) -> Result<Tested> {
        let was_warm = self.was_warm;
        let mut base_failure = match base {
            Some(base) => match self.attempt(command, base)?.failure() {
                None => return Ok(Tested::Failed(output)),
                failure => failure,
            },
            None => None,
        };
        if was_warm {
            self.worktree.iter().try_for_each(strip)?;
            if self.attempt(command, commit)?.failure().is_none() {
                return Ok(Tested::Passed);
            }
            base_failure = base.map(|base| self.attempt(command, base)).transpose()?.and_then(Attempt::failure);
        }
        let Some((base, output)) = base.zip(base_failure) else { return Ok(Tested::Failed(output)) };
        Err(Halt(Fault::BaseFails { commit: base.clone(), output }))
    }

    /// Runs a command as the agent's own commands run. Returns its output if it fails.
    pub fn try_as_agent(&mut self, agent: &Agent, command: &str, commit: &CommitId) -> Result<Option<String>> {
        let StepContext { site, card, cancel, .. } = self.context;
        let worktree = match self.checkout(commit)? {
            Ok(worktree) => worktree,
            Err(output) => return Ok(Some(output)),
        };
        let ran = agent.try_command(command, site.config.limits.test_minutes.0, &site.place(worktree, card), cancel)?;
        unless_refused(command, ran).map(|ran| (!ran.passed()).then_some(ran.tail))
    }

    /// What git ignores in the user's checkout and the last run did without, outermost first.
    pub fn missing_here(&self) -> Result<Vec<String>> {
        let mut ignored = self.context.site.repo.ignored()?;
        match &self.worktree {
            Some(worktree) => ignored.retain(|path| worktree.path().join(path).symlink_metadata().is_err()),
            // It ran on a worker.
            None => {
                let included = crate::furnish::included(self.context.site)?;
                ignored.retain(|path| !included.iter().any(|file| file.starts_with(path)));
            }
        }
        Ok(ignored)
    }
}
