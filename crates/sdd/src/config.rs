//! `prd.toml`, which is optional and always comes from the user's checkout. Reading it executes nothing.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use prd_agent::{Agent, Kind};
use prd_analyzer::{PathTags, Pattern};
use prd_backlog::Role;
use serde::Deserialize;
use toml::de::{DeTable, DeValue};

use crate::detect;

pub const FILE: &str = "prd.toml";
pub(crate) const LIMIT: usize = 1 << 20;

#[derive(Debug, thiserror::Error)]
#[error("{FILE}: {0}")]
pub struct Error(String);

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub target: Option<String>,
    jobs: Option<NonZeroUsize>,
    pub test: Option<String>,
    /// For the gate after each task of a plan.
    pub quick_test: Option<String>,
    pub test_jobs: Option<NonZeroUsize>,
    pub setup: Option<String>,
    #[serde(deserialize_with = "patterns")]
    pub setup_inputs: Vec<Pattern>,
    pub land: Land,
    remote: Option<String>,
    pub overlap: Overlap,
    pub engine: Engine,
    pub hold_plan: bool,
    #[serde(deserialize_with = "words")]
    pub launcher: Vec<String>,
    pub notify: Option<String>,
    pub agent: AgentConfig,
    pub sandbox: SandboxConfig,
    pub limits: Limits,
    #[serde(deserialize_with = "path_tags")]
    pub tags: PathTags,
    #[serde(rename = "rule")]
    pub rules: Vec<Rule>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Land {
    #[default]
    Auto,
    Review,
    Pr,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Overlap {
    #[default]
    Learn,
    Strict,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Engine {
    #[default]
    Native,
    Superpowers,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AgentConfig {
    kind: Option<Kind>,
    #[serde(deserialize_with = "words")]
    pub command: Vec<String>,
    model: Option<String>,
    /// For the late fix rounds and the final review.
    strong_model: Option<String>,
    models: BTreeMap<Role, String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxConfig {
    pub writable: Vec<PathBuf>,
    pub hosts: Vec<String>,
    /// Whether tests and set-up are confined. By default they are if the agent is.
    pub tests: Option<bool>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub card_usd: f64,
    pub run_usd: f64,
    pub card_minutes: Minutes,
    pub call_minutes: Minutes,
    pub idle_minutes: Minutes,
    pub test_minutes: Minutes,
    /// With this many cards in review, no new one starts.
    pub in_review: usize,
}

impl Default for Limits {
    fn default() -> Self {
        let minutes = |count: u64| Minutes(Duration::from_secs(60 * count));
        Limits {
            card_usd: 20.0,
            run_usd: 200.0,
            card_minutes: minutes(240),
            call_minutes: minutes(60),
            idle_minutes: minutes(15),
            test_minutes: minutes(30),
            in_review: 20,
        }
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "f64")]
pub struct Minutes(pub Duration);

impl TryFrom<f64> for Minutes {
    type Error = &'static str;

    fn try_from(minutes: f64) -> Result<Self, Self::Error> {
        let valid = minutes > 0.0 && minutes <= 1e6;
        valid.then(|| Minutes(Duration::from_secs_f64(minutes * 60.0))).ok_or("minutes are above 0 and at most 1000000")
    }
}

/// A project's own rule. With neither `tags` nor `paths` it applies to every card.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rule {
    pub name: Option<String>,
    pub tags: Vec<String>,
    #[serde(deserialize_with = "patterns")]
    pub paths: Vec<Pattern>,
    pub guidance: Option<String>,
    #[serde(deserialize_with = "patterns")]
    pub protect: Vec<Pattern>,
    pub check: Option<String>,
    pub on_failure: OnFailure,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OnFailure {
    #[default]
    Block,
    Warn,
}

fn words<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    let expected = r#"expected a list of the program and its arguments, such as ["my-program", "--flag"]"#;
    Vec::deserialize(from).map_err(|_| serde::de::Error::custom(expected))
}

fn patterns<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Vec<Pattern>, D::Error> {
    Vec::<String>::deserialize(from)?
        .iter()
        .map(|text| Pattern::configured(text).map_err(serde::de::Error::custom))
        .collect()
}

fn path_tags<'de, D: serde::Deserializer<'de>>(from: D) -> Result<PathTags, D::Error> {
    PathTags::new(&BTreeMap::deserialize(from)?).map_err(serde::de::Error::custom)
}

/// Keys, and values that are one of a few words, mean the same in any letter case.
fn fold_case(table: &mut DeTable) {
    for (mut key, mut value) in std::mem::take(table) {
        *key.get_mut() = key.get_ref().to_lowercase().into();
        match value.get_mut() {
            DeValue::String(word)
                if ["land", "overlap", "engine", "kind", "on_failure"].contains(&&**key.get_ref()) =>
            {
                *word = word.to_lowercase().into();
            }
            DeValue::Table(table) => fold_case(table),
            DeValue::Array(items) => items.iter_mut().for_each(|item| {
                if let DeValue::Table(table) = item.get_mut() {
                    fold_case(table);
                }
            }),
            _ => {}
        }
        table.insert(key, value);
    }
}

impl Config {
    pub fn load(repo: &prd_git::Repo) -> Result<Config, Error> {
        let file = repo.checkout.join(FILE);
        let text = file.exists().then(|| prd_backlog::read_text(&file, LIMIT)).transpose();
        let mut config = Config::parse(&text.map_err(|error| Error(error.to_string()))?.unwrap_or_default())?;
        // An empty command says that there is none.
        config.test = config
            .test
            .or_else(|| detect::test(&repo.checkout).map(str::to_owned))
            .filter(|test| !test.trim().is_empty());
        config.setup =
            config.setup.or_else(|| detect::setup(repo).map(str::to_owned)).filter(|setup| !setup.trim().is_empty());
        Ok(config)
    }

    pub fn parse(text: &str) -> Result<Config, Error> {
        let read = DeTable::parse(text).and_then(|mut table| {
            fold_case(table.get_mut());
            Config::deserialize(toml::Deserializer::from(table))
        });
        let config = read.map_err(|mut error| {
            error.set_input(Some(text));
            Error(error.to_string().trim_end().to_owned())
        })?;
        if matches!(config.agent.kind, Some(Kind::Command | Kind::Acp)) && config.agent.command.is_empty() {
            return Err(Error("this kind of agent needs a command, such as command = [\"my-agent\"]".into()));
        }
        if !(config.limits.card_usd > 0.0 && config.limits.run_usd > 0.0) {
            return Err(Error("card_usd and run_usd must be above 0".into()));
        }
        Ok(config)
    }

    pub fn jobs(&self) -> usize {
        self.jobs.map_or(4, NonZeroUsize::get)
    }

    /// Why no card lands without a person, if that is so.
    pub fn holds_every_card(&self) -> Option<&'static str> {
        match self.land {
            Land::Review => Some("land = \"review\" holds every card"),
            Land::Auto if self.test.is_none() => Some("there is no test command to vouch for it"),
            _ => None,
        }
    }

    /// Whether tests and set-up run in the system's sandbox.
    pub fn confines(&self, agent: Option<&Agent>) -> bool {
        self.sandbox.tests.unwrap_or(agent.is_some_and(Agent::sandboxed))
    }

    pub fn remote(&self) -> &str {
        self.remote.as_deref().unwrap_or("origin")
    }

    /// The configured agent, or else the first on PATH.
    pub fn agent(&self, checkout: &Path) -> Option<Agent> {
        let mut command = self.agent.command.clone();
        // A script of the project's is taken from the user's checkout, like the rest of the configuration.
        if let Some(program) = command.first_mut().filter(|program| program.contains('/')) {
            *program = checkout.join(&program).display().to_string();
        }
        let kind = self.agent.kind.or((!command.is_empty()).then_some(Kind::Command));
        kind.map(|kind| Agent { kind, command }).or_else(Agent::detect)
    }

    pub fn model(&self, role: Role, strong: bool) -> Option<String> {
        let AgentConfig { model, strong_model, models, .. } = &self.agent;
        let inherited = models.get(&Role::Implement).filter(|_| role == Role::Fix);
        strong_model.as_ref().filter(|_| strong).or(models.get(&role)).or(inherited).or(model.as_ref()).cloned()
    }
}
