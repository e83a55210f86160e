//! Styles and symbols. Only the terminal's own palette and background are used, so light and dark themes both
//! work, and whatever colour says, a symbol or a word says too.

use prd_model::{Need, Status, Verdict};
use prd_runner::CardView;
use ratatui::style::Style;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dim();
pub const SELECTED: Style = Style::new().reversed();
pub const ACCENT: Style = Style::new().cyan();
pub const GOOD: Style = Style::new().green();
pub const BAD: Style = Style::new().red();
pub const WARN: Style = Style::new().magenta();

pub fn status(status: Status) -> (&'static str, Style) {
    match status {
        Status::Idea => ("·", PLAIN),
        Status::Ready => ("○", GOOD),
        Status::Waiting => ("…", Style::new().blue()),
        Status::Conflict => ("≈", WARN),
        Status::Running => ("●", ACCENT),
        Status::Landing => ("↓", ACCENT),
        Status::Review => ("◆", BAD),
        Status::Blocked => ("!", BAD),
        Status::Done => ("✓", GOOD),
        Status::Dropped => ("-", DIM),
    }
}

/// A card's symbol, word and colour, which tell a question from other trouble.
pub fn standing(card: &CardView) -> (&'static str, String, Style) {
    let (symbol, style) = status(card.status);
    match card.need {
        Some(Need::Answer) => ("?", "question".into(), style),
        Some(Need::PlanApproval) => ("◆", "plan to approve".into(), style),
        _ => (symbol, card.status.to_string(), style),
    }
}

pub fn verdict(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Passed => GOOD,
        Verdict::Failed => BAD,
        Verdict::Warned | Verdict::NotProven => WARN,
    }
}
