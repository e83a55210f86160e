//! The lanes: one column on a narrow screen, two or four on a wide one.

use prd_model::Status;
use prd_model::text::{dollars, duration, headline};
use prd_runner::CardView;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::text::Line;
use ratatui::widgets::Paragraph;

use crate::App;
use crate::page::{BY_URGENCY, LANES, fit, span};
use crate::theme::{self, BOLD, DIM, PLAIN, SELECTED, WARN};

/// In a narrow column a card's reason wraps over at most this many lines.
const REASON_LINES: usize = 2;

pub fn draw(frame: &mut Frame, app: &App, area: Rect, now: u64) {
    if app.lanes.iter().all(Vec::is_empty) {
        let text = if app.filter.is_empty() {
            "No cards yet. Press a to add an idea."
        } else {
            "No card matches the filter. Press esc to clear it."
        };
        return frame
            .render_widget(Line::from(span(text, DIM)).centered(), area.centered_vertically(Constraint::Length(1)));
    }
    let count = match area.width {
        ..110 => 1,
        110..150 => 2,
        _ => 4,
    };
    let columns = Layout::horizontal(vec![Constraint::Fill(1); count]).split(area);
    for (index, area) in columns.iter().enumerate() {
        let area = area.inner(Margin::new(1, 0));
        let per = LANES.len() / count;
        frame.render_widget(Paragraph::new(column(app, index * per..(index + 1) * per, area, count > 1, now)), area);
    }
}

fn column(app: &App, lanes: std::ops::Range<usize>, area: Rect, roomy: bool, now: u64) -> Vec<Line<'static>> {
    let width = usize::from(area.width);
    let height = usize::from(area.height);
    // A single column has no rows to spare for empty lanes.
    let lanes: Vec<usize> = lanes.filter(|lane| roomy || !app.lanes[*lane].is_empty()).collect();
    // Each lane in turn gets one more card while there is room, starting from the selected one if it has that.
    let mut shown: Vec<std::collections::VecDeque<Vec<Line>>> = vec![Default::default(); LANES.len()];
    let mut ranges: Vec<_> =
        (0..LANES.len()).map(|lane| if lane == app.cursor.0 { app.cursor.1..app.cursor.1 } else { 0..0 }).collect();
    let mut room = height.saturating_sub(lanes.len() * (1 + usize::from(roomy)));
    let mut turns: Vec<usize> =
        [app.cursor.0].into_iter().chain(BY_URGENCY).filter(|lane| lanes.contains(lane)).collect();
    while !turns.is_empty() {
        turns.retain(|&lane| {
            let cards = &app.lanes[lane];
            let range = &mut ranges[lane];
            let backwards = range.start > 0 && (range.end == cards.len() || range.len() % 2 == 1);
            let place = if backwards { range.start - 1 } else { range.end };
            let Some(&index) = cards.get(place) else { return false };
            let lines = card(app, &app.cards[index], (lane, place) == app.cursor, width, roomy, now);
            let Some(left) = room.checked_sub(lines.len()) else { return false };
            room = left;
            *range = range.start.min(place)..range.end.max(place + 1);
            if backwards {
                shown[lane].push_front(lines)
            } else {
                shown[lane].push_back(lines)
            }
            true
        });
    }
    let mut lines = Vec::new();
    for lane in lanes {
        let (name, status) = LANES[lane];
        let total = app.lanes[lane].len();
        let hidden = total - ranges[lane].len();
        let more = if hidden > 0 { format!("({hidden} not shown) ") } else { String::new() };
        let style = if total == 0 { DIM } else { theme::status(status).1.patch(BOLD) };
        let title = format!("{name} {total} {more}");
        lines.extend(roomy.then(Line::default));
        lines.push(Line::from_iter([span(&title, style), span("─".repeat(width.saturating_sub(title.len())), DIM)]));
        lines.extend(std::mem::take(&mut shown[lane]).into_iter().flatten());
    }
    lines
}

fn card(app: &App, card: &CardView, selected: bool, width: usize, roomy: bool, now: u64) -> Vec<Line<'static>> {
    let holds = app.selected().is_some_and(|chosen| chosen.blockers.iter().any(|blocker| blocker.id == card.id));
    let (symbol, _, colour) = theme::standing(card);
    let (mark, style) = match (selected, holds) {
        (true, _) => ("▸", SELECTED),
        (_, true) => ("»", WARN.patch(BOLD).underlined()),
        _ => (" ", PLAIN),
    };
    let urgency = if card.priority == 2 || card.status == Status::Done {
        String::new()
    } else {
        format!("[P{}] ", card.priority)
    };
    let name = format!("{} {urgency}{}", card.id, card.title);
    let cost = card.cost.map_or(String::new(), |cost| format!(" · {}", dollars(Some(cost))));
    let reason = match card.status {
        Status::Running | Status::Landing if app.run.is_some() && card.need.is_none() => {
            format!("{} · {}{cost}", card.reason, duration(now.saturating_sub(card.since)))
        }
        Status::Done => cost.trim_start_matches(" · ").to_owned(),
        _ => headline(&card.reason, 300),
    };
    let start = [span(mark, style.not_underlined()), span(format!("{symbol} "), if selected { style } else { colour })];
    let width = width.saturating_sub(3);
    let below = |text: &str| Line::from(span(format!("     {}", fit(text, width.saturating_sub(2))), DIM));
    let mut lines = Vec::new();
    let share = width * 9 / 20;
    let fits_beside = !roomy && !reason.is_empty() && span(&reason, PLAIN).width() + share + 2 <= width;
    if !fits_beside {
        lines.push(Line::from_iter(start.into_iter().chain([span(fit(&name, width), style)])));
        let wrapped = textwrap::wrap(&reason, width.saturating_sub(2).max(1));
        let rest = wrapped.get(REASON_LINES - 1..).map(|rest| rest.join(" "));
        let wrapped = wrapped.iter().take(REASON_LINES - 1).map(|line| line.to_string()).chain(rest);
        lines.extend(wrapped.filter(|line| !line.is_empty()).map(|line| below(&line)));
    } else {
        let reason =
            span(format!("  {}", fit(&reason, width.saturating_sub(share + 2))), if selected { style } else { DIM });
        lines.push(Line::from_iter(start.into_iter().chain([span(fit(&name, share), style), reason])));
    }
    lines.extend((!card.action.is_empty()).then(|| below(&format!("› {}", card.action))));
    lines
}
