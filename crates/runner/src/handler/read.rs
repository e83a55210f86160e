//! Answers reads: the stored cards, with what the scheduler makes of them.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use prd_analyzer::Analysis;
use prd_backlog::{Card, CardId, State, now};
use prd_scheduler::{Pace, Phase, Scheduler, forecast};

use super::Handler;
use crate::{CardView, Forecast, Response, Result, Select, Span};

/// How long a command may spend on history that is not yet learned. The next one goes on from there.
const LEARNING: Duration = Duration::from_millis(60);
/// The timeline looks at this many of the most recently changed cards.
const RECENT: usize = 300;

impl Handler {
    pub fn jobs(&self) -> usize {
        self.live.as_ref().map_or(self.config.jobs(), |live| live.view.jobs)
    }

    pub fn with_scheduler<T>(&self, act: impl FnOnce(&Analysis, &Scheduler, &[Phase]) -> T) -> T {
        let (analysis, now) = (Analysis::new(self.backlog.cards(), &self.config.tags), now());
        let phases: Vec<Phase> = analysis.nodes.iter().map(|node| Phase::of(node.card, now)).collect();
        act(&analysis, &Scheduler::new(&analysis, self.history(), Pace::of(self.backlog.cards()), &phases), &phases)
    }

    pub(super) fn read(&mut self, select: Select, records: bool, with_forecast: bool) -> Result<Response> {
        let selected = |card: &&Card| match select {
            Select::All => true,
            Select::Open => card.state.is_open(),
            Select::Begun => card.state.is_open() && card.started.is_some(),
            Select::Active => card.state.is_open() && !matches!(card.state, State::Idea | State::Approved),
            Select::One(_) | Select::Nothing => false,
        };
        let ids: Vec<CardId> = match select {
            Select::One(id) => vec![id],
            _ => self.backlog.cards().filter(selected).map(|card| card.id).collect(),
        };
        if matches!(select, Select::All | Select::Open | Select::One(_))
            && self.backlog.cards().any(|card| card.state == State::Approved)
        {
            self.learn();
        }
        let mut response = self.describe(&ids, with_forecast)?;
        if records {
            response.records = ids.iter().map(|&id| self.backlog.record(id)).collect::<std::result::Result<_, _>>()?;
        }
        Ok(response)
    }

    /// Learns a little more of the history, unless a run is doing that. False if nothing was learned: history is
    /// only ever a help, so a command goes on without it.
    pub(super) fn learn(&mut self) -> bool {
        let head = self.live.is_none().then(|| self.repo.head()).flatten();
        let head = head.filter(|head| Some(head.as_str()) != self.learned_tip());
        let learned = head.and_then(|head| prd_git::learn(&self.repo, &head, Some(Instant::now() + LEARNING)).ok());
        learned.map(|learned| self.set_learned(learned)).is_some()
    }

    pub(super) fn respond(&self, ids: &[CardId]) -> Result<Response> {
        self.describe(ids, false)
    }

    fn describe(&self, ids: &[CardId], with_forecast: bool) -> Result<Response> {
        let cards: Vec<&Card> = ids.iter().map(|&id| self.backlog.card(id)).collect::<std::result::Result<_, _>>()?;
        let mut views: Vec<CardView> = cards.iter().map(|card| self.view(card)).collect();
        let mut response = Response { run: self.live.as_ref().map(|live| live.view.clone()), ..Response::default() };
        let unrelated = |card: &&Card| match card.state {
            State::Idea => card.spec.after.is_empty() && card.spec.tags.is_empty(),
            ref state => !state.is_open(),
        };
        if !cards.iter().all(unrelated) {
            self.with_scheduler(|analysis, scheduler, phases| {
                let mut decisions = scheduler.schedule(phases, self.jobs()).decisions;
                let mut held_up = HashMap::<CardId, Vec<CardId>>::new();
                for (node, decision) in analysis.nodes.iter().zip(&decisions) {
                    decision
                        .iter()
                        .flat_map(|d| &d.blockers)
                        .for_each(|by| held_up.entry(by.id).or_default().push(node.card.id));
                }
                for (view, card) in views.iter_mut().zip(&cards) {
                    let Some(node) = analysis.position(card.id) else { continue };
                    match decisions[node].take() {
                        Some(decision) => self.explain(view, card, decision),
                        None if card.state == State::Idea => view.blockers = scheduler.unmet(node, phases),
                        None => self.explain_holder(view, held_up.remove(&card.id).unwrap_or_default()),
                    }
                }
                if with_forecast {
                    let (jobs, samples) = (self.jobs(), scheduler.pace.samples);
                    let minutes = [jobs, 2 * jobs].map(|jobs| forecast(scheduler, phases, jobs));
                    response.forecast = (minutes[0] > 0.0).then_some(Forecast { jobs, minutes, samples });
                }
            });
        }
        Ok(Response { cards: views, ..response })
    }

    pub(super) fn timeline(&self) -> Result<Response> {
        let mut recent: Vec<&Card> = self.backlog.cards().filter(|card| card.worked > 0).collect();
        recent.sort_by_key(|card| std::cmp::Reverse(card.changed));
        let mut calls = Vec::new();
        for card in recent.into_iter().take(RECENT) {
            calls.extend(self.backlog.work(card.id)?.calls.into_iter().map(|call| (card.id, call)));
        }
        let run = self.live.as_ref().map(|live| live.view.started).or(calls.iter().map(|(_, call)| call.run).max());
        let past = calls.into_iter().filter(|(_, call)| Some(call.run) == run);
        let past = past.map(|(card, call)| Span {
            job: call.job,
            card,
            role: Some(call.role),
            from: call.at,
            to: call.at + call.millis,
        });
        let present =
            self.live.iter().flat_map(|live| live.spans.values()).map(|span| Span { to: now(), ..span.clone() });
        Ok(Response { timeline: past.chain(present).collect(), ..self.respond(&[])? })
    }
}
