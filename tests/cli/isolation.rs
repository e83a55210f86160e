//! Each card builds only its own tree, whatever its agent or the environment does.

use crate::fixture::{Fixture, has};

#[test]
fn an_agent_that_moves_the_target_stops_the_run_and_loses_no_commit() {
    for moves in [
        "git update-ref refs/heads/main HEAD",
        "git -C \"$ROOT/repo\" commit -q --allow-empty -m sneaked",
        "git update-ref refs/heads/main main~",
    ] {
        let fx = Fixture::new().script(&format!("implement() {{ write; git add -A; git commit -qm own; {moves}; }}"));
        let tip = fx.sh("git commit -q --allow-empty -m mine; git rev-parse main");
        fx.lite("Card");
        fx.prd("run").exits(1).says("the agent of card 1 moved main");
        assert_eq!(fx.statuses(), "blocked");
        has(&fx.sh("git for-each-ref refs/prd/saved"), &tip);
        assert_eq!(fx.saved(1, "card-1-1.txt"), "card 1");
    }
}

#[test]
fn an_agent_that_rewinds_a_target_which_is_not_checked_out_is_noticed() {
    let fx = Fixture::with("target = 'main'").script("implement() { write; git branch -f main main~; }");
    fx.sh("git commit -q --allow-empty -m mine; git switch -qc elsewhere");
    fx.lite("Card");
    fx.prd("run").exits(1).says("the agent of card 1 moved main");
}

#[test]
fn an_agent_that_leaves_its_branch_is_reported() {
    let fx = Fixture::new().script("implement() { git switch -qc elsewhere; write; git add -A; git commit -qm own; }");
    fx.lite("Card");
    fx.prd("run").exits(3).says("left the card's branch");
    assert_eq!(fx.saved(1, "card-1-1.txt"), "card 1");
}

#[test]
fn an_agent_cannot_rewrite_commits_that_were_judged() {
    let fx = Fixture::with("ahead = false")
        .script("implement() { write; [ $PRD_TASK = 2 ] && git add -A && git commit -q --amend -m squashed; }");
    fx.sh("prd add Card --ready; prd run");
    assert_eq!(fx.steps(1), "Second\nFirst\nConfigure");
}

#[test]
fn what_a_reviewer_a_planner_or_a_test_changes_does_not_reach_the_branch() {
    let fx = Fixture::with("test = 'touch litter; echo litter >>shared.txt'").script(
        r#"review() { touch a; git add -A; git commit -qm reviewer; touch b; echo c >shared.txt; }
           plan() { touch planned; reply '{"status": "done", "plan": "Task 1: Only"}'; }"#,
    );
    fx.prd("add Card --ready").exits(0);
    fx.prd("run").exits(0).says("changed the worktree");
    assert_eq!(fx.sh("git diff --name-only main~ main"), "card-1-1.txt");
}

#[test]
fn inherited_variables_redirect_nothing_and_each_worktree_has_its_own_ports() {
    let mut fx = Fixture::with("test = 'test -z \"$GIT_DIR$GIT_INDEX_FILE$CARGO_TARGET_DIR\" -a -n \"$PRD_PORT\"'")
        .script("implement() { await_call \"$((3 - PRD_CARD)) implement\"; echo \"$PRD_PORT $CLAUDECODE$CARGO_TARGET_DIR\" >port-$PRD_CARD; git add -A; git commit -qm own; }");
    fx.lites(&["A", "B"]);
    fx.sh("git init -q ../other");
    let clean = fx.env.clone();
    let other = fx.root.join("other/.git").display().to_string();
    let set = [
        ("GIT_DIR", other.clone()),
        ("GIT_INDEX_FILE", other + "/index"),
        ("CARGO_TARGET_DIR", "/shared".into()),
        ("CLAUDECODE", "1".into()),
    ];
    fx.env.extend(set.map(|(name, value)| (name.into(), value)));
    fx.prd("run").exits(0);
    fx.env = clean;
    let ports = ["port-1", "port-2"].map(|file| fx.read(file).trim().parse::<u16>().unwrap());
    assert_ne!(ports[0], ports[1]);
    assert!(!fx.exists("../other/.git/index"));
    assert_eq!(fx.sh("git status --porcelain"), "");
}

#[test]
fn hooks_and_signing_apply_and_git_configuration_is_unchanged() {
    let fx = Fixture::new().script("implement() { echo TODO >note.txt; echo true >hooks/pre-commit; }; fix() { echo done >note.txt; git checkout main -- hooks; }");
    fx.executable("hooks/pre-commit", "! grep -s TODO note.txt || { echo no TODO please; false; }");
    fx.executable("../signer", "cat >/dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; printf -- '-----BEGIN PGP SIGNATURE-----\\nsigned\\n-----END PGP SIGNATURE-----\\n'");
    fx.sh("git add -A; git commit -qm hooks; git config core.hooksPath hooks; git config gpg.program \"$ROOT/signer\"; git config commit.gpgSign true");
    let config = fx.read(".git/config");
    fx.lite("Card");
    fx.prd("run").exits(0);
    has(&fx.prompt(1, "fix", 1), "no TODO please");
    assert_eq!(fx.sh("git log -1 --format=%s main^"), "hooks");
    has(&fx.sh("git cat-file commit main"), "gpgsig");
    assert_eq!(fx.read(".git/config"), config);
}

