//! A card's states, and the moves between them that [`crate::Backlog::apply`] allows.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::CardId;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    #[default]
    Idea,
    /// Shown as ready, waiting or conflict, as the scheduler finds.
    Approved,
    /// Holds a job, but no files. An idea can be planned too, and stays one.
    Planning {
        approved: bool,
    },
    /// Holds its files and tags, and a job unless it has yielded.
    Running {
        yields_to: Option<CardId>,
    },
    /// Reviewed. Holds its files and tags.
    Landing(Landing),
    /// Holds its files and tags until a person merges it.
    Review {
        reason: String,
        pull_request: Option<String>,
    },
    /// Holds nothing.
    Blocked {
        need: Need,
        reason: String,
    },
    /// On the target. `commit` is absent for a card that was imported as done.
    Done {
        commit: Option<String>,
    },
    Dropped,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Landing {
    Queued,
    /// Holds a job while an agent resolves a conflict or fixes the merged tree.
    Repairing,
    /// Something of the user's is in the way.
    Parked {
        reason: String,
    },
    /// Recorded before the target moves to `commit`, so that a crash can be settled and a drop cannot slip between.
    Committing {
        commit: String,
    },
}

/// What a blocked card needs from a person.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Need {
    Answer,
    PlanApproval,
    /// Every gate passes, and the reviewer still objects after the last round.
    Ruling,
    Decision,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    #[default]
    Idea,
    Ready,
    Waiting,
    Conflict,
    Running,
    Landing,
    Review,
    Blocked,
    Done,
    Dropped,
}

impl Status {
    const NAMES: [(Status, &str); 10] = [
        (Status::Idea, "idea"),
        (Status::Ready, "ready"),
        (Status::Waiting, "waiting"),
        (Status::Conflict, "conflict"),
        (Status::Running, "running"),
        (Status::Landing, "landing"),
        (Status::Review, "review"),
        (Status::Blocked, "blocked"),
        (Status::Done, "done"),
        (Status::Dropped, "dropped"),
    ];
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(Status::NAMES[*self as usize].1)
    }
}

impl std::str::FromStr for Status {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found = Status::NAMES.iter().find(|(_, name)| name.eq_ignore_ascii_case(text.trim()));
        let names = || Status::NAMES.map(|(_, name)| name).join(", ");
        found.map(|(status, _)| *status).ok_or_else(|| format!("the status {text:?} is none of {}", names()))
    }
}

impl State {
    pub const RUNNING: State = State::Running { yields_to: None };

    pub fn blocked(reason: impl Into<String>) -> State {
        State::Blocked { need: Need::Decision, reason: reason.into() }
    }

    pub fn review(reason: impl Into<String>) -> State {
        State::Review { reason: reason.into(), pull_request: None }
    }

    /// The status before scheduling: every approved card is ready here.
    pub fn status(&self) -> Status {
        match self {
            State::Idea => Status::Idea,
            State::Approved => Status::Ready,
            State::Planning { .. } | State::Running { .. } => Status::Running,
            State::Landing(_) => Status::Landing,
            State::Review { .. } => Status::Review,
            State::Blocked { .. } => Status::Blocked,
            State::Done { .. } => Status::Done,
            State::Dropped => Status::Dropped,
        }
    }

    pub fn is_open(&self) -> bool {
        !matches!(self, State::Done { .. } | State::Dropped)
    }

    pub fn holds_job(&self) -> bool {
        matches!(self, State::Planning { .. } | State::Running { yields_to: None } | State::Landing(Landing::Repairing))
    }

    pub fn needs_person(&self) -> bool {
        matches!(self, State::Review { .. } | State::Blocked { .. } | State::Landing(Landing::Parked { .. }))
    }

    /// It holds its files, and is on its way to the target without a person.
    pub fn is_moving(&self) -> bool {
        matches!(self, State::Running { .. } | State::Landing(_)) && !self.needs_person()
    }

    /// It is being planned, or is moving.
    pub fn is_under_way(&self) -> bool {
        self.is_moving() || matches!(self, State::Planning { .. })
    }

    /// Why the card waits for a person.
    pub fn reason(&self) -> Option<&str> {
        match self {
            State::Review { reason, .. } | State::Blocked { reason, .. } => Some(reason),
            State::Landing(Landing::Parked { reason }) => Some(reason),
            _ => None,
        }
    }

    pub(crate) fn may_become(&self, next: &State) -> bool {
        use State::*;
        match (self, next) {
            (Landing(self::Landing::Committing { .. }), next) => matches!(next, Landing(_) | Done { .. }),
            // A revert takes a card off the target.
            (Done { .. }, next) => matches!(next, Dropped),
            // A person can merge a card's branch by hand at any time.
            (_, Done { .. } | Dropped) => true,
            (Dropped, next) => matches!(next, Idea | Approved),
            (Idea, next) => matches!(next, Approved | Planning { .. }),
            (Approved, next) => matches!(next, Planning { .. } | Running { .. } | Blocked { .. }),
            (Planning { .. }, next) => matches!(next, Idea | Approved | Planning { .. } | Blocked { .. }),
            (Running { .. }, next) => matches!(next, Approved | Running { .. } | Landing(_) | Blocked { .. }),
            (Landing(_), next) => matches!(next, Landing(_) | Review { .. } | Blocked { .. }),
            (Review { .. }, next) => matches!(next, Approved | Landing(_) | Blocked { .. }),
            (Blocked { .. }, next) => matches!(next, Approved | Planning { .. } | Landing(_)),
        }
    }
}
