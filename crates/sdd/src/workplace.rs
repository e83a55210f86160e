//! Moves a card into a worktree and out again. Whatever is not on its branch is saved under a ref first.

use prd_backlog::{CardId, Stage, Step, Unit, Work};
use prd_git::{Owner, Repo, Worktree};

use crate::{Ending, Job, ledger};

type Result<T> = std::result::Result<T, prd_git::Error>;

/// The card's work so far as one commit, uncommitted edits included. Nothing is disturbed.
pub fn current_work(repo: &Repo, worktree: Option<&Worktree>, work: &Work) -> Option<String> {
    let tip = repo.tip(work.branch.as_ref()?).ok()?;
    match worktree.filter(|worktree| worktree.branch() == work.branch && !worktree.is_merging()) {
        Some(worktree) => worktree.snapshot().ok().or(Some(tip)),
        None if merging(repo, work, &tip).is_some() => Some(tip),
        None => interrupted(repo, work, &tip).or(Some(tip)),
    }
}

/// The snapshot of an interrupted step, if it still fits the branch.
fn interrupted(repo: &Repo, work: &Work, tip: &str) -> Option<String> {
    repo.resolve(work.interrupted.as_ref()?).filter(|snapshot| repo.contains(snapshot, tip))
}

/// The commit of the target whose merge is under way and not yet committed.
pub(crate) fn merging<'a>(repo: &Repo, work: &'a Work, tip: &str) -> Option<&'a str> {
    match &work.stage {
        Some(Stage { unit: Unit::Resolve(commit), base, .. }) if !base.is_empty() && !repo.contains(tip, commit) => {
            Some(commit)
        }
        _ => None,
    }
}

/// Saves the worktree's edits and stray commits, if the branch or the target does not hold them. Returns the ref.
pub fn save_worktree(repo: &Repo, worktree: &Worktree, card: CardId) -> Result<Option<String>> {
    let snapshot = worktree.snapshot()?;
    let on_branch = worktree.branch().is_some() && snapshot == worktree.head()?;
    // A worktree that no card has any longer may still stand at a commit that its last card has saved.
    let kept = on_branch
        || repo.is_on_a_branch(&snapshot)?
        || (worktree.owner().card().is_none() && repo.is_saved(&snapshot)?);
    if kept { Ok(None) } else { repo.save(card, &snapshot).map(Some) }
}

fn restore(repo: &Repo, worktree: &Worktree, card: CardId, work: &Work, tip: &str) -> Result<bool> {
    if let Some(commit) = merging(repo, work, tip) {
        worktree.start_merge(commit)?;
    }
    let snapshot = interrupted(repo, work, tip);
    snapshot.as_ref().map(|snapshot| worktree.restore(snapshot)).transpose()?;
    ledger::lay_out(worktree, card, work)?;
    Ok(snapshot.is_some())
}

/// A worktree in which a person can take a card over. It stays the card's until `prd clean`.
pub fn open_worktree(repo: &Repo, card: CardId, work: &Work, branch: &str) -> Result<Worktree> {
    let tip = repo.tip(branch)?;
    let (mut worktree, own) = repo.take_worktree(Owner::Person(card))?;
    if own && worktree.branch().as_deref() == Some(branch) {
        return Ok(worktree);
    }
    if own {
        save_worktree(repo, &worktree, card)?;
        worktree.discard()?;
    }
    worktree.switch(Some(branch), &tip)?;
    worktree.copy_included()?;
    restore(repo, &worktree, card, work, &tip)?;
    Ok(worktree)
}

type Outcome = std::result::Result<Ending, Ending>;

