//! `prd mcp`: the backlog as tools for a chat. Nothing here approves or merges, and no lock is held between calls.

mod parameters;

use std::collections::HashMap;
use std::path::PathBuf;

use prd_model::{CardId, Comment, Line, Spec, Status};
use prd_runner::{Action, CardView, Client, Edit, Error, Import, Intake, Report, Request, Response, Select, Since};
use prd_tui::page::Page;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::{ServerHandler, ServiceExt, tool, tool_handler, tool_router};
use serde_json::{Value, json};

use parameters::{Add, Answer, Change, Filter, MaybeOne, One, Remark, Source};

/// A tool returns this many cards or lines at most, so that a large backlog does not fill the chat.
const PAGE: usize = 200;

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
        self.with(|client| client.request(request(client)?).map(one_card))
    }

    /// Capture a requirement as an idea in the repository's backlog. Nothing is built until the user approves it with `prd approve ID`.
    #[tool]
    fn add(&self, Parameters(Add { title, fields }): Parameters<Add>) -> Reply {
        self.with(|client| {
            let (spec, plan) = fields.onto(client, Spec { title, ..Spec::default() })?;
            Intake::new(&client.repo).add(client, spec, plan, false).map(one_card)
        })
    }

    /// Make ideas of specs (spec-kit, OpenSpec, Kiro), plans or another tool's backlog. Importing again updates them.
    #[tool]
    fn import(&self, Parameters(Source { path }): Parameters<Source>) -> Reply {
        self.with(|client| {
            let mut import = Import::new(&client.repo);
            let lines = import.read(&client.repo.here.join(&path), false)?;
            check_only_ideas(client, &lines)?;
            let response = client.request(Request::Add { lines, dry_run: false })?;
            let mut reply = listed(&response.cards);
            reply["notes"] = response.notes.into_iter().chain(import.notes).take(PAGE).collect();
            Ok(reply)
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
            Ok(listed(&cards))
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

/// A chat's import may add ideas and finished cards, and rewrite ideas. Anything more could set work going.
fn check_only_ideas(client: &Client, lines: &[Line]) -> prd_runner::Result<()> {
    let before = client.request(Request::read(Select::All))?.cards;
    let before: HashMap<CardId, Status> = before.iter().map(|card| (card.id, card.status)).collect();
    let after = client.request(Request::Add { lines: lines.to_vec(), dry_run: true })?.cards;
    let is_allowed = |card: &&CardView| match before.get(&card.id) {
        Some(old) => *old == Status::Idea && card.status == Status::Idea,
        None => matches!(card.status, Status::Idea | Status::Done | Status::Dropped),
    };
    let Some(card) = after.iter().find(|card| !is_allowed(card)) else { return Ok(()) };
    let refusal =
        format!("nothing was imported: {:?} is or would be more than an idea, and only the user approves", card.title);
    Err(Error::new(refusal).hint("the user can run prd import"))
}

fn one_card(response: Response) -> Value {
    json!({"card": response.cards[0], "notes": response.notes})
}

fn listed(cards: &[CardView]) -> Value {
    let brief = |card: &CardView| json!({"id": card.id, "title": card.title, "status": card.status});
    json!({"cards": cards.iter().take(PAGE).map(brief).collect::<Value>(), "more": cards.len().saturating_sub(PAGE)})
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
