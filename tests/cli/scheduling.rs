//! What starts when, in real runs.

use serde_json::json;

use crate::fixture::{Fixture, has, until};

#[test]
fn a_card_goes_through_every_step_in_order() {
    let fx = Fixture::with("ahead = false");
    fx.prd("add Feature --body 'The details' --ready").exits(0);
    fx.prd("add 'Not approved'").exits(0);
    fx.prd("run").exits(0).says("Landed 1 card");
    assert_eq!(fx.calls(1), "plan, implement 1, review 1, implement 2, review 2, review");
    assert_eq!((fx.statuses().as_str(), fx.calls(2).as_str()), ("done idea", ""));
    assert_eq!(fx.card(1)["tasks"].as_array().unwrap().len(), 2);
    assert_eq!(fx.card(1)["files"], json!(["card-1-1.txt", "card-1-2.txt"]));
    has(&fx.prompt(1, "implement", 2), "This is task 2 of 2");
    has(&fx.prompt(1, "review", 3), "+++ b/card-1-1.txt");
    assert!(!fx.prompt(1, "review", 2).contains("+++ b/card-1-1.txt"));
    assert_eq!(
        fx.sh("git log --format=%s --topo-order; git status --porcelain; git branch --list 'prd/*'"),
        "Feature\nConfigure"
    );
    assert_eq!(fx.steps(1), "Second\nFirst\nConfigure");
    has(&fx.prd("diff 1").out, "+card 1");
    let stats = fx.prd("stats --json").json();
    assert_eq!(
        json!([stats["total"]["calls"], stats["total"]["cost"], stats["first_pass"], stats["footprint_recall"]]),
        json!([6, null, 1.0, 1.0])
    );
}

#[test]
fn a_card_waits_for_both_prerequisites_and_starts_from_the_local_target() {
    let fx = Fixture::new()
        .script("implement() { [ $PRD_CARD = 2 ] && pause two; [ $PRD_CARD = 3 ] && ls >seen.txt; write; }");
    fx.sh("git clone -q --bare . ../remote.git; git remote add origin ../remote.git; git fetch -q; git branch -qu origin/main");
    fx.sh("touch local.txt; git add -A; git commit -qm local");
    fx.lites(&["A", "B", "C --after 1 --after 2"]);
    let run = fx.start("run");
    fx.await_statuses("done running waiting");
    fx.release("two");
    run.wait().exits(0);
    ["card-1-1.txt", "card-2-1.txt", "local.txt"].into_iter().for_each(|name| has(&fx.read("seen.txt"), name));
    assert_eq!(fx.sh("git -C ../remote.git log --all --format=%s"), "Configure");
}

