//! Repositories of every shape work, or say why not before any agent starts.

use crate::fixture::Fixture;

/// `make` turns the fixture's repository into one at `place`.
fn lands_in(place: &str, make: &str, implement: &str) -> Fixture {
    let mut fx = Fixture::new().script(&format!("implement() {{ write; {implement}; }}"));
    fx.sh("mkdir in out; echo in >in/a; echo out >out/a; git add -A; git commit -qm folders; git config uploadpack.allowFilter true");
    fx.sh(make);
    fx.repo = fx.root.join(place);
    fx.lite("Card");
    fx.prd("run").exits(0);
    assert_eq!(
        (fx.statuses().as_str(), fx.sh("git status --porcelain; git show main:card-1-1.txt main:out/a").as_str()),
        ("done", "card 1\nout")
    );
    fx
}

#[test]
fn clones_of_every_kind() {
    lands_in("clone", "git clone -q --depth 1 file://$PWD ../clone", ":");
    lands_in("clone", "git clone -q --filter=blob:none file://$PWD ../clone", ":");
    lands_in("repo", "git sparse-checkout set --sparse-index in", "test -e out && touch broken");
    lands_in("tree", "git clone -q --bare . ../bare.git; git -C ../bare.git worktree add -q ../tree main", ":");
    lands_in("repo", "git update-index --split-index", ":");
}

#[test]
fn newer_formats_where_git_has_them() {
    for format in ["--object-format=sha256", "--ref-format=reftable"] {
        if Fixture::empty("repo").sh(&format!("git init -q {format} 2>/dev/null || echo unknown")).is_empty() {
            lands_in(
                "new",
                &format!("git init -q {format} ../new; cp -R * ../new; cd ../new; git add -A; git commit -qm all"),
                ":",
            );
        }
    }
}

#[test]
fn a_copy_of_a_repository_leaves_the_original_and_its_worktrees_alone() {
    let mut fx = lands_in("repo", ":", ":");
    let before = fx.sh("cp -R . ../copy; git for-each-ref; ls ../repo.prd/*");
    fx.repo = fx.root.join("copy");
    fx.sh("git status >/dev/null; prd add Next --lite --ready; prd run");
    assert_eq!(fx.sh("cd ../repo; git for-each-ref; ls ../repo.prd/*"), before);
}

#[test]
fn paths_of_every_kind() {
    lands_in(
        "my répo 项目",
        "git clone -q . '../my répo 项目'",
        "echo x >'naïve 文件.txt'; echo x >\"$(printf 'line\\nbreak')\"",
    );
    let long = format!("{0}/{0}/repo", "x".repeat(200));
    lands_in(&long, &format!("git clone -q . ../{long}"), ":");
    let fx = lands_in("clone", "git clone -q -c core.autocrlf=true . ../clone", "printf 'seven\\r\\n' >>shared.txt");
    assert!(fx.read("shared.txt").ends_with("six\r\nseven\r\n") && !fx.sh("git show main:shared.txt").contains('\r'));
}

#[test]
fn filters_such_as_lfs_apply() {
    let make = "git config filter.up.clean 'tr a-z A-Z'; git config filter.up.smudge 'tr A-Z a-z'; git config filter.up.required true
                echo '*.bin filter=up' >.gitattributes; echo old >old.bin; git add -A; git commit -qm filter";
    let fx = lands_in("repo", make, "grep -q old old.bin && echo new >new.bin");
    assert_eq!(fx.sh("git show main:new.bin; cat new.bin"), "NEW\nnew");
}

#[test]
#[ignore = "run by .ci/agents"]
fn real_git_lfs_works() {
    let make = "git lfs install --local >/dev/null; git lfs track '*.bin' >/dev/null; echo old >old.bin; git add -A; git commit -qm lfs";
    let fx = lands_in("repo", make, "grep -qx old old.bin && echo new >new.bin");
    assert!(fx.sh("git show main:new.bin").contains("oid sha256:") && fx.read("new.bin") == "new\n");
}

#[test]
fn submodules_are_there_and_work_inside_one_is_never_lost() {
    let make = "git clone -q . ../library; git -c protocol.file.allow=always submodule -q add \"$ROOT/library\" sub; git commit -qm sub; rm -rf ../library; cp .git/config ../config";
    let fx = lands_in("repo", make, "test -e sub/in/a || touch broken; [ $PRD_CARD = 2 ] && echo mine >sub/in/a");
    assert_eq!(fx.read(".git/config"), fx.read("../config"));
    fx.lite("Inside");
    fx.prd("run").exits(3).says("inside the submodule or repository sub");
    fx.sh("prd drop 2; prd add Next --lite --ready; prd run; prd clean --yes");
    assert_eq!(fx.sh("cat ../repo.prd/*/sub/in/a"), "mine");
}

#[test]
fn an_unusable_repository_names_the_cause_and_the_mend() {
    Fixture::empty("plain").prd("add Card").exits(1).says("not in a git repository").says("git init");
    for (spoil, cause, mend) in [
        ("git checkout -q --detach", "HEAD is detached", "git switch"),
        ("git update-ref -d refs/heads/main", "has no commit yet", "git commit"),
        ("printf '[user]\\nuseConfigOnly = true' >../.gitconfig", "your name", "git config --global user.name"),
        (
            "rm ../bin/git; printf '#!/bin/sh\\necho git version 2.30.1' >../bin/git; chmod +x ../bin/git",
            "2.30.1 is too old",
            "2.39",
        ),
        ("rm ../bin/git", "git is not on PATH", "install git"),
        ("echo \"target = 'trunk'\" >prd.toml", "no branch trunk", "git branch"),
        ("echo >prd.toml", "no coding agent", "install Claude Code"),
    ] {
        let fx = Fixture::new();
        fx.lite("Card");
        fx.sh(spoil);
        fx.prd("run").exits(1).says(cause).says(mend);
        fx.prd("doctor").exits(1).says(cause).says(mend);
        assert_eq!(fx.calls(1), "");
    }
}
