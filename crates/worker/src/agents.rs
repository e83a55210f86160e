//! The configured agents: finding each, and making sure once that it can work.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use prd_agent::{Agent, Kind, Place};
use prd_git::Repo;
use prd_model::{Config, Error, Result, Role};
use prd_sdd::AgentTraits;

use crate::{Site, log_file};

/// By name. Each is checked when it is first needed, since a landing that needs no repair needs no agent either.
pub(crate) type Agents = BTreeMap<String, OnceLock<Result<Agent>>>;

/// The agent of this name as it is configured. With no settings, it is the first on PATH.
pub fn agent(repo: &Repo, config: &Config, name: &str) -> Result<Agent> {
    let settings = config.agent(name);
    let mut command = settings.command.clone();
    // A script of the project's is taken from the user's checkout, like the rest of the configuration.
    if let Some(program) = command.first_mut().filter(|program| program.contains('/')) {
        *program = repo.checkout.join(&program).display().to_string();
    }
    let kind = settings.kind.or((!command.is_empty()).then_some(Kind::Command));
    let hint = "install Claude Code or Codex, or set [agent] in prd.toml; prd demo needs none";
    let found = kind.map(|kind| Agent::new(kind, command)).or_else(Agent::detect);
    let found = found.ok_or_else(|| Error::new("no coding agent is on PATH").hint(hint))?;
    Ok(Agent { prefers_key: settings.api_key, login: settings.login.clone(), ..found })
}

/// Tests run any agent's code, so by default they are confined if one of the agents is.
pub(crate) fn confines_tests(repo: &Repo, config: &Config) -> bool {
    let is_sandboxed = |name| agent(repo, config, name).is_ok_and(|agent| agent.sandboxed());
    config.sandbox.confines_tests(config.agent_names().into_iter().any(is_sandboxed))
}

impl Site {
    /// The agent, once its program, its sandbox and its login are known to work.
    pub fn agent(&self, name: &str) -> Result<&Agent> {
        let known = self.agents.get(name).ok_or_else(|| Error::new(format!("there is no agent named {name}")))?;
        known.get_or_init(|| self.check_agent(name)).as_ref().map_err(Error::clone)
    }

    fn check_agent(&self, name: &str) -> Result<Agent> {
        let agent = agent(&self.repo, &self.config, name)?;
        let launcher = self.config.launcher.clone();
        // Under a launcher the program is somewhere else.
        if launcher.is_empty() {
            agent.check().map_err(Error::new)?;
            if self.confined || self.config.sandbox.confines_agent(agent.sandboxed()) {
                prd_agent::check_confinement().map_err(Error::new)?;
            }
        }
        let place = Place {
            dir: self.repo.state_dir(),
            marker: self.marker.clone(),
            log: log_file(&self.repo, None),
            launcher,
            ..Place::default()
        };
        agent.logged_in(&place).map_err(Error::new)
    }

    /// Such as "codex, in a sandbox, paid by your ChatGPT subscription".
    pub fn describe_agent(&self, name: &str) -> Result<String> {
        let agent = self.agent(name)?;
        let is_confined = self.config.sandbox.confines_agent(agent.sandboxed());
        let program = format!("{} {}", agent.kind, agent.command.join(" "));
        let confinement = if is_confined { "in a sandbox" } else { "which is not sandboxed" };
        let account = agent.account.to_string();
        let parts = [program.trim(), confinement, &account];
        Ok(parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(", "))
    }

    /// What the engine must know of each agent. It checks none that is unchecked.
    pub fn agent_traits(&self) -> BTreeMap<String, AgentTraits> {
        let traits = |(name, checked): (&String, &OnceLock<Result<Agent>>)| {
            let agent = checked.get().cloned().unwrap_or_else(|| agent(&self.repo, &self.config, name)).ok()?;
            let label = label(&agent, self.config.agent(name).model(Role::Implement, false));
            Some((name.clone(), AgentTraits { label, reports_cost: agent.reports_cost(), resumes: agent.resumes() }))
        };
        self.agents.iter().filter_map(traits).collect()
    }
}

/// As a commit's trailer names the agent: never by a path.
fn label(agent: &Agent, model: Option<String>) -> String {
    let program = agent.command.first().and_then(|program| program.rsplit('/').next());
    let name = program.filter(|_| agent.kind == Kind::Acp).map_or(agent.kind.to_string(), str::to_owned);
    model.map_or(name.clone(), |model| format!("{name} ({model})"))
}
