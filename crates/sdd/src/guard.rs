//! Checks after each call that the agent kept to its role, and saves whatever has to be undone.

use prd_backlog::Role;
use prd_backlog::text::short;
use prd_git::Worktree;

use crate::{Ending, Job};

impl Job<'_> {
    pub(crate) fn reflog_action(&self) -> String {
        format!("agent of card {}.", self.card.id)
    }

    /// The user and the landing queue move the target too, so the reflog must say that it was the agent.
    pub(crate) fn check_target_unmoved(&mut self, worktree: &Worktree, before: &str) -> Result<(), Ending> {
        let (repo, target) = (&self.site.repo, self.target().to_owned());
        let now = repo.tip(&target).unwrap_or_default();
        if now == before {
            return Ok(());
        }
        let head = worktree.head()?;
        let holds_own = repo.contains(&now, &head) && !repo.contains(before, &head);
        let blamed = now.is_empty()
            || repo
                .moved_by(&target, before, &self.reflog_action())?
                .unwrap_or(holds_own || !repo.contains(&now, before));
        if blamed {
            self.work.moved_target = true;
            let saved = repo.save(self.card.id, before)?;
            let (id, to) = (self.card.id, if now.is_empty() { "nothing" } else { short(&now) });
            let reason = format!(
                "the agent of card {id} moved {target} from {} to {to}; the old tip is kept as {saved}",
                short(before)
            );
            return Err(Ending::Halt { reason, blames: true });
        }
        Ok(())
    }

    /// A planner or reviewer may change nothing. What it did change is saved, and undone.
    pub(crate) fn undo_changes(&mut self, worktree: &Worktree, role: Role, head: &str) -> Result<(), Ending> {
        let branch = self.work.branch.clone().filter(|_| role != Role::Plan);
        if worktree.has_edits()? || worktree.head()? != head || worktree.branch() != branch {
            let saved = self.repo().save(self.card.id, &worktree.snapshot()?)?;
            worktree.discard()?;
            worktree.switch(branch.as_deref(), head)?;
            self.save(Some(format!("the {role} call changed the worktree; that was undone, and is kept as {saved}")))?;
        }
        Ok(())
    }

    pub(crate) fn check_branch(&mut self, worktree: &Worktree, before: &str) -> Result<(), Ending> {
        if worktree.branch() != self.work.branch {
            let saved = self.repo().save(self.card.id, &worktree.snapshot()?)?;
            return Err(Ending::blocked(format!("the agent left the card's branch; its work is kept as {saved}")));
        }
        // Commits that were judged stay on the branch. What the agent made of them becomes a change on top.
        if !self.repo().contains(&worktree.head()?, before) {
            let snapshot = worktree.snapshot()?;
            self.repo().save(self.card.id, &snapshot)?;
            worktree.switch(self.work.branch.as_deref(), before)?;
            worktree.restore(&snapshot)?;
        }
        Ok(())
    }
}
