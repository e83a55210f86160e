//! The error that every face of `prd` shows: what happened, and what to do next. It crosses the socket as it is.

use serde::{Deserialize, Serialize};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub message: String,
    pub hint: Option<String>,
    /// The store cannot be written, so a run cannot go on.
    #[serde(skip)]
    pub(crate) fatal: bool,
    /// The store is damaged, and can be restored.
    #[serde(default)]
    pub damage: bool,
}

impl Error {
    pub fn new(message: impl std::fmt::Display) -> Self {
        Error { message: message.to_string(), hint: None, fatal: false, damage: false }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Error { hint: Some(hint.into()), ..self }
    }

    /// Both parts as one text.
    pub fn in_full(&self) -> String {
        self.hint.as_ref().map_or(self.message.clone(), |hint| format!("{self}; {hint}"))
    }

    /// Says where in the input the fault lies, if that is known.
    pub(crate) fn at(self, place: &str) -> Self {
        if place.is_empty() { self } else { Error { message: format!("{place}: {}", self.message), ..self } }
    }
}

impl From<prd_backlog::Error> for Error {
    fn from(error: prd_backlog::Error) -> Self {
        use prd_backlog::Error::*;
        let plain = Error { fatal: matches!(error, DiskFull | Io(_) | Damaged(_)), ..Error::new(&error) };
        match error {
            NoCard(_) => plain.hint("prd list shows every card"),
            Format(_) => plain.hint("a newer prd wrote it; upgrade this one"),
            Damaged(_) => Error { damage: true, ..plain }
                .hint("to restore it from its automatic export, run prd doctor --restore"),
            DiskFull => plain.hint("free some space, and try again"),
            Invalid(_) | Transition { .. } | Io(_) => plain,
        }
    }
}

impl From<prd_git::Error> for Error {
    fn from(error: prd_git::Error) -> Self {
        match error {
            prd_git::Error::Unusable { cause, mend } => Error::new(cause).hint(mend),
            other => Error::new(other),
        }
    }
}

impl From<prd_sdd::Ending> for Error {
    fn from(ending: prd_sdd::Ending) -> Self {
        use prd_sdd::Ending::*;
        match ending {
            NeedsPerson { reason, .. } | Halt { reason, .. } | UsageLimit { message: reason, .. } => Error::new(reason),
            _ => Error::new("it was interrupted"),
        }
    }
}

macro_rules! plain {
    ($($source:ty),*) => {$(
        impl From<$source> for Error {
            fn from(error: $source) -> Self {
                Error::new(error)
            }
        }
    )*};
}

plain!(
    std::io::Error,
    serde_json::Error,
    prd_sdd::config::Error,
    prd_backlog::foreign::Error,
    prd_analyzer::BadPattern
);
