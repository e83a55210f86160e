//! The conflict matrix: each card against the target and each other card. A cell opens into its report.

use std::collections::HashMap;

use prd_model::{CardId, Conflict, ConflictKind};
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::Line;
use ratatui::widgets::Paragraph;

use crate::page::{self, Page, fit, span};
use crate::theme::{BAD, BOLD, DIM, PLAIN, SELECTED, WARN};
use crate::{App, Want};

const CELL: usize = 7;

pub fn draw(frame: &mut Frame, app: &mut App, area: Rect) {
    let Some(report) = &app.report else { return frame.render_widget(span("Comparing…", DIM), area) };
    let cards = &report.cards;
    let nothing = Page::default();
    let whole = app.page.as_ref().filter(|(want, _)| *want == Want::Report).map_or(&nothing, |(_, page)| page);
    if cards.is_empty() {
        return super::scrolled(frame, whole, &mut 0, false, area);
    }
    app.cell = (app.cell.0.min(cards.len() - 1), app.cell.1.min(cards.len()));
    let pair = |row: usize, column: usize| {
        let a = cards[row];
        let b = column.checked_sub(1).map(|column| cards[column]);
        (b.map_or(a, |b| a.min(b)), b.map(|b| a.max(b)))
    };
    let mut cells = HashMap::<(CardId, Option<CardId>), Vec<&Conflict>>::new();
    report
        .conflicts
        .iter()
        .for_each(|found| cells.entry((found.cards[0], found.cards.get(1).copied())).or_default().push(found));
    let chosen = cells
        .get(&pair(app.cell.0, app.cell.1))
        .map(|found| page::conflicts(&found.iter().map(|c| (*c).clone()).collect::<Vec<_>>()));
    let chosen = chosen.unwrap_or_else(|| match pair(app.cell.0, app.cell.1) {
        (card, None) => Page::of(&format!("Card {card} merges cleanly with the target.")),
        (card, Some(other)) if card == other => Page::default(),
        (card, Some(other)) => Page::of(&format!("Cards {card} and {other} merge cleanly.")),
    });
    if app.zoomed {
        return super::scrolled(frame, &chosen, &mut app.scroll, false, area);
    }

    let name = (usize::from(area.width) / 3).min(40);
    let rows = (usize::from(area.height) / 2).max(1);
    let columns = (usize::from(area.width).saturating_sub(name + 2) / CELL).max(1);
    let window = |at: usize, size: usize, all: usize| (at + 1).saturating_sub(size)..all.min((at + 1).max(size));
    let rows = window(app.cell.0, rows, cards.len());
    let columns = window(app.cell.1, columns, cards.len() + 1);
    let target = app.run.as_ref().map_or("target", |run| &run.target);
    let head = |column: usize| {
        column.checked_sub(1).map_or(format!("{:^CELL$}", fit(target, CELL - 1).trim_end()), |column| {
            format!("{:^CELL$}", cards[column])
        })
    };
    let mut lines = vec![Line::from(span(fit("", name + 2) + &columns.clone().map(head).collect::<String>(), BOLD))];
    for row in rows {
        let cell = |column: usize| {
            let worst = cells.get(&pair(row, column)).and_then(|found| found.iter().map(|c| c.kind).min());
            let (text, style) = match worst {
                _ if column == row + 1 => ("", PLAIN),
                Some(ConflictKind::Symbol) => ("~", WARN.patch(BOLD)),
                Some(_) => ("×", BAD.patch(BOLD)),
                None => ("·", DIM),
            };
            if (row, column) == app.cell {
                span(format!("  [{text:1}]  "), SELECTED)
            } else {
                span(format!("{text:^CELL$}"), style)
            }
        };
        let title = format!("{} {}", cards[row], app.card(cards[row]).map_or("", |card| &card.title));
        lines.push(Line::from_iter(
            [span(fit(&title, name) + "  ", PLAIN)].into_iter().chain(columns.clone().map(cell)),
        ));
    }
    lines.extend([Line::default(), Line::from(span("× conflict   ~ symbol warning   · merges cleanly", DIM))]);
    lines.extend(whole.0.last().cloned());
    let [above, below] =
        Layout::vertical([Constraint::Length(lines.len() as u16 + 1), Constraint::Fill(1)]).areas(area);
    frame.render_widget(Paragraph::new(lines), above);
    super::scrolled(frame, &chosen, &mut 0, false, below);
}
