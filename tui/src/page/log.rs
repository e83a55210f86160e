//! A card's log, with passing tests folded away and replies as text.

use prd_model::text::count;
use serde_json::{Map, Value};

use super::{ACCENT, BAD, BOLD, DIM, GOOD, PLAIN, Page, span};

pub fn log(text: &str) -> Page {
    let mut page = Page::default();
    let lines: Vec<&str> = text.lines().collect();
    for run in lines.chunk_by(|a, b| is_passing_test(a) && is_passing_test(b)) {
        let line = run[0];
        if run.len() > 1 {
            page.text(2, &format!("[{}]", count(run.len(), "passing test")), DIM);
        } else if let Ok(fields) = serde_json::from_str::<Map<String, Value>>(line) {
            add_fields(&mut page, 0, &fields);
        } else {
            page.line([span(line, style(line))]);
        }
    }
    page
}

fn style(line: &str) -> ratatui::style::Style {
    match line.strip_prefix("── ") {
        Some(heading) if heading.ends_with(": passed") => GOOD,
        Some(heading) if heading.ends_with(": failed") => BAD.patch(BOLD),
        Some(_) => ACCENT.patch(BOLD),
        None if line.starts_with("  ") => DIM,
        None => PLAIN,
    }
}

/// As the common test runners print one.
fn is_passing_test(line: &str) -> bool {
    let line = line.trim();
    line.ends_with("... ok")
        || line.contains(" PASSED")
        || ["✓ ", "✔ ", "ok ", "PASS ", "--- PASS"].iter().any(|start| line.starts_with(start))
}

fn add_fields(page: &mut Page, indent: usize, fields: &Map<String, Value>) {
    for (name, value) in fields {
        for item in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
            let text = match item {
                Value::Null => continue,
                Value::Object(_) => String::new(),
                Value::String(text) => text.clone(),
                other => other.to_string(),
            };
            let (first, rest) = text.split_once('\n').unwrap_or((&text, ""));
            page.line([span(format!("{:indent$}{name}: ", ""), BOLD), span(first, PLAIN)]).text(
                indent + 2,
                rest,
                PLAIN,
            );
            item.as_object().into_iter().for_each(|inner| add_fields(page, indent + 2, inner));
        }
    }
}

#[test]
fn passing_tests_fold_and_a_reply_reads_as_text() {
    let page = log("test a ... ok\ntest b ... ok\ntest c ... FAILED\n{\"plan\": \"# A\\nB\"}");
    let lines: Vec<String> = page.0.iter().map(ToString::to_string).collect();
    assert_eq!(lines, ["  [2 passing tests]", "test c ... FAILED", "plan: # A", "  B"]);
}
