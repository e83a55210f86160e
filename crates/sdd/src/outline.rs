//! Which tasks of a plan must wait for which.

use prd_model::{AppendOnly, Pattern, TaskNumber, TaskOutline};

use crate::plan::{Plan, Task};

/// A task comes after those that its `Depends on` line names, and after earlier ones that write one of its files.
/// Without such a line, or with one that cannot be followed, it comes after every earlier task.
pub fn outline(plan: &Plan, append_only: &AppendOnly) -> Vec<TaskOutline> {
    let patterns = |task: &Task| -> Vec<Pattern> {
        let files = task.files.iter().filter(|file| !append_only.covers(file));
        files.map(|file| Pattern::lenient(file)).collect()
    };
    let files: Vec<Vec<Pattern>> = plan.tasks.iter().map(patterns).collect();
    let shares = |a: usize, b: usize| files[a].iter().any(|own| files[b].iter().any(|other| own.overlaps(other)));
    let task = |(place, task): (usize, &Task)| {
        let named = task.depends_on.as_deref().and_then(|line| named(line, &plan.tasks[..place]));
        let waits_for = |earlier: &TaskNumber| {
            named.as_ref().is_none_or(|named| named.contains(&earlier.index()) || shares(place, earlier.index()))
        };
        TaskOutline { files: task.files.clone(), after: TaskNumber::up_to(place).filter(waits_for).collect() }
    };
    plan.tasks.iter().enumerate().map(task).collect()
}

/// The places of the earlier tasks that a line such as "Task 1, Tasks 3-5 (the schema)" names.
fn named(line: &str, earlier: &[Task]) -> Option<Vec<usize>> {
    let line = line.to_lowercase();
    let bare = line.trim_matches(|c: char| !c.is_alphanumeric());
    if bare.is_empty() || ["none", "nothing", "n/a"].iter().any(|word| bare.starts_with(word)) {
        return Some(Vec::new());
    }
    let outside_brackets: String = line
        .split('(')
        .enumerate()
        .map(|(n, part)| if n == 0 { part } else { part.split_once(')').map_or("", |(_, rest)| rest) })
        .collect();
    let spaced = outside_brackets.replace(['-', '–', '—'], " to ").replace("..", " to ");
    let words = spaced.split(|c: char| !c.is_alphanumeric() && c != '.').map(|word| word.trim_matches('.'));
    let mut places: Vec<usize> = Vec::new();
    let mut is_range = false;
    for word in words.filter(|word| !matches!(*word, "" | "task" | "tasks")) {
        if word.contains(|c: char| c.is_ascii_digit()) {
            let is_named = |task: &Task| {
                [word, word.trim_start_matches(char::is_alphabetic)].contains(&task.label.to_lowercase().as_str())
            };
            let place = earlier.iter().rposition(is_named)?;
            let first = places.last().copied().filter(|_| is_range).unwrap_or(place);
            places.extend(first.min(place)..=place);
        } else if matches!(word, "all" | "every" | "previous" | "earlier") {
            return None;
        }
        is_range = matches!(word, "to" | "through");
    }
    Some(places).filter(|places| !places.is_empty())
}

#[test]
fn a_line_that_cannot_be_followed_keeps_the_order() {
    for (line, expected) in [
        ("**Depends on:** none", vec![]),
        ("**Depends on**: None (unlike Task 2).", vec![]),
        ("- **depends on:** Task 1, Task 3", vec![1, 3]),
        ("Depends on: Tasks 1–2", vec![1, 2]),
        ("**Depends on:** T2 (not task 3)", vec![2]),
        ("**Depends on:** none\n\n**Files:**\n- Modify: `src/2.rs`\n- Modify: `CHANGELOG.md`", vec![2]),
        ("", vec![1, 2, 3]),
        ("**Depends on:** Task 9", vec![1, 2, 3]),
        ("**Depends on:** the parser", vec![1, 2, 3]),
        ("**Depends on:** Task 1 and all the others", vec![1, 2, 3]),
        ("```\n**Depends on:** none\n```", vec![1, 2, 3]),
    ] {
        let earlier: String = (1..=3)
            .map(|n| format!("### Task {n}: A\n\n**Files:**\n- Create: `src/{n}.rs`\n- Modify: `CHANGELOG.md`\n\n"))
            .collect();
        let plan = crate::plan::parse(&format!("{earlier}### Task 4: B\n\n{line}\n"), &[], "/".as_ref());
        let after = outline(&plan, &AppendOnly::default()).remove(3).after;
        assert_eq!(after, expected.into_iter().map(TaskNumber).collect::<Vec<_>>(), "{line}");
    }
}
