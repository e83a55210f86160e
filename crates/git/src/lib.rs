//! History, worktrees, merges and conflict reports.
//!
//! git2 reads refs and objects. The git command does whatever touches an index or a working tree, and gives every
//! merge verdict, because libgit2 ignores filters, hooks, sparse checkouts and some of git's merge rules.

mod cache;
mod command;
mod describe;
mod edits;
mod history;
mod hunks;
mod include;
mod merge;
mod objects;
mod parallel;
mod pool;
mod remote;
mod repo;
mod report;
mod settings;
mod setup;
mod snapshot;
mod status;
mod target;
mod worktree;

pub use command::REDIRECTS;
pub use describe::text_conflicts;
pub use history::{Learned, learn, learned};
pub use hunks::{changed_words, dropped_work};
pub use merge::Merge;
pub use objects::Changed;
pub use parallel::in_parallel;
pub use pool::Owner;
pub use repo::Repo;
pub use report::{Subject, conflicts};
pub use target::Advance;
pub use worktree::Worktree;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The repository cannot be used as it is, and `mend` says what would help.
    #[error("{cause}")]
    Unusable { cause: String, mend: String },
    #[error("git {command} failed: {message}")]
    Command { command: String, message: String },
    #[error("cannot read the repository: {}", .0.message())]
    Library(#[from] git2::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

pub type Result<T> = std::result::Result<T, Error>;

fn unusable(cause: impl Into<String>, mend: impl Into<String>) -> Error {
    Error::Unusable { cause: cause.into(), mend: mend.into() }
}

/// A short name for some bytes, the same in every version.
pub fn fingerprint(bytes: &[u8]) -> String {
    git2::Oid::hash_object(git2::ObjectType::Blob, bytes).expect("hashing in memory cannot fail").to_string()
}
