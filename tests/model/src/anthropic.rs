//! The Anthropic Messages API, with Claude Code's tools.

use serde_json::{Value, json};

use crate::server::Response;
use crate::{INPUT_TOKENS, OUTPUT_TOKENS, Reply, Request, items};

pub(crate) fn read(body: &Value) -> Request {
    let mut request = Request::default();
    for message in items(&body["messages"]).filter(|message| message["role"] == "user") {
        message["content"].as_str().inspect(|text| request.hear(text));
        for block in items(&message["content"]) {
            match block["text"].as_str() {
                Some(text) => request.hear(text),
                None if block["type"] == "tool_result" => request.observe(&block["content"]),
                None => {}
            }
        }
    }
    request
}

pub(crate) fn write(reply: Reply, number: usize, body: &Value) -> Response {
    let has_schema = items(&body["tools"]).any(|tool| tool["name"] == "StructuredOutput");
    let tool = |name: &str, input: Value| {
        let block = json!({"type": "tool_use", "id": format!("toolu_{number}"), "name": name, "input": {}});
        (block, json!({"type": "input_json_delta", "partial_json": input.to_string()}), "tool_use")
    };
    let error = |kind: &str, message: &str| json!({"type": "error", "error": {"type": kind, "message": message}});
    let (block, delta, stop) = match reply {
        // A model that is given a schema hands in a bare object through its tool.
        Reply::Text(text) if has_schema && serde_json::from_str::<Value>(&text).is_ok() => {
            tool("StructuredOutput", serde_json::from_str(&text).unwrap_or_default())
        }
        Reply::Text(text) => {
            (json!({"type": "text", "text": ""}), json!({"type": "text_delta", "text": text}), "end_turn")
        }
        Reply::Shell(command) => tool("Bash", json!({"command": command})),
        Reply::Write { path, content } => tool("Write", json!({"file_path": path, "content": content})),
        Reply::Tool { name, input } => tool(&name, input),
        Reply::Unauthorized => return Response::error(401, error("authentication_error", "invalid x-api-key")),
        Reply::Error { status, message } => return Response::error(status, error("api_error", &message)),
        Reply::UsageLimit { resets_at } => {
            let limit = "anthropic-ratelimit-unified";
            let headers = format!(
                "retry-after: 3600\r\n{limit}-status: rejected\r\n{limit}-reset: {resets_at}\r\n\
                 {limit}-representative-claim: five_hour\r\n"
            );
            return Response::Error { status: 429, headers, body: error("rate_limit_error", "usage limit reached") };
        }
        Reply::Stall => return Response::Stall,
    };
    let message = json!({
        "id": format!("msg_{number}"), "type": "message", "role": "assistant", "model": body["model"], "content": [],
        "stop_reason": null, "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": 1},
    });
    Response::Events(vec![
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": OUTPUT_TOKENS}}),
        json!({"type": "message_stop"}),
    ])
}
