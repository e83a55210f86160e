//! Puts each role's prompt together. A prompt is complete in itself, and holds only what its role needs.

use std::fmt::Write;

use prd_backlog::text::{head, short};
use prd_backlog::{Finding, Role, Unit};
use prd_git::Worktree;

use crate::stage::FRESH_ROUND;
use crate::{Ending, Job, ledger};

/// A longer diff is handed over as a file.
const DIFF: usize = 120 << 10;
const REPLY: &str = include_str!("prompts/reply.md");

struct Prompt(String);

impl Prompt {
    /// Adds material between tags, which set it apart from the instructions. Empty material is left out.
    fn add(&mut self, tag: &str, text: &str) -> &mut Self {
        if !text.trim().is_empty() {
            let text = text.trim_end().replace(&format!("</{tag}>"), &format!("<\\/{tag}>"));
            _ = write!(self.0, "\n<{tag}>\n{text}\n</{tag}>\n");
        }
        self
    }

    fn list<T: std::fmt::Display>(&mut self, tag: &str, items: impl IntoIterator<Item = T>) -> &mut Self {
        self.add(tag, &items.into_iter().map(|item| format!("- {item}\n")).collect::<String>())
    }

    fn say(&mut self, instructions: &str) -> &mut Self {
        _ = write!(self.0, "\n{instructions}");
        self
    }
}

