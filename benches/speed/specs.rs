//! Importing specs, from the command line and from a chat.

use serde_json::json;

use crate::chat::Chat;
use crate::fixture::{Fixture, PRD};
use crate::{median, millis, process};

/// Commits specs in spec-kit's format, each of about 30 KB with six phases of ten boxes.
pub fn write(fx: &Fixture, specs: u32) {
    let mut rng = fastrand::Rng::with_seed(4);
    for spec in 1..=specs {
        let prose = "A sentence of the document.\n".repeat(450);
        let mut tasks = format!("# Tasks: Feature {spec}\n");
        for phase in 1..=6 {
            tasks += &format!("\n## Phase {phase}: User Story {phase}\n\n");
            for id in 10 * phase..10 * phase + 10 {
                let path = format!("src/{}/{}.rs", rng.u32(..40), rng.u32(..specs));
                tasks += &format!("- [ ] T{id:03} [US{phase}] Write one part of the feature in {path}\n");
            }
        }
        let folder = format!("specs/{spec:04}-feature");
        fx.write(&format!("{folder}/spec.md"), &format!("# Feature Specification: Feature {spec}\n\n{prose}"));
        fx.write(&format!("{folder}/plan.md"), &format!("# Implementation Plan\n\n{prose}"));
        fx.write(&format!("{folder}/tasks.md"), &tasks);
    }
    fx.sh("git add -A; git commit -qm Specify");
}

pub fn run() {
    for specs in [30, 300] {
        let fx = Fixture::new();
        write(&fx, specs);
        let mut chat = Chat::new(&fx);
        let by_command = first_and_again(&fx, || process(&fx, PRD, "import ."));
        let by_chat = first_and_again(&fx, || millis(|| chat.call("import", json!({"path": "."}))));
        println!("{specs} specs, first and again: prd import {by_command:.0?} ms, MCP import {by_chat:.0?} ms");
        fx.prd("import . --ready").exits(0);
        let status = median((0..7).map(|_| process(&fx, PRD, "status")));
        let in_chat = median((0..7).map(|_| millis(|| chat.call("status", json!({})))));
        println!("{specs} specs, approved: prd status {status:.0} ms, MCP status {in_chat:.0} ms");
    }
}

fn first_and_again(fx: &Fixture, mut import: impl FnMut() -> f64) -> [f64; 2] {
    let first = median((0..5).map(|_| {
        fx.sh("rm -rf .git/prd");
        import()
    }));
    [first, median((0..5).map(|_| import()))]
}
