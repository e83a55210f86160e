//! Which of a plan's tasks are finished by its own account, and the plan without them.

use std::sync::LazyLock;

use prd_sdd::boxes;
use prd_sdd::plan::{self, Plan, Task};
use regex::Regex;

use crate::markdown::{Heading, headings};
use crate::specs;

/// A check mark that opens a heading, or that closes it. One amid the title is a word of that.
static CHECK_MARK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)^(?:[✅✔✓☑]|\[x\])|[✅✔✓☑][\W\p{Mn}]*(?:(?:done|completed?)\W*)?(?:\(.*\))?$")
        .expect("it is valid")
});

/// A plan that is partly finished, without those tasks, and how many they are.
pub fn without_finished(text: &str) -> Option<(String, usize)> {
    let plan = plan::parse(text, &[], "/".as_ref());
    let finished: Vec<bool> = plan.tasks.iter().map(is_ticked).collect();
    let number = finished.iter().filter(|is_finished| **is_finished).count();
    (1..finished.len()).contains(&number).then(|| (remainder(&plan, &finished, &[]), number))
}

/// Whether its heading has a check mark, or all its steps are ticked.
pub(crate) fn is_ticked(task: &Task) -> bool {
    let headings = headings(&boxes::lines(&task.text));
    let plain = |heading: &Heading| heading.text.replace(['`', '*'], "");
    let is_own =
        |heading: &&Heading| plain(heading).ends_with(&task.title) && plan::numbered_heading(&plain(heading)).is_some();
    let own = headings.iter().find(is_own);
    if own.is_some_and(|own| CHECK_MARK.is_match(&plain(own))) {
        return true;
    }
    let steps = boxes::read(&task.text);
    // A task's text runs on to the next task, and so may hold the ticked checklist with which a planner judges its plan.
    let has_steps = match own {
        Some(own) => {
            let end = headings.iter().find(|heading| heading.line > own.line && heading.level <= own.level);
            steps.iter().any(|step| end.is_none_or(|end| step.line < end.line))
        }
        None => specs::is_numbered(&steps),
    };
    has_steps && steps.iter().all(|step| step.is_ticked)
}

/// The plan without its finished tasks. The others keep their numbers.
pub(crate) fn remainder(plan: &Plan, finished: &[bool], rulings: &[&str]) -> String {
    let tasks =
        |wanted: bool| plan.tasks.iter().zip(finished).filter(move |(_, is)| **is == wanted).map(|(task, _)| task);
    let done: String = tasks(true).map(|task| format!("- Task {}: {}\n", task.label, task.title)).collect();
    let rulings: String = rulings.iter().map(|line| format!("- {line}\n")).collect();
    let mut text = format!("{}\n\n## Built already, and not to be built again\n\n{done}{rulings}", plan.preamble);
    tasks(false).for_each(|task| text.extend(["\n", &task.text, "\n"]));
    text.trim_start().to_owned()
}

#[test]
fn a_check_mark_finishes_a_task_only_at_an_end_of_its_heading() {
    let finished = |heading: &str| without_finished(&format!("# Plan\n\n### {heading}\n\nText\n\n### Task 2: Rest\n"));
    for heading in [
        "Task 1: Store ✅",
        "Task 1: Store ✔️",
        "Task 1: Store ✅ **COMPLETED**",
        "Task 1: Store (1 hour) ✅ Done (in March)",
        "✅ Task 1: Store - **COMPLETE**",
        "[x] Task 1: Store",
    ] {
        let (text, number) = finished(heading).expect(heading);
        assert_eq!((plan::parse(&text, &[], "/".as_ref()).tasks[0].title.as_str(), number), ("Rest", 1), "{heading}");
    }
    for heading in
        ["Task 1: Show ✅ for a pass", "Task 1: Complete the store", "Task 1: Store ✅ PARTLY", "[ ] Task 1: Store"]
    {
        assert_eq!(finished(heading), None, "{heading}");
    }
}
