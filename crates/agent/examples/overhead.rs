//! Measures what supervision costs.

use std::time::{Duration, Instant};
use std::{fs, thread};

use prd_agent::{Agent, Call, Cancel, Kind, Place, Shell, check_confinement};

const RUNS: u32 = 200;
const AGENTS: usize = 64;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let place = Place { dir: folder.path().into(), log: folder.path().join("log"), ..Place::default() };
    let (cancel, limit) = (Cancel::default(), Duration::from_secs(600));

    for confined in [false, true].into_iter().filter(|&confined| !confined || check_confinement().is_ok()) {
        let start = Instant::now();
        for _ in 0..RUNS {
            assert!(Shell { command: "true", limit, confined }.run(&place, &cancel)?.passed);
        }
        println!("an instant command, confined = {confined}: {:.1?}", start.elapsed() / RUNS);
    }

    let prompt = "x".repeat(50_000);
    let call = Call {
        prompt,
        read_only: true,
        model: None,
        resume: None,
        budget_usd: None,
        idle: limit,
        total: limit,
        superpowers: false,
    };
    let event =
        format!(r#"{{"type":"assistant","message":{{"content":[{{"type":"text","text":"{}"}}]}}}}"#, "x".repeat(900));
    let script = format!("yes '{event}' | head -n 2000; sleep 5");
    for kind in [Kind::Claude, Kind::Command] {
        let agent = Agent { kind, command: vec!["sh".into(), "-c".into(), script.clone()] };
        thread::scope(|scope| {
            (0..AGENTS).for_each(|_| drop(scope.spawn(|| drop(agent.call(&call, &place, &cancel, &|_| {})))))
        });
        let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap_or("unknown");
        println!("peak memory, {AGENTS} {kind} streams of 2 MB at once: {}", peak.trim());
    }
    Ok(())
}
