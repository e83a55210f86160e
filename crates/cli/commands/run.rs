//! `prd run` and `prd board`.

use std::io::{IsTerminal, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use prd_model::text::{count, dollars, duration, headline};
use prd_runner::{Client, Error, Notice, Options, Response, Result, Run, Summary};
use prd_tui::App;
use prd_tui::page::{self, BAD, BOLD, DIM, PLAIN, Page, span};
use serde_json::json;

use crate::output::{self, Output};
use crate::{ATTENTION, signals};

pub fn run(client: &Client, jobs: Option<usize>, watch: bool, yes: bool, out: Output) -> Result<u8> {
    let on_board = output::is_interactive() && !out.json;
    if on_board {
        super::first_run::ask_once(client, yes)?;
    }
    let run = Run::start(client, Options { jobs, watch: watch || on_board, ..Options::default() })?;
    if !on_board {
        run.accounts().iter().for_each(|account| output::note(account));
    }
    let summary = if on_board { with_board(client, run, "", Duration::ZERO)? } else { with_lines(run, out)? };
    conclude(client, summary, on_board, out)
}

pub fn line(notice: &Notice) -> Page {
    let mut page = Page::default();
    let card = notice.card.as_ref().map_or("prd".into(), |(id, title)| format!("{id} {}", headline(title, 40)));
    let (first, rest) = notice.text.split_once('\n').unwrap_or((&notice.text, ""));
    page.line([span(format!("{card}: "), BOLD), span(first, if notice.attention { BAD } else { PLAIN })])
        .text(2, rest, DIM);
    page
}

fn ring() {
    if std::io::stderr().is_terminal() {
        _ = std::io::stderr().write_all(b"\x07");
    }
}

pub fn with_lines(run: Run, out: Output) -> Result<Summary> {
    signals::interrupt(run.handle(), Arc::default())?;
    let summary = run.serve(&mut |notice| {
        let event = json!({"card": notice.card.as_ref().map(|(id, _)| id), "event": notice.text, "attention": notice.attention});
        // A closed terminal must not keep the run from stopping cleanly.
        _ = out.result(&event, |_| line(notice));
        if notice.attention {
            ring();
        }
    });
    ring();
    summary
}

/// The board goes on for `linger` after the run has ended.
pub fn with_board(client: &Client, run: Run, label: &str, linger: Duration) -> Result<Summary> {
    let [close, away]: [Arc<AtomicBool>; 2] = Default::default();
    signals::interrupt(run.handle(), Arc::clone(&away))?;
    let mut app = App::default();
    app.owns_run = true;
    app.label = label.to_owned();
    let (closed, board_closed) = std::sync::mpsc::channel();
    let board = (client.clone(), run.handle(), Arc::clone(&close), Arc::clone(&away));
    std::thread::spawn(move || {
        let (client, run, close, away) = board;
        // However the board ends, a panic included, no agent is left working unseen.
        let shown =
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| prd_tui::board(&client, app, &close, &away)));
        if !close.load(Relaxed) {
            output::note("stopping the run");
            run.interrupt(false);
        }
        closed.send(shown.unwrap_or_else(|_| Err(std::io::Error::other("the board has a bug"))))
    });
    let summary = run.serve(&mut |_| {});
    if let Ok(shown) = board_closed.recv_timeout(linger) {
        shown.map_err(|error| Error::new(format!("the board failed, so the run was stopped: {error}")))?;
    } else {
        close.store(true, Relaxed);
        // An editor that the board has opened is waited for.
        _ = board_closed.recv();
    }
    summary
}

pub fn conclude(client: &Client, summary: Summary, on_board: bool, out: Output) -> Result<u8> {
    let Summary { landed, spent, started, millis, interrupted, pause, mut left, ideas } = summary;
    let needs_person = left.iter().any(|card| card.need.is_some());
    let any_left = !left.is_empty();
    let value = json!({"landed": landed, "cost": spent, "millis": millis, "interrupted": interrupted, "pause": pause, "left": left});
    _ = out.result(&value, |_| {
        let cost = spent.map_or(String::new(), |_| format!(" ({})", dollars(spent)));
        let mut page = Page::of(&format!("Landed {} in {}{cost}.", count(landed, "card"), duration(millis)));
        if let Some(pause) = &pause {
            page.text(0, &format!("No more were started: {pause}."), BAD);
        }
        // The run is over, so a store that cannot be read now costs only this part of the page.
        if let Ok(digest) = client.digest(Some(started)) {
            page.append(page::digest(&digest));
            left.retain(|card| card.need.is_none());
        }
        if !left.is_empty() {
            page.append(page::status(&Response { cards: left, ..Response::default() }));
        }
        page
    });
    if ideas > 0 {
        output::note(&format!(
            "not approved, and so not built: {}; see prd status and prd approve",
            count(ideas, "idea")
        ));
    }
    // Quitting the board is how such a run is meant to end.
    Ok(if needs_person || (any_left && !interrupted) { ATTENTION } else { (any_left && !on_board).into() })
}

pub fn board(client: &Client) -> Result<u8> {
    if !output::is_interactive() {
        return Err(Error::new("the board needs a terminal").hint("prd status prints the same as text"));
    }
    client.config()?;
    // In raw mode Ctrl-C is a key, so as a signal it comes only while an editor has the terminal.
    signals::ignore_ctrl_c()?;
    Ok(prd_tui::board(client, App::default(), &*signals::terminated()?, &AtomicBool::default()).map(|()| 0)?)
}
