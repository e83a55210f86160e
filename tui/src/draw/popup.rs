//! Help, questions and boxes for text, drawn over the view.

use prd_model::text::count;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::Line;
use ratatui::widgets::{Block, BorderType, Clear, Padding, Paragraph};

use crate::App;
use crate::app::{Popup, Purpose};
use crate::keys::{KEYS, MOVES, REVIEW_KEYS};
use crate::page::{Page, fit, span};
use crate::theme::{ACCENT, BOLD, DIM, PLAIN};

/// The rows of a box for text.
const BOX: u16 = 6;

pub fn draw(frame: &mut Frame, app: &App, area: Rect, footer: Rect) {
    let width = area.width.min(78);
    let wrapped = |text: &str| Page::of(&textwrap::fill(text, usize::from(width).saturating_sub(4).max(1))).0;
    let (title, keys, lines, input) = match &app.popup {
        None => return,
        Some(Popup::Type(Purpose::Filter, input)) => {
            let [slash, field] = Layout::horizontal([Constraint::Length(2), Constraint::Fill(1)]).areas(footer);
            frame.render_widget(Clear, footer);
            frame.render_widget(span(" /", ACCENT), slash);
            return frame.render_widget(&**input, field);
        }
        Some(Popup::Help) => ("Keys".into(), "any key closes".into(), help(app), None),
        Some(Popup::Confirm(question, _)) => {
            ("Are you sure?".into(), "y yes · any other key no".into(), wrapped(question), None)
        }
        Some(Popup::Type(purpose, input)) => {
            let (title, verb, above) = wording(app, purpose);
            let mut lines = wrapped(&above);
            lines.truncate(usize::from(area.height.saturating_sub(BOX + 3)));
            lines.extend((!lines.is_empty()).then(Line::default));
            (title, format!("enter {verb} · ctrl-j new line · esc cancels"), lines, Some(input))
        }
    };
    let height = lines.len() as u16;
    let area = area.centered(Constraint::Length(width), Constraint::Length(height + input.map_or(0, |_| BOX) + 2));
    let block = Block::bordered().border_type(BorderType::Rounded).border_style(ACCENT).padding(Padding::horizontal(1));
    let block = block
        .title(span(format!(" {title} "), BOLD))
        .title_bottom(Line::from(span(format!(" {keys} "), DIM)).right_aligned());
    let [_, field] = Layout::vertical([Constraint::Length(height), Constraint::Fill(1)]).areas(block.inner(area));
    frame.render_widget(Clear, area);
    frame.render_widget(Paragraph::new(lines).block(block), area);
    if let Some(input) = input.filter(|_| !field.is_empty()) {
        frame.render_widget(&**input, field);
    }
}

/// A box's title, what enter does, and the text above it.
fn wording(app: &App, purpose: &Purpose) -> (String, &'static str, String) {
    match purpose {
        Purpose::Answer(id) => {
            (format!("Answer card {id}"), "sends", app.card(*id).map(|card| card.reason.clone()).unwrap_or_default())
        }
        Purpose::Comment(id) => {
            let drafts = app
                .review
                .iter()
                .flat_map(|review| &review.sheet)
                .map(|sheet| sheet.drafts.len())
                .find(|drafts| *drafts > 0);
            let above =
                drafts.map(|drafts| format!("This sends {}. Add a last word if you like.", count(drafts, "draft")));
            (format!("Comment on card {id}"), "sends", above.unwrap_or_default())
        }
        Purpose::Draft(_, Some(spot), _) => (format!("Comment on {spot}"), "keeps it", String::new()),
        Purpose::Draft(id, None, _) => (format!("Comment on all of card {id}"), "keeps it", String::new()),
        Purpose::Add | Purpose::Filter => ("New idea: a title, and then any more".into(), "adds", String::new()),
    }
}

fn help(app: &App) -> Vec<Line<'static>> {
    if app.review.is_some() {
        return columns(REVIEW_KEYS.iter().map(|(key, _, help)| (key.to_string(), *help)).collect());
    }
    let keys = KEYS.iter().map(|(key, _, _, help)| (key.to_string(), *help));
    let mut lines = columns(MOVES.iter().map(|(key, help)| (key.to_string(), *help)).chain(keys).collect());
    lines.extend([Line::default(), Line::from(span("» marks the cards that hold up the selected one.", DIM))]);
    lines
}

fn columns(keys: Vec<(String, &str)>) -> Vec<Line<'static>> {
    let (left, right) = keys.split_at(keys.len().div_ceil(2));
    let entry =
        |(key, help): &(String, &str), width| [span(fit(key, width), ACCENT.patch(BOLD)), span(fit(help, 30), PLAIN)];
    let row = |at: usize| {
        entry(&left[at], 9).into_iter().chain(right.get(at).into_iter().flat_map(|key| entry(key, 4))).collect()
    };
    (0..left.len()).map(row).collect()
}
