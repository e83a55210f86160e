//! The single event loop of `prd run`. It owns the store; jobs, the landing queue and clients reach it by message.

mod dispatch;
mod handle;
mod link;
mod start;
mod worker;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender};
use std::thread::JoinHandle;
use std::time::Instant;

use prd_agent::{Agent, Cancel};
use prd_backlog::{CardId, State, now};
use prd_sdd::Site;

use crate::handler::{Handler, Live};
use crate::socket::Server;
use crate::{Action, CardView, Error, Request, Response, Result, RunView, Select};
pub use handle::Handle;
use handle::Message;
pub use start::{agent, ready_agent};
use worker::Worker;

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub jobs: Option<usize>,
    /// Stay up when nothing more can move.
    pub watch: bool,
    /// Carry through only what was asked for this card, and start nothing else.
    pub only: Option<CardId>,
}

/// A line for the user.
#[derive(Clone, Debug)]
pub struct Notice {
    /// With its title.
    pub card: Option<(CardId, String)>,
    pub text: String,
    /// A person is needed.
    pub attention: bool,
}

pub struct Summary {
    pub landed: usize,
    pub spent: Option<f64>,
    pub millis: u64,
    pub interrupted: bool,
    /// Why approved cards were not started.
    pub pause: Option<String>,
    /// The approved cards that have not landed.
    pub left: Vec<CardView>,
    pub ideas: usize,
}

pub struct Run {
    /// Declared first, so that the socket goes before the store's lock does.
    _server: Server,
    pub(crate) handler: Handler,
    pub(crate) site: Arc<Site>,
    agent: Result<Arc<Agent>>,
    watch: bool,
    only: Option<BTreeSet<CardId>>,
    handle: Handle,
    inbox: Receiver<Message>,
    workers: BTreeMap<CardId, Worker>,
    lander: Option<Cancel>,
    learning: bool,
    /// Until when the starts after the first wait for the history to be learned.
    awaits_history: Option<Instant>,
    notifying: Vec<JoinHandle<()>>,
    /// Something has happened that may let work start.
    pub(crate) stale: bool,
    interrupted: bool,
    failure: Option<Error>,
    /// The tip of the target that fails its tests, and their output.
    broken: Option<(String, String)>,
    /// When the usage limit resets, and its message.
    limited: Option<(Instant, String)>,
    /// When to look again at what only a person can move, and when to ask about pull requests.
    recheck: Instant,
    poll: Instant,
    /// When a job is no longer kept for a card that waits for a landing, or for the history.
    kept_until: Option<Instant>,
    retry_parked: bool,
    over_budget: bool,
    /// Replies that wait until their cards' agents have ended.
    replies: Vec<(Sender<Result<Response>>, Response)>,
}

impl Run {
    pub fn handle(&self) -> Handle {
        self.handle.clone()
    }

    /// Runs until nothing more can move, or until it is interrupted.
    pub fn serve(mut self, show: &mut dyn FnMut(&Notice)) -> Result<Summary> {
        self.learn();
        self.awaits_history.take_if(|_| !self.learning || self.handler.history().strict);
        loop {
            if let Err(error) = self.dispatch() {
                self.fail(error);
            }
            for notice in std::mem::take(&mut self.live().notices) {
                show(&notice);
                if notice.attention {
                    let (site, text) = (Arc::clone(&self.site), notice.text);
                    self.notifying.retain(|thread| !thread.is_finished());
                    self.notifying.push(std::thread::spawn(move || site.notify(notice.card.map(|(id, _)| id), &text)));
                }
            }
            let idle = self.workers.is_empty() && self.lander.is_none() && !self.stale;
            if idle && (self.is_stopping() || !(self.watch || self.limited.is_some() || self.live().view.paused)) {
                return self.finish();
            }
            self.receive(if self.stale { Some(Instant::now()) } else { self.next_timer() });
        }
    }

    /// Waits for a message, and takes all that have come by then.
    fn receive(&mut self, deadline: Option<Instant>) {
        let first = match deadline {
            Some(deadline) => self.inbox.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok(),
            None => self.inbox.recv().ok(),
        };
        for message in first.into_iter().chain(self.inbox.try_iter().collect::<Vec<_>>()) {
            if let Err(error) = message(self) {
                self.fail(error);
            }
        }
    }

