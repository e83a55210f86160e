//! The review screen: the brief, the files and the diff in one scroll, with the files beside it on a wide screen.

use std::sync::atomic::Ordering::Relaxed;

use prd_model::Comment;
use prd_model::text::count;
use prd_runner::Since;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, Paragraph};

use crate::App;
use crate::app::{Place, Review, Sheet};
use crate::diff::{File, Kind};
use crate::page::{fit, span, wrap};
use crate::theme::{ACCENT, BAD, BOLD, DIM, GOOD, PLAIN, SELECTED, WARN};

const WIDE: u16 = 120;
const FILES: u16 = 34;

pub fn header(frame: &mut Frame, app: &App, review: &Review, area: Rect) {
    let mut facts = Vec::new();
    if let Some(sheet) = &review.sheet {
        let file = current_file(sheet, review.cursor).filter(|_| area.width < WIDE);
        facts.extend(file.map(|file| ending(&sheet.diff.files[file].path, usize::from(area.width) / 3)));
        facts.extend((!sheet.drafts.is_empty()).then(|| count(sheet.drafts.len(), "draft")));
        let scope = if sheet.since == Since::Review { "since your review" } else { "whole change" };
        facts.extend(sheet.was_reviewed.then(|| scope.to_owned()));
    }
    facts.push(format!("{} held", app.held().count()));
    let facts = span(format!(" {} ", facts.join(" · ")), PLAIN);
    let title = format!(" {} {}", review.card, app.card(review.card).map_or("", |card| &card.title));
    let title = fit(&title, usize::from(area.width).saturating_sub(facts.width() + 8));
    frame.render_widget(Line::from_iter([span(" Review ", SELECTED.patch(BOLD)), span(title, BOLD), facts]), area);
}

pub fn draw(frame: &mut Frame, review: &mut Review, area: Rect) {
    let Some(sheet) = &review.sheet else { return frame.render_widget(span(" Loading…", DIM), area) };
    let beside = if area.width >= WIDE { FILES } else { 0 };
    let [files, main] = Layout::horizontal([Constraint::Length(beside), Constraint::Fill(1)]).areas(area);
    let height = usize::from(main.height);
    let lines = |row: usize| row_lines(review, sheet, row, main.width.into());

    let mut top = review.cursor;
    let mut used = lines(top).len();
    while top > review.top {
        used += lines(top - 1).len();
        if used > height {
            break;
        }
        top -= 1;
    }
    let shown: Vec<Line> = (top..sheet.len()).flat_map(lines).take(height).collect();
    frame.render_widget(Paragraph::new(shown), main);
    sheet.diff.focus.store(top.saturating_sub(sheet.offset()), Relaxed);
    draw_files(frame, sheet, review.cursor, files);
    review.top = top;
}

fn current_file(sheet: &Sheet, cursor: usize) -> Option<usize> {
    match sheet.place(cursor) {
        Place::Brief(_) => None,
        Place::Listed(file) => Some(file),
        Place::Diff(row) => sheet.diff.rows.get(row).map(|row| row.file),
    }
}

fn draw_files(frame: &mut Frame, sheet: &Sheet, cursor: usize, area: Rect) {
    let current = current_file(sheet, cursor);
    let first = current.unwrap_or(0).saturating_sub(usize::from(area.height) / 2);
    let line = |(place, file): (usize, &File)| {
        let counts = counts(file);
        let room = usize::from(area.width).saturating_sub(counts.iter().map(Span::width).sum::<usize>() + 3);
        let name = span(
            format!(" {}", fit(&ending(&file.path, room), room)),
            if current == Some(place) { SELECTED } else { PLAIN },
        );
        Line::from_iter([name].into_iter().chain(counts))
    };
    let lines: Vec<Line> = sheet.diff.files.iter().enumerate().skip(first).take(area.height.into()).map(line).collect();
    frame.render_widget(Paragraph::new(lines).block(Block::new().borders(Borders::RIGHT).border_style(DIM)), area);
}

/// The end of a path says the most.
fn ending(path: &str, width: usize) -> String {
    match path.chars().count().checked_sub(width) {
        Some(surplus @ 1..) => format!("…{}", path.chars().skip(surplus + 1).collect::<String>()),
        _ => path.to_owned(),
    }
}

fn counts(file: &File) -> [Span<'static>; 2] {
    let count = |sign: char, lines: usize| if lines > 0 { format!(" {sign}{lines}") } else { String::new() };
    [span(count('+', file.added), GOOD), span(count('-', file.removed), BAD)]
}

fn title(file: &File, style: ratatui::style::Style) -> Vec<Span<'static>> {
    let remark = if file.remark.is_empty() { String::new() } else { format!(" ({})", file.remark) };
    [span(&file.path, style), span(remark, DIM)].into_iter().chain(counts(file)).collect()
}

/// One row as the lines that it takes on the screen, with the drafts under it.
fn row_lines(review: &Review, sheet: &Sheet, row: usize, width: usize) -> Vec<Line<'static>> {
    let is_selected = review.selection().contains(&row);
    let mark = span(if is_selected { "▸" } else { " " }, ACCENT.patch(BOLD));
    let under = [span(" ", PLAIN)];
    let at = match sheet.place(row) {
        Place::Brief(line) => return wrap(&[mark], &under, &sheet.brief.0[line].spans, width),
        Place::Listed(file) => {
            return wrap(&[mark, span("  ", PLAIN)], &under, &title(&sheet.diff.files[file], PLAIN), width);
        }
        Place::Diff(at) => at,
    };
    let Some(row) = sheet.diff.rows.get(at) else { return Vec::new() };
    let (sign, colour) = match row.kind {
        Kind::File => {
            let mut heading = Line::from_iter(
                [mark, span("━━ ", ACCENT)].into_iter().chain(title(&sheet.diff.files[row.file], BOLD)),
            );
            heading.push_span(span(format!(" {}", "━".repeat(width.saturating_sub(heading.width() + 2))), ACCENT));
            return vec![Line::default(), heading];
        }
        Kind::Hunk => return vec![Line::from_iter([mark, span(format!("    ⋯ {}", row.text), ACCENT)])],
        Kind::Added => ("+", GOOD.patch(BOLD)),
        Kind::Removed => ("-", BAD.patch(BOLD)),
        Kind::Kept => (" ", DIM),
    };
    let number = span(format!("{:>5} {sign}", row.number), if is_selected { colour.patch(SELECTED) } else { colour });
    let bar = span(if row.kind == Kind::Kept { "│" } else { "┃" }, colour);
    let unpainted = || vec![span(&row.text, if row.kind == Kind::Removed { BAD } else { PLAIN })];
    let text = row.painted.get().cloned().unwrap_or_else(unpainted);
    let mut lines = wrap(&[mark, number, bar.clone()], &[span(" ".repeat(8), PLAIN), bar], &text, width);
    lines.extend(sheet.drafts_at(at).flat_map(|draft| draft_lines(draft, width)));
    lines
}

fn draft_lines(draft: &Comment, width: usize) -> Vec<Line<'static>> {
    let gutter = [span("        ▐ ", WARN)];
    let range = draft.at.as_ref().filter(|spot| spot.first < spot.last);
    let text =
        range.map_or(draft.text.clone(), |spot| format!("Lines {} to {}: {}", spot.first, spot.last, draft.text));
    text.lines().take(12).flat_map(|line| wrap(&gutter, &gutter, &[span(line, WARN.patch(BOLD))], width)).collect()
}
