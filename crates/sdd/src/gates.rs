//! The checks that `prd` itself makes on a commit. A failure cannot be overruled; a warning goes to the reviewer.

use prd_analyzer::{Node, Pattern};
use prd_backlog::text::{headline, some};
use prd_backlog::{Finding, Unit, Verdict};
use prd_git::Worktree;

use crate::config::{OnFailure, Rule};
use crate::{Ending, Job, Tested};

impl Job<'_> {
    /// The project's rules that the card's tags or files trigger, with their names.
    pub(crate) fn rules(&self, changed: &[String]) -> Vec<(String, Rule)> {
        let mut card = self.card.clone();
        card.footprint.observed = changed.to_vec();
        let node = Node::new(&card, &self.site.config.tags);
        let applies = |rule: &Rule| {
            let mut tags =
                rule.tags.iter().map(|tag| Pattern::literal(tag.to_lowercase().rsplit(':').next().unwrap_or(tag)));
            (rule.tags.is_empty() && rule.paths.is_empty())
                || tags.any(|tag| node.changes.iter().chain(&node.needs).any(|area| area.overlaps(&tag)))
                || rule.paths.iter().any(|path| node.files.iter().any(|file| file.overlaps(path)))
        };
        let name = |(number, rule): (usize, &Rule)| {
            (format!("rule {}", rule.name.clone().unwrap_or(number.to_string())), rule.clone())
        };
        (1..).zip(&self.site.config.rules).filter(|(_, rule)| applies(rule)).map(name).collect()
    }

    pub(crate) fn changed_so_far(&self) -> Result<Vec<String>, Ending> {
        let (Some(base), Some(head)) = (&self.work.base, &self.work.head) else { return Ok(Vec::new()) };
        Ok(self.repo().changed_paths(base, head)?)
    }

    pub(crate) fn warn(&mut self, gate: &str, verdict: Verdict, concern: String) {
        self.record(gate, verdict, &concern);
        if !self.stage().concerns.contains(&concern) {
            self.stage_mut().concerns.push(concern);
        }
    }

    fn fail(&mut self, gate: &str, evidence: String) -> Finding {
        self.record(gate, Verdict::Failed, &evidence);
        Finding::important(evidence)
    }

    /// Runs every gate on the branch's tip, and returns what must be mended.
    pub(crate) fn check(&mut self, worktree: &mut Worktree) -> Result<Vec<Finding>, Ending> {
        let nested = worktree.nested_work()?;
        if !nested.is_empty() {
            let (nested, path) = (some(nested, 5), worktree.path().display());
            return Err(Ending::blocked(format!(
                "there is work inside the submodule or repository {nested}, which cannot land; it stays in {path}"
            )));
        }
        let changed = self.changed_so_far()?;
        let is_task = matches!(self.stage().unit, Unit::Task(_)) && self.work.plan.is_some();
        if changed.is_empty() && !is_task && !self.is_repair() {
            let finding = self.fail("changes", "The card has changed no file, so the requirement is not built.".into());
            if std::mem::replace(&mut self.stage_mut().warned, true) {
                self.stage_mut().step = prd_backlog::Step::Write;
                return Err(Ending::blocked("the agent says that it is done, but has changed nothing"));
            }
            return Ok(vec![finding]);
        }
        if is_task && self.stage().base == worktree.head()? {
            self.warn(
                "changes",
                Verdict::Warned,
                "This task changed no file. That is right only if it asks for none.".into(),
            );
        }
        let mut findings = self.check_rules(worktree, &changed)?;
        let config = &self.site.config;
        let Some(command) = config.quick_test.as_ref().filter(|_| is_task).or(config.test.as_ref()) else {
            self.warn("tests", Verdict::NotProven, "The project has no test command, so nothing was run.".into());
            return Ok(findings);
        };
        match self.site.test(command, worktree, Some(self.card.id), self.cancel)? {
            Tested::Passed => self.record("tests", Verdict::Passed, command),
            Tested::Failed(output) => findings.push(self.fail("tests", output)),
            Tested::Flaked(output) => self.warn(
                "tests",
                Verdict::Warned,
                format!("The tests are flaky: they passed only when run again. {output}"),
            ),
        }
        if findings.is_empty()
            && self.stage().base != worktree.head()?
            && !matches!(self.stage().unit, Unit::Resolve(_))
        {
            self.check_red(worktree, command)?;
        }
        Ok(findings)
    }

    fn check_rules(&mut self, worktree: &mut Worktree, changed: &[String]) -> Result<Vec<Finding>, Ending> {
        let mut findings = Vec::new();
        for (name, rule) in
            self.rules(changed).into_iter().filter(|(_, rule)| rule.check.is_some() || !rule.protect.is_empty())
        {
            let protected: Vec<_> = changed.iter().filter(|path| rule.protect.iter().any(|p| p.covers(path))).collect();
            let mut failure =
                (!protected.is_empty()).then(|| format!("The card may not change {}. Undo that.", some(protected, 10)));
            if let (None, Some(check)) = (&failure, &rule.check) {
                self.site.prepare(worktree, Some(self.card.id), self.cancel)?;
                let ran = self.site.run_tests(check, &self.site.place(worktree, Some(self.card.id)), self.cancel)?;
                worktree.discard()?;
                failure = (!ran.passed()).then(|| format!("`{}` failed\n{}", headline(check, 200), ran.tail));
            }
            match (failure, rule.on_failure) {
                (None, _) => self.record(&name, Verdict::Passed, rule.check.as_deref().unwrap_or_default()),
                (Some(failure), OnFailure::Block) => findings.push(self.fail(&name, failure)),
                (Some(failure), OnFailure::Warn) => self.warn(&name, Verdict::Warned, failure),
            }
        }
        Ok(findings)
    }
}
