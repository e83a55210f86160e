//! Cards, their state machine and their store.
