//! What a person reads before a card's diff.

use std::collections::BTreeMap;

use prd_model::text::{headline, some};
use prd_model::{GateName, Record, Verdict};
use prd_runner::CardView;

use super::{BOLD, DIM, PLAIN, Page, WARN, span};
use crate::theme;

/// It ends with the heading of the list of files.
pub fn brief(view: &CardView, Record { card, work, .. }: &Record, has_files: bool) -> Page {
    let mut page = Page::default();
    let (symbol, word, colour) = theme::standing(view);
    page.line([span(format!("{symbol} {word}"), colour), span(format!("  {}", headline(&view.reason, 300)), DIM)]);
    page.heading("Requirement").text(2, if view.body.is_empty() { &view.title } else { &view.body }, PLAIN);
    if !card.notes.is_empty() {
        page.heading("You have said").text(2, &card.notes.join("\n"), PLAIN);
    }
    let judgement = work.build().map(|build| &build.judgement);
    let message = judgement.and_then(|judgement| judgement.message.as_deref());
    page.heading("Commit message").text(2, message.unwrap_or(&view.title), PLAIN);

    page.heading("Gates");
    let last: BTreeMap<_, _> = work.gates.iter().map(|gate| ((gate.unit, &gate.name), gate)).collect();
    let mut passed: Vec<&GateName> =
        last.values().filter(|gate| gate.verdict == Verdict::Passed).map(|gate| &gate.name).collect();
    passed.sort();
    passed.dedup();
    if !passed.is_empty() {
        page.line([span("  passed  ", theme::verdict(Verdict::Passed)), span(some(passed, 20), PLAIN)]);
    }
    for gate in last.values().filter(|gate| gate.verdict != Verdict::Passed) {
        let said = format!("{}, {}: {}", gate.unit, gate.name, headline(&gate.evidence, 300));
        page.line([span(format!("  {}  ", gate.verdict), theme::verdict(gate.verdict)), span(said, PLAIN)]);
    }
    for finding in judgement.into_iter().flat_map(|judgement| &judgement.deferred) {
        page.line([span("  minor   ", WARN), span(headline(&finding.text, 400), PLAIN)]);
    }
    if !work.drafts.is_empty() {
        page.heading("Drafts");
    }
    for draft in &work.drafts {
        let spot = draft.at.as_ref().map_or(String::new(), |spot| format!("{spot}  "));
        page.line([span(format!("  {spot}"), DIM), span(headline(&draft.text, 200), WARN)]);
    }
    page.gap().line([span(if has_files { "Files" } else { "No file has changed." }, BOLD)]);
    page
}
