//! What every step of a run shares: the repository, the configuration, and where and how commands run.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use prd_agent::{Cancel, Place, Ran, Sandbox, Shell};
use prd_git::{Merger, Owner, Repo, Worktree, fingerprint};
use prd_model::{CardId, CommitId, Config, Fault, Observed};

use crate::agents::{self, Agents};
use crate::halt::Result;
use crate::logs::{append_to_log, gist, log_file, test_log_file};
use crate::placement::Placement;
use crate::python::Python;
use crate::{Halt, StepContext};

/// Each worktree gets this many ports, counted up from `PRD_PORT`. They stay below the ephemeral range.
const PORTS: usize = 50;

/// Whose repository a site works in.
pub enum Ground {
    /// The user's.
    Own,
    /// The user's, in the worktree with this number, which the run has taken for one errand.
    Lent(usize),
    /// A worker's own clone, whose checkout has been given these ignored files.
    Replica { included: Mutex<Vec<String>> },
}

pub struct Site {
    pub repo: Repo,
    pub config: Config,
    pub ground: Ground,
    pub(crate) agents: Agents,
    /// Tests, set-up and hooks run in the sandbox.
    pub(crate) confines_tests: bool,
    /// Marks this process's children. A run ends those of its predecessors, and nobody else's.
    pub marker: String,
    placement: OnceLock<Placement>,
    pub(crate) python: Python,
}

/// What marks every process that `prd` starts in this repository. It stays when the folder is moved, and differs in a copy.
pub fn marker(repo: &Repo) -> String {
    let identity = repo.common.metadata().ok().map(|folder| (folder.dev(), folder.ino()));
    format!("{}/", &fingerprint(format!("{identity:?}").as_bytes())[..12])
}

impl Site {
    /// `purpose` is "run" for the one process that owns the store.
    pub fn new(repo: Repo, config: Config, purpose: &str) -> prd_git::Result<Site> {
        repo.state_folder("logs")?;
        repo.state_folder("passed")?;
        let agents = config.agent_names().into_iter().map(|name| (name.to_owned(), OnceLock::new())).collect();
        let confines_tests = agents::confines_tests(&repo, &config);
        let marker = format!("{}{purpose}/", marker(&repo));
        let python = Python::find(&repo.checkout, &config);
        Ok(Site {
            repo,
            config,
            ground: Ground::Own,
            agents,
            confines_tests,
            marker,
            placement: OnceLock::new(),
            python,
        })
    }

    /// Ends whatever an earlier process with the same purpose left running.
    pub fn reap(&self) {
        prd_agent::reap(&self.marker);
    }

    pub fn is_replica(&self) -> bool {
        matches!(self.ground, Ground::Replica { .. })
    }

    /// A hook such as `post-merge` often runs the project's scripts, which would take a card's code out of its sandbox.
    pub(crate) fn runs_checkout_hooks(&self) -> bool {
        !self.confines_tests
    }

