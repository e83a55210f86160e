//! The commands that only read.

use std::io::{IsTerminal, Read, Seek, SeekFrom};
use std::time::{Duration, Instant};

use prd_git::Shelf;
use prd_model::text::some;
use prd_model::{CardId, Record, State, Status};
use prd_runner::{CardView, Client, Report, Request, Result, Select, Since, TaskView};
use prd_tui::page::{self, Page};
use serde_json::{Value, json};

use crate::ATTENTION;
use crate::output::{self, Output};

pub fn status(client: &Client, out: Output) -> Result<u8> {
    let response = client.request(if out.json { Request::read(Select::Open) } else { Request::Status })?;
    out.result(&response.cards, |_| page::status(&response))
}

pub fn list(client: &Client, statuses: &[Status], labels: &[String], out: Output) -> Result<u8> {
    let mut cards = client.request(Request::read(Select::All))?.cards;
    cards.retain(|card| card.matches(statuses, labels));
    if cards.is_empty() && !out.json {
        output::note("no cards");
    }
    out.result(&cards, |cards| page::list(cards))
}

pub fn show_json(client: &Client, view: &CardView, record: &Record) -> Result<Value> {
    let Record { card, work, events } = record;
    let repo = &client.repo;
    let more = json!({
        "tasks": TaskView::all(record, &repo.checkout),
        "footprint": card.footprint,
        "plan": work.plan,
        "notes": card.notes,
        "drafts": work.drafts,
        "agent": card.spec.agent,
        "target": card.target,
        "branch": work.build().map(|build| &build.branch),
        "worktree": repo.pool().of_card(card.id).first().map(|worktree| worktree.path().to_owned()),
        "saved": repo.refs().kept(Shelf::Saved, card.id)?,
    "steps_ref": repo.refs().kept(Shelf::Steps, card.id)?,
        "gates": work.gates,
        "calls": work.calls,
        "conflicts": work.report,
        "events": events,
    });
    let fields = [serde_json::to_value(view)?, more].into_iter().filter_map(|part| part.as_object().cloned());
    Ok(Value::Object(fields.flatten().collect()))
}

pub fn show(client: &Client, id: CardId, out: Output) -> Result<u8> {
    let (view, record) = client.show(id)?;
    out.result(&show_json(client, &view, &record)?, |_| page::card(&view, &record, &client.repo))
}

pub fn diff(client: &Client, id: CardId, stat: bool, since_review: bool, out: Output) -> Result<u8> {
    // Piped, it is a patch for git apply, and must be whole and exact.
    let exact = !out.json && !std::io::stdout().is_terminal();
    let options = [(stat, "--stat"), (exact && !stat, "--binary")]
        .into_iter()
        .filter_map(|(wanted, option)| wanted.then_some(option));
    let since = if since_review { Since::Review } else { Since::Start };
    let patch = client.diff(&client.show(id)?.1, since, &options.collect::<Vec<_>>())?;
    if patch.is_empty() {
        output::note(&format!("card {id} has no changes"));
    }
    if exact {
        return output::raw(&patch).map(|()| 0);
    }
    let patch = String::from_utf8_lossy(&patch);
    out.result(&json!({"id": id, "diff": patch}), |_| page::diff(&patch))
}

pub fn log(client: &Client, id: CardId, follow: bool, tests: bool, out: Output) -> Result<u8> {
    let locate = if tests { prd_runner::test_log_file } else { prd_runner::log_file };
    let show = if tests { Page::of } else { page::log };
    let mut offset = 0;
    let mut asked = None::<Instant>;
    let mut moving = true;
    loop {
        if asked.is_none_or(|asked| asked.elapsed() > Duration::from_millis(500)) {
            let response = client.request(Request::records(Select::One(id)))?;
            let state = &response.records[0].card.state;
            let goes_on = state.is_under_way() || *state == State::Approved;
            moving = follow && response.run.is_some() && goes_on;
            asked = Some(Instant::now());
        }
        let mut bytes = Vec::new();
        if let Ok(mut file) = std::fs::File::open(locate(&client.repo, Some(id))) {
            file.seek(SeekFrom::Start(offset))?;
            file.read_to_end(&mut bytes)?;
        }
        if moving {
            bytes.truncate(bytes.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1));
        }
        offset += bytes.len() as u64;
        let text = String::from_utf8_lossy(&bytes);
        if !moving {
            output::note(if offset == 0 { "nothing has been logged" } else { "" });
            return out.result(&json!({"id": id, "log": text}), |_| show(&text));
        } else if !output::print_more(&show(&text))? {
            return Ok(0);
        }
        std::thread::sleep(Duration::from_millis(100));
    }
}

pub fn conflicts(client: &Client, id: Option<CardId>, text: bool, test: bool, out: Output) -> Result<u8> {
    let mut report = Report::new(client, id, !text)?;
    if test {
        let cancel = crate::signals::cancel()?;
        let progress = |cards: &[CardId]| {
            let with = if cards.is_empty() { "alone".into() } else { format!("with {}", some(cards, 12)) };
            output::note(&format!("testing the target {with}"));
        };
        report.test(client, id, &cancel, &progress)?;
    }
    out.result(&report.conflicts, |found| {
        id.map_or_else(|| page::report(&report), |id| page::conflicts_of(id, found))
    })?;
    Ok(if report.conflicts.is_empty() { 0 } else { ATTENTION })
}
