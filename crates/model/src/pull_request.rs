//! A card's pull request: what is remembered of it, and what a look at it finds.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{BranchName, CommitId, Patch};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Published {
    pub url: String,
    /// The branch of another card that it is opened against, in place of the target.
    pub base: Option<BranchName>,
    /// The keys of the feedback that has had its fix round.
    pub heard: BTreeSet<String>,
    /// When it had last changed as its comments were read, in the forge's words.
    pub updated: String,
    /// How many fix rounds it has opened.
    pub rounds: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PullRequest {
    Open(News),
    Closed,
    /// This commit is now on the local target.
    Merged(CommitId),
    /// It cannot go on for now, for this reason.
    Delayed(String),
    /// Others have added this to its branch.
    Pushed(Patch),
    /// It conflicts with the remote target, which the local one now holds at this commit.
    Conflicts(CommitId),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct News {
    pub feedback: Vec<Feedback>,
    /// The names of the checks that fail, whether or not that is news.
    pub failing: Vec<String>,
    pub updated: String,
}

/// A failed check, or a comment by someone with write access.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Feedback {
    pub key: String,
    /// Such as "the check lint failed".
    pub source: String,
    pub text: String,
}
