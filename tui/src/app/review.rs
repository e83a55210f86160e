//! The review screen's state, and what its keys do.

use std::sync::Arc;

use crossterm::event::KeyCode;
use prd_model::text::count;
use prd_model::{CardId, Comment, Spot, Status};
use prd_runner::{Action, Request, Since};

use super::{App, Effect, Popup, Purpose};
use crate::diff::{Diff, Kind};
use crate::page::Page;

/// What is loaded for a review.
pub struct Sheet {
    pub card: CardId,
    pub since: Since,
    /// The requirement, the commit message and the gates.
    pub brief: Page,
    pub diff: Arc<Diff>,
    pub drafts: Vec<Comment>,
    /// The person has commented on an earlier state of the work.
    pub was_reviewed: bool,
}

pub(crate) struct Review {
    pub card: CardId,
    pub since: Since,
    pub sheet: Option<Sheet>,
    /// Counted through the brief, the list of files and the diff's rows.
    pub cursor: usize,
    pub top: usize,
    /// Where a range of lines starts.
    pub anchor: Option<usize>,
}

/// What a row of the screen shows.
#[derive(Clone, Copy)]
pub(crate) enum Place {
    Brief(usize),
    Listed(usize),
    Diff(usize),
}

impl Sheet {
    /// Where the diff's rows begin.
    pub(crate) fn offset(&self) -> usize {
        self.brief.0.len() + self.diff.files.len()
    }

    pub(crate) fn len(&self) -> usize {
        self.offset() + self.diff.rows.len()
    }

    pub(crate) fn place(&self, row: usize) -> Place {
        match row.checked_sub(self.brief.0.len()) {
            None => Place::Brief(row),
            Some(file) if file < self.diff.files.len() => Place::Listed(file),
            Some(_) => Place::Diff(row - self.offset()),
        }
    }

    /// The drafts that end at this row of the diff.
    pub(crate) fn drafts_at(&self, row: usize) -> impl Iterator<Item = &Comment> {
        let row = &self.diff.rows[row];
        let is_here = move |spot: &Spot| {
            spot.last == row.number
                && spot.is_removed == (row.kind == Kind::Removed)
                && spot.path == self.diff.files[row.file].path
        };
        self.drafts.iter().filter(move |draft| row.is_line() && draft.at.as_ref().is_some_and(is_here))
    }
}

impl Review {
    pub fn new(card: CardId) -> Review {
        Review { card, since: Since::Review, sheet: None, cursor: 0, top: 0, anchor: None }
    }

    pub fn take(&mut self, sheet: Sheet) {
        if (sheet.card, sheet.since) != (self.card, self.since) {
            return;
        }
        // The brief grows and shrinks with the drafts and the gates, which must not move the cursor off its line.
        if let Some(old) = self.sheet.as_ref().filter(|old| self.cursor >= old.offset()) {
            let shift = sheet.offset() as isize - old.offset() as isize;
            self.cursor = self.cursor.saturating_add_signed(shift);
            self.top = self.top.saturating_add_signed(shift);
            self.anchor = self.anchor.map(|anchor| anchor.saturating_add_signed(shift));
        }
        self.sheet = Some(sheet);
        self.step(0);
    }

    pub fn selection(&self) -> std::ops::RangeInclusive<usize> {
        let anchor = self.anchor.unwrap_or(self.cursor);
        anchor.min(self.cursor)..=anchor.max(self.cursor)
    }

    fn step(&mut self, by: isize) {
        let last = self.sheet.as_ref().map_or(0, |sheet| sheet.len().saturating_sub(1));
        self.cursor = self.cursor.saturating_add_signed(by).min(last);
    }

    fn turn_page(&mut self, by: isize) {
        self.step(by);
        self.top = self.top.saturating_add_signed(by).min(self.cursor);
    }

    fn show(&mut self, row: usize) {
        self.cursor = row;
        self.top = row;
    }

    fn jump(&mut self, kind: Kind, is_forward: bool) {
        let Some(sheet) = &self.sheet else { return };
        let mut rows =
            (0..sheet.diff.rows.len()).filter(|row| sheet.diff.rows[*row].kind == kind).map(|row| row + sheet.offset());
        let found = if is_forward { rows.find(|row| *row > self.cursor) } else { rows.rfind(|row| *row < self.cursor) };
        self.show(found.unwrap_or(if is_forward { self.cursor } else { 0 }));
    }

