//! The default path, end to end: planned cards through the real binary, with reviews, fixes and tests that take time.

pub mod agent;
mod backlog;
mod blind;

use std::collections::BTreeSet;
use std::time::Instant;

use crate::fixture::{Fixture, PRD};
use backlog::{Backlog, PAST_CHANGES};

const JOBS: usize = 8;

/// Against one step at a time.
#[derive(Clone, Copy)]
struct Score {
    speed_up: f64,
    agent_time: f64,
    repairs: f64,
}

impl std::fmt::Display for Score {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{:.2}x / {:.2} / {:.1}", self.speed_up, self.agent_time, self.repairs)
    }
}

pub fn run(clones: &[&str]) {
    println!("speed-up / agent time / repairs, with {JOBS} jobs");
    let mut blind_scores = Vec::new();
    let mut own_scores = Vec::new();
    for clone in clones {
        let backlog = Backlog::of_clone(clone);
        let blind = blind::simulate(&backlog, JOBS);
        let own = measure(&backlog);
        println!("{clone}: {} plans, {} tasks; blind {blind}; prd {own}", backlog.cards.len(), backlog.tasks().count());
        blind_scores.push(blind);
        own_scores.push(own);
    }
    println!("mean: blind {}; prd {}", mean(&blind_scores), mean(&own_scores));
}

fn mean(scores: &[Score]) -> Score {
    let mean_of = |figure: fn(&Score) -> f64| scores.iter().map(figure).sum::<f64>() / scores.len() as f64;
    Score {
        speed_up: mean_of(|score| score.speed_up.ln()).exp(),
        agent_time: mean_of(|score| score.agent_time),
        repairs: mean_of(|score| score.repairs),
    }
}

fn measure(backlog: &Backlog) -> Score {
    let fx = project(backlog);
    let started = Instant::now();
    crate::fixture::Ran::of(fx.command(PRD).args(["run", "--jobs", &JOBS.to_string()])).exits(0);
    let minutes = started.elapsed().as_secs_f64() / agent::SECONDS_A_MINUTE;

    let all: BTreeSet<String> = backlog.tasks().map(|task| task.name.clone()).collect();
    for file in 0..backlog.lines.len() {
        assert_eq!(
            fx.read(&backlog::path(file)),
            backlog.text(file, PAST_CHANGES, &all),
            "every task's lines have landed"
        );
    }
    assert_eq!(fx.sh("git log --format=%h main -- '*.flaw'"), "", "no flaw has been on the target");
    let calls = fx.read("../calls");
    let spent = calls.lines().filter_map(|call| call.split_once(' ')?.1.parse::<f64>().ok()).sum::<f64>();
    Score {
        speed_up: backlog.serial_minutes() / minutes,
        agent_time: spent / backlog.agent_minutes(),
        repairs: calls.matches("resolve").count() as f64,
    }
}

/// A repository whose history shows how often each file's changes collide, and cards with only titles and prerequisites.
fn project(backlog: &Backlog) -> Fixture {
    let fx = Fixture::empty("repo");
    fx.write("../backlog.json", &serde_json::to_string(backlog).expect("it is plain data"));
    fx.sh("git init -q");
    for changes in 0..=PAST_CHANGES {
        for file in 0..backlog.lines.len() {
            fx.write(&backlog::path(file), &backlog.text(file, changes, &BTreeSet::new()));
        }
        fx.sh("git add -A; git commit -q --allow-empty -m Change");
    }
    let bench = std::env::current_exe().expect("the benchmark has a path");
    let bench = bench.display();
    fx.configure(&format!("test = '\"{bench}\" as-tests'\n[agent]\ncommand = ['{bench}', 'as-agent']"));
    for card in &backlog.cards {
        let after: String = card.after.iter().map(|other| format!(" --after {}", other + 1)).collect();
        fx.prd(&format!("add Feature --ready{after}")).exits(0);
    }
    fx
}
