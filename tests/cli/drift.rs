//! Cards follow what people do to the repository.

use crate::fixture::{Fixture, has, is_alive, until};

fn one_landed() -> Fixture {
    let fx = Fixture::new();
    fx.lite("First");
    fx.prd("run").exits(0);
    fx
}

#[test]
fn a_dependant_waits_while_its_prerequisite_is_off_the_target() {
    for (away, back) in [
        ("git reset -q --hard HEAD~", "prd retry 1"),
        ("git revert --no-edit HEAD", "git revert --no-edit HEAD"),
        ("git switch -qc other HEAD~", "git merge -q main"),
    ] {
        let fx = one_landed();
        fx.sh(away);
        fx.lite("Second --after 1");
        fx.prd("run");
        assert_eq!(fx.calls(2), "", "{away}");
        fx.sh(back);
        fx.prd("run").exits(0);
        assert!(fx.exists("card-1-1.txt") && fx.exists("card-2-1.txt"), "{away}");
        assert_eq!(fx.calls(1), "implement 1, review 1", "{away}");
    }
}

#[test]
fn a_card_lands_after_its_target_is_renamed_or_deleted() {
    for change in ["git branch -m trunk", "git switch -qc trunk; git branch -qD main"] {
        let fx = Fixture::new();
        fx.lite("Card --hold");
        fx.prd("run").exits(3);
        fx.sh(change);
        fx.prd("merge 1").exits(0);
        assert_eq!(fx.sh("git log -1 --format=%s trunk"), "Card");
    }
}

#[test]
fn cards_go_on_after_a_crash_although_the_repository_or_its_worktrees_have_gone_elsewhere() {
    for (change, place) in [("rm -rf ../repo.prd", "repo"), ("mv ../repo ../moved", "moved")] {
        let mut fx = Fixture::new()
            .script("implement() { [ $TRY = 1 ] && echo $$ >$ROOT/pid-$PRD_CARD && pause $PRD_CARD; write; }");
        fx.lites(&["A", "B"]);
        let run = fx.start("run");
        fx.reached("1");
        fx.reached("2");
        run.kill();
        fx.sh(change);
        fx.repo = fx.root.join(place);
        fx.prd("run").exits(0);
        assert_eq!(fx.statuses(), "done done");
        assert!(!is_alive(&fx, "pid-1") && !is_alive(&fx, "pid-2"), "{change}");
    }
}

#[test]
fn a_requirement_that_changes_during_a_repair_is_built() {
    let fx = Fixture::new().script(
        "implement() { echo card >>shared.txt; pause work; }
         resolve() { [ $TRY = 1 ] && pause repair; keep_both shared.txt; }",
    );
    fx.lite("Card");
    let run = fx.start("run");
    fx.reached("work");
    fx.sh("echo mine >>shared.txt; git commit -qam Mine");
    fx.release("work");
    fx.reached("repair");
    fx.prd("stop 1").exits(0);
    run.wait().exits(3);
    fx.sh("prd retry 1 --comment 'Also a limit'; prd run");
    has(&fx.prompt(1, "fix", 1), "Also a limit");
    assert!(fx.exists("card-1-fix.txt"));
}

#[test]
fn cards_that_fail_alike_pause_the_run_and_none_is_blocked() {
    let fx = Fixture::new().script("[ -e $ROOT/up ] || { echo 'something new is wrong' >&2; exit 1; }");
    fx.lites(&["A", "B", "C", "D", "E", "F"]);
    let run = fx.start("run");
    until("the pause", || run.output().contains("paused"));
    fx.write("../up", "");
    run.wait().exits(0);
    assert_eq!(fx.landed().len(), 6);
}

#[test]
fn retry_all_sends_every_blocked_card_on() {
    let fx = Fixture::new()
        .script(r#"implement() { [ $TRY = 1 ] && reply '{"status": "blocked", "summary": "No"}'; write; }"#);
    fx.lites(&["A", "B"]);
    fx.prd("run").exits(3);
    fx.sh("prd retry --all; prd run");
    assert_eq!(fx.statuses(), "done done");
}
