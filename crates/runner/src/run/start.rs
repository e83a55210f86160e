//! What must be true, and what must be put right, before a run starts.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use prd_agent::Agent;
use prd_backlog::{Landing, State, now};
use prd_git::{Owner, Repo};
use prd_sdd::config::Overlap;
use prd_sdd::{Config, Site};

use super::{Handle, Options, Run};
use crate::client::Reached;
use crate::handler::{Handler, Live};
use crate::socket::Server;
use crate::{Client, Error, Request, Result, RunView, Select};

/// How long a run may keep to one job while it learns the history, on which the order of all the rest depends.
const FIRST_LEARNING: Duration = Duration::from_secs(10);

impl Run {
    /// Checks the repository, takes the store, and puts right what a killed run left.
    pub fn start(client: &Client, options: Options) -> Result<Run> {
        let (repo, config) = (client.repo.clone(), client.config()?);
        let lock = match client.reach(&Request::read(Select::Nothing))? {
            Reached::Store(lock, _) => lock,
            Reached::Run(response) => {
                let RunView { pid, checkout, .. } = response.run.unwrap_or_default();
                return Err(Error::new(format!("a run is up already: process {pid}, in {checkout}"))
                    .hint("to watch it, run prd board"));
            }
        };
        repo.check_git()?;
        let target = repo.target(config.target.as_deref())?;
        repo.check_identity()?;
        let agent = ready_agent(&repo, &config).map(Arc::new);
        if let (Err(error), None) = (&agent, options.only) {
            return Err(error.clone());
        }
        let site = Arc::new(Site::new(repo.clone(), config.clone(), config.agent(&repo.checkout).as_ref(), "run")?);
        site.reap();
        repo.wait_for_git()?;
        let jobs = options.jobs.unwrap_or(config.jobs());
        let awaits_history = (config.overlap == Overlap::Learn).then(|| Instant::now() + FIRST_LEARNING);
        let mut handler = Handler::open(repo.clone(), config, lock)?;
        // This comes before `live` is set, since only with no run up is a landing known to have been cut off.
        recover(&mut handler)?;
        let checkout = repo.checkout.display().to_string();
        let view = RunView { pid: std::process::id(), checkout, target, started: now(), jobs, ..RunView::default() };
        handler.live = Some(Live { view, ..Live::default() });

        let (sender, inbox) = mpsc::channel();
        let (handle, door) = (Handle(sender.clone()), Handle(sender));
        let server = Server::start(&repo, move |id, request| {
            let (reply, response) = mpsc::channel();
            door.tell(move |run| run.answer(&id, request, reply));
            response.recv().ok()
        })?;
        Ok(Run {
            _server: server,
            handler,
            site,
            agent,
            watch: options.watch,
            only: options.only.map(|id| BTreeSet::from([id])),
            handle,
            inbox,
            workers: BTreeMap::new(),
            lander: None,
            learning: false,
            awaits_history,
            notifying: Vec::new(),
            stale: true,
            interrupted: false,
            failure: None,
            broken: None,
            limited: None,
            recheck: Instant::now(),
            poll: Instant::now(),
            kept_until: None,
            retry_parked: true,
            over_budget: false,
            replies: Vec::new(),
        })
    }
}

pub fn agent(repo: &Repo, config: &Config) -> Result<Agent> {
    let hint = "install Claude Code or Codex, or set [agent] in prd.toml; prd demo needs none";
    config.agent(&repo.checkout).ok_or_else(|| Error::new("no coding agent is on PATH").hint(hint))
}

/// The agent, once it is known to be able to start.
pub fn ready_agent(repo: &Repo, config: &Config) -> Result<Agent> {
    let agent = agent(repo, config)?;
    // Under a launcher the agent runs somewhere else, where nothing can be checked from here.
    if config.launcher.is_empty() {
        agent.check().map_err(Error::new)?;
        if agent.sandboxed() || config.confines(Some(&agent)) {
            prd_agent::check_confinement().map_err(Error::new)?;
        }
    }
    Ok(agent)
}

/// Cards that held a job keep their state, and get a job first. What needs settling is a landing that was cut off,
/// and worktrees whose cards have since been stopped or dropped.
fn recover(handler: &mut Handler) -> Result<()> {
    handler.settle()?;
    let cut_off =
        handler.backlog.cards().filter(|card| matches!(card.state, State::Landing(Landing::Committing { .. })));
    let requeued =
        cut_off.map(|card| handler.moved(card.id, State::Landing(Landing::Queued), None, "queued again after a crash"));
    handler.apply(requeued.collect::<Result<_>>()?, None)?;
    for worktree in handler.repo.worktrees() {
        if let Owner::Card(id) = worktree.owner()
            && handler.backlog.card(id).is_ok_and(|card| matches!(card.state, State::Dropped | State::Done { .. }))
        {
            prd_sdd::save_worktree(&handler.repo, &worktree, id)?;
            handler.repo.take_worktree(Owner::Card(id))?.0.release()?;
        }
    }
    Ok(())
}
