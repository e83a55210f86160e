//! The board's state, and what each key does to it. Nothing here does I/O.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use prd_backlog::CardId;
use prd_backlog::text::count;
use prd_runner::{Action, CardView, Edit, Report, Request, Response, RunView, Span};
use tui_input::Input;
use tui_input::backend::crossterm::EventHandler;

use crate::keys::{Command, KEYS};
use crate::page::{self, BY_URGENCY, DONE, LANES, Page};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum View {
    #[default]
    Board,
    Graph,
    Conflicts,
    Timeline,
}

pub const VIEWS: [View; 4] = [View::Board, View::Graph, View::Conflicts, View::Timeline];

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Tab {
    #[default]
    Card,
    Plan,
    Gates,
    Log,
    Diff,
}

pub const TABS: [Tab; 5] = [Tab::Card, Tab::Plan, Tab::Gates, Tab::Log, Tab::Diff];

/// What the screen needs besides the cards.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Want {
    Nothing,
    Detail(CardId, Tab),
    Graph,
    Report,
    Timeline,
}

pub enum Loaded {
    Cards(Box<Response>),
    Page(Want, Page),
    Report(Report),
    Timeline(Vec<Span>),
    /// How a request went.
    Said(Result<String, String>),
    /// A loader has panicked, and the terminal has been restored.
    Broken,
}

/// What the board asks of the world.
#[derive(Clone, Debug)]
pub enum Effect {
    Send(Request, String),
    Add(String),
    /// Hands the terminal to a `prd` command for a card.
    Leave(&'static str, CardId),
    Quit,
}

pub(crate) enum Popup {
    Help,
    Confirm(String, Effect),
    Type(Purpose, Input),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    Add,
    Answer(CardId),
    Filter,
}

#[derive(Default)]
pub struct App {
    /// Quitting stops the run.
    pub owns_run: bool,
    /// Shown in the header.
    pub label: String,
    pub(crate) cards: Vec<CardView>,
    pub(crate) loaded: bool,
    pub(crate) run: Option<RunView>,
    /// Positions in `cards`, filtered.
    pub(crate) lanes: [Vec<usize>; LANES.len()],
    /// Lane and place in it.
    pub(crate) cursor: (usize, usize),
    pub(crate) view: View,
    pub(crate) tab: Tab,
    /// The card or the report fills the screen.
    pub(crate) zoomed: bool,
    /// Lines from the top, or in a log from the end.
    pub(crate) scroll: usize,
    pub(crate) page: Option<(Want, Page)>,
    pub(crate) report: Option<Report>,
    /// Row and column in the conflict matrix. Column 0 is the target.
    pub(crate) cell: (usize, usize),
    pub(crate) timeline: Vec<Span>,
    pub(crate) filter: String,
    pub(crate) popup: Option<Popup>,
    pub(crate) said: Option<Result<String, String>>,
}

impl App {
    pub(crate) fn selected(&self) -> Option<&CardView> {
        self.lanes[self.cursor.0].get(self.cursor.1).map(|&index| &self.cards[index])
    }

    pub(crate) fn card(&self, id: CardId) -> Option<&CardView> {
        self.cards.binary_search_by_key(&id, |card| card.id).ok().map(|index| &self.cards[index])
    }

    pub fn want(&self) -> Want {
        match self.view {
            View::Board => self.selected().map_or(Want::Nothing, |card| Want::Detail(card.id, self.tab)),
            View::Graph => Want::Graph,
            View::Conflicts => Want::Report,
            View::Timeline => Want::Timeline,
        }
    }

    /// Takes in what was loaded. Returns true if a card has come to need a person.
    pub fn take(&mut self, loaded: Loaded) -> bool {
        match loaded {
            Loaded::Cards(response) => {
                let newly =
                    |card: &CardView| card.need.is_some() && self.card(card.id).is_some_and(|old| old.need.is_none());
                let (attention, selected) = (response.cards.iter().any(newly), self.selected().map(|card| card.id));
                (self.cards, self.run, self.loaded) = (response.cards, response.run, true);
                self.arrange(selected);
                return attention;
            }
            Loaded::Page(want, page) => self.page = Some((want, page)),
            Loaded::Report(report) => {
                (self.page, self.report) = (Some((Want::Report, page::report(&report))), Some(report))
            }
            Loaded::Timeline(spans) => self.timeline = spans,
            Loaded::Said(said) => self.said = Some(said),
            Loaded::Broken => {}
        }
        false
    }

