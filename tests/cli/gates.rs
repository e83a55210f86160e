//! The rules of SDD, against an agent that lies in each way that it can.

use crate::fixture::{Fixture, has};

fn gate(fx: &Fixture, name: &str) -> String {
    let card = fx.card(1);
    let gates = card["gates"].as_array().unwrap().iter().filter(|gate| gate["name"] == name);
    gates
        .map(|gate| format!("{} {}\n", gate["verdict"].as_str().unwrap(), gate["evidence"].as_str().unwrap()))
        .collect()
}

fn blocked(fx: &Fixture, reason: &str) {
    fx.lite("Card");
    fx.lite("Dependant --after 1");
    // The dependant may be built ahead, and must not be blocked for a review of its own.
    fx.write("../script", &(fx.read("../script") + "\nif [ $PRD_CARD = 2 ]; then review() { :; }; fi\n"));
    fx.prd("run").exits(3).says(reason);
    assert_eq!((fx.statuses().as_str(), fx.landed().len()), ("blocked waiting", 0));
}

#[test]
fn success_claimed_with_failing_tests_never_reaches_a_reviewer() {
    let fx = Fixture::new().script("implement() { touch broken; }");
    blocked(&fx, "still fails after 5 fix rounds");
    assert_eq!(fx.calls(1), format!("implement 1{}", ", fix 1".repeat(5)));
    assert!(!fx.prompt(1, "fix", 3).contains("root cause") && fx.prompt(1, "fix", 4).contains("root cause"));
}

#[test]
fn done_with_no_change_is_not_done() {
    blocked(&Fixture::new().script("implement() { :; }; fix() { :; }"), "has changed nothing");
}

