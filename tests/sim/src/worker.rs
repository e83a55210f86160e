//! Carries out steps on the model of git, as `prd_worker` does on the real one.

use prd_model::step::{Candidate, Check, Lay, Laying};
use prd_model::{
    Advanced, BranchName, CardId, CommitId, Fault, Finished, Fit, Footing, GateName, GateResult, Laid, Outcome, Patch,
    Stacked, Step, StepKind, Tested, Verdict,
};

use crate::agent::Agent;
use crate::dice::{Dice, Mishap};
use crate::git::Git;

const IN_THE_WAY: &str = "an edit of yours is in the way";

pub struct Worker<'a> {
    pub git: &'a mut Git,
    pub dice: &'a mut Dice,
    /// The wall clock.
    pub now: u64,
    /// The person has uncommitted edits that keep the target from moving.
    pub is_obstructed: bool,
}

impl Worker<'_> {
    pub fn carry_out(&mut self, step: &Step, is_cancelled: bool) -> Outcome {
        if let StepKind::Ask(ask) = &step.kind {
            return Agent { git: self.git, dice: self.dice, ask }.call(self.now, is_cancelled);
        } else if is_cancelled && step.kind.runs_tests() {
            return Err(Fault::Interrupted).into();
        } else if self.dice.strikes(Mishap::FailedStep) && self.dice.one_in(3) {
            let faults =
                [Fault::Failed("git failed".into()), Fault::Overloaded("no memory".into()), Fault::Interrupted];
            return Err(self.dice.pick(&faults).expect("there are some")).into();
        }
        self.finish(step).into()
    }

    fn finish(&mut self, step: &Step) -> Result<Finished, Fault> {
        Ok(match &step.kind {
            StepKind::Test { commit, base } => Finished::Tested(self.test(commit, base.as_ref())?),
            StepKind::Check(check) => Finished::Checked(vec![self.check(check)?]),
            StepKind::Prove { .. } => Finished::Checked(vec![GateResult::new(GateName::RedGreen, Verdict::Passed, "")]),
            StepKind::Commit { .. } | StepKind::Word { .. } if self.dice.strikes(Mishap::Objection) => {
                Finished::Rejected("the hook says no".into())
            }
            StepKind::Commit { patch, footing } => {
                Finished::Committed { commit: patch.to.clone(), observed: self.git.observe(footing, &patch.to) }
            }
            StepKind::Word { message, .. } => Finished::Worded(message.clone()),
            StepKind::Merge { patch, head, footing } => {
                let merge = self.git.merge(patch, head);
                let commit = merge.conflicts.is_empty().then(|| self.git.commit(merge.tree, &[head, &patch.to]));
                Finished::Merged(commit.map(|commit| (commit.clone(), self.git.observe(footing, &commit))))
            }
            StepKind::Lay(lay) => Finished::Laid(self.lay(step.card.unwrap_or_default(), lay)),
            StepKind::Collect { head, footing, .. } => self.collect(step.card.unwrap_or_default(), head, footing),
            StepKind::Stack { tip, cards, .. } => Finished::Stacked(self.stack(tip, cards)),
            StepKind::Advance { patch, cards, .. } => Finished::Advanced(self.advance(patch, cards.len())),
            kind => unreachable!("no scenario calls for {kind:?}"),
        })
    }

    /// A flaky suite may fail a good commit, even twice in a row. It never passes a bad one.
    fn test(&mut self, commit: &CommitId, base: Option<&CommitId>) -> Result<Tested, Fault> {
        let output = "1 test failed".to_owned();
        if self.git.passes(self.git.tree(commit)) {
            if !self.dice.strikes(Mishap::Flake) {
                return Ok(Tested::Passed);
            } else if !self.dice.one_in(3) {
                return Ok(Tested::Flaked(output));
            }
        }
        match base.filter(|base| !self.git.passes(self.git.tree(base))) {
            Some(base) => Err(Fault::BaseFails { commit: base.clone(), output }),
            None => Ok(Tested::Failed(output)),
        }
    }

    fn check(&mut self, check: &Check) -> Result<GateResult, Fault> {
        let Patch { from, to } = &check.card;
        if self.git.tree(from) == self.git.tree(to) && !check.may_be_empty {
            return Ok(GateResult::new(GateName::Changes, Verdict::Failed, "no file has changed"));
        }
        Ok(match self.test(to, Some(from).filter(|_| !check.mends_footing))? {
            Tested::Passed => GateResult::new(GateName::Tests, Verdict::Passed, ""),
            Tested::Flaked(output) => GateResult::new(GateName::Tests, Verdict::Warned, output),
            Tested::Failed(output) => GateResult::new(GateName::Tests, Verdict::Failed, output),
        })
    }

    fn lay(&mut self, card: CardId, lay: &Lay) -> Laid {
        let mut commit = lay.tip.clone();
        for layer in &lay.layers {
            if layer.base == commit {
                commit = layer.head.clone();
                continue;
            }
            let merge = self.git.merge(&Patch { from: layer.base.clone(), to: layer.head.clone() }, &commit);
            if !merge.conflicts.is_empty() {
                return Laid::LayerConflicts(layer.card);
            }
            commit = self.git.scratch(merge.tree, &[&commit, &layer.head]);
        }
        let footing = Footing { commit, tip: lay.tip.clone(), layers: lay.layers.clone() };
        let Laying::Again(own) = &lay.card else {
            return Laid::First { footing, branch: BranchName::new(format!("prd/{card}")) };
        };
        let merge = self.git.merge(own, &footing.commit);
        let head = if own.from == footing.commit {
            own.to.clone()
        } else if own.from == own.to {
            footing.commit.clone()
        } else if merge.conflicts.is_empty() {
            self.git.commit(merge.tree, &[&own.to, &footing.commit])
        } else {
            return Laid::CardConflicts { footing };
        };
        Laid::Merged { observed: self.git.observe(&footing.commit, &head), footing, head }
    }

    fn collect(&mut self, card: CardId, head: &CommitId, footing: &CommitId) -> Finished {
        let Some(patch) = self.git.uncollected(card, head).cloned() else { return Finished::Untouched };
        let head = match patch.from == *head {
            true => patch.to,
            false => self.git.commit(self.git.merge(&patch, head).tree, &[head, &patch.to]),
        };
        Finished::Collected { observed: self.git.observe(footing, &head), head, footing: None }
    }

    fn stack(&mut self, tip: &CommitId, candidates: &[Candidate]) -> Vec<Stacked> {
        let mut top = tip.clone();
        let mut stacked = Vec::new();
        let mut results = Vec::new();
        for candidate in candidates {
            let fit = self.fit(candidate, tip, &top, &stacked);
            if let Fit::Stacked(commit) = &fit {
                top = commit.clone();
                stacked.push(candidate.card);
            }
            results.push(Stacked { fit, report: Vec::new() });
        }
        results
    }

    fn fit(&mut self, candidate: &Candidate, tip: &CommitId, top: &CommitId, stacked: &[CardId]) -> Fit {
        let Candidate { patch, message, after, parked, .. } = candidate;
        if let Some(commit) = self.git.landed_at(tip, patch) {
            return Fit::Found(commit);
        } else if *parked && self.is_obstructed {
            return Fit::InTheWay(IN_THE_WAY.into());
        } else if message.is_none() {
            return if after.is_empty() { self.compare(patch, tip) } else { Fit::Clean };
        } else if !after.iter().all(|card| stacked.contains(card)) {
            return Fit::Later;
        }
        match self.compare(patch, top) {
            Fit::Clean => Fit::Stacked(self.git.commit(self.git.merge(patch, top).tree, &[top])),
            fit if top == tip => fit,
            _ => match self.compare(patch, tip) {
                fit @ Fit::Conflicts(_) if after.is_empty() => fit,
                _ => Fit::Later,
            },
        }
    }

    fn compare(&self, patch: &Patch, onto: &CommitId) -> Fit {
        let merge = self.git.merge(patch, onto);
        if !merge.conflicts.is_empty() {
            Fit::Conflicts(merge.conflicts)
        } else if merge.tree == *self.git.tree(onto) {
            Fit::Empty
        } else {
            Fit::Clean
        }
    }

    fn advance(&mut self, patch: &Patch, cards: usize) -> Advanced {
        if *self.git.tip() != patch.from {
            return Advanced::BaseMoved;
        } else if self.is_obstructed {
            return Advanced::Refused(vec![Some(IN_THE_WAY.into()); cards]);
        }
        let commits = self.git.between(patch);
        self.git.target.extend(commits);
        Advanced::Moved
    }
}
