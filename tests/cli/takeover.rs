//! Stopping, taking over and cleaning up destroy no work.

use crate::fixture::{Fixture, has};

fn stopped(work: &str, command: &str) -> Fixture {
    let fx = Fixture::new().script(&format!("implement() {{ [ $TRY = 1 ] && {{ {work}; pause working; }}; }}"));
    fx.lite("Card");
    let run = fx.start("run");
    fx.reached("working");
    fx.prd(command).exits(0);
    run.wait();
    fx
}

#[test]
fn edits_untracked_files_and_detached_commits_are_saved() {
    for command in ["stop 1", "drop 1"] {
        let fx = stopped(
            "git checkout -q --detach; echo a >committed; git add -A; git commit -qm a; echo b >untracked; echo c >shared.txt",
            command,
        );
        fx.sh("prd clean --yes; git gc -q --prune=now");
        assert_eq!(["committed", "untracked", "shared.txt"].map(|path| fx.saved(1, path)), ["a", "b", "c"]);
        fx.prd("show 1").says("refs/prd/saved/1/");
        assert!(!fx.exists("../repo.prd"));
    }
}

#[test]
fn a_second_attempt_that_adds_nothing_is_judged_on_the_first_ones_work() {
    let fx = stopped("echo a >committed; git add -A; git commit -qm a; echo b >uncommitted; rm shared.txt", "stop 1");
    fx.prd("diff 1").says("+++ b/uncommitted");
    fx.sh("prd clean --yes; prd retry 1; prd run");
    has(&fx.prompt(1, "review", 1), "+++ b/committed");
    assert!(fx.exists("committed") && fx.exists("uncommitted") && !fx.exists("shared.txt"));
}

#[test]
fn a_person_can_take_over_and_their_edits_go_through_the_gates() {
    let fx = Fixture::new().script("implement() { write; touch broken; }; fix() { :; }");
    fx.lite("Card");
    fx.prd("run").exits(3);
    fx.sh("echo 'rm broken; echo mine >mine.txt' | prd open 1");
    fx.prd("clean --yes").says("belongs to card 1");
    fx.sh("prd retry 1; prd run");
    assert!(fx.calls(1).ends_with("fix 1, review 1") && fx.calls(1).matches("fix").count() == 5);
    assert!(fx.exists("mine.txt") && fx.exists("card-1-1.txt"));
    fx.prd("clean --yes").says("Removed the branch prd/1-card");
    assert_eq!(fx.sh("git branch; git worktree list | wc -l").replace(' ', ""), "*main\n1");
}

#[test]
fn merge_refuses_to_leave_a_persons_edits_behind() {
    let fx = Fixture::new();
    fx.lite("Card --hold");
    fx.prd("run").exits(3);
    fx.sh("echo mine >\"$(prd open 1 --path)/mine.txt\"");
    fx.prd("merge 1").exits(1).says("uncommitted changes");
    fx.sh("cd \"$(prd open 1 --path)\"; git add -A; git commit -qm mine; prd merge 1");
    assert!(fx.exists("mine.txt"));
}

#[test]
fn worktrees_and_branches_that_prd_did_not_make_are_left_alone() {
    let fx = Fixture::new();
    fx.sh("git worktree add -q ../repo.prd/1 -b prd/mine; echo mine >../repo.prd/1/mine; mkdir ../repo.prd/2; echo mine >../repo.prd/2/mine");
    fx.lite("Card");
    fx.prd("run").exits(0);
    fx.prd("clean").exits(0).says("Would remove the worktree");
    assert!(fx.exists("../repo.prd/3"));
    fx.prd("clean --yes").exits(0);
    assert_eq!(
        fx.sh("ls ../repo.prd; cat ../repo.prd/*/mine; git branch --list 'prd/*'"),
        "1\n2\nmine\nmine\n+ prd/mine"
    );
}

#[test]
fn a_recycled_worktree_keeps_build_output_and_nothing_else() {
    let fx = Fixture::with("caches = ['build']\nsetup = 'basename $PWD >>$ROOT/setups; touch ready'").script(
        "implement() { ls -A . build >\"$ROOT/seen-$PRD_CARD\"; mkdir -p build; touch build/$PRD_CARD.o notes.log; write; [ $PRD_CARD = 3 ] && echo {} >package-lock.json; }",
    );
    fx.sh("printf 'build/\\n*.log\\n' >.gitignore; git add -A; git commit -qm ignore");
    for _ in 1..=4 {
        fx.lite("Card");
        fx.prd("run").exits(0);
    }
    let seen = fx.read("../seen-4");
    assert!(seen.contains("1.o") && seen.contains("ready") && !seen.contains("notes.log"), "{seen}");
    assert_eq!(fx.read("../setups").matches('1').count(), 2, "at first, and when the lock file changed");
    assert!(!fx.exists("ready"));
}

#[test]
fn disk_use_follows_the_job_limit_and_not_the_number_of_cards() {
    let fx = Fixture::new().script("implement() { write; [ $((PRD_CARD % 3)) = 0 ] && exit 1; }");
    (0..12).for_each(|n| _ = fx.lite(if n % 2 == 0 { "Card --hold" } else { "Card" }));
    fx.prd("run --jobs 2").exits(3);
    assert!(fx.sh("ls ../repo.prd").lines().count() <= 4);
}

#[test]
fn an_agents_edit_to_a_file_that_set_up_made_is_its_work() {
    let fx = Fixture::with("setup = '[ -e deps.lock ] || echo 1 >deps.lock'")
        .script("implement() { sleep 0.05; echo 2 >>deps.lock; }");
    fx.lite("Card");
    fx.prd("run").exits(0);
    assert_eq!(fx.read("deps.lock"), "1\n2\n");
}

#[test]
fn what_a_person_saves_in_their_worktree_during_the_tests_is_kept() {
    let fx = Fixture::with(
        "test = '[ ! -e first ] || { touch $ROOT/at-test; until [ -e $ROOT/go-test ]; do sleep 0.02; done; }'",
    );
    fx.lite("Card --hold");
    fx.prd("run").exits(3);
    let path = fx.sh("touch \"$(prd open 1 --path)/first\"; prd open 1 --path; prd retry 1 >/dev/null");
    let run = fx.start("run");
    fx.reached("test");
    fx.write(&format!("{path}/second"), "mine");
    fx.release("test");
    run.wait().exits(3);
    assert_eq!(fx.read(&format!("{path}/second")), "mine");
}

#[test]
fn a_folder_that_ignores_itself_is_recycled_whole_and_never_lands() {
    let fx = Fixture::with(
        "test = '[ -d .cache ] || { mkdir -p .cache/v; echo \"*\" >.cache/.gitignore; }; ls >.cache/v/seen'",
    );
    fx.lites(&["A", "B", "C"]);
    fx.prd("run --jobs 1").exits(0);
    assert_eq!(fx.sh("git ls-files .cache; cat ../repo.prd/1/.cache/.gitignore"), "*");
}
