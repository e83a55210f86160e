//! Which agent takes a call: the first for its role that is neither paused nor at its limit of jobs.

use std::collections::BTreeMap;

use prd_model::{CardId, Role};
use prd_sdd::Due;

use super::Run;
use crate::world::World;

pub(super) struct Roster<'a> {
    world: &'a World,
    run: &'a Run,
    /// The calls that are about to start, by agent.
    promised: BTreeMap<&'a str, usize>,
}

/// Why no agent can take a call now.
pub(super) struct Unavailable {
    pub cause: String,
    /// One of them is paused, and will be back by itself.
    pub is_worth_waiting: bool,
}

impl<'a> Roster<'a> {
    pub fn new(world: &'a World, run: &'a Run) -> Self {
        Roster { world, run, promised: BTreeMap::new() }
    }

    /// With nothing `due`, the call is the first of a card that has yet to be planned or to begin.
    pub fn choose(&self, id: CardId, due: Option<Due>) -> Result<&'a str, Unavailable> {
        let card = self.world.cards.card(id);
        let role = match due.zip(self.world.build(id)) {
            Some((due, build)) => due.role(build),
            None if card.needs_plan() || card.state.takes_steps() => Role::Plan,
            None => Role::Implement,
        };
        let names = self.world.setting.practice.agents_for(card, role);
        let mut causes = Vec::new();
        for name in &names {
            match self.obstacle(name) {
                Some(cause) => causes.push(cause),
                None => return Ok(name),
            }
        }
        Err(Unavailable { cause: causes.join("; "), is_worth_waiting: self.is_any_worth_waiting(&names) })
    }

    pub fn promise(&mut self, name: &'a str) {
        *self.promised.entry(name).or_default() += 1;
    }

    fn is_any_worth_waiting(&self, names: &[&str]) -> bool {
        let mut troubles = names.iter().filter_map(|name| self.run.troubles.agent(name));
        troubles.any(|trouble| trouble.is_worth_waiting(self.world.now()))
    }

    fn obstacle(&self, name: &str) -> Option<String> {
        let config = self.world.config();
        if let Err(error) = config.check_agent_name(name) {
            return Some(error.to_string());
        } else if let Some(pause) = self.pause(name) {
            return Some(pause);
        }
        let is_probing = self.run.troubles.agent(name).is_some_and(|trouble| trouble.is_probing(self.world.now()));
        let jobs = if is_probing { 1 } else { config.agent(name).jobs?.get() };
        let busy = self.run.flights.iter().filter(|flight| flight.agent_name() == Some(name)).count();
        let promised = self.promised.get(name).unwrap_or(&0);
        (busy + promised >= jobs).then(|| named(self.world, name, "no job is free"))
    }

    fn pause(&self, name: &str) -> Option<String> {
        Some(named(self.world, name, &self.run.troubles.agent(name)?.pause(self.world.now())?))
    }

    /// Set if every agent is paused.
    pub fn common_pause(&self) -> Option<Unavailable> {
        let names = self.world.config().agent_names();
        let causes: Vec<String> = names.iter().map(|name| self.pause(name)).collect::<Option<_>>()?;
        Some(Unavailable { cause: causes.join("; "), is_worth_waiting: self.is_any_worth_waiting(&names) })
    }

    /// Whether all the agents of some role are refused, so that no card could come to its end.
    pub fn lacks_a_role(&self) -> bool {
        let is_refused = |name: &str| self.run.troubles.agent(name).is_some_and(|trouble| trouble.is_refused());
        let lacks = |role| self.world.config().agents_for(role).into_iter().all(is_refused);
        [Role::Plan, Role::Implement, Role::Review, Role::Fix, Role::Resolve].into_iter().any(lacks)
    }
}

/// Says whose trouble it is, where there are several agents.
pub(super) fn named(world: &World, agent: &str, text: &str) -> String {
    if world.config().agent_names().len() > 1 { format!("agent {agent}: {text}") } else { text.to_owned() }
}
