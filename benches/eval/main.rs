//! The evaluation of docs/evaluation.md: `cargo bench --bench eval -- AGENT.toml`. It calls that agent, which costs money.

mod check;
mod plain;
mod report;
mod scenario;
mod stage;
mod with_prd;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use rayon::prelude::*;

use report::Score;
use stage::Stage;

#[derive(Parser)]
struct Args {
    /// A file with the `[agent]` of a prd.toml, and any `[agents]`, `[roles]` and `[sandbox]`
    agent: PathBuf,
    /// Only the scenarios whose names hold this text
    #[arg(default_value = "")]
    only: String,
    /// How many scenarios run at once
    #[arg(long, default_value_t = 4)]
    jobs: usize,
    /// Leave out the plain calls
    #[arg(long)]
    no_baseline: bool,
    /// Another build of prd, to compare prompts
    #[arg(long, default_value = env!("CARGO_BIN_EXE_prd"))]
    prd: PathBuf,
    /// Put the solutions where a scripted agent finds them
    #[arg(long, hide = true)]
    reveal: bool,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

pub struct Setup {
    config: toml::Table,
    prd: PathBuf,
    reveals: bool,
}

fn main() -> ExitCode {
    if let Some(code) = prd_agent::serve_as_helper() {
        return code;
    }
    if std::env::args().any(|word| word == "--bench") {
        evaluate(Args::parse());
    } else if std::env::args().len() == 1 {
        check::run();
    }
    ExitCode::SUCCESS
}

fn evaluate(args: Args) {
    let config = std::fs::read_to_string(&args.agent).expect("the agent's file can be read");
    let setup = Setup { config: config.parse().expect("it is TOML"), prd: args.prd, reveals: args.reveal };
    let projects = scenario::projects();
    let all = projects.iter().flat_map(|project| project.scenarios.iter().map(move |scenario| (project, scenario)));
    let chosen: Vec<_> = all.filter(|(_, scenario)| scenario.name.contains(&args.only)).collect();
    rayon::ThreadPoolBuilder::new().num_threads(args.jobs).build_global().expect("threads can be started");
    let row = |name: &str, play: fn(&Stage) -> Score| {
        let scores = chosen.par_iter().with_max_len(1).map(|(project, scenario)| {
            let score = play(&Stage::new(&setup, project, scenario));
            eprintln!("{name}, {}: {}", scenario.name, if score.is_right { "right" } else { "wrong" });
            score
        });
        report::row(name, &scores.collect::<Vec<_>>())
    };
    let mut rows = vec![row("prd", with_prd::play)];
    rows.extend((!args.no_baseline).then(|| row("One plain call", plain::play)));
    println!("{}\n{}", report::HEADING, rows.join("\n"));
}
