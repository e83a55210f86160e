//! The ledger in the format of Superpowers, so that a person can take a worktree over there. No gate trusts it.

use std::collections::BTreeSet;

use crate::stage::ROUNDS;
use prd_backlog::text::{headline, short};
use prd_backlog::{CardId, Finding, Stage, Unit, Work};
use prd_git::{Result, Worktree};

const FOLDER: &str = ".superpowers/sdd";
const LIMIT: usize = 1 << 20;

/// Where the card's plan lies in its worktree. Superpowers names the workspace after it.
pub(crate) fn plan_path(card: CardId) -> String {
    format!("{FOLDER}/card-{card}.md")
}

pub(crate) fn workspace_path(card: CardId, name: &str) -> String {
    format!("{FOLDER}/card-{card}/{name}")
}

/// Writes a file into the card's workspace, which git ignores.
pub(crate) fn write(worktree: &Worktree, path: &str, text: &str) -> Result<()> {
    worktree.write(&format!("{FOLDER}/.gitignore"), "*\n")?;
    worktree.write(path, text)
}

/// Puts the plan and the ledger into a worktree.
pub(crate) fn lay_out(worktree: &Worktree, card: CardId, work: &Work) -> Result<()> {
    let Some(plan) = &work.plan else { return Ok(()) };
    write(worktree, &plan_path(card), plan)?;
    let identity = format!("# SDD ledger — plan: {}\n", plan_path(card));
    write(worktree, &workspace_path(card, "progress.md"), if work.ledger.is_empty() { &identity } else { &work.ledger })
}

pub(crate) fn read(worktree: &Worktree, card: CardId) -> Option<String> {
    let file = worktree.path().join(workspace_path(card, "progress.md"));
    let plain = file.canonicalize().is_ok_and(|real| real == file) && file.is_file();
    plain.then(|| prd_backlog::read_text(&file, LIMIT).ok())?
}

/// Adds lines, and keeps those that others wrote.
pub(crate) fn append(worktree: &Worktree, card: CardId, work: &mut Work, lines: &str) -> Result<()> {
    if let Some(ledger) = read(worktree, card).or((!work.ledger.is_empty()).then(|| work.ledger.clone())) {
        work.ledger = format!("{}\n{lines}", ledger.trim_end());
    }
    lay_out(worktree, card, work)
}

/// The lines for a review that left these findings.
pub(crate) fn review_lines(stage: &Stage, head: &str, minor: &[Finding], open: &[Finding]) -> String {
    let Unit::Task(number) = stage.unit else { return String::new() };
    let brief = |finding: &Finding| headline(&finding.text, 120);
    let mut lines: Vec<String> = minor.iter().map(|finding| format!("minor (deferred): {}", brief(finding))).collect();
    if stage.round > 0 {
        let addressed = stage.findings.len().saturating_sub(open.len());
        let left = if open.is_empty() {
            String::new()
        } else {
            format!(" — {}", open.iter().map(brief).collect::<Vec<_>>().join(", "))
        };
        let commits = format!("{}..{}", short(stage.seen.as_ref().unwrap_or(&stage.base)), short(head));
        lines.push(format!(
            "fix round {}/{ROUNDS} ({addressed} addressed, {} open{left}; commits {commits})",
            stage.round,
            open.len()
        ));
    }
    if open.is_empty() {
        lines.push(format!("complete (commits {}..{}, review clean)", short(&stage.base), short(head)));
    }
    lines.iter().map(|line| format!("Task {number}: {line}\n")).collect()
}

/// How many tasks a ledger calls complete, in any of the forms that agents drift into.
pub(crate) fn completed(ledger: &str) -> usize {
    let task = |line: &str| {
        let (before, after) = line.split_once(':')?;
        let label = before.split_whitespace().last()?.trim_matches('*');
        let complete = after.trim_start_matches([' ', '*']).to_lowercase().starts_with("complete");
        (complete && label.contains(|c: char| c.is_ascii_digit())).then(|| label.to_lowercase())
    };
    ledger.lines().filter_map(task).collect::<BTreeSet<_>>().len()
}

#[test]
fn completions_are_counted_once_in_any_form() {
    let ledger = "# SDD ledger — plan: a.md\nTask 1: complete (commits a..b, review clean)\r\nTask 1: complete\n\
                  - T2: Complete\nBackend Task 3.1: complete (commit abc)\nTask 4: fix round 1/5 (complete)\nSpec: complete\n";
    assert_eq!(completed(ledger), 3);
}
