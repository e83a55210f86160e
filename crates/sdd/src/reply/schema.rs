//! The JSON schemas of the replies, for agents that can be held to one.

use prd_model::step::Question;
use serde_json::{Value, json};

/// A planner has none, since a schema would force its Markdown into a JSON string.
pub fn schema(question: &Question) -> Option<Value> {
    let text = json!({"type": "string"});
    let object = |properties: Value, required: &[&str]| json!({"type": "object", "properties": properties, "required": required});
    let one_of = |words: &[&str]| json!({"type": "string", "enum": words});
    let list = |items: Value| json!({"type": "array", "items": items});
    let ideas = list(object(json!({"title": text, "body": text}), &["title"]));
    Some(match question {
        Question::Plan(_) => return None,
        Question::Reword { .. } => object(json!({"message": text}), &["message"]),
        Question::Write { .. } | Question::Resolve { .. } => {
            let status = one_of(&["done", "done_with_concerns", "needs_context", "blocked"]);
            object(
                json!({"status": status, "summary": text, "concerns": text, "question": text, "ideas": ideas}),
                &["status"],
            )
        }
        Question::Review(reviewing) => {
            let verdict = one_of(&["pass", "fail"]);
            let severity = one_of(&["critical", "important", "minor"]);
            let findings = list(object(json!({"severity": severity, "text": text}), &["severity", "text"]));
            let mut properties = json!({"findings": findings, "spec": verdict, "quality": verdict, "ideas": ideas});
            if reviewing.whole {
                properties["message"] = text;
            }
            if !reviewing.deferred.is_empty() {
                properties["settled"] = list(json!({"type": "integer"}));
            }
            object(properties, &["spec", "quality"])
        }
    })
}
