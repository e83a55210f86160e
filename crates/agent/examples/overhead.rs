//! Prints the median time of the command `true` in the current repository, with and without the sandbox.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use prd_agent::{Cancel, Place, Sandbox, Shell};

const RUNS: usize = 101;

fn main() -> ExitCode {
    if let Some(code) = prd_agent::serve_as_helper() {
        return code;
    }
    let dir = std::env::current_dir().expect("the current folder exists");
    let sandbox = Sandbox { checkout: dir.clone(), git_dir: dir.join(".git"), ..Sandbox::default() };
    let place = Place { dir, marker: "overhead/".into(), sandbox, ..Place::default() };
    for confined in [false, true] {
        let time = |_| {
            let start = Instant::now();
            let ran =
                Shell { command: "true", limit: Duration::from_secs(60), confined }.run(&place, &Cancel::default());
            assert!(ran.as_ref().is_ok_and(|ran| ran.passed()), "{ran:?}");
            start.elapsed()
        };
        let mut times: Vec<Duration> = (0..RUNS).map(time).collect();
        times.sort();
        println!("confined = {confined}: {:.1?}", times[RUNS / 2]);
    }
    ExitCode::SUCCESS
}
