//! OpenAI takes only strict schemas, in which every property is required. One that was optional may be null instead.

use serde_json::{Value, json};

pub(super) fn strict(schema: &Value) -> Value {
    let mut strict_schema = schema.clone();
    if let Some(items) = schema.get("items") {
        strict_schema["items"] = strict(items);
    }
    let Some(properties) = schema["properties"].as_object() else { return strict_schema };
    for (name, property) in properties {
        let is_required = schema["required"].as_array().is_some_and(|required| required.contains(&json!(name)));
        let property = strict(property);
        strict_schema["properties"][name] =
            if is_required { property } else { json!({"anyOf": [property, {"type": "null"}]}) };
    }
    strict_schema["required"] = properties.keys().cloned().collect();
    strict_schema["additionalProperties"] = false.into();
    strict_schema
}

#[test]
fn every_property_becomes_required() {
    let item = json!({"type": "object", "properties": {"b": {"type": "string"}}, "required": ["b"]});
    let schema = strict(&json!({"type": "object", "properties": {"a": {"type": "array", "items": item}}}));
    assert_eq!(schema["required"], json!(["a"]));
    assert_eq!(schema["properties"]["a"]["anyOf"][1], json!({"type": "null"}));
    assert_eq!(schema["properties"]["a"]["anyOf"][0]["items"]["additionalProperties"], false);
}
