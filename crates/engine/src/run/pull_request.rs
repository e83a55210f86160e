//! The text of a card's pull request.

use std::fmt::Write;

use prd_model::text::{head, headline, tail};
use prd_model::{Card, Work};

/// The requirement, the gates' evidence and the conflict report. It stays under GitHub's limit of 65,536 characters.
pub(super) fn body(card: &Card, work: &Work) -> String {
    let requirement = head(&card.spec.body, 30_000);
    let mut evidence = "| Step | Gate | Verdict | Commit | Evidence |\n|---|---|---|---|---|\n".to_owned();
    for gate in work.gates.iter().rev().take(100).rev() {
        let said = headline(&gate.evidence, 160).replace(['|', '`'], " ");
        let said = if said.is_empty() { said } else { format!("`{said}`") };
        _ = writeln!(
            evidence,
            "| {} | {} | {} | {} | {said} |",
            gate.unit,
            gate.name,
            gate.verdict,
            gate.commit.short()
        );
    }
    let report: String = work
        .report
        .iter()
        .map(|conflict| format!("- {}: {}\n", conflict.kind, headline(&conflict.detail, 300)))
        .collect();
    let report = if report.is_empty() { "No conflict with the target." } else { tail(&report, 5000) };
    format!(
        "## Requirement\n\n{}\n\n{requirement}\n\n## Gates\n\n{evidence}\n## Conflicts\n\n{report}\n",
        card.spec.title
    )
}
