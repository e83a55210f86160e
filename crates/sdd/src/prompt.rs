//! Puts each role's prompt together. A prompt is complete in itself, and holds only what its role needs.

use std::fmt::{Display, Write};

use prd_model::step::{Ask, Question, Reviewing, Writing};
use prd_model::{Config, Role, Unit};

use crate::{FRESH_ROUND, ledger, plan};

/// What a prompt quotes from the repository. Each role leaves empty what it has no use for.
#[derive(Default)]
pub struct Material {
    /// What is to be reviewed, or what has changed in the plan's files since it was written.
    pub diff: String,
    pub conflicts: Vec<String>,
    /// What each side of the conflicts changed.
    pub sides: [String; 2],
    pub recent_subjects: Vec<String>,
}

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

    fn list<T: Display>(&mut self, tag: &str, items: impl IntoIterator<Item = T>) -> &mut Self {
        self.add(tag, &items.into_iter().map(|item| format!("- {item}\n")).collect::<String>())
    }

    fn say(&mut self, instructions: &str) -> &mut Self {
        _ = write!(self.0, "\n{instructions}");
        self
    }
}

pub fn compose(ask: &Ask, config: &Config, material: &Material) -> String {
    let brief = &ask.brief;
    let mut prompt = Prompt(instructions(ask));
    prompt.add("requirement", &format!("Card {}: {}\n\n{}", brief.card, brief.title, brief.body));
    prompt.list("answers_and_comments_from_the_user", &brief.notes);
    let rules = brief.rules.iter().filter_map(|place| config.rules.get(*place));
    prompt.list("project_rules", rules.clone().filter_map(|rule| rule.guidance.as_ref()));
    prompt.list("paths_that_must_not_change", rules.flat_map(|rule| &rule.protect).map(|path| path.as_str()));
    let test = config.test.as_deref().unwrap_or_default();
    match &ask.question {
        Question::Plan { prerequisites } => {
            prompt.list("files_that_the_user_expects_to_change", &brief.declared_files).add("test_command", test);
            if !prerequisites.is_empty() {
                prompt.say(include_str!("prompts/ahead.md"));
            }
            prerequisites.iter().for_each(|text| _ = prompt.add("prerequisite", text));
            prompt.add("earlier_plan_to_revise", brief.plan.as_deref().unwrap_or_default());
        }
        Question::Write { writing, .. } | Question::Resolve { writing, .. } => {
            add_task(&mut prompt, ask);
            add_writing(&mut prompt, ask, writing, material);
            prompt.add("test_command", test).say(include_str!("prompts/reply.md"));
        }
        Question::Review(reviewing) => {
            add_task(&mut prompt, ask);
            add_reviewing(&mut prompt, reviewing, material);
        }
        Question::Reword { message, refusal, .. } => {
            prompt.add("refused_message", message).add("what_the_hook_said", refusal).add("diff", &material.diff);
            prompt.list("recent_commit_subjects", &material.recent_subjects).say(include_str!("prompts/message.md"));
        }
    }
    if let Some(fault) = &brief.first_try {
        prompt.say(&format!(
            "\n# Second try\n\nThe first try {fault}\nEnd with the JSON object that is described above.\n"
        ));
    }
    prompt.0
}

fn instructions(ask: &Ask) -> String {
    let review = |scope| format!("{}\n{scope}", include_str!("prompts/review.md"));
    match (&ask.question, ask.question.unit()) {
        (Question::Plan { .. }, _) => include_str!("prompts/plan.md").into(),
        (Question::Resolve { .. }, _) => include_str!("prompts/resolve.md").into(),
        (Question::Reword { .. }, _) => include_str!("prompts/reword.md").into(),
        (Question::Write { .. }, _) if ask.role == Role::Fix => include_str!("prompts/fix.md").into(),
        (Question::Write { .. }, Some(Unit::Final)) => include_str!("prompts/superpowers.md").into(),
        (Question::Write { .. }, _) => include_str!("prompts/implement.md").into(),
        (Question::Review(reviewing), _) if !reviewing.open.is_empty() => review(include_str!("prompts/review_fix.md")),
        (Question::Review(_), Some(Unit::Task(_))) => review(include_str!("prompts/review_task.md")),
        (Question::Review(_), Some(Unit::Final)) => review(include_str!("prompts/review_final.md")),
        (Question::Review(_), _) => review(include_str!("prompts/review_repair.md")),
    }
}

/// The task at hand, or for work on the whole branch the plan's outline.
fn add_task(prompt: &mut Prompt, ask: &Ask) {
    let Some(text) = &ask.brief.plan else { return };
    let plan = plan::parse(text, &[], "/".as_ref());
    let outline: Vec<String> =
        (1..).zip(&plan.tasks).map(|(number, task)| format!("{number}. {}", task.title)).collect();
    prompt.add(
        "plan_outline",
        &format!("{}\n\nThe whole plan is in {}.", outline.join("\n"), ledger::plan_path(ask.brief.card)),
    );
    prompt.add("plan_preamble", &plan.preamble);
    if !plan.preamble.contains(&plan.constraints) {
        prompt.add("global_constraints", &plan.constraints);
    }
    if let Some(Unit::Task(number)) = ask.question.unit()
        && let Some(task) = plan.tasks.get(number.index())
    {
        prompt.add("task", &format!("This is task {number} of {}.\n\n{}", plan.tasks.len(), task.text));
    }
}

fn add_writing(prompt: &mut Prompt, ask: &Ask, writing: &Writing, material: &Material) {
    if ask.brief.plan.is_none() {
        prompt.list("files_that_the_user_expects_to_change", &ask.brief.declared_files);
    }
    prompt.list("what_other_tasks_did", &writing.earlier_tasks);
    prompt.add("changes_to_the_plans_files_since_it_was_written", &material.diff);
    prompt.list("conflicts", &material.conflicts);
    prompt.add("what_the_upper_side_changed_in_them", &material.sides[0]);
    prompt.add("what_the_lower_side_changed_in_them", &material.sides[1]);
    if ask.role == Role::Fix && writing.unit == Unit::Fix {
        prompt.say(include_str!("prompts/merged.md"));
    }
    prompt
        .list("findings", &writing.findings)
        .list("earlier_findings_that_must_stay_mended", &writing.earlier_findings);
    if writing.round >= FRESH_ROUND {
        prompt.say(include_str!("prompts/fresh.md")).add("last_report", &writing.last_report);
    }
}

fn add_reviewing(prompt: &mut Prompt, reviewing: &Reviewing, material: &Material) {
    prompt.list("open_findings", &reviewing.open).list("minor_findings_deferred_from_the_tasks", &reviewing.deferred);
    prompt.add("implementers_report", &reviewing.report).list("concerns_to_rule_on", &reviewing.concerns);
    prompt.add("diff", if material.diff.is_empty() { "Nothing changed." } else { &material.diff });
    prompt.list("recent_commit_subjects", &material.recent_subjects);
    prompt.say(include_str!("prompts/verdict.md"));
    if reviewing.whole {
        prompt.say(include_str!("prompts/message.md"));
    }
}
