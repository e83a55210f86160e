//! What a person says about a card's work.

use serde::{Deserialize, Serialize};

use crate::Error;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Comment {
    pub text: String,
    pub at: Option<Spot>,
    /// The part of the diff at that spot, as the person saw it.
    pub hunk: String,
}

/// Lines of a file, counted from 1.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spot {
    pub path: String,
    pub first: u32,
    pub last: u32,
    /// The lines are ones that the card removes, and are counted in the file as it was.
    #[serde(default)]
    pub is_removed: bool,
}

impl Comment {
    /// On no particular lines.
    pub fn plain(text: &str) -> Comment {
        Comment { text: text.to_owned(), ..Comment::default() }
    }
}

impl std::str::FromStr for Spot {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let read = || {
            let (path, lines) = text.rsplit_once(':')?;
            let (first, last) = lines.split_once('-').unwrap_or((lines, lines));
            let spot =
                Spot { path: path.into(), first: first.parse().ok()?, last: last.parse().ok()?, is_removed: false };
            (!path.is_empty() && (1..=spot.last).contains(&spot.first)).then_some(spot)
        };
        read()
            .ok_or_else(|| Error::new(format!("{text:?} is neither PATH:LINE nor PATH:FIRST-LAST, with lines from 1")))
    }
}

impl std::fmt::Display for Spot {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}:{}", self.path, self.first)?;
        if self.last > self.first {
            write!(f, "-{}", self.last)?;
        }
        if self.is_removed { f.write_str(" (removed)") } else { Ok(()) }
    }
}

impl std::fmt::Display for Comment {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        if let Some(spot) = &self.at {
            writeln!(f, "At {spot}:")?;
        }
        self.hunk.lines().try_for_each(|line| writeln!(f, "> {line}"))?;
        if !self.hunk.is_empty() {
            writeln!(f)?;
        }
        f.write_str(&self.text)
    }
}
