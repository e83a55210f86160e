//! What each role is told, and what becomes of what it says.

use crate::fixture::{Fixture, has};

const ONE_TASK: &str = r#"plan() { printf '# Plan\n\n## Notes\nReuse helper().\n\n### Task 1: All\n\n**Files:**\n- Modify: `shared.txt`\n\n'; reply '{"status": "done"}'; }"#;

#[test]
fn a_plan_of_one_task_takes_three_calls_and_each_prompt_holds_what_its_role_uses() {
    let fx = Fixture::new().script(ONE_TASK);
    fx.prd("add Card --body 'In full.' --ready").exits(0);
    fx.prd("run").exits(0);
    assert_eq!(fx.calls(1), "plan, implement 1, review 1");
    has(&fx.prompt(1, "implement", 1), "Reuse helper().");
    let review = fx.prompt(1, "review", 1);
    let base = fx.sh("git rev-parse --short=7 main~");
    for part in
        [&format!("BASE is {base}"), "SCRATCH is /", "! test -e broken", "Gates passed: ", "outrank", "\"message\""]
    {
        has(&review, part);
    }
}

#[test]
fn every_role_can_propose_a_card_and_none_is_proposed_twice() {
    let fx = Fixture::new().script(
        r#"plan() { reply '{"status": "done", "plan": "Do it.", "ideas": ["Split the parser"]}'; }
        review() { reply '{"spec": "pass", "quality": "pass", "ideas": [{"title": "Mend the old leak", "body": "In a.c"}]}'; }"#,
    );
    fx.sh("prd add A --ready; prd add B --ready");
    fx.prd("run").exits(0);
    assert_eq!(fx.statuses(), "done done idea idea");
    fx.prd("list").says("Split the parser").says("Mend the old leak");
    has(&fx.prompt(1, "review", 1), "- Split the parser\n");
    fx.prd("add Mine").exits(0);
    fx.prd("approve --all").says("Mine").says("agents proposed them: 3, 4");
    assert_eq!(fx.statuses(), "done done idea idea ready");
}

#[test]
fn a_fixer_sees_the_work_and_later_reviews_see_what_was_settled() {
    let fx = Fixture::new().script("review() { [ $TRY != 1 ] || reject 'Name it better'; }");
    fx.configure("ahead = false");
    fx.prd("add Card --ready").exits(0);
    fx.prd("run").exits(0);
    let fix = fx.prompt(1, "fix", 1);
    has(&fix, "+card 1");
    has(&fix, "<last_report>\nScripted.");
    has(&fx.prompt(1, "review", 4), "Mended, or shown to be no fault: Name it better");
}

#[test]
fn a_resolver_sees_the_conflict_and_whose_it_is_and_its_reviewer_the_net_change() {
    let fx = Fixture::new().script("implement() { await_call '2 implement'; echo \"card $PRD_CARD\" >>shared.txt; [ $PRD_CARD = 1 ] || await_landing 1; }");
    fx.configure("ahead = false");
    fx.lites(&["First", "Second"]);
    fx.prd("run").exits(0);
    let resolve = fx.prompt(2, "resolve", 1);
    has(&resolve, "First (card 1)");
    has(&resolve, "upper side:\ncard 2\n");
    has(&fx.prompt(2, "review", 2), "<what_the_card_now_changes_in_those_files>");
}

#[test]
fn a_docstring_needs_no_test() {
    let fx = Fixture::new().script(r#"implement() { printf 'def f():\n    """One."""\n    return 1\n' >a.py; }"#);
    fx.write("a.py", "def f():\n    return 1\n");
    fx.configure("");
    fx.lite("Card");
    fx.prd("run").exits(0);
    assert!(!fx.prompt(1, "review", 1).contains("concern"));
}

#[test]
fn a_minor_finding_leaves_the_summary_once_a_later_review_calls_it_settled() {
    let minor = r#"[{"severity": "minor", "text": "Odd name"}, {"severity": "minor", "text": "Slow loop"}]"#;
    let fx = Fixture::new().script(&format!(
        r#"review() {{ case $TRY in
            1) reply '{{"spec": "pass", "quality": "pass", "findings": {minor}}}' ;;
            *) reply '{{"spec": "pass", "quality": "pass", "settled": [1, 9]}}' ;; esac; }}"#
    ));
    fx.lite("Card --hold");
    fx.prd("run").exits(3);
    fx.prd("comment 1 'Do rename it'").exits(0);
    fx.prd("run").exits(3);
    has(&fx.prompt(1, "review", 2), "1. Odd name\n2. Slow loop");
    assert_eq!(fx.prd("summary --json").json()["findings"], serde_json::json!([{"card": 1, "text": "Slow loop"}]));
}
