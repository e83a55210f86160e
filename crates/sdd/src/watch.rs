//! Follows what an agent writes while it works.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use prd_git::Worktree;

use crate::{Ending, Job, ledger};

/// The watch on a worktree looks this soon after the agent acts, and ever more rarely while nothing changes.
const WATCH: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(8)];

impl Job<'_> {
    /// Keeps the card's observed footprint up to date until the call ends and drops its end of `actions`.
    pub(crate) fn watch(&self, worktree: &Worktree, actions: mpsc::Receiver<()>, follow_ledger: bool) {
        let (mut pause, mut cost, mut seen) = (WATCH[0], Duration::ZERO, self.work.head.clone());
        let mut due = Instant::now() + pause;
        loop {
            match actions.recv_timeout(due.saturating_duration_since(Instant::now())) {
                Err(RecvTimeoutError::Disconnected) => return,
                Ok(()) => due = due.min(Instant::now() + WATCH[0].max(cost * 50)),
                Err(RecvTimeoutError::Timeout) => {
                    let started = Instant::now();
                    // A look that fails, as when a file vanishes under it, is made good by the next.
                    let snapshot = worktree.snapshot().ok();
                    pause = if snapshot == seen { (pause * 2).min(WATCH[1]) } else { WATCH[0] };
                    if let (Some(base), Some(commit), true) = (&self.work.base, &snapshot, snapshot != seen) {
                        _ = self.observe(base, commit);
                    }
                    if follow_ledger && let Some(ledger) = ledger::read(worktree, self.card.id) {
                        self.host.progress(
                            ledger::completed(&ledger),
                            self.parsed_plan().map_or(0, |plan| plan.tasks.len()),
                        );
                    }
                    (seen, cost) = (snapshot, started.elapsed());
                    due = Instant::now() + pause.max(cost * 50);
                }
            }
        }
    }

    pub(crate) fn observe(&self, base: &str, commit: &str) -> Result<(), Ending> {
        self.host.observed(self.repo().changed_paths(base, commit)?, self.repo().changed_lines(base, commit)?);
        Ok(())
    }
}
