//! An agent and its provider. It may fail, write bugs, or say that it is done when it has done nothing.

use prd_model::step::{Ask, Question, Writing};
use prd_model::{
    Answer, Clash, CommitId, Fault, Finding, Finished, Footprint, Outcome, Patch, Resolution, Review, Role, Usage,
    Written,
};

use crate::dice::{Dice, Mishap};
use crate::git::{Git, Kind, Tree};

pub struct Agent<'a> {
    pub git: &'a mut Git,
    pub dice: &'a mut Dice,
    pub ask: &'a Ask,
}

impl Agent<'_> {
    pub fn call(&mut self, now: u64, is_cancelled: bool) -> Outcome {
        let price = self.dice.roll(1..60) as f64 / 100.0;
        let cost = self.ask.limits.dollars.map(|most| most.min(price));
        let result = match self.fault(now) {
            _ if is_cancelled => Err(Fault::Interrupted),
            _ if cost.is_some_and(|cost| cost < price) => Err(Fault::Spent),
            Some(fault) => Err(fault),
            None => Ok(self.answer()),
        };
        let is_unfinished = matches!(result, Err(_) | Ok(Answer::Question(_) | Answer::GaveUp(_)));
        Outcome {
            draft: if is_unfinished { self.draft() } else { None },
            usage: Some(Usage { millis: 60_000, cost: cost.filter(|_| !is_cancelled), ..Usage::default() }),
            ..result.map(Finished::Answered).into()
        }
    }

    /// The edits, if any, of a write that is cut off.
    pub fn draft(&mut self) -> Option<CommitId> {
        let Question::Write { writing, draft } = &self.ask.question else { return None };
        self.dice.one_in(2).then(|| self.write(writing, draft.as_ref()))
    }

    fn fault(&mut self, now: u64) -> Option<Fault> {
        self.dice.strikes(Mishap::Provider).then(|| match self.dice.roll(0..16) {
            0..=6 => Fault::Failed("exited with 1".into()),
            7..=10 => Fault::Overloaded("529".into()),
            11 | 12 => Fault::Limited { message: "429".into(), resets_at: Some(now / 1000 + self.dice.roll(2..300)) },
            13 => Fault::TimedOut("it was silent for too long".into()),
            14 => Fault::Blocked("the agent left the card's branch".into()),
            _ => Fault::Refused("there is no credit".into()),
        })
    }

    fn answer(&mut self) -> Answer {
        let is_unhelpful = self.dice.strikes(Mishap::Unhelpful);
        let commit = &self.ask.commit;
        match &self.ask.question {
            _ if is_unhelpful && self.dice.one_in(3) => Answer::Question("Which one?".into()),
            _ if is_unhelpful && self.dice.one_in(4) => Answer::GaveUp("it is too hard".into()),
            Question::Plan(planning) => self.plan(planning.kept_tasks),
            Question::Write { writing, draft } => {
                let written = match is_unhelpful {
                    true => draft.as_ref().unwrap_or(commit).clone(),
                    false => self.write(writing, draft.as_ref()),
                };
                Answer::Written(self.report(commit.clone(), written, &writing.footing))
            }
            Question::Resolve { writing, clash, .. } => self.resolve(writing, clash, is_unhelpful),
            Question::Review(_) => {
                let passed = !self.dice.strikes(Mishap::Objection);
                let findings = if passed { Vec::new() } else { vec![Finding::important("It is wrong.")] };
                Answer::Reviewed(Review { passed, findings, settled: Vec::new(), message: None })
            }
            Question::Reword { .. } => Answer::Reworded(Some("Say it better".into())),
        }
    }

    fn plan(&mut self, kept: usize) -> Answer {
        let mut plan = String::new();
        for number in 1..self.dice.roll(2..6) {
            let order = if self.dice.one_in(3) { "" } else { "**Depends on:** none\n\n" };
            plan += &format!("### Task {number}: Do\n\n{order}**Files:**\n- Modify: `{}`\n\n", self.dice.file());
        }
        let plan = prd_sdd::revision::continued(self.ask.brief.plan.as_deref().unwrap_or_default(), kept, &plan);
        let tasks = prd_sdd::outline(&prd_sdd::plan::parse(&plan, &[], "/".as_ref()), &Default::default());
        let planned = tasks.iter().flat_map(|task| task.files.clone()).collect();
        Answer::Planned { plan, footprint: Footprint { planned, tasks, ..Footprint::default() } }
    }

    /// The files that it was told to change.
    fn files(&self, writing: &Writing) -> Vec<String> {
        let planned = writing.unit.task().and_then(|task| writing.planned_files.get(task.index()));
        planned.map_or(self.ask.brief.declared_files.clone(), |file| vec![file.clone()])
    }

    fn write(&mut self, writing: &Writing, draft: Option<&CommitId>) -> CommitId {
        let mut tree = self.git.tree(draft.unwrap_or(&self.ask.commit)).clone();
        if self.ask.role == Role::Fix {
            self.git.mend(&mut tree, Some(self.ask.brief.card));
        }
        let mut files = self.files(writing);
        if files.is_empty() || self.dice.strikes(Mishap::Conflict) {
            files.push(self.dice.file());
        }
        for file in files {
            let is_contested = self.git.collisions.is_some() || self.dice.one_in(2);
            self.add(&mut tree, file, if is_contested { Kind::Contested } else { Kind::Plain });
        }
        for (mishap, kind) in [(Mishap::Bug, Kind::Bug), (Mishap::Conflict, Kind::Fragile)] {
            if self.dice.strikes(mishap) {
                let file = self.dice.file();
                self.add(&mut tree, file, kind);
            }
        }
        self.git.commit(tree, &[&self.ask.commit])
    }

    fn add(&mut self, tree: &mut Tree, file: String, kind: Kind) {
        tree.insert(self.git.write(Some(self.ask.brief.card), file, kind));
    }

    fn resolve(&mut self, writing: &Writing, clash: &Clash, is_unhelpful: bool) -> Answer {
        let merge = self.git.merge(&Patch { from: clash.base.clone(), to: clash.ours.clone() }, &clash.theirs);
        let conflicted = self.git.scratch(merge.tree.clone(), &[&clash.ours]);
        let mut tree = merge.tree;
        merge.conflicts.into_iter().take(1).for_each(|file| self.add(&mut tree, file, Kind::Plain));
        let resolved = self.git.commit(tree, &[&clash.ours, &clash.theirs]);
        let resolution = match self.dice.roll(0..4) {
            _ if !is_unhelpful => Resolution::Accepted { holds: Vec::new() },
            0 => Resolution::Accepted { holds: vec!["it kept only one side".into()] },
            1 => Resolution::Untouched,
            2 => Resolution::MarkersLeft("markers are left".into()),
            _ => Resolution::OneSided("it kept only one side".into()),
        };
        let footing = clash.footing.as_ref().map_or(&writing.footing, |footing| &footing.commit);
        Answer::Resolved { written: self.report(conflicted, resolved, footing), resolution }
    }

    fn report(&self, from: CommitId, to: CommitId, footing: &CommitId) -> Written {
        Written {
            files: self.git.observe(&from, &to).files,
            observed: self.git.observe(footing, &to),
            patch: Patch { from, to },
            summary: String::new(),
            concerns: None,
        }
    }
}
