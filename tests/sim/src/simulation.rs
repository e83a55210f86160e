//! The loop of `prd run`, in simulated time, with crashes between any two effects.

use std::collections::BTreeMap;

use prd_analyzer::History;
use prd_engine::{Effect, Event, Options, Request, Setting};
use prd_model::{CardId, Fault, Outcome, Patch, Role, Step, StepId, StepKind};

use crate::agent::Agent;
use crate::desk::{Desk, Store};
use crate::dice::{Dice, MINUTE, Mishap, SECOND};
use crate::git::Git;
use crate::person::{Deed, Person};
use crate::referee::Referee;
use crate::trace::{self, Trace};
use crate::worker::Worker;

/// No backlog of these sizes needs as many, so a run that gets there is going round in circles.
const MOST_EVENTS: usize = 50_000;

enum Happening {
    Start,
    Person,
    CarryOut(StepId),
    Deliver(StepId, Box<Outcome>),
    Learned,
}

pub struct Simulation {
    pub dice: Dice,
    pub git: Git,
    pub store: Store,
    pub referee: Referee,
    pub trace: Trace,
    pub history: History,
    pub person: Option<Person>,
    /// How long each card takes to write. With these given, no other step takes any time.
    pub durations: Option<BTreeMap<CardId, u64>>,
    /// True time, which only goes forward.
    pub elapsed: u64,
    pub events: usize,
    pub crashes: usize,
    pub repairs: usize,
    setting: Setting,
    /// The wall clock is this far ahead of true time.
    epoch: u64,
    run: Option<Desk>,
    /// By time, and then in the order of their making.
    agenda: BTreeMap<(u64, usize), Happening>,
    scheduled: usize,
    /// The steps that are yet to be carried out, and whether they will heed a cancellation.
    pending: BTreeMap<StepId, (Step, bool)>,
    /// The edits that a crash left in worktrees.
    salvage: Vec<Event>,
}

impl Simulation {
    pub fn new(dice: Dice, setting: Setting) -> Self {
        Simulation {
            dice,
            git: Git::new(),
            store: Store::default(),
            referee: Referee::new(setting.practice.config.clone()),
            trace: Trace::default(),
            history: History::default(),
            person: None,
            durations: None,
            elapsed: 0,
            events: 0,
            crashes: 0,
            repairs: 0,
            setting,
            epoch: 1_800_000_000_000,
            run: None,
            agenda: BTreeMap::new(),
            scheduled: 0,
            pending: BTreeMap::new(),
            salvage: Vec::new(),
        }
    }

    fn now(&self) -> u64 {
        self.epoch + self.elapsed
    }

    fn schedule(&mut self, delay: u64, happening: Happening) {
        self.scheduled += 1;
        self.agenda.insert((self.elapsed + delay, self.scheduled), happening);
    }

    fn is_stormy(&self) -> bool {
        self.person.as_ref().is_some_and(Person::is_meddling)
    }

    /// Returns once the storm is over and no card is open. It panics if an invariant is broken.
    pub fn run(&mut self) {
        self.schedule(0, Happening::Person);
        self.schedule(0, Happening::Start);
        while self.is_stormy() || self.store.cards.values().any(|card| card.state.is_open()) {
            self.events += 1;
            assert!(self.events < MOST_EVENTS, "the run goes round in circles");
            let timer = self.run.as_ref().and_then(|run| run.engine.next_timer());
            let timer = timer.map(|at| self.elapsed + at.saturating_sub(self.now()));
            let next = self.agenda.first_key_value().map(|((at, _), _)| *at);
            self.elapsed = next.into_iter().chain(timer).min().expect("cards are open, and nothing will ever happen");
            if next == Some(self.elapsed)
                && let Some((_, happening)) = self.agenda.pop_first()
                && !self.take(happening)
            {
                continue;
            }
            self.tick();
        }
    }

    /// True if the run's loop wakes up for it.
    fn take(&mut self, happening: Happening) -> bool {
        match happening {
            Happening::Start => self.start(),
            Happening::Person => self.visit(),
            Happening::Learned => self.feed(Event::Learned(self.history.clone())),
            Happening::CarryOut(id) => {
                self.carry_out(id);
                return false;
            }
            Happening::Deliver(step, outcome) => {
                self.trace.note(self.elapsed, || format!("end #{}: {}", step.number, trace::outcome(&outcome)));
                self.referee.finished(&self.git, step, &outcome);
                self.feed(Event::Finished { step, outcome: *outcome });
                // The real loop takes all the messages that have come before it ticks.
                return !self
                    .agenda
                    .iter()
                    .take_while(|((at, _), _)| *at == self.elapsed)
                    .any(|(_, next)| matches!(next, Happening::Deliver(..)));
            }
        }
        true
    }

