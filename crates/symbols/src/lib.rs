//! Clashes between definitions and uses in changes that merge cleanly.
