//! Gathers what a pull request's checks and reviewers have said that the card has not heard yet.

use std::collections::BTreeSet;

use prd_agent::redact;
use prd_model::Feedback;
use prd_model::text::{head, headline, printable, tail};
use serde::Deserialize;

use super::api::Api;
use crate::halt::Result;

const LOG: usize = 8 << 10;
const COMMENT: usize = 8 << 10;
/// A fix round gets the logs of this many checks, and only the names of the rest.
const LOGS: usize = 4;

/// A check run, or a commit status under the aliases.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Check {
    #[serde(alias = "context")]
    pub name: String,
    #[serde(alias = "state")]
    conclusion: String,
    #[serde(alias = "targetUrl")]
    details_url: String,
}

#[derive(Deserialize)]
struct Review {
    id: u64,
    state: String,
    body: Option<String>,
}

#[derive(Deserialize)]
struct LineComment {
    id: u64,
    pull_request_review_id: Option<u64>,
    path: String,
    line: Option<u32>,
    original_line: Option<u32>,
    diff_hunk: String,
    body: String,
}

impl Check {
    pub fn has_failed(&self) -> bool {
        ["FAILURE", "ERROR", "TIMED_OUT"].contains(&self.conclusion.as_str())
    }
}

/// A check that fails again on another commit is news again.
pub(super) fn of_checks(api: &Api, failed: &[Check], commit: &str, heard: &BTreeSet<String>) -> Result<Vec<Feedback>> {
    let mut feedback = Vec::new();
    for check in failed {
        let key = format!("check {} {commit}", check.name);
        if heard.contains(&key) {
            continue;
        }
        let log = if feedback.len() < LOGS { api.log(&check.details_url)? } else { None };
        let text = log.map_or(format!("Its log is at {}", check.details_url), |log| failing_part(&log));
        feedback.push(Feedback {
            key,
            source: format!("the check {} failed", headline(&check.name, 100)),
            text: redact(&text),
        });
    }
    Ok(feedback)
}

/// Each line of a job's log starts with its time, and after the last error comes only the cleaning up.
fn failing_part(log: &str) -> String {
    let lines: Vec<&str> = log.lines().map(|line| line.split_once("Z ").map_or(line, |(_, text)| text)).collect();
    let end = lines.iter().rposition(|line| line.starts_with("##[error]")).map_or(lines.len(), |last| last + 1);
    printable(tail(&lines[..end].join("\n"), LOG)).to_string()
}

/// Only reviews count, and only those of people with write access. The words of an approval ask for nothing.
pub(super) fn of_reviews(api: &Api, heard: &BTreeSet<String>) -> Result<Vec<Feedback>> {
    let mut reviews: Vec<Review> = api.list("reviews")?;
    if reviews.is_empty() {
        return Ok(Vec::new());
    }
    let by_writers = api.reviews_by_writers()?;
    reviews
        .retain(|review| by_writers.contains(&review.id) && !["PENDING", "DISMISSED"].contains(&review.state.as_str()));
    let mut feedback = Vec::new();
    for review in reviews.iter().filter(|review| review.state != "APPROVED") {
        let body = head(review.body.as_deref().unwrap_or_default().trim(), COMMENT);
        if !body.is_empty() {
            feedback.push(Feedback {
                key: format!("review {}", review.id),
                source: "a reviewer commented".into(),
                text: body.into(),
            });
        }
    }
    for comment in api.list::<LineComment>("comments")? {
        if reviews.iter().any(|review| Some(review.id) == comment.pull_request_review_id) {
            let line = comment.line.or(comment.original_line).map_or(String::new(), |line| format!(":{line}"));
            feedback.push(Feedback {
                key: format!("comment {}", comment.id),
                source: format!("a reviewer commented on {}{line}", headline(&comment.path, 200)),
                text: format!("{}\n\n{}", tail(&comment.diff_hunk, 1000), head(&comment.body, COMMENT)),
            });
        }
    }
    feedback.retain(|feedback| !heard.contains(&feedback.key));
    Ok(feedback)
}
