//! Questions and boxes for text, and what their keys do.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use prd_model::text::printable;
use prd_model::{CardId, Comment, Spec, Spot};
use prd_runner::{Action, Request, Since};
use ratatui_textarea::{TextArea, WrapMode};

use super::{App, Effect};
use crate::theme::PLAIN;

pub(crate) enum Popup {
    Help,
    Confirm(String, Effect),
    Type(Purpose, Box<TextArea<'static>>),
}

#[derive(Clone, PartialEq)]
pub(crate) enum Purpose {
    Add,
    Answer(CardId),
    /// It goes with any drafts.
    Comment(CardId),
    /// On these lines of the diff that starts there.
    Draft(CardId, Option<Spot>, Since),
    Filter,
}

impl Popup {
    pub fn typing(purpose: Purpose, text: &str) -> Popup {
        let mut area = TextArea::default();
        area.set_cursor_line_style(PLAIN);
        area.set_wrap_mode(if purpose == Purpose::Filter { WrapMode::None } else { WrapMode::WordOrGlyph });
        area.insert_str(text);
        Popup::Type(purpose, Box::new(area))
    }
}

impl App {
    /// Pasted text only ever goes into a box, so it cannot act as keys.
    pub fn paste(&mut self, text: &str) {
        let Some(Popup::Type(purpose, area)) = &mut self.popup else { return };
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        if *purpose == Purpose::Filter {
            area.insert_str(printable(&text.replace('\n', " ")));
            let filter = area.lines().concat();
            self.set_filter(filter);
        } else {
            area.insert_str(printable(&text));
        }
    }

    pub(super) fn popup_key(&mut self, popup: Popup, key: KeyEvent) -> Option<Effect> {
        let is_ctrl_j = key.code == KeyCode::Char('j') && key.modifiers == KeyModifiers::CONTROL;
        let breaks_line = is_ctrl_j || (key.code == KeyCode::Enter && !key.modifiers.is_empty());
        match (popup, key.code) {
            (Popup::Confirm(_, effect), KeyCode::Char('y')) => {
                self.review_next();
                return Some(effect);
            }
            (Popup::Type(Purpose::Filter, _), KeyCode::Esc) => self.set_filter(String::new()),
            (Popup::Type(purpose, mut area), _) if breaks_line && purpose != Purpose::Filter => {
                area.insert_newline();
                self.popup = Some(Popup::Type(purpose, area));
            }
            (Popup::Type(purpose, area), KeyCode::Enter) => {
                return self.submit(purpose, area.lines().join("\n").trim());
            }
            (Popup::Type(purpose, mut area), code) if code != KeyCode::Esc => {
                area.input(key);
                if purpose == Purpose::Filter {
                    self.set_filter(area.lines().concat());
                }
                self.popup = Some(Popup::Type(purpose, area));
            }
            _ => {}
        }
        None
    }

    fn submit(&mut self, purpose: Purpose, text: &str) -> Option<Effect> {
        let sheet = self.review.as_ref().and_then(|review| review.sheet.as_ref());
        let sends_drafts =
            matches!(purpose, Purpose::Comment(_)) && sheet.is_some_and(|sheet| !sheet.drafts.is_empty());
        if text.is_empty() && !sends_drafts {
            return None;
        }
        let act = |id, action, done: &str| Some(Effect::Send(Request::act(id, action), format!("{done} card {id}")));
        match purpose {
            Purpose::Add => {
                let (title, body) = text.split_once('\n').unwrap_or((text, ""));
                Some(Effect::Add(Spec { title: title.into(), body: body.into(), ..Spec::default() }))
            }
            Purpose::Answer(id) => act(id, Action::Answer(text.into()), "Answered"),
            Purpose::Comment(id) => {
                self.review_next();
                act(id, Action::Comment(Comment::plain(text)), "Commented on")
            }
            Purpose::Draft(id, None, _) => act(id, Action::Draft(Comment::plain(text)), "Kept a draft for"),
            Purpose::Draft(id, Some(spot), since) => Some(Effect::Draft(id, spot, since, text.into())),
            Purpose::Filter => None,
        }
    }
}
