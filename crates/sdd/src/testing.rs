//! Runs set-up and the tests, and remembers each tree's verdict.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use prd_agent::{Cancel, Place, Ran};
use prd_backlog::CardId;
use prd_git::{Owner, Worktree, fingerprint};

use crate::{Ending, Site};

#[derive(Default)]
pub(crate) struct Tests {
    running: Mutex<usize>,
    ended: Condvar,
    /// Each tree's failure, behind a lock that makes others wait for a test that is under way.
    failures: Mutex<HashMap<PathBuf, Arc<Mutex<Option<String>>>>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Tested {
    Passed,
    /// It failed with this output, and then passed.
    Flaked(String),
    Failed(String),
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Site {
    /// Runs a test command once, when the limit on concurrent tests allows.
    pub(crate) fn run_tests(&self, command: &str, place: &Place, cancel: &Cancel) -> Result<Ran, Ending> {
        let limit = self.config.test_jobs.map_or(usize::MAX, |jobs| jobs.get());
        let testing = || locked(&self.tests.running);
        *self.tests.ended.wait_while(testing(), |count| *count >= limit).unwrap_or_else(PoisonError::into_inner) += 1;
        let ran = self.shell(command, place, self.confined, cancel);
        *testing() -= 1;
        self.tests.ended.notify_one();
        ran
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
            Ok::<_, Ending>(ran.passed)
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
    ///
    /// A pass beside ignored files that an agent left may depend on them. It does for a gate, but not for a landing.
    pub(crate) fn test(
        &self,
        command: &str,
        worktree: &mut Worktree,
        card: Option<CardId>,
        cancel: &Cancel,
    ) -> Result<Tested, Ending> {
        let (pass, landing) = (self.pass_file(command, &worktree.head()?)?, worktree.owner() == Owner::Tests);
        let (unsure, failure) =
            (pass.with_extension("unsure"), Arc::clone(locked(&self.tests.failures).entry(pass.clone()).or_default()));
        let mut failure = locked(&failure);
        if let Some(output) = &*failure {
            return Ok(Tested::Failed(output.clone()));
        } else if pass.exists() || (!landing && unsure.exists()) {
            return Ok(Tested::Passed);
        } else if let Some(output) = self.prepare(worktree, card, cancel)? {
            return Ok(Tested::Failed(failure.insert(output).clone()));
        }
        let (place, ignored) = (self.place(worktree, card), worktree.ignored()?);
        let run = || {
            card.into_iter().for_each(|card| self.log(card, command));
            let ran = self.run_tests(command, &place, cancel)?;
            Ok::<_, Ending>((ran, worktree.tidy()?))
        };
        let (first, built) = run()?;
        let output = match first.code {
            Some(127) => format!(
                "`{command}` needs a program that is not installed; install it, or set test in prd.toml\n{}",
                first.tail
            ),
            _ => format!("`{command}` failed\n{}", first.tail),
        };
        let passed = first.passed || (first.code.is_some() && run()?.0.passed);
        worktree.note_built(built.into_iter().filter(|name| !ignored.contains(name)))?;
        if !passed {
            return Ok(Tested::Failed(failure.insert(output).clone()));
        }
        std::fs::write(if landing || worktree.is_build_output(&ignored) { pass } else { unsure }, "")
            .map_err(prd_git::Error::from)?;
        Ok(if first.passed { Tested::Passed } else { Tested::Flaked(output) })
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
        let pass = self.config.test.as_ref().and_then(|command| self.pass_file(command, commit).ok());
        let failure = pass.and_then(|pass| locked(&self.tests.failures).get(&pass).cloned());
        failure.and_then(|failure| locked(&failure).clone())
    }

    /// Lets trees that failed be tested again, since what they depend on may have been mended.
    pub fn forget_failures(&self) {
        locked(&self.tests.failures).clear();
    }
}
