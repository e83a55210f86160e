//! `prd mcp`: the backlog as tools for a chat. Nothing here approves or merges, and no lock is held between calls.

use std::path::PathBuf;

use prd_backlog::read_text;
use prd_model::{CardId, Comment, Spec, limits};
use prd_runner::{Action, Client, Edit, Error, Intake, Plan, Report, Request, Select, Since};
use prd_tui::page::Page;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::{ServerHandler, ServiceExt, schemars, tool, tool_handler, tool_router};
use serde::Deserialize;
use serde_json::{Value, json};

/// `list` returns this many cards at most, so that a large backlog does not fill the chat.
const PAGE: usize = 200;

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
struct Add {
    /// One line that says what should be true afterwards
    title: String,
    #[serde(flatten)]
    fields: Fields,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
struct Change {
    id: u32,
    title: Option<String>,
    #[serde(flatten)]
    fields: Fields,
}

#[derive(Deserialize, schemars::JsonSchema)]
struct Fields {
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
struct Filter {
    /// idea, ready, waiting, conflict, running, landing, review, blocked, done or dropped
    status: Option<String>,
    label: Option<String>,
    /// Only cards with a higher id, to read on where a long list ended
    above_id: Option<u32>,
}

#[derive(Deserialize, schemars::JsonSchema)]
struct One {
    id: u32,
}

#[derive(Deserialize, schemars::JsonSchema)]
struct MaybeOne {
    /// Only this card's conflicts
    id: Option<u32>,
}

#[derive(Deserialize, schemars::JsonSchema)]
struct Answer {
    id: u32,
    /// What the user said
    text: String,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
struct Remark {
    id: u32,
    /// What the user said
    text: String,
    /// The lines that it is about, as PATH:LINE or PATH:FIRST-LAST, from the repository's root
    at: Option<String>,
    /// True to keep it until the next comment that is no draft
    #[serde(default)]
    draft: bool,
}

impl Fields {
    /// The card with the given fields replaced, and the plan.
    fn onto(self, client: &Client, old: Spec) -> prd_runner::Result<(Spec, Option<Plan>)> {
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

#[derive(Clone)]
struct Server {
    dir: PathBuf,
}

type Reply = Result<String, String>;

#[tool_router]
impl Server {
    fn with(&self, act: impl FnOnce(&Client) -> prd_runner::Result<Value>) -> Reply {
        let result = Client::discover(&self.dir).and_then(|client| act(&client));
        result.map(|value| value.to_string()).map_err(|error| error.in_full())
    }

    fn change(&self, request: impl FnOnce(&Client) -> prd_runner::Result<Request>) -> Reply {
        self.with(|client| {
            client.request(request(client)?).map(|response| json!({"card": response.cards[0], "notes": response.notes}))
        })
    }

    /// Capture a requirement as an idea in the repository's backlog. Nothing is built until the user approves it with `prd approve ID`.
    #[tool]
    fn add(&self, Parameters(Add { title, fields }): Parameters<Add>) -> Reply {
        self.change(|client| {
            let (spec, plan) = fields.onto(client, Spec { title, ..Spec::default() })?;
            Ok(Request::Add { lines: vec![Intake::new(&client.repo).line(spec, plan, false)?], dry_run: false })
        })
    }

    /// Change a card. Each field that is given replaces the old value, and the others stay.
    #[tool]
    fn edit(&self, Parameters(Change { id, title, fields }): Parameters<Change>) -> Reply {
        self.change(|client| {
            let old = client.show(CardId(id))?.1.card.spec;
            let (new, plan) = fields.onto(client, Spec { title: title.unwrap_or(old.title.clone()), ..old.clone() })?;
            Ok(Request::Edit { id: CardId(id), edit: Box::new(Edit { plan, ..Edit::between(&old, &new) }) })
        })
    }

    /// List cards briefly, finished ones included. Use it to find an id, or to check that an idea is new.
    #[tool(annotations(read_only_hint = true))]
    fn list(&self, Parameters(Filter { status, label, above_id }): Parameters<Filter>) -> Reply {
        self.with(|client| {
            let status = status.map(|status| status.parse().map_err(Error::new)).transpose()?;
            let mut cards = client.request(Request::read(Select::All))?.cards;
            cards.retain(|card| card.matches(status.as_slice(), label.as_slice()) && Some(card.id.0) > above_id);
            let brief: Vec<_> = cards
                .iter()
                .take(PAGE)
                .map(|card| json!({"id": card.id, "title": card.title, "status": card.status}))
                .collect();
            Ok(json!({"cards": brief, "more": cards.len().saturating_sub(PAGE)}))
        })
    }

    /// All about one card: its requirement, plan, tasks, gates, review findings and events.
    #[tool(annotations(read_only_hint = true))]
    fn show(&self, Parameters(One { id }): Parameters<One>) -> Reply {
        self.with(|client| {
            client.show(CardId(id)).and_then(|(view, record)| crate::commands::show_json(client, &view, &record))
        })
    }

    /// What needs the user, what is running, what can run in parallel, and what waits or conflicts and why.
    #[tool(annotations(read_only_hint = true))]
    fn status(&self) -> Reply {
        let page = Client::discover(&self.dir)
            .and_then(|client| client.request(Request::Status))
            .map_err(|error| error.in_full())?;
        Ok(in_brief(&prd_tui::page::status(&page)))
    }

    /// For a user who has been away: what needs them and in which order, what has landed, what agents propose, and the minor findings.
    #[tool(annotations(read_only_hint = true))]
    fn summary(&self) -> Reply {
        let digest =
            Client::discover(&self.dir).and_then(|client| client.digest(None)).map_err(|error| error.in_full())?;
        Ok(in_brief(&prd_tui::page::digest(&digest)))
    }

    /// The merge conflicts of unlanded work, between cards and with the target branch. It runs no tests.
    #[tool(annotations(read_only_hint = true))]
    fn conflicts(&self, Parameters(MaybeOne { id }): Parameters<MaybeOne>) -> Reply {
        self.with(|client| Ok(json!(Report::new(client, id.map(CardId), true)?.conflicts)))
    }

    /// Steer any open card, running or not, with the user's comment. The card is built to it, so pass on only what the user has said.
    #[tool]
    fn comment(&self, Parameters(Remark { id, text, at, draft }): Parameters<Remark>) -> Reply {
        self.change(|client| {
            let comment = match at {
                Some(spot) => client.comment_at(CardId(id), spot.parse()?, Since::Start, text)?,
                None => Comment::plain(&text),
            };
            Ok(Request::act(CardId(id), if draft { Action::Draft(comment) } else { Action::Comment(comment) }))
        })
    }

    /// Give the user's answer to a blocked card's question, or their comment on a held card. Work on it then resumes, so pass on only what the user has said.
    #[tool]
    fn answer(&self, Parameters(Answer { id, text }): Parameters<Answer>) -> Reply {
        self.change(|_| Ok(Request::act(CardId(id), Action::Answer(text))))
    }
}

fn in_brief(Page(lines): &Page) -> String {
    let more = (lines.len() > PAGE).then(|| format!("… and {} more lines; use list", lines.len() - PAGE));
    lines.iter().take(PAGE).map(ToString::to_string).chain(more).collect::<Vec<_>>().join("\n")
}

#[tool_handler(
    name = "prd",
    instructions = "The backlog of this repository. Its approved cards are built in parallel, outside this chat."
)]
impl ServerHandler for Server {}

pub fn serve(dir: PathBuf) -> prd_runner::Result<u8> {
    tokio::runtime::Builder::new_current_thread().enable_time().build()?.block_on(async {
        let service = Server { dir }.serve(rmcp::transport::stdio()).await.map_err(Error::new)?;
        service.waiting().await.map(|_| 0).map_err(Error::new)
    })
}
