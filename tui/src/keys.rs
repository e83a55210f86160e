//! The keys. The footer, the help and the handling all come from this one list.

use prd_model::{Need, Status};
use prd_runner::CardView;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Command {
    Add,
    Approve,
    Answer,
    Merge,
    Retry,
    Stop,
    Edit,
    Refine,
    Open,
    Sooner,
    Later,
    Drop,
    Pause,
    FewerJobs,
    MoreJobs,
    Filter,
    Help,
    Quit,
}

/// Key, command, its word in the footer, and its line in the help.
pub const KEYS: [(char, Command, &str, &str); 18] = [
    ('a', Command::Add, "add", "add an idea"),
    ('y', Command::Approve, "approve", "approve the idea or plan"),
    ('t', Command::Answer, "answer", "answer, or send it back"),
    ('m', Command::Merge, "merge", "merge it"),
    ('r', Command::Retry, "retry", "retry it"),
    ('s', Command::Stop, "stop", "stop it"),
    ('e', Command::Edit, "edit", "edit it in $EDITOR"),
    ('f', Command::Refine, "refine", "refine it with your agent"),
    ('o', Command::Open, "shell", "open a shell on its work"),
    ('+', Command::Sooner, "", "raise its priority"),
    ('-', Command::Later, "", "lower its priority"),
    ('d', Command::Drop, "", "drop it"),
    ('p', Command::Pause, "", "pause or resume new starts"),
    ('[', Command::FewerJobs, "", "one job fewer"),
    (']', Command::MoreJobs, "", "one job more"),
    ('/', Command::Filter, "", "filter the cards"),
    ('?', Command::Help, "help", "this help"),
    ('q', Command::Quit, "quit", "quit"),
];

pub const MOVES: [(&str, &str); 6] = [
    ("↑ ↓ j k", "move, or scroll"),
    ("← → h l", "next lane, tab or column"),
    ("enter", "open the card or report"),
    ("tab", "next tab of the card"),
    ("esc", "go back"),
    ("1 2 3 4", "change the view"),
];

impl Command {
    /// Whether the footer offers it for this card.
    pub fn suits(self, card: Option<&CardView>) -> bool {
        let Some(CardView { status, need, .. }) = card else {
            return matches!(self, Command::Add | Command::Help | Command::Quit);
        };
        match self {
            Command::Approve => *status == Status::Idea || matches!(need, Some(Need::PlanApproval | Need::Ruling)),
            Command::Answer => matches!(status, Status::Blocked | Status::Review),
            Command::Merge => matches!(status, Status::Review | Status::Landing) && need.is_some(),
            Command::Retry | Command::Open => {
                *status == Status::Blocked && matches!(need, Some(Need::Decision | Need::Ruling))
            }
            Command::Stop => matches!(status, Status::Running | Status::Landing),
            Command::Edit => matches!(status, Status::Idea | Status::Ready | Status::Waiting | Status::Conflict),
            Command::Refine => *status == Status::Idea,
            _ => true,
        }
    }
}
