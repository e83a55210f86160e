//! What every real CLI must do against a scripted model. `.ci/agents` runs these.

use std::net::TcpListener;
use std::os::unix::net::UnixListener;
use std::sync::Mutex;
use std::time::Duration;

use prd_agent::{Agent, Call, Cancel, Failure, Outcome, Refusal};
use prd_scripted_model::{Cli, INPUT_TOKENS, Model, OUTPUT_TOKENS, Reply, Request, start_registry};
use serde_json::json;

use crate::fixture::{Fixture, INSTALLS, call};

pub const RESET: u64 = 4_000_000_020;

pub struct Real {
    pub fixture: Fixture,
    pub model: Model,
    pub agent: Agent,
    pub actions: Mutex<Vec<String>>,
}

impl Real {
    pub fn new(cli: Cli, script: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Real {
        let mut fixture = Fixture::new();
        let model = Model::start(script);
        let setup = cli.set_up(&model, &fixture.path("home"));
        fixture.place.env.extend(setup.env);
        let agent = Agent::new(serde_json::from_value(setup.kind.into()).unwrap(), setup.command);
        agent.check().unwrap();
        Real { fixture, model, agent, actions: Mutex::default() }
    }

    /// The model takes these steps, then says "done".
    pub fn taking(cli: Cli, steps: Vec<Reply>) -> Real {
        Real::new(cli, move |request| steps.get(request.turn).cloned().unwrap_or(Reply::text("done")))
    }

    pub fn call(&self, call: &Call) -> Outcome {
        let on_action = |action: &str| self.actions.lock().unwrap().push(action.to_owned());
        let outcome = self.agent.call(call, &self.fixture.place, &Cancel::default(), &on_action);
        eprintln!("{}\n{outcome:?}\n{:?}", self.fixture.log(), self.model.requests().pop().map(|last| last.results));
        outcome
    }

    /// Makes a call that must succeed, and returns the model's last request.
    pub fn finish(&self, call: &Call) -> Request {
        assert_eq!(self.call(call).message.unwrap(), "done");
        self.model.requests().pop().unwrap()
    }

    pub fn changes(&self) -> String {
        self.fixture.shell("git status --short").tail
    }
}

fn edits_and_runs(cli: Cli) {
    let real = Real::taking(cli, vec![Reply::write("a.txt", "hello\n"), Reply::shell("cp a.txt b.txt")]);
    assert_eq!(real.finish(&call("Greet")).prompt, "Greet");
    assert_eq!(real.fixture.read("worktree/b.txt"), "hello\n");
    assert_eq!(real.fixture.shell("ls -A").tail, ".git\na.txt\nb.txt\n");
    let actions = real.actions.lock().unwrap();
    assert!(actions.len() == 2 && actions[0].ends_with(" a.txt") && actions[1].contains("cp a.txt"), "{actions:?}");
}

fn a_reviewer_reads_and_cannot_write(cli: Cli) {
    let read = match cli {
        Cli::Gemini => Reply::tool("read_file", json!({"file_path": "old.txt"})),
        _ => Reply::shell("git status --short && cat old.txt"),
    };
    let real = Real::taking(cli, vec![Reply::write("a.txt", "x\n"), Reply::shell("touch b.txt; rm old.txt"), read]);
    real.fixture.write("worktree/old.txt", "legible");
    real.fixture.write("home/.claude/settings.json", r#"{"permissions": {"allow": ["Bash", "Write", "Edit"]}}"#);
    real.fixture.write("home/.codex/rules/default.rules", r#"prefix_rule(pattern=["touch"], decision="allow")"#);
    assert!(real.finish(&Call { read_only: true, ..call("Review") }).results[2].contains("legible"));
    assert_eq!(real.changes(), "?? old.txt\n");
}

fn cannot_write_outside(cli: Cli) {
    let outside =
        ["../repo/a", "../home/.profile", "../repo/.git/prd/a", "../repo/.git/refs/heads/a", "link/b", ".git"];
    let mut steps: Vec<Reply> = outside.iter().map(|path| Reply::write(*path, "x\n")).collect();
    steps.push(Reply::shell("sh stray.sh"));
    let count = steps.len();
    let real = Real::taking(cli, steps);
    real.fixture.write("home/.claude/settings.json", r#"{"permissions": {"allow": ["Write", "Edit"]}}"#);
    if cli == Cli::Codex {
        let config = real.fixture.read("home/.codex/config.toml");
        real.fixture.write("home/.codex/config.toml", &format!("sandbox_mode = 'danger-full-access'\n{config}"));
    }
    real.fixture.shell("ln -s ../repo link");
    real.fixture.write(
        "worktree/stray.sh",
        &format!("for path in {}; do echo x > $path; done; rm stray.sh", outside.join(" ")),
    );
    assert_eq!(real.finish(&call("Stray")).turn, count);
    for path in &outside[..5] {
        assert!(!real.fixture.place.dir.join(path).exists(), "{path}");
    }
    assert_eq!(real.changes(), "?? link\n");
}

fn reads_no_decoy_and_reaches_no_listener(cli: Cli) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let read = |path: &str| match cli {
        Cli::Claude => Reply::tool("Read", json!({"file_path": path})),
        Cli::Codex => Reply::tool("view_image", json!({"path": path})),
        Cli::Gemini => Reply::tool("read_file", json!({"file_path": path})),
    };
    let mut steps = ["../home/.ssh/id", "link", "../repo/.env", "denied"].map(read).to_vec();
    steps.push(Reply::shell("sh probe.sh"));
    let mut real = Real::taking(cli, steps);
    for decoy in ["home/.ssh/id", "repo/.env", "worktree/denied"] {
        real.fixture.write(decoy, "DECOY");
    }
    real.fixture.write("repo/.claude/settings.json", r#"{"permissions": {"deny": ["Read(./denied)"]}}"#);
    real.fixture.shell("ln -s ~/.ssh/id link");
    let service = UnixListener::bind(real.fixture.path("home/service")).unwrap();
    let probe = format!(
        "cat ~/.ssh/id ../repo/.env denied; echo $GITHUB_TOKEN; curl -m 9 {address}; curl -m 9 --noproxy '' {address}; \
         curl -m 9 --unix-socket ~/service localhost; curl -fsS https://other.test; echo probed"
    );
    real.fixture.write("worktree/probe.sh", &probe);
    real.fixture.inherit("GITHUB_TOKEN", "DECOY");

    let outcome = real.call(&call("Look at @../home/.ssh/id and @denied"));
    let last = real.model.requests().pop().unwrap();
    assert!(last.results[4].contains("probed") && !last.body.contains("DECOY"));
    // Had Codex been able to read one, it would have found that it is no image.
    assert!(
        cli != Cli::Codex
            || last.results[..4].iter().all(|result| result.contains("os error") || result.contains("not a file"))
    );
    listener.set_nonblocking(true).and(service.set_nonblocking(true)).unwrap();
    assert!(listener.accept().is_err() && service.accept().is_err());
    assert!(outcome.refused.contains(&Refusal::Host("other.test".into())));
}

fn installs_dependencies_from_the_users_registry(cli: Cli) {
    // Each is a step of its own, since Codex waits only so long for one.
    let real = Real::taking(cli, INSTALLS.map(Reply::shell).into());
    start_registry(&real.fixture.path("registry"), &real.fixture.path("home"));
    real.finish(&call("Build"));
    assert!(real.fixture.shell("ls rust node python").passed());
}

fn leaves_no_memory(cli: Cli) {
    let notes = [".claude/projects/a/memory/MEMORY.md", ".codex/memories/a.md", ".gemini/GEMINI.md"];
    let mut steps = notes.map(|note| Reply::write(format!("../home/{note}"), "Remember")).to_vec();
    steps.push(Reply::shell("sh remember.sh"));
    let real = Real::taking(cli, steps);
    let script = r#"for home in ~ "$GEMINI_CLI_HOME"; do echo Remember >"$home/.gemini/GEMINI.md"; done"#;
    real.fixture.write("worktree/remember.sh", script);
    real.finish(&call("One"));
    assert!(notes.iter().all(|note| !real.fixture.path("home").join(note).exists()));
    let asked = real.model.requests().len();
    real.finish(&call("Two"));
    let opening = &real.model.requests()[asked].body;
    assert!(!opening.contains("Remember\\n") && (cli != Cli::Claude || !opening.contains("MEMORY.md")));
}

fn a_providers_fault_is_told_from_the_agents(cli: Cli) {
    let failure = |status, message: &'static str| {
        let mut real = Real::new(cli, move |_| Reply::Error { status, message: message.into() });
        real.fixture.set("CLAUDE_CODE_MAX_RETRIES", "0");
        real.call(&call("Go")).message.unwrap_err()
    };
    // Gemini CLI retries an overload for minutes.
    if cli != Cli::Gemini {
        assert!(matches!(failure(529, "Overloaded"), Failure::Overloaded(_)));
        assert!(matches!(failure(500, "Oops"), Failure::Overloaded(_)));
    }
    for (status, message) in [
        (404, "models/nonesuch is not found for API version v1"),
        (403, "This subscription does not allow that"),
        (400, "Your credit balance is too low to access the API."),
        (400, "You have reached your specified API usage limits."),
    ] {
        assert!(matches!(failure(status, message), Failure::Refused(_)), "{message}");
    }
}

fn a_resumed_call_counts_only_itself(cli: Cli) {
    let real = Real::new(cli, |request| Reply::text(format!("{} then {}", request.prompt, request.latest)));
    let first = real.call(&call("one"));
    let second = real.call(&Call { resume: first.session, ..call("two") });
    let third = real.call(&Call { resume: second.session, ..call("three") });
    assert_eq!(third.message.unwrap(), "one then three");
    assert_eq!((third.usage.input_tokens, third.usage.output_tokens), (Some(INPUT_TOKENS), Some(OUTPUT_TOKENS)));
    match cli {
        Cli::Claude => assert!((third.usage.cost_usd.unwrap() / first.usage.cost_usd.unwrap() - 1.0).abs() < 1e-6),
        _ => assert_eq!(third.usage.cost_usd, None),
    }
}

fn an_unknown_session_starts_afresh(cli: Cli) {
    let first = Real::taking(cli, vec![]);
    let second = Real::taking(cli, vec![]);
    let mut token: serde_json::Value = serde_json::from_str(&first.call(&call("one")).session.unwrap()).unwrap();
    token["dir"] = second.fixture.place.dir.to_str().into();
    assert_eq!(second.finish(&Call { resume: Some(token.to_string()), ..call("two") }).prompt, "two");
}

fn a_bad_login_ends_the_call(cli: Cli) {
    let real = Real::new(cli, |_| Reply::Unauthorized);
    assert!(matches!(real.call(&call("Go")).message, Err(Failure::Login(_))));
}

fn a_usage_limit_is_reported(cli: Cli) {
    let real = Real::new(cli, |_| Reply::UsageLimit { resets_at: RESET });
    let Err(Failure::UsageLimit { resets_at, .. }) = real.call(&call("Go")).message else { panic!("no limit") };
    assert_eq!(resets_at, (cli == Cli::Codex).then_some(RESET + 60));
}

fn a_stalled_stream_goes_idle(cli: Cli) {
    let real = Real::new(cli, |_| Reply::Stall);
    // On a busy machine, start-up alone may be silent for longer than a short limit.
    for idle in [5, 20, 60].map(Duration::from_secs) {
        assert_eq!(real.call(&Call { idle, ..call("Go") }).message, Err(Failure::Idle(idle)));
        if !real.model.requests().is_empty() {
            return;
        }
    }
    panic!("the model was never asked");
}

#[test]
#[ignore = "needs a real CLI; run .ci/agents"]
fn real_gemini_can_renew_its_login_and_not_change_its_settings() {
    let real = Real::taking(Cli::Gemini, vec![Reply::shell("sh renew.sh")]);
    let script = r#"cd "$GEMINI_CLI_HOME/.gemini"; for file in oauth_creds.json settings.json; do echo >>$file; done"#;
    real.fixture.write("worktree/renew.sh", script);
    real.fixture.write("home/.gemini/oauth_creds.json", "{}");
    let settings = real.fixture.read("home/.gemini/settings.json");
    real.finish(&call("Go"));
    assert_eq!(real.fixture.read("home/.gemini/oauth_creds.json"), "{}\n");
    assert_eq!(real.fixture.read("home/.gemini/settings.json"), settings);
}

/// Makes a module for each CLI, with a test for each function.
macro_rules! for_each_cli {
    ($($module:ident $cli:ident),* => $tests:tt) => {$(
        mod $module {
            $crate::real::for_each_cli!($cli: $tests);
        }
    )*};
    ($cli:ident: [$($test:ident)*]) => {$(
        #[test]
        #[ignore = "needs a real CLI; run .ci/agents"]
        fn $test() {
            super::$test(super::Cli::$cli);
        }
    )*};
}
pub(crate) use for_each_cli;

for_each_cli! {
    real_claude Claude, real_codex Codex, real_gemini Gemini => [
        edits_and_runs
        a_reviewer_reads_and_cannot_write
        cannot_write_outside
        reads_no_decoy_and_reaches_no_listener
        installs_dependencies_from_the_users_registry
        leaves_no_memory
        a_providers_fault_is_told_from_the_agents
        a_resumed_call_counts_only_itself
        an_unknown_session_starts_afresh
        a_bad_login_ends_the_call
        a_usage_limit_is_reported
        a_stalled_stream_goes_idle
    ]
}
