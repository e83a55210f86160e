//! The board: the time of a frame, and in tmux how soon a change shows and what it costs when idle.

use std::sync::Arc;
use std::time::Duration;

use prd_model::CardId;
use prd_runner::{Client, Request, Select, Since};
use prd_tui::diff::{Diff, paint};
use prd_tui::page::Page;
use prd_tui::{App, Loaded, Sheet};
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::crossterm::event::KeyCode;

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

/// A held card whose diff has 20,000 lines: real Rust, this project's own, with every third line changed or new.
pub fn review() {
    let fx = Fixture::new().script("implement() { for file in *.rs; do keep $file 'n;n;s/$/ \\/\\/ changed/'; done; }");
    let source = include_str!("../../crates/sdd/src/method.rs");
    let files = 15_000_usize.div_ceil(source.lines().count());
    (0..files).for_each(|number| fx.write(&format!("{number}.rs"), source));
    fx.configure("");
    fx.lite("Card --hold");
    fx.prd("run").exits(3);

    let client = Client::discover(&fx.repo).expect("it is a repository");
    let (_, record) = client.show(CardId(1)).expect("the card is there");
    let patch = client.change(&record, Since::Start).ok().flatten().expect("it has a change");
    let diff =
        Arc::new(Diff::new(prd_git::patched_files(&client.repo, &patch.from, &patch.to).expect("it can be read")));
    let lines = diff.rows.len();
    let painting = millis(|| paint(&Arc::downgrade(&diff), || {}));
    let mut app = App::default();
    app.take(Loaded::Cards(Box::new(client.request(Request::read(Select::All)).expect("the backlog opens"))));
    "1v".chars().for_each(|key| _ = app.key(KeyCode::Char(key).into()));
    app.take(Loaded::Review(Sheet {
        card: CardId(1),
        since: Since::Review,
        brief: Page::default(),
        diff,
        drafts: Vec::new(),
        was_reviewed: false,
    }));
    let mut terminal = Terminal::new(TestBackend::new(200, 50)).expect("it is in memory");
    let mut frame = |_| {
        app.key(KeyCode::PageDown.into());
        millis(|| _ = terminal.draw(|frame| prd_tui::draw(frame, &mut app, 0)))
    };
    let frames: Vec<f64> = (0..lines / 15).map(&mut frame).collect();
    let slowest = frames.iter().copied().fold(0.0, f64::max);

    let tmux = on_path("tmux").expect("tmux is on PATH");
    let tmux = |args: &str| fx.sh(&format!("{tmux} -u -S ../tmux {args}"));
    let opening = median((0..9).map(|_| {
        tmux("new-session -d -x 200 -y 50 'exec prd board'");
        while !tmux("capture-pane -p").contains("best in this order") {}
        let opening = millis(|| {
            tmux("send-keys Enter");
            while !tmux("capture-pane -p").contains("Commit message") {}
        });
        tmux("kill-server");
        std::thread::sleep(Duration::from_millis(300));
        opening
    }));
    println!("a diff of {lines} lines opens in {opening:.0} ms, and has all its colours after {painting:.0} ms");
    println!("a frame takes {:.2} ms, and the slowest {slowest:.2} ms", median(frames));
}
