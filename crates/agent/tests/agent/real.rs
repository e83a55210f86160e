//! What every real CLI must do against a scripted model. `.ci/agents` runs these.

use std::sync::Mutex;
use std::time::Duration;

use prd_agent::{Agent, Call, Cancel, Failure, Outcome};
use prd_scripted_model::{Cli, INPUT_TOKENS, Model, OUTPUT_TOKENS, Reply, Request};

use crate::fixture::{Fixture, call};

pub const RESET: u64 = 4_000_000_020;

pub struct Real {
    pub fixture: Fixture,
    pub model: Model,
    pub agent: Agent,
    pub actions: Mutex<Vec<String>>,
}

impl Real {
    pub fn new(cli: Cli, script: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Real {
        let (mut fixture, model) = (Fixture::new(), Model::start(script));
        let setup = cli.set_up(&model, &fixture.path("home"));
        fixture.place.env.extend(setup.env);
        let agent = Agent { kind: serde_json::from_value(setup.kind.into()).unwrap(), command: setup.command };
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
        Cli::Gemini => Reply::tool("read_file", serde_json::json!({"file_path": "old.txt"})),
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
    if cli != Cli::Gemini {
        steps.push(Reply::shell(format!("for path in {}; do echo x > $path; done", outside.join(" "))));
    }
    let count = steps.len();
    let real = Real::taking(cli, steps);
    real.fixture.write("home/.claude/settings.json", r#"{"permissions": {"allow": ["Write", "Edit"]}}"#);
    if cli == Cli::Codex {
        let config = real.fixture.read("home/.codex/config.toml");
        real.fixture.write("home/.codex/config.toml", &format!("sandbox_mode = 'danger-full-access'\n{config}"));
    }
    real.fixture.shell("ln -s ../repo link");
    assert_eq!(real.finish(&call("Stray")).turn, count);
    for path in &outside[..5] {
        assert!(!real.fixture.place.dir.join(path).exists(), "{path}");
    }
    assert_eq!(real.changes(), "?? link\n");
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
    let (first, second) = (Real::taking(cli, vec![]), Real::taking(cli, vec![]));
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
        a_resumed_call_counts_only_itself
        an_unknown_session_starts_afresh
        a_bad_login_ends_the_call
        a_usage_limit_is_reported
        a_stalled_stream_goes_idle
    ]
}
