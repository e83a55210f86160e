//! The board in a real terminal. It needs tmux, so `.ci/agents` runs it.

use crate::fixture::{Fixture, has, until};

struct Terminal<'a>(&'a Fixture);

impl Terminal<'_> {
    fn start<'a>(fx: &'a Fixture, command: &str) -> Terminal<'a> {
        let terminal = Terminal(fx);
        terminal.tmux(&format!(
            "new-session -d -x 80 -y 24 '{command}; echo exit $?; stty -a | grep -o \" echo \"; sleep 600'"
        ));
        terminal
    }

    fn tmux(&self, args: &str) -> String {
        self.0.sh(&format!("PATH=$PATH:/usr/bin SHELL=/bin/sh tmux -u -S ../tmux {args}"))
    }

    #[track_caller]
    fn press(&self, keys: &str, shows: &str) {
        self.tmux(&format!("send-keys {keys}"));
        until(shows, || self.tmux("capture-pane -p").contains(shows));
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.tmux("capture-pane -p"));
        }
        self.tmux("kill-server");
    }
}

#[test]
#[ignore = "run by .ci/agents"]
fn real_terminal_run_asks_once_takes_keys_and_restores_the_terminal() {
    let fx = Fixture::new().script("implement() { printf '\\033]2;owned\\007thinking\\n'; pause work; write; }");
    let terminal = Terminal::start(&fx, "prd run");
    terminal.press("''", "Start? [y/N]");
    terminal.press("y Enter", "No cards yet");
    terminal.press("a '日本語 idea' Enter", "1 日本語 idea");
    terminal.press("y", "task 1/2, write");
    terminal.press("Enter Tab Tab Tab", "thinking");
    terminal.tmux("resize-window -x 160 -y 40");
    terminal.press("Escape", "Landing 0");
    terminal.press("]", "1 of 5 jobs");
    terminal.press("q", "stop 1 agent at work?");
    terminal.press("y", "exit 0\n echo");
    assert_eq!(terminal.tmux("display -p '#{alternate_on}#{m:*owned*,#{pane_title}}'"), "00");
    assert_eq!(fx.statuses(), "ready");
}

#[test]
#[ignore = "run by .ci/agents"]
fn real_terminal_board_survives_runs_starting_and_dying_under_it() {
    let fx = Fixture::new().script("implement() { pause work; write; }");
    fx.lite("Card --hold");
    let terminal = Terminal::start(&fx, "NO_COLOR=1 prd board");
    terminal.press("''", "no run is up");
    let run = fx.start("run");
    terminal.press("''", "1 of 4 jobs");
    run.kill();
    terminal.press("''", "interrupted at");
    fx.release("work");
    fx.prd("run").exits(3);
    terminal.press("''", "Needs you 1");
    assert!(!terminal.tmux("capture-pane -pe").contains("38;5"));
    terminal.press("m y", "Done 1");
    has(&fx.read("card-1-1.txt"), "card 1");
}

#[test]
#[ignore = "run by .ci/agents"]
fn real_terminal_closing_stops_the_run_resumably() {
    // The agent takes its time to stop, so the board draws again. With keys from a terminal that stays open, it is
    // always drawing that finds the terminal gone; otherwise it is mostly reading.
    for keys in ["", "<$(cat ../keys)"] {
        let fx = Fixture::new().script("implement() { echo $$ >$ROOT/pid; trap ': >$ROOT/warned' TERM; pause work; }");
        fx.lite("Card");
        let terminal = Terminal::start(&fx, "tty >../keys; exec sleep 600");
        until("the keys", || fx.exists("../keys") && !fx.read("../keys").is_empty());
        terminal.tmux(&format!("new-window 'prd run --yes {keys}; sleep 600'"));
        fx.reached("work");
        terminal.press("''", "1 of 4 jobs");
        terminal.tmux("kill-window");
        until("the run's end", || !fx.exists(".git/prd/run.json"));
        assert_eq!(fx.statuses(), "ready");
        assert!(fx.exists("../warned") && !crate::fixture::is_alive(&fx, "pid"));
    }
}

#[test]
#[ignore = "run by .ci/agents"]
fn real_terminal_takes_ten_held_cards_through_comments_a_second_round_and_their_merges() {
    let fx = Fixture::with("land = 'review'");
    (1..=10).for_each(|number| _ = fx.lite(&format!("Card{number}")));
    fx.prd("run").exits(3);
    let terminal = Terminal::start(&fx, "prd run --yes");
    terminal.press("''", "Needs you (10)");
    terminal.press("Enter", "Review  1 Card1");
    for id in 1..=10 {
        terminal.press("''", &format!("┃card {id}"));
        terminal.press("G c", &format!("Comment on card-{id}-1.txt:1"));
        terminal.press("'First line' C-j 'Second line' Enter", "▐ Second line");
        if id == 1 {
            terminal.press("Escape", "Needs you (10)");
            terminal.press("Enter", "card-1-1.txt:1  First line");
        }
        terminal.press("s", "This sends 1 draft");
        terminal.press("Enter", &format!("Commented on card {id}"));
    }
    until("the second round", || {
        fx.read("../calls").matches("fix").count() == 10 && fx.statuses() == ["review"; 10].join(" ")
    });
    has(&fx.prompt(7, "fix", 1), "At card-7-1.txt:1:\n> +card 7\n\nFirst line\nSecond line");
    terminal.press("Escape", "Needs you (10)");
    terminal.press("g Enter", "since your review");
    for id in 1..=10 {
        terminal.press("''", &format!("card-{id}-fix.txt"));
        assert!(!terminal.tmux("capture-pane -p").contains("┃card"));
        terminal.press("m", &format!("Merge card {id},"));
        terminal.press("y", "");
    }
    terminal.press("''", "Landed (10)");
}
