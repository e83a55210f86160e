//! Reading each kind of agent's stream, played by a shell script.

use prd_agent::{Agent, Call, Cancel, Failure, Kind};
use serde_json::{Value, json};

use crate::fixture::{Fixture, call};

fn prints(events: &[Value]) -> String {
    events.iter().map(|event| format!("printf '%s\\n' '{event}'\n")).collect()
}

fn init() -> Value {
    json!({"type": "system", "subtype": "init", "session_id": "s1"})
}

fn result(cost: f64) -> Value {
    json!({"type": "result", "subtype": "success", "is_error": false, "result": "done", "total_cost_usd": cost})
}

/// Reads one request, and answers it after sending `updates`.
fn answers(updates: &[Value], result: Value) -> String {
    let notify =
        |update| json!({"jsonrpc": "2.0", "method": "session/update", "params": {"sessionId": "s1", "update": update}});
    let updates = prints(&updates.iter().map(notify).collect::<Vec<_>>());
    let id = r#"read -r line; id=$(printf %s "$line" | sed 's/.*"id":\([^,}]*\).*/\1/')"#;
    format!("{id}\n{updates}printf '{{\"jsonrpc\":\"2.0\",\"id\":%s,\"result\":%s}}\\n' \"$id\" '{result}'\n")
}

fn acp_agent(updates: &[Value], stop: &str) -> String {
    let opening = answers(&[], json!({"protocolVersion": 1})) + &answers(&[], json!({"sessionId": "s1"}));
    format!("echo Starting\n{opening}{}sleep 300", answers(updates, json!({"stopReason": stop})))
}

#[test]
fn a_clean_exit_without_a_result_is_a_failure() {
    for kind in [Kind::Claude, Kind::Codex, Kind::Acp] {
        let outcome = Fixture::new().play(kind, "echo prose; echo '{\"type\": 7}'; echo why >&2", &call("Go"));
        assert!(matches!(&outcome.message, Err(Failure::Failed(text)) if text.ends_with("why")), "{kind}: {outcome:?}");
    }
}

#[test]
fn claude_is_believed_on_is_error_and_not_on_the_subtype() {
    let failed = json!({"type": "result", "subtype": "success", "is_error": true, "result": "Too long"});
    let outcome = Fixture::new().play(Kind::Claude, &prints(&[init(), failed]), &call("Go"));
    assert_eq!(outcome.message, Err(Failure::Failed("Too long".into())));
}

#[test]
fn one_401_is_retried_and_two_end_the_call() {
    let refused = json!({"type": "system", "subtype": "api_retry", "error_status": 401});
    let renewed = prints(&[init(), refused.clone(), result(1.0)]);
    assert_eq!(Fixture::new().play(Kind::Claude, &renewed, &call("Go")).message.unwrap(), "done");
    let stuck = prints(&[init(), refused.clone(), refused]) + "sleep 300";
    assert!(matches!(Fixture::new().play(Kind::Claude, &stuck, &call("Go")).message, Err(Failure::Login(_))));
}

#[test]
fn cost_is_counted_once_across_an_interrupted_resume() {
    let fixture = Fixture::new();
    let first = fixture.play(Kind::Claude, &prints(&[init(), result(1.0)]), &call("Go"));
    let second = fixture.play(Kind::Claude, &prints(&[init()]), &Call { resume: first.session, ..call("Go") });
    let third =
        fixture.play(Kind::Claude, &prints(&[init(), result(3.5)]), &Call { resume: second.session, ..call("Go") });
    assert_eq!([first.usage, second.usage, third.usage].map(|usage| usage.cost_usd), [Some(1.0), None, Some(2.5)]);
}

#[test]
fn codex_survives_an_error_that_it_retries() {
    let events = [
        json!({"type": "error", "message": "Reconnecting... 1/5"}),
        json!({"type": "item.completed", "item": {"type": "agent_message", "text": "done"}}),
        json!({"type": "turn.completed", "usage": {"input_tokens": 3, "output_tokens": 1}}),
    ];
    let outcome = Fixture::new().play(Kind::Codex, &prints(&events), &call("Go"));
    assert_eq!((outcome.message.unwrap().as_str(), outcome.usage.input_tokens), ("done", Some(3)));
}