#[test]
fn dependants_of_a_dropped_or_blocked_card_say_so_and_do_not_start() {
    let fx = Fixture::new().script(r#"implement() { reply '{"status": "blocked", "summary": "No way"}'; }"#);
    fx.lites(&["A", "B", "C --after 1", "D --after 2"]);
    fx.prd("drop 1").exits(0).says("still waiting for card 1: 3");
    fx.prd("run")
        .exits(3)
        .says("comes after 1, which was dropped")
        .says("--remove-after 1")
        .says("comes after 2, which is blocked")
        .says("No way");
    assert_eq!(fx.statuses(), "dropped blocked waiting waiting");
    assert_eq!(fx.calls(3) + &fx.calls(4), "");
}

#[test]
fn the_job_limit_holds_and_priorities_go_first() {
    let fx = Fixture::new().script("implement() { pause $PRD_CARD; write; }");
    fx.lites(&["A", "B --priority 0", "C --priority 4", "D --priority 1"]);
    let run = fx.start("run --jobs 2");
    fx.await_statuses("ready running ready running");
    fx.release("2");
    fx.reached("1");
    fx.prd("status").says("2 of 2 jobs");
    assert_eq!(fx.card(3)["status"], "ready");
    ["1", "3", "4"].into_iter().for_each(|name| fx.release(name));
    run.wait().exits(0);
}

#[test]
fn an_edit_outside_the_footprint_holds_up_the_card_that_declared_the_file() {
    let fx = Fixture::new().script("implement() { echo $PRD_CARD >>shared.txt; [ $PRD_CARD = 1 ] && pause edited; }");
    fx.lite("Strays --file other.txt");
    let run = fx.start("run");
    until("the footprint", || fx.card(1)["files"] == json!(["other.txt", "shared.txt"]));
    fx.lite("Declares --file shared.txt");
    assert_eq!(fx.card(2)["blockers"], json!([{"id": 1, "why": "file", "on": ["shared.txt"]}]));
    fx.release("edited");
    run.wait().exits(0);
    assert_eq!(fx.calls(2), "implement 1, review 1");
}

#[test]
fn cards_that_collide_unforeseen_are_both_built_and_the_later_is_repaired_once() {
    let fx = Fixture::new().script(
        "implement() { case $PRD_CARD:$PRD_TASK in
           1:1) await_call '2 implement'; echo first >>shared.txt; pause first ;;
           2:1) await at-first; until prd show 1 | grep -q shared.txt; do sleep 0.05; done; echo second >>shared.txt ;;
           2:2) write; await_landing 1 ;;
         esac; }",
    );
    fx.lite("Earlier");
    fx.prd("add Later --ready").exits(0);
    let run = fx.start("run");
    until("the first review", || fx.calls(2).contains("review 1"));
    fx.release("first");
    run.wait().exits(0);
    assert_eq!(fx.calls(2).matches("resolve").count(), 1);
    has(&fx.read("shared.txt"), "second\nfirst");
}

#[test]
fn between_tasks_a_card_takes_in_a_target_that_has_moved() {
    let fx = Fixture::new().script("implement() { [ $PRD_TASK = 1 ] && pause one; ls >seen-$PRD_TASK.txt; }");
    fx.prd("add Feature --ready").exits(0);
    let run = fx.start("run");
    fx.reached("one");
    fx.sh("touch mine.txt; git add -A; git commit -qm mine");
    fx.release("one");
    run.wait().exits(0);
    assert!(!fx.read("seen-1.txt").contains("mine.txt") && fx.read("seen-2.txt").contains("mine.txt"));
}

#[test]
fn history_lets_cards_share_a_file_whose_changes_rarely_collide() {
    let fx = Fixture::new();
    fx.sh("awk 'BEGIN { for (n = 1; n <= 60; n++) print n }' >calm.txt; echo 0 >hot.txt; git add -A; git commit -qm files
           for n in 10 20 30 40 50; do sed \"s/^$n$/$n changed/\" calm.txt >new; mv new calm.txt; echo $n >hot.txt; git commit -qam $n; done");
    fx.lites(&["A --file calm.txt", "B --file calm.txt", "C --file hot.txt", "D --file hot.txt"]);
    until("the history", || fx.prd("status").out.contains("(10 of 10"));
    assert_eq!(fx.statuses(), "ready ready ready conflict");
    fx.prd("status")
        .says("shares calm.txt with 1 (0 of 10 nearby changes collided)")
        .says("(10 of 10 nearby changes collided)");
    fx.configure("overlap = 'strict'");
    assert_eq!(fx.statuses(), "ready conflict ready conflict");
}

#[test]
fn risks_that_are_small_alone_add_up() {
    let fx = Fixture::with("jobs = 8");
    fx.sh("awk 'BEGIN { for (n = 1; n <= 60; n++) print n }' >warm.txt; git add -A; git commit -qm file; change=0
           for n in 10 10 10 20 20; do change=$((change + 1)); sed \"${n}s/.*/change $change/\" warm.txt >new; mv new warm.txt; git commit -qam $n; done");
    fx.lites(&["A --file warm.txt", "B --file warm.txt", "C --file warm.txt"]);
    until("the history", || fx.prd("status").out.contains("(4 of 10"));
    assert_eq!(fx.statuses(), "ready ready conflict");
    fx.prd("status").says("together that is too much risk");
}

