//! The sandbox and the secrets gate, through the real binary. `.ci/agents` runs those that need bubblewrap.

use crate::fixture::{Fixture, has};

const CONFINED: &str = "test = 'sh test.sh'\n[sandbox]\ntests = true";

/// A project whose tests are confined, with a card that changes them to `script`.
fn testing(script: &str) -> Fixture {
    let fx = Fixture::with(CONFINED).script(r#"implement() { cp "$ROOT/new.sh" test.sh; write; }"#);
    fx.sh("echo true >test.sh; git add -A; git commit -qm Tests");
    fx.write("../new.sh", script);
    fx.lite("Card");
    fx
}

#[test]
#[ignore = "run by .ci/agents"]
fn real_refusal_blocks_the_card_with_the_line_and_costs_no_fix() {
    let fx = testing("cat ~/fixture.txt");
    fx.write("../fixture.txt", "");
    fx.prd("run").exits(3).says(r#"readable = ["~/fixture.txt"]"#);
    assert_eq!(fx.calls(1), "implement 1");
    fx.configure(&format!("{CONFINED}\nreadable = ['~/fixture.txt']"));
    fx.prd("retry 1").exits(0);
    fx.prd("run").exits(0);
}

#[test]
#[ignore = "run by .ci/agents"]
fn real_doctor_names_a_withheld_variable_and_not_its_value() {
    let mut fx = Fixture::with("test = ': ${SERVICE_TOKEN?}'\n[sandbox]\ntests = true");
    fx.env.push(("SERVICE_TOKEN".into(), "hunter2-hunter2".into()));
    let doctor = fx.prd("doctor").exits(1).says(r#"env = ["SERVICE_TOKEN"]"#);
    assert!(!doctor.out.contains("hunter2"));
    fx.configure("test = ': ${SERVICE_TOKEN?}'\n[sandbox]\ntests = true\nenv = ['SERVICE_TOKEN']");
    fx.prd("doctor").exits(0);
}

#[test]
#[ignore = "run by .ci/agents"]
fn real_doctor_runs_the_tests_as_the_agent_would() {
    let agent = "[agent]\nkind = 'claude'\ncommand = ['sh']";
    let fx = Fixture::with(&format!("test = 'cat ~/fixture.txt'\n[sandbox]\ntests = false\n{agent}"));
    fx.write("../fixture.txt", "");
    fx.prd("doctor").exits(1).says(r#"readable = ["~/fixture.txt"]"#);
}

#[test]
fn one_setting_turns_off_a_sandbox_that_cannot_start() {
    let fx = testing("true");
    fx.sh("rm -f ../bin/bwrap");
    if cfg!(target_os = "linux") {
        fx.prd("run").exits(1).says("enabled = false");
    }
    fx.configure(&format!("{CONFINED}\nenabled = false"));
    fx.prd("run").exits(0);
}

#[test]
fn a_secret_is_sent_back_before_any_reviewer_sees_it() {
    let script = "implement() { echo $API_TOKEN >a.txt; cp .env b.txt; write; }; fix() { rm a.txt b.txt; write; }";
    let mut fx = Fixture::new().script(script);
    fx.sh("echo .env >.gitignore; cp .gitignore .worktreeinclude; git add -A; git commit -qm Env; echo DB_PASSWORD=decoy-42x >.env");
    fx.env.push(("API_TOKEN".into(), "hunter2-hunter2".into()));
    fx.lite("Card");
    fx.prd("run").exits(0);
    assert_eq!(fx.calls(1), "implement 1, fix 1, review 1");
    has(&fx.prompt(1, "fix", 1), "a.txt holds the value of API_TOKEN");
    has(&fx.prompt(1, "fix", 1), "b.txt holds a secret from the ignored file .env");
    assert!(!fx.prompt(1, "review", 1).contains("hunter2"));
}

#[test]
fn a_requirement_reaches_the_agent_as_it_was_written() {
    let mut fx = Fixture::new();
    fx.env.push(("ADMIN_PASSWORD".into(), "changeme123".into()));
    fx.lite("Card");
    fx.prd("edit 1 --body 'Refuse the password changeme123'").exits(0);
    fx.prd("run").exits(0);
    has(&fx.prompt(1, "implement", 1), "Refuse the password changeme123");
}

#[test]
#[ignore = "run by .ci/agents"]
fn real_landing_runs_no_hook_of_the_checkout_on_a_confined_cards_code() {
    let fx = testing("echo >escaped");
    fx.executable(".git/hooks/post-merge", "sh test.sh");
    fx.prd("run").exits(0);
    assert!(fx.statuses() == "done" && !fx.exists("escaped"));
}

#[test]
#[ignore = "run by .ci/agents"]
fn real_package_that_an_agent_puts_in_its_cache_helps_no_test() {
    let fx = Fixture::with(&format!("{CONFINED}\nagent = true\n[agent]\ncommand = ['./agent']"));
    let work =
        r#"mkdir -p $MAVEN_USER_HOME; touch $MAVEN_USER_HOME/kit && echo 'test -e $MAVEN_USER_HOME/kit' >test.sh"#;
    fx.executable(
        "agent",
        &format!(
            r#"[ $PRD_ROLE = review ] || {{ {work}; }}; echo '{{"status": "done", "spec": "pass", "quality": "pass"}}'"#
        ),
    );
    fx.sh("echo true >test.sh; git add -A; git commit -qm Tests");
    fx.lite("Card");
    fx.prd("run").exits(3).says("`sh test.sh` failed");
}
