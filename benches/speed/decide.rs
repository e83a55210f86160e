//! How long the engine takes to decide what starts, with a large backlog of planned cards.

use prd_engine::{Effect, Engine, Event, Options, Setting, Survey};
use prd_model::step::{Laying, Question};
use prd_model::{
    Answer, BranchName, Card, CardId, CommitId, Config, Finished, Footing, Footprint, Laid, Observed, Patch, Review,
    Spec, State, StepKind, TaskNumber, TaskOutline, Tested, Work, Written,
};
use prd_sdd::Practice;

use crate::{median, millis};

const CARDS: u32 = 1000;
const TASKS: usize = 8;
const STEPS: usize = 2000;

pub fn run() {
    let config = Config::parse("test = 'true'\njobs = 16").expect("it is valid");
    let mut rng = fastrand::Rng::with_seed(1);
    let cards = (1..=CARDS).map(|id| card(id, &mut rng)).collect();
    let mut engine =
        Engine::new(Setting { practice: Practice { config, ..Practice::default() }, ..Setting::default() }, cards);
    let work = |id| (CardId(id), Work { plan: Some("A plan".into()), ..Work::default() });
    engine.handle(0, Event::Loaded((1..=CARDS).map(work).collect()));
    let target = BranchName::new("main");
    let tips = [(target.clone(), CommitId::new(0))].into();
    engine.handle(0, Event::Surveyed(Survey { target: Some(target), tips, ..Survey::default() }));
    engine.handle(0, Event::Started(Options::default()));

    let mut under_way = std::collections::VecDeque::new();
    let mut times = Vec::new();
    for now in 1..=STEPS as u64 {
        let mut effects = Vec::new();
        times.push(millis(|| effects = engine.handle(now, Event::Tick)));
        under_way.extend(effects.into_iter().filter_map(|effect| match effect {
            Effect::Start(step) => Some(step),
            _ => None,
        }));
        let Some(step) = under_way.pop_front() else { break };
        engine
            .handle(now, Event::Finished { step: step.id, outcome: Ok(succeed(step.kind, CommitId::new(now))).into() });
    }
    let slowest = times.iter().copied().fold(0.0, f64::max);
    println!(
        "{CARDS} cards of {TASKS} tasks, {} decisions: slowest {slowest:.1} ms, median {:.2} ms",
        times.len(),
        median(times)
    );
}

/// Each task has two files of 4,000, and a fifth of the cards have a prerequisite.
fn card(id: u32, rng: &mut fastrand::Rng) -> Card {
    let task = |place: usize| TaskOutline {
        files: (0..2).map(|_| format!("src/{}/{}.rs", rng.u32(..40), rng.u32(..100))).collect(),
        after: TaskNumber::up_to(place).filter(|_| rng.bool()).collect(),
    };
    let tasks: Vec<TaskOutline> = (0..TASKS).map(task).collect();
    let mut planned: Vec<String> = tasks.iter().flat_map(|task| task.files.clone()).collect();
    planned.sort();
    let after = (id > 1 && rng.u8(..5) == 0).then(|| CardId(rng.u32(1..id))).into_iter().collect();
    let footprint = Footprint { planned, tasks, ..Footprint::default() };
    Card {
        id: CardId(id),
        state: State::Approved,
        has_plan: true,
        spec: Spec { after, ..Spec::default() },
        footprint,
        ..Card::default()
    }
}

/// The result of a step that goes well, and makes the commit `new` if it makes one.
fn succeed(kind: StepKind, new: CommitId) -> Finished {
    match kind {
        StepKind::Ask(ask) if matches!(ask.question, Question::Review(_)) => {
            Finished::Answered(Answer::Reviewed(Review { passed: true, findings: Vec::new(), message: None }))
        }
        StepKind::Ask(ask) => {
            let patch = Patch { from: ask.commit, to: new };
            Finished::Answered(Answer::Written(Written {
                patch,
                files: Vec::new(),
                observed: Observed::default(),
                summary: String::new(),
                concerns: None,
            }))
        }
        StepKind::Lay(lay) => {
            let footing = Footing { commit: lay.tip.clone(), tip: lay.tip, layers: lay.layers };
            Finished::Laid(match lay.card {
                Laying::First { .. } => Laid::First { footing, branch: BranchName::new("prd/card") },
                Laying::Again(_) => Laid::Merged { footing, head: new, observed: Observed::default() },
            })
        }
        StepKind::Stack { cards, .. } => {
            let stacked = |card: &prd_model::step::Candidate| prd_model::Stacked {
                fit: prd_model::Fit::Stacked(card.patch.to.clone()),
                report: Vec::new(),
            };
            Finished::Stacked(cards.iter().map(stacked).collect())
        }
        StepKind::Advance { .. } => Finished::Advanced(prd_model::Advanced::Moved),
        StepKind::Test { .. } => Finished::Tested(Tested::Passed),
        StepKind::Merge { .. } => Finished::Merged(Some((new, Observed::default()))),
        StepKind::Collect { .. } => Finished::Untouched,
        _ => Finished::Checked(Vec::new()),
    }
}
