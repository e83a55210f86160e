//! The benchmarks behind docs/performance.md: `cargo bench -- NAME [ARGUMENTS]`. Every agent here is scripted.

mod board;
mod chat;
mod commands;
mod conflicts;
mod decide;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/cli/fixture.rs"]
mod fixture;
mod plans;
mod replay;
mod runs;
mod specs;
mod workers;

use std::time::Instant;

use fixture::Fixture;

fn main() {
    let args: Vec<String> = std::env::args().skip(1).filter(|arg| arg != "--bench").collect();
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["replay", ref clones @ ..] if !clones.is_empty() => replay::run(clones),
        ["plans", ref clones @ ..] if !clones.is_empty() => plans::run(clones),
        ["as-agent"] => plans::agent::as_agent(),
        ["as-tests"] => plans::agent::as_tests(),
        ["commands"] => commands::beside_taskwarrior(),
        ["scale"] => commands::at_scale(),
        ["specs"] => specs::run(),
        ["long"] => runs::long(),
        ["decide"] => decide::run(),
        ["decide", cards, jobs, minutes] => decide::at_scale(number(cards), number(jobs), number(minutes)),
        ["workers", ref launcher @ ..] if !launcher.is_empty() => workers::run(launcher),
        ["runs"] => runs::overhead(),
        ["warm", clone, setup, test] => runs::warm(clone, setup, test),
        ["conflicts", clone] => conflicts::run(clone),
        ["board"] => board::run(),
        ["review"] => board::review(),
        _ => println!(
            "cargo bench -- plans CLONE... | replay CLONE... | commands | scale | specs | runs | long | decide [CARDS JOBS MINUTES] | workers LAUNCHER... | warm CLONE SETUP TEST | conflicts CLONE | board | review"
        ),
    }
}

fn number<T: std::str::FromStr>(word: &str) -> T {
    word.parse().unwrap_or_else(|_| panic!("{word} is no number"))
}

fn millis(act: impl FnOnce()) -> f64 {
    let started = Instant::now();
    act();
    started.elapsed().as_secs_f64() * 1000.0
}

fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// The milliseconds of one whole process, which must not fail.
fn process(fx: &Fixture, program: &str, args: &str) -> f64 {
    let mut command = fx.command(program);
    millis(|| {
        let output = command.args(args.split(' ')).output().expect("the program starts");
        assert!(output.status.code() != Some(1), "{args}: {}", String::from_utf8_lossy(&output.stderr));
    })
}

fn on_path(program: &str) -> Option<String> {
    let found =
        std::env::split_paths(&std::env::var_os("PATH")?).map(|dir| dir.join(program)).find(|file| file.is_file());
    found.map(|file| file.display().to_string())
}

/// A fixture whose repository is a copy of `clone`, on a branch named main.
fn copy_of(clone: &str, config: &str) -> Fixture {
    let fx = Fixture::empty("repo");
    let clone = std::fs::canonicalize(clone).expect("the clone exists");
    fx.sh(&format!("git clone -q '{}' .; git checkout -q -B main", clone.display()));
    fx.configure(config);
    fx
}

/// Imports approved cards: each has two files, a fifth have a prerequisite, and a tenth share one file.
fn fill(fx: &Fixture, cards: u32) {
    let mut rng = fastrand::Rng::with_seed(1);
    let line = |id: u32| {
        let mut files = vec![format!("src/{}/{}.rs", rng.u32(..40), rng.u32(..cards)), format!("tests/{id}.rs")];
        files.extend(id.is_multiple_of(10).then(|| "src/main.rs".into()));
        let after: Vec<u32> = (id > 1 && rng.u8(..5) == 0).then(|| rng.u32(1..id)).into_iter().collect();
        let title = format!("Card {id} does something useful");
        let body = "A sentence of the requirement. ".repeat(6);
        serde_json::json!({"id": id, "title": title, "body": body, "files": files, "after": after, "status": "ready", "lite": true}).to_string() + "\n"
    };
    fx.write("../cards.jsonl", &(1..=cards).map(line).collect::<String>());
    fx.prd("import ../cards.jsonl").exits(0);
}
