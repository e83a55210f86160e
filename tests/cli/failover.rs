//! Several agents: who takes which role, and who steps in.

use crate::fixture::{Fixture, has, until};

/// The scripted agent once more, as `$AGENT` = other.
fn with_other(config: &str, script: &str) -> Fixture {
    let fx = Fixture::new().script(script);
    let command = serde_json::json!(["env", "AGENT=other", "sh", fx.root.join("agent.sh"), fx.root]);
    fx.configure(&format!("[agents.other]\ncommand = {command}\n{config}"));
    fx
}

fn agents(fx: &Fixture, id: u64) -> String {
    let calls = fx.card(id)["calls"].as_array().unwrap().clone();
    calls.iter().map(|call| call["agent"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn roles_and_cards_choose_their_agents() {
    let fx = with_other("[roles]\nreview = ['other']", "");
    fx.lites(&["A", "B --agent Other"]);
    fx.prd("add C --agent missing").exits(1).says("there is no agent named missing, only default, other");
    fx.prd("run").exits(0);
    assert_eq!([agents(&fx, 1), agents(&fx, 2)], ["default other", "other other"]);
    assert_eq!(fx.prd("stats --json").json()["by_agent"]["other"]["calls"], 3);
}

#[test]
fn a_limited_agent_hands_its_edits_to_the_next_and_is_not_called_again() {
    let script = r#"implement() { [ "$AGENT" ] && { write; return; }; touch half.txt; reply '{"status": "limited", "resets_at": 4000000000}'; }"#;
    let fx = with_other("[roles]\nimplement = ['default', 'other']\nreview = ['default', 'other']", script);
    fx.lites(&["A", "B"]);
    fx.prd("run --jobs 1").exits(0);
    assert_eq!([agents(&fx, 1), agents(&fx, 2)], ["default other other", "other other"]);
    assert!(fx.exists("half.txt"));
}

#[test]
fn an_agent_that_keeps_failing_is_paused_and_blocks_no_card() {
    let fx = with_other("[roles]\nreview = ['other', 'default']", r#"review() { [ -z "$AGENT" ] || exit 1; }"#);
    fx.lites(&["A", "B", "C", "D"]);
    fx.prd("run").exits(0).says("agent other: paused");
}

#[test]
fn an_agent_keeps_to_its_own_jobs_while_the_others_go_on() {
    let fx = with_other("jobs = 1\n[roles]\nreview = ['other']", "review() { pause review; }");
    fx.lites(&["A", "B"]);
    let run = fx.start("run");
    until("the second review to wait", || fx.prd("status").out.contains("agent other: no job is free"));
    fx.reached("review");
    assert_eq!(fx.read("../calls").matches("review").count(), 1);
    fx.release("review");
    run.wait().exits(0);
}

#[test]
fn a_program_that_is_too_old_is_refused_before_any_card_starts() {
    let fx = Fixture::with("[sandbox]\nenabled = false\n[agent]\nkind = 'claude'\ncommand = ['../old']");
    fx.executable("../old", "echo '2.0.1 (Claude Code)'");
    fx.lite("A");
    has(&fx.prd("run").exits(1).err, "is version 2.0.1, and prd needs 2.1.223 or later");
    assert_eq!(fx.statuses(), "ready");
}