impl Job<'_> {
    pub(crate) fn in_worktree(&mut self, act: fn(&mut Self, &mut Worktree) -> Outcome) -> Outcome {
        let (mut worktree, own) = self.repo().take_worktree(Owner::Card(self.card.id))?;
        if own {
            worktree.clear_locks();
            self.put_aside(&worktree)?;
            self.save(None)?;
            worktree.discard()?;
            // A crash kept a reviewer's commit from being undone.
            let reviewing = self.work.stage.as_ref().is_some_and(|stage| stage.step == Step::Review);
            if let (Some(head), true, Owner::Card(id)) = (&self.work.head, reviewing, worktree.owner())
                && *head != worktree.head()?
            {
                self.repo().save(id, &worktree.head()?)?;
                worktree.switch(self.work.branch.as_deref(), head)?;
            }
        }
        let ending = self.enter(&mut worktree).and_then(|()| act(self, &mut worktree));
        let reviewed = ending == Ok(Ending::Reviewed);
        if !reviewed {
            self.put_aside(&worktree)?;
            self.save(None)?;
        }
        // A person's worktree stays as it is, for them to go on in.
        if !matches!(worktree.owner(), Owner::Person(_)) {
            worktree.release()?;
        }
        ending
    }

    fn put_aside(&mut self, worktree: &Worktree) -> Result<()> {
        let saved = save_worktree(self.repo(), worktree, self.card.id)?;
        if self.work.branch.is_none() || worktree.branch() != self.work.branch {
            return Ok(());
        }
        // At any other step, edits can only be the litter of a test or a reviewer.
        let writes = |stage: &Stage| !stage.base.is_empty() && matches!(stage.step, Step::Write | Step::Commit);
        let writing = self.work.stage.as_ref().is_some_and(writes);
        // While an earlier snapshot is on record it has not been put back in full, and is the one to go on from.
        if matches!(worktree.owner(), Owner::Person(_)) || (writing && self.work.interrupted.is_none()) {
            self.work.interrupted = saved;
        }
        if writing && matches!(worktree.owner(), Owner::Card(_)) {
            self.work.left_at = Some(worktree.head()?);
        }
        self.work.ledger = ledger::read(worktree, self.card.id).unwrap_or_else(|| self.work.ledger.clone());
        Ok(())
    }

    fn enter(&mut self, worktree: &mut Worktree) -> std::result::Result<(), Ending> {
        let (repo, id) = (&self.site.repo, self.card.id);
        let existing = self.work.branch.as_ref().and_then(|branch| repo.tip(branch).ok());
        if let Some(branch) = self.work.branch.as_ref().filter(|_| existing.is_some())
            && let Some(other) = repo.checkout_of(branch)?.filter(|path| path != worktree.path())
        {
            return Err(Ending::blocked(format!("its branch {branch} is checked out in {}", other.display())));
        }
        // The record may come from another clone, whose commits are not here.
        let last = existing.or(self.work.head.clone().filter(|head| repo.tree_of(head).is_ok()));
        let untouched = self.work.stage.is_none() && self.work.tasks.is_empty() && self.work.interrupted.is_none();
        let begun = last.filter(|tip| !(untouched && self.work.base.as_ref() == Some(tip)));
        let branch = self.work.branch.clone().unwrap_or_else(|| repo.free_branch(id.0, &self.card.spec.title));
        let tip = match begun.clone() {
            Some(tip) => tip,
            None => {
                let tip = repo.tip(self.target())?;
                worktree.switch(None, &tip)?;
                self.check_target(worktree)?;
                (self.work.tasks, self.work.stage, self.work.reviewed) = (Vec::new(), None, None);
                (self.work.base, self.work.head, self.work.target) =
                    (Some(tip.clone()), Some(tip.clone()), Some(self.target().to_owned()));
                tip
            }
        };
        // The name is recorded first, so that a crash cannot leave a branch which no card knows of.
        if self.work.branch.replace(branch.clone()).is_none() {
            self.save(None)?;
        }
        if begun.is_some() { worktree.switch(Some(&branch), &tip) } else { worktree.attach(&branch) }?;
        if let Some(output) = self
            .site
            .prepare(worktree, Some(id), self.cancel)?
            .filter(|_| begun.is_none() && !self.card.spec.fixes_tests)
        {
            return Err(Ending::TargetFails { tip, output });
        }
        let edited = restore(&self.site.repo, worktree, id, &self.work, &tip)?;
        let restored = self.work.interrupted.take().is_some();

        // What a person did here meanwhile goes through the gates like any other work.
        let moved = self.work.left_at.take().or(self.work.head.clone()) != Some(tip.clone());
        let by_hand = moved || (edited && matches!(worktree.owner(), Owner::Person(_)));
        match &mut self.work.stage {
            Some(stage) if by_hand && !stage.base.is_empty() && (stage.step != Step::Write || stage.round > 0) => {
                (stage.step, stage.overruled) = (Step::Commit, false);
            }
            None if by_hand => {
                let base = self.work.head.clone().unwrap_or(tip);
                let unit = if self.work.reviewed.take().is_some() { Unit::Final } else { return self.adopt(worktree) };
                self.work.stage = Some(Stage { unit, step: Step::Commit, base, ..Stage::default() });
            }
            _ => {}
        }
        if restored { self.save(None) } else { Ok(()) }
    }

    /// Between two tasks, edits by hand become a commit that the final review covers.
    fn adopt(&mut self, worktree: &Worktree) -> std::result::Result<(), Ending> {
        match self.commit(worktree, &format!("Changes by hand to card {}", self.card.id))? {
            Some(rejected) => Err(Ending::blocked(rejected)),
            None => Ok(()),
        }
    }
}
