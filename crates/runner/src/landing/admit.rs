//! Decides for each queued card whether it joins the batch, and if not, what becomes of it.

use prd_backlog::text::{head, headline, some};
use prd_backlog::{ConflictKind, State, Unit};
use prd_git::Subject;

use super::{Entry, Queue, Result, hold};

impl Queue {
    /// Settles a card that is not to be tested now, or else merges it onto `onto`.
    pub(super) fn admit(&self, entry: &mut Entry, target: &str, tip: &str, onto: &str) -> Result<bool> {
        let (repo, id) = (self.repo(), entry.card.id);
        let base = entry.work.base.clone().unwrap_or_default();
        if let Some(commit) = repo.landed_at(tip, &base, &entry.head)? {
            let work = entry.work.clone();
            self.if_unchanged(entry, move |run| run.handler.landed(id, &commit, work, "was found"));
            return Ok(false);
        }
        if let State::Review { pull_request: Some(url), .. } = &entry.card.state {
            return self.follow_pull_request(entry, url, target, tip).map(|()| false);
        }
        // A parked card is looked at every few seconds, which must cost no commit and no test.
        if entry.card.state.needs_person() {
            if let Some(reason) = self.in_the_way(entry, target)? {
                self.park(entry, reason);
                return Ok(false);
            } else if onto == tip && !entry.card.spec.fixes_tests && self.site.known_failure(tip).is_some() {
                return Ok(false);
            }
        }
        if !repo.contains(tip, &base) {
            self.transplant(entry, &base, target, tip)?;
        }
        if let Some(undone) = entry.card.reverts
            && repo.changed_paths(entry.work.base.as_ref().unwrap_or(&base), &entry.head)?.is_empty()
        {
            self.block(entry, format!("its repair left no change, so it would not undo card {undone}"));
            return Ok(false);
        }
        let subject = Subject { card: id, head: entry.head.clone(), target: tip.to_owned() };
        let report = prd_git::conflicts(repo, &[subject], Some(id), true)?;
        let mut conflicted: Vec<String> =
            report.iter().filter(|c| c.kind == ConflictKind::Text).map(|c| c.path.clone()).collect();
        entry.work.report.retain(|conflict| conflict.repaired);
        entry.work.report.extend(report);
        if let Some(reason) = hold::reason(&self.site, &entry.card, &entry.work)? {
            let also = if conflicted.is_empty() {
                String::new()
            } else {
                format!("; it conflicts with {target} in {}", some(conflicted, 3))
            };
            self.move_to(entry, State::review(format!("{reason}{also}")), format!("is in review: {reason}{also}"));
            return Ok(false);
        }
        if conflicted.is_empty() {
            let merge = repo.merge(onto, &entry.head)?;
            if merge.clean {
                let message = format!(
                    "Merge card {id}: {}\n\n{}",
                    headline(&entry.card.spec.title, 200),
                    head(&entry.card.spec.body, 4000)
                );
                entry.merge = repo.commit_tree(&merge.tree, &[onto, &entry.head], message.trim_end())?;
                return Ok(true);
            } else if onto != tip {
                // It conflicts only with a card of this batch, which may yet fail.
                return Ok(false);
            }
            conflicted = merge.conflicts.into_iter().map(|(path, _)| path).collect();
        }
        self.repair(
            entry.clone(),
            Unit::Resolve(tip.to_owned()),
            tip,
            &format!("conflicts with {target} in {}", some(conflicted, 3)),
            None,
        );
        Ok(false)
    }

    /// The user has amended, rebased or reset commits that the card builds on. Merging would bring them back, so
    /// the card's own changes move onto the new tip, or else a person decides.
    fn transplant(&self, entry: &mut Entry, base: &str, target: &str, tip: &str) -> Result<()> {
        let (repo, branch, work) = (self.repo(), entry.work.branch.clone().unwrap_or_default(), &mut entry.work);
        let message = format!("{}\n\nCard: {}", headline(&entry.card.spec.title, 100), entry.card.id);
        let free = repo.checkout_of(&branch)?.is_none() && repo.tip(&branch).is_ok_and(|own| own == entry.head);
        let Some(commit) = repo.transplant(base, &entry.head, tip, &message)?.filter(|_| free) else {
            work.holds.push(format!("it builds on commits that {target} no longer has, and would bring them back"));
            return Ok(());
        };
        repo.save(entry.card.id, &entry.head)?;
        work.cleared = work.cleared.as_ref().and(Some(commit.clone()));
        (work.base, work.head, work.reviewed) = (Some(tip.to_owned()), Some(commit.clone()), Some(commit.clone()));
        let (id, state, work) = (entry.card.id, entry.card.state.clone(), work.clone());
        let event = format!("was moved onto the rewritten {target}");
        self.if_unchanged(entry, move |run| Ok(vec![run.handler.moved(id, state, Some(work), event)?]));
        repo.set_ref(&format!("refs/heads/{branch}"), &commit)?;
        entry.head = commit;
        Ok(())
    }
}
