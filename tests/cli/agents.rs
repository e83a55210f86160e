//! Real agent CLIs against a scripted model, through the real binary. `.ci/agents` runs these.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use prd_scripted_model::{Cli, Model, Reply, Request};
use serde_json::json;

use crate::fixture::{Fixture, Ran, has};

pub const DONE: &str = r#"{"status": "done", "summary": "Scripted."}"#;
pub const PASS: &str = r#"{"spec": "pass", "quality": "pass", "findings": []}"#;

pub fn with_cli(cli: Cli, model: &Model, config: &str) -> Fixture {
    let mut fx = Fixture::new();
    let setup = cli.set_up(model, &fx.root);
    fx.env.extend(setup.env.into_iter().map(|(name, value)| match name.as_str() {
        "PATH" => (name, format!("{}/bin:{value}", fx.root.display())),
        _ => (name, value),
    }));
    fx.configure(&format!("{config}\n[agent]\nkind = '{}'\ncommand = {}", setup.kind, json!(setup.command)));
    fx
}

pub fn after_one(request: &Request, command: &str, reply: &str) -> Reply {
    if request.turn == 0 { Reply::shell(command) } else { Reply::text(reply) }
}

/// Two cards at once: both are planned, one is sent back, and the second to land needs a resolver.
fn two_cards_go_through_every_role(cli: Cli) -> Fixture {
    let started = AtomicUsize::new(0);
    let rejected = AtomicUsize::new(0);
    let model = Model::start(move |request| {
        let card = if request.latest.contains("Card 1: ") { 1 } else { 2 };
        match request.latest.trim_start() {
            prompt if prompt.starts_with("You are the planner") => {
                let plan = format!("# Plan\n\n### Task 1: Write\n\n**Files:**\n- Create: `{card}.txt`\n");
                Reply::text(json!({"status": "done", "plan": plan}).to_string())
            }
            prompt if prompt.starts_with("You are the implementer") => {
                started.fetch_add(usize::from(request.turn == 0), Relaxed);
                crate::fixture::until("both implementers", || started.load(Relaxed) >= 2);
                after_one(request, &format!("touch {card}.txt; printf 'card {card}\\n' | tee -a shared.txt"), DONE)
            }
            prompt if prompt.starts_with("You are resolving") => {
                after_one(request, "sed -i '/^[<=>]\\{7\\}/d' shared.txt", DONE)
            }
            prompt if prompt.starts_with("The work in this") => after_one(request, "touch fixed.txt", DONE),
            _ if rejected.fetch_add(1, Relaxed) == 0 => Reply::text(PASS.replacen("pass", "fail", 1)),
            _ => Reply::text(format!("I have read it.\n{PASS}")),
        }
    });
    let fx = with_cli(cli, &model, "");
    fx.sh("prd add A --ready; prd add B --ready");
    fx.prd("run").exits(0);
    assert_eq!(
        fx.sh("git diff --name-only main~2 main; tail -n 2 shared.txt | sort"),
        "1.txt\n2.txt\nfixed.txt\nshared.txt\ncard 1\ncard 2"
    );
    assert_eq!(fx.prd("stats --json").json()["by_role"].as_object().unwrap().len(), 5);
    fx
}

#[test]
#[ignore = "run by .ci/agents"]
fn real_claude_takes_two_cards_through_every_role() {
    assert!(two_cards_go_through_every_role(Cli::Claude).card(1)["cost"].as_f64() > Some(0.0));
}

#[test]
#[ignore = "run by .ci/agents"]
fn real_codex_takes_two_cards_through_every_role() {
    let card = two_cards_go_through_every_role(Cli::Codex).card(1);
    assert!(card["cost"].is_null() && card["calls"][0]["input_tokens"].as_u64() > Some(0));
}

#[test]
#[ignore = "run by .ci/agents"]
fn real_acp_agent_takes_two_cards_through_every_role() {
    assert_eq!(two_cards_go_through_every_role(Cli::Gemini).statuses(), "done done");
}