    fn answer(&mut self, id: &str, request: Request, reply: Sender<Result<Response>>) -> Result<()> {
        let ends_agents = matches!(request, Request::Act { action: Action::Stop | Action::Drop, .. });
        let asks_for_work =
            matches!(request, Request::Act { action: Action::Merge | Action::Revert | Action::Plan, .. });
        if matches!(request, Request::Act { action: Action::Retry(_) | Action::Merge, .. } | Request::Pause(false)) {
            self.site.forget_failures();
            (self.broken, self.limited) = (None, self.limited.take().filter(|_| !matches!(request, Request::Pause(_))));
        }
        self.stale |= !request.only_reads();
        let response = self.handler.handle(Some(id), request);
        if let (Some(only), Ok(response), true) = (&mut self.only, &response, asks_for_work) {
            only.extend(response.cards.iter().map(|card| card.id));
        }
        match response {
            Ok(response) if ends_agents => self.replies.push((reply, response)),
            Err(error) if error.fatal => {
                _ = reply.send(Err(error.clone()));
                return Err(error);
            }
            response => _ = reply.send(response),
        }
        Ok(())
    }

    fn finish(mut self) -> Result<Summary> {
        let summary = self.summary();
        let (site, notifying) = (Arc::clone(&self.site), std::mem::take(&mut self.notifying));
        let by_itself = self.only.is_none() && !self.interrupted;
        // The notify command may call prd, so the store is let go first.
        drop(self);
        notifying.into_iter().for_each(|thread| _ = thread.join());
        if by_itself {
            let landed = |summary: &Summary| format!("the run ended; {} landed", summary.landed);
            site.notify(None, &summary.as_ref().map_or_else(Error::to_string, landed));
        }
        summary
    }

    fn summary(&mut self) -> Result<Summary> {
        let RunView { started, spent, pause, .. } = self.live().view.clone();
        let done = self.handler.backlog.cards().filter(|card| matches!(card.state, State::Done { commit: Some(_) }));
        let landed = done.filter(|card| card.changed >= started).count();
        if let Some(error) = self.failure.take() {
            return Err(error);
        }
        if let Some((_, output)) = self.broken.take() {
            let message =
                format!("{} fails its tests, so no agent was started on it. {output}", self.live().view.target);
            return Err(Error::new(message)
                .hint("if the code is at fault, mend it, or add a card for that: prd add \"Mend the tests\" --fixes-tests --ready"));
        }
        let mut left = self.handler.handle(None, Request::read(Select::Open))?.cards;
        let ideas = left.iter().filter(|card| card.status == prd_backlog::Status::Idea).count();
        left.retain(|card| card.status != prd_backlog::Status::Idea && self.is_in_scope(card.id));
        Ok(Summary { landed, spent, millis: now() - started, interrupted: self.interrupted, pause, left, ideas })
    }

    pub(crate) fn live(&mut self) -> &mut Live {
        self.handler.live.as_mut().expect("a run sets it when it starts")
    }

    pub(crate) fn say(&mut self, text: impl Into<String>) {
        self.live().notices.push(Notice { card: None, text: text.into(), attention: false });
    }

    /// Lets boards know that something has changed which the store does not hold.
    fn touch(&self) {
        let file = std::fs::File::options()
            .append(true)
            .create(true)
            .open(prd_backlog::revision_file(&self.site.repo.state_dir()));
        _ = file.and_then(|file| file.set_modified(std::time::SystemTime::now()));
    }

    pub(crate) fn fail(&mut self, error: Error) {
        self.failure.get_or_insert(error);
        self.cancels().for_each(Cancel::cancel);
    }

    fn cancels(&self) -> impl Iterator<Item = &Cancel> {
        self.workers.values().map(|worker| &worker.cancel).chain(&self.lander)
    }

    fn is_stopping(&self) -> bool {
        self.interrupted || self.failure.is_some()
    }

    fn is_in_scope(&self, id: CardId) -> bool {
        self.only.as_ref().is_none_or(|only| only.contains(&id))
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.cancels().for_each(Cancel::kill);
        self.touch();
    }
}
