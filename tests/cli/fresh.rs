//! What lands must work in a fresh clone, whatever a worktree has held before.

use crate::fixture::{Fixture, Ran, has};

/// A project whose test is `check.sh`, and which ignores `out/` and `deps/`.
fn project(config: &str, files: &str, script: &str) -> Fixture {
    let fx = Fixture::with(&format!("test = 'sh check.sh'\n{config}")).script(script);
    fx.sh(&format!(
        "printf 'out/\\ndeps/\\n' >.gitignore; echo true >check.sh; {files}; git add -A; git commit -qm Project"
    ));
    fx
}

#[test]
fn nothing_that_the_commit_lacks_helps_a_card_to_pass() {
    for work in [
        "mkdir -p deps; touch deps/extra; echo 'test -e deps/extra' >check.sh",
        "mkdir logs; echo 'test -d logs' >check.sh",
        "echo x >key; chmod 600 key; echo 'find key -perm 600 | grep -q .' >check.sh",
        "echo changed >deps/base; echo 'grep -q changed deps/base' >check.sh",
    ] {
        let fx = project("setup = 'mkdir -p deps; echo base >deps/base'", ":", &format!("implement() {{ {work}; }}"));
        fx.lite("Card");
        fx.prd("run").exits(3);
        assert!(fx.landed().is_empty(), "{work}");
    }
}

#[test]
fn stale_build_output_neither_passes_a_card_nor_fails_one() {
    let files = "mkdir src; echo true >src/a; echo '. out/a' >src/a.test
                 echo 'mkdir -p out; cp src/* out; for t in out/*.test; do sh -e $t || exit 1; done' >check.sh";
    let script = "implement() { case $PRD_CARD in 1) mv src/a src/b; rm src/a.test; echo '. out/b' >src/b.test ;; 2) rm src/b ;; esac; }";
    let fx = project("", &files.replace(". out", ". ./out"), &script.replace(". out", ". ./out"));
    fx.lites(&["Rename", "Remove --after 1"]);
    fx.prd("run").exits(3);
    assert_eq!(fx.statuses(), "done blocked");
    assert_eq!(fx.calls(1), "implement 1, review 1");
}

#[test]
fn set_up_runs_again_when_a_file_that_it_reads_changes() {
    let files = "mkdir vendor; echo true >vendor/one; echo 'sh -e deps/all' >check.sh";
    for work in ["echo false >vendor/one", "echo false >vendor/two"] {
        let setup = "setup = 'mkdir -p deps; cat vendor/* >deps/all'";
        let fx = project(setup, files, &format!("implement() {{ {work}; }}"));
        fx.lite("Card");
        fx.prd("run").exits(3);
        assert!(fx.landed().is_empty(), "{work}");
    }
}

#[test]
fn what_one_agent_does_to_dependencies_is_not_left_for_the_next() {
    let script = r#"implement() { cat deps/base >$ROOT/seen-$PRD_CARD; write
        [ $PRD_CARD = 2 ] || { echo other >deps/base; reply '{"status": "needs_context", "question": "So?"}'; }; }"#;
    let fx = project("setup = 'mkdir -p deps; echo base >deps/base'", ":", script);
    fx.lites(&["Upgrade", "Other"]);
    fx.prd("run --jobs 1").exits(3);
    assert_eq!(fx.statuses(), "blocked done");
    assert_eq!(fx.read("../seen-2"), "base\n");
}

#[test]
fn a_tagged_cache_is_kept_between_test_runs() {
    let files = "echo 'mkdir -p out; touch out/CACHEDIR.TAG; echo >>out/runs; cp out/runs $ROOT/runs' >check.sh";
    let fx = project("test_jobs = 1", files, "");
    fx.lite("Card");
    fx.prd("run").exits(0);
    assert_eq!(fx.read("../runs").len(), 2, "the target and the card");
}

#[test]
fn a_red_run_that_timed_out_proves_nothing() {
    let script = "implement() { write; mkdir tests; echo '[ -e card-1-1.txt ] || sleep 100' >tests/a.sh; }";
    let fx = project("[limits]\ntest_minutes = 0.05", "echo '[ ! -e tests/a.sh ] || sh tests/a.sh' >check.sh", script);
    fx.lite("Card");
    fx.prd("run").exits(0);
    let gates = fx.card(1)["gates"].as_array().unwrap().clone();
    assert_ne!(gates.iter().find(|gate| gate["name"] == "red-green").unwrap()["verdict"], "passed");
}

