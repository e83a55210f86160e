//! Puts each role's prompt together. A prompt is complete in itself, and holds only what its role uses.

use std::fmt::{Display, Write};

use prd_model::config::{OnFailure, Rule};
use prd_model::step::{Ask, Planning, Question, Reviewing, Writing};
use prd_model::{Config, Conflict, Finding, GateName, Role, Unit};

use crate::{FRESH_ROUND, ledger, plan};

/// What a prompt quotes from the repository. Each role leaves empty what it has no use for.
#[derive(Default)]
pub struct Material {
    /// What is to be reviewed or mended.
    pub diff: String,
    /// For the review of a repair: what the card now changes in the repaired files.
    pub net_diff: String,
    /// The commits that have changed the plan's files since it was written, or the lower side of the conflicts.
    pub other_commits: Vec<String>,
    pub conflicts: Vec<Conflict>,
    pub recent_subjects: Vec<String>,
    /// A folder in which a reviewer may write.
    pub scratch: String,
}

/// Whether the agent has been in this card's conversation so far.
#[derive(Clone, Copy, PartialEq)]
pub enum Context {
    Fresh,
    /// It has heard the plan and its task, or has written them, and knows its own work.
    Resumed,
}

struct Prompt<'a> {
    text: String,
    ask: &'a Ask,
    material: &'a Material,
    context: Context,
}

pub fn compose(ask: &Ask, config: &Config, material: &Material, context: Context) -> String {
    let mut prompt = Prompt { text: String::new(), ask, material, context };
    let test = config.test.as_deref().unwrap_or_default();
    let rules: Vec<&Rule> = ask.brief.rules.iter().filter_map(|place| config.rules.get(*place)).collect();
    let checks: Vec<&str> = rules
        .iter()
        .filter(|rule| rule.on_failure == OnFailure::Block)
        .filter_map(|rule| rule.check.as_deref())
        .collect();
    let may_propose = !matches!(ask.question, Question::Reword { .. });
    prompt.instructions().requirement(&rules);
    if may_propose {
        prompt.list("other_cards_which_are_not_yours_to_build_or_propose", &ask.brief.other_cards);
    }
    match &ask.question {
        Question::Plan(planning) => prompt.planning(planning).add("test_command", test),
        Question::Write { writing, .. } | Question::Resolve { writing, .. } => prompt
            .task()
            .writing(writing)
            .add("test_command", test)
            .list("checks_that_must_pass_too", checks)
            .say(include_str!("prompts/reply.md")),
        Question::Review(reviewing) => prompt.task().reviewing(reviewing, test),
        Question::Reword { message, refusal, .. } => prompt
            .add("refused_message", message)
            .add("what_the_hook_said", refusal)
            .add("diff", &material.diff)
            .list("recent_commit_subjects", &material.recent_subjects)
            .say(include_str!("prompts/message.md")),
    };
    if may_propose {
        prompt.say(include_str!("prompts/ideas.md"));
    }
    if let Some(fault) = &ask.brief.first_try {
        prompt.say(&second_try(fault));
    }
    prompt.text.trim_start().to_owned()
}

/// `fault` completes "The first try".
pub fn second_try(fault: &str) -> String {
    format!(
        "# Second try\n\nThe first try {fault}\nGive your whole reply again, and end with the JSON object that was described.\n"
    )
}

/// A diff without the lines that only repeat a file's name or give its hash.
pub fn compact(diff: &str) -> String {
    let mut is_in_header = false;
    let is_kept = |line: &&str| {
        is_in_header = line.starts_with("diff --git ") || (is_in_header && !line.starts_with("@@"));
        !(is_in_header && ["index ", "--- "].iter().any(|start| line.starts_with(start)))
    };
    diff.split_inclusive('\n').filter(is_kept).collect()
}

