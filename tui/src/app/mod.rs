//! The board's state, and how what is loaded changes it. Nothing here does I/O.

mod command;
mod input;

use prd_model::CardId;
use prd_runner::{CardView, Report, Request, Response, RunView, Span};
use tui_input::Input;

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
                let attention = response.cards.iter().any(newly);
                let selected = self.selected().map(|card| card.id);
                self.cards = response.cards;
                self.run = response.run;
                self.loaded = true;
                self.arrange(selected);
                return attention;
            }
            Loaded::Page(want, page) => self.page = Some((want, page)),
            Loaded::Report(report) => {
                self.page = Some((Want::Report, page::report(&report)));
                self.report = Some(report);
            }
            Loaded::Timeline(spans) => self.timeline = spans,
            Loaded::Said(said) => self.said = Some(said),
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
}
