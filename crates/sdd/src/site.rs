//! What every job of a run shares: the repository, the configuration, and where and how commands run.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use prd_agent::{Agent, Cancel, Place, Ran, Sandbox, Shell};
use prd_backlog::CardId;
use prd_git::{Repo, Worktree, fingerprint};

use crate::testing::Tests;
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
    pub(crate) tests: Tests,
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
        let confined = config.confines(agent);
        let marker = format!("{}{purpose}/", marker(&repo));
        Ok(Site { repo, config, confined, marker, tests: Tests::default() })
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
        Ok(Shell { command, limit: self.config.limits.test_minutes.0, confined }.run(place, cancel)?)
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
}
