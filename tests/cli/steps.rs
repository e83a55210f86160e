//! The steps of one card run side by side, and a shared file orders only the tasks that touch it.

use crate::fixture::{Fixture, has, until};

/// Adds an approved card with a plan. Each task is its "Depends on" line, if any, and its file.
fn planned(fx: &Fixture, tasks: &[(&str, &str)]) {
    let mut plan = String::from("# Plan\n");
    for (number, (after, file)) in (1..).zip(tasks) {
        let after = if after.is_empty() { String::new() } else { format!("**Depends on:** {after}\n\n") };
        plan += &format!("\n### Task {number}: Part\n\n{after}**Files:**\n- Modify: `{file}`\n");
    }
    fx.write("../plan.md", &plan);
    fx.prd("add Card --ready --plan ../plan.md").exits(0);
}

#[test]
fn a_review_runs_beside_the_next_task_which_has_the_first_ones_work() {
    let fx = Fixture::new().script("implement() { write; [ $PRD_TASK = 2 ] && ls >$ROOT/seen && pause write; }; review() { [ $TRY = 1 ] && pause review; }");
    planned(&fx, &[("", "a"), ("", "b")]);
    let run = fx.start("run");
    fx.reached("write");
    fx.reached("review");
    fx.prd("status").says("task 1/2, review").says("task 2/2, write").says("2 of 4 jobs");
    has(&fx.read("../seen"), "card-1-1.txt");
    fx.release("write");
    fx.release("review");
    run.wait().exits(0);
}

#[test]
fn independent_tasks_run_side_by_side_and_each_is_reviewed_alone() {
    let fx = Fixture::new().script(
        "implement() { [ $PRD_TASK = 3 ] && ls >$ROOT/seen; await_call '1 implement 1'; await_call '1 implement 2'; write; }
         review() { cp $ROOT/prompt-1-review-$TRY $ROOT/review-$PRD_TASK; }",
    );
    planned(&fx, &[("none", "a"), ("none", "b"), ("Task 1, Task 2", "c")]);
    fx.start("run").wait().exits(0);
    has(&fx.read("../seen"), "card-1-1.txt\ncard-1-2.txt");
    assert_eq!(fx.calls(1).matches("review").count(), 4);
    assert_eq!(fx.sh("git show --format= --name-only"), "card-1-1.txt\ncard-1-2.txt\ncard-1-3.txt");
}

#[test]
fn tests_hold_no_job() {
    let fx = Fixture::with(
        "jobs = 1\ntest = '[ ! -e card-1-1.txt ] || until grep -q \"implement 2\" $ROOT/calls; do sleep 0.02; done'",
    );
    planned(&fx, &[("", "a"), ("", "b")]);
    fx.start("run").wait().exits(0);
    assert!(fx.calls(1).starts_with("implement 1, implement 2"));
}

#[test]
fn a_task_that_misses_something_is_tried_after_the_earlier_ones_before_a_person_is_asked() {
    let fx = Fixture::new().script(
        r#"implement() { case $PRD_TASK in
             1) await asked ;;
             2) [ -e card-1-1.txt ] || { touch $ROOT/asked; reply '{"status": "needs_context", "question": "Where is it?"}'; } ;;
           esac; write; }"#,
    );
    planned(&fx, &[("none", "a"), ("none", "b")]);
    fx.start("run").wait().exits(0);
    assert_eq!(fx.calls(1).matches("implement 2").count(), 2);
}

#[test]
fn tasks_of_one_card_that_collide_are_resolved() {
    let fx = Fixture::new()
        .script("implement() { await_call '1 implement 1'; await_call '1 implement 2'; echo $PRD_TASK >>shared.txt; }");
    planned(&fx, &[("none", "a"), ("none", "b")]);
    fx.start("run").wait().exits(0);
    assert_eq!(fx.sh("tail -n 2 shared.txt | sort"), "1\n2");
}

#[test]
fn a_shared_file_holds_up_only_the_task_that_touches_it() {
    let fx = Fixture::new().script("implement() { case $PRD_CARD:$PRD_TASK in 1:1) pause first; echo 1 >>shared.txt ;; 2:2) echo 2 >>shared.txt ;; *) write ;; esac; }");
    planned(&fx, &[("", "shared.txt"), ("", "a")]);
    planned(&fx, &[("", "b"), ("", "shared.txt")]);
    let run = fx.start("run");
    until("the wait", || fx.reason(2).contains("task 2/2, write waits: shares shared.txt with 1"));
    fx.release("first");
    run.wait().exits(0);
    assert_eq!(fx.sh("tail -n 2 shared.txt"), "1\n2");
    assert!(!fx.read("../calls").contains("resolve"));
}

#[test]
fn a_file_that_everyone_adds_to_holds_nobody_up_and_a_removed_line_stays_removed() {
    for (config, file) in [("", "CHANGELOG.md"), ("append_only = ['log.txt']", "log.txt"), ("", "union.txt")] {
        let fx = Fixture::with(config).script(&format!(
            "implement() {{ await_call '1 implement'; await_call '2 implement'; write
               [ $PRD_CARD = 2 ] || keep {file} /old/d; echo \"- $PRD_CARD\" >>{file}; }}"
        ));
        fx.sh(&format!("echo 'union.txt merge=union' >.gitattributes; printf 'Log\\n- old\\n' >{file}; git add -A; git commit -qm Log"));
        fx.lites(&[&format!("A --file {file}"), &format!("B --file {file}")]);
        fx.start("run").wait().exits(0);
        assert_eq!(fx.sh(&format!("grep -e - {file} | sort")), "- 1\n- 2", "{file}");
        assert!(!fx.read("../calls").contains("resolve"), "{file}");
    }
}

#[test]
fn start_overrides_a_wait_for_a_file() {
    let fx = Fixture::new().script("implement() { [ $PRD_CARD = 2 ] || pause first; write; }");
    fx.lites(&["A --file shared.txt", "B --file shared.txt"]);
    let run = fx.start("run");
    fx.reached("first");
    assert_eq!(fx.statuses(), "running conflict");
    fx.prd("start 2").exits(0);
    fx.await_statuses("running done");
    fx.release("first");
    run.wait().exits(0);
}
