//! What can go wrong with a card or the store.

use crate::{CardId, Status};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no card {0}")]
    NoCard(CardId),
    #[error("{0}")]
    Invalid(String),
    #[error("card {id} is {from}, so it cannot become {to}")]
    Transition { id: CardId, from: Status, to: Status },
    #[error("the backlog has format {0:?}, which this version of prd does not know")]
    Format(String),
    #[error("the backlog is damaged: {0}")]
    Damaged(String),
    #[error("the disk that holds the backlog is full; nothing was changed")]
    DiskFull,
    #[error("cannot use the backlog: {0}")]
    Io(#[from] std::io::Error),
}

impl From<sled::Error> for Error {
    fn from(error: sled::Error) -> Self {
        match error {
            sled::Error::Io(error) => Error::Io(error),
            other => Error::Damaged(other.to_string()),
        }
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Error::Damaged(format!("a record cannot be read: {error}"))
    }
}
