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
use crate::{fill, median, millis, on_path, process, specs};

pub fn run() {
    for cards in [100, 1_000, 10_000] {
        for workers in [0, 3] {
            let fx = Fixture::new();
            let worker = |number| {
                let folder = fx.root.join(format!("worker-{number}"));
                format!("[[worker]]\nname = 'w{number}'\nlauncher = ['env']\nfolder = {folder:?}\njobs = 1\n")
            };
            fx.configure(&format!("jobs = 3\n{}", (0..workers).map(worker).collect::<String>()));
            fill(&fx, cards);
            time(&fx, &format!("{cards} cards, {workers} workers"), cards);
        }
    }
    for cards in [30, 300] {
        let fx = Fixture::new();
        specs::write(&fx, cards);
        fx.prd("import . --ready").exits(0);
        time(&fx, &format!("{cards} specs"), cards);
    }
}

/// With a run whose three jobs are taken.
fn time(fx: &Fixture, name: &str, cards: u32) {
    process(fx, PRD, "add Idea");
    fx.write("../script", "implement() { touch $ROOT/at-work; sleep 600; }");
    let _run = fx.start("run --jobs 3 --watch");
    fx.reached("work");
    std::thread::sleep(Duration::from_secs(2));
    let response = Client::discover(&fx.repo)
        .and_then(|client| client.request(Request::read(Select::All)))
        .expect("the backlog opens");
    let mut app = App::default();
    let mut terminal = Terminal::new(TestBackend::new(200, 50)).expect("it is in memory");
    app.take(Loaded::Cards(Box::new(response)));
    let frame = median((0..101).map(|_| millis(|| _ = terminal.draw(|frame| prd_tui::draw(frame, &mut app, 0)))));

    let tmux = on_path("tmux").expect("tmux is on PATH");
    let tmux = |args: &str| fx.sh(&format!("{tmux} -S ../tmux {args}"));
    let until_shown = |text: &str| while !tmux("capture-pane -p").contains(text) {};
    let opening = millis(|| {
        tmux("new-session -d -x 200 -y 50 'exec prd board'");
        until_shown("Running");
    });
    let shown = median((0..9).map(|number| {
        std::thread::sleep(Duration::from_millis(400));
        process(fx, PRD, &format!("edit {} --title Fresh{number}x", cards + 1));
        millis(|| until_shown(&format!("Fresh{number}x")))
    }));
    let ticks = format!("awk '{{ print $14 + $15 }}' /proc/{}/stat", tmux("display -p '#{pane_pid}'"));
    let ticks = || fx.sh(&ticks).parse::<f64>().expect("it is a number");
    std::thread::sleep(Duration::from_secs(1));
    let before = ticks();
    std::thread::sleep(Duration::from_secs(8));
    println!(
        "{name}: opens in {opening:.0} ms; a frame {frame:.2} ms; a change shows after {shown:.0} ms; idle {:.2}% of a core",
        (ticks() - before) / 8.0
    );
    tmux("send-keys q");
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
