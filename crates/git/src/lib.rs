//! History, worktrees, merges and conflict reports.
