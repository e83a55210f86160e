//! The keys. The footer, the help and the handling all come from this one list.

use prd_model::{Need, Status};
use prd_runner::CardView;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Command {
    Add,
    Approve,
    Answer,
    Comment,
    Review,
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
pub const KEYS: [(char, Command, &str, &str); 20] = [
    ('a', Command::Add, "add", "add an idea"),
    ('y', Command::Approve, "approve", "approve the idea or plan"),
    ('t', Command::Answer, "answer", "answer its question"),
    ('v', Command::Review, "review", "review its changes"),
    ('c', Command::Comment, "comment", "steer it with a comment"),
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
    ("1 to 5", "change the view"),
];

/// The review screen's keys, with their words in the footer and their lines in the help.
pub const REVIEW_KEYS: [(&str, &str, &str); 14] = [
    ("↑ ↓ j k", "", "move"),
    ("space b", "", "a page down, a page up"),
    ("g G", "", "the top, the end"),
    ("n p", "", "next hunk, previous hunk"),
    ("enter", "", "go to the listed file"),
    ("] [", "file", "next file, previous file"),
    ("v", "range", "start a range of lines"),
    ("c", "comment", "draft a comment here"),
    ("x", "", "take back the draft here"),
    ("s", "send", "send the drafts as a review"),
    ("m", "merge", "merge, and go to the next"),
    ("i", "", "whole change, or only the new"),
    ("tab", "next", "next held card"),
    ("esc", "back", "go back"),
];

impl Command {
    /// Whether the footer offers it for this card.
    pub fn suits(self, card: Option<&CardView>) -> bool {
        let Some(CardView { status, need, pull_request, .. }) = card else {
            return matches!(self, Command::Add | Command::Help | Command::Quit);
        };
        match self {
            Command::Approve => *status == Status::Idea || matches!(need, Some(Need::PlanApproval | Need::Ruling)),
            Command::Answer => *need == Some(Need::Answer),
            Command::Comment => !matches!(status, Status::Done | Status::Dropped) && *need != Some(Need::Answer),
            Command::Review => matches!(status, Status::Review | Status::Landing | Status::Done),
            Command::Merge => {
                matches!(status, Status::Review | Status::Landing) && need.is_some() && pull_request.is_none()
            }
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
