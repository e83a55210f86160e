//! The conflict report.

use serde_json::{Value, json};

use crate::fixture::{Fixture, Running, has};

const CODE: &str = "def limit(user):\n    return 10\n\n\ndef other():\n    pass\n\n\ndef last():\n    pass\n";

/// One card for each edit, each paused with that edit uncommitted.
fn at_work(config: &str, edits: &[&str]) -> (Fixture, Running) {
    let cases: String = (1..).zip(edits).map(|(id, edit)| format!("{id}) await go-edit; {edit} ;;\n")).collect();
    let fx =
        Fixture::with(config).script(&format!("implement() {{ case $PRD_CARD in\n{cases}esac; pause $PRD_CARD; }}"));
    fx.write("code.py", CODE);
    fx.sh("printf 'a\\0b' >logo.png; git add -A; git commit -qm code");
    edits.iter().for_each(|_| _ = fx.lite("Card"));
    let run = fx.start("run --jobs 16");
    crate::fixture::until("the agents", || fx.read("../calls").lines().count() == edits.len());
    fx.release("edit");
    (1..=edits.len()).for_each(|id| fx.reached(&id.to_string()));
    (fx, run)
}

fn brief(report: Value) -> Value {
    report.as_array().unwrap().iter().map(|found| json!([found["cards"], found["kind"], found["path"]])).collect()
}

#[test]
fn uncommitted_edits_get_gits_verdict_and_nothing_is_disturbed() {
    let (fx, _run) = at_work(
        "",
        &["keep code.py s/10/20/", "keep code.py 's/10/10 * user.rank/'", "echo '# end' >>code.py; echo x >new.txt"],
    );
    let state = || fx.sh("git hash-object .git/worktrees/*/index; ls -A ../repo.prd/*");
    let before = state();
    assert_eq!(brief(fx.prd("conflicts --json").exits(3).json()), json!([[[1, 2], "text", "code.py"]]));
    let text =
        fx.prd("conflicts").exits(3).says("line 2, in limit").says("Best landing order: 1, 3, 2 (1 repair, for 2)").out;
    has(&text, "  base │     return 10\n    card 1 │     return 20\n    card 2 │     return 10 * user.rank\n");
    fx.prd("conflicts 3").exits(0);
    assert_eq!(state(), before);

    fx.sh("echo mine >new.txt; git add -A; git commit -qm mine");
    assert_eq!(brief(fx.prd("conflicts 3 --json").exits(3).json()), json!([[[3], "text", "new.txt"]]));
    fx.write(&format!("{}/code.py", fx.card(1)["worktree"].as_str().unwrap()), CODE);
    assert_eq!(brief(fx.prd("conflicts --json").json()), json!([[[3], "text", "new.txt"]]));
}

#[test]
fn renames_deletions_and_binary_files_are_explained_in_words() {
    let edits = [
        "rm code.py",
        "echo x >>code.py",
        "mv shared.txt a.txt",
        "mv shared.txt b.txt",
        "printf 'c\\0' >logo.png; echo 5 >new",
        "printf 'd\\0' >logo.png; echo 6 >new",
    ];
    let (fx, _run) = at_work("", &edits);
    let ran = fx.prd("conflicts").exits(3).says("code.py deleted in card 1 and modified in card 2");
    ran.says("shared.txt renamed to a.txt in card 3 and to b.txt in card 4")
        .says("both changed this binary file")
        .says("both added this file");
}

#[test]
fn a_changed_definition_that_the_other_side_newly_uses_is_a_warning() {
    let (fx, _run) = at_work(
        "",
        &["keep code.py 's/limit(user)/limit(user, plan)/'", "printf 'from code import limit\\nlimit(1)\\n' >app.py"],
    );
    assert_eq!(brief(fx.prd("conflicts --json").exits(3).json()), json!([[[1, 2], "symbol", "app.py"]]));
    fx.prd("conflicts")
        .says("card 1 changes the parameters of `limit` in code.py, and card 2 newly uses it at app.py:2");
}

#[test]
fn the_tests_name_the_pair_that_breaks_them() {
    let (fx, _run) = at_work(
        "test = '! { test -e b && test -e d; } && ! test -e e'",
        &["touch a", "touch b", "touch c", "touch d", "touch e"],
    );
    fx.prd("conflicts").exits(0);
    assert_eq!(
        brief(fx.prd("conflicts --test --json").exits(3).json()),
        json!([[[2, 4], "test", ""], [[5], "test", ""]])
    );
}

#[test]
fn merge_prints_the_report_and_show_keeps_it() {
    let fx = Fixture::new().script("implement() { echo card >>shared.txt; }");
    fx.lite("Card --hold");
    fx.prd("run").exits(3);
    fx.sh("echo mine >>shared.txt; git commit -qam mine");
    fx.prd("merge 1").exits(0).says("card 1 × the target  shared.txt");
    fx.prd("show 1").says("Conflict report").says("the target │ mine");
}

#[test]
fn a_report_that_reuses_verdicts_is_the_same_as_a_fresh_one() {
    let (fx, _run) = at_work("", &["write"; 3]);
    let trees = [1, 2, 3].map(|id| fx.card(id)["worktree"].as_str().unwrap().to_owned());
    let mut rng = fastrand::Rng::with_seed(7);
    let mut reports = std::collections::HashSet::new();
    for round in 0..24 {
        let tree = &trees[rng.usize(..3)];
        let line = rng.u8(1..7);
        let edit = match (rng.u8(..10), rng.choice(["code.py", "shared.txt"]).unwrap()) {
            (0, file) => format!("mv {file} {file}.old || true"),
            (1, _) => "git checkout -q .; git clean -qfd".into(),
            (2, _) => format!("rm -rf new; echo {round} >new"),
            (3, _) => format!("rm -rf new; mkdir new; echo {round} >new/a"),
            (_, file) => format!("touch {file}; sed '{line}s/$/ # {round}/' {file} >edited; mv edited {file}"),
        };
        fx.sh(&format!("cd '{tree}'; {edit}"));
        let reused = fx.prd("conflicts --json").out;
        fx.sh("rm -f .git/prd/cache/*-conflicts.json");
        assert_eq!(reused, fx.prd("conflicts --json").out, "after {edit}");
        reports.insert(reused);
    }
    assert!(reports.len() > 8, "{reports:?}");
}
