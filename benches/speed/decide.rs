//! How long the engine takes to decide what starts, with a large backlog of planned cards.

use std::collections::{BTreeMap, VecDeque};

use prd_engine::{Effect, Engine, Event, Options, Setting, Survey};
use prd_model::step::{Laying, Question};
use prd_model::{
    Answer, BranchName, Card, CardId, CommitId, Config, Finished, Footing, Footprint, Laid, Observed, Patch, Review,
    Spec, State, Step, StepKind, TaskNumber, TaskOutline, Tested, Work, Written,
};
use prd_sdd::Practice;

use crate::{median, millis};

const CARDS: u32 = 1000;
const TASKS: usize = 8;
const STEPS: usize = 2000;
const MINUTE: u64 = 60_000;

/// A run that has just begun, with planned cards that are all approved.
fn engine(cards: u32, jobs: usize) -> Engine {
    let config =
        Config::parse(&format!("test = 'true'\njobs = {jobs}\nlimits.card_minutes = 1e6")).expect("it is valid");
    let mut rng = fastrand::Rng::with_seed(1);
    let backlog = (1..=cards).map(|id| card(id, cards / 10, &mut rng)).collect();
    let mut engine =
        Engine::new(Setting { practice: Practice { config, ..Practice::default() }, ..Setting::default() }, backlog);
    let plan: String = (1..=TASKS).map(|task| format!("### Task {task}: A part\n\nWrite it.\n\n")).collect();
    let work = |id| (CardId(id), Work { plan: Some(plan.clone()), ..Work::default() });
    engine.handle(0, Event::Loaded((1..=cards).map(work).collect()));
    let target = BranchName::new("main");
    let tips = [(target.clone(), CommitId::new(0))].into();
    engine.handle(0, Event::Surveyed(Survey { target: Some(target), tips, ..Survey::default() }));
    engine.handle(0, Event::Started(Options::default()));
    engine
}

fn started(effects: Vec<Effect>) -> impl Iterator<Item = Step> {
    effects.into_iter().filter_map(|effect| match effect {
        Effect::Start(step) => Some(step),
        _ => None,
    })
}

/// Runs for so many minutes of simulated time, to which the engine's real time is added.
pub fn at_scale(cards: u32, jobs: usize, minutes: u64) {
    let mut engine = engine(cards, jobs);
    let mut rng = fastrand::Rng::with_seed(2);
    let mut under_way = BTreeMap::<(u64, u64), Step>::new();
    let mut by_minute = BTreeMap::<u64, f64>::new();
    let mut agent_time = 0;
    let mut now = 0;
    loop {
        let mut effects = Vec::new();
        // As in a run, all that has ended meanwhile comes before the next tick.
        let took = millis(|| {
            while let Some(due) = under_way.first_entry().filter(|due| due.key().0 <= now) {
                let step = due.remove();
                let outcome = Ok(succeed(step.kind, CommitId::new(step.id.number))).into();
                effects.extend(engine.handle(now, Event::Finished { step: step.id, outcome }));
            }
            effects.extend(engine.handle(now, Event::Tick));
        });
        *by_minute.entry(now / MINUTE).or_default() += took;
        now += took as u64;
        for step in started(effects) {
            let time = duration(&step.kind) * rng.u64(50..150) / 100;
            if matches!(step.kind, StepKind::Ask(_)) {
                agent_time += time.min((minutes * MINUTE).saturating_sub(now));
            }
            under_way.insert((now + time, step.id.number), step);
        }
        let next = under_way.keys().next().map(|(at, _)| *at).into_iter().chain(engine.next_timer()).min();
        let Some(next) = next.filter(|next| *next < minutes * MINUTE) else { break };
        now = now.max(next);
    }
    let landed = engine.cards().filter(|card| matches!(card.state, State::Done { .. })).count();
    let share = |millis: f64, of: u64| 100.0 * millis / of as f64;
    println!(
        "{landed} of {cards} cards land in {} minutes, with {:.0} of {jobs} jobs busy on average",
        now / MINUTE,
        agent_time as f64 / now as f64
    );
    println!(
        "the engine takes {:.0}% of one core, and {:.0}% in its busiest minute",
        share(by_minute.values().sum(), now),
        share(by_minute.values().copied().fold(0.0, f64::max), MINUTE)
    );
}

/// On average, in milliseconds.
fn duration(step: &StepKind) -> u64 {
    match step {
        StepKind::Ask(ask) if ask.role.writes() => 4 * MINUTE,
        StepKind::Ask(_) => 2 * MINUTE,
        step if step.runs_tests() => MINUTE,
        _ => 20,
    }
}

pub fn run() {
    let mut engine = engine(CARDS, 16);
    let mut under_way = VecDeque::new();
    let mut times = Vec::new();
    for now in 1..=STEPS as u64 {
        let mut effects = Vec::new();
        times.push(millis(|| effects = engine.handle(now, Event::Tick)));
        under_way.extend(started(effects));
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

/// Each task has two files, from 40 folders of `per_folder`, and a fifth of the cards have a prerequisite.
fn card(id: u32, per_folder: u32, rng: &mut fastrand::Rng) -> Card {
    let task = |place: usize| TaskOutline {
        files: (0..2).map(|_| format!("src/{}/{}.rs", rng.u32(..40), rng.u32(..per_folder))).collect(),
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
            Finished::Answered(Answer::Reviewed(Review {
                passed: true,
                findings: Vec::new(),
                settled: Vec::new(),
                message: None,
            }))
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
