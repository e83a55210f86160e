//! Looks after one card that is under way: starts the steps that need no agent, and says which would need one.

use std::collections::BTreeSet;

use prd_model::step::{Lay, Laying};
use prd_model::{CardId, CommitId, Finished, Landing, Need, Observed, Patch, Phase, Piece, State, StepKind, Unit};
use prd_sdd::{Due, Method};

use super::flights::Purpose;
use super::stacking::{Stacker, Want};
use super::{Run, Wait, hold};
use crate::drift;
use crate::world::World;

/// What the cards under way ask for.
#[derive(Default)]
pub(super) struct Wishes {
    /// `None` is a plan.
    pub agents: Vec<(CardId, Option<Due>)>,
    pub tests: Vec<(CardId, Due)>,
    /// Jobs that are kept for cards which will want one in a moment.
    pub kept: usize,
}

/// Whether a card may be built on the tip of its target.
pub(super) enum Ground {
    Firm(CommitId),
    Testing,
    Fails,
}

pub(super) struct Tender<'a> {
    pub world: &'a mut World,
    pub run: &'a mut Run,
    pub id: CardId,
}

impl Tender<'_> {
    fn stacker(&self) -> Stacker<'_> {
        Stacker { world: self.world, stances: &self.run.stances }
    }

    pub fn wait(&mut self, what: Option<String>, cause: impl Into<String>) {
        self.run.stance(self.id).waits.push(Wait { what, cause: cause.into(), blocker: None });
    }

    pub fn tend(&mut self, wishes: &mut Wishes) {
        let id = self.id;
        drift::retarget(self.world, id);
        match self.world.cards.card(id).state {
            State::Planning { .. } => self.plan(wishes),
            State::Running {} | State::Landing(Landing::Repairing) if self.world.build(id).is_none() => {
                self.begin(wishes)
            }
            State::Running {} | State::Landing(Landing::Repairing) => self.go_on(wishes),
            State::Landing(Landing::Queued | Landing::Parked { .. }) if !self.world.is_built(id) => {
                self.world.cards.set_state_quietly(id, State::Landing(Landing::Repairing));
                self.tend(wishes);
            }
            State::Landing(Landing::Queued) => self.follow(wishes),
            State::Landing(Landing::Parked { .. }) | State::Review { .. } => {
                self.run.stance(id).is_collected = false;
                self.follow(wishes);
            }
            _ => self.run.stance(id).is_collected = false,
        }
    }

    /// Has the tip tested if nothing is known of it.
    pub fn ground(&mut self) -> Ground {
        let Some(tip) = self.world.tip(self.id).cloned() else { return Ground::Fails };
        let is_exempt = self.world.cards.card(self.id).spec.fixes_tests;
        if is_exempt || self.run.bases.passes(&tip) {
            return Ground::Firm(tip);
        } else if self.run.bases.failure(&tip).is_some() {
            return Ground::Fails;
        }
        self.test_base(tip);
        Ground::Testing
    }

    fn test_base(&mut self, commit: CommitId) {
        let purpose = Purpose::Base(commit.clone());
        let has_room = self.run.flights.tests() < self.world.config().test_jobs(self.run.jobs);
        if has_room && !self.run.flights.iter().any(|flight| flight.purpose == purpose) {
            self.run.flights.start(self.world, purpose, Some(self.id), StepKind::Test { commit, base: None });
        }
    }

    /// Has a footing with new rivals in it tested. If it fails, the card is to do without them.
    fn try_footing(&mut self) {
        let id = self.id;
        let Some(build) = self.world.build(id).filter(|_| !self.run.stances[&id].untried.is_empty()) else { return };
        let commit = build.footing.commit.clone();
        if self.run.bases.passes(&commit) {
            self.run.stance(id).untried.clear();
        } else if self.run.bases.failure(&commit).is_some() {
            let stance = self.run.stance(id);
            stance.apart.extend(&stance.untried);
        } else {
            self.test_base(commit);
        }
    }

    /// The tip, if a card that has not begun may start on it.
    fn first_ground(&mut self, wishes: &mut Wishes) -> Option<CommitId> {
        match self.ground() {
            Ground::Firm(tip) => return Some(tip),
            Ground::Testing => {
                wishes.kept += 1;
                let target = self.world.target(self.id)?.clone();
                self.wait(Some("set-up".into()), format!("testing {target} before any agent starts"));
            }
            Ground::Fails => {
                self.run.bases.has_held_up = true;
                let tip = self.world.tip(self.id).map_or("", CommitId::short).to_owned();
                self.world.put_back(self.id, format!("waits, because the target fails its tests at {tip}"));
            }
        }
        None
    }

    fn is_idle(&self) -> bool {
        self.run.flights.of(self.id).next().is_none()
    }

    fn plan(&mut self, wishes: &mut Wishes) {
        if self.is_idle() && self.first_ground(wishes).is_some() {
            wishes.agents.push((self.id, None));
        }
    }

    /// Blocks a card whose plan a person has yet to approve.
    pub fn awaits_approval(&mut self) -> bool {
        let work = self.world.cards.work(self.id);
        let is_held = self.world.cards.card(self.id).spec.hold_plan || self.world.config().hold_plan;
        let awaits = is_held && work.plan.is_some() && !work.plan_approved;
        if awaits {
            self.world.block(self.id, Need::PlanApproval, "its plan waits for approval".into());
            if self.world.build(self.id).is_none() {
                self.world.cards.card_mut(self.id).started = None;
            }
        }
        awaits
    }

    fn begin(&mut self, wishes: &mut Wishes) {
        if !self.is_idle() {
            wishes.kept += 1;
        } else if self.world.cards.card(self.id).needs_plan() {
            self.world.put_back(self.id, "needs a new plan, since its requirement has changed");
        } else if !self.awaits_approval()
            && !self.lacks_prerequisite()
            && let Some(tip) = self.first_ground(wishes)
        {
            wishes.kept += usize::from(self.lay(tip, true));
        }
    }

    /// A card that has lost a prerequisite goes back to wait for it, once its steps under way have ended.
    fn lacks_prerequisite(&mut self) -> bool {
        let Some(blocker) = self.stacker().missing(self.id).into_iter().next() else { return false };
        let cause = format!("it needs the work of card {}", blocker.id);
        if self.is_idle() {
            self.world.put_back(self.id, format!("waits: {cause}"));
        }
        self.run.stance(self.id).waits.push(Wait { what: None, cause, blocker: Some(blocker) });
        true
    }

    /// Starts to move the card onto what it should stand on now. False if that footing is known not to be possible.
    pub fn lay(&mut self, tip: CommitId, must: bool) -> bool {
        let id = self.id;
        let want = Want { tip, layers: self.stacker().layers(id) };
        let stance = self.run.stance(id);
        if stance.is_stuck && stance.tried.as_ref() == Some(&want) {
            let cards = prd_model::text::some(want.layers.iter().map(|layer| layer.card), 5);
            self.wait(None, format!("the work of {cards} must first be fitted together and to the target"));
            return false;
        }
        stance.is_stuck = false;
        stance.joins = want.layers.iter().map(|layer| layer.card).collect();
        stance.tried = Some(want.clone());
        let card = match self.world.build(id) {
            Some(build) => Laying::Again(Patch { from: build.footing.commit.clone(), to: build.head.clone() }),
            None => Laying::First { title: self.world.cards.card(id).spec.title.clone() },
        };
        self.run.flights.start(
            self.world,
            Purpose::Lay { must },
            Some(id),
            StepKind::Lay(Lay { tip: want.tip, layers: want.layers, card }),
        );
        true
    }

    /// A built card takes in what has changed under it, so that it is ready when its turn comes.
    fn follow(&mut self, wishes: &mut Wishes) {
        let id = self.id;
        let Some(build) = self.world.build(id) else { return };
        let stance = self.run.stances.get(&id);
        let stacker = self.stacker();
        let must = stacker.is_unfit(id, &build.footing) || stance.is_some_and(|stance| stance.is_urged);
        let should = stacker.is_outdated(id, &build.footing) && stance.is_none_or(|stance| !stance.declines);
        let is_stuck = |tip: &CommitId| {
            stance.is_some_and(|stance| {
                stance.is_stuck && stance.tried == Some(Want { tip: tip.clone(), layers: stacker.layers(id) })
            })
        };
        if (must || should)
            && stacker.missing(id).is_empty()
            && !self.world.tip(id).is_some_and(is_stuck)
            && matches!(self.ground(), Ground::Firm(_))
        {
            self.world.cards.set_state(id, State::Landing(Landing::Repairing), "takes in what has changed under it");
            self.go_on(wishes);
        }
    }

    fn go_on(&mut self, wishes: &mut Wishes) {
        if !self.run.stance(self.id).is_collected {
            wishes.kept += 1;
            return self.collect();
        }
        if self.world.cards.card(self.id).has_plan && self.is_idle() && self.awaits_approval() {
            return;
        }
        self.try_footing();
        let may_write = self.mind_footing();
        let id = self.id;
        if !self.world.cards.card(id).state.takes_steps() {
            return;
        }
        let can_unstall = self.world.build(id).is_some_and(|build| {
            Method::unstallable(build).is_some() && self.run.bases.failure(&build.footing.commit).is_none()
        });
        if can_unstall {
            self.world.advance(id, |method| method.unstall());
        }
        self.merge();
        self.wish(may_write, wishes);
        if self.world.is_built(id) && self.is_idle() {
            let event =
                if self.world.cards.card(id).state == State::RUNNING { "is ready to land" } else { "is queued again" };
            if may_write {
                self.world.cards.set_state(id, State::Landing(Landing::Queued), event);
            }
        }
    }

    fn collect(&mut self) {
        let (Some(build), Some(tip), true) = (self.world.build(self.id), self.world.tip(self.id), self.is_idle())
        else {
            return;
        };
        let kind = StepKind::Collect {
            branch: build.branch.clone(),
            head: build.head.clone(),
            footing: build.footing.commit.clone(),

            tip: tip.clone(),
        };
        self.run.flights.start(self.world, Purpose::Collect, Some(self.id), kind);
    }

    /// Whether no step of the card stands in the way of a new footing.
    pub fn can_lay(&self) -> bool {
        let mut flights = self.run.flights.of(self.id);
        let is_in_the_way = flights.any(|flight| {
            flight.moves_head() || (flight.agent.is_some() && flight.unit().is_some_and(Unit::is_fitting))
        });
        !is_in_the_way && self.world.build(self.id).is_some_and(Method::can_refit)
    }

    /// Moves the card to another footing if it needs one. False while no agent should write on the present one.
    fn mind_footing(&mut self) -> bool {
        let id = self.id;
        if self.lacks_prerequisite() {
            return false;
        }
        let Some(build) = self.world.build(id) else { return false };
        let stacker = self.stacker();
        let stance = &self.run.stances[&id];
        let want = || self.world.tip(id).map(|tip| Want { tip: tip.clone(), layers: stacker.layers(id) });
        let fails =
            self.run.bases.failure(&build.footing.commit).is_some() && !self.world.cards.card(id).spec.fixes_tests;
        let next = match build.fitting().map(|piece| &piece.phase) {
            Some(Phase::Resolving { clash, .. }) => clash.footing.as_ref(),
            _ => None,
        };
        let must = match next {
            // A conflict is resolved against what there is now, not what there was when it was found.
            Some(next) => want().is_some_and(|want| !want.is_met_by(next)),
            None => fails || stance.is_urged || stacker.is_unfit(id, &build.footing),
        };
        let is_closing = build.pieces.iter().all(|piece| {
            piece.unit.task().is_some() && piece.phase == Phase::Passed
                || piece.unit == Unit::Final && matches!(piece.phase, Phase::Checking(_))
        });
        let should = is_closing && !stance.declines && stacker.is_outdated(id, &build.footing);
        if !must && !should {
            self.fit_early();
            return true;
        }
        if fails && next.is_none() && want().is_some_and(|want| want.is_met_by(&build.footing)) {
            self.run.bases.has_held_up = true;
            self.wait(None, "what it is built on fails its tests");
            return false;
        }
        if !self.can_lay() {
            return !fails;
        }
        match self.ground() {
            Ground::Firm(tip) => _ = self.lay(tip, must),
            Ground::Testing => self.wait(None, "the target is being tested"),
            Ground::Fails if must => self.wait(None, "the target fails its tests"),
            Ground::Fails => return true,
        }
        false
    }

    /// During its final review a card takes in the target, so that any repair and the landing's tests run beside that.
    fn fit_early(&mut self) {
        let id = self.id;
        let Some(build) = self.world.build(id) else { return };
        let is_in_final_review =
            build.piece(Unit::Final).is_some_and(|piece| matches!(piece.phase, Phase::Reviewing(_)));
        let is_behind = build.fitting().is_none() && self.world.tip(id) != Some(&build.footing.tip);
        // The target is likely to move again before a person comes.
        let lands_at_once = || self.world.config().ahead() && hold(self.world, id).is_none();
        if is_in_final_review
            && is_behind
            && !self.run.stances[&id].is_stuck
            && self.can_lay()
            && lands_at_once()
            && let Ground::Firm(tip) = self.ground()
        {
            self.lay(tip, true);
        }
    }

    fn due(&self) -> Vec<Due> {
        let card = self.world.cards.card(self.id);
        self.world
            .build(self.id)
            .map(|build| prd_sdd::due(card, build, &self.world.setting.practice))
            .unwrap_or_default()
    }

    /// Merges one written piece into the head. One that began at the head needs no step for that.
    fn merge(&mut self) {
        let id = self.id;
        while !self.run.flights.of(id).any(|flight| flight.moves_head()) {
            let Some(due) = self.due().into_iter().find(|due| matches!(due, Due::Merge(_))) else { return };
            match self.world.orders(id).and_then(|orders| orders.step(due)) {
                Some(StepKind::Merge { patch, head, .. }) if patch.from == head => {
                    let revision = self.world.cards.card(id).revision();
                    self.world.advance(id, |method| {
                        method.finished(due, revision, Finished::Merged(Some((patch.to, Observed::default()))))
                    });
                }
                Some(kind) => _ = self.run.flights.start(self.world, Purpose::Due(due), Some(id), kind),
                None => return,
            }
        }
    }

    fn wish(&mut self, may_write: bool, wishes: &mut Wishes) {
        let id = self.id;
        let flights = self.run.flights.of(id);
        let is_laying = flights.clone().any(|flight| matches!(flight.purpose, Purpose::Lay { .. }));
        let busy: BTreeSet<Option<Unit>> =
            flights.filter(|flight| matches!(flight.purpose, Purpose::Due(_))).map(|flight| flight.unit()).collect();
        let mut wants_job = false;
        for due in self.due().into_iter().filter(|due| !busy.contains(&due.unit())) {
            let is_held = match due {
                Due::Merge(_) => true,
                // The planner must know which tasks have begun, and is not paid before the card has its prerequisites.
                Due::Replan => !may_write || !self.is_idle(),
                Due::Write(_) | Due::Resolve(_) if !may_write => true,
                Due::Write(_) | Due::Resolve(_) | Due::Word | Due::Reword => is_laying,
                _ => is_laying && due.unit().is_some_and(|unit| unit.task().is_none()),
            };
            let is_new_task =
                |unit| self.world.build(id).and_then(|build| build.piece(unit)).is_some_and(Piece::is_first_write);
            match due {
                _ if is_held => wants_job |= is_laying && due.takes_job(),
                Due::Write(unit) if is_new_task(unit) && !self.run.stances[&id].untried.is_empty() => {
                    // A card of one task was let in for a job, which it would lose by this wait.
                    wants_job |= self.world.cards.card(id).footprint.tasks.len() <= 1;
                    self.wait(None, "what it is built on is being tested");
                }
                _ if due.takes_job() => wishes.agents.push((id, Some(due))),
                _ => wishes.tests.push((id, due)),
            }
        }
        let now = self.world.now();
        let keeps_job = self
            .run
            .stance(id)
            .keeps_job_until
            .filter(|until| now < *until && wishes.agents.last().is_none_or(|(card, _)| *card != id));
        self.run.clock.keep_until(keeps_job);
        wishes.kept += usize::from(wants_job || keeps_job.is_some());
    }
}
