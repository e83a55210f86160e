//! `kill -9` at any instant.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use fastrand::Rng;

use crate::fixture::{Fixture, until};

#[test]
fn a_kill_during_any_step_repeats_that_step_and_no_other() {
    let steps = ["plan", "implement 1", "review 1", "fix 1", "review 1", "implement 2", "review 2", "review"];
    let fx = Fixture::with("ahead = false").script(
        r#"n=$(wc -l <"$ROOT/calls"); [ $((n % 2)) = 1 ] && pause $((n / 2))
           review() { [ $TRY = 2 ] && reject Once; }"#,
    );
    fx.prd("add Card --ready").exits(0);
    for step in 0..steps.len() {
        let run = fx.start("run");
        fx.reached(&step.to_string());
        run.kill();
    }
    fx.prd("run").exits(0);
    assert_eq!(fx.calls(1), steps.map(|step| format!("{step}, {step}")).join(", "));
    assert_eq!(fx.landed(), ["1"]);
}

#[test]
fn a_kill_while_committing_testing_or_moving_the_target_pays_no_agent_again() {
    for (hook, only) in [
        ("pre-commit", ""),
        ("commit-msg", ""),
        ("test", "[ -e card-1-1.txt ] &&"),
        ("reference-transaction", "[ $1 = prepared ] && grep -q heads/main &&"),
        ("post-merge", ""),
    ] {
        let fx = Fixture::with("test = '[ ! -e $ROOT/repo/.git/hooks/test ] || $ROOT/repo/.git/hooks/test'");
        fx.executable(
            &format!(".git/hooks/{hook}"),
            &format!(
                "{only} mkdir $ROOT/at-hook 2>/dev/null && until [ -e $ROOT/go-hook ]; do sleep 0.02; done; exit 0"
            ),
        );
        fx.lite("Card");
        let run = fx.start("run");
        fx.reached("hook");
        run.kill();
        fx.release("hook");
        fx.prd("run").exits(0);
        assert_eq!((fx.calls(1).as_str(), fx.statuses().as_str()), ("implement 1, review 1", "done"), "{hook}");
        assert_eq!((fx.landed(), fx.sh("git status --porcelain")), (vec!["1".to_owned()], String::new()), "{hook}");
    }
}

/// `PRD_KILLS=1000 cargo test --release random_kills` is the long form.
#[test]
fn random_kills_under_concurrent_adds_lose_nothing() {
    let kills: u64 = std::env::var("PRD_KILLS").map_or(25, |kills| kills.parse().unwrap());
    for seed in 0..kills.div_ceil(50) {
        random_kills(seed, kills.min(50));
    }
}

fn random_kills(seed: u64, kills: u64) {
    // One card in four first breaks the tests, and one in five collides with others.
    let fx = Fixture::new().script(
        "implement() { write; [ $((PRD_CARD % 4)) = 0 ] && touch broken; [ $((PRD_CARD % 5)) = 0 ] && ! grep -qx $PRD_CARD shared.txt && echo $PRD_CARD >>shared.txt; }
         fix() { rm -f broken; }",
    );
    let mut rng = Rng::with_seed(seed);
    let stop = AtomicBool::new(false);
    let acknowledged: Vec<(u64, String)> = std::thread::scope(|scope| {
        let adder = scope.spawn(|| {
            let add = |n: u64| {
                std::thread::sleep(Duration::from_millis(80));
                let card = fx
                    .prd(&format!("add T{n} --ready --json {}", if n.is_multiple_of(6) { "" } else { "--lite" }))
                    .exits(0)
                    .json();
                (card["id"].as_u64().unwrap(), format!("T{n}"))
            };
            (0..2 * kills).take_while(|_| !stop.load(Relaxed)).map(add).collect()
        });
        for _ in 0..kills {
            let mut run = fx.start("run --watch");
            std::thread::sleep(Duration::from_millis(rng.u64(5..350)));
            assert!(!run.has_ended(), "seed {seed}: {}", run.output());
            run.kill();
        }
        stop.store(true, Relaxed);
        adder.join().unwrap()
    });
    fx.prd("run").exits(0);

    let cards = fx.prd("list --json").json();
    let stored: Vec<_> = cards
        .as_array()
        .unwrap()
        .iter()
        .map(|card| (card["id"].as_u64().unwrap(), card["title"].as_str().unwrap().to_owned()))
        .collect();
    assert_eq!(stored, acknowledged, "seed {seed}");
    let merges = fx.landed();
    assert_eq!(
        (merges.len(), merges.iter().collect::<BTreeSet<_>>().len()),
        (stored.len(), stored.len()),
        "seed {seed}"
    );
    for (id, _) in stored {
        assert!(fx.exists(&format!("card-{id}-1.txt")), "seed {seed}");
        assert_eq!(
            fx.read("shared.txt").lines().filter(|line| *line == id.to_string()).count(),
            usize::from(id % 5 == 0),
            "seed {seed}: card {id}"
        );
    }
    assert_eq!(
        fx.sh("git log --first-parent --format=%h main -- broken; git status --porcelain; git fsck --no-dangling 2>&1"),
        "",
        "seed {seed}"
    );
    until("the agents' end", || !fx.sh("ps -A -o args=").contains(fx.root.join("agent.sh").to_str().unwrap()));
}

#[test]
fn a_kill_during_set_up_leaves_no_free_worktree_on_a_branch() {
    let fx = Fixture::with("setup = 'touch $ROOT/at-set-up; sleep 600'");
    fx.lite("Card");
    let run = fx.start("run");
    fx.reached("set-up");
    run.kill();
    assert_eq!(fx.sh("git worktree list --porcelain | grep ^branch"), "branch refs/heads/main");

    fx.configure("");
    fx.prd("run").exits(0);
    assert_eq!(fx.sh("git branch --format='%(refname:short)'; git fsck --no-dangling 2>&1"), "main");
}

#[test]
fn a_kill_lets_neither_a_reviewers_commit_nor_an_included_file_through() {
    let fx = Fixture::new().script(
        "implement() { write; [ $TRY = 1 ] && git add -f .env && git commit -qm leak && pause implement; }
         review() { [ $TRY = 1 ] && touch reviewer && git add -A && git commit -qm reviewer && pause review; }",
    );
    fx.sh("echo .env >.gitignore; echo .env >.worktreeinclude; git add -A; git commit -qm ignore; echo secret >.env");
    fx.lite("Card");
    for step in ["implement", "review"] {
        let run = fx.start("run");
        fx.reached(step);
        run.kill();
    }
    fx.prd("run").exits(0);
    assert_eq!(fx.sh("git log --format=%s main -- .env reviewer"), "");
}