    /// Sorts the cards into lanes, and keeps the selection on its card.
    fn arrange(&mut self, selected: Option<CardId>) {
        let filter = self.filter.to_lowercase();
        let matches = |card: &CardView| {
            let texts = [&card.title].into_iter().chain(&card.tags).chain(&card.labels).chain(&card.files);
            filter.is_empty()
                || card.id.to_string() == filter
                || texts.into_iter().any(|text| text.to_lowercase().contains(&filter))
        };
        self.lanes = Default::default();
        for (index, card) in self.cards.iter().enumerate().filter(|(_, card)| matches(card)) {
            page::lane(card).into_iter().for_each(|lane| self.lanes[lane].push(index));
        }
        self.lanes[..DONE].iter_mut().for_each(|lane| lane.sort_by_key(|&index| self.cards[index].priority));
        self.lanes[DONE].sort_by_key(|&index| std::cmp::Reverse(self.cards[index].since));
        let place = |lane: usize| {
            Some((lane, self.lanes[lane].iter().position(|&index| Some(self.cards[index].id) == selected)?))
        };
        let first =
            || selected.map(|_| self.cursor.0).into_iter().chain(BY_URGENCY).find(|&lane| !self.lanes[lane].is_empty());
        self.cursor = (0..LANES.len()).find_map(place).or_else(|| Some((first()?, 0))).unwrap_or_default();
    }

    pub fn key(&mut self, key: KeyEvent) -> Option<Effect> {
        self.said = None;
        let interrupt = key.code == KeyCode::Char('c') && key.modifiers.contains(KeyModifiers::CONTROL);
        if let Some(popup) = self.popup.take() {
            return match popup {
                Popup::Confirm(_, Effect::Quit) if interrupt => Some(Effect::Quit),
                _ if interrupt => None,
                popup => self.popup_key(popup, key),
            };
        }
        match key.code {
            _ if interrupt => return self.command(Command::Quit),
            _ if key.modifiers.intersects(KeyModifiers::CONTROL | KeyModifiers::ALT) => {}
            KeyCode::Char(digit @ '1'..='4') => {
                (self.view, self.zoomed, self.scroll) = (VIEWS[digit as usize - '1' as usize], false, 0)
            }
            KeyCode::Down | KeyCode::Char('j') => self.step(1),
            KeyCode::Up | KeyCode::Char('k') => self.step(-1),
            KeyCode::PageDown | KeyCode::Char(' ') => self.step(15),
            KeyCode::PageUp => self.step(-15),
            KeyCode::End | KeyCode::Char('G') => self.step(1 << 24),
            KeyCode::Home | KeyCode::Char('g') => self.step(-(1 << 24)),
            KeyCode::Right | KeyCode::Char('l') => self.sideways(1),
            KeyCode::Left | KeyCode::Char('h') => self.sideways(-1),
            KeyCode::Tab => self.turn(1),
            KeyCode::BackTab => self.turn(-1),
            KeyCode::Enter => {
                (self.zoomed, self.scroll) = (!self.zoomed && matches!(self.want(), Want::Detail(..) | Want::Report), 0)
            }
            KeyCode::Esc if self.zoomed => (self.zoomed, self.scroll) = (false, 0),
            KeyCode::Esc if self.view != View::Board => (self.view, self.scroll) = (View::Board, 0),
            KeyCode::Esc => self.set_filter(String::new()),
            KeyCode::Char(pressed) => return self.command(KEYS.iter().find(|(key, ..)| *key == pressed)?.1),
            _ => {}
        }
        None
    }

    /// Pasted text only ever goes into a text field, so it cannot act as keys.
    pub fn paste(&mut self, text: &str) {
        if let Some(Popup::Type(..)) = self.popup {
            text.chars().for_each(|c| _ = self.key(KeyCode::Char(if c.is_control() { ' ' } else { c }).into()));
        }
    }