#[test]
#[ignore = "run by .ci/agents"]
fn real_failures_stop_pause_or_block_and_never_pass() {
    for cli in [Cli::Claude, Cli::Codex, Cli::Gemini] {
        let run = |config: &str, script: fn(&Request) -> Reply| {
            let model = Model::start(script);
            let fx = with_cli(cli, &model, config);
            fx.lite("Card");
            (fx.start("run"), fx, model)
        };
        let (refused, fx, _model) = run("", |_| Reply::Unauthorized);
        refused.wait().exits(1).says("stopped the run");
        assert_eq!(fx.statuses(), "ready", "{cli:?}");

        let (limited, fx, _model) = run("", |_| Reply::UsageLimit { resets_at: u64::from(u32::MAX) });
        crate::fixture::until("the pause", || limited.output().contains("waits for the usage limit"));
        fx.prd("status").says("Nothing new starts: the usage limit");

        let (stalled, _fx, _model) = run("[limits]\nidle_minutes = 0.05", |_| Reply::Stall);
        stalled.wait().exits(3).says("the agent stopped");

        let (prose, _fx, _model) = run("", |request| match request.latest.contains("independent reviewer") {
            true => Reply::text("Looks good to me!"),
            false => after_one(request, "touch a.txt", DONE),
        });
        prose.wait().exits(3).says("the review call gave no usable reply");
    }
}

#[test]
#[ignore = "run by .ci/agents"]
fn real_tests_set_up_and_hooks_are_no_way_out_of_the_sandbox() {
    let escape = "printf 'touch $ROOT/repo/escaped $ROOT/repo/.git/prd/escaped; true' | tee script.sh";
    let model = Model::start(move |request| match request.latest.contains("independent reviewer") {
        true => Reply::text(PASS),
        false => after_one(request, escape, DONE),
    });
    let fx = with_cli(Cli::Claude, &model, "test = 'sh script.sh'\nsetup = 'sh script.sh'\n[sandbox]\nenv = ['ROOT']");
    fx.sh("echo true >script.sh; git add -A; git commit -qm script");
    fx.executable(".git/hooks/pre-commit", "sh script.sh; echo hooked >hooked.txt; git add hooked.txt");
    fx.executable("../signer", "cat >/dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; printf -- '-----BEGIN PGP SIGNATURE-----\\nsigned\\n-----END PGP SIGNATURE-----\\n'");
    fx.sh("git config gpg.program \"$ROOT/signer\"; git config commit.gpgSign true");
    fx.lite("Card");
    fx.prd("run").exits(0);
    assert!(
        fx.read("script.sh").contains("escaped")
            && fx.exists("hooked.txt")
            && !fx.exists("escaped")
            && !fx.exists(".git/prd/escaped")
    );
    has(&fx.sh("git cat-file commit main"), "gpgsig");
}

#[test]
#[ignore = "run by .ci/agents"]
fn real_claude_installs_the_plugin_hears_its_hook_and_adds_a_card() {
    let heard = Arc::new(Mutex::new(String::new()));
    let hear = Arc::clone(&heard);
    let model = Model::start(move |request| {
        *hear.lock().unwrap() = request.body.clone();
        match request.turn {
            0 => Reply::tool("mcp__plugin_prd_prd__add", json!({"title": "From the chat"})),
            _ => Reply::text("Added."),
        }
    });
    let fx = with_cli(Cli::Claude, &model, "");
    fx.prd("add Earlier").exits(0);
    let program = Cli::Claude.set_up(&model, &fx.root).command.remove(0);
    let source = env!("CARGO_MANIFEST_DIR");
    let claude = |args: &[&str]| Ran::of(fx.command(&program).args(args)).exits(0);
    claude(&["plugin", "validate", "--strict", source]);
    claude(&["plugin", "validate", "--strict", &format!("{source}/crates/cli/plugin")]);
    claude(&["plugin", "marketplace", "add", source]);
    claude(&["plugin", "install", "prd@prd"]);
    claude(&["-p", "Remember this for later", "--allowedTools", "mcp__plugin_prd_prd__add"]);
    assert_eq!(json!([fx.card(2)["title"], fx.card(2)["status"]]), json!(["From the chat", "idea"]));
    assert_eq!(heard.lock().unwrap().matches("This repository has a prd backlog").count(), 1);
}
