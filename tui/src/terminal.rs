//! The board's loop on a real terminal: keys and loaded data in, frames and requests out.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Sender};
use std::time::Duration;

use crossterm::event::{self, DisableBracketedPaste, EnableBracketedPaste, Event};
use prd_backlog::{CardId, Spec, now};
use prd_runner::{Client, Intake, Request, Response};
use ratatui::DefaultTerminal;

use crate::{App, Effect, Loaded, Want, draw, load};

/// Keys are waited for in turns this long, since a thread that read them would take them from an editor too.
const TURN: Duration = Duration::from_millis(25);

/// Holds the terminal, and restores it however the board ends.
struct Screen(DefaultTerminal);

impl Screen {
    fn enter() -> io::Result<Screen> {
        let screen = Screen(ratatui::try_init()?);
        crossterm::execute!(io::stdout(), EnableBracketedPaste).map(|()| screen)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        _ = crossterm::execute!(io::stdout(), DisableBracketedPaste);
        _ = ratatui::try_restore();
    }
}

/// Shows the board until the user quits or `close` is set. `away` is set while another program has the terminal.
pub fn board(client: &Client, mut app: App, close: &AtomicBool, away: &AtomicBool) -> io::Result<()> {
    let (sender, loaded) = mpsc::channel();
    let [_cards, wants] = load::start(client, &sender);
    let mut screen = Screen::enter()?;
    let (mut want, mut drawn) = (Want::Nothing, None);
    while !close.load(Ordering::Relaxed) {
        for new in loaded.try_iter() {
            drawn = None;
            if let Loaded::Broken = new {
                return Err(io::Error::other("a loader has a bug"));
            } else if app.take(new) {
                io::stdout().write_all(b"\x07")?;
            }
        }
        if want != app.want() {
            want = app.want();
            _ = wants.send(want);
        }
        // While a run is up its clocks move once a second.
        let tick = Some(if app.run.is_some() { now() / 1000 } else { 0 });
        if std::mem::replace(&mut drawn, tick) != tick {
            screen.0.draw(|frame| draw(frame, &mut app, now()))?;
        }
        if !event::poll(TURN)? {
            continue;
        }
        drawn = None;
        let effect = match event::read()? {
            Event::Key(key) if key.is_press() => app.key(key),
            Event::Paste(text) => {
                app.paste(&text);
                None
            }
            _ => None,
        };
        match effect {
            Some(Effect::Quit) => break,
            Some(Effect::Send(request, done)) => {
                send(client, &sender, move |client| client.request(request).map(|response| with_notes(done, response)))
            }
            Some(Effect::Add(title)) => send(client, &sender, move |client| {
                let lines = vec![Intake::new(&client.repo).line(Spec { title, ..Spec::default() }, None, false)];
                let response = client.request(Request::Add { lines, dry_run: false })?;
                Ok(with_notes(format!("Added idea {}", response.cards[0].id), response))
            }),
            Some(Effect::Leave(command, id)) => {
                drop(screen);
                away.store(true, Ordering::Relaxed);
                let left = leave(client, command, id);
                away.store(false, Ordering::Relaxed);
                screen = Screen::enter()?;
                left.err()
                    .into_iter()
                    .for_each(|error| _ = app.take(Loaded::Said(Err(format!("prd {command} cannot be run: {error}")))));
            }
            None => {}
        }
    }
    Ok(())
}

fn send(
    client: &Client,
    said: &Sender<Loaded>,
    act: impl FnOnce(&Client) -> prd_runner::Result<String> + Send + 'static,
) {
    let (client, said) = (client.clone(), said.clone());
    std::thread::spawn(move || said.send(Loaded::Said(act(&client).map_err(|error| error.in_full()))));
}

fn with_notes(done: String, response: Response) -> String {
    response.unchanged.is_empty().then_some(done).into_iter().chain(response.notes).collect::<Vec<_>>().join("; ")
}

fn leave(client: &Client, command: &str, id: CardId) -> io::Result<()> {
    let mut prd = std::process::Command::new(std::env::current_exe()?);
    if !prd.args([command, &id.to_string()]).current_dir(&client.repo.checkout).status()?.success() {
        io::stdout().write_all(b"\nPress Enter to go back to the board.\n")?;
        io::stdin().read_line(&mut String::new())?;
    }
    Ok(())
}