impl Job<'_> {
    fn prompt(&self, instructions: &str, changed: &[String]) -> Prompt {
        let (spec, mut prompt) = (&self.card.spec, Prompt(instructions.to_owned()));
        prompt.add("requirement", &format!("Card {}: {}\n\n{}", self.card.id, spec.title, spec.body));
        prompt.list("answers_and_comments_from_the_user", &self.card.notes);
        let rules = self.rules(changed);
        prompt.list("project_rules", rules.iter().filter_map(|(_, rule)| rule.guidance.as_ref()));
        prompt.list(
            "paths_that_must_not_change",
            rules.iter().flat_map(|(_, rule)| &rule.protect).map(|path| path.as_str()),
        );
        prompt
    }

    pub(crate) fn plan_prompt(&self) -> String {
        let mut prompt = self.prompt(include_str!("prompts/plan.md"), &[]);
        prompt.list("files_that_the_user_expects_to_change", &self.card.spec.files);
        prompt.add("test_command", self.site.config.test.as_deref().unwrap_or_default());
        prompt.add("earlier_plan_to_revise", self.work.plan.as_deref().unwrap_or_default());
        prompt.0
    }

    /// The task at hand, or for work on the whole branch the plan's outline.
    fn add_task(&self, prompt: &mut Prompt) {
        let Some(plan) = self.parsed_plan() else { return };
        let outline = (1..).zip(&plan.tasks).map(|(number, task)| format!("{number}. {}", task.title));
        let path = ledger::plan_path(self.card.id);
        prompt.add(
            "plan_outline",
            &format!("{}\n\nThe whole plan is in {path}.", outline.collect::<Vec<_>>().join("\n")),
        );
        prompt.add("plan_preamble", &plan.preamble);
        if !plan.preamble.contains(&plan.constraints) {
            prompt.add("global_constraints", &plan.constraints);
        }
        if let Unit::Task(number) = self.stage().unit {
            prompt.add(
                "task",
                &format!("This is task {number} of {}.\n\n{}", plan.tasks.len(), plan.tasks[number - 1].text),
            );
        }
    }

    pub(crate) fn write_prompt(&self, role: Role) -> Result<String, Ending> {
        let (stage, repo) = (self.stage(), self.repo());
        let instructions = match (role, &stage.unit) {
            (Role::Resolve, _) => include_str!("prompts/resolve.md"),
            (Role::Implement, Unit::Final) => include_str!("prompts/superpowers.md"),
            (Role::Implement, _) => include_str!("prompts/implement.md"),
            _ => include_str!("prompts/fix.md"),
        };
        let mut prompt = self.prompt(instructions, &self.changed_so_far()?);
        self.add_task(&mut prompt);
        if self.work.plan.is_none() {
            prompt.list("files_that_the_user_expects_to_change", &self.card.spec.files);
        }
        match (role, &stage.unit) {
            (Role::Implement, _) => {
                prompt.list("what_earlier_tasks_did", self.work.tasks.iter().map(|task| &task.summary));
                let files = &self.card.footprint.planned;
                if let (Some(then), Some(now), false) = (&self.work.plan_base, &self.work.base, files.is_empty()) {
                    // The plan may come from a clone whose commits are not here.
                    let drift = repo.diff(then, now, &[], files).unwrap_or_default();
                    prompt.add("changes_to_the_plans_files_since_it_was_written", head(&drift, DIFF / 4));
                }
            }
            (Role::Resolve, Unit::Resolve(tip)) => {
                let merge = repo.merge(&stage.base, tip)?;
                let found = prd_git::text_conflicts(repo, &merge, [&stage.base, tip], &[self.card.id])?;
                prompt
                    .list("conflicts", found.iter().map(|conflict| format!("{}: {}", conflict.path, conflict.detail)));
                let paths: Vec<String> = found.into_iter().map(|conflict| conflict.path).collect();
                let base = repo.merge_base(&stage.base, tip)?;
                for (tag, side) in
                    [("what_this_card_changed_in_them", &stage.base), ("what_the_target_changed_in_them", tip)]
                {
                    let diff = repo.diff(&base, side, &[], &paths)?;
                    prompt.add(tag, head(&diff, DIFF / 2));
                }
            }
            (_, Unit::Fix(_)) => _ = prompt.say(include_str!("prompts/merged.md")),
            _ => {}
        }
        let unmended = stage.open.iter().filter(|finding| !stage.findings.contains(finding));
        prompt.list("findings", &stage.findings).list("earlier_findings_that_must_stay_mended", unmended);
        if stage.round >= FRESH_ROUND {
            prompt.say(include_str!("prompts/fresh.md")).add("last_report", &stage.summary);
        }
        prompt.add("test_command", self.site.config.test.as_deref().unwrap_or_default()).say(REPLY);
        Ok(prompt.0)
    }

    pub(crate) fn review_prompt(&self, worktree: &Worktree) -> Result<String, Ending> {
        let (stage, repo, head) = (self.stage(), self.repo(), worktree.head()?);
        let (scope, from) = match (&stage.seen, &stage.unit) {
            (Some(seen), _) => (include_str!("prompts/review_fix.md"), seen.clone()),
            (_, Unit::Task(_)) => (include_str!("prompts/review_task.md"), stage.base.clone()),
            (_, Unit::Final) => (include_str!("prompts/review_final.md"), self.work.base.clone().unwrap_or_default()),
            (_, Unit::Resolve(tip)) => (include_str!("prompts/review_repair.md"), repo.merge(&stage.base, tip)?.tree),
            (_, Unit::Fix(_)) => (include_str!("prompts/review_repair.md"), stage.base.clone()),
        };
        let mut prompt =
            self.prompt(&format!("{}\n{scope}", include_str!("prompts/review.md")), &self.changed_so_far()?);
        self.add_task(&mut prompt);
        let deferred: &[Finding] =
            if stage.unit == Unit::Final && stage.seen.is_none() { &self.work.deferred } else { &[] };
        prompt.list("open_findings", &stage.open).list("minor_findings_deferred_from_the_tasks", deferred);
        prompt.add("implementers_report", &stage.summary).list("concerns_to_rule_on", &stage.concerns);
        let diff = repo.diff(&from, &head, &["--stat", "--patch", "-U10"], &[])?;
        if diff.len() > DIFF {
            let path = ledger::workspace_path(self.card.id, &format!("review-{}..{}.diff", short(&from), short(&head)));
            ledger::write(worktree, &path, &diff)?;
            prompt.add("diff", &format!("It is too long to quote. Read all of it in {path}."));
        } else {
            prompt.add("diff", if diff.is_empty() { "Nothing changed." } else { &diff });
        }
        prompt.say(include_str!("prompts/verdict.md"));
        Ok(prompt.0)
    }
}
