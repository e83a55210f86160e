//! What models really reply, and do meanwhile, through the real CLIs. `.ci/agents` runs these.

use prd_scripted_model::{Cli, Model, Reply, Request};
use serde_json::json;

use crate::agents::{DONE, PASS, after_one, with_cli};
use crate::fixture::{has, until};

const ALL: [Cli; 3] = [Cli::Claude, Cli::Codex, Cli::Gemini];
const PLAN: &str =
    "# Plan\n\n## Notes\nMind `\\d+`.\n\n### Task 1: Write\n\n**Files:**\n- Create: `a.txt`\n\n{\"status\": \"done\"}";

fn is_review(request: &Request) -> bool {
    request.prompt.contains("independent reviewer")
}

fn is_plan(request: &Request) -> bool {
    request.latest.contains("You are the planner")
}

#[test]
#[ignore = "run by .ci/agents"]
fn real_plan_of_one_task_takes_three_calls_in_two_conversations_and_loose_replies_count() {
    for cli in ALL {
        let model = Model::start(|request| match () {
            _ if is_plan(request) => Reply::text(PLAN),
            _ if is_review(request) => Reply::text(
                "```json\n{\"Spec\": \"PASS\", \"quality\": \"Pass\", \"ideas\": null,\n\"findings\": [{\"severity\": \"nit\", \"text\": \"Use \\d\nhere\"}],}\n```\nIts input is `{\"a\": 1}`.",
            ),
            _ => after_one(request, "touch a.txt", DONE),
        });
        let fx = with_cli(cli, &model, "");
        fx.prd("add Card --ready").exits(0);
        fx.prd("run").exits(0);
        assert_eq!(fx.card(1)["calls"].as_array().unwrap().len(), 3, "{cli:?}");
        fx.prd("show 1").says("minor: Use \\d");
        fx.prd("plan 1").says("Mind `\\d+`");
        let requests = model.requests();
        let implementer = requests.iter().find(|request| request.latest.contains("You are the implementer")).unwrap();
        has(&implementer.prompt, "You are the planner");
        let reviewer = requests.iter().find(|request| is_review(request)).unwrap();
        assert!(!reviewer.body.contains("You are the planner"));
        assert_eq!(reviewer.body.contains("\"enum\":[\"pass\",\"fail\"]"), cli != Cli::Gemini, "{cli:?} has a schema");
    }
}

#[test]
#[ignore = "run by .ci/agents"]
fn real_unclear_verdict_is_asked_for_again_in_the_same_conversation() {
    for cli in ALL {
        let model = Model::start(|request| match () {
            _ if request.latest.starts_with("# Second try") && request.body.contains("Mostly fine") => {
                Reply::text(PASS)
            }
            _ if is_review(request) => Reply::text("Mostly fine.\n{\"spec\": \"pass\", \"quality\": \"maybe\"}"),
            _ => after_one(request, "touch a.txt", DONE),
        });
        let fx = with_cli(cli, &model, "");
        fx.lite("Card");
        fx.prd("run").exits(0).says("the review call was asked for its reply again");
        assert_eq!(fx.card(1)["calls"].as_array().unwrap().len(), 2, "{cli:?}");
    }
}

#[test]
#[ignore = "run by .ci/agents"]
fn real_quiet_tests_are_not_idleness_and_a_server_left_running_holds_no_job() {
    for cli in ALL {
        let model = Model::start(move |request| match request.turn {
            _ if is_review(request) => Reply::text(PASS),
            0 => Reply::shell("sleep 16; touch a.txt"),
            1 if cli == Cli::Claude => Reply::tool("Bash", json!({"command": "sleep 3000", "run_in_background": true})),
            1 | 2 => Reply::shell("sleep 3000 >/dev/null 2>&1 &"),
            _ => Reply::text(DONE),
        });
        let fx = with_cli(cli, &model, "[limits]\nidle_minutes = 0.22");
        fx.lite("Card");
        fx.start("run").wait().exits(0);
        assert!(fx.exists("a.txt"), "{cli:?}");
    }
}

#[test]
#[ignore = "run by .ci/agents"]
fn real_reviewer_reads_the_plan_and_a_long_diff_and_runs_the_base() {
    for cli in ALL {
        let model = Model::start(move |request| {
            let word = |after: &str| {
                request
                    .prompt
                    .split(after)
                    .nth(1)
                    .unwrap()
                    .split_whitespace()
                    .next()
                    .unwrap()
                    .trim_end_matches(['.', ','])
            };
            let read = |path: &str| match cli {
                Cli::Claude => Reply::tool("Read", json!({"file_path": path, "limit": 20})),
                Cli::Gemini => Reply::tool("read_file", json!({"file_path": path})),
                Cli::Codex => Reply::shell(format!("head -n 20 {path}")),
            };
            match request.turn {
                _ if is_plan(request) => Reply::text(PLAN),
                _ if !is_review(request) => after_one(request, "seq 770000 800000 | tee a.txt | tail -n 1", DONE),
                0 => read(word("The whole plan is in ")),
                1 => read(word("Read all of it in ")),
                2 => Reply::shell(format!(
                    "git archive {} | tar -xC {1} && cat {1}/shared.txt",
                    word("BASE is "),
                    word("SCRATCH is ")
                )),
                _ => Reply::text(PASS),
            }
        });
        let fx = with_cli(cli, &model, "");
        fx.prd("add Card --body Numbers --ready").exits(0);
        fx.prd("run").exits(0);
        let results = model.requests().into_iter().rfind(is_review).unwrap().results;
        for (result, expected) in results.iter().zip(["Task 1: Write", "+770001", "three"]) {
            has(result, expected);
        }
    }
}

#[test]
#[ignore = "run by .ci/agents"]
fn real_agent_hears_a_comment_at_once_and_keeps_its_work() {
    for cli in ALL {
        let model = Model::start(|request| match request.turn {
            _ if is_review(request) => Reply::text(PASS),
            _ if request.latest.contains("Also b") => after_one(request, "touch b.txt", DONE),
            0 => Reply::shell("touch a.txt"),
            _ => Reply::Stall,
        });
        let fx = with_cli(cli, &model, "");
        fx.lite("Card");
        let run = fx.start("run");
        until("the first edit", || model.requests().iter().any(|request| request.turn == 1));
        fx.prd("comment 1 'Also b'").exits(0);
        run.wait().exits(0);
        assert!(fx.exists("a.txt") && fx.exists("b.txt"), "{cli:?}");
        let steered = model.requests().into_iter().find(|request| request.latest.contains("Also b")).unwrap();
        has(&steered.body, "touch a.txt");
    }
}