#[test]
fn included_links_stay_links_and_lead_into_the_worktree() {
    let files = "echo deps/ >.worktreeinclude; mkdir deps lib; echo old >lib/a
                 ln -s ../lib deps/relative; ln -s \"$PWD/lib\" deps/absolute
                 echo 'test -L deps/relative && [ \"$(cat deps/*/a | uniq)\" = \"$(cat lib/a)\" ]' >check.sh";
    let fx = project("", files, "implement() { echo new >lib/a; }");
    fx.lite("Card");
    fx.prd("run").exits(0);
    assert_eq!(fx.calls(1), "implement 1, review 1");
}

#[test]
fn a_link_into_the_users_checkout_never_lands() {
    let fx = Fixture::new().script("implement() { write; ln -s $ROOT/repo/shared.txt link; }");
    fx.lite("Card");
    fx.prd("run");
    assert_eq!(fx.sh("git log --format=%s main -- link"), "");
    assert!(!fx.calls(1).is_empty());
}

#[test]
fn a_path_dependency_beside_the_repository_is_there() {
    let files = r#"mkdir ../kit; touch ../kit/package.json; echo 'test -e ../kit/package.json' >check.sh
                   echo '{"dependencies": {"kit": "file:../kit"}}' >package.json"#;
    let fx = project("setup = ''", files, "");
    fx.lite("Card");
    fx.prd("run").exits(0);
}

#[test]
fn worktrees_go_where_the_user_says() {
    let fx = Fixture::with("worktrees = '../elsewhere'").script("implement() { write; pwd >$ROOT/place; }");
    fx.lite("Card");
    fx.prd("run").exits(0);
    has(&fx.read("../place"), "/elsewhere/");
    assert!(!fx.exists("../repo.prd"));
}

#[test]
fn a_configuration_in_a_subfolder_is_not_ignored_in_silence() {
    let fx = Fixture::new();
    fx.sh("mkdir app; echo \"land = 'review'\" >app/prd.toml; git add -A; git commit -qm App");
    fx.lite("Card");
    Ran::of(fx.command("sh").args(["-c", "cd app; prd run"])).says("app/prd.toml");
}

#[test]
#[ignore = "needs git-crypt"]
fn real_git_crypt_stays_unlocked_in_worktrees() {
    let fx = project("", ":", "implement() { echo more >>a.secret; }");
    fx.sh("git-crypt init; echo '*.secret filter=git-crypt' >.gitattributes; echo plain >a.secret
           echo 'grep -q plain a.secret' >check.sh; git add -A; git commit -qm Secret");
    fx.lite("Card");
    fx.prd("run").exits(0);
    assert_eq!(fx.read("a.secret"), "plain\nmore\n");
    assert!(!fx.sh("git cat-file blob main:a.secret").contains("more"));
}

#[test]
#[ignore = "needs Python"]
fn real_python_imports_the_worktree_and_not_an_editable_install() {
    let files = "echo .venv/ >>.gitignore; echo __pycache__/ >>.gitignore; mkdir src; echo 'A = 1' >src/kit.py
                 /usr/bin/python3 -m venv --without-pip .venv; echo \"$PWD/src\" >$(echo .venv/lib/*/site-packages)/kit.pth
                 echo 'python -c \"import kit; assert kit.A == 1\"' >check.sh";
    let script = r#"implement() { case $PRD_CARD in
        1) echo 'B = 2' >>src/kit.py; python -c 'import kit; kit.B' && echo 'python -c "import kit; assert kit.A == kit.B - 1"' >check.sh ;;
        2) echo 'A = 5' >>src/kit.py ;; esac; }"#;
    let fx = project("", files, script);
    fx.lites(&["Right", "Wrong --after 1"]);
    fx.prd("run").exits(3);
    assert_eq!(fx.statuses(), "done blocked");
    has(&fx.read("check.sh"), "kit.B");
}

#[test]
fn a_python_packages_generated_version_file_is_in_every_worktree_and_no_other_ignored_file() {
    let files = "mkdir -p src/kit other; touch pyproject.toml src/kit/__init__.py other/__init__.py other/version.py
                 printf '_version.py\\nsettings.py\\n' >>.gitignore; touch src/kit/_version.py src/kit/settings.py
                 echo 'test -e src/kit/_version.py && ! test -e src/kit/settings.py' >check.sh
                 git init -q sub; (cd sub; touch __init__.py version.py; git add -A; git commit -qm Sub)";
    let fx = project("", files, "implement() { echo 'V = 2' >other/version.py; }");
    fx.lite("Card");
    fx.prd("run").exits(0);
    assert_eq!(fx.sh("git show --format= --name-only main"), "other/version.py");

    fx.write("../script", "implement() { sed -i /_version/d .gitignore; echo 'V = 3' >src/kit/_version.py; echo 'grep -q 3 src/kit/_version.py' >check.sh; }");
    fx.lite("Version --hold");
    fx.prd("run").exits(3);
    assert_eq!(fx.statuses(), "done review");
    has(&fx.sh("prd diff 2"), "+V = 3");
}