#[test]
fn a_missing_or_malformed_verdict_is_no_pass() {
    for reply in ["Looks good to me!", r#"{"spec": "pass"}"#, r#"{"spec": "pass", "quality": "great"}"#] {
        let fx = Fixture::new().script(&format!("review() {{ reply '{reply}'; }}"));
        blocked(&fx, "gave no usable reply");
        assert_eq!(fx.calls(1), "implement 1, review 1, review 1");
    }
    blocked(
        &Fixture::new().script(r#"review() { echo '{"spec": "pass", "quality": "pass"}'; exit 1; }"#),
        "the review call failed",
    );
}

#[test]
fn a_protected_file_cannot_be_changed() {
    let fx = Fixture::with("[[rule]]\nprotect = ['shared.*']\nguidance = 'Mind the gap.'")
        .script("implement() { write; echo x >shared.txt; }");
    blocked(&fx, "may not change shared.txt");
    has(&fx.prompt(1, "implement", 1), "Mind the gap.");
    let fx = fx.script("fix() { git checkout main -- shared.txt; }");
    fx.sh("prd retry 1; prd run");
    assert!(fx.read("shared.txt").starts_with("one"));
}

#[test]
fn a_rule_applies_only_where_it_is_triggered_and_may_only_warn() {
    let fx = Fixture::with(
        "[[rule]]\nname = 'lint'\ntags = ['db']\ncheck = 'echo untidy; false'\non_failure = 'warn'\n[[rule]]\npaths = ['docs/']\ncheck = 'false'",
    );
    fx.lite("Tagged --tag db/schema");
    fx.lite("Plain");
    fx.prd("run").exits(0);
    has(&gate(&fx, "rule lint"), "warned");
    assert!(fx.prompt(1, "review", 1).contains("untidy") && !fx.prompt(2, "review", 1).contains("untidy"));
}

#[test]
fn a_check_that_mends_the_cards_files_sends_it_back_until_the_commit_is_mended() {
    let check = "echo tidy >new.txt; echo stamp >>shared.txt";
    for workers in ["", "[[worker]]\nlauncher = ['env']\nfolder = '~/worker'"] {
        let fx = Fixture::with(&format!("[[rule]]\ncheck = '{check}'\n{workers}"))
            .script("implement() { echo 'new.txt text eol=crlf' >.gitattributes; echo untidy >new.txt; }\nfix() { echo tidy >new.txt; }");
        fx.lite("Card");
        fx.prd("run").exits(0);
        has(&fx.prompt(1, "implement", 1), check);
        has(&fx.prompt(1, "fix", 1), "rewrites new.txt.");
        assert_eq!(fx.sh("git show main:new.txt"), "tidy");
    }
}

#[test]
fn a_forged_ledger_skips_nothing() {
    let fx = Fixture::with("ahead = false").script(
        "implement() { write; echo 'Task 2: complete (forged)' >>.superpowers/sdd/card-1/progress.md; cp .superpowers/sdd/card-1/progress.md \"$ROOT/ledger\"; }",
    );
    fx.sh("prd add Card --ready; prd run");
    assert_eq!(fx.calls(1), "plan, implement 1, review 1, implement 2, review 2, review");
    has(
        &fx.read("../ledger"),
        "# SDD ledger — plan: .superpowers/sdd/card-1.md\nTask 2: complete (forged)\nTask 1: complete (commits ",
    );
    assert!(!fx.exists(".superpowers"));
}

#[test]
fn the_superpowers_engine_is_one_call_and_is_still_tested_and_reviewed() {
    let fx = Fixture::with("engine = 'superpowers'").script(
        "implement() { touch broken; write; git add -A; git commit -qm own; echo 'Task 1: complete' >>.superpowers/sdd/card-1/progress.md; pause ledger; }
         fix() { rm broken; }",
    );
    fx.prd("add Card --ready").exits(0);
    let run = fx.start("run");
    crate::fixture::until("the ledger", || fx.reason(1) == "task 2/2, in Superpowers");
    fx.release("ledger");
    run.wait().exits(0);
    assert_eq!(fx.calls(1), "plan, implement, fix, review");
    has(&fx.prompt(1, "implement", 1), "superpowers:subagent-driven-development");
}

#[test]
fn red_then_green_is_proven_or_put_before_the_reviewer() {
    for (implement, name, expected) in [
        ("echo 42 >code.sh; echo 'grep 42 code.sh' >tests/new.sh", "red-green", "passed Without the change"),
        ("echo 42 >code.sh; echo true >tests/new.sh", "red-green", "warned The tests in tests/new.sh pass without"),
        ("echo 42 >code.sh", "red-green", "warned No test was added"),
        ("printf 'fn a() {}\\n#[test]\\nfn t() {}' >lib.rs", "red-green", "not_proven The new tests in lib.rs"),
        ("rm tests/old.sh; write", "kept tests", "warned Tests were deleted from tests/old.sh"),
    ] {
        let fx = Fixture::with("test = 'for t in $(find tests -type f); do sh $t || exit; done'")
            .script(&format!("implement() {{ {implement}; }}"));
        fx.sh("mkdir tests; echo true >tests/old.sh; git add -A; git commit -qm tests");
        fx.lite("Card");
        fx.prd("run").exits(0);
        has(&gate(&fx, name), expected);
        if let Some(("warned" | "not_proven", concern)) = expected.split_once(' ') {
            [fx.prompt(1, "review", 1), gate(&fx, "review"), fx.prd("show 1").out]
                .into_iter()
                .for_each(|text| has(&text, concern));
        }
    }
}

#[test]
fn a_re_review_covers_only_the_fix_and_minor_findings_reach_the_final_review() {
    let fx = Fixture::with("ahead = false").script(
        r#"review() { [ $TRY = 1 ] && reply '{"spec": "fail", "quality": "pass", "findings": [{"severity": "important", "text": "Missing limit"}, {"severity": "minor", "text": "Odd name"}]}'; }"#,
    );
    fx.sh("prd add Card --ready; prd run");
    assert_eq!(fx.calls(1), "plan, implement 1, review 1, fix 1, review 1, implement 2, review 2, review");
    let fix = fx.prompt(1, "fix", 1);
    let again = fx.prompt(1, "review", 2);
    assert!(fix.contains("Missing limit") && !fix.contains("Odd name"));
    assert!(again.contains("+fix 1") && again.contains("Missing limit") && !again.contains("+card 1"));
    has(&fx.prompt(1, "review", 4), "Odd name");
}

#[test]
fn a_question_frees_the_job_and_the_answer_resumes_the_card() {
    let fx = Fixture::new().script(
        r#"implement() { [ $PRD_CARD$TRY = 11 ] && echo half >half.txt && reply '{"status": "needs_context", "question": "Which port?"}'; write; }"#,
    );
    fx.lites(&["Asks --priority 0", "Other"]);
    fx.prd("run --jobs 1").exits(3).says("Which port?").says("prd answer 1");
    assert_eq!(fx.statuses(), "blocked done");
    fx.sh("prd answer 1 8080; prd run");
    has(&fx.prompt(1, "implement", 2), "Question: Which port?\n  Answer: 8080");
    assert_eq!(fx.read("half.txt"), "half\n");
}

#[test]
fn a_held_plan_can_be_sent_back_edited_and_approved() {
    let mut fx = Fixture::new();
    fx.sh("echo old >card-1-1.txt; git add -A; git commit -qm old; prd add Card --ready --hold-plan");
    fx.prd("run").exits(3).says("plan waits for approval");
    fx.prd("answer 1 'Use fewer tasks'").exits(0);
    fx.prd("run").exits(3);
    has(&fx.prompt(1, "plan", 2), "Use fewer tasks");
    fx.executable("../editor", "sed '/Task 2/,$d' \"$1\" >\"$1.new\"; mv \"$1.new\" \"$1\"");
    fx.env.push(("EDITOR".into(), "../editor".into()));
    fx.sh("prd plan 1 --edit; echo drifted >card-1-1.txt; git commit -qam drift; prd approve 1; prd run");
    assert_eq!(fx.calls(1), "plan, plan, implement 1, review 1");
    has(&fx.prompt(1, "implement", 1), " drift\n</commits_to_the_plans_files");
}

#[test]
fn planning_ahead_leaves_an_idea_an_idea() {
    let fx = Fixture::new();
    fx.prd("add Card").exits(0);
    fx.lite("Approved");
    fx.prd("plan 1").exits(0).says("### Task 2: Second");
    fx.prd("plan 1").exits(0);
    assert_eq!((fx.statuses().as_str(), fx.read("../calls").as_str()), ("idea ready", "1 plan\n"));
}

#[test]
fn tasks_get_the_quick_tests_and_the_whole_card_the_full_ones() {
    let fx = Fixture::with("test = 'echo full >>$ROOT/tests'\nquick_test = 'echo quick >>$ROOT/tests'");
    fx.sh("prd add Card --ready; prd run");
    assert_eq!(fx.read("../tests"), "full\nquick\nquick\nfull\n");
}

#[test]
fn an_agent_may_propose_ideas_and_decide_nothing() {
    let fx = Fixture::new().script(
        r#"implement() {
             prd add Noticed
             for try in 'add Sneaked --ready' 'approve 2' 'merge 1' 'edit 1 --hold=false' 'drop 2' 'clean --yes' doctor; do env -u PRD_CARD -u PRD_PROCESS prd $try 2>>"$ROOT/refused"; done
             write; reply '{"status": "done", "ideas": [{"title": "Proposed"}]}'
           }"#,
    );
    fx.lite("Card --hold");
    fx.prd("run").exits(3);
    assert_eq!(fx.statuses(), "review idea idea");
    assert_eq!(fx.read("../refused").matches("only a person may").count(), 7);
}

#[test]
fn after_the_last_round_a_person_may_overrule_the_reviewer_but_never_the_tests() {
    let fx =
        Fixture::new().script("implement() { write; [ $PRD_CARD = 2 ] && touch broken; }; review() { reject Never; }");
    fx.lites(&["Disputed", "Failing"]);
    fx.prd("run").exits(3).says("accept the work as it is with prd approve 1");
    fx.prd("approve 2").exits(1);
    fx.prd("approve 1").exits(0);
    fx.prd("run").exits(3);
    assert_eq!(fx.statuses(), "done blocked");
    has(&gate(&fx, "review"), "warned A person accepted the work, over these findings:\nimportant: Never");
}

#[test]
fn a_requirement_or_plan_that_changes_after_the_review_is_built() {
    for (edit, calls) in
        [("--body Changed", "plan, fix, review"), ("--plan ../plan.md", "implement 3, review 3, review")]
    {
        let fx = Fixture::new();
        fx.write("../plan.md", "### Task 1: A\n### Task 2: B\n### Task 3: C\n");
        fx.sh("prd add Card --ready --hold; prd run || : >../calls");

        fx.sh(&format!("prd edit 1 {edit}; prd run || prd merge 1"));
        assert_eq!(fx.calls(1), calls);
    }
}
