//! The board: the time of a frame, and in tmux how soon a change shows and what it costs when idle.

use std::time::Duration;

use prd_runner::{Client, Request, Select};
use prd_tui::{App, Loaded};
use ratatui::Terminal;
use ratatui::backend::TestBackend;

use crate::fixture::{Fixture, PRD};
use crate::{fill, median, millis, on_path, process};

pub fn run() {
    let tmux = on_path("tmux").expect("tmux is on PATH");
    for cards in [100, 1_000, 10_000] {
        let fx = Fixture::new();
        fill(&fx, cards);
        let response = Client::discover(&fx.repo)
            .and_then(|client| client.request(Request::read(Select::All)))
            .expect("the backlog opens");
        let mut app = App::default();
        let mut terminal = Terminal::new(TestBackend::new(200, 50)).expect("it is in memory");
        app.take(Loaded::Cards(Box::new(response)));
        let frame = median((0..101).map(|_| millis(|| _ = terminal.draw(|frame| prd_tui::draw(frame, &mut app, 0)))));

        process(&fx, PRD, "add Idea");
        fx.write("../script", "implement() { sleep 600; }");
        let _run = fx.start("run --jobs 1 --watch");
        let tmux = |args: &str| fx.sh(&format!("{tmux} -S ../tmux {args}"));
        tmux("new-session -d -x 200 -y 50 'exec prd board'");
        std::thread::sleep(Duration::from_secs(2));
        let shown = median((0..9).map(|number| {
            std::thread::sleep(Duration::from_millis(400));
            process(&fx, PRD, &format!("edit {} --title Fresh{number}x", cards + 1));
            millis(|| while !tmux("capture-pane -p").contains(&format!("Fresh{number}x")) {})
        }));
        let ticks = format!("awk '{{ print $14 + $15 }}' /proc/{}/stat", tmux("display -p '#{pane_pid}'"));
        let ticks = || fx.sh(&ticks).parse::<f64>().expect("it is a number");
        std::thread::sleep(Duration::from_secs(1));
        let before = ticks();
        std::thread::sleep(Duration::from_secs(8));
        println!(
            "{cards} cards: a frame {frame:.2} ms; a change shows after {shown:.0} ms; idle {:.2}% of a core",
            (ticks() - before) / 8.0
        );
        tmux("send-keys q");
    }
}
