//! One process of `prd`: an engine, and what it has yet to store and to do. A crash loses all of it.

use std::collections::BTreeMap;

use prd_engine::{BranchFacts, Drift, Effect, Engine, Event, Facts, Request, Response, Setting, Survey};
use prd_model::{Card, CardId, Change, Landing, Result, State, Work};

use crate::git::{Git, main_branch};

/// All that outlives a process, besides git.
#[derive(Default)]
pub struct Store {
    pub cards: BTreeMap<CardId, Card>,
    pub works: BTreeMap<CardId, Work>,
}

pub struct Desk {
    pub engine: Engine,
    pub changes: Vec<Change>,
    pub effects: Vec<Effect>,
}

impl Store {
    pub fn apply(&mut self, change: Change) {
        self.works.extend(change.work.map(|work| (change.card.id, work)));
        self.cards.insert(change.card.id, change.card);
    }
}

impl Desk {
    pub fn open(setting: &Setting, store: &Store) -> Desk {
        let engine = Engine::new(setting.clone(), store.cards.values().cloned().collect());
        Desk { engine, changes: Vec::new(), effects: Vec::new() }
    }

    pub fn feed(&mut self, now: u64, event: Event) {
        for effect in self.engine.handle(now, event) {
            match effect {
                Effect::Store(changes) => self.changes.extend(changes),
                effect => self.effects.push(effect),
            }
        }
    }

    pub fn load(&mut self, now: u64, store: &Store, request: Option<&Request>, for_run: bool) {
        let work = |id: CardId| {
            let unstored = self.changes.iter().filter(|change| change.card.id == id);
            let latest = unstored.filter_map(|change| change.work.as_ref()).next_back();
            (id, latest.or(store.works.get(&id)).cloned().unwrap_or_default())
        };
        let works = self.engine.unloaded(request, for_run).into_iter().map(work).collect();
        self.feed(now, Event::Loaded(works));
    }

    /// `is_alone` says that no landing can be under way, so one that was cut off is settled from git.
    pub fn survey(&mut self, now: u64, git: &Git, is_alone: bool) {
        let drift = |card: &Card| match &card.state {
            State::Landing(Landing::Committing { commit }) if is_alone && git.target.contains(commit) => {
                Some(Drift::Present { card: card.id, commit: commit.clone(), head: None })
            }
            State::Done { commit: Some(commit) } if !git.target.contains(commit) => Some(Drift::Absent(card.id)),
            _ => None,
        };
        let survey = Survey {
            target: Some(main_branch()),
            tips: [(main_branch(), git.tip().clone())].into(),
            drift: self.engine.cards().filter_map(drift).collect(),
            ..Survey::default()
        };
        self.feed(now, Event::Surveyed(survey));
    }

    pub fn request(&mut self, now: u64, store: &Store, git: &Git, request: Request) -> Result<Response> {
        self.load(now, store, Some(&request), false);
        let mut facts = Facts::default();
        for id in self.engine.to_merge(&request) {
            let build = self.engine.work(id).and_then(Work::begun);
            let by_hand = build.and_then(|build| git.uncollected(id, &build.head)).map(|patch| patch.to.clone());
            facts.branches.insert(id, BranchFacts { by_hand, ..BranchFacts::default() });
        }
        self.feed(now, Event::Request { request, facts });
        match self.effects.pop() {
            Some(Effect::Reply(reply)) => *reply,
            _ => panic!("a request got no reply"),
        }
    }
}
