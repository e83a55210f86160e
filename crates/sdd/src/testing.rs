//! Runs set-up and the tests, and remembers each tree's verdict.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use prd_agent::{Cancel, Place, Ran};
use prd_backlog::CardId;
use prd_git::{Owner, Worktree, fingerprint};

use crate::{Ending, Site};

/// How soon a card that waits for another's tests notices that it was stopped.
const LOOK: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(crate) struct Tests {
    state: Mutex<Testing>,
    changed: Condvar,
}

/// Trees are named by their pass files.
#[derive(Default)]
struct Testing {
    commands: usize,
    trees: HashSet<PathBuf>,
    failures: HashMap<PathBuf, String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Tested {
    Passed,
    /// It failed with this output, and then passed.
    Flaked(String),
    Failed(String),
}

impl Tests {
    fn state(&self) -> MutexGuard<'_, Testing> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits until `enter` succeeds, acts, and leaves. A panic stops the run, which cancels all who wait.
    fn in_turn<T>(
        &self,
        cancel: &Cancel,
        enter: impl Fn(&mut Testing) -> bool,
        leave: impl FnOnce(&mut Testing),
        act: impl FnOnce() -> Result<T, Ending>,
    ) -> Result<T, Ending> {
        let mut state = self.state();
        while !enter(&mut state) {
            if cancel.is_cancelled() {
                return Err(Ending::Cancelled);
            }
            state = self.changed.wait_timeout(state, LOOK).unwrap_or_else(PoisonError::into_inner).0;
        }
        drop(state);
        let result = act();
        leave(&mut self.state());
        self.changed.notify_all();
        result
    }
}

impl Site {
    /// Runs a test command once, when the limit on concurrent tests allows.
    pub(crate) fn run_tests(&self, command: &str, place: &Place, cancel: &Cancel) -> Result<Ran, Ending> {
        let limit = self.config.test_jobs.map_or(usize::MAX, |jobs| jobs.get());
        let enter = |state: &mut Testing| (state.commands < limit).then(|| state.commands += 1).is_some();
        self.tests.in_turn(
            cancel,
            enter,
            |state| state.commands -= 1,
            || self.shell(command, place, self.confined, cancel),
        )
    }

    /// Brings in the included files and runs set-up if it is due. Returns the output of a set-up that failed.
    pub(crate) fn prepare(
        &self,
        worktree: &mut Worktree,
        card: Option<CardId>,
        cancel: &Cancel,
    ) -> Result<Option<String>, Ending> {
        worktree.copy_included()?;
        let Some(command) = &self.config.setup else { return Ok(None) };
        let mut output = None;
        let passed = worktree.set_up(command, &self.config.setup_inputs, |worktree| {
            let ran = self.shell(command, &self.place(worktree, card), self.confined, cancel)?;
            output = Some(format!("The set-up command `{command}` failed\n{}", ran.tail));
            Ok::<_, Ending>(ran.passed())
        })?;
        if output.is_some() {
            worktree.discard()?;
        }
        Ok(output.filter(|_| !passed))
    }

    /// The file whose being there says that the commit's tree has passed.
    fn pass_file(&self, command: &str, commit: &str) -> Result<PathBuf, Ending> {
        let key = format!("{} {command}\0{:?}", self.repo.tree_of(commit)?, self.config.setup);
        Ok(self.repo.state_dir().join("passed").join(fingerprint(key.as_bytes())))
    }

    /// Tests the commit that `worktree` has checked out, and leaves it clean. A failure is run again once, and a
    /// tree that has a verdict is not run at all.
    pub(crate) fn test(
        &self,
        command: &str,
        worktree: &mut Worktree,
        card: Option<CardId>,
        cancel: &Cancel,
    ) -> Result<Tested, Ending> {
        let pass = self.pass_file(command, &worktree.head()?)?;
        let (enter, leave) = (
            |state: &mut Testing| state.trees.insert(pass.clone()),
            |state: &mut Testing| _ = state.trees.remove(&pass),
        );
        self.tests.in_turn(cancel, enter, leave, || {
            if let Some(output) = self.tests.state().failures.get(&pass) {
                return Ok(Tested::Failed(output.clone()));
            }
            let tested = self.judge(command, worktree, card, cancel, &pass)?;
            if let Tested::Failed(output) = &tested {
                self.tests.state().failures.insert(pass.clone(), output.clone());
            }
            Ok(tested)
        })
    }

    /// A pass beside ignored files that an agent left may depend on them. It does for a gate, but not for a landing.
    fn judge(
        &self,
        command: &str,
        worktree: &mut Worktree,
        card: Option<CardId>,
        cancel: &Cancel,
        pass: &Path,
    ) -> Result<Tested, Ending> {
        let (unsure, landing) = (pass.with_extension("unsure"), worktree.owner() == Owner::Tests);
        if pass.exists() || (!landing && unsure.exists()) {
            return Ok(Tested::Passed);
        } else if let Some(output) = self.prepare(worktree, card, cancel)? {
            return Ok(Tested::Failed(output));
        }
        // A commit's hook may have left edits, and the verdict must be on the commit alone.
        let (place, ignored) = (self.place(worktree, card), worktree.tidy()?);
        let run = || {
            card.into_iter().for_each(|card| self.log(card, command));
            let ran = self.run_tests(command, &place, cancel)?;
            Ok::<_, Ending>((ran, worktree.tidy()?))
        };
        let (first, built) = run()?;
        let output = match first.code {
            Some(127) => format!(
                "`{command}` needs a program that is not installed in a new worktree; install it, or set setup or test in prd.toml\n{}",
                first.tail
            ),
            _ => format!("`{command}` failed\n{}", first.tail),
        };
        let passed = first.passed() || (first.code.is_some() && run()?.0.passed());
        worktree.note_built(built.into_iter().filter(|name| !ignored.contains(name)))?;
        if !passed {
            return Ok(Tested::Failed(output));
        }
        std::fs::write(if landing || worktree.is_build_output(&ignored) { pass } else { &unsure }, "")
            .map_err(prd_git::Error::from)?;
        Ok(if first.passed() { Tested::Passed } else { Tested::Flaked(output) })
    }

    /// Tests a commit in a worktree that no agent has used. Without a test command there is nothing to fail.
    pub fn test_commit(&self, commit: &str, cancel: &Cancel) -> Result<Tested, Ending> {
        let Some(command) = &self.config.test else { return Ok(Tested::Passed) };
        if self.pass_file(command, commit)?.exists() {
            return Ok(Tested::Passed);
        } else if let Some(output) = self.known_failure(commit) {
            return Ok(Tested::Failed(output));
        }
        let (mut worktree, _) = self.repo.take_worktree(Owner::Tests)?;
        worktree.switch(None, commit)?;
        self.test(command, &mut worktree, None, cancel)
    }

    pub fn known_failure(&self, commit: &str) -> Option<String> {
        let pass = self.pass_file(self.config.test.as_ref()?, commit).ok()?;
        self.tests.state().failures.get(&pass).cloned()
    }

    /// Lets trees that failed be tested again, since what they depend on may have been mended.
    pub fn forget_failures(&self) {
        self.tests.state().failures.clear();
    }
}
