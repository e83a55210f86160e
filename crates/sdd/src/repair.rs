//! What is particular to a repair: taking in the target, and judging a resolver's work.

use prd_backlog::text::some;
use prd_backlog::{Finding, Step, Unit, Verdict};
use prd_git::{Worktree, dropped_work};

use crate::{Ending, Job, Tested};

impl Job<'_> {
    /// Merges the target as it is now, which may be newer than the one that asked for the repair.
    pub(crate) fn begin_repair(&mut self, worktree: &mut Worktree) -> Result<Option<String>, Ending> {
        let tip = self.repo().tip(self.target())?;
        let clean = self.take_in(worktree, &tip)?;
        let resolving = matches!(self.stage().unit, Unit::Resolve(_));
        let stage = self.stage_mut();
        stage.base = worktree.head()?;
        if !clean {
            (stage.unit, stage.findings) = (Unit::Resolve(tip.clone()), Vec::new());
            worktree.start_merge(&tip)?;
        } else if resolving {
            return self.end_repair(worktree);
        }
        Ok(None)
    }

    /// Whether the merge that was to be fixed passes after all, as when the fault lay outside the repository.
    pub(crate) fn is_needless_fix(&self, worktree: &Worktree) -> Result<bool, Ending> {
        let untouched = matches!(self.stage().unit, Unit::Fix(_)) && self.stage().base == worktree.snapshot()?;
        Ok(untouched && !matches!(self.site.test_commit(&self.stage().base, self.cancel)?, Tested::Failed(_)))
    }

    /// The branch has gained only a clean merge of the target, which needs no review.
    pub(crate) fn end_repair(&mut self, worktree: &Worktree) -> Result<Option<String>, Ending> {
        (self.work.stage, self.work.reviewed) = (None, self.work.reviewed.as_ref().and(Some(worktree.head()?)));
        Ok(Some("needs no repair after all".into()))
    }

    /// Judges a resolution before it is committed. A finding sends it back to the resolver, who finds the markers again.
    pub(crate) fn check_resolution(&mut self, worktree: &Worktree) -> Result<Option<Finding>, Ending> {
        let (base, head) = (self.stage().base.clone(), worktree.head()?);
        let Unit::Resolve(tip) = self.stage().unit.clone() else { return Ok(None) };
        if self.work.head.as_ref().is_some_and(|judged| self.repo().contains(judged, &tip)) {
            return Ok(None);
        }
        let (repo, resolved) = (&self.site.repo, worktree.snapshot()?);
        let merge = repo.merge(&base, &tip)?;
        let (mut marked, mut dropped, mut whole) = (Vec::new(), Vec::new(), Vec::new());
        for (path, _) in &merge.conflicts {
            let text = repo.text_at(&resolved, path)?;
            let markers =
                |text: &str| text.lines().filter(|l| l.starts_with("<<<<<<< ") || l.starts_with(">>>>>>> ")).count();
            if markers(&text) > markers(&repo.text_at(&base, path)?).max(markers(&repo.text_at(&tip, path)?)) {
                marked.push(path);
                continue;
            }
            match dropped_work(&repo.text_at(&merge.tree, path)?, &base, &text) {
                Some(lines) => dropped.extend(lines.iter().map(|line| format!("{path}:{line}"))),
                None => whole.push(path),
            }
        }
        let abandoned = !worktree.is_merging() && !repo.contains(&head, &tip);
        if abandoned || (!marked.is_empty() && marked.len() == merge.conflicts.len()) {
            self.restart_merge(worktree, &tip, &resolved, "The conflicts are still there.")?;
            return Err(Ending::blocked("the resolver left the conflicts as they were"));
        }
        let problem = if !marked.is_empty() {
            format!("Conflict markers were left in {}.", some(marked, 10))
        } else if !dropped.is_empty() && !self.stage().warned {
            self.stage_mut().warned = true;
            format!("The resolution kept only one side at {}, which drops the other's work.", some(dropped, 10))
        } else {
            self.accept_resolution(&dropped, &whole);
            return Ok(None);
        };
        self.restart_merge(worktree, &tip, &resolved, &problem)?;
        Ok(Some(Finding::important(problem)))
    }

    /// Where only one side was kept, the reviewer is told, and the card is held for a person.
    fn accept_resolution(&mut self, dropped: &[String], whole: &[&String]) {
        let mut holds = Vec::new();
        if !dropped.is_empty() {
            holds.push(format!("the resolver kept only one side at {}", some(dropped, 5)));
        }
        if !whole.is_empty() {
            holds.push(format!("the resolver had to choose one side for {}", some(whole, 5)));
        }
        self.record("resolution", if holds.is_empty() { Verdict::Passed } else { Verdict::Warned }, &holds.join("\n"));
        self.stage_mut().concerns.extend(holds.clone());
        self.work.holds.extend(holds);
    }

    /// Saves a resolution that failed, and puts the conflict back.
    fn restart_merge(&mut self, worktree: &Worktree, tip: &str, resolved: &str, fault: &str) -> Result<(), Ending> {
        self.record("resolution", Verdict::Failed, fault);
        self.repo().save(self.card.id, resolved)?;
        worktree.discard()?;
        worktree.switch(self.work.branch.as_deref(), &self.stage().base)?;
        worktree.start_merge(tip)?;
        self.stage_mut().step = Step::Write;
        Ok(())
    }
}