    fn step(&mut self, by: isize) {
        if self.view == View::Conflicts && !self.zoomed {
            self.cell.0 = self.cell.0.saturating_add_signed(by);
        } else if self.view != View::Board || self.zoomed {
            let from_end = self.view == View::Board && self.tab == Tab::Log;
            self.scroll = self.scroll.saturating_add_signed(if from_end { -by } else { by });
        } else {
            let before: usize = self.lanes[..self.cursor.0].iter().map(Vec::len).sum();
            let places = (0..LANES.len()).flat_map(|lane| (0..self.lanes[lane].len()).map(move |place| (lane, place)));
            self.cursor =
                places.take((before + self.cursor.1).saturating_add_signed(by) + 1).last().unwrap_or_default();
        }
    }

    fn sideways(&mut self, by: isize) {
        match self.view {
            View::Board if self.zoomed => self.turn(by),
            View::Board => {
                let lanes = (1..LANES.len() as isize)
                    .map(|step| (self.cursor.0 as isize + by * step).rem_euclid(LANES.len() as isize) as usize);
                self.cursor =
                    lanes.map(|lane| (lane, 0)).find(|(lane, _)| !self.lanes[*lane].is_empty()).unwrap_or(self.cursor);
            }
            _ => self.cell.1 = self.cell.1.saturating_add_signed(by),
        }
    }

    fn turn(&mut self, by: isize) {
        (self.tab, self.scroll) = (TABS[(self.tab as isize + by).rem_euclid(TABS.len() as isize) as usize], 0);
    }

    fn set_filter(&mut self, filter: String) {
        self.filter = filter;
        self.arrange(self.selected().map(|card| card.id));
    }

    fn popup_key(&mut self, popup: Popup, key: KeyEvent) -> Option<Effect> {
        match (popup, key.code) {
            (Popup::Confirm(_, effect), KeyCode::Char('y')) => return Some(effect),
            (Popup::Type(Purpose::Filter, _), KeyCode::Esc) => self.set_filter(String::new()),
            (Popup::Type(purpose, input), KeyCode::Enter) => {
                let text = Some(input.value().trim().to_owned()).filter(|text| !text.is_empty())?;
                return match purpose {
                    Purpose::Add => Some(Effect::Add(text)),
                    Purpose::Answer(id) => {
                        Some(Effect::Send(Request::act(id, Action::Answer(text)), format!("Answered card {id}")))
                    }
                    Purpose::Filter => None,
                };
            }
            (Popup::Type(purpose, mut input), code) if code != KeyCode::Esc => {
                input.handle_event(&Event::Key(key));
                if purpose == Purpose::Filter {
                    self.set_filter(input.value().to_owned());
                }
                self.popup = Some(Popup::Type(purpose, input));
            }
            _ => {}
        }
        None
    }

    fn ask(&mut self, question: String, effect: Effect) -> Option<Effect> {
        self.popup = Some(Popup::Confirm(question, effect));
        None
    }

    fn open(&mut self, popup: Popup) -> Option<Effect> {
        self.popup = Some(popup);
        None
    }

    fn command(&mut self, command: Command) -> Option<Effect> {
        let RunView { jobs, busy, paused, .. } = self.run.clone().unwrap_or_default();
        let set_jobs =
            |jobs: usize| Some(Effect::Send(Request::Jobs(jobs), format!("The limit is {}", count(jobs, "job"))));
        match command {
            Command::Add => self.open(Popup::Type(Purpose::Add, Input::default())),
            Command::Filter => self.open(Popup::Type(Purpose::Filter, self.filter.as_str().into())),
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
            // In the other views no card is seen to be selected.
            _ if self.view != View::Board => None,
            _ => self.card_command(command, self.selected()?.clone()),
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
            Command::Answer if command.suits(Some(&card)) => {
                self.open(Popup::Type(Purpose::Answer(id), Input::default()))
            }
            Command::Sooner => prioritize(card.priority.saturating_sub(1)),
            Command::Later => prioritize((card.priority + 1).min(4)),
            Command::Drop => {
                self.ask(format!("Drop card {id}, {}?\nIts work is kept.", card.title), act(Action::Drop, "Dropped"))
            }
            Command::Merge if command.suits(Some(&card)) => {
                // With no run up, the command lands it.
                let effect =
                    if self.run.is_some() { act(Action::Merge, "Merging") } else { Effect::Leave("merge", id) };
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
