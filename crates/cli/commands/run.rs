//! `prd run` and `prd board`, and what signals mean to them.

use std::io::{IsTerminal, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use prd_agent::Cancel;
use prd_backlog::Status;
use prd_backlog::text::{count, dollars, duration, headline};
use prd_runner::{Client, Error, Handle, Notice, Options, Response, Result, Run, Summary};
use prd_sdd::config::Land;
use prd_tui::App;
use prd_tui::page::{self, BAD, BOLD, DIM, PLAIN, Page, span};
use serde_json::json;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::ATTENTION;
use crate::output::{self, Output};

pub fn run(client: &Client, jobs: Option<usize>, watch: bool, yes: bool, out: Output) -> Result<u8> {
    let on_board = output::is_interactive() && !out.json;
    if on_board && !yes {
        ask_once(client)?;
    }
    let run = Run::start(client, Options { jobs, watch: watch || on_board, only: None })?;
    let summary = if on_board { with_board(client, run, "", Duration::ZERO)? } else { with_lines(run, out)? };
    conclude(summary, on_board, out)
}

fn ask_once(client: &Client) -> Result<()> {
    let (config, asked) = (client.config()?, client.repo.state_dir().join("confirmed"));
    if asked.exists() || client.may_have_run() {
        return Ok(());
    }
    let (target, agent) =
        (client.repo.target(config.target.as_deref())?, prd_runner::ready_agent(&client.repo, &config)?);
    let landing = match config.land {
        Land::Pr => format!("as pull requests, pushed to {}", config.remote()),
        Land::Auto if config.test.is_some() => "by themselves, once reviewed and tested".into(),
        _ => "only when you run prd merge".into(),
    };
    let confined = if agent.sandboxed() { "in its sandbox" } else { "NOT sandboxed" };
    let mut page = Page::default();
    page.heading("This is the first run in this repository.");
    for (name, value) in [
        ("agent", Some(format!("{} {} ({confined})", agent.kind, agent.command.join(" ")).replace("  ", " "))),
        ("tests", Some(config.test.clone().unwrap_or("none".into()))),
        ("set-up", config.setup.clone()),
        ("launcher", Some(config.launcher.join(" ")).filter(|launcher| !launcher.is_empty())),
        ("notify", config.notify.clone()),
        ("target", Some(target)),
        ("cards land", Some(landing)),
        (
            "budget",
            Some(format!(
                "{} a card, {} a run",
                dollars(Some(config.limits.card_usd)),
                dollars(Some(config.limits.run_usd))
            )),
        ),
    ] {
        value.into_iter().for_each(|value| _ = page.line([span(format!("  {name:<12}"), DIM), span(value, PLAIN)]));
    }
    output::comment(&page);
    if !output::confirm("Start?")? {
        return Err(Error::new("nothing was started")
            .hint("prd init writes these settings to prd.toml, where you can change them"));
    }
    client.repo.state_folder("")?;
    Ok(std::fs::write(asked, "")?)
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
    on_signals(run.handle(), Arc::default())?;
    let summary = run.serve(&mut |notice| {
        let event = json!({"card": notice.card.as_ref().map(|(id, _)| id), "event": notice.text, "attention": notice.attention});
        // A closed terminal must not keep the run from stopping cleanly.
        _ = out.result(&event, |_| line(notice));
        notice.attention.then(ring);
    });
    ring();
    summary
}

/// The board goes on for `linger` after the run has ended.
pub fn with_board(client: &Client, run: Run, label: &str, linger: Duration) -> Result<Summary> {
    let [close, away]: [Arc<AtomicBool>; 2] = Default::default();
    on_signals(run.handle(), Arc::clone(&away))?;
    let mut app = App::default();
    (app.owns_run, app.label) = (true, label.to_owned());
    let (closed, board_closed) = std::sync::mpsc::channel();
    let board = (client.clone(), run.handle(), Arc::clone(&close), Arc::clone(&away));
    std::thread::spawn(move || {
        let (client, run, close, away) = board;
        // However the board ends, a panic included, no agent is left working unseen.
        let shown =
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| prd_tui::board(&client, app, &close, &away)));
        if !close.load(Relaxed) {
            output::note("stopping; press Ctrl-C to stop at once");
            run.interrupt();
        }
        closed.send(shown.is_ok())
    });
    let summary = run.serve(&mut |_| {});
    if board_closed.recv_timeout(linger).is_err() {
        close.store(true, Relaxed);
        // On a terminal that is gone the board may never return, but an editor that it opened is waited for.
        while board_closed.recv_timeout(Duration::from_secs(1)).is_err() && away.load(Relaxed) {}
    }
    summary
}

pub fn conclude(summary: Summary, on_board: bool, out: Output) -> Result<u8> {
    let Summary { landed, spent, millis, interrupted, pause, left } = summary;
    let stuck = left.iter().any(|card| card.need.is_some())
        || (!interrupted && left.iter().any(|card| card.status != Status::Done));
    let value = json!({"landed": landed, "cost": spent, "millis": millis, "interrupted": interrupted, "pause": pause, "left": left});
    _ = out.result(&value, |_| {
        let mut page =
            Page::of(&format!("Landed {} in {} ({}).", count(landed, "card"), duration(millis), dollars(spent)));
        pause.iter().for_each(|pause| _ = page.text(0, &format!("No more were started: {pause}."), BAD));
        if !left.is_empty() {
            page.append(page::status(&Response { cards: left, ..Response::default() }));
        }
        page
    });
    Ok(match () {
        () if stuck => ATTENTION,
        // Quitting the board is how such a run is meant to end.
        () if interrupted && !on_board && value["left"].as_array().is_some_and(|left| !left.is_empty()) => 1,
        () => 0,
    })
}

pub fn board(client: &Client) -> Result<u8> {
    if !output::is_interactive() {
        return Err(Error::new("the board needs a terminal").hint("prd status prints the same as text"));
    }
    client.config()?;
    let close = Arc::new(AtomicBool::new(false));
    signal_hook::flag::register(SIGTERM, Arc::clone(&close))?;
    // In raw mode Ctrl-C is a key. As a signal it comes only while an editor has the terminal, and is for that.
    signal_hook::flag::register(SIGINT, Arc::<AtomicBool>::default())?;
    Ok(prd_tui::board(client, App::default(), &close, &AtomicBool::default()).map(|()| 0)?)
}

/// Ctrl-C, TERM and a closed terminal stop the run cleanly. While `away` is set, Ctrl-C is for another program.
pub fn on_signals(run: Handle, away: Arc<AtomicBool>) -> Result<()> {
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGHUP])?;
    std::thread::spawn(move || {
        signals
            .forever()
            .filter(|signal| *signal != SIGINT || !away.load(Relaxed))
            .take(2)
            .for_each(|_| run.interrupt());
        // The agents are killed by now. Whatever else holds the run up, such as a hook, the next run settles.
        std::thread::sleep(Duration::from_secs(3));
        std::process::exit(1)
    });
    Ok(())
}

pub fn cancel_on_signals(cancel: Cancel) -> Result<Cancel> {
    let (mut signals, own) = (Signals::new([SIGINT, SIGTERM, SIGHUP])?, cancel.clone());
    std::thread::spawn(move || {
        signals.forever().for_each(|_| if own.is_cancelled() { own.kill() } else { own.cancel() })
    });
    Ok(cancel)
}