#[test]
fn the_lines_that_plans_name_decide_where_history_cannot() {
    let fx = Fixture::new();
    for lines in ["10-20", "80-90", "18-30"] {
        fx.write("../plan.md", &format!("# Plan\n\n### Task 1: Edit\n\n**Files:**\n- Modify: `shared.txt:{lines}`\n"));
        fx.prd("add --plan ../plan.md --ready").exits(0);
    }
    assert_eq!(fx.statuses(), "ready ready conflict");
    has(&fx.reason(3), "on the same lines");
}

#[test]
fn no_agent_is_paid_on_a_failing_target_but_one_that_is_to_mend_it() {
    let fx = Fixture::with("test = 'if test -e broken; then echo the output; false; fi'")
        .script("implement() { rm -f broken; write; }");
    fx.sh("touch broken; git add -A; git commit -qm broken");
    fx.lite("Feature");
    fx.prd("add Planned --ready").exits(0);
    fx.prd("run").exits(1).says("main fails its tests").says("the output").says("--fixes-tests");
    assert_eq!((fx.read("../calls").as_str(), fx.statuses().as_str()), ("", "ready ready"));
    fx.lite("Mend --fixes-tests");
    fx.prd("run").exits(0);
    assert_eq!(fx.landed()[0], "3");
}

#[test]
fn a_full_review_queue_stops_new_starts() {
    let fx = Fixture::with("land = 'review'\n[limits]\nin_review = 1");
    fx.lite("A");
    fx.prd("run").exits(3);
    fx.lite("B");
    fx.prd("run").exits(3).says("in review, which is the limit");
    assert_eq!(fx.statuses(), "review ready");
}

#[test]
fn cards_with_one_title_and_one_plan_stay_apart() {
    let fx = Fixture::new().script("implement() { await_call \"$((3 - PRD_CARD)) implement\"; write; pwd >where-$PRD_CARD; git branch --show-current >>where-$PRD_CARD; ls .superpowers/sdd >>where-$PRD_CARD; }");
    fx.write("../plan.md", "# Same\n\n### Task 1: Only\n");
    fx.sh("git branch prd/1-same; prd add --plan ../plan.md --ready; prd add --plan ../plan.md --ready");
    fx.prd("run").exits(0);
    let a = fx.read("where-1");
    let b = fx.read("where-2");
    assert!(a.lines().zip(b.lines()).all(|(a, b)| a != b), "{a}{b}");
    assert_eq!(fx.sh("git log -1 --format=%s prd/1-same"), "Configure");
}

#[test]
fn a_failing_set_up_pays_no_agent_and_the_card_starts_once_it_is_mended() {
    let fx = Fixture::with("test = ''\nsetup = 'test -e mended'");
    fx.lite("Card");
    fx.prd("run").exits(1).says("The set-up command");
    assert_eq!(fx.calls(1), "");
    fx.sh("touch mended; git add -A; git commit -qm mend");
    fx.prd("run").exits(3).says("no test command");
}

#[test]
fn a_function_that_a_plan_names_stands_for_its_lines() {
    let fx = Fixture::new();
    fx.write("code.py", &format!("def first():\n    pass\n{}def last():\n    pass\n", "\n".repeat(20)));
    fx.sh("git add -A; git commit -qm code");
    for place in [":first", ":last", "2"] {
        fx.write("../plan.md", &format!("# Plan\n\n### Task 1: Edit\n\n**Files:**\n- Modify: `code.py:{place}`\n"));
        fx.prd("add --plan ../plan.md --ready").exits(0);
    }
    assert_eq!(fx.statuses(), "ready ready conflict");
}

#[test]
fn the_forecast_leaves_out_what_waits_for_a_person() {
    let fx = Fixture::new();
    fx.sh("prd add Idea; prd add Second --after 1 --ready; prd add Third --after 2 --ready");
    assert!(!fx.sh("prd status").contains("Forecast"));
    fx.lite("Free");
    fx.prd("status").says("about 24m");
}
