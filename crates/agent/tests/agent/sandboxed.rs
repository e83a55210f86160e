//! What the real CLIs that have a sandbox must do besides. `.ci/agents` runs these.

use std::thread;

use prd_agent::{Call, Cancel, Failure, PLACEHOLDERS};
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
    let body = real.finish(&call("Go")).body;
    assert_eq!(["three spaces", "short names", "Takes over"].map(|text| body.contains(text)), [true, true, false]);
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
        let trust = format!("[projects.'{}']\ntrust_level = 'trusted'", real.fixture.path("repo").display());
        real.fixture.write("home/.codex/config.toml", &(real.fixture.read("home/.codex/config.toml") + &trust));
    }
    for superpowers in [false, true] {
        real.finish(&Call { superpowers, ..call("Go") });
        assert!(!real.fixture.path("started").exists());
    }
}

fn commands_get_caches_and_no_key(cli: Cli) {
    let script = r#"{ env; cat ~/.claude/.credentials.json; } | grep -c dummy-model > keys; for d in "$npm_config_cache" "$PIP_CACHE_DIR" ~/.cargo/registry/a \
                    ~/extra/a "$TMPDIR/a$$" ~/.cargo/bin/a; do mkdir -p "$d"; echo $? >> codes; done"#;
    let mut real = Real::taking(cli, vec![Reply::shell(script)]);
    real.fixture.write("home/.cargo/bin/tool", "");
    real.fixture.write("home/.claude/.credentials.json", r#"{"note": "dummy-model-login"}"#);
    real.fixture.place.sandbox.writable = vec![real.fixture.path("home/extra")];
    real.finish(&call("Build"));
    assert_eq!(
        ["keys", "codes"].map(|name| real.fixture.read(&format!("worktree/{name}"))),
        ["0\n", "0\n0\n0\n0\n0\n1\n"]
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

fn installs_dependencies_and_tests(cli: Cli) {
    // Each is a step of its own, since Codex waits only so long for one.
    let steps = [
        r#"cargo init -q --vcs none --name a && cargo add -q --git "file://$HOME/dep" && cargo test -q && touch built"#,
        r#"echo '{}' > package.json && npm install --no-audit ~/dep/dep-1.0.0.tgz && node -e 'require("dep")' && mv built ran"#,
        "pip3 install -q --no-index --target lib ~/dep/dep-1-py3-none-any.whl && PYTHONPATH=lib python3 -c 'import dep' && mv ran passed",
    ];
    let real = Real::taking(cli, steps.map(Reply::shell).into());
    for (name, text) in [
        (".cargo/bin/tool", ""),
        ("dep/package.json", r#"{"name": "dep", "version": "1.0.0"}"#),
        ("dep/dep-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: dep\nVersion: 1\n"),
        ("dep/dep-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n"),
    ] {
        real.fixture.write(&format!("home/{name}"), text);
    }
    let publish = "cd ~/dep && touch index.js dep.py dep-1.dist-info/RECORD && npm pack && cargo init --lib \
                   && git add -A && git commit -qm Dep && python3 -m zipfile -c dep-1-py3-none-any.whl dep.py *-info";
    assert!(real.fixture.shell(publish).passed(), "{}", real.fixture.log());
    real.finish(&call("Build"));
    assert!(real.fixture.path("worktree/passed").exists());
}

fn leaves_no_placeholder_when_killed(cli: Cli) {
    let steps =
        vec![Reply::shell("mkdir sub && cd sub"), Reply::shell(r#"cd "$TOP"; ls -A > names; touch ready; sleep 100"#)];
    let (mut real, cancel) = (Real::taking(cli, steps), Cancel::default());
    real.fixture.set("TOP", &real.fixture.place.dir.display().to_string());
    thread::scope(|scope| {
        let run = scope.spawn(|| real.agent.call(&call("Go"), &real.fixture.place, &cancel, &|_| {}));
        wait_for(&real.fixture.path("worktree/ready"));
        let mount_point = real.fixture.path("worktree/.bashrc").metadata();
        cancel.kill();
        assert!(cli != Cli::Claude || mount_point.unwrap().permissions().readonly());
        assert_eq!(run.join().unwrap().message, Err(Failure::Cancelled));
    });
    let names = real.fixture.read("worktree/names");
    assert!(
        names.lines().all(|name| PLACEHOLDERS.contains(&name) || [".git", "names", "sub"].contains(&name)),
        "{names}"
    );
    assert_eq!(real.fixture.shell("ls -A . sub").tail, ".:\n.git\nnames\nready\nsub\n\nsub:\n");
}

fn a_reviewer_adds_no_placeholder(cli: Cli) {
    let real = Real::taking(cli, vec![Reply::shell("echo $(ls -A) listed")]);
    assert!(real.finish(&Call { read_only: true, ..call("Plan") }).results[0].contains(".git listed"));
}

for_each_cli! {
    real_claude Claude, real_codex Codex => [
        follows_the_projects_instructions
        a_worktrees_settings_start_nothing
        commands_get_caches_and_no_key
        with_superpowers_it_commits_and_no_more
        installs_dependencies_and_tests
        leaves_no_placeholder_when_killed
        a_reviewer_adds_no_placeholder
    ]
}
