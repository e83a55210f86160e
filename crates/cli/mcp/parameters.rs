//! What each tool takes. The comments are what the chat's model reads.

use prd_backlog::read_text;
use prd_model::{CardId, Spec, limits};
use prd_runner::{Client, Error, Intake, Plan};
use rmcp::schemars;
use serde::Deserialize;

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Add {
    /// One line that says what should be true afterwards
    pub title: String,
    #[serde(flatten)]
    pub fields: Fields,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Change {
    pub id: u32,
    pub title: Option<String>,
    #[serde(flatten)]
    pub fields: Fields,
}

#[derive(Deserialize, schemars::JsonSchema)]
pub struct Fields {
    /// The requirement in Markdown, with the design and acceptance criteria. Its builder sees nothing of this chat
    body: Option<String>,
    /// Paths, folders or globs that the card will write, from the repository's root
    files: Option<Vec<String>>,
    /// Areas that it changes ("auth"), creates ("provides:user-api") or relies on ("needs:user-api")
    tags: Option<Vec<String>>,
    /// Only for filtering, such as "bug"
    labels: Option<Vec<String>>,
    /// Ids of the cards that must land first
    after: Option<Vec<u32>>,
    /// 0 goes first and 4 last; the default is 2
    priority: Option<u8>,
    /// "s", "m" or "l"
    size: Option<String>,
    /// True for a small change that needs no plan
    lite: Option<bool>,
    /// The agent of prd.toml that is to write it, only if the user names one
    agent: Option<String>,
    /// The path of a finished plan in the format of Superpowers
    plan_file: Option<String>,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Filter {
    /// idea, ready, waiting, conflict, running, landing, review, blocked, done or dropped
    pub status: Option<String>,
    pub label: Option<String>,
    /// Only cards with a higher id, to read on where a long list ended
    pub above_id: Option<u32>,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Source {
    /// A file or a folder, from the repository's root; "." for all of the project's specs
    pub path: String,
}

#[derive(Deserialize, schemars::JsonSchema)]
pub struct One {
    pub id: u32,
}

#[derive(Deserialize, schemars::JsonSchema)]
pub struct MaybeOne {
    /// Only this card's conflicts
    pub id: Option<u32>,
}

#[derive(Deserialize, schemars::JsonSchema)]
pub struct Answer {
    pub id: u32,
    /// What the user said
    pub text: String,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Remark {
    pub id: u32,
    /// What the user said
    pub text: String,
    /// The lines that it is about, as PATH:LINE or PATH:FIRST-LAST, from the repository's root
    pub at: Option<String>,
    /// True to keep it until the next comment that is no draft
    #[serde(default)]
    pub draft: bool,
}

impl Fields {
    /// The card with the given fields replaced, and the plan.
    pub fn onto(self, client: &Client, old: Spec) -> prd_runner::Result<(Spec, Option<Plan>)> {
        let intake = Intake::new(&client.repo);
        let root = &client.repo.here;
        let spec = Spec {
            body: self.body.unwrap_or(old.body),
            files: self.files.map_or(old.files, |files| files.iter().map(|file| intake.path(root, file)).collect()),
            tags: self.tags.unwrap_or(old.tags),
            labels: self.labels.unwrap_or(old.labels),
            after: self.after.map_or(old.after, |ids| ids.into_iter().map(CardId).collect()),
            priority: self.priority.unwrap_or(old.priority),
            size: self.size.map_or(Ok(old.size), |size| crate::args::size(&size)).map_err(Error::new)?,
            lite: self.lite.unwrap_or(old.lite),
            agent: self.agent.or(old.agent),
            ..old
        };
        let plan = self.plan_file.map(|file| read_text(&root.join(file), limits::PLAN)).transpose()?;
        Ok((spec.checked()?, plan.map(|text| intake.plan(text)).transpose()?))
    }
}
