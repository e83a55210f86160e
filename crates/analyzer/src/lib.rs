//! Footprints, tags, collision risk and the dependency graph. Nothing here does I/O.

mod analysis;
mod index;

mod risk;
mod similar;

pub use analysis::{Analysis, Cycle, Dependency, Node};
pub use index::Index;

pub use risk::{FileHistory, History, lines_meet};
pub use similar::near_duplicate;
