//! What happened, one line each. Nothing is formatted unless it is switched on.

use prd_model::{Answer, Finished, Outcome, Step, StepKind};

#[derive(Default)]
pub struct Trace {
    pub is_on: bool,
    pub lines: Vec<String>,
}

impl Trace {
    pub fn note(&mut self, millis: u64, text: impl FnOnce() -> String) {
        if self.is_on {
            let text = text().replace("CommitId", "").replace("CardId", "").replace('"', "");
            self.lines.push(format!("{:9.3} {text}", millis as f64 / 1000.0));
        }
    }
}

pub fn step(step: &Step) -> String {
    let what = match &step.kind {
        StepKind::Ask(ask) => format!("{} {:?} on {}", ask.role, ask.question.unit(), ask.commit),
        kind => format!("{kind:?}"),
    };
    format!("start #{}{}: {what}", step.id.number, step.card.map(|id| format!(" of card {id}")).unwrap_or_default())
}

pub fn outcome(outcome: &Outcome) -> String {
    match &outcome.result {
        Ok(Finished::Answered(Answer::Written(written))) => format!("wrote {:?}", written.patch),
        Ok(Finished::Answered(Answer::Resolved { written, resolution })) => {
            format!("{resolution:?} as {}", written.patch.to)
        }
        Ok(Finished::Answered(Answer::Planned { footprint, .. })) => format!("planned {:?}", footprint.tasks),
        Ok(finished) => format!("{finished:?}"),
        Err(fault) => format!("{fault:?}"),
    }
}
