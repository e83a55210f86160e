//! Takes the terminal and gives it back, also after a panic and when it has been closed.
//!
//! ratatui's own set-up is not used. Its panic hook and its terminal's `Drop` report a failure with `eprintln!`, which
//! panics on a closed terminal, and inside the hook that aborts the process with its agents still at work.

use std::io::{self, Stdout};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crossterm::event::{DisableBracketedPaste, EnableBracketedPaste};
use crossterm::terminal::{EnterAlternateScreen, LeaveAlternateScreen, disable_raw_mode, enable_raw_mode};
use crossterm::{cursor, execute};
use ratatui::backend::CrosstermBackend;
use ratatui::{Frame, Terminal};

static TAKEN: AtomicBool = AtomicBool::new(false);

/// Gives the terminal back, if the board has it.
pub fn restore() {
    if TAKEN.swap(false, SeqCst) {
        _ = disable_raw_mode();
        _ = execute!(io::stdout(), DisableBracketedPaste, LeaveAlternateScreen, cursor::Show);
    }
}

#[derive(Default)]
pub(crate) struct Screen(Option<Terminal<CrosstermBackend<Stdout>>>);

impl Screen {
    /// Takes the terminal first if need be: at the start, after an editor, and after a panic that the run survived.
    pub fn draw(&mut self, draw: impl FnOnce(&mut Frame)) -> io::Result<()> {
        let terminal = match &mut self.0 {
            Some(terminal) if TAKEN.load(SeqCst) => terminal,
            _ => {
                self.leave();
                self.0.insert(take()?)
            }
        };
        terminal.draw(draw).map(drop)
    }

    pub fn leave(&mut self) {
        restore();
        if let Some(mut terminal) = self.0.take()
            && terminal.show_cursor().is_err()
        {
            std::mem::forget(terminal);
        }
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        self.leave();
    }
}

fn take() -> io::Result<Terminal<CrosstermBackend<Stdout>>> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            restore();
            report(panic);
        }));
    });
    TAKEN.store(true, SeqCst);
    enable_raw_mode()?;
    execute!(io::stdout(), EnterAlternateScreen, EnableBracketedPaste)?;
    Terminal::new(CrosstermBackend::new(io::stdout()))
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    /// It runs itself in tmux, and panics there in the middle of a frame.
    #[test]
    #[ignore = "run by .ci/agents"]
    fn real_terminal_is_restored_after_a_panic() {
        if std::env::var_os("PANIC").is_some() {
            super::Screen::default().draw(|_| panic!("a bug in a frame")).unwrap();
        }
        let folder = tempfile::tempdir().unwrap();
        let script = r#"
            tmux -S socket new-session -d "PANIC=1 '$0' --ignored --nocapture restored_after_a_panic
                stty -a >modes; tmux wait-for -S ended; sleep 600" \; wait-for ended
            for _ in $(seq 900); do tmux -S socket capture-pane -p | grep -q 'test result' && break; sleep 0.1; done
            tmux -S socket capture-pane -p -S - \; display -p 'alternate #{alternate_on}, cursor #{cursor_flag}' \; kill-server
            cat modes"#;
        let mut shell = Command::new("sh");
        shell.args(["-c", script]).arg(std::env::current_exe().unwrap()).env("SHELL", "/bin/sh").current_dir(&folder);
        let seen = String::from_utf8(shell.output().unwrap().stdout).unwrap();
        for part in ["\na bug in a frame\n", "alternate 0, cursor 1", " icanon ", " echo "] {
            assert!(seen.contains(part), "expected {part:?} in:\n{seen}");
        }
    }
}
