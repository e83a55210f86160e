//! What every job of a run shares: the repository, the configuration, the agent, and the running of tests.

use std::collections::HashMap;
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use prd_agent::{Agent, Cancel, Failure, Place, Ran, Sandbox, Shell};
use prd_backlog::CardId;
use prd_git::{Repo, Worktree, fingerprint};

use crate::{Config, Ending};

/// Each worktree gets this many ports, counted up from `PRD_PORT`. They stay below the ephemeral range.
const PORTS: usize = 50;

pub struct Site {
    pub repo: Repo,
    pub config: Config,
    /// Tests and set-up run in the system's sandbox.
    pub confined: bool,
    /// Marks this process's children. A run ends those of its predecessors, and nobody else's.
    marker: String,
    testing: Mutex<usize>,
    test_ended: Condvar,
    /// Each tree's failure, behind a lock that makes others wait for a test that is under way.
    verdicts: Mutex<HashMap<String, Arc<Mutex<Option<String>>>>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Tested {
    Passed,
    /// It failed with this output, and then passed.
    Flaked(String),
    Failed(String),
}

/// What marks every process that `prd` starts in this repository.
pub fn marker(repo: &Repo) -> String {
    format!("{}/", &fingerprint(repo.common.as_os_str().as_encoded_bytes())[..12])
}

/// A card's log, or that of the work which belongs to no one card.
pub fn log_file(repo: &Repo, card: Option<CardId>) -> PathBuf {
    repo.state_dir().join("logs").join(card.map_or("landing.log".into(), |id| format!("{id}.log")))
}

impl Site {
    /// `purpose` is "run" for the one process that owns the store.
    pub fn new(repo: Repo, config: Config, agent: Option<&Agent>, purpose: &str) -> Result<Site, prd_git::Error> {
        repo.state_folder("logs")?;
        repo.state_folder("passed")?;
        let confined = config.sandbox.tests.unwrap_or(agent.is_some_and(Agent::sandboxed));
        let marker = format!("{}{purpose}/", marker(&repo));
        Ok(Site {
            repo,
            config,
            confined,
            marker,
            testing: Mutex::new(0),
            test_ended: Condvar::new(),
            verdicts: Mutex::default(),
        })
    }

    /// Ends whatever an earlier process with the same purpose left running.
    pub fn reap(&self) -> usize {
        prd_agent::reap(&self.marker)
    }

    pub fn place(&self, worktree: &Worktree, card: Option<CardId>) -> Place {
        let port = 20_000 + PORTS * (worktree.number() % 250);
        let mut env = vec![("PRD_PORT".to_owned(), port.to_string())];
        env.extend(card.map(|id| ("PRD_CARD".to_owned(), id.to_string())));
        // Python dates its caches to the second, too coarse for a worktree that changes between two test runs.
        env.push(("PYTHONDONTWRITEBYTECODE".into(), "1".into()));
        let expand = |path: &PathBuf| match (path.strip_prefix("~"), std::env::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => self.repo.checkout.join(path),
        };
        let sandbox = &self.config.sandbox;
        Place {
            dir: worktree.path().to_owned(),
            env,
            marker: self.marker.clone(),
            log: log_file(&self.repo, card),
            launcher: self.config.launcher.clone(),
            sandbox: Sandbox {
                writable: sandbox.writable.iter().map(expand).collect(),
                hosts: sandbox.hosts.clone(),
                git_dir: self.repo.common.clone(),
                commits: false,
            },
        }
    }

    /// Heads what follows in a card's log. A log that cannot be written stops nothing.
    pub(crate) fn log(&self, card: CardId, heading: &str) {
        let file = File::options().append(true).create(true).mode(0o600).open(log_file(&self.repo, Some(card)));
        _ = file.and_then(|mut file| file.write_all(format!("── {}\n", prd_agent::redact(heading)).as_bytes()));
    }

