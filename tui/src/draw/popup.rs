//! Help, questions and text fields, drawn over the view.

use ratatui::Frame;
use ratatui::layout::{Constraint, Rect};
use ratatui::text::Line;
use ratatui::widgets::{Block, BorderType, Clear, Padding, Paragraph};
use tui_input::Input;

use crate::App;
use crate::app::{Popup, Purpose};
use crate::keys::{KEYS, MOVES};
use crate::page::{Page, fit, span};
use crate::theme::{ACCENT, BOLD, DIM, PLAIN};

pub fn draw(frame: &mut Frame, app: &App, area: Rect, footer: Rect) {
    let width = area.width.min(78);
    let wrapped = |text: &str| Page::of(&textwrap::fill(text, usize::from(width).saturating_sub(4).max(1))).0;
    let (title, keys, mut lines, input) = match &app.popup {
        None => return,
        Some(Popup::Type(Purpose::Filter, input)) => {
            frame.render_widget(Clear, footer);
            frame.render_widget(span(" /", ACCENT), footer);
            return field(frame, input, Rect { x: footer.x + 2, width: footer.width.saturating_sub(2), ..footer });
        }
        Some(Popup::Help) => ("Keys".into(), "any key closes", help(), None),
        Some(Popup::Confirm(question, _)) => {
            ("Are you sure?".into(), "y yes · any other key no", wrapped(question), None)
        }
        Some(Popup::Type(Purpose::Add, input)) => {
            ("New idea".into(), "enter adds · esc cancels", Vec::new(), Some(input))
        }
        Some(Popup::Type(Purpose::Answer(id), input)) => {
            let mut asked = wrapped(app.card(*id).map_or("", |card| &card.reason));
            asked.truncate(usize::from(area.height).saturating_sub(5));
            asked.push(Line::default());
            (format!("Answer card {id}"), "enter sends · esc cancels", asked, Some(input))
        }
    };
    lines.extend(input.map(|_| Line::default()));
    let area = area.centered(Constraint::Length(width), Constraint::Length(lines.len() as u16 + 2));
    let block = Block::bordered().border_type(BorderType::Rounded).border_style(ACCENT).padding(Padding::horizontal(1));
    let block = block
        .title(span(format!(" {title} "), BOLD))
        .title_bottom(Line::from(span(format!(" {keys} "), DIM)).right_aligned());
    let inner = block.inner(area);
    frame.render_widget(Clear, area);
    frame.render_widget(Paragraph::new(lines).block(block), area);
    if let Some((input, row)) = input.zip(inner.rows().next_back()) {
        field(frame, input, row);
    }
}

fn field(frame: &mut Frame, input: &Input, area: Rect) {
    let scroll = input.visual_scroll(usize::from(area.width).saturating_sub(1));
    frame.render_widget(Paragraph::new(span(input.value(), PLAIN)).scroll((0, scroll as u16)), area);
    frame.set_cursor_position((area.x + input.visual_cursor().saturating_sub(scroll) as u16, area.y));
}

fn help() -> Vec<Line<'static>> {
    let keys = KEYS.iter().map(|(key, _, _, help)| (key.to_string(), *help));
    let all: Vec<(String, &str)> = MOVES.iter().map(|(key, help)| (key.to_string(), *help)).chain(keys).collect();
    let (left, right) = all.split_at(all.len().div_ceil(2));
    let entry =
        |(key, help): &(String, &str), width| [span(fit(key, width), ACCENT.patch(BOLD)), span(fit(help, 30), PLAIN)];
    let row = |at: usize| {
        entry(&left[at], 9).into_iter().chain(right.get(at).into_iter().flat_map(|b| entry(b, 3))).collect()
    };
    let mut lines: Vec<Line> = (0..left.len()).map(row).collect();
    lines.extend([Line::default(), Line::from(span("» marks the cards that hold up the selected one.", DIM))]);
    lines
}
