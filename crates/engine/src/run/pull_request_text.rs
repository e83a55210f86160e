//! The text of a card's pull request. It is public, so it holds neither the requirement nor anything that agents said.

use std::collections::BTreeMap;
use std::fmt::Write;

use prd_model::text::{head, some};
use prd_model::{Card, Work};

/// The landing message, the issue and each gate's last verdict. It stays under GitHub's limit of 65,536 characters.
pub(super) fn body(card: &Card, work: &Work, message: &str) -> String {
    let mut text = head(message.split_once('\n').unwrap_or_default().1.trim(), 30_000).to_owned();
    if let Some(issue) = issue(card) {
        _ = write!(text, "\n\nCloses {issue}");
    }
    text += "\n\n| Step | Gate | Verdict |\n|---|---|---|\n";
    let last: BTreeMap<_, _> = work.gates.iter().map(|gate| ((gate.unit, &gate.name), gate.verdict)).collect();
    for ((step, gate), verdict) in last.into_iter().take(300) {
        _ = writeln!(text, "| {step} | {gate} | {verdict} |");
    }
    let repaired = some(work.report.iter().map(|conflict| &conflict.path).filter(|path| !path.is_empty()), 20);
    if !repaired.is_empty() {
        _ = write!(text, "\nIt met other work in {repaired}.\n");
    }
    text
}

/// The address of the GitHub issue that the card was imported from, or else its number.
fn issue(card: &Card) -> Option<String> {
    let number = card.key.rsplit_once("github:")?.1;
    let ending = format!("/issues/{number}");
    let url = card.spec.body.lines().rfind(|line| line.starts_with("http") && line.ends_with(&ending));
    Some(url.map_or(format!("#{number}"), str::to_owned))
}