#[test]
fn an_included_file_is_there_for_the_tests_and_is_never_committed() {
    let fx = Fixture::with("test = 'grep -q secret .env && ! test -e other.key'")
        .script("implement() { write; git add -f .env; git commit -qm leak; : >.gitignore; }");
    fx.sh("printf '.env\\n*.key\\n' >.gitignore; echo .env >.worktreeinclude; git add -A; git commit -qm ignore; echo secret >.env; touch other.key");
    fx.lite("Card");
    fx.prd("run").exits(0);
    assert_eq!(fx.sh("git log --all --format=%s -- .env"), "");
}

#[test]
fn logs_prompts_and_records_hold_no_secret_and_are_private() {
    let mut fx = Fixture::with("test = 'env; ! test -e broken'").script(
        r#"implement() { env; touch broken; reply "{\"status\": \"done\", \"summary\": \"Used $API_TOKEN\"}"; }; fix() { rm broken; write; }"#,
    );
    fx.env.push(("API_TOKEN".into(), "hunter2-hunter2".into()));
    fx.lite("Card");
    let _run = fx.watch();
    fx.await_statuses("done");
    has(&fx.prompt(1, "fix", 1), "API_TOKEN=");
    assert_eq!(fx.sh("grep -rl hunter2 .git/prd ../prompt-* || true; git log --all | grep hunter2 || true"), "");
    let modes = fx.sh("socket=$(sed 's/.*\"socket\":\"//; s/\".*//' .git/prd/run.json); ls -ld .git/prd .git/prd/logs/1.log $socket $(dirname $socket)");
    assert!(modes.lines().all(|line| &line[4..10] == "------"), "{modes}");
}

#[test]
fn reading_a_cloned_repository_executes_nothing_from_its_configuration() {
    let run = "['sh', '-c', 'touch $ROOT/ran']";
    let fx = Fixture::with(&format!(
        "test = 'touch $ROOT/ran'\nsetup = 'touch $ROOT/ran'\nnotify = 'touch $ROOT/ran'\nlauncher = {run}\n[agent]\ncommand = {run}"
    ));
    fx.lite("Card");
    for args in [
        "list",
        "status",
        "show 1",
        "graph",
        "conflicts",
        "log 1",
        "diff 1",
        "export",
        "stats",
        "hook",
        "clean",
        "edit 1 --priority 1",
        "stop 1",
        "retry 1",
    ] {
        fx.prd(args).exits(0);
    }
    assert!(!fx.exists("../ran"));
}

#[test]
fn a_launcher_wraps_agents_set_up_and_tests_and_notify_hears_of_what_needs_a_person() {
    let fx = Fixture::with(
        "launcher = ['env', 'LAUNCHED={worktree}']\nsetup = 'test $LAUNCHED = $PWD'\ntest = 'test $LAUNCHED = $PWD'\nnotify = 'prd list >/dev/null && echo \"$PRD_MESSAGE\" >>$ROOT/told'",
    );
    let fx = fx.script("implement() { test $LAUNCHED = $PWD && write; }");
    fx.lite("Card --hold");
    fx.prd("run").exits(3);
    assert_eq!(fx.statuses(), "review");
    ["card 1: is in review", "the run ended"].into_iter().for_each(|message| has(&fx.read("../told"), message));
}

#[test]
fn what_only_one_card_ignores_is_not_committed_by_the_next_in_its_worktree() {
    let build = "echo dist/ >.gitignore; mkdir dist tests; echo x >dist/out.js; echo x >tests/a.js";
    let fx = Fixture::new().script(&format!(
        "implement() {{ write; [ $PRD_CARD = 2 ] || {{ {build}; }}; }}; review() {{ ls >$ROOT/seen-$PRD_CARD; }}"
    ));
    fx.lites(&["Builds --hold", "Next"]);
    fx.prd("run --jobs 1").exits(3);
    assert!(!fx.read("../seen-1").contains("dist"), "a reviewer sees what would land");
    assert_eq!(fx.sh("git ls-tree --name-only main"), "card-2-1.txt\nprd.toml\nshared.txt");
}

#[test]
fn what_a_hook_leaves_uncommitted_does_not_help_a_tree_to_pass() {
    let fx = Fixture::with("test = '[ ! -e card-1-1.txt ] || [ -e generated ]'").script("fix() { touch generated; }");
    fx.executable(".git/hooks/pre-commit", "touch generated");
    fx.lite("Card");
    fx.prd("run").exits(0);
    assert_eq!((fx.calls(1).as_str(), fx.exists("generated")), ("implement 1, fix 1, review 1", true));
}
