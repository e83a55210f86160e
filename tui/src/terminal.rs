//! The board's loop on a real terminal: keys and loaded data in, frames and requests out.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Sender};
use std::time::Duration;

use crossterm::event::{self, Event};
use prd_backlog::now;
use prd_model::CardId;
use prd_runner::{Action, Client, Error, Intake, Request, Response};

use crate::screen::Screen;
use crate::{App, Effect, Loaded, Want, draw, load};

/// How often the clocks and `close` are looked at.
const TICK: Duration = Duration::from_millis(200);

/// After this many milliseconds without a key, the person is taken to be away.
const AWAY: u64 = 10 * 60_000;

/// What wakes the board.
pub(crate) enum Wake {
    Loaded(Loaded),
    /// The terminal is read again only once the sender is dropped, so that no key is taken from an editor.
    Terminal(io::Result<Event>, Sender<()>),
    /// A loader has panicked.
    Broken,
}

/// Shows the board until the user quits or `close` is set. `away` is set while another program has the terminal.
pub fn board(client: &Client, mut app: App, close: &AtomicBool, away: &AtomicBool) -> io::Result<()> {
    let (sender, wakes) = mpsc::channel();
    let [_cards, wants] = load::start(client, &sender);
    let mut screen = Screen::default();
    screen.draw(|frame| draw(frame, &mut app, now()))?;
    read_terminal(sender.clone());
    let mut want = Want::Nothing;
    let mut second = 0;
    let mut last_key = now();
    while !close.load(Ordering::Relaxed) {
        let woken = wakes.recv_timeout(TICK).ok();
        // While a run is up its clocks move once a second.
        let ticked = std::mem::replace(&mut second, now() / 1000) != second && app.run.is_some();
        let (effect, _reading) = match woken {
            None if !ticked => continue,
            None => (None, None),
            Some(Wake::Broken) => return Err(io::Error::other("a loader has a bug")),
            Some(Wake::Loaded(new)) => {
                if app.take(new) {
                    io::stdout().write_all(b"\x07")?;
                }
                if now().saturating_sub(last_key) > AWAY {
                    app.greet();
                }
                (None, None)
            }
            Some(Wake::Terminal(event, reading)) => {
                last_key = now();
                (app.event(event?), Some(reading))
            }
        };
        match effect {
            Some(Effect::Quit) => break,
            Some(Effect::Send(request, done)) => {
                send(client, &sender, move |client| client.request(request).map(|response| with_notes(done, response)))
            }
            Some(Effect::Draft(id, spot, since, text)) => send(client, &sender, move |client| {
                client.request(Request::act(id, Action::Draft(client.comment_at(id, spot, since, text)?)))?;
                Ok("The draft is kept; s sends the review".into())
            }),
            Some(Effect::Merge(id)) => send(client, &sender, move |client| merge(client, id)),
            Some(Effect::Add(spec)) => send(client, &sender, move |client| {
                let response = Intake::new(&client.repo).add(client, spec, None, false)?;
                Ok(with_notes(format!("Added idea {}", response.cards[0].id), response))
            }),
            Some(Effect::Leave(command, id)) => {
                screen.leave();
                away.store(true, Ordering::Relaxed);
                if let Err(error) = leave(client, command, id) {
                    app.take(Loaded::Said(Err(format!("prd {command} cannot be run: {error}"))));
                }
                away.store(false, Ordering::Relaxed);
            }
            None => {}
        }
        if want != app.want() {
            want = app.want();
            _ = wants.send(want);
        }
        screen.draw(|frame| draw(frame, &mut app, now()))?;
    }
    Ok(())
}

/// It has a thread of its own also because crossterm's read never returns from a closed terminal.
fn read_terminal(board: Sender<Wake>) {
    std::thread::spawn(move || {
        loop {
            let (reading, handled) = mpsc::channel();
            if board.send(Wake::Terminal(event::read(), reading)).is_err() {
                return;
            }
            _ = handled.recv();
        }
    });
}

fn send(
    client: &Client,
    said: &Sender<Wake>,
    act: impl FnOnce(&Client) -> prd_runner::Result<String> + Send + 'static,
) {
    let client = client.clone();
    let said = said.clone();
    std::thread::spawn(move || {
        _ = said.send(Wake::Loaded(Loaded::Said(act(&client).map_err(|error| error.in_full()))))
    });
}

fn with_notes(done: String, response: Response) -> String {
    response.unchanged.is_empty().then_some(done).into_iter().chain(response.notes).collect::<Vec<_>>().join("; ")
}

/// The command brings up a run of its own for this card, which the board then shows like any other.
fn merge(client: &Client, id: CardId) -> prd_runner::Result<String> {
    let mut prd = std::process::Command::new(prd_runner::own_program()?);
    let output = prd.args(["merge", &id.to_string()]).current_dir(&client.repo.checkout).output()?;
    let last_line = |bytes: &[u8]| String::from_utf8_lossy(bytes).lines().last().map(str::to_owned);
    match output.status.code() {
        Some(0) => Ok(format!("Landed card {id}")),
        Some(1) => Err(Error::new(String::from_utf8_lossy(&output.stderr).trim())),
        _ => Err(Error::new(last_line(&output.stdout).unwrap_or_default())),
    }
}

fn leave(client: &Client, command: &str, id: CardId) -> io::Result<()> {
    let mut prd = std::process::Command::new(prd_runner::own_program()?);
    if !prd.args([command, &id.to_string()]).current_dir(&client.repo.checkout).status()?.success() {
        io::stdout().write_all(b"\nPress Enter to go back to the board.\n")?;
        io::stdin().read_line(&mut String::new())?;
    }
    Ok(())
}
