//! What must be true, and what must be put right, before a run starts.

use prd_agent::Agent;
use prd_backlog::{Landing, State};
use prd_git::{Owner, Repo};
use prd_sdd::Config;

use crate::handler::Handler;
use crate::{Error, Result};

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
        if config.confines(Some(&agent)) {
            prd_agent::check_confinement().map_err(Error::new)?;
        }
    }
    Ok(agent)
}

/// Cards that held a job keep their state, and get a job first. What needs settling is a landing that was cut off,
/// and worktrees whose cards have since been stopped or dropped.
pub(super) fn recover(handler: &mut Handler) -> Result<()> {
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
