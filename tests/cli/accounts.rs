//! Who pays, and what happens when an allowance runs out, through the real CLIs. `.ci/agents` runs these.

use std::time::{SystemTime, UNIX_EPOCH};

use prd_scripted_model::{Cli, Model, Reply, Request};
use serde_json::json;

use crate::agents::{DONE, PASS, after_one, with_cli};
use crate::fixture::{Fixture, has};

fn obliging(request: &Request) -> Reply {
    match request.prompt.contains("independent reviewer") {
        true => Reply::text(PASS),
        false => after_one(request, "touch card-$PRD_CARD.txt", DONE),
    }
}

fn subscribe_to_claude(fx: &Fixture) {
    let login = json!({"accessToken": "dummy-login", "refreshToken": "dummy", "expiresAt": 4_000_000_000_000_u64,
        "scopes": ["user:inference"], "subscriptionType": "max"});
    fx.write("../.claude/.credentials.json", &json!({"claudeAiOauth": login}).to_string());
}

fn add_to_agent(fx: &Fixture, line: &str) {
    fx.write("prd.toml", &format!("{}\n{line}", fx.read("prd.toml")));
    fx.sh("git commit -qam Configure");
}

#[track_caller]
fn assert_last_paid_by(model: &Model, credential: &str) {
    has(&model.requests().last().unwrap().credential, credential);
}

#[test]
#[ignore = "run by .ci/agents"]
fn real_claude_subscriber_pays_by_key_only_by_choice_and_notional_dollars_block_nothing() {
    let model = Model::start(obliging);
    let fx = with_cli(Cli::Claude, &model, "[limits]\ncard_usd = 0.0001");
    fx.prd("doctor").says("paid by the API key in ANTHROPIC_API_KEY");
    subscribe_to_claude(&fx);
    fx.prd("doctor").says("paid by your Claude subscription; ANTHROPIC_API_KEY is not used");
    fx.lite("Card");
    fx.prd("run").exits(0).says("paid by your Claude subscription");
    assert!(model.requests().iter().all(|request| request.credential == "Bearer dummy-login"));
    assert!(fx.card(1)["cost"].is_null());

    add_to_agent(&fx, "api_key = true");
    fx.lite("Card");
    fx.prd("run").exits(3).says("paid by the API key").says("spent its budget");
    assert_last_paid_by(&model, "dummy-model-key");
}

#[test]
#[ignore = "run by .ci/agents"]
fn real_codex_subscriber_pays_by_key_only_by_choice() {
    let model = Model::start(obliging);
    let mut fx = with_cli(Cli::Codex, &model, "");
    let config =
        fx.read("../.codex/config.toml").replace("env_key = \"SCRIPTED_API_KEY\"", "requires_openai_auth = true");
    fx.write("../.codex/config.toml", &config);
    fx.lite("Card");
    fx.prd("run").exits(1).says("Codex is not logged in; run: codex login");

    // An unsigned token whose claims are {"exp":4000000000}.
    let token = "eyJhbGciOiJub25lIn0.eyJleHAiOjQwMDAwMDAwMDB9.dummy";
    let tokens = json!({"id_token": token, "access_token": token, "refresh_token": "dummy", "account_id": "dummy"});
    let login = json!({"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": "2099-01-01T00:00:00Z"});
    fx.write("../.codex/auth.json", &login.to_string());
    fx.env.push(("CODEX_API_KEY".into(), "dummy-model-key".into()));
    fx.prd("run").exits(0).says("paid by your ChatGPT subscription; CODEX_API_KEY is not used");
    assert_last_paid_by(&model, token);

    add_to_agent(&fx, "api_key = true");
    fx.lite("Card");
    fx.prd("run").exits(0);
    assert_last_paid_by(&model, "dummy-model-key");
}

#[test]
#[ignore = "run by .ci/agents"]
fn real_missing_login_is_named_before_any_card_starts() {
    for cli in [Cli::Claude, Cli::Codex, Cli::Gemini] {
        let model = Model::start(obliging);
        let mut fx = with_cli(cli, &model, "");
        fx.env.retain(|(name, _)| !name.ends_with("_API_KEY"));
        fx.lite("Card");
        let cause = if cli == Cli::Codex { "needs a key in SCRIPTED_API_KEY" } else { "is not logged in" };
        fx.prd("doctor").exits(1).says(cause);
        fx.prd("run").exits(1).says(cause);
        assert!(fx.card(1)["calls"][0].is_null() && model.requests().is_empty());
    }
}

#[test]
#[ignore = "run by .ci/agents"]
fn real_acp_agent_is_logged_in_when_it_asks() {
    let model = Model::start(obliging);
    let mut fx = with_cli(Cli::Gemini, &model, "");
    fx.env.retain(|(name, _)| !name.contains("GEMINI"));
    fx.lite("Card");
    fx.prd("run").exits(1).says("set its `login` to one of");
    fx.env
        .extend([("GOOGLE_API_KEY".into(), "dummy-other-key".into()), ("GOOGLE_VERTEX_BASE_URL".into(), model.url())]);
    add_to_agent(&fx, "login = 'vertex-ai'");
    fx.start("run").wait().exits(0);
    assert_last_paid_by(&model, "dummy-other-key");
}

#[test]
#[ignore = "run by .ci/agents"]
fn real_agent_that_reports_no_cost_has_a_budget_in_tokens() {
    let model = Model::start(obliging);
    let fx = with_cli(Cli::Codex, &model, "[limits]\ncard_tokens = 2000");
    fx.lite("Card");
    fx.prd("run").exits(3).says("it has spent its budget of 2000 tokens");
}

#[test]
#[ignore = "run by .ci/agents"]
fn real_work_fails_over_to_codex_and_returns_to_claude_after_the_reset() {
    let now = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs();
    let reset = std::sync::Arc::new(std::sync::OnceLock::new());
    let known = reset.clone();
    let claude = Model::start(move |request| match *known.get_or_init(|| now() + 8) {
        resets_at if now() < resets_at => Reply::UsageLimit { resets_at },
        _ => obliging(request),
    });
    let codex = Model::start(obliging);
    let roles = "[roles]\nimplement = ['default', 'codex']\nreview = ['codex']\n[agents.codex]\nkind = 'codex'";
    let mut fx = with_cli(Cli::Claude, &claude, roles);
    subscribe_to_claude(&fx);
    fx.env.extend(Cli::Codex.set_up(&codex, &fx.root).env.into_iter().filter(|(name, _)| name.ends_with("_KEY")));
    let _run = fx.watch();
    fx.lite("First");
    fx.await_statuses("done");
    fx.prd("show 1").says("codex: implement, review").says("agent default: waits for the usage limit");
    crate::fixture::until("the reset", || now() > reset.get().unwrap() + 1);
    fx.lite("Second");
    fx.await_statuses("done done");
    fx.prd("show 2").says("codex: review; default: implement");
    fx.prd("stats").says("By agent");
    assert_eq!(fx.sh("git log -2 --format=%b | grep Agent"), "Agent: claude\nAgent: codex");
}
