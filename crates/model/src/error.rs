//! The error that every face of `prd` shows: what happened, and what to do next. It crosses the socket as it is.

use serde::{Deserialize, Serialize};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub message: String,
    pub hint: Option<String>,
    /// The store is damaged, and can be restored.
    #[serde(default)]
    pub damage: bool,
}

impl Error {
    pub fn new(message: impl std::fmt::Display) -> Self {
        Error { message: message.to_string(), hint: None, damage: false }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Error { hint: Some(hint.into()), ..self }
    }

    /// Both parts as one text.
    pub fn in_full(&self) -> String {
        self.hint.as_ref().map_or(self.message.clone(), |hint| format!("{self}; {hint}"))
    }

    /// Says where in the input the fault lies, if that is known.
    pub fn at(self, place: &str) -> Self {
        if place.is_empty() { self } else { Error { message: format!("{place}: {}", self.message), ..self } }
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Error::new(error)
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Error::new(error)
    }
}

impl From<crate::BadPattern> for Error {
    fn from(error: crate::BadPattern) -> Self {
        Error::new(error)
    }
}
