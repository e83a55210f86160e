//! The summary, as a list in which each entry can be acted on.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Line;
use ratatui::widgets::Paragraph;

use crate::App;
use crate::page::{self, span, wrap};
use crate::theme::{ACCENT, BOLD, DIM, PLAIN, SELECTED};

pub fn draw(frame: &mut Frame, app: &mut App, area: Rect) {
    let Some(digest) = &app.digest else { return frame.render_widget(span("Loading…", DIM), area) };
    let entries = page::entries(digest);
    if entries.is_empty() {
        return frame.render_widget(span("Nothing needs you, and nothing has landed.", DIM), area);
    }
    app.entry = app.entry.min(entries.len() - 1);
    let height = usize::from(area.height);
    let first = app.entry.saturating_sub(height);
    let mut lines = Vec::new();
    let mut end_of_chosen = 0;
    for (place, entry) in entries.iter().enumerate().skip(first).take(2 * height) {
        if place == first || entries[place - 1].section() != entry.section() {
            lines.extend((place > first).then(Line::default));
            lines.push(page::section_heading(digest, entry));
        }
        let is_chosen = place == app.entry;
        let mut text = entry.line();
        if is_chosen {
            text.iter_mut().take(3).for_each(|part| part.style = part.style.patch(SELECTED));
        }
        let mark = span(if is_chosen { "▸" } else { " " }, ACCENT.patch(BOLD));
        let wrapped = wrap(&[mark], &[span("       ", PLAIN)], &text, area.width.into());
        lines.extend(wrapped.into_iter().take(if is_chosen { 8 } else { 2 }));
        end_of_chosen = if is_chosen { lines.len() } else { end_of_chosen };
    }
    frame.render_widget(Paragraph::new(lines).scroll((end_of_chosen.saturating_sub(height) as u16, 0)), area);
}
