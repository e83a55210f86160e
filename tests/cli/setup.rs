//! First contact.

use crate::fixture::{Fixture, has};

#[test]
fn the_demo_lands_eight_cards_through_every_kind_of_wait_and_repair() {
    let mut fx = Fixture::empty("anywhere");
    fx.sh("rm ../.gitconfig");
    fx.env.extend([("PRD_DEMO_PAUSE".into(), "0.1".into()), ("TMPDIR".into(), fx.repo.display().to_string())]);
    let ran = fx
        .prd("demo")
        .exits(0)
        .says("The agent is scripted")
        .says("needs tally from 1")
        .says("shares README.md with 3");
    ran.says("shares the tag output")
        .says("fix round 1")
        .says("the repair passed its review")
        .says("is built ahead, on the work of 1")
        .says("Landed 8 cards");
    assert_eq!(fx.sh("ls"), "");
}

#[test]
fn init_writes_what_it_detects_and_overwrites_nothing() {
    for (file, text, test) in [
        ("Cargo.toml", "", "cargo test"),
        ("package.json", r#"{"scripts": {"test": "jest"}}"#, "npm test"),
        ("pytest.ini", "", "python3 -m pytest"),
    ] {
        let fx = Fixture::empty("repo");
        fx.write(file, text);
        fx.executable("../bin/codex", "exit 1");
        fx.sh("git init -q; prd init; prd add Card");
        [format!("test = \"{test}\""), "kind = \"codex\"".into()]
            .into_iter()
            .for_each(|line| has(&fx.read("prd.toml"), &line));
        fx.prd("init").exits(1).says("there already");
    }
}

#[test]
fn doctor_runs_the_tests_as_a_card_would() {
    let fx = Fixture::with("test = 'cat .env'");
    fx.sh("echo .env >.gitignore; git add -A; git commit -qm ignore; touch .env");
    fx.prd("doctor").exits(1).says(".worktreeinclude");
    fx.write(".worktreeinclude", ".env");
    assert!(fx.prd("doctor --json").exits(0).json().as_array().unwrap().len() > 5);
}

#[test]
fn completions_and_the_man_page_cover_the_commands_and_a_closed_pipe_is_no_error() {
    let fx = Fixture::new();
    fx.prd("completions zsh").exits(0).says("--fixes-tests");
    fx.prd("manual").exits(0).says(".SH \"PRD CONFLICTS\"");
    assert_eq!(fx.sh("{ prd completions bash; echo $? >&2; } 2>../status | head -c 1 >/dev/null; cat ../status"), "0");
    fx.prd("board").exits(1).says("prd status");
}

#[test]
fn set_up_is_detected_with_or_without_a_lock_file() {
    for (files, setup) in [
        ("touch package-lock.json", "\nsetup = \"npm ci\""),
        (":", "\nsetup = \"npm install --no-package-lock\""),
        ("touch package-lock.json; echo package-lock.json >.gitignore", "\nsetup = \"npm install --no-package-lock\""),
        ("touch package-lock.json; git add -A; echo package-lock.json >.gitignore", "\nsetup = \"npm ci\""),
        ("rm -r node_modules", "# setup ="),
    ] {
        let fx = Fixture::empty("repo");
        fx.sh(&format!("git init -q; echo {{}} >package.json; mkdir node_modules; {files}; git add -A; git commit -qm files; prd init"));
        has(&fx.read("prd.toml"), setup);
    }
}
