//! Cards, their state machine and their store.

pub mod foreign;
