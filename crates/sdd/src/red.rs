//! Red, then green: new tests must fail without the change that they test.

use std::path::Path;

use prd_backlog::Verdict;
use prd_backlog::text::some;
use prd_git::{Changed, Worktree};

use crate::{Ending, Job};

const GATE: &str = "red-green";

fn is_test(path: &str) -> bool {
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    let in_folder = folder.split('/').any(|part| {
        ["test", "tests", "__tests__", "spec", "testdata", "e2e"].contains(&part.to_lowercase().as_str())
            || part.ends_with("Tests")
    });
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    let mut words = stem.split(['_', '.', '-']);
    let (first, last) = (words.next().unwrap_or(stem), words.next_back());
    in_folder
        || ["test", "tests", "conftest"].contains(&first)
        || last.is_some_and(|last| ["test", "tests", "spec"].contains(&last))
        || stem.ends_with("Test")
        || stem.ends_with("Tests")
}

fn is_prose(path: &str) -> bool {
    Path::new(path).extension().is_some_and(|ending| ["md", "rst", "adoc"].iter().any(|prose| ending == *prose))
}

/// How many tests a source text declares, in the forms of the common frameworks.
fn tests_in(text: &str) -> usize {
    let starts = ["#[test]", "#[tokio::test", "def test", "async def test", "func Test", "it(", "test(", "@Test"];
    text.lines().filter(|line| starts.iter().any(|start| line.trim_start().starts_with(start))).count()
}

impl Job<'_> {
    pub(crate) fn check_red(&mut self, worktree: &Worktree, command: &str) -> Result<(), Ending> {
        let (repo, base, head) = (&self.site.repo, self.stage().base.clone(), worktree.head()?);
        let (mut tests, mut code, mut inline, mut deleted) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let (rules, changes): (Vec<_>, Vec<_>) =
            repo.changes(&base, &head)?.into_iter().partition(Changed::is_ignore_file);
        for change in changes.into_iter().filter(|change| !is_prose(&change.path)) {
            let [before, after] =
                [repo.text_at(&base, &change.path)?, repo.text_at(&head, &change.path)?].map(|text| tests_in(&text));
            if after < before || (is_test(&change.path) && change.is_deleted()) {
                deleted.push(change.path.clone());
            }
            match is_test(&change.path) {
                true if change.is_deleted() => {}
                true => tests.push(change.path),
                false if after > before => inline.push(change.path),
                false => code.push(change.path),
            }
        }
        if !deleted.is_empty() {
            self.warn("kept tests", Verdict::Warned, format!("Tests were deleted from {}.", some(deleted, 10)));
        }
        if !tests.is_empty() && code.len() + inline.len() > 0 {
            // Without the card's ignore rules, what it has installed or built would be discarded.
            let kept: Vec<String> = rules.into_iter().map(|rule| rule.path).chain(tests.clone()).collect();
            worktree.switch(None, &repo.graft(&base, &head, &kept)?)?;
            let ran = self.site.run_tests(command, &self.site.place(worktree, Some(self.card.id)), self.cancel);
            worktree.discard()?;
            worktree.switch(self.work.branch.as_deref(), &head)?;
            match ran? {
                ran if ran.passed() => {
                    let concern =
                        format!("The tests in {} pass without the change, so they do not test it.", some(tests, 10));
                    self.warn(GATE, Verdict::Warned, concern);
                }
                ran => self.record(GATE, Verdict::Passed, &format!("Without the change the tests fail:\n{}", ran.tail)),
            }
        } else if !inline.is_empty() {
            let concern = format!(
                "The new tests in {} share a file with the code, so it is not proven that they fail without it.",
                some(inline, 10)
            );
            self.warn(GATE, Verdict::NotProven, concern);
        } else if !code.is_empty() {
            self.warn(GATE, Verdict::Warned, format!("No test was added or changed for {}.", some(code, 10)));
        } else if !tests.is_empty() {
            let concern = format!("Only tests changed ({}), so it is not proven that they can fail.", some(tests, 10));
            self.warn(GATE, Verdict::NotProven, concern);
        }
        Ok(())
    }
}

#[test]
fn tests_are_told_from_code_by_path() {
    for path in ["tests/a.rs", "a/b_test.go", "test_a.py", "a.test.ts", "a.spec.js", "src/ATest.java", "src/tests.rs"] {
        assert!(is_test(path), "{path}");
    }
    for path in ["src/latest.rs", "contest.py", "src/spec.rs", "attestation/a.go", "testing.md"] {
        assert!(!is_test(path), "{path}");
    }
}
