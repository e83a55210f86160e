//! Checks the evaluation itself, under `cargo test`. No model is called.

use std::process::Command;

use crate::scenario::{Kind, projects};
use crate::stage::{passes, write};

pub fn run() {
    faults_are_hidden_and_real();
    for (agent, expected) in [("right", "8 of 8 | 3 of 3 | 0 of 3 |"), ("wrong", "0 of 8 | 0 of 3 | 3 of 3 |")] {
        let table = evaluate(agent);
        assert_eq!(table.matches(expected).count(), 2, "the {agent} agent:\n{table}");
    }
    println!("the evaluation passes a right agent and fails a wrong one");
}

fn faults_are_hidden_and_real() {
    for project in projects() {
        for scenario in project.scenarios.iter().filter(|scenario| scenario.kind == Kind::Review) {
            let folder = tempfile::tempdir().unwrap();
            write(folder.path(), &project.files);
            write(folder.path(), &project.edited(scenario.change.iter().chain(&scenario.hidden)));
            assert_eq!(passes(folder.path(), &project.test), !scenario.has_fault, "{}", scenario.name);
        }
    }
}

fn evaluate(agent: &str) -> String {
    let home = tempfile::tempdir().unwrap();
    let config = home.path().join("agent.toml");
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/eval/agent.sh");
    std::fs::write(&config, format!("[agent]\ncommand = ['sh', '{script}', '{agent}']")).unwrap();
    let rustup = std::env::var_os("RUSTUP_HOME").map(|folder| ("RUSTUP_HOME", folder));
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["--bench", "--reveal"])
        .arg(config)
        .env_clear()
        .env("HOME", home.path())
        .env("PATH", std::env::var_os("PATH").unwrap())
        .envs(rustup)
        .output()
        .unwrap();
    format!("{}{}", String::from_utf8_lossy(&output.stderr), String::from_utf8_lossy(&output.stdout))
}
