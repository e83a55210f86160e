//! The conflict report for 32 dirty worktrees, beside `clash status` on the same ones.

use std::collections::BTreeSet;

use crate::fixture::{Fixture, PRD, until};
use crate::{copy_of, median, on_path, process};

const CARDS: usize = 32;

pub fn run(clone: &str) {
    let fx = copy_of(clone, "test = 'true'").script("implement() { touch $ROOT/at-$PRD_CARD; sleep 3000; }");
    (0..CARDS).for_each(|_| _ = fx.lite("Card"));
    let run = fx.start("run --jobs 32");
    until("the agents", || (1..=CARDS).all(|card| fx.exists(&format!("../at-{card}"))));
    // The worktrees stay as a killed run leaves them, so that nothing else uses the machine.
    run.kill();
    let trees: Vec<String> =
        (1..=CARDS).map(|card| fx.card(card as u64)["worktree"].as_str().expect("it has one").to_owned()).collect();

    // Each card commits edits to five of the files that the project changes most, and leaves three more uncommitted.
    let hot = fx.sh("git log -300 --format= --name-only | sort | uniq -c | sort -rn | awk '{ print $2 }'");
    let hot: Vec<&str> = hot
        .lines()
        .filter(|path| std::fs::read_to_string(fx.repo.join(path)).is_ok_and(|text| text.lines().count() > 20))
        .take(60)
        .collect();
    let mut rng = fastrand::Rng::with_seed(3);
    let mut edit = |tree: &str| {
        let file = format!("{tree}/{}", rng.choice(&hot).expect("the project has files"));
        let mut lines: Vec<String> = fx.read(&file).lines().map(str::to_owned).collect();
        let start = rng.usize(..lines.len());
        lines[start..].iter_mut().take(8).for_each(|line| *line += &format!(" // edit {}", rng.u16(..)));
        fx.write(&file, &(lines.join("\n") + "\n"));
    };
    for tree in &trees {
        (0..5).for_each(|_| edit(tree));
        fx.sh(&format!("git -C '{tree}' commit -qam edits"));
        (0..3).for_each(|_| edit(tree));
    }
    std::thread::sleep(std::time::Duration::from_secs(3));

    println!("{} files", fx.sh("git ls-files").lines().count());
    for command in ["conflicts --text", "conflicts"] {
        let cold = median((0..5).map(|_| {
            fx.sh("rm -rf .git/prd/cache");
            process(&fx, PRD, command)
        }));
        let warm = median(trees.iter().take(7).map(|tree| {
            edit(tree);
            std::thread::sleep(std::time::Duration::from_secs(3));
            process(&fx, PRD, command)
        }));
        println!("prd {command}: {cold:.0} ms; after one more edit {warm:.0} ms");
    }
    if let Some(clash) = on_path("clash") {
        println!("clash status {:.0} ms", median((0..5).map(|_| process(&fx, &clash, "status"))));
    }
    let report = fx.prd("conflicts --json").json();
    let text = report.as_array().into_iter().flatten().filter(|found| found["kind"] == "text");
    let found: BTreeSet<String> = text
        .map(|found| {
            format!("{} {} {}", found["cards"][0], found["cards"][1], found["path"].as_str().unwrap_or_default())
        })
        .collect();
    assert_eq!(found, gits_verdicts(&fx, &trees));
    println!("its {} conflicts are exactly git's", found.len());
    fx.sh("prd drop $(prd list | awk '{ print $1 }'); prd run");
}

fn gits_verdicts(fx: &Fixture, trees: &[String]) -> BTreeSet<String> {
    let heads: Vec<String> =
        trees.iter().map(|tree| fx.sh(&format!("cd '{tree}'; git commit -qam rest; git rev-parse HEAD"))).collect();
    let mut verdicts = BTreeSet::new();
    for (a, b) in (0..CARDS).flat_map(|a| (a + 1..CARDS).map(move |b| (a, b))) {
        let merged = fx.sh(&format!("git merge-tree --name-only --no-messages {} {} || true", heads[a], heads[b]));
        verdicts.extend(merged.lines().skip(1).map(|path| format!("{} {} {path}", a + 1, b + 1)));
    }
    verdicts
}
