//! `prd merge` and `prd revert`, which wait until their cards have landed.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use prd_model::text::headline;
use prd_model::{CardId, Record, Status};
use prd_runner::{Action, CardView, Client, Options, Report, Request, Result, Run, Select};
use prd_tui::page::{self, Page};

use super::capture::standing;
use super::run;
use crate::ATTENTION;
use crate::output::{self, Output};

/// Waits until the cards no longer move by themselves. If no run is up, one is started for those cards alone.
pub fn carry_through(client: &Client, ids: &[CardId]) -> Result<()> {
    let mut told = HashMap::new();
    loop {
        let seen = client.last_change();
        let response = client.request(Request::records(Select::These(ids.to_vec())))?;
        for (view, Record { events, .. }) in response.cards.iter().zip(&response.records) {
            let known = told.insert(view.id, events.len());
            for event in &events[known.unwrap_or(events.len())..] {
                output::note(&format!("card {}: {}", view.id, headline(&event.text, 300)));
            }
            if known.is_none() && response.run.is_some() && view.is_moving {
                output::note(&format!("the run that is up has card {}, and goes on if you leave", view.id));
            }
        }
        if !response.cards.iter().any(|card| card.is_moving) {
            return Ok(());
        } else if response.run.is_none() {
            // Cards that were cleared earlier may have been waiting for these.
            let queued = client.request(Request::read(Select::Active))?.cards.into_iter();
            let behind = queued
                .filter(|card| card.status == Status::Landing && card.built_on.iter().any(|other| ids.contains(other)));
            let only = Some(ids.iter().copied().chain(behind.map(|card| card.id)).collect());
            let own = Run::start(client, Options { only, ..Options::default() })?;
            crate::signals::interrupt(own.handle(), Default::default())?;
            return own.serve(&mut |notice| output::aside(&run::line(notice))).map(drop);
        }
        // A run that is killed gives no sign, so the wait is bounded.
        let asked = Instant::now();
        while client.last_change() == seen && asked.elapsed() < Duration::from_secs(1) {
            std::thread::sleep(Duration::from_millis(25));
        }
    }
}

/// With no ids, it merges all that it can.
pub fn merge(client: &Client, ids: Vec<CardId>, out: Output) -> Result<u8> {
    let only = Some(&ids).filter(|ids| ids.len() == 1).map(|ids| ids[0]);
    let report = Report::new(client, only, true)?;
    let page = match only {
        Some(id) if report.cards.contains(&id) => page::conflicts_of(id, &report.conflicts),
        None if !report.cards.is_empty() => page::report(&report),
        _ => Page::default(),
    };
    if out.json {
        output::aside(&page)
    } else {
        output::print(&page)?
    }
    land(
        client,
        if ids.is_empty() { Request::ActOnAll(Action::Merge) } else { Request::Act { ids, action: Action::Merge } },
        out,
    )
}

pub fn land(client: &Client, request: Request, out: Output) -> Result<u8> {
    client.config()?;
    let is_one = matches!(&request, Request::Act { ids, .. } if ids.len() == 1);
    let response = client.request(request)?;
    response.notes.iter().for_each(|note| output::note(note));
    let ids: Vec<CardId> = response.cards.iter().map(|card| card.id).collect();
    carry_through(client, &ids)?;
    let cards = client.request(Request::read(Select::These(ids)))?.cards;
    let is_done = |card: &CardView| card.status == Status::Done;
    let line =
        |card: &CardView| format!("{} {}\n", if is_done(card) { "Landed" } else { "Did not land" }, standing(card));
    let page = || {
        Page::of(&if cards.is_empty() {
            "No card is in review.".into()
        } else {
            cards.iter().map(line).collect::<String>()
        })
    };
    match &cards[..] {
        [card] if is_one => out.result(card, |_| page())?,
        cards => out.result(cards, |_| page())?,
    };
    cards.iter().for_each(|card| output::note(&card.hint));
    Ok(if cards.iter().all(is_done) { 0 } else { ATTENTION })
}
