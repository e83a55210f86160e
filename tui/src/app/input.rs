//! What keys do on the board: moving about, and giving commands.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};

use super::{App, Effect, Popup, Review, TABS, Tab, VIEWS, View, Want};
use crate::keys::{Command, KEYS};
use crate::page::LANES;

impl App {
    pub(crate) fn event(&mut self, event: Event) -> Option<Effect> {
        match event {
            Event::Key(key) if key.is_press() => return self.key(key),
            Event::Paste(text) => self.paste(&text),
            _ => {}
        }
        None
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
            code if self.review.is_some() => return self.review_key(code),
            KeyCode::Char(digit @ '1'..='5') => {
                self.view = VIEWS[digit as usize - '1' as usize];
                self.zoomed = false;
                self.scroll = 0;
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
            KeyCode::Enter if self.view == View::Summary => self.open_entry(),
            KeyCode::Enter => {
                self.zoomed = !self.zoomed && matches!(self.want(), Want::Detail(..) | Want::Report);
                self.scroll = 0;
            }
            KeyCode::Esc if self.zoomed => {
                self.zoomed = false;
                self.scroll = 0;
            }
            KeyCode::Esc if self.view != View::Board => {
                self.view = View::Board;
                self.scroll = 0;
            }
            KeyCode::Esc => self.set_filter(String::new()),
            KeyCode::Char(pressed) => return self.command(KEYS.iter().find(|(key, ..)| *key == pressed)?.1),
            _ => {}
        }
        None
    }

    /// A card with work to look at opens in the review screen, and any other on the board.
    fn open_entry(&mut self) {
        let Some(card) = self.chosen() else { return };
        let id = card.id;
        if Command::Review.suits(Some(card)) {
            self.review = Some(Review::new(id));
        } else {
            self.filter.clear();
            self.arrange(Some(id));
            self.view = View::Board;
            self.zoomed = true;
        }
    }

    fn step(&mut self, by: isize) {
        if self.view == View::Summary {
            self.entry = self.entry.saturating_add_signed(by);
        } else if self.view == View::Conflicts && !self.zoomed {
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
        self.tab = TABS[(self.tab as isize + by).rem_euclid(TABS.len() as isize) as usize];
        self.scroll = 0;
    }

    pub(super) fn set_filter(&mut self, filter: String) {
        self.filter = filter;
        self.arrange(self.selected().map(|card| card.id));
    }
}
