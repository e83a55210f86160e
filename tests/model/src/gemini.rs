//! The Gemini API, with Gemini CLI's tools.

use serde_json::{Value, json};

use crate::server::Response;
use crate::{INPUT_TOKENS, OUTPUT_TOKENS, Reply, Request, items};

pub(crate) fn read(body: &Value) -> Request {
    let mut request = Request::default();
    let turns = items(&body["contents"]).filter(|content| content["role"] == "user");
    for part in turns.flat_map(|content| items(&content["parts"])) {
        match part["text"].as_str() {
            Some(text) => request.hear(text),
            None => request.observe(&part["functionResponse"]["response"].to_string().into()),
        }
    }
    request
}

pub(crate) fn write(reply: Reply) -> Response {
    let function = |name: &str, input: Value| json!({"functionCall": {"name": name, "args": input}});
    let part = match reply {
        Reply::Text(text) => json!({"text": text}),
        Reply::Shell(command) => function("run_shell_command", json!({"command": command})),
        Reply::Write { path, content } => function("write_file", json!({"file_path": path, "content": content})),
        Reply::Tool { name, input } => function(&name, input),
        Reply::Unauthorized => {
            return Response::error(401, json!({"error": {"code": 401, "message": "Invalid credentials"}}));
        }
        Reply::Error { status, message } => {
            return Response::error(status, json!({"error": {"code": status, "message": message}}));
        }
        Reply::UsageLimit { .. } => {
            let daily =
                json!({"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [{"quotaId": "PerDay"}]});
            return Response::error(
                429,
                json!({"error": {"code": 429, "message": "Quota exceeded", "details": [daily]}}),
            );
        }
        Reply::Stall => return Response::Stall,
    };
    Response::Events(vec![json!({
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP", "index": 0}],
        "usageMetadata": {
            "promptTokenCount": INPUT_TOKENS,
            "candidatesTokenCount": OUTPUT_TOKENS,
            "totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS,
        },
    })])
}
