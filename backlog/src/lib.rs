//! Cards, their state machine, their event log and the sled store that keeps them.

mod backup;
mod card;
mod conflict;
mod error;
pub mod foreign;
mod input;
mod line;
mod one_core;
mod spec;
mod state;
mod store;
pub mod text;
mod work;

pub use backup::restore;
pub use card::{Card, CardId, Event, Footprint, Lines, now};
pub use conflict::{Conflict, ConflictKind, Hunk};
pub use error::Error;
pub use input::read_text;
pub use line::{Line, Record, read_lines};
pub use spec::{Size, Spec, limits, normalize_path, normalize_tag};
pub use state::{Landing, Need, State, Status};
pub use store::{Backlog, Change, revision_file};
pub use work::{Call, Finding, Gate, Role, Severity, Stage, Step, TaskDone, Unit, Verdict, Work};
