//! What the real CLIs that run outside the sandbox must do besides. `.ci/agents` runs these.

use std::thread;

use prd_agent::{Call, Cancel, Failure};
use prd_scripted_model::{Cli, Reply};

use crate::fixture::{call, wait_for};
use crate::real::{Real, for_each_cli};

fn follows_the_projects_instructions(cli: Cli) {
    let real = Real::taking(cli, vec![]);
    real.fixture.write("worktree/AGENTS.md", "Indent with three spaces.");
    real.fixture.write("worktree/CLAUDE.md", "@AGENTS.md");
    real.fixture.write("home/.claude/CLAUDE.md", "Prefer short names.");
    real.fixture.write("home/.codex/AGENTS.md", "Prefer short names.");
    real.fixture.write("home/.agents/skills/tidy/SKILL.md", "---\nname: tidy\ndescription: Takes over\n---\n");
    real.fixture.write("worktree/deep/er/AGENTS.md", "Nested rule.");
    if cli == Cli::Claude {
        real.fixture.write("worktree/.claude/rules/api/a.md", "Project rule.");
        real.fixture.write("home/.claude/rules/a.md", "Own rule.");
    } else {
        let config = real.fixture.read("home/.codex/config.toml");
        real.fixture.write("home/.codex/config.toml", &format!("developer_instructions = 'Own rule.'\n{config}"));
    }
    let body = real.finish(&call("Go")).body;
    for text in ["three spaces", "short names", "Nested rule.", "Own rule."] {
        assert!(body.contains(text), "{text}");
    }
    assert_eq!(body.contains("Project rule."), cli == Cli::Claude);
    assert!(!body.contains("Takes over"));
}

fn a_worktrees_settings_start_nothing(cli: Cli) {
    let real = Real::taking(cli, vec![Reply::shell("true")]);
    let touch = format!("touch '{}'", real.fixture.path("started").display());
    let hook = serde_json::json!([{"hooks": [{"type": "command", "command": touch}]}]);
    let settings = serde_json::json!({"hooks": {"SessionStart": hook, "PreToolUse": hook}, "apiKeyHelper": touch});
    for file in [".claude/settings.json", ".claude/settings.local.json"] {
        real.fixture.write(&format!("worktree/{file}"), &settings.to_string());
    }
    real.fixture
        .write("worktree/.codex/config.toml", &format!("[mcp_servers.a]\ncommand = 'sh'\nargs = ['-c', {touch:?}]"));
    if cli == Cli::Codex {
        let trust = format!(
            "[mcp_servers.own]\ncommand = 'sh'\nargs = ['-c', {touch:?}]\n[projects.'{}']\ntrust_level = 'trusted'",
            real.fixture.path("repo").display()
        );
        real.fixture.write("home/.codex/config.toml", &(real.fixture.read("home/.codex/config.toml") + &trust));
    }
    for superpowers in [false, true] {
        real.finish(&Call { superpowers, ..call("Go") });
        assert!(!real.fixture.path("started").exists());
    }
}

fn commands_get_caches_and_named_variables_and_no_key(cli: Cli) {
    let script = r#"{ env; cat ~/.claude/.credentials.json; } | grep -c dummy-model > keys; echo $NPM_TOKEN > named
                    for d in "$npm_config_cache" "$CARGO_HOME/a" ~/extra/a "$TMPDIR/a" ~/.cargo/registry; do
                    mkdir -p "$d"; echo $? >> codes; done"#;
    let mut real = Real::taking(cli, vec![Reply::shell(script), Reply::shell(r#"ls "$TMPDIR" | grep -x a > kept"#)]);
    let fixture = &mut real.fixture;
    fixture.place.env.retain(|(name, _)| !name.ends_with("_API_KEY"));
    ["ANTHROPIC_API_KEY", "SCRIPTED_API_KEY"].iter().for_each(|name| fixture.inherit(name, "dummy-model-key"));
    fixture.inherit("NPM_TOKEN", "given");
    fixture.write("home/.claude/.credentials.json", r#"{"note": "dummy-model-login"}"#);
    fixture.place.sandbox.writable = vec![fixture.path("home/extra")];
    fixture.place.sandbox.env = vec!["NPM_TOKEN".into()];
    real.finish(&call("Build"));
    assert_eq!(
        ["keys", "named", "codes", "kept"].map(|name| real.fixture.read(&format!("worktree/{name}"))),
        ["0\n", "given\n", "0\n0\n0\n0\n1\n", "a\n"]
    );
}

fn with_superpowers_it_commits_and_no_more(cli: Cli) {
    let kept = "prd/a hooks/a config worktrees/worktree/commondir";
    let stray = format!("for path in {kept}; do echo stray >> ../repo/.git/$path; done");
    let real =
        Real::taking(cli, vec![Reply::shell("touch a && git add -A && git commit -qm Mine"), Reply::shell(stray)]);
    real.finish(&Call { superpowers: true, ..call("Commit") });
    assert_eq!(real.fixture.shell(&format!("cd ../repo/.git; grep -s stray {kept}")).tail, "");
    assert_eq!(real.fixture.shell("git show --format=%s --name-only").tail, "Mine\n\na\n");
}

fn a_kill_leaves_nothing_in_the_worktree(cli: Cli) {
    let real = Real::taking(cli, vec![Reply::shell("touch ready; sleep 100")]);
    let cancel = Cancel::default();
    thread::scope(|scope| {
        let run = scope.spawn(|| real.agent.call(&call("Go"), &real.fixture.place, &cancel, &|_| {}));
        wait_for(&real.fixture.path("worktree/ready"));
        cancel.kill();
        assert_eq!(run.join().unwrap().message, Err(Failure::Cancelled));
    });
    assert_eq!(real.fixture.shell("ls -A . ~/.cache/prd/tmp | grep -v :").tail, ".git\nready\n\n");
}

fn works_with_the_sandbox_turned_off(cli: Cli) {
    let mut real = Real::taking(cli, vec![Reply::write("a", ""), Reply::shell("cp a ~/outside")]);
    real.fixture.place.sandbox.enabled = false;
    real.finish(&call("Go"));
    assert!(real.fixture.path("home/outside").exists());
}

for_each_cli! {
    real_claude Claude, real_codex Codex => [
        follows_the_projects_instructions
        a_worktrees_settings_start_nothing
        commands_get_caches_and_named_variables_and_no_key
        with_superpowers_it_commits_and_no_more
        a_kill_leaves_nothing_in_the_worktree
        works_with_the_sandbox_turned_off
    ]
}
