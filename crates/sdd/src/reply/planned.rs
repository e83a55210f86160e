//! A planner's reply.

use prd_model::text::tail;

use super::{Reply, Unusable};

/// The Markdown before the object, or else the object's `plan`. Whatever else the planner says goes before the tasks.
pub fn plan(message: &str) -> Result<String, Unusable> {
    let has_tasks = |text: &str| !crate::plan::parse(text, &[], "/".as_ref()).files.is_empty();
    let (plan, remarks) = match Reply::going_on(message).and_then(|reply| Ok((reply.done()?, reply))) {
        Ok((done, reply)) => match reply.fields["plan"].as_str().filter(|plan| !plan.trim().is_empty()) {
            Some(plan) => (plan.to_owned(), [remark(reply.prose()), done.concerns]),
            None => (unwrapped(&reply.prose()), [None, done.concerns]),
        },
        // A plan that is plainly one is not thrown away for the lack of its closing object.
        Err(Unusable::Malformed(_)) if message.contains("\n#") && has_tasks(&unwrapped(message)) => {
            (unwrapped(message), [None, None])
        }
        Err(unusable) => return Err(unusable),
    };
    if plan.is_empty() {
        return Err(Unusable::Malformed("the plan is missing".into()));
    }
    let remarks: Vec<String> = remarks.into_iter().flatten().collect();
    Ok(crate::revision::with_remarks(&plan, &remarks.join("\n")))
}

/// A `command` agent's stdout may hold a long log before its reply.
fn remark(prose: String) -> Option<String> {
    Some(tail(&prose, 2000).to_owned()).filter(|prose| !prose.is_empty())
}

/// Models often put a whole document between fences.
fn unwrapped(text: &str) -> String {
    let opens = |line: &str| line.starts_with("```") && ["markdown", "md"].contains(&line.trim().trim_matches('`'));
    let lines: Vec<&str> = text.trim().lines().collect();
    let heading = lines.iter().position(|line| line.starts_with('#')).unwrap_or(0);
    let start = lines[..heading].iter().position(|line| opens(line));
    let end = lines.iter().rposition(|line| line.starts_with("```")).filter(|end| *end > heading);
    let is_kept = |place: &usize| start.is_none() || (Some(*place) != start && Some(*place) != end);
    (0..lines.len()).filter(is_kept).map(|place| lines[place]).collect::<Vec<_>>().join("\n")
}
