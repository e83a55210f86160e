//! The live board, and the pages that it shares with the command line.

mod app;
pub mod diff;
mod draw;
mod keys;
mod load;
pub mod page;
mod screen;
mod terminal;
mod theme;

pub use app::{App, Effect, Loaded, Sheet, Tab, View, Want};
pub use draw::draw;
pub use screen::restore;
pub use terminal::board;
