//! One card from plan to reviewed branch.
