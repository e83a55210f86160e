//! The faces that a chat uses: MCP, the plugin's hook, refine and split.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::fixture::{Fixture, PRD, has};

#[test]
fn mcp_serves_its_tools_and_holds_no_lock_between_calls() {
    let fx = Fixture::new().script(r#"implement() { reply '{"status": "needs_context", "question": "Which?"}'; }"#);
    let mut server = fx.command(PRD).arg("mcp").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut input = server.stdin.take().unwrap();
    let mut output = BufReader::new(server.stdout.take().unwrap()).lines();
    let mut rpc = move |method: &str, params: Value| {
        writeln!(input, "{}", json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})).unwrap();
        let reply: Value = serde_json::from_str(&output.next().unwrap().unwrap()).unwrap();
        if method == "initialize" {
            writeln!(input, "{}", json!({"jsonrpc": "2.0", "method": "notifications/initialized"})).unwrap();
        }
        reply
    };
    let hello =
        json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
    assert_eq!(rpc("initialize", hello)["result"]["serverInfo"]["name"], "prd");
    let tools = rpc("tools/list", json!({}))["result"]["tools"].clone();
    let names: Vec<_> = tools
        .as_array()
        .unwrap()
        .iter()
        .filter(|tool| tool["description"].is_string())
        .map(|tool| tool["name"].as_str().unwrap())
        .collect();
    assert_eq!(names, ["add", "answer", "comment", "conflicts", "edit", "import", "list", "show", "status", "summary"]);

    let mut call = move |name: &str, arguments: Value| {
        rpc("tools/call", json!({"name": name, "arguments": arguments})).to_string()
    };
    has(&call("add", json!({"title": "From a chat", "files": ["a.rs"], "lite": true})), r#"\"status\":\"idea\""#);
    has(&call("add", json!({"title": "Sneaked", "ready": true})), "unknown field");
    has(&call("edit", json!({"id": 1, "files": ["b.rs"], "body": "Agreed"})), r#"\"files\":[\"b.rs\"]"#);
    has(&call("edit", json!({"id": 1, "after": [1]})), r#""isError":true"#);
    fx.prd("approve 1").exits(0);
    fx.prd("run").exits(3);
    has(&call("status", json!({})), "Which?");
    has(&call("list", json!({"status": "blocked"})), "From a chat");
    has(&call("conflicts", json!({})), r#""text":"[]""#);
    has(&call("answer", json!({"id": 1, "text": "That one"})), r#"\"status\":\"ready\""#);
    has(&call("show", json!({"id": 1})), "That one");
    fx.write(".kiro/specs/due-dates/tasks.md", "- [ ] 1. Show them in src/due.ts\n- [ ]* 2. Polish\n");
    let imported = call("import", json!({"path": "."}));
    has(&imported, r#"\"status\":\"idea\""#);
    has(&imported, "optional");
    fx.write("cards.jsonl", r#"{"title": "Sneaked", "status": "ready"}"#);
    has(&call("import", json!({"path": "cards.jsonl"})), "only the user approves");
    assert!(!call("list", json!({})).contains("Sneaked"));
    fx.write("cards.jsonl", r#"{"title": "Held", "key": "a", "hold": true}"#);
    fx.prd("import cards.jsonl --ready").exits(0);
    for line in [r#"{"title": "Held", "key": "a"}"#, r#"{"title": "Held", "key": "a", "hold": true, "status": "done"}"#]
    {
        fx.write("cards.jsonl", line);
        has(&call("import", json!({"path": "cards.jsonl"})), "only the user approves");
    }
    drop(call);
    assert!(server.wait().unwrap().success());
}

#[test]
fn the_hook_prints_one_shape_and_is_silent_where_it_has_nothing_to_say() {
    let fx = Fixture::new().script("implement() { write; prd hook >\"$ROOT/inside\"; }");
    assert_eq!(fx.sh("prd hook; cd ..; prd hook"), "");
    assert!(!fx.exists(".git/prd"));
    fx.lite("Card --hold");
    fx.prd("run").exits(3);
    assert_eq!(fx.read("../inside"), "");
    let hook = |env: &str| serde_json::from_str::<Value>(&fx.sh(&format!("{env} prd hook"))).unwrap();
    let text = hook("")["additionalContext"].clone();
    has(text.as_str().unwrap(), "Needs the user: 1 \"Card\".");
    assert_eq!(
        hook("CLAUDE_PLUGIN_ROOT=x"),
        json!({"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": text}})
    );
    assert_eq!(hook("CLAUDE_PLUGIN_ROOT=x CURSOR_PLUGIN_ROOT=x"), json!({"additional_context": text}));
}

#[test]
fn refine_gives_the_agent_the_related_cards_and_lets_it_edit_only_this_one() {
    let fx = Fixture::new();
    fx.executable("../chat", "echo \"$PRD_PROMPT\" >$ROOT/prompt; prd edit 2 --body Agreed --tag auth; prd approve 2; prd edit 1 --title Other; exit 0");
    fx.configure("[agent]\ncommand = ['../chat']");
    fx.sh("prd add Rival --file src/; prd add Vague --file src/a.rs; prd add Unrelated");
    let _run = fx.watch();
    fx.prd("refine 2").exits(0).says("only a person may");
    has(&fx.read("../prompt"), "<related_or_conflicting_cards>\n- 1 (idea) Rival; files: src/; tags: \n</related");
    assert_eq!(
        json!([fx.card(2)["body"], fx.card(2)["status"], fx.card(1)["title"]]),
        json!(["Agreed", "idea", "Rival"])
    );
}

#[test]
fn split_adds_checked_ideas_all_or_nothing() {
    let fx = Fixture::new();
    fx.executable("../splitter", "grep -q 'A shop' && cat $ROOT/reply");
    fx.configure("[agent]\ncommand = ['../splitter']");
    fx.sh("echo 'A shop' >../needs.md; prd add Earlier");
    for (second, cause) in [
        (json!({"id": 2, "title": "B", "files": ["../x"]}), "outside"),
        (json!({"id": 2, "title": "B", "after": [2]}), "cycle"),
        (json!({"title": "B", "after": [9]}), "none of them"),
    ] {
        fx.write("../reply", &json!({"status": "done", "cards": [{"id": 1, "title": "A"}, second]}).to_string());
        fx.prd("split ../needs.md").exits(1).says(cause);
    }
    fx.write("../reply", &json!({"cards": [{"id": 1, "title": "A", "status": "ready"}, {"id": 2, "title": "B", "after": [1], "tags": ["db"]}]}).to_string());
    fx.prd("split ../needs.md").exits(0);
    assert_eq!((fx.statuses().as_str(), &fx.card(3)["after"]), ("idea idea idea", &json!([2])));
}
