//! Which of a plan's tasks are finished by its own account, and the plan without them.

use std::sync::LazyLock;

use prd_model::text::{count, some};
use prd_sdd::boxes;
use prd_sdd::plan::{self, Plan, Task};
use regex::Regex;

use crate::markdown::{Heading, headings};
use crate::specs;

/// A check mark that opens a heading, or that closes it with a word for done. Any other may be a part of the title.
static CHECK_MARK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)^(?:[✅✔✓☑]|\[x\])|[✅✔✓☑]\x{fe0f}? *(?:done|completed?)(?: \(.*\))?$").expect("it is valid")
});

/// A plan that is partly finished, without those tasks, and their names.
pub fn without_finished(text: &str) -> Option<(String, String)> {
    let plan = plan::parse(text, &[], "/".as_ref());
    let finished: Vec<bool> = plan.tasks.iter().map(is_ticked).collect();
    let is_partly_finished = finished.contains(&true) && finished.contains(&false);
    is_partly_finished.then(|| (remainder(&plan, &finished, &[]), names(&plan, &finished)))
}

/// "2 finished tasks (1, 3)".
pub(crate) fn names(plan: &Plan, finished: &[bool]) -> String {
    let labels: Vec<&str> = tasks_with(plan, finished, true).map(|task| task.label.as_str()).collect();
    format!("{} ({})", count(labels.len(), "finished task"), some(&labels, 20))
}

fn tasks_with<'a>(plan: &'a Plan, finished: &[bool], wanted: bool) -> impl Iterator<Item = &'a Task> {
    plan.tasks.iter().zip(finished).filter(move |(_, is)| **is == wanted).map(|(task, _)| task)
}

/// A task's text runs on to the next task, so it may end in sections of the whole plan, such as a planner's checklist.
struct Section {
    heading: String,
    /// The line at which those begin.
    end: Option<usize>,
}

impl Section {
    fn of(task: &Task) -> Option<Section> {
        let headings = headings(&boxes::lines(&task.text));
        let plain = |heading: &Heading| heading.text.replace(['`', '*'], "");
        let is_own = |heading: &&Heading| {
            let text = plain(heading);
            text.ends_with(&task.title) && plan::numbered_heading(&text).is_some()
        };
        let own = headings.iter().find(is_own)?;
        let next = headings.iter().find(|heading| heading.line > own.line && heading.level <= own.level);
        Some(Section { heading: plain(own), end: next.map(|next| next.line) })
    }
}

/// Whether its heading has a check mark, or all its steps are ticked.
pub(crate) fn is_ticked(task: &Task) -> bool {
    let steps = boxes::read(&task.text);
    let has_steps = match Section::of(task) {
        Some(section) if CHECK_MARK.is_match(&section.heading) => return true,
        Some(section) => steps.iter().any(|step| section.end.is_none_or(|end| step.line < end)),
        None => specs::is_numbered(&steps),
    };
    has_steps && steps.iter().all(|step| step.is_ticked)
}

/// The plan without its finished tasks. The others keep their numbers.
pub(crate) fn remainder(plan: &Plan, finished: &[bool], rulings: &[&str]) -> String {
    let line = |task: &Task| format!("- Task {}: {}\n", task.label, task.title);
    let done: String = tasks_with(plan, finished, true).map(line).collect();
    let rulings: String = rulings.iter().map(|line| format!("- {line}\n")).collect();
    let mut text = format!("{}\n\n## Built already, and not to be built again\n\n{done}{rulings}", plan.preamble);
    tasks_with(plan, finished, false).for_each(|task| text.extend(["\n", &task.text, "\n"]));
    if let (Some(last), Some(true)) = (plan.tasks.last(), finished.last())
        && let Some(end) = Section::of(last).and_then(|section| section.end)
    {
        last.text.lines().skip(end).for_each(|line| text.extend(["\n", line]));
    }
    text.trim_start().to_owned()
}

#[test]
fn a_check_mark_finishes_a_task_only_where_it_can_mean_nothing_else() {
    let finished = |heading: &str| {
        without_finished(&format!(
            "# Plan\n\n### Task 1: Rest\n\n### {heading}\n\nOld text\n\n## At the end\n\nRun it."
        ))
    };
    for heading in [
        "Task 2: Store ✔️ done",
        "Task 2: Store ✅ **COMPLETED**",
        "Task 2: Store (1 hour) ✅ Done (in March)",
        "✅ Task 2: Store - **COMPLETE**",
        "[x] Task 2: Store",
    ] {
        let (text, names) = finished(heading).expect(heading);
        assert_eq!(names, "1 finished task (2)");
        assert!(text.ends_with("### Task 1: Rest\n\n## At the end\n\nRun it.") && !text.contains("Old text"), "{text}");
    }
    for title in ["Mark a pass with ✅", "Use `✓`", "Icons (✅/❌)", "Complete the store", "Store ✅ (no tests yet)"]
    {
        assert_eq!(finished(&format!("Task 2: {title}")), None, "{title}");
    }
}