    /// The selected lines of the cursor's file. Removed lines count only if no other is selected.
    fn spot(&self) -> Option<Spot> {
        let sheet = self.sheet.as_ref()?;
        let Place::Diff(at) = sheet.place(self.cursor) else { return None };
        let file = sheet.diff.rows.get(at)?.file;
        let rows = self.selection().filter_map(|row| sheet.diff.rows.get(row.checked_sub(sheet.offset())?));
        let lines = rows.filter(|row| row.file == file && row.is_line());
        let is_removed = lines.clone().all(|row| row.kind == Kind::Removed);
        let numbers = lines.filter(|row| (row.kind == Kind::Removed) == is_removed).map(|row| row.number);
        Some(Spot {
            path: sheet.diff.files[file].path.clone(),
            first: numbers.clone().min()?,
            last: numbers.max()?,
            is_removed,
        })
    }

    /// Outside the diff, it is the latest draft.
    fn draft(&self) -> Option<&Comment> {
        let sheet = self.sheet.as_ref()?;
        match sheet.place(self.cursor) {
            Place::Diff(row) if row < sheet.diff.rows.len() => sheet.drafts_at(row).last(),
            _ => sheet.drafts.last(),
        }
    }
}

impl App {
    pub(super) fn review_key(&mut self, key: KeyCode) -> Option<Effect> {
        let review = self.review.as_mut()?;
        let id = review.card;
        match key {
            KeyCode::Down | KeyCode::Char('j') => review.step(1),
            KeyCode::Up | KeyCode::Char('k') => review.step(-1),
            KeyCode::PageDown | KeyCode::Char(' ') => review.turn_page(15),
            KeyCode::PageUp | KeyCode::Char('b') => review.turn_page(-15),
            KeyCode::End | KeyCode::Char('G') => review.step(isize::MAX),
            KeyCode::Home | KeyCode::Char('g') => review.show(0),
            KeyCode::Char(']') => review.jump(Kind::File, true),
            KeyCode::Char('[') => review.jump(Kind::File, false),
            KeyCode::Char('n') => review.jump(Kind::Hunk, true),
            KeyCode::Char('p') => review.jump(Kind::Hunk, false),
            KeyCode::Enter => {
                let sheet = review.sheet.as_ref()?;
                let Place::Listed(file) = sheet.place(review.cursor) else { return None };
                review.show(sheet.offset() + sheet.diff.files[file].row);
            }
            KeyCode::Char('v') => review.anchor = review.anchor.xor(Some(review.cursor)),
            KeyCode::Char('i') => {
                let since = if review.since == Since::Start { Since::Review } else { Since::Start };
                *review = Review { since, ..Review::new(id) };
            }
            KeyCode::Char('c') => {
                let purpose = Purpose::Draft(id, review.spot(), review.since);
                review.anchor = None;
                self.popup = Some(Popup::typing(purpose, ""));
            }
            KeyCode::Char('x') => {
                let request = Request::act(id, Action::Discard(review.draft()?.clone()));
                return Some(Effect::Send(request, "The draft is taken back".into()));
            }
            KeyCode::Char('s') => self.popup = Some(Popup::typing(Purpose::Comment(id), "")),
            KeyCode::Char('m') => return self.approve(id),
            KeyCode::Tab => self.review_next(),
            KeyCode::Char('?') => self.popup = Some(Popup::Help),
            KeyCode::Esc if review.anchor.is_some() => review.anchor = None,
            KeyCode::Esc | KeyCode::Char('q') => self.review = None,
            _ => {}
        }
        None
    }

    fn approve(&mut self, id: CardId) -> Option<Effect> {
        let drafts = self.review.as_ref()?.sheet.as_ref()?.drafts.len();
        let card = self.card(id)?;
        if !crate::keys::Command::Merge.suits(Some(card)) {
            self.said = Some(Err(format!("Card {id} cannot be merged from here: {}", card.reason)));
            return None;
        }
        let unsent = if drafts > 0 {
            format!("\nIts {} will never be sent.", count(drafts, "draft comment"))
        } else {
            String::new()
        };
        self.popup = Some(Popup::Confirm(format!("Merge card {id}, {}?{unsent}", card.title), self.merge(id)));
        None
    }

    /// The cards that wait for a review here, in an order in which they can be merged.
    pub(crate) fn held(&self) -> impl Iterator<Item = CardId> + Clone {
        let is_held = |id: &CardId| {
            self.card(*id).is_some_and(|card| card.status == Status::Review && card.pull_request.is_none())
        };
        self.urgent.iter().copied().filter(is_held)
    }

    /// Goes to the next held card, or back if there is none.
    pub(super) fn review_next(&mut self) {
        let Some(Review { card, .. }) = self.review else { return };
        let later = self.held().skip_while(|id| *id != card).nth(1);
        let next = later.or(self.held().find(|id| *id != card));
        self.review = next.map(Review::new);
    }
}
