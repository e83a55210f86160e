//! The one commit that a card lands as.

use crate::fixture::{Fixture, has};

fn passing_with(message: &str) -> String {
    format!(r#"reply '{{"spec": "pass", "quality": "pass", "message": "{message}"}}'"#)
}

#[test]
fn cards_land_in_a_line_with_the_reviewers_message_and_none_of_the_notes() {
    let fx = Fixture::new().script(&format!("review() {{ {}; }}", passing_with(r"Add a file\n\nIt was missing.")));
    fx.sh("prd add One --ready --body 'A private note'; prd add Two --ready; prd run");
    assert_eq!(fx.sh("git log --format=%s"), "Add a file\nAdd a file\nConfigure");
    let log = fx.sh("git log --format=%B");
    has(&log, "It was missing.\n\nCard: 1\nAgent: ");
    assert!(!log.contains("private") && !log.contains("Scripted"), "{log}");
    has(&fx.prompt(1, "review", 3), "Configure");
}

#[test]
fn what_a_review_had_removed_is_in_the_steps_and_not_in_the_targets_history() {
    let fx = Fixture::new()
        .script("implement() { write; touch dump; }; review() { [ -e dump ] && reject Dump; }; fix() { rm dump; }");
    fx.lite("Card");
    fx.prd("run").exits(0);
    assert!(!fx.sh("git rev-list --objects main").contains("dump"));
    assert_eq!(fx.steps(1).lines().count(), 3);
}

#[test]
fn a_message_that_a_hook_refuses_is_rewritten_without_a_fix_round() {
    let fx = Fixture::new().script(&format!("review() {{ [ $TRY = 1 ] || {}; }}", passing_with("feat: a card")));
    fx.executable(
        ".git/hooks/commit-msg",
        "grep -q '^feat: ' $1 || { echo Needs a type; exit 1; }; echo 'Change-Id: 7' >>$1",
    );
    fx.lite("Card");
    fx.prd("run").exits(0);
    assert_eq!(fx.calls(1), "implement 1, review 1, review");
    has(&fx.prompt(1, "review", 2), "Needs a type");
    let message = fx.sh("git log -1 --format=%B");
    assert!(message.starts_with("feat: a card") && message.ends_with("Change-Id: 7"), "{message}");
}

#[test]
fn a_formatter_that_mends_files_and_fails_costs_no_call() {
    let fx = Fixture::new();
    fx.executable(".git/hooks/pre-commit", "grep -q CARD card-1-1.txt || { echo CARD >card-1-1.txt; exit 1; }");
    fx.lite("Card");
    fx.prd("run").exits(0);
    assert_eq!(fx.calls(1), "implement 1, review 1");
    assert_eq!(fx.read("card-1-1.txt"), "CARD\n");
}

#[test]
fn a_key_that_cannot_sign_stops_the_run_before_any_call() {
    let fx = Fixture::new();
    fx.executable("../signer", "echo 'passphrase needed' >&2; exit 2");
    fx.sh("git config gpg.program $ROOT/signer; git config commit.gpgSign true");
    fx.lites(&["A", "B"]);
    fx.prd("run").exits(1).says("passphrase needed");
    assert_eq!(fx.statuses(), "ready ready");
    assert_eq!(fx.read("../calls"), "");
}

#[test]
fn a_revert_is_called_after_the_commit_and_not_the_title() {
    let fx = Fixture::new().script(&format!("review() {{ {}; }}", passing_with("Add a file")));
    fx.lite("Card");
    fx.sh("prd run; prd revert 1");
    assert_eq!(fx.sh("git log -1 --format=%s"), "Revert \"Add a file\"");
}