    fn feed(&mut self, event: Event) {
        let now = self.now();
        self.run.iter_mut().zip([event]).for_each(|(run, event)| run.feed(now, event));
    }

    fn open(&self, for_run: bool) -> Desk {
        let mut desk = Desk::open(&self.setting, &self.store);
        desk.feed(self.now(), Event::Learned(self.history.clone()));
        desk.load(self.now(), &self.store, None, for_run);
        desk.survey(self.now(), &self.git, true);
        desk
    }

    fn start(&mut self) {
        // A run that stays up cannot be helped on by a restart, so the calm shows whether it gets stuck.
        let watch = !self.is_stormy() || self.dice.one_in(2);
        let is_learning = self.is_stormy() && self.dice.one_in(4);
        self.trace.note(self.elapsed, || format!("a run starts, watch = {watch}"));
        self.run = Some(self.open(true));
        self.feed(Event::Started(Options { watch, is_learning, ..Options::default() }));
        std::mem::take(&mut self.salvage).into_iter().for_each(|event| self.feed(event));
        if is_learning {
            let delay = self.dice.roll(0..15 * SECOND);
            self.schedule(delay, Happening::Learned);
        }
    }

    fn tick(&mut self) {
        let now = self.now();
        let Some(run) = &mut self.run else { return };
        run.survey(now, &self.git, false);
        run.feed(now, Event::Tick);
        let changes = std::mem::take(&mut run.changes);
        let effects = std::mem::take(&mut run.effects);
        if self.is_crash_due() {
            return self.crash();
        }
        self.save(changes);
        for effect in effects {
            if self.is_crash_due() {
                return self.crash();
            }
            self.effect(effect);
        }
    }

    fn is_crash_due(&mut self) -> bool {
        // The moments around a landing are few, and matter most.
        let odds = if self.referee.is_advancing() { 2 } else { 20 };
        self.run.is_some() && self.dice.strikes(Mishap::Crash) && self.dice.one_in(odds)
    }

    fn save(&mut self, changes: Vec<prd_model::Change>) {
        changes.into_iter().for_each(|change| self.store.apply(change));
        self.referee.stored(&self.store);
    }

    fn effect(&mut self, effect: Effect) {
        match effect {
            Effect::Start(step) => {
                self.trace.note(self.elapsed, || trace::step(&step));
                self.referee.started(&self.store, &step, self.epoch + self.elapsed);
                let delay = self.duration(&step);
                self.schedule(delay, Happening::CarryOut(step.id));
                self.pending.insert(step.id, (step, false));
            }
            // Some steps come to their own end before the signal reaches them.
            Effect::Cancel { step, .. } if !self.dice.one_in(4) => {
                self.pending.entry(step).and_modify(|(_, is_cancelled)| *is_cancelled = true);
                let delay = if self.durations.is_some() { 0 } else { self.dice.roll(0..5 * SECOND) };
                self.schedule(delay, Happening::CarryOut(step));
            }
            Effect::Tell(notice) => {
                let card = notice.card.map(|(id, _)| format!("card {id} ")).unwrap_or_default();
                self.trace.note(self.elapsed, || format!("    {card}{}", notice.text));
            }
            Effect::End(summary) => {
                self.trace.note(self.elapsed, || format!("the run ends: {:?}", summary.err()));
                assert!(self.referee.is_idle(), "the run ended with steps under way");
                self.go_down();
            }
            _ => {}
        }
    }

    fn duration(&mut self, step: &Step) -> u64 {
        match (&self.durations, &step.kind) {
            (Some(durations), StepKind::Ask(ask)) if ask.role == Role::Implement => durations[&ask.brief.card],
            (Some(durations), StepKind::Ask(ask)) if ask.role != Role::Review => {
                self.repairs += 1;
                durations[&ask.brief.card] / 2
            }
            (Some(_), _) => 0,
            // Whole seconds make results come together now and then.
            (None, _) if self.dice.strikes(Mishap::Delivery) => SECOND * self.dice.roll(0..120),
            (None, StepKind::Ask(_)) => SECOND * self.dice.roll(1..40),
            (None, kind) if kind.runs_tests() => SECOND * self.dice.roll(0..10),
            (None, _) => SECOND * self.dice.roll(0..2),
        }
    }

