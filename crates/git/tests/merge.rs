//! Merges in real git.

use std::process::Command;

use prd_git::{Merger, Repo};
use prd_model::{AppendOnly, CommitId, Patch};

/// Another card once stood on this one and was moved off it, so its history holds this card's file and then deletes it.
#[test]
fn work_that_the_other_sides_history_once_held_is_kept() {
    let folder = tempfile::tempdir().unwrap();
    let script = "git init -q -b main; git config user.name Dev; git config user.email dev@example.com
        commit() { git add -A; git commit -qm $1; git tag $1; }
        seq 9 >shared; commit start
        git switch -qc own; echo own >own; commit first
        git switch -q main; echo x >landed; commit footing
        git switch -qc other; git merge -q --no-edit first; rm own; echo 10 >>shared; commit theirs
        git switch -q own; git merge -q --no-edit footing; { echo 0; seq 9; } >shared; commit head";
    let mut shell = Command::new("sh");
    shell.args(["-ec", script]).current_dir(&folder).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
    assert!(shell.status().unwrap().success());
    let repo = Repo::discover(folder.path()).unwrap();
    repo.state_folder("").unwrap();
    let own = Patch { from: CommitId::new("footing"), to: CommitId::new("head") };
    let merge =
        Merger { repo: &repo, append_only: &AppendOnly::default() }.merge(&own, &CommitId::new("theirs")).unwrap();
    assert!(merge.is_clean());
    assert_eq!(repo.objects().text_at(&merge.tree.to_string(), "own").unwrap(), "own\n");
}
