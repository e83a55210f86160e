//! `land = "pr"`, against a local bare remote and a stand-in for `gh`.

use crate::fixture::{Fixture, has};

/// It takes only the flags that `prd` uses, and prints what `gh` prints for them.
const GH: &str = r#"case "$*" in
  "pr list --head prd/1-card --state all --json url,state,baseRefName,headRefOid,isCrossRepository,headRepositoryOwner --repo ../remote.git") if [ -e $ROOT/pr ]; then echo '[{"url":"https://example.com/o/r/pull/7","state":"OPEN","baseRefName":"main","isCrossRepository":false}]'; else echo '[{"url":"fork","state":"OPEN","isCrossRepository":true}]'; fi ;;
  "pr create --base main --head prd/1-card --title=Card --body="*" --repo ../remote.git") echo "$*" >>$ROOT/pr; echo https://example.com/o/r/pull/7 ;;
  "pr view https://example.com/o/r/pull/7 --json state,mergeCommit,"*" --repo ../remote.git") cat $ROOT/view 2>/dev/null || echo '{"mergeCommit":null,"state":"OPEN"}' ;;
  "auth status --hostname github.com") ;;
*) echo "unknown flags: $*" >&2; exit 1 ;;
esac"#;

fn with_remote() -> Fixture {
    let fx = Fixture::with("land = 'pr'");
    fx.executable("../bin/gh", GH);
    fx.sh("git clone -q --bare . ../remote.git; git remote add origin ../remote.git");
    fx.lite("Card --body 'The requirement'");
    fx
}

#[test]
fn a_card_is_done_when_its_merge_or_squash_reaches_the_target() {
    for merge in [
        "git merge -q --no-ff --no-edit origin/prd/1-card",
        "git merge -q --squash origin/prd/1-card; git commit -qm squashed",
    ] {
        let fx = with_remote();
        fx.prd("run").exits(3).says("https://example.com/o/r/pull/7");
        has(&fx.read("../pr"), "| task 1 | review | passed |");
        assert!(!fx.read("../pr").contains("The requirement"));
        fx.prd("merge 1").exits(1).says("through its pull request");
        fx.prd("answer 1 'One more thing'").exits(0);
        fx.prd("run").exits(3);
        assert_eq!((fx.read("../pr").matches("pr create").count(), fx.exists("card-1-1.txt")), (1, false));

        fx.sh(&format!("git clone -q ../remote.git ../hub; cd ../hub; {merge}; git push -q origin main"));
        fx.write(
            "../view",
            &format!(r#"{{"mergeCommit":{{"oid":"{}"}},"state":"MERGED"}}"#, fx.sh("git -C ../hub rev-parse main")),
        );
        fx.prd("run").exits(0).says("Landed 1 card");
        assert!(fx.exists("card-1-1.txt") && fx.exists("card-1-fix.txt"));
    }
}

#[test]
fn a_closed_pull_request_blocks_its_card() {
    let fx = with_remote();
    fx.prd("run").exits(3);
    fx.write("../view", r#"{"mergeCommit":null,"state":"CLOSED"}"#);
    fx.prd("run").exits(3).says("closed without a merge");
}

#[test]
fn the_users_unpushed_commits_are_not_published_with_a_card() {
    let fx = with_remote();
    fx.sh("git commit -q --allow-empty -m private");
    fx.prd("run").exits(3).says("push main first");
    assert_eq!(fx.sh("git -C ../remote.git log --all --format=%s"), "Configure");
    fx.sh("git push -q origin main; prd retry 1");
    fx.prd("run").exits(3).says("pull/7");
    assert_eq!(fx.calls(1), "implement 1, review 1");
}

#[test]
fn a_pull_request_holds_no_secret() {
    let mut fx = with_remote();
    fx.env.extend([("DB_PASSWORD".into(), "swordfish".into()), ("API_TOKEN".into(), "hunter2-hunter2".into())]);
    fx.write("../script", r#"review() { reply '{"spec": "pass", "quality": "pass", "message": "Card\n\nLog in with swordfish or hunter2-hunter2"}'; }"#);
    fx.prd("run").exits(3);
    has(&fx.read("../pr"), "Log in with [redacted] or [redacted]");
}
