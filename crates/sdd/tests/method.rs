//! Changes of a card's progress, in orders that a run seldom meets.

use prd_model::{
    Answer, BranchName, Card, CardId, CommitId, Finished, Footing, Observed, Patch, Phase, Resolution, Spec,
    TaskNumber, Unit, Work, Written,
};
use prd_sdd::{Due, Method, Practice};

const TASK: Unit = Unit::Task(TaskNumber(1));

struct Subject {
    card: Card,
    work: Work,
}

impl Subject {
    /// A card whose only task is merged, and whose footing has moved in a way that conflicts.
    fn in_conflict() -> Self {
        let spec = Spec { lite: true, ..Spec::default() };
        let mut subject = Subject { card: Card { id: CardId(1), spec, ..Card::default() }, work: Work::default() };
        subject.apply(|method| method.begin(BranchName::new("prd/1"), footing("base")));
        subject.finish(Due::Write(TASK), Finished::Answered(Answer::Written(written("base", "task"))));
        subject.finish(Due::Merge(TASK), Finished::Merged(Some((CommitId::new("task"), Observed::default()))));
        subject.apply(|method| method.clashed(footing("moved")));
        subject
    }

    fn apply(&mut self, change: impl FnOnce(&mut Method)) {
        Method::apply(&self.card, &mut self.work, &Practice::default(), change);
    }

    fn finish(&mut self, due: Due, finished: Finished) {
        let revision = self.card.revision();
        self.apply(|method| method.finished(due, revision, finished));
    }
}

fn footing(tip: &str) -> Footing {
    Footing::on_target(CommitId::new(tip))
}

fn written(from: &str, to: &str) -> Written {
    let patch = Patch { from: CommitId::new(from), to: CommitId::new(to) };
    Written { patch, files: Vec::new(), observed: Observed::default(), summary: String::new(), concerns: None }
}

#[test]
fn a_commit_by_hand_calls_off_a_repair_that_has_done_nothing() {
    let mut subject = Subject::in_conflict();
    subject.apply(|method| method.collected(CommitId::new("by hand"), None));
    assert_eq!(subject.work.begun().unwrap().fitting(), None);
}

#[test]
fn a_commit_by_hand_leaves_an_earlier_resolution_to_be_reviewed() {
    let mut subject = Subject::in_conflict();
    let resolved = written("markers", "resolved");
    let answer = Answer::Resolved { written: resolved.clone(), resolution: Resolution::Accepted { holds: Vec::new() } };
    subject.finish(Due::Resolve(Unit::Resolve), Finished::Answered(answer));
    subject.apply(|method| method.clashed(footing("moved again")));

    subject.apply(|method| method.collected(CommitId::new("by hand"), None));

    let repair = subject.work.begun().unwrap().fitting().expect("the repair is kept");
    assert_eq!(repair.unreviewed, [resolved.patch]);
    assert_eq!(repair.phase, Phase::Stalled);
}
