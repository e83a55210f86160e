//! What each command of the footer and the help asks of the backlog or the run.

use prd_model::CardId;
use prd_model::text::count;
use prd_runner::{Action, CardView, Edit, Request, RunView};

use super::{App, Effect, Popup, Purpose, Review};
use crate::keys::Command;
use crate::page::Entry;

impl App {
    fn ask(&mut self, question: String, effect: Effect) -> Option<Effect> {
        self.popup = Some(Popup::Confirm(question, effect));
        None
    }

    fn open(&mut self, popup: Popup) -> Option<Effect> {
        self.popup = Some(popup);
        None
    }

    pub(super) fn command(&mut self, command: Command) -> Option<Effect> {
        let RunView { jobs, busy, paused, .. } = self.run.clone().unwrap_or_default();
        let set_jobs =
            |jobs: usize| Some(Effect::Send(Request::Jobs(jobs), format!("The limit is {}", count(jobs, "job"))));
        match command {
            Command::Add => self.open(Popup::typing(Purpose::Add, "")),
            Command::Filter => self.open(Popup::typing(Purpose::Filter, &self.filter)),
            Command::Help => self.open(Popup::Help),
            Command::Pause if paused => Some(Effect::Send(Request::Pause(false), "Resumed".into())),
            Command::Pause => Some(Effect::Send(Request::Pause(true), "Paused; the agents at work go on".into())),
            Command::FewerJobs => set_jobs(jobs.saturating_sub(1).max(1)),
            Command::MoreJobs => set_jobs(jobs + 1),
            Command::Quit if self.owns_run && busy > 0 => {
                let question =
                    format!("Quit, and stop {} at work?\nThe next run resumes each card.", count(busy, "agent"));
                self.ask(question, Effect::Quit)
            }
            Command::Quit => Some(Effect::Quit),
            _ => match self.chosen_entry() {
                Some(Entry::Finding(finding)) if command == Command::Approve => Some(Effect::Add(finding.to_spec())),
                _ => self.card_command(command, self.chosen()?.clone()),
            },
        }
    }

    pub(super) fn merge(&self, id: CardId) -> Effect {
        match self.run {
            Some(_) => Effect::Send(Request::act(id, Action::Merge), format!("Merging card {id}")),
            None => Effect::Merge(id),
        }
    }

    fn card_command(&mut self, command: Command, card: CardView) -> Option<Effect> {
        let id = card.id;
        let act = |action, done: &str| Effect::Send(Request::act(id, action), format!("{done} card {id}"));
        let prioritize = |priority: u8| {
            let edit = Box::new(Edit { priority: Some(priority), ..Edit::default() });
            Some(Effect::Send(Request::Edit { id, edit }, format!("Card {id} has priority {priority}")))
        };
        match command {
            Command::Approve => Some(act(Action::Approve, "Approved")),
            Command::Retry => Some(act(Action::Retry(None), "Retrying")),
            Command::Stop => Some(act(Action::Stop, "Stopped")),
            Command::Answer if command.suits(Some(&card)) => self.open(Popup::typing(Purpose::Answer(id), "")),
            Command::Answer | Command::Comment => self.open(Popup::typing(Purpose::Comment(id), "")),
            Command::Review => {
                self.review = Some(Review::new(id));
                None
            }
            Command::Sooner => prioritize(card.priority.saturating_sub(1)),
            Command::Later => prioritize((card.priority + 1).min(4)),
            Command::Drop => {
                self.ask(format!("Drop card {id}, {}?\nIts work is kept.", card.title), act(Action::Drop, "Dropped"))
            }
            Command::Merge if command.suits(Some(&card)) => {
                let effect = self.merge(id);
                self.ask(format!("Merge card {id}, {}?\nIt is held because {}.", card.title, card.reason), effect)
            }
            Command::Edit => Some(Effect::Leave("edit", id)),
            Command::Refine => Some(Effect::Leave("refine", id)),
            Command::Open => Some(Effect::Leave("open", id)),
            _ => {
                self.said = Some(Err(format!("Card {id} is {}, so that key does nothing for it", card.status)));
                None
            }
        }
    }
}
