//! A harder search for false alarms than real merges give, since those seldom share a name.
//!
//! `cargo run --release -p prd-symbols --example commits -- CLONE`
//!
//! One side is a commit that removes a definition or edits its first line. The other side "adds" a file that holds
//! the same word and that the commit left alone. An alarm is false unless the commit really broke that file.

use std::collections::HashSet;
use std::process::Command;

use prd_symbols::{FileChange, Side, clashes, definitions, supported};

fn main() {
    let clone = std::env::args().nth(1).expect("the path of a clone");
    let git = |arguments: &[&str]| {
        let output = Command::new("git").args(["-C", &clone]).args(arguments).output().expect("git runs");
        String::from_utf8_lossy(&output.stdout).into_owned()
    };
    let mut pairs = 0;
    let mut alarmed = 0;
    for commit in git(&["log", "--no-merges", "--format=%h", "-n", "500"]).lines() {
        let parent = format!("{commit}^");
        let text = |commit: &str, path: &str| git(&["cat-file", "blob", &format!("{commit}:{path}")]);
        let changed = git(&["diff", "--name-only", "--no-renames", &parent, commit]);
        let paths: Vec<&str> = changed.lines().filter(|path| supported(path)).collect();
        if paths.len() > 15 {
            continue;
        }
        let change =
            |&path: &&str| FileChange { path: path.to_owned(), before: text(&parent, path), after: text(commit, path) };
        let changes: Vec<FileChange> = paths.iter().map(change).collect();
        let names: Vec<String> = changes.iter().flat_map(altered).collect();
        if names.is_empty() {
            continue;
        }
        let side = Side::new(changes);
        let holders = git(&["grep", "-lwF", "-e", &names.join("\n"), commit]);
        let holders = holders.lines().filter_map(|line| Some(line.split_once(':')?.1));
        for path in holders.filter(|path| supported(path) && !paths.contains(path)).take(12) {
            let user = FileChange { path: path.to_owned(), before: String::new(), after: text(commit, path) };
            let found = clashes(&side, &Side::new(vec![user]));
            pairs += 1;
            alarmed += usize::from(!found.is_empty());
            found.iter().for_each(|clash| println!("{commit} {clash:?}"));
        }
    }
    println!("{alarmed} of {pairs} pairs raised an alarm");
}

fn altered(file: &FileChange) -> Vec<String> {
    let kept = definitions(&file.path, &file.after);
    let lines = file.after.lines().collect::<HashSet<_>>();
    let is_edited =
        |name: &String| file.before.lines().any(|line| !lines.contains(line) && line.contains(&format!(" {name}(")));
    definitions(&file.path, &file.before).into_iter().filter(|name| !kept.contains(name) || is_edited(name)).collect()
}
