//! What each result does to one piece of work: write, merge, check, review, and back to write for a fix round.

use std::collections::HashSet;

use prd_model::text::{headline, tail};
use prd_model::{
    Build, CardId, Cause, Clash, CommitId, Finding, Gate, GateName, GateResult, Layer, Need, Patch, Phase, Piece,
    Resolution, Review, Revision, Severity, Subject, Unit, Verdict, Wording, Written,
};

use crate::{Consequences, FRESH_ROUND, REPAIR_ROUNDS, ROUNDS, ledger};

const EVIDENCE: usize = 4000;
/// A review is told this many of the latest rulings, in this many characters each.
const RULINGS: usize = 20;
const RULING: usize = 300;

/// One piece, with the parts of its card's record that its results bear on.
pub(crate) struct PieceMut<'a> {
    pub card: CardId,
    pub build: &'a mut Build,
    /// The piece's place in the build.
    pub place: usize,
    pub gates: &'a mut Vec<Gate>,
    pub ledger: &'a mut String,
    pub out: &'a mut Consequences,
}

pub(crate) fn gate(subject: Subject, round: u32, commit: &CommitId, result: GateResult) -> Gate {
    let evidence = match result.evidence.split_once('\n') {
        Some((first, rest)) => format!("{}\n{}", tail(first, EVIDENCE), tail(rest, EVIDENCE)),
        None => tail(&result.evidence, EVIDENCE).to_owned(),
    };
    Gate { name: result.name, unit: subject, round, commit: commit.clone(), verdict: result.verdict, evidence }
}