    fn work(&mut self, step: &Step, is_cancelled: bool) -> Outcome {
        let now = self.now();
        let is_obstructed = self.person.as_ref().is_some_and(|person| person.is_in_the_way);
        let before = self.git.target.len();
        let outcome =
            Worker { git: &mut self.git, dice: &mut self.dice, now, is_obstructed }.carry_out(step, is_cancelled);
        if self.git.target.len() > before {
            self.trace.note(self.elapsed, || format!("the target moves to {}", self.git.tip()));
            self.referee.target_moved(&self.git, &self.store, before);
        }
        outcome
    }

    fn carry_out(&mut self, id: StepId) {
        let Some((step, is_cancelled)) = self.pending.remove(&id) else { return };
        let mut outcome = self.work(&step, is_cancelled);
        let mut delay = 0;
        if self.dice.strikes(Mishap::Delivery) {
            delay = SECOND * self.dice.roll(0..20);
            // The target is moved by the run's own process, so only a crash can lose that result.
            if self.dice.one_in(3) && !matches!(step.kind, StepKind::Advance { .. }) {
                outcome = Err(Fault::Interrupted).into();
            }
            let later = delay + self.dice.roll(0..MINUTE);
            self.schedule(later, Happening::Deliver(id, Box::new(outcome.clone())));
        }
        self.schedule(delay, Happening::Deliver(id, Box::new(outcome)));
    }

    /// Results that are on their way still arrive, at the next run.
    fn crash(&mut self) {
        self.trace.note(self.elapsed, || "CRASH".into());
        self.crashes += 1;
        for (step, _) in std::mem::take(&mut self.pending).into_values() {
            match &step.kind {
                StepKind::Advance { .. } if self.dice.one_in(2) => _ = self.work(&step, false),
                StepKind::Ask(ask) => {
                    let draft = Agent { git: &mut self.git, dice: &mut self.dice, ask }.draft();
                    self.salvage.extend(draft.map(|to| Event::Salvaged {
                        card: ask.brief.card,
                        unit: ask.question.unit(),
                        draft: Patch { from: ask.commit.clone(), to },
                    }));
                }
                _ => {}
            }
        }
        self.go_down();
    }

    fn go_down(&mut self) {
        self.run = None;
        self.referee.run_ended();
        // An odd delay keeps two runs from starting at the same time on a clock that has been set back.
        let delay = self.dice.roll(1..30 * SECOND);
        self.schedule(delay, Happening::Start);
    }

    fn visit(&mut self) {
        let Some(mut person) = self.person.take() else { return };
        let now = self.now();
        let status = self.run.as_mut().filter(|_| !person.is_meddling() || self.dice.one_in(4));
        let status =
            status.map(|run| run.request(now, &self.store, &self.git, Request::Status).expect("status can be read"));
        status.iter().for_each(|status| self.referee.shown(status));
        let deeds = person.visit(&mut self.dice, &mut self.git, &self.store, status.as_ref(), self.referee.is_idle());
        let delay = person.delay(&mut self.dice);
        self.person = Some(person);
        self.schedule(delay, Happening::Person);
        for deed in deeds {
            self.trace.note(self.elapsed, || format!("PERSON {deed}"));
            match deed {
                Deed::Request(request) => self.request(request),
                Deed::Interrupt { insist } => self.feed(Event::Interrupted { insist }),
                Deed::SetClock(millis) => {
                    self.epoch = self.epoch.saturating_add_signed(millis);
                    self.referee.clock_jumped();
                }
                Deed::Amend(card, line) => self.referee.amended(card, line),
                Deed::Reset(_) => self.referee.target_reset(&self.git),
                Deed::Unseen(_) => {}
            }
        }
    }

    /// With no run up, a process of its own answers it.
    pub fn request(&mut self, request: Request) {
        let is_alone = self.run.is_none();
        let mut desk = self.run.take().unwrap_or_else(|| self.open(false));
        match desk.request(self.now(), &self.store, &self.git, request.clone()) {
            Ok(_) => self.referee.accepted(&request),
            Err(error) => self.trace.note(self.elapsed, || format!("    refused: {error}")),
        }
        if is_alone { self.save(desk.changes) } else { self.run = Some(desk) }
    }
}
