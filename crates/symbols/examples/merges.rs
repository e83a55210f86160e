//! Lists the alarms between the two parents of each clean merge in a local clone, for a person to judge.
//!
//! `cargo run --release -p prd-symbols --example merges -- CLONE [MERGES]`
//!
//! It ends by timing every pair of 32 of those sides, from a cold start for each side.

use std::process::Command;
use std::time::Instant;

use prd_symbols::{FileChange, Side, clashes, supported};

/// A side with more files is a long-lived branch, not one change.
const MOST_FILES: usize = 60;

fn main() {
    let mut arguments = std::env::args().skip(1);
    let clone = arguments.next().expect("the path of a clone");
    let limit = arguments.next().unwrap_or_else(|| "500".to_owned());
    let git = |arguments: &[&str]| {
        let output = Command::new("git").args(["-C", &clone]).args(arguments).output().expect("git runs");
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
    };
    let paths = |base: &str, tip: &str| {
        let names = git(&["diff", "--name-only", "--no-renames", "-z", base, tip])?;
        let paths: Vec<String> = names.split('\0').filter(|path| supported(path)).map(str::to_owned).collect();
        (1..=MOST_FILES).contains(&paths.len()).then_some(paths)
    };
    let changes = |base: &str, tip: &str, paths: Vec<String>| -> Vec<FileChange> {
        let text = |commit, path: &str| git(&["cat-file", "blob", &format!("{commit}:{path}")]).unwrap_or_default();
        paths.into_iter().map(|path| FileChange { before: text(base, &path), after: text(tip, &path), path }).collect()
    };

    let mut pairs = 0;
    let mut alarmed = 0;
    let mut samples = Vec::new();
    for line in git(&["log", "--merges", "--format=%h %p", "-n", &limit]).expect("a repository").lines() {
        let [merge, left, right] = line.split(' ').collect::<Vec<_>>()[..] else { continue };
        let Some(base) = git(&["merge-base", left, right]) else { continue };
        let base = base.trim();
        let Some((a, b)) = paths(base, left).zip(paths(base, right)) else { continue };
        if git(&["merge-tree", "--write-tree", left, right]).is_none() {
            continue;
        }
        let a = changes(base, left, a);
        let b = changes(base, right, b);
        samples.extend(
            [&a, &b].into_iter().filter(|side| (7..=14).contains(&side.len())).take(32 - samples.len()).cloned(),
        );
        let found = clashes(&Side::new(a), &Side::new(b));
        pairs += 1;
        alarmed += usize::from(!found.is_empty());
        found.iter().for_each(|clash| println!("{merge} {clash:?}"));
    }
    println!("{alarmed} of {pairs} clean merges raised an alarm");

    let files = samples.iter().map(Vec::len).sum::<usize>();
    let start = Instant::now();
    let sides: Vec<Side> = samples.into_iter().map(Side::new).collect();
    let pairs = sides.iter().enumerate().flat_map(|(at, a)| sides[..at].iter().map(move |b| (a, b)));
    let pairs = pairs.map(|(a, b)| clashes(a, b)).collect::<Vec<_>>().len();
    println!("{pairs} pairs of {} sides with {files} files took {:.2?}", sides.len(), start.elapsed());
}
