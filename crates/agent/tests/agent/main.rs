//! The crate's public API, against real processes.

mod confined;
mod fixture;
mod supervised;
