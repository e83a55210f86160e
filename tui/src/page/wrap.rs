//! Wraps styled text behind a gutter, which ratatui's own wrapping would drop.

use ratatui::text::{Line, Span};

use super::{PLAIN, span};

/// `first` goes before the first line, and `later` before each of the others.
pub fn wrap(
    first: &[Span<'static>],
    later: &[Span<'static>],
    text: &[Span<'static>],
    width: usize,
) -> Vec<Line<'static>> {
    let room = |gutter: &[Span]| width.saturating_sub(gutter.iter().map(Span::width).sum()).max(2);
    if text.iter().map(Span::width).sum::<usize>() <= room(first) {
        return vec![Line::from_iter(first.iter().chain(text).cloned())];
    }
    let plain: String = text.iter().map(|part| &*part.content).collect();
    let indent = (plain.len() - plain.trim_start_matches(' ').len()).min(width / 4);
    let later = [later, &[span(" ".repeat(indent), PLAIN)]].concat();
    let mut lines = Vec::new();
    let mut start = 0;
    for piece in textwrap::wrap(&plain, room(first).min(room(&later))) {
        start += plain[start..].find(&*piece).unwrap_or(0);
        let gutter = if lines.is_empty() { first } else { &later };
        lines.push(Line::from_iter(gutter.iter().cloned().chain(slice(text, start, start + piece.len()))));
        start += piece.len();
    }
    lines
}

/// The same for a line of a page, whose first part is its gutter if it ends in a bar.
pub fn wrap_line(line: &Line<'static>, width: usize) -> Vec<Line<'static>> {
    match line.spans.split_first() {
        Some((gutter, text)) if gutter.content.ends_with("│ ") => {
            let later = span(format!("{:>1$}", "│ ", gutter.width()), gutter.style);
            wrap(std::slice::from_ref(gutter), &[later], text, width)
        }
        _ => wrap(&[], &[], &line.spans, width),
    }
}

/// The parts that hold these bytes of the whole text.
fn slice(text: &[Span<'static>], from: usize, to: usize) -> Vec<Span<'static>> {
    let mut parts = Vec::new();
    let mut start = 0;
    for part in text {
        let inner = from.saturating_sub(start)..to.saturating_sub(start).min(part.content.len());
        let content = part.content.get(inner).filter(|content| !content.is_empty());
        parts.extend(content.map(|content| Span::styled(content.to_owned(), part.style)));
        start += part.content.len();
    }
    parts
}

#[test]
fn a_wrapped_line_keeps_its_gutter() {
    let line = Line::from_iter([span("base │ ", PLAIN), span("one tw", PLAIN), span("o three", PLAIN.bold())]);
    let lines: Vec<String> = wrap_line(&line, 15).iter().map(ToString::to_string).collect();
    assert_eq!(lines, ["base │ one two", "     │ three"]);
}
