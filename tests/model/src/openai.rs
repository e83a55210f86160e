//! The OpenAI Responses API, with Codex's tools.

use serde_json::{Value, json};

use crate::server::Response;
use crate::{INPUT_TOKENS, OUTPUT_TOKENS, Reply, Request, items, texts};

pub(crate) fn read(body: &Value) -> Request {
    let mut request = Request::default();
    for item in items(&body["input"]) {
        if item["role"] == "user" {
            texts(&item["content"]).iter().for_each(|text| request.hear(text));
        } else if item["type"].as_str().is_some_and(|kind| kind.ends_with("call_output")) {
            request.observe(&item["output"]);
        }
    }
    request
}

pub(crate) fn write(reply: Reply, number: usize) -> Response {
    let id = format!("id_{number}");
    let function = |name: &str, input: Value| json!({"type": "function_call", "call_id": id, "name": name, "arguments": input.to_string()});
    let item = match reply {
        Reply::Text(text) => {
            json!({"type": "message", "role": "assistant", "id": id, "content": [{"type": "output_text", "text": text}]})
        }
        Reply::Shell(command) => function("exec_command", json!({"cmd": command, "yield_time_ms": 30_000})),
        Reply::Write { path, content } => {
            let lines: String = content.lines().map(|line| format!("+{line}\n")).collect();
            let patch = format!("*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch\n");
            json!({"type": "custom_tool_call", "call_id": id, "name": "apply_patch", "input": patch})
        }
        Reply::Tool { name, input } => function(&name, input),
        Reply::Unauthorized => return Response::error(401, json!({"error": {"message": "Incorrect API key"}})),
        Reply::Error { status, message } => return Response::error(status, json!({"error": {"message": message}})),
        Reply::UsageLimit { resets_at } => {
            return Response::error(429, json!({"error": {"type": "usage_limit_reached", "resets_at": resets_at}}));
        }
        Reply::Stall => return Response::Stall,
    };
    let usage = json!({"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS, "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS});
    Response::Events(vec![
        json!({"type": "response.created", "response": {"id": id}}),
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": "response.completed", "response": {"id": id, "usage": usage}}),
    ])
}
