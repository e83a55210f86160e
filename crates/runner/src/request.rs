//! What can be asked of the backlog, and what comes back. The CLI, the board and the MCP server use nothing else.

use prd_backlog::{CardId, Footprint, Line, Record, Size, Spec, Status};
use serde::{Deserialize, Serialize};

use crate::{CardView, Forecast, RunView, Span};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    /// Adds cards, all or none. A line whose key is known updates that card. `after` names other lines by their
    /// ids, and failing that, cards of the backlog.
    Add {
        lines: Vec<Line>,
        dry_run: bool,
    },
    Edit {
        id: CardId,
        edit: Box<Edit>,
    },
    /// Acts on all of the cards, or on none.
    Act {
        ids: Vec<CardId>,
        action: Action,
    },
    ApproveAll,
    /// `records` adds all that is stored about each card.
    Read {
        select: Select,
        records: bool,
    },
    /// The open cards, with a forecast.
    Status,
    /// The agent calls of the latest run.
    Timeline,
    Pause(bool),
    Jobs(usize),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Approve,
    Drop,
    Stop,
    /// Sends a card on again, or back with a comment.
    Retry(Option<String>),
    Answer(String),
    Merge,
    Revert,
    Plan,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Select {
    All,
    Open,
    /// The open cards on which work has begun.
    Begun,
    /// The cards that are under way or need a person.
    Active,
    One(CardId),
    /// No card, only the run.
    Nothing,
}

/// A change to a card. Whatever it does not name stays as it is, so two edits at once do not undo each other.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Edit {
    pub title: Option<String>,
    pub body: Option<String>,
    pub priority: Option<u8>,
    pub size: Option<Size>,
    pub lite: Option<bool>,
    pub hold: Option<bool>,
    pub hold_plan: Option<bool>,
    pub fixes_tests: Option<bool>,
    pub add: Lists,
    pub remove: Lists,
    pub plan: Option<(String, Footprint)>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Lists {
    pub files: Vec<String>,
    pub tags: Vec<String>,
    pub labels: Vec<String>,
    pub after: Vec<CardId>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Response {
    /// The cards that were asked for, or changed.
    pub cards: Vec<CardView>,
    /// In the order of `cards`.
    pub records: Vec<Record>,
    /// Those of the cards that were as asked already.
    pub unchanged: Vec<CardId>,
    /// Things worth telling the user.
    pub notes: Vec<String>,
    pub run: Option<RunView>,
    pub forecast: Option<Forecast>,
    pub timeline: Vec<Span>,
}

impl Request {
    pub fn act(id: CardId, action: Action) -> Self {
        Request::Act { ids: vec![id], action }
    }

    pub fn read(select: Select) -> Self {
        Request::Read { select, records: false }
    }

    pub fn records(select: Select) -> Self {
        Request::Read { select, records: true }
    }

    pub(crate) fn only_reads(&self) -> bool {
        matches!(self, Request::Read { .. } | Request::Status | Request::Timeline)
    }

    /// An agent in a card's run may read, and add ideas.
    pub(crate) fn is_open_to_agents(&self) -> bool {
        let idea = |line: &Line| line.key.is_none() && line.status.unwrap_or(Status::Idea) == Status::Idea;
        self.only_reads() || matches!(self, Request::Add { lines, .. } if lines.iter().all(idea))
    }
}

impl Edit {
    /// The edit that turns one description of a card into another.
    pub fn between(old: &Spec, new: &Spec) -> Edit {
        fn changed<T: PartialEq + Clone>(old: &T, new: &T) -> Option<T> {
            (old != new).then(|| new.clone())
        }
        fn only<T: PartialEq + Clone>(these: &[T], without: &[T]) -> Vec<T> {
            these.iter().filter(|entry| !without.contains(entry)).cloned().collect()
        }
        let lists = |a: &Spec, b: &Spec| Lists {
            files: only(&a.files, &b.files),
            tags: only(&a.tags, &b.tags),
            labels: only(&a.labels, &b.labels),
            after: only(&a.after, &b.after),
        };
        Edit {
            title: changed(&old.title, &new.title),
            body: changed(&old.body, &new.body),
            priority: changed(&old.priority, &new.priority),
            size: changed(&old.size, &new.size),
            lite: changed(&old.lite, &new.lite),
            hold: changed(&old.hold, &new.hold),
            hold_plan: changed(&old.hold_plan, &new.hold_plan),
            fixes_tests: changed(&old.fixes_tests, &new.fixes_tests),
            add: lists(new, old),
            remove: lists(old, new),
            plan: None,
        }
    }

    pub fn applied_to(&self, old: &Spec) -> crate::Result<Spec> {
        fn edit<T: PartialEq + Clone + std::fmt::Display>(
            what: &str,
            old: &[T],
            remove: &[T],
            add: &[T],
        ) -> crate::Result<Vec<T>> {
            if let Some(absent) = remove.iter().find(|entry| !old.contains(entry)) {
                return Err(crate::Error::new(format!("the card has no {what} {absent} to remove")));
            }
            Ok(old.iter().filter(|entry| !remove.contains(entry)).chain(add).cloned().collect())
        }
        Ok(Spec {
            title: self.title.clone().unwrap_or_else(|| old.title.clone()),
            body: self.body.clone().unwrap_or_else(|| old.body.clone()),
            files: edit("file", &old.files, &self.remove.files, &self.add.files)?,
            tags: edit("tag", &old.tags, &self.remove.tags, &self.add.tags)?,
            labels: edit("label", &old.labels, &self.remove.labels, &self.add.labels)?,
            after: edit("prerequisite", &old.after, &self.remove.after, &self.add.after)?,
            priority: self.priority.unwrap_or(old.priority),
            size: self.size.unwrap_or(old.size),
            lite: self.lite.unwrap_or(old.lite),
            hold: self.hold.unwrap_or(old.hold),
            hold_plan: self.hold_plan.unwrap_or(old.hold_plan),
            fixes_tests: self.fixes_tests.unwrap_or(old.fixes_tests),
        })
    }
}
