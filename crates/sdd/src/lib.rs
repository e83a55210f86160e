//! One card from plan to reviewed branch.

pub mod plan;
