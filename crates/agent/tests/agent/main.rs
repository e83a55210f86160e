//! The crate's public API, against real processes.

mod claude;
mod confined;
mod fixture;
mod real;
mod sandboxed;
mod streams;
mod supervised;