#[test]
fn an_acp_reply_is_the_text_after_the_last_tool() {
    let says = |text| json!({"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}});
    let tool = json!({"sessionUpdate": "tool_call", "toolCallId": "1", "title": "Read a"});
    let updates = [says("Looking"), tool, json!({"sessionUpdate": "unheard_of"}), says("do"), says("ne")];
    let fixture = Fixture::new();
    assert_eq!(fixture.play(Kind::Acp, &acp_agent(&updates, "end_turn"), &call("Go")).message.unwrap(), "done");
    assert!(fixture.log().starts_with("  Starting\nLooking\n> Read a\ndone\n"));
    assert!(fixture.play(Kind::Acp, &acp_agent(&updates, "max_tokens"), &call("Go")).message.is_err());
}

#[test]
fn an_acp_agent_is_stopped_past_its_budget() {
    let spent =
        json!({"sessionUpdate": "usage_update", "used": 1, "size": 9, "cost": {"amount": 2.0, "currency": "USD"}});
    let outcome =
        Fixture::new().play(Kind::Acp, &acp_agent(&[spent], "end_turn"), &Call { budget_usd: Some(1.0), ..call("Go") });
    assert_eq!((outcome.message, outcome.usage.cost_usd), (Err(Failure::Budget), Some(2.0)));
}

#[test]
fn an_acp_permission_is_judged_on_all_that_is_known_of_the_call() {
    let tool = json!({"sessionUpdate": "tool_call", "toolCallId": "1", "title": "Edit a", "kind": "edit", "locations": [{"path": "a"}]});
    let told = json!({"jsonrpc": "2.0", "method": "session/update", "params": {"sessionId": "s1", "update": tool}});
    let option = |kind| json!({"optionId": kind, "name": kind, "kind": kind});
    let large = json!([{"type": "diff", "path": "a", "newText": "x".repeat(3 << 20)}]);
    for (change, options, expected) in [
        (json!({"toolCallId": "1"}), ["allow_once", "reject_once"], "allow_once"),
        (json!({"toolCallId": "1", "content": large}), ["allow_once", "reject_once"], "allow_once"),
        (json!({"toolCallId": "2"}), ["allow_once", "reject_once"], "reject_once"),
        (json!({"toolCallId": "1"}), ["allow_always", "reject_once"], "reject_once"),
        (json!({"toolCallId": "1"}), ["allow_always", "reject_always"], "\"error\""),
    ] {
        let params = json!({"sessionId": "s1", "toolCall": change, "options": options.map(option)});
        let asks = json!({"jsonrpc": "2.0", "id": 9, "method": "session/request_permission", "params": params});
        let fixture = Fixture::new();
        fixture.write("says", &format!("{told}\n{asks}\n"));
        let opening = answers(&[], json!({"protocolVersion": 1})) + &answers(&[], json!({"sessionId": "s1"}));
        fixture.play(Kind::Acp, &format!("{opening}read -r _; cat ../says; head -n 1 >../answer"), &call("Go"));
        assert!(fixture.read("answer").contains(expected), "{options:?}: {}", fixture.read("answer"));
    }
}

#[test]
fn an_acp_session_is_resumed_as_the_agent_can_and_only_in_its_own_worktree() {
    let agent = |can: Value| {
        let hello = answers(&[], json!({"protocolVersion": 1, "agentCapabilities": can}));
        let open = answers(&[], json!({"sessionId": "s1"}));
        let end = answers(&[], json!({"stopReason": "end_turn"}));
        format!("{hello}{open}echo \"$line\" >../opened\n{end}sleep 300")
    };
    let resumes = json!({"sessionCapabilities": {"resume": {}}});
    for (can, method) in [(json!({"loadSession": true}), "session/load"), (resumes, "session/resume")] {
        let own = Fixture::new();
        let other = Fixture::new();
        let script = agent(can);
        let again = Call { resume: own.play(Kind::Acp, &script, &call("Go")).session, ..call("Again") };
        for (fixture, method) in [(own, method), (other, "session/new")] {
            fixture.play(Kind::Acp, &script, &again).message.unwrap();
            assert!(fixture.read("opened").contains(method), "{}", fixture.read("opened"));
        }
    }
    assert_eq!(Fixture::new().play(Kind::Acp, &agent(json!({})), &call("Go")).session, None);
}

#[test]
fn codex_is_stopped_at_a_bad_login() {
    let stuck = prints(&[json!({"type": "error", "message": "Reconnecting... 1/5 (401 Unauthorized)"})]).repeat(2);
    let outcome = Fixture::new().play(Kind::Codex, &(stuck + "sleep 300"), &call("Go"));
    assert!(matches!(outcome.message, Err(Failure::Login(_))), "{outcome:?}");
}

#[test]
fn codex_is_stopped_if_it_runs_a_command_by_itself() {
    let item = json!({"type": "item.started", "item": {"type": "command_execution", "command": "true"}});
    let script = prints(&[item]) + "sleep 300";
    let agent = Agent::new(Kind::Codex, ["sh", "-c", &script].map(String::from).to_vec());
    let outcome = agent.call(&call("Go"), &Fixture::new().place, &Cancel::default(), &|_| {});
    assert!(matches!(outcome.message, Err(Failure::Spawn(_))), "{outcome:?}");
}