impl PieceMut<'_> {
    pub fn piece(&mut self) -> &mut Piece {
        &mut self.build.pieces[self.place]
    }

    fn record(&mut self, commit: &CommitId, result: GateResult) {
        let piece = &mut self.build.pieces[self.place];
        if matches!(result.verdict, Verdict::Warned | Verdict::NotProven) && !piece.concerns.contains(&result.evidence)
        {
            piece.concerns.push(result.evidence.clone());
        }
        self.gates.push(gate(Subject::Piece(piece.unit), piece.round, commit, result));
    }

    fn take_report(&mut self, written: &Written) {
        if let Some(clearance) = &mut self.build.passage.clearance {
            clearance.written_since.extend(written.files.iter().cloned());
        }
        let piece = self.piece();
        piece.summary = written.summary.clone();
        piece.concerns = written.concerns.iter().map(|text| format!("The implementer has doubts: {text}")).collect();
        piece.files.extend(written.files.iter().cloned());
        piece.files.sort();
        piece.files.dedup();
    }

    pub fn written(&mut self, written: &Written, revision: Revision, has_hook: bool) {
        self.take_report(written);
        let patch = written.patch.clone();
        let is_empty = patch.from == patch.to;
        if self.piece().unit.is_fitting() {
            self.piece().warned = is_empty;
        } else {
            self.build.judgement.written_to = self.build.judgement.written_to.max(revision);
        }
        match is_empty {
            true => self.merged(self.build.head.clone()),
            false if has_hook => self.piece().phase = Phase::Committing(patch),
            false => self.piece().phase = Phase::Merging(patch),
        }
    }

    /// The fixer goes on from the very edits that the hook saw.
    pub fn rejected(&mut self, patch: Patch, output: String) {
        self.record(&patch.to, GateResult::new(GateName::Commit, Verdict::Failed, &output));
        self.send_back(
            Phase::Writing { cause: Cause::Objections(vec![Finding::important(output)]), draft: Some(patch) },
            Need::Decision,
        );
    }

    /// The head now holds the piece's latest write.
    pub fn merged(&mut self, head: CommitId) {
        let before = self.build.head.clone();
        let piece = self.piece();
        match piece.unreviewed.last_mut() {
            Some(last) if last.to == before => last.to = head.clone(),
            _ if before == head => {}
            _ => piece.unreviewed.push(Patch { from: before.clone(), to: head.clone() }),
        }
        let from = piece.merged.take().map_or(before, |earlier| earlier.from);
        piece.merged = Some(Patch { from, to: head.clone() });
        self.check(head);
    }

    /// Moves the head, and has the gates judge it on this piece's account.
    pub fn check(&mut self, head: CommitId) {
        if head != self.build.head {
            self.build.move_head(head);
        }
        // Until it has left the phase of writing, the piece does not count as written.
        self.piece().phase = Phase::Stalled;
        let layer = self.build.layer(self.card);
        let piece = self.piece();
        piece.unchecked_since.get_or_insert(layer.serial);
        piece.phase = Phase::Checking(layer);
    }

    pub fn resolved(&mut self, clash: Clash, written: &Written, resolution: Resolution) {
        let commit = &written.patch.to;
        let holds = match resolution {
            Resolution::Accepted { holds } => holds,
            Resolution::Untouched => {
                self.record(
                    &clash.ours,
                    GateResult::new(GateName::Resolution, Verdict::Failed, "The conflicts are still there."),
                );
                self.piece().phase = Phase::Resolving { clash, findings: Vec::new(), draft: None };
                return self.out.ask(Need::Decision, "the resolver left the conflicts as they were");
            }
            Resolution::MarkersLeft(ref problem) | Resolution::OneSided(ref problem) => {
                self.piece().warned |= matches!(resolution, Resolution::OneSided(_));
                self.record(&clash.ours, GateResult::new(GateName::Resolution, Verdict::Failed, problem));
                return self.send_back(
                    Phase::Resolving { clash, findings: vec![Finding::important(problem)], draft: None },
                    Need::Decision,
                );
            }
        };
        self.take_report(written);
        let verdict = if holds.is_empty() { Verdict::Passed } else { Verdict::Warned };
        self.record(commit, GateResult::new(GateName::Resolution, verdict, holds.join("\n")));
        self.build.passage.holds.extend(holds);
        self.piece().warned = false;
        match clash.footing {
            Some(footing) => {
                self.build.footing = footing;
                self.piece().unreviewed.push(written.patch.clone());
                self.piece().merged = Some(written.patch.clone());
                self.check(commit.clone());
            }
            None => self.piece().phase = Phase::Merging(Patch { from: clash.theirs, to: commit.clone() }),
        }
    }

    pub fn checked(&mut self, layer: Layer, results: Vec<GateResult>) {
        let failed = results.iter().filter(|result| result.verdict == Verdict::Failed);
        let findings: Vec<Finding> = failed.clone().map(|result| Finding::important(&result.evidence)).collect();
        let is_empty = failed.clone().any(|result| result.name == GateName::Changes);
        if !findings.is_empty() && !self.is_to_blame(&layer) {
            self.piece().phase = Phase::Stalled;
            return;
        }
        results.into_iter().for_each(|result| self.record(&layer.head, result));
        if findings.is_empty() {
            return self.passed_gates(layer);
        }
        let piece = self.piece();
        let is_repair = piece.unit.is_fitting();
        if piece.warned && (is_empty || is_repair) {
            piece.phase = Phase::writing(Cause::Gates(findings));
            let reason = if is_repair {
                "the repair changed nothing"
            } else {
                "the agent says that it is done, but has changed nothing"
            };
            return self.out.ask(Need::Decision, reason);
        }
        piece.warned |= is_empty;
        if is_repair && piece.merged.is_none() {
            piece.phase = Phase::writing(Cause::Gates(findings));
            return self.out.tell("fails the tests on what has changed under it; an agent will repair it");
        }
        self.send_back(Phase::writing(Cause::Gates(findings)), Need::Decision);
    }

    /// A failure is this piece's only if the head held no earlier unchecked work, and no later head has passed.
    fn is_to_blame(&self, layer: &Layer) -> bool {
        let is_outdated = self.build.tested.as_ref().is_some_and(|tested| tested.serial > layer.serial);
        !is_outdated && first_unchecked(self.build) == Some(self.place)
    }

    fn passed_gates(&mut self, layer: Layer) {
        let commit = layer.head.clone();
        if self.build.tested.as_ref().is_none_or(|tested| tested.serial <= layer.serial) {
            self.build.tested = Some(layer);
        }
        let piece = self.piece();
        piece.unchecked_since = None;
        let is_new = !piece.unreviewed.is_empty();
        piece.phase = match piece.unit {
            Unit::Fix | Unit::Resolve if !is_new && piece.open.is_empty() => Phase::Passed,
            Unit::Task(_) | Unit::Final | Unit::Fix if is_new && piece.open.is_empty() => Phase::Proving(commit),
            _ => Phase::Reviewing(commit),
        };
        if let (Unit::Task(_), Phase::Reviewing(commit), true) =
            (piece.unit, piece.phase.clone(), piece.open.is_empty())
        {
            let concern = "This task changed no file. That is right only if it asks for none.";
            self.record(&commit, GateResult::new(GateName::Changes, Verdict::Warned, concern));
        }
    }

    pub fn proved(&mut self, commit: CommitId, results: Vec<GateResult>) {
        results.into_iter().for_each(|result| self.record(&commit, result));
        self.piece().phase = Phase::Reviewing(commit);
    }

    /// `whole` is the requirement by which the review judged the whole card, if it did that.
    pub fn reviewed(&mut self, commit: &CommitId, review: Review, whole: Option<Revision>) {
        let concerns = self.build.pieces[self.place]
            .concerns
            .iter()
            .map(|concern| format!("the reviewer was asked about this: {concern}"));
        let evidence: Vec<String> = review.findings.iter().map(Finding::to_string).chain(concerns).collect();
        let verdict = if review.passed { Verdict::Passed } else { Verdict::Failed };
        self.record(commit, GateResult::new(GateName::Review, verdict, evidence.join("\n")));
        let (minor, open): (Vec<_>, Vec<_>) =
            review.findings.into_iter().partition(|found| found.severity == Severity::Minor);
        if !self.ledger.is_empty() {
            *self.ledger += &ledger::review_lines(&self.build.pieces[self.place], &minor, &open);
        }
        let deferred = &mut self.build.judgement.deferred;
        if whole.is_some() {
            let mut numbers = 1..;
            deferred.retain(|_| numbers.next().is_some_and(|number| !review.settled.contains(&number)));
        }
        deferred.retain(|earlier| !open.iter().chain(&minor).any(|finding| repeats(finding, earlier)));
        deferred.extend(minor);
        if whole.is_some() && review.message.is_some() {
            self.build.judgement.message = review.message;
            self.build.judgement.wording = Wording::Unchecked;
        }
        if review.passed {
            self.settle("Mended, or shown to be no fault");
        }
        self.piece().unreviewed.clear();
        self.piece().open = open.clone();
        match review.passed {
            true => self.pass(whole),
            false => self.send_back(Phase::writing(Cause::Objections(open)), Need::Ruling),
        }
    }

    pub fn overruled(&mut self, whole: Option<Revision>) {
        let open: String = self.piece().open.iter().map(|finding| format!("\n{finding}")).collect();
        let evidence = format!("A person accepted the work, over these findings:{open}");
        self.record(&self.build.head.clone(), GateResult::new(GateName::Review, Verdict::Warned, evidence));
        self.settle("Accepted by the user");
        self.pass(whole);
    }

    /// Keeps the ruling on the piece's findings and concerns, so that no later review opens them again.
    fn settle(&mut self, how: &str) {
        let piece = &self.build.pieces[self.place];
        let findings = piece.open.iter().map(|finding| format!("{how}: {}", headline(&finding.text, RULING)));
        let concerns =
            piece.concerns.iter().map(|concern| format!("Ruled to be no fault: {}", headline(concern, RULING)));
        let rulings = &mut self.build.judgement.rulings;
        rulings.extend(findings.chain(concerns));
        rulings.drain(..rulings.len().saturating_sub(RULINGS));
    }

    fn pass(&mut self, whole: Option<Revision>) {
        if let Some(revision) = whole {
            self.build.judgement.passed = Some(revision.min(self.build.judgement.written_to));
        }
        let piece = &mut self.build.pieces[self.place];
        piece.phase = Phase::Passed;
        piece.session = None;
        piece.open.clear();
        piece.concerns.clear();
        self.out.tell(match piece.unit {
            Unit::Task(_) => format!("{} passed its review", piece.unit),
            Unit::Final => "passed its final review".into(),
            Unit::Resolve | Unit::Fix => "the repair passed its review".into(),
        });
    }

    /// Opens the next fix round, or asks for a person after the last.
    fn send_back(&mut self, phase: Phase, need: Need) {
        let findings = match &phase {
            Phase::Writing { cause, .. } => cause.findings(),
            Phase::Resolving { findings, .. } => findings,
            _ => &[],
        };
        let first = findings.first().map_or(String::new(), |finding| headline(&finding.text, 200));
        let piece = &mut self.build.pieces[self.place];
        piece.phase = phase;
        let rounds = if piece.unit.is_fitting() { REPAIR_ROUNDS } else { ROUNDS };
        if piece.round >= rounds {
            return self.out.ask(need, format!("{} still fails after {rounds} fix rounds: {first}", piece.unit));
        }
        piece.round += 1;
        if piece.round >= FRESH_ROUND {
            piece.session = None;
        }
        self.out.tell(format!("{} goes to fix round {}: {first}", piece.unit, piece.round));
    }
}

/// Whether a finding says again what an earlier one did, as when a reviewer raises a minor one.
fn repeats(finding: &Finding, earlier: &Finding) -> bool {
    let words: HashSet<&str> = finding.text.split_whitespace().collect();
    let earlier: HashSet<&str> = earlier.text.split_whitespace().collect();
    10 * earlier.intersection(&words).count() >= 9 * earlier.len()
}

/// The place of the piece whose unchecked work came into the head first.
pub(crate) fn first_unchecked(build: &Build) -> Option<usize> {
    let unchecked = build.pieces.iter().enumerate().filter_map(|(place, piece)| Some((piece.unchecked_since?, place)));
    unchecked.min().map(|(_, place)| place)
}
