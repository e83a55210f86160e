//! The one request handler. It changes cards and nothing else; a run notices the changes and acts on them.

mod act;
mod add;
mod cycle;
mod edit;
mod explain;
mod read;
mod settle;

use std::cell::OnceCell;
use std::collections::HashMap;
use std::fs::File;
use std::sync::{Arc, Mutex};

use prd_analyzer::History;
use prd_backlog::{Backlog, CardId, Change, State, Work};
use prd_git::{Learned, Repo};
use prd_scheduler::Why;
use prd_sdd::Config;
use prd_sdd::config::Overlap;

use crate::{Error, Notice, Request, Response, Result, RunView, Select, Span};

pub(crate) struct Handler {
    pub repo: Repo,
    pub config: Config,
    pub backlog: Backlog,
    /// Present while a run is up.
    pub live: Option<Live>,
    learned: OnceCell<Learned>,
    /// The commits at which each card was last found not to be on its target.
    settled: HashMap<CardId, [String; 2]>,
    /// Declared last, so that it is released after the store.
    _lock: StoreLock,
}

/// What a run adds to the stored backlog.
#[derive(Default)]
pub(crate) struct Live {
    pub view: RunView,
    /// Jobs write these themselves, since an agent may act far more often than the event loop should wake.
    pub actions: HashMap<CardId, Arc<Mutex<String>>>,
    pub spans: HashMap<CardId, Span>,
    pub notices: Vec<Notice>,
}

/// Proof that this process alone may open the store.
pub(crate) struct StoreLock(File);

impl StoreLock {
    pub fn try_take(repo: &Repo) -> Result<Option<StoreLock>> {
        let file = File::create(repo.state_folder("")?.join("lock"))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(StoreLock(file))),
            Err(std::fs::TryLockError::WouldBlock) => Ok(None),
            Err(std::fs::TryLockError::Error(error)) => Err(error.into()),
        }
    }
}

impl Drop for StoreLock {
    /// A child between fork and exec shares the descriptor, so closing it would not be enough.
    fn drop(&mut self) {
        _ = self.0.unlock();
    }
}

impl Handler {
    pub fn open(repo: Repo, config: Config, lock: StoreLock) -> Result<Self> {
        let backlog = Backlog::open(&repo.state_dir())?;
        Ok(Handler {
            repo,
            config,
            backlog,
            live: None,
            learned: OnceCell::new(),
            settled: HashMap::new(),
            _lock: lock,
        })
    }

    /// `id` is given for a request that may have to be sent again, and makes it take effect only once.
    pub fn handle(&mut self, id: Option<&str>, request: Request) -> Result<Response> {
        let id = id.filter(|_| !request.only_reads());
        if let Some(ids) = id.map(|id| self.backlog.applied(id)).transpose()?.flatten() {
            return self.respond(&ids);
        }
        if self.live.is_none() && !matches!(request, Request::Add { .. }) {
            self.settle()?;
        }
        let mut notes = Vec::new();
        let changes = match request {
            Request::Add { lines, dry_run: true } => return self.preview(lines),
            Request::Add { lines, .. } => self.add(lines, &mut notes)?,
            Request::Edit { id, edit } => vec![self.edit(id, &edit)?],
            Request::Act { mut ids, action } => {
                ids.sort();
                ids.dedup();
                ids.iter().map(|&id| self.act(id, &action, &mut notes)).collect::<Result<_>>()?
            }
            Request::ApproveAll => {
                let ideas = self.backlog.cards().filter(|card| card.state == State::Idea);
                ideas.map(|card| self.act(card.id, &crate::Action::Approve, &mut notes)).collect::<Result<_>>()?
            }
            Request::Read { select, records } => return self.read(select, records, false),
            Request::Status => return self.read(Select::Open, false, true),
            Request::Timeline => return self.timeline(),
            Request::Pause(paused) => return self.steer(|live| live.view.paused = paused),
            Request::Jobs(jobs) => return self.steer(|live| live.view.jobs = jobs.max(1)),
        };
        self.check_graph(&changes)?;
        let ids: Vec<CardId> = changes.iter().map(|change| change.card.id).collect();
        let unchanged = changes.iter().filter(|change| change.events.is_empty()).map(|change| change.card.id).collect();
        self.apply(changes, id)?;
        let mut response = self.respond(&ids)?;
        // History may show that a shared file is no conflict after all.
        let on_file = response
            .cards
            .iter()
            .flat_map(|card| card.blockers.iter().chain(&card.shares))
            .any(|other| other.why == Why::File);
        if on_file && self.learn() {
            response = self.respond(&ids)?;
        }
        Ok(Response { unchanged, notes, ..response })
    }

    fn steer(&mut self, steer: impl FnOnce(&mut Live)) -> Result<Response> {
        steer(self.live.as_mut().ok_or_else(|| Error::new("no run is up").hint("start one with prd run"))?);
        self.respond(&[])
    }

    pub fn apply(&mut self, changes: Vec<Change>, request: Option<&str>) -> Result<()> {
        let notice = |change: &Change| {
            let entered = self.backlog.card(change.card.id).is_ok_and(|old| old.state != change.card.state);
            let attention = entered && change.card.state.needs_person();
            let text = change.events.last()?.text.clone();
            Some(Notice { card: Some((change.card.id, change.card.spec.title.clone())), text, attention })
        };
        let notices: Vec<Notice> = changes.iter().filter(|_| self.live.is_some()).filter_map(notice).collect();
        if !changes.is_empty() {
            self.backlog.apply(changes, request)?;
        }
        if let Some(live) = &mut self.live {
            live.notices.extend(notices);
        }
        Ok(())
    }

    /// The change that moves a card to another state.
    pub fn moved(&self, id: CardId, state: State, work: Option<Work>, event: impl Into<String>) -> Result<Change> {
        Ok(Change { work, ..Change::new(prd_backlog::Card { state, ..self.backlog.card(id)?.clone() }, event) })
    }

    pub fn history(&self) -> &History {
        &self.learned.get_or_init(|| self.adjusted(prd_git::learned(&self.repo))).history
    }

    pub fn set_learned(&mut self, learned: Learned) {
        self.learned = self.adjusted(learned).into();
    }

    pub fn learned_tip(&self) -> Option<&str> {
        self.history();
        self.learned.get()?.tip.as_deref()
    }

    fn adjusted(&self, mut learned: Learned) -> Learned {
        learned.history.strict = self.config.overlap == Overlap::Strict;
        learned
    }
}
