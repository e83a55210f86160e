//! Merges a file to which both sides add lines.

use std::collections::{BTreeMap, BTreeSet};

use similar::{Algorithm, DiffTag, capture_diff_slices};

pub(crate) struct Appended {
    /// It has every line that a side added, and none that a side removed.
    pub text: String,
    /// Both sides removed some line, and they disagree about what takes its place.
    pub rewritten_twice: bool,
}

/// What one side did, by the lines of the base.
#[derive(Default)]
struct Edits<'a> {
    removed: BTreeSet<usize>,
    added_before: BTreeMap<usize, &'a [&'a str]>,
    /// What stands in the place of each removed line.
    replaced: BTreeMap<usize, &'a [&'a str]>,
}

impl<'a> Edits<'a> {
    fn new(base: &[&'a str], side: &'a [&'a str]) -> Self {
        let mut edits = Edits::default();
        let mut position = 0;
        for operation in capture_diff_slices(Algorithm::Myers, base, side) {
            let (tag, old, new) = operation.as_tag_tuple();
            let start = position;
            position += old.len();
            if tag == DiffTag::Equal {
                continue;
            }
            edits.removed.extend(start..position);
            edits.replaced.extend((start..position).map(|line| (line, &side[new.clone()])));
            if !new.is_empty() {
                edits.added_before.insert(start, &side[new]);
            }
        }
        edits
    }
}

/// Where both add at one place, the lines of `first` come first.
pub(crate) fn merge(base: &str, first: &str, second: &str) -> Appended {
    let texts = [base, first, second]
        .map(|text| if text.is_empty() || text.ends_with('\n') { text.to_owned() } else { format!("{text}\n") });
    let [base, first, second] = texts.each_ref().map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let first = Edits::new(&base, &first);
    let second = Edits::new(&base, &second);
    let mut text = String::new();
    for line in 0..=base.len() {
        let [a, b] = [&first, &second].map(|side| side.added_before.get(&line).copied().unwrap_or_default());
        text.extend(both(a, b));
        if line < base.len() && !first.removed.contains(&line) && !second.removed.contains(&line) {
            text += base[line];
        }
    }
    let rewritten_twice =
        first.replaced.iter().any(|(line, own)| second.replaced.get(line).is_some_and(|other| other != own));
    Appended { text, rewritten_twice }
}

/// Two additions that open or close alike, as under a new heading, do so once.
fn both<'a>(a: &[&'a str], b: &[&'a str]) -> Vec<&'a str> {
    let opening = a.iter().zip(b).take_while(|(x, y)| x == y).count();
    let closes_alike = a[opening..].iter().rev().zip(b[opening..].iter().rev());
    // Only blank lines are shared at the end, and only under a shared opening: entries may well end in the same words.
    let closing = closes_alike.take_while(|(x, y)| opening > 0 && x == y && x.trim().is_empty()).count();
    [&a[..a.len() - closing], &b[opening..]].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_additions_stay_and_a_new_heading_stands_once() {
        assert_eq!(merge("# Log\n- a", "# Log\n- a\n- b", "# Log\n- a\n- c\n").text, "# Log\n- a\n- b\n- c\n");
        let under = |entry| format!("# Log\n## Next\n\n- {entry}\n\n## 1.0\n");
        assert_eq!(merge("# Log\n## 1.0\n", &under("b"), &under("c")).text, under("b\n- c"));
    }

    #[test]
    fn a_line_that_both_rewrote_is_a_conflict() {
        assert!(merge("a\n", "b\n", "c\n").rewritten_twice);
        assert!(!merge("a\n", "b\n", "a\nc\n").rewritten_twice);
    }

    #[test]
    fn no_added_line_is_lost_and_no_removed_line_returns() {
        for seed in 0..500 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let base: Vec<String> = (0..rng.usize(..8)).map(|n| format!("old {n}\n")).collect();
            let sides = ["a", "b"].map(|side| {
                let mut lines: Vec<String> = base.iter().filter(|_| rng.u8(..4) > 0).cloned().collect();
                (0..rng.usize(..4)).for_each(|n| lines.insert(rng.usize(..=lines.len()), format!("{side} {n}\n")));
                lines
            });
            let merged = merge(&base.concat(), &sides[0].concat(), &sides[1].concat()).text;
            for line in base.iter().chain(sides.iter().flatten()) {
                let stays = !base.contains(line) || sides.iter().all(|side| side.contains(line));
                assert_eq!(merged.matches(line.as_str()).count(), usize::from(stays), "seed {seed}: {line}");
            }
        }
    }
}
