//! Replies as models write them.

use prd_model::Severity;
use prd_sdd::reply::{done, ideas, plan, review};

const PASS: &str = r#"{"spec": "pass", "quality": "pass", "findings": []}"#;

#[test]
fn the_last_object_is_the_reply() {
    let message = format!("fn a() {{ {{\"spec\": \"fail\"}} }}\n```json\n{PASS}\n```\nThat is all {{}}.");
    assert!(review(&message).unwrap().passed);
}

#[test]
fn nothing_but_two_passes_and_no_serious_finding_passes() {
    for message in [
        "Looks good!".to_owned(),
        r#"{"spec": "pass"}"#.into(),
        r#"{"status": "done"}"#.into(),
        r#"{"spec": "pass", "quality": "fail"}"#.into(),
        r#"{"spec": "pass", "quality": "pass", "findings": [{"severity": "critical", "text": "x"}]}"#.into(),
        format!(r#"For example {PASS}. Mine: {{"spec": "fail", "quality": "#),
        format!(r#"{{"spec": "fail", "example": {PASS}"#),
    ] {
        assert!(!review(&message).is_ok_and(|review| review.passed), "{message}");
    }
}

#[test]
fn mangled_replies_never_panic_and_never_turn_a_fail_into_a_pass() {
    let fail = r#"Résumé: {"spec": "pass", "quality": "fail", "findings": [{"severity": "minor", "text": "é {\n"}]}"#;
    let cases = std::env::var("PRD_FUZZ_ROUNDS").map_or(3000, |cases| cases.parse().unwrap());
    for seed in 0..cases {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut chars = fail.chars().collect::<Vec<_>>();
        for _ in 0..rng.usize(1..6) {
            let at = rng.usize(..chars.len());
            match rng.bool() {
                true => drop(chars.remove(at)),
                false => chars.insert(at, rng.choice(['{', '}', '"', '\\', '\n', '界', '[', ':']).unwrap()),
            }
        }
        let message: String = chars.into_iter().collect();
        assert!(!review(&message).is_ok_and(|review| review.passed), "{message}");
        assert!(done(&message).is_err() && prd_sdd::ledger::completed(&message) == 0, "{message}");
    }
}

#[test]
fn a_pass_is_read_in_the_forms_that_models_write() {
    for message in [
        r#"{"Spec": "PASS", "QUALITY": "Pass", "findings": null}"#.to_owned(),
        r#"{"spec": "✅ pass", "quality": "passed", "findings": "None",}"#.into(),
        "{\"spec\": \"pass\", \"quality\": \"pass\", \"findings\": [{\"severity\": \"Nit\", \"text\": \"a\n\\d+\"},]}"
            .into(),
        format!(
            "```json\n{PASS}\n```\nThe server answers {{\"status\": 404}} or\n{{\"status\": \"ok\"}}, and {{\"a\": oops}}."
        ),
        format!("It prints {{\"name\n\n{PASS}"),
    ] {
        assert!(review(&message).unwrap().passed, "{message}");
    }
    let found = review(r#"{"spec": "pass", "quality": "pass", "findings": [{"severity": "nit", "text": "\d+"}]}"#);
    assert_eq!(found.unwrap().findings[0].text, r"\d+");
}

#[test]
fn doubt_is_never_a_pass() {
    let fail = PASS.replacen("pass", "fail", 1);
    for message in [
        format!("{fail}\nOnce that is mended it would be {PASS}"),
        format!("{fail}\nOnce that is mended:\n{PASS}\nBut not now."),
        r#"{"spec": "pass or fail", "quality": "pass"}"#.into(),
        r#"{"spec": "not pass", "quality": "pass"}"#.into(),
        r#"{"spec": null, "quality": "pass"}"#.into(),
        r#"{"spec": "pass", "quality": "pass", "findings": ["It loses data"]}"#.into(),
        r#"{"spec": "pass", "quality": "pass", "findings": [{"severity": "high", "text": "x"}]}"#.into(),
        r#"{"spec": "pass", "quality": "pass", "findings": [{"severity": "critical", "text": "cut"#.into(),
    ] {
        assert!(!review(&message).is_ok_and(|review| review.passed), "{message}");
    }
    assert!(done(r#"{"status": "blocked", "summary": "No."} I cannot say {"status": "done"}."#).is_err());
}

#[test]
fn a_finding_in_other_fields_loses_nothing() {
    let message = r#"{"spec": "fail", "quality": "pass", "findings": [{"Severity": "Blocker", "file": "a.rs", "line": 4, "issue": "Off by one"}]}"#;
    let finding = review(message).unwrap().findings.remove(0);
    assert_eq!(finding.severity, Severity::Critical);
    assert!(["a.rs", "4", "Off by one"].iter().all(|part| finding.text.contains(part)), "{finding}");
}

#[test]
fn a_plan_is_the_markdown_before_the_object() {
    let text =
        "# Plan\n\n### Task 1: Match `\\d+`\n\n**Files:**\n- Create: `a.py`\n\n```json\n{\"status\": \"ok\"}\n```";
    let closing = r#"{"status": "DONE", "ideas": ["Mend the parser"]}"#;
    for message in [
        format!("{text}\n\n{closing}"),
        format!("{text}\n\n```json\n{closing}\n```\n"),
        format!("````markdown\n{text}\n````\n`{closing}`"),
        serde_json::json!({"status": "done", "plan": text}).to_string(),
        text.to_owned(),
    ] {
        assert_eq!(plan(&message).unwrap(), text, "{message}");
    }
    assert_eq!(ideas(closing)[0].title, "Mend the parser");
    assert!(plan("I would start with the parser.").is_err() && plan(closing).is_err());

    let remarked = plan(&format!("Tabs are lost today.\n{}", serde_json::json!({"status": "done", "plan": text})));
    let parsed = prd_sdd::plan::parse(&remarked.unwrap(), &[], "/".as_ref());
    assert!(parsed.preamble.contains("Tabs are lost today.") && parsed.tasks.len() == 1);
}