    /// Runs a command on a card's code. One that passes its time limit has failed.
    pub(crate) fn shell(&self, command: &str, place: &Place, confined: bool, cancel: &Cancel) -> Result<Ran, Ending> {
        match (Shell { command, limit: self.config.limits.test_minutes.0, confined }).run(place, cancel) {
            Err(failure @ Failure::Timeout(_)) => Ok(Ran { passed: false, code: None, tail: failure.to_string() }),
            other => Ok(other?),
        }
    }

    /// Runs a test command once, when the limit on concurrent tests allows.
    pub(crate) fn run_tests(&self, command: &str, place: &Place, cancel: &Cancel) -> Result<Ran, Ending> {
        let limit = self.config.test_jobs.map_or(usize::MAX, |jobs| jobs.get());
        let testing = || self.testing.lock().unwrap_or_else(PoisonError::into_inner);
        *self.test_ended.wait_while(testing(), |count| *count >= limit).unwrap_or_else(PoisonError::into_inner) += 1;
        let ran = self.shell(command, place, self.confined, cancel);
        *testing() -= 1;
        self.test_ended.notify_one();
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
            output = Some(format!("The set-up command `{command}` failed:\n{}", ran.tail));
            Ok::<_, Ending>(ran.passed)
        })?;
        if output.is_some() {
            worktree.discard()?;
        }
        Ok(output.filter(|_| !passed))
    }

    fn passed_file(&self, command: &str, commit: &str) -> Result<PathBuf, Ending> {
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
        let passed = self.passed_file(command, &worktree.head()?)?;
        let key = passed.display().to_string();
        let verdict = Arc::clone(self.verdicts.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_default());
        let mut failure = verdict.lock().unwrap_or_else(PoisonError::into_inner);
        if passed.exists() {
            return Ok(Tested::Passed);
        }
        if let Some(output) = &*failure {
            return Ok(Tested::Failed(output.clone()));
        }
        if let Some(output) = self.prepare(worktree, card, cancel)? {
            return Ok(Tested::Failed(output));
        }
        let place = self.place(worktree, card);
        let run = || {
            card.into_iter().for_each(|card| self.log(card, command));
            let ran = self.run_tests(command, &place, cancel)?;
            worktree.discard()?;
            Ok::<_, Ending>(ran)
        };
        let first = run()?;
        let output = format!("`{command}` failed:\n{}", first.tail);
        if !first.passed && (first.code.is_none() || !run()?.passed) {
            return Ok(Tested::Failed(failure.insert(output).clone()));
        }
        std::fs::write(passed, "").map_err(prd_git::Error::from)?;
        Ok(if first.passed { Tested::Passed } else { Tested::Flaked(output) })
    }

    /// Tests a commit in a scratch worktree. Without a test command there is nothing to fail.
    pub fn test_commit(&self, commit: &str, cancel: &Cancel) -> Result<Tested, Ending> {
        let Some(command) = &self.config.test else { return Ok(Tested::Passed) };
        if self.passed_file(command, commit)?.exists() {
            return Ok(Tested::Passed);
        }
        let (mut worktree, _) = self.repo.take_worktree(prd_git::Owner::Nobody)?;
        worktree.switch(None, commit)?;
        self.test(command, &mut worktree, None, cancel)
    }

    /// Runs the user's `notify` command in their checkout. Nothing depends on how it ends.
    pub fn notify(&self, card: Option<CardId>, message: &str) {
        let Some(command) = &self.config.notify else { return };
        let message = card.map_or(message.to_owned(), |id| format!("card {id}: {message}")).replace('\0', "");
        let (dir, log, marker) = (self.repo.checkout.clone(), log_file(&self.repo, None), self.marker.clone());
        let place = Place { dir, env: vec![("PRD_MESSAGE".into(), message)], marker, log, ..Place::default() };
        _ = Shell { command, limit: std::time::Duration::from_secs(30), confined: false }
            .run(&place, &Cancel::default());
    }

    /// Lets trees that failed be tested again, since a person may have mended what they depend on.
    pub fn forget_failures(&self) {
        self.verdicts.lock().unwrap_or_else(PoisonError::into_inner).clear();
    }
}
