//! The figures of one way of working.

use prd_model::Usage;
use prd_model::text::duration;

use crate::scenario::{Kind, Scenario};

#[derive(Clone, Copy, PartialEq)]
enum Measure {
    HiddenTests,
    PlantedFault,
    SoundChange,
}

pub struct Score {
    measure: Measure,
    pub is_right: bool,
    calls: usize,
    used: Usage,
}

impl Score {
    pub fn new(scenario: &Scenario, is_right: bool, calls: impl Iterator<Item = Usage>) -> Score {
        let measure = match scenario.kind {
            Kind::Review if scenario.has_fault => Measure::PlantedFault,
            Kind::Review => Measure::SoundChange,
            _ => Measure::HiddenTests,
        };
        let mut score = Score { measure, is_right, calls: 0, used: Usage::default() };
        for call in calls {
            score.calls += 1;
            score.used.add(call);
        }
        score
    }
}

pub const HEADING: &str = "| | Hidden tests passed | Faults found | False alarms | Calls | Prompt bytes | Tokens | Agent time |\n\
                           |---|--:|--:|--:|--:|--:|--:|--:|";

pub fn row(name: &str, scores: &[Score]) -> String {
    let share = |measure: Measure, is_right: bool| {
        let all = scores.iter().filter(|score| score.measure == measure);
        format!("{} of {}", all.clone().filter(|score| score.is_right == is_right).count(), all.count())
    };
    let mut used = Usage::default();
    scores.iter().for_each(|score| used.add(score.used));
    let tokens = used.input_tokens.zip(used.output_tokens).map(|(read, written)| read + written);
    format!(
        "| {name} | {} | {} | {} | {} | {} | {} | {} |",
        share(Measure::HiddenTests, true),
        share(Measure::PlantedFault, true),
        share(Measure::SoundChange, false),
        scores.iter().map(|score| score.calls).sum::<usize>(),
        used.prompt_bytes,
        tokens.map_or("unknown".into(), |tokens| tokens.to_string()),
        duration(used.millis),
    )
}
