//! The checks that `prd` itself makes on a commit. A failure cannot be overruled; a warning goes to the reviewer.

use std::collections::HashSet;

use prd_agent::{Change, find_secrets};
use prd_model::config::OnFailure;
use prd_model::step::Check;
use prd_model::text::some;
use prd_model::{GateName, GateResult, Patch, Tested, Verdict};

use crate::halt::Result;
use crate::{Site, StepContext, Tester, furnish};

/// An included file that is larger than this holds data, not settings.
const SETTINGS: u64 = 256 << 10;

pub(crate) fn test_command(site: &Site, is_task: bool) -> Option<&str> {
    site.config.quick_test.as_deref().filter(|_| is_task).or(site.config.test.as_deref())
}

pub(crate) fn check(context: StepContext, check: &Check) -> Result<Vec<GateResult>> {
    let site = context.site;
    let changed = site.repo.objects().changed_paths(&check.card.from, &check.card.to)?;
    if changed.is_empty() && !check.may_be_empty {
        return Ok(vec![GateResult::new(
            GateName::Changes,
            Verdict::Failed,
            "The card has changed no file, so the requirement is not built.",
        )]);
    }
    let leaks = leaks(site, &check.card, &changed)?;
    if !leaks.is_empty() {
        return Ok(leaks);
    }
    let mut tester = Tester::new(context);
    let mut results = Vec::new();
    for place in &check.rules {
        results.extend(rule(site, &mut tester, check, *place, &changed)?);
    }
    let command = test_command(site, check.is_task);
    let base = Some(&check.card.from).filter(|_| !check.mends_footing);
    let (verdict, evidence) = match (tester.test(command, &check.card.to, base)?, command) {
        (Tested::Failed(output), _) => (Verdict::Failed, output),
        (_, None) => (Verdict::NotProven, "The project has no test command, so nothing was run.".into()),
        (Tested::Flaked(output), _) => {
            (Verdict::Warned, format!("The tests are flaky: they passed only when run again. {output}"))
        }
        (Tested::Passed, Some(command)) => (Verdict::Passed, command.into()),
    };
    results.push(GateResult::new(GateName::Tests, verdict, evidence));
    Ok(results)
}

fn rule(
    site: &Site,
    tester: &mut Tester,
    check: &Check,
    place: usize,
    changed: &[String],
) -> Result<Option<GateResult>> {
    let Some(rule) = site.config.rules.get(place).filter(|rule| rule.check.is_some() || !rule.protect.is_empty())
    else {
        return Ok(None);
    };
    let protected: Vec<&String> =
        changed.iter().filter(|path| rule.protect.iter().any(|pattern| pattern.covers(path))).collect();
    let failure = match &rule.check {
        _ if !protected.is_empty() => Some(format!("The card may not change {}. Undo that.", some(protected, 10))),
        Some(command) => tester.attempt_keeping(Some(command), &check.card.to, changed)?.failure(),
        None => None,
    };
    let verdict = match (&failure, rule.on_failure) {
        (None, _) => Verdict::Passed,
        (Some(_), OnFailure::Block) => Verdict::Failed,
        (Some(_), OnFailure::Warn) => Verdict::Warned,
    };
    Ok(Some(GateResult::new(
        GateName::Rule(site.config.rule_name(place)),
        verdict,
        failure.or(rule.check.clone()).unwrap_or_default(),
    )))
}

pub(crate) fn leaks(site: &Site, patch: &Patch, changed: &[String]) -> Result<Vec<GateResult>> {
    let objects = site.repo.objects();
    let mut added = Vec::new();
    for path in changed {
        let before = objects.text_at(&patch.from, path)?;
        let known: HashSet<&str> = before.lines().collect();
        let after = objects.any_text_at(&patch.to, path)?;
        added.push((path.clone(), after.lines().filter(|line| !known.contains(line)).collect::<Vec<_>>().join("\n")));
    }
    let read = |path: String| {
        let file = site.repo.checkout.join(&path);
        let is_settings = !path.contains("node_modules/") && file.metadata().is_ok_and(|file| file.len() < SETTINGS);
        let text = is_settings.then_some(file).and_then(|file| std::fs::read_to_string(file).ok())?;
        Some((path, text))
    };
    let included: Vec<_> = furnish::included(site)?.into_iter().filter_map(read).collect();
    let variables: Vec<_> = prd_agent::text_variables().collect();
    // If git cannot say, the text counts as new, which errs towards keeping a secret out.
    let in_base = |text: &str| objects.holds_text(&patch.from, text).unwrap_or(false);
    let found = find_secrets(&Change { added: &added, included: &included, variables: &variables, in_base: &in_base });
    Ok(found.iter().map(|leak| GateResult::new(GateName::Secrets, Verdict::Failed, leak.to_string())).collect())
}
