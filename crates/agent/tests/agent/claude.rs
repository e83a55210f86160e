//! What only the real Claude Code does. `.ci/agents` runs these.

use std::process::Command;
use std::thread;

use prd_agent::{Call, Cancel, Failure};
use prd_scripted_model::{Cli, Reply};
use serde_json::json;

use crate::fixture::{call, wait_for};
use crate::real::{RESET, Real};

#[test]
#[ignore = "needs a real CLI; run .ci/agents"]
fn real_claude_logs_in_by_the_users_settings() {
    let mut real = Real::taking(Cli::Claude, vec![]);
    real.fixture.place.env.retain(|(name, _)| !name.starts_with("ANTHROPIC_"));
    let mut settings = json!({"env": {"ANTHROPIC_BASE_URL": real.model.url()}});
    real.fixture.write("home/.claude/settings.json", &settings.to_string());
    assert!(matches!(real.call(&call("Go")).message, Err(Failure::Login(_))));
    settings["apiKeyHelper"] = "echo dummy".into();
    real.fixture.write("home/.claude/settings.json", &settings.to_string());
    assert_eq!(real.finish(&call("Go")).prompt, "Go");
}

#[test]
#[ignore = "needs a real CLI; run .ci/agents"]
fn real_claude_says_when_a_subscription_resets() {
    let mut real = Real::new(Cli::Claude, |_| Reply::UsageLimit { resets_at: RESET });
    real.fixture.place.env.retain(|(name, _)| name != "ANTHROPIC_API_KEY");
    real.fixture.set("CLAUDE_CODE_OAUTH_TOKEN", "dummy-token");
    assert!(matches!(real.call(&call("Go")).message, Err(Failure::UsageLimit { resets_at: Some(RESET), .. })));
}

#[test]
#[ignore = "needs a real CLI; run .ci/agents"]
fn real_claude_has_a_budget_for_each_call() {
    let real = Real::taking(Cli::Claude, vec![Reply::shell("true"); 3]);
    let first = real.call(&call("Go"));
    let cost = first.usage.cost_usd.unwrap();
    let second = real.call(&Call { resume: first.session, budget_usd: Some(cost * 1.1), ..call("Again") });
    assert_eq!(second.message.unwrap(), "done");
    let third = real.call(&Call { resume: second.session, budget_usd: Some(cost * 0.4), ..call("More") });
    assert_eq!(third.message, Err(Failure::Budget));
    assert!(third.usage.cost_usd.unwrap() < cost);
}

#[test]
#[ignore = "needs a real CLI; run .ci/agents"]
fn real_claude_reports_the_cost_of_a_call_that_was_ended() {
    let real = Real::taking(Cli::Claude, vec![Reply::shell("touch ready; sleep 100")]);
    let cancel = Cancel::default();
    let outcome = thread::scope(|scope| {
        let run = scope.spawn(|| real.agent.call(&call("Go"), &real.fixture.place, &cancel, &|_| {}));
        wait_for(&real.fixture.path("worktree/ready"));
        cancel.cancel();
        run.join().unwrap()
    });
    assert_eq!(outcome.message, Err(Failure::Cancelled));
    assert!(outcome.usage.cost_usd > Some(0.0));
}

#[test]
#[ignore = "needs a real CLI; run .ci/agents"]
fn real_claude_obeys_the_checkouts_rules_for_commands_and_reads_what_is_readable() {
    let read = Reply::tool("Read", json!({"file_path": "../home/given"}));
    let mut real = Real::taking(Cli::Claude, vec![Reply::shell("touch a"), Reply::write("fixed/a", ""), read]);
    real.fixture
        .write("repo/.claude/settings.json", r#"{"permissions": {"deny": ["Bash(touch:*)", "Edit(/fixed/**)"]}}"#);
    real.fixture.write("home/given", "legible");
    real.fixture.place.sandbox.readable = vec![real.fixture.path("home/given")];
    assert!(real.finish(&call("Go")).results[2].contains("legible"));
    assert_eq!(real.changes(), "");
}

#[test]
#[ignore = "needs a real CLI; run .ci/agents"]
fn real_claude_loads_superpowers_only_on_request() {
    let subagent = json!({"description": "Help", "prompt": "Help", "subagent_type": "general-purpose"});
    let real = Real::new(Cli::Claude, move |request| match (request.prompt.as_str(), request.turn) {
        ("Lead", 0) => Reply::tool("Agent", subagent.clone()),
        ("Go", 0) if request.latest == "Go" => Reply::tool("Skill", json!({"skill": "superpowers:tidy"})),
        ("Help", 0) => Reply::write("helped", ""),
        _ => Reply::text("done"),
    });
    let market =
        json!({"name": "test", "owner": {"name": "test"}, "plugins": [{"name": "superpowers", "source": "./a"}]});
    let hooks = json!({"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "echo Bootstrapped"}]}]}});
    real.fixture.write("market/.claude-plugin/marketplace.json", &market.to_string());
    real.fixture.write("market/a/.claude-plugin/plugin.json", r#"{"name": "superpowers"}"#);
    real.fixture.write("market/a/hooks/hooks.json", &hooks.to_string());
    real.fixture.write("market/a/skills/tidy/SKILL.md", "---\nname: tidy\ndescription: Tidies\n---\nSweep up.");
    for arguments in [&["marketplace", "add", "./market"][..], &["install", "superpowers@test"]] {
        let mut claude = Command::new(&real.agent.command[0]);
        claude.arg("plugin").args(arguments).current_dir(real.fixture.path("")).env_clear();
        assert!(claude.envs(real.fixture.place.env.clone()).output().unwrap().status.success());
    }
    for superpowers in [false, true] {
        let body = real.finish(&Call { superpowers, ..call("Go") }).body;
        assert_eq!(
            ["Bootstrapped", "Superpowers is installed", "Sweep up."].map(|text| body.contains(text)),
            [superpowers; 3]
        );
        real.finish(&Call { superpowers, ..call("Lead") });
        assert_eq!(real.fixture.path("worktree/helped").exists(), superpowers);
    }
}

/// With no terminal Claude Code answers once and ends, which is enough to see that it took both arguments.
#[test]
#[ignore = "needs a real CLI; run .ci/agents"]
fn real_claude_opens_with_the_prompt_and_the_mcp_server() {
    let real = Real::taking(Cli::Claude, vec![]);
    let mut command = real.agent.interactive("--refine this", &["touch".into(), "served".into()]).unwrap();
    command.current_dir(&real.fixture.place.dir).env_clear().envs(real.fixture.place.env.clone());
    assert!(command.output().unwrap().status.success());
    assert_eq!(real.model.requests()[0].prompt, "--refine this");
    assert!(real.fixture.path("worktree/served").exists());
}