impl Prompt<'_> {
    /// Adds material between tags, which set it apart from the instructions. Empty material is left out.
    fn add(&mut self, tag: &str, text: &str) -> &mut Self {
        if !text.trim().is_empty() {
            let text = text.trim_end().replace(&format!("</{tag}>"), &format!("<\\/{tag}>"));
            _ = write!(self.text, "\n<{tag}>\n{text}\n</{tag}>\n");
        }
        self
    }

    fn list<T: Display>(&mut self, tag: &str, items: impl IntoIterator<Item = T>) -> &mut Self {
        self.add(tag, &items.into_iter().map(|item| format!("- {item}\n")).collect::<String>())
    }

    /// A comment that sent the work back is among the findings, and must not pass for a reviewer's opinion.
    fn findings(&mut self, tag: &str, findings: &[Finding]) -> &mut Self {
        let notes = &self.ask.brief.notes;
        let line = |finding: &Finding| match notes.contains(&finding.text) {
            true => format!("the user asks: {}", finding.text),
            false => finding.to_string(),
        };
        self.list(tag, findings.iter().map(line))
    }

    fn say(&mut self, instructions: &str) -> &mut Self {
        _ = write!(self.text, "\n{instructions}");
        self
    }

    fn instructions(&mut self) -> &mut Self {
        let ask = self.ask;
        match (&ask.question, ask.question.unit()) {
            (Question::Plan(_), _) => self.say(include_str!("prompts/plan.md")),
            (Question::Resolve { .. }, _) => self.say(include_str!("prompts/resolve.md")),
            (Question::Reword { .. }, _) => self.say(include_str!("prompts/reword.md")),
            (Question::Write { .. }, _) if ask.role == Role::Fix => self.say(include_str!("prompts/fix.md")),
            (Question::Write { .. }, Some(Unit::Final)) => self.say(include_str!("prompts/superpowers.md")),
            (Question::Write { .. }, _) => self.say(include_str!("prompts/implement.md")),
            (Question::Review(reviewing), _) => self.say(include_str!("prompts/review.md")).say(match reviewing.unit {
                _ if !reviewing.open.is_empty() => include_str!("prompts/review_fix.md"),
                Unit::Task(_) if reviewing.whole => include_str!("prompts/review_whole.md"),
                Unit::Task(_) => include_str!("prompts/review_task.md"),
                Unit::Final => include_str!("prompts/review_final.md"),
                Unit::Resolve | Unit::Fix => include_str!("prompts/review_repair.md"),
            }),
        }
    }

    fn requirement(&mut self, rules: &[&Rule]) -> &mut Self {
        let brief = &self.ask.brief;
        let findings = match &self.ask.question {
            Question::Write { writing, .. } => &writing.findings[..],
            Question::Review(reviewing) => &reviewing.open[..],
            _ => &[],
        };
        // A comment that sent the work back is among the findings.
        let notes = brief.notes.iter().filter(|note| findings.iter().all(|finding| finding.text != **note));
        if self.context == Context::Resumed && !brief.notes.is_empty() {
            self.say(include_str!("prompts/steered.md"));
        }
        self.add("requirement", &format!("Card {}: {}\n\n{}", brief.card, brief.title, brief.body))
            .list("answers_and_comments_from_the_user", notes)
            .list("project_rules", rules.iter().filter_map(|rule| rule.guidance.as_ref()))
            .list("paths_that_must_not_change", rules.iter().flat_map(|rule| &rule.protect).map(|path| path.as_str()))
    }

    fn planning(&mut self, planning: &Planning) -> &mut Self {
        let Prompt { ask, material, .. } = *self;
        self.list("files_that_the_user_expects_to_change", &ask.brief.declared_files);
        if !planning.prerequisites.is_empty() {
            self.say(include_str!("prompts/ahead.md"));
        }
        for text in &planning.prerequisites {
            self.add("prerequisite", text);
        }
        let Some(earlier) = &ask.brief.plan else { return self };
        self.say(include_str!("prompts/replan.md"));
        if planning.kept_tasks > 0 {
            let kept = planning.kept_tasks;
            self.say(&format!(
                "Its tasks up to task {kept} have begun and will stay, and the worktree holds what they have written so far. \
                 Write only the further tasks, from task {} on, with any that must change that work.\n",
                kept + 1
            ));
        }
        self.add("requirement_that_it_was_written_for", planning.planned_for.as_deref().unwrap_or_default())
            .list("landed_since_it_was_written", &material.other_commits)
            .add("earlier_plan_to_revise", earlier)
    }

    /// The task at hand, or for work on the whole branch the plan's outline.
    fn task(&mut self) -> &mut Self {
        let ask = self.ask;
        let unit = ask.question.unit();
        let Some(text) = ask.brief.plan.as_ref().filter(|_| !unit.is_some_and(Unit::is_fitting)) else { return self };
        let plan = plan::parse(text, &[], "/".as_ref());
        self.say(include_str!("prompts/outranks.md"));
        if plan.spec.is_some() {
            self.say(include_str!("prompts/spec.md"));
        }
        let place = format!("The whole plan is in {}.", ledger::plan_path(ask.brief.card));
        let task = unit.and_then(Unit::task).and_then(|number| Some((number, plan.tasks.get(number.index())?)));
        if self.context == Context::Resumed {
            let own = task.map_or(String::new(), |(number, task)| format!("Yours is task {number}: {}. ", task.title));
            return self.say(&format!("{own}{place}\n"));
        }
        if plan.tasks.len() > 1 || task.is_none() {
            let titles = (1..).zip(&plan.tasks).map(|(number, task)| format!("{number}. {}\n", task.title));
            self.add("plan_outline", &format!("{}\n{place}", titles.collect::<String>()));
        }
        // The one review of a plan of one task is by the requirement. A reviewer who has not read how the planner would
        // do it shares none of the planner's blind spots.
        let is_by_requirement = matches!(&ask.question, Question::Review(reviewing) if reviewing.whole);
        self.add("plan_preamble", &plan.preamble);
        if !plan.preamble.contains(&plan.constraints) {
            self.add("global_constraints", &plan.constraints);
        }
        match task {
            Some(_) if is_by_requirement && !ask.brief.body.is_empty() => self.say(&format!("{place}\n")),
            Some((number, task)) => {
                self.add("task", &format!("This is task {number} of {}.\n\n{}", plan.tasks.len(), task.text))
            }
            None => self,
        }
    }

    fn writing(&mut self, writing: &Writing) -> &mut Self {
        let Prompt { ask, material, context, .. } = *self;
        if ask.brief.plan.is_none() && ask.role == Role::Implement {
            self.list("files_that_the_user_expects_to_change", &ask.brief.declared_files);
        }
        self.list("what_other_tasks_did", &writing.earlier_tasks);
        if ask.role == Role::Resolve {
            self.list("commits_of_the_lower_side", &material.other_commits);
        } else {
            self.list("commits_to_the_plans_files_since_it_was_written", &material.other_commits);
        }
        for conflict in &material.conflicts {
            self.add("conflict", &quote(conflict));
        }
        if ask.role == Role::Fix && writing.unit == Unit::Fix {
            self.say(include_str!("prompts/merged.md"));
        }
        self.findings("findings", &writing.findings)
            .list("earlier_findings_that_must_stay_mended", &writing.earlier_findings);
        if writing.round >= FRESH_ROUND {
            self.say(include_str!("prompts/fresh.md"));
        }
        if ask.role == Role::Fix && context == Context::Fresh {
            self.add("last_report", &writing.last_report).add("the_work_so_far", &material.diff);
        }
        self
    }

    fn reviewing(&mut self, reviewing: &Reviewing, test: &str) -> &mut Self {
        let material = self.material;
        let mut facts = vec![format!("BASE is {}, and SCRATCH is {}", reviewing.footing.short(), material.scratch)];
        facts.extend((!test.is_empty()).then(|| format!("The tests are run with: {test}")));
        facts.extend(
            (!reviewing.gates.is_empty())
                .then(|| format!("Gates passed: {}", prd_model::text::some(&reviewing.gates, 20))),
        );
        if reviewing.gates.contains(&GateName::RedGreen) {
            facts.push(
                "red-green shows only that the test command fails without the change, perhaps on an import".into(),
            );
        }
        if let Some(fix) = reviewing.patches.first().filter(|_| !reviewing.open.is_empty()) {
            facts.push(format!("Before the fix, the work was commit {}", fix.from.short()));
        }
        let deferred = (1..).zip(&reviewing.deferred).map(|(number, finding)| format!("{number}. {}\n", finding.text));
        self.list("facts", facts)
            .findings("open_findings", &reviewing.open)
            .list("settled_earlier_and_not_to_be_raised_again", &reviewing.rulings)
            .add("deferred_minor_findings", &deferred.collect::<String>())
            .add("implementers_report", &reviewing.report)
            .add("diff", if material.diff.is_empty() { "Nothing changed." } else { &material.diff })
            .add("what_the_card_now_changes_in_those_files", &material.net_diff)
            .list("commits_of_the_other_work", &material.other_commits)
            .add("message_so_far", reviewing.message.as_deref().unwrap_or_default())
            .list("recent_commit_subjects", &material.recent_subjects);
        if !reviewing.concerns.is_empty() {
            self.list("concerns_to_rule_on", &reviewing.concerns)
                .say("Make each concern a finding if it is a real fault.\n");
        }
        self.say(include_str!("prompts/verdict.md"));
        if reviewing.whole {
            self.say(include_str!("prompts/message.md"));
        }
        if !reviewing.deferred.is_empty() {
            self.say(include_str!("prompts/settled.md"));
        }
        self
    }
}

fn quote(conflict: &Conflict) -> String {
    let mut text = format!("{}: {}\n", conflict.path, conflict.detail);
    for hunk in &conflict.hunks {
        let [upper, lower] = &hunk.sides;
        let base = if hunk.base.is_empty() { "(nothing)\n" } else { &hunk.base };
        _ = write!(text, "\nAt line {}, upper side:\n{upper}Before both:\n{base}Lower side:\n{lower}", hunk.line);
    }
    text
}