    pub fn merger(&self) -> Merger<'_> {
        Merger { repo: &self.repo, append_only: &self.config.append_only }
    }

    /// A path of the configuration, which may start at the home folder or at the checkout.
    pub fn expand(&self, path: &Path) -> PathBuf {
        match (path.strip_prefix("~"), std::env::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => self.repo.checkout.join(path),
        }
    }

    fn placement(&self) -> prd_git::Result<&Placement> {
        if let Some(placement) = self.placement.get() {
            return Ok(placement);
        }
        let placement = Placement::new(self)?;
        Ok(self.placement.get_or_init(|| placement))
    }

    pub fn take(&self, owner: Owner, preferred: Option<usize>) -> prd_git::Result<Worktree> {
        let placement = self.placement()?;
        if let Ground::Lent(number) = self.ground {
            return self.repo.pool().lent(number);
        }
        loop {
            let mut worktree = self.repo.pool().take(owner.clone(), preferred, || placement.folder())?;
            // A worktree with no inventory may come from an earlier version, which freed worktrees that still had work in
            // a submodule. Such a one is set aside under card 0, which is no card, so that it is never recycled.
            let is_unknown = owner != Owner::Tests && !worktree.inventory_file().exists();
            if !is_unknown || worktree.edits().nested()?.is_empty() {
                placement.link_neighbours(worktree.path())?;
                return Ok(worktree);
            }
            worktree.give_to(Owner::Card(CardId::default()))?;
        }
    }

    pub fn place(&self, worktree: &Worktree, card: Option<CardId>) -> Place {
        let port = 20_000 + PORTS * (worktree.number() % 250);
        let mut env = vec![("PRD_PORT".to_owned(), port.to_string())];
        env.extend(card.map(|id| ("PRD_CARD".to_owned(), id.to_string())));
        env.extend(self.python.env(worktree.path()));
        let config = &self.config.sandbox;
        let paths = |paths: &[PathBuf]| paths.iter().map(|path| self.expand(path)).collect::<Vec<_>>();
        let mut readable = paths(&config.readable);
        readable.extend(self.python.readable());
        readable.extend(self.placement.get().into_iter().flat_map(|placement| placement.readable(worktree.path())));
        let sandbox = Sandbox {
            enabled: config.is_enabled(),
            command_agent: config.agent,
            readable,
            writable: paths(&config.writable),
            sockets: paths(&config.sockets),
            env: config.env.clone(),
            hosts: config.hosts.clone(),
            ports: config.ports.clone(),
            checkout: self.repo.checkout.clone(),
            git_dir: self.repo.common.clone(),
            is_for_tests: *worktree.owner() == Owner::Tests,
            ..Sandbox::default()
        };
        Place {
            dir: worktree.path().to_owned(),
            env,
            marker: self.marker.clone(),
            log: log_file(&self.repo, card),
            sandbox,
            ..Place::default()
        }
    }

    /// Heads what follows in a card's log. A log that cannot be written stops nothing.
    pub(crate) fn log(&self, card: Option<CardId>, heading: &str) {
        append_to_log(&log_file(&self.repo, card), &format!("── {heading}"));
    }

    /// Runs a command on a card's code. One that passes its time limit has failed.
    pub(crate) fn shell(&self, command: &str, place: &Place, cancel: &Cancel) -> Result<Ran> {
        let ran = Shell { command, limit: self.config.limits.test_minutes.0, confined: self.confines_tests }
            .run(place, cancel)?;
        unless_refused(command, ran)
    }

    /// The same, with its output kept apart from the card's log, which gets only the end.
    pub(crate) fn shell_quietly(
        &self,
        heading: &str,
        command: &str,
        worktree: &Worktree,
        context: StepContext,
    ) -> Result<Ran> {
        let place = Place { log: test_log_file(&self.repo, context.card), ..self.place(worktree, context.card) };
        append_to_log(&place.log, &format!("── {heading}"));
        let ran = self.shell(command, &place, context.cancel)?;
        let ending = match ran.passed() {
            true => format!("passed\n{}", gist(&ran.tail)),
            false => format!("failed\n{}", ran.tail),
        };
        self.log(context.card, &format!("{heading}: {ending}"));
        Ok(ran)
    }

    /// What a commit changes against a card's footing.
    pub(crate) fn observe(&self, footing: &CommitId, commit: &CommitId) -> prd_git::Result<Observed> {
        let files = self.repo.objects().changed_paths(footing, commit)?;
        Ok(Observed { files, lines: prd_git::changed_lines(&self.repo, footing, commit)? })
    }

    /// Runs the user's `notify` command in their checkout. Nothing depends on how it ends.
    pub fn notify(&self, card: Option<CardId>, message: &str) {
        let Some(command) = &self.config.notify else { return };
        let message = card.map_or(message.to_owned(), |id| format!("card {id}: {message}")).replace('\0', "");
        let place = Place {
            dir: self.repo.checkout.clone(),
            env: vec![("PRD_MESSAGE".into(), message)],
            marker: self.marker.clone(),
            log: log_file(&self.repo, None),
            ..Place::default()
        };
        _ = Shell { command, limit: Duration::from_secs(30), confined: false }.run(&place, &Cancel::default());
    }
}

/// No fixer can mend what the sandbox refused, so that goes to a person, with the line that allows it.
pub(crate) fn unless_refused(command: &str, ran: Ran) -> Result<Ran> {
    if ran.refused.is_empty() {
        return Ok(ran);
    }
    let refusals: Vec<String> = ran.refused.iter().map(ToString::to_string).collect();
    Err(Halt(Fault::Blocked(format!("`{}` failed: {}", prd_model::text::headline(command, 100), refusals.join("\n")))))
}
