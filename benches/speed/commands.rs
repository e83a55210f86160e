//! Whole processes, as a user starts them.

use serde_json::{Value, json};

use crate::chat::Chat;
use crate::fixture::{Fixture, PRD, Running};
use crate::{fill, median, millis, on_path, process};

/// A run whose one job is taken, so that the backlog stays as it is.
fn busy_run(fx: &Fixture) -> Running {
    fx.write("../script", "implement() { touch $ROOT/at-work; sleep 600; }");
    let run = fx.start("run --jobs 1 --watch");
    fx.reached("work");
    run
}

/// Taskwarrior holds the same cards: title, prerequisites, and the body and files as annotations.
pub fn beside_taskwarrior() {
    let task = on_path("task").expect("Taskwarrior is on PATH");
    println!("median ms of 41, interleaved{:>10}{:>12}{:>13}", "prd", "with a run", "Taskwarrior");
    for cards in [100, 1000] {
        let [alone, served] = [(); 2].map(|()| Fixture::new());
        [&alone, &served].into_iter().for_each(|fx| fill(fx, cards));
        let _run = busy_run(&served);
        let uuid = |id: &Value| format!("00000000-0000-4000-8000-{:0>12}", id.to_string());
        let same = |line: &str| {
            let card: Value = serde_json::from_str(line).expect("it was just written");
            let texts = card["files"].as_array().into_iter().flatten().chain([&card["body"]]);
            let notes: Vec<_> = (10..)
                .zip(texts)
                .map(|(second, text)| json!({"entry": format!("20260101T0000{second}Z"), "description": text}))
                .collect();
            let depends: Vec<_> = card["after"].as_array().into_iter().flatten().map(uuid).collect();
            json!({"uuid": uuid(&card["id"]), "description": card["title"], "status": "pending", "annotations": notes, "depends": depends})
        };
        let tasks: Vec<_> = alone.read("../cards.jsonl").lines().map(same).collect();
        alone.write("../tasks.json", &json!(tasks).to_string());
        alone.sh(&format!("echo 'data.location=~/.task' >../.taskrc; mkdir ../.task; {task} import ../tasks.json"));
        for (ours, theirs) in [
            ("status --json", "+READY export"),
            ("show 50", "50 info"),
            ("add New", "add New"),
            ("add New --ready --file=src/main.rs", "add New +ready"),
        ] {
            let times: Vec<_> = (0..41)
                .map(|_| [process(&alone, PRD, ours), process(&served, PRD, ours), process(&alone, &task, theirs)])
                .collect();
            let [a, b, c] = [0, 1, 2].map(|column| median(times.iter().map(|row| row[column])));
            println!("{cards:>5} {:22}{a:>10.1}{b:>12.1}{c:>13.1}", ours.split(" --file").next().unwrap_or(ours));
        }
    }
}

/// A repository of `files` files whose history has `commits` commits of three files each.
pub fn generated(files: u32, commits: u32) -> Fixture {
    let fx = Fixture::empty("repo");
    let mut rng = fastrand::Rng::with_seed(2);
    let mut stream = String::new();
    let file = |number: u32, edit: u32| {
        let text: String = (0..30)
            .map(|line| format!("fn item_{number}_{line}() {{ {} }}\n", if line == edit % 30 { edit } else { 0 }))
            .collect();
        format!("M 100644 inline src/{}/{number}.rs\ndata {}\n{text}\n", number % 200, text.len())
    };
    for commit in 0..commits {
        stream += &format!(
            "commit refs/heads/main\ncommitter Dev <dev@example.com> {} +0000\ndata 6\nchange\n",
            1_700_000_000 + commit
        );
        let changed: Vec<u32> =
            if commit == 0 { (0..files).collect() } else { vec![rng.u32(..20), rng.u32(..200), rng.u32(..files)] };
        stream.extend(changed.into_iter().map(|number| file(number, commit)));
    }
    fx.write("../stream", &stream);
    fx.sh("git init -q; git fast-import --quiet <../stream; git reset -q --hard; sleep 1; git status >/dev/null");
    fx.configure("");
    fx
}

pub fn at_scale() {
    let sizes = [(1_000, 500, 1_000), (10_000, 50_000, 10_000)];
    let commands = [
        "status",
        "status --json",
        "list",
        "show 50",
        "graph",
        "graph --format dot",
        "export",
        "import ../cards.jsonl",
        "stats",
        "conflicts",
        "hook",
        "edit 50 --priority 1",
        "add New",
        "add New --ready --file=src/main.rs",
        "add Mend.7.rs",
        "add Mend:item_7_1",
    ];
    let mut columns = Vec::new();
    for (cards, files, commits) in sizes {
        let fx = generated(files, commits);
        let import = millis(|| fill(&fx, cards));
        let first = process(&fx, PRD, "status");
        let learning = millis(|| {
            _ = prd_git::learn(
                &prd_git::Repo::discover(&fx.repo).expect("it was just made"),
                &prd_model::CommitId::new(fx.sh("git rev-parse main")),
                None,
            )
        });
        println!(
            "{cards} cards, {files} files, {commits} commits: import {import:.0} ms, first status {first:.0} ms, learning the rest of the history {learning:.0} ms"
        );
        let column = || {
            commands
                .iter()
                .map(|args| median((0..7).map(|_| process(&fx, PRD, args))))
                .chain(mcp(&fx))
                .collect::<Vec<_>>()
        };
        columns.push(column());
        let _run = busy_run(&fx);
        columns.push(column());
    }
    println!("{:38}{:>9}{:>12}{:>9}{:>12}", "median ms of 7", "small", "with a run", "large", "with a run");
    for (row, name) in commands.into_iter().chain(["MCP add", "MCP show", "MCP status"]).enumerate() {
        println!(
            "{name:38}{:>9.1}{:>12.1}{:>9.1}{:>12.1}",
            columns[0][row], columns[1][row], columns[2][row], columns[3][row]
        );
    }
}

/// One call each, on a server that is up.
fn mcp(fx: &Fixture) -> [f64; 3] {
    let mut chat = Chat::new(fx);
    [("add", json!({"title": "New"})), ("show", json!({"id": 50})), ("status", json!({}))]
        .map(|(name, arguments)| median((0..7).map(|_| millis(|| chat.call(name, arguments.clone())))))
}
