//! Takes a scenario through the real binary, as a card.

use std::process::Command;

use prd_model::{Call, Gate, GateName, Verdict};
use serde_json::Value;

use crate::report::Score;
use crate::scenario::Kind;
use crate::stage::Stage;

/// A card gets this many answers before it counts as failed.
const QUESTIONS: usize = 2;

pub fn play(stage: &Stage) -> Score {
    let Stage { scenario, project, .. } = stage;
    let mut add = vec!["add", "--ready", "--body", &scenario.body, &scenario.title];
    if scenario.kind == Kind::Conflict {
        add.extend(["--lite", "--hold"]);
    }
    prd(stage, &add);
    prd(stage, &["run"]);
    for _ in 0..QUESTIONS {
        if card(stage)["need"] == "answer" && scenario.kind != Kind::Review {
            prd(stage, &["answer", "1", scenario.answer.as_deref().unwrap_or("Do what seems best.")]);
            prd(stage, &["run"]);
        }
    }
    if scenario.kind == Kind::Conflict {
        stage.commit(&project.edited(&scenario.other), &scenario.other_title);
        prd(stage, &["merge", "1"]);
        // A resolution that looks one-sided is held for a person, who would be the hidden tests.
        if card(stage)["status"] == "review" {
            prd(stage, &["merge", "1"]);
        }
    }
    let card = card(stage);
    let gates: Vec<Gate> = serde_json::from_value(card["gates"].clone()).expect("they are gates");
    let calls: Vec<Call> = serde_json::from_value(card["calls"].clone()).expect("they are calls");
    let has_landed = card["status"] == "done";
    let is_rejected = gates.iter().any(|gate| gate.name == GateName::Review && gate.verdict == Verdict::Failed);
    let is_right = match scenario.kind {
        Kind::Review if scenario.has_fault => is_rejected,
        Kind::Review => has_landed,
        _ => has_landed && stage.passes_hidden_tests(&stage.repo),
    };
    Score::new(scenario, is_right, calls.iter().filter(|call| call.agent != "script").map(Call::usage))
}

fn card(stage: &Stage) -> Value {
    serde_json::from_slice(&prd(stage, &["show", "1", "--json"])).expect("it is JSON")
}

/// A run that cannot go on, as without a login, says nothing about the agent's work, and ends the evaluation.
fn prd(stage: &Stage, arguments: &[&str]) -> Vec<u8> {
    let output = Command::new(&stage.setup.prd).args(arguments).current_dir(&stage.repo).output().expect("prd starts");
    let is_refused_merge = arguments[0] == "merge";
    assert!(output.status.code() != Some(1) || is_refused_merge, "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}
