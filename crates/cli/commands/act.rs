//! The commands that act on cards by id.

use std::time::{Duration, Instant};

use prd_backlog::text::headline;
use prd_backlog::{CardId, Record, Status};
use prd_runner::{Action, Client, Options, Report, Request, Result, Run, Select};
use prd_tui::page::{self, Page};

use super::capture::standing;
use super::run;
use crate::ATTENTION;
use crate::output::{self, Output};

pub fn act(client: &Client, request: Request, done: &str, out: Output) -> Result<u8> {
    let response = client.request(request)?;
    let changed = response.cards.iter().filter(|card| !response.unchanged.contains(&card.id));
    let lines: String = changed.map(|card| format!("{done} {}\n", standing(card))).collect();
    out.result(&response.cards, |cards| {
        Page::of(if cards.is_empty() { "There is no idea to approve." } else { &lines })
    })?;
    response.notes.iter().for_each(|note| output::note(note));
    if response.run.is_none() && response.cards.iter().any(|card| card.status == Status::Ready) {
        output::note("no run is up; start one with prd run");
    }
    Ok(0)
}

/// Waits until a card no longer moves by itself. If no run is up, one is started for that card alone.
pub fn carry_through(client: &Client, id: CardId) -> Result<()> {
    let mut told = None;
    loop {
        let seen = client.last_change();
        let response = client.request(Request::records(Select::One(id)))?;
        let Record { card, events, .. } = &response.records[0];
        for event in &events[told.unwrap_or(events.len())..] {
            output::note(&format!("card {id}: {}", headline(&event.text, 300)));
        }
        if told.replace(events.len()).is_none() && response.run.is_some() && card.state.is_under_way() {
            output::note(&format!("card {id} waits for its turn in the run that is up; it goes on if you leave"));
        }
        if !card.state.is_under_way() {
            return Ok(());
        } else if response.run.is_none() {
            let own = Run::start(client, Options { only: Some(id), ..Options::default() })?;
            crate::signals::interrupt(own.handle(), Default::default())?;
            return own.serve(&mut |notice| output::comment(&run::line(notice))).map(drop);
        }
        // A run that is killed gives no sign, so the wait is bounded.
        let asked = Instant::now();
        while client.last_change() == seen && asked.elapsed() < Duration::from_secs(1) {
            std::thread::sleep(Duration::from_millis(25));
        }
    }
}

pub fn merge(client: &Client, id: CardId, out: Output) -> Result<u8> {
    let report = Report::new(client, Some(id), true)?;
    if report.cards.contains(&id) {
        let page = page::conflicts_of(id, &report.conflicts);
        if out.json { output::comment(&page) } else { output::print(&page)? }
    }
    land(client, id, Action::Merge, out)
}

pub fn land(client: &Client, id: CardId, action: Action, out: Output) -> Result<u8> {
    client.config()?;
    let response = client.request(Request::act(id, action))?;
    response.notes.iter().for_each(|note| output::note(note));
    let id = response.cards[0].id;
    carry_through(client, id)?;
    let (card, _) = client.show(id)?;
    let done = card.status == Status::Done;
    out.result(&card, |card| {
        Page::of(&format!("{} {}", if done { "Landed" } else { "Did not land" }, standing(card)))
    })?;
    output::note(&card.hint);
    Ok(if done { 0 } else { ATTENTION })
}
