//! A client of `prd mcp`.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::fixture::{Fixture, PRD};

pub struct Chat {
    server: Child,
    replies: BufReader<ChildStdout>,
}

impl Chat {
    pub fn new(fx: &Fixture) -> Chat {
        let mut server =
            fx.command(PRD).arg("mcp").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("prd starts");
        let replies = BufReader::new(server.stdout.take().expect("it is piped"));
        let mut chat = Chat { server, replies };
        let client = json!({"name": "bench", "version": "1"});
        chat.ask("initialize", json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}));
        chat
    }

    /// Calls a tool, which must not fail.
    pub fn call(&mut self, name: &str, arguments: Value) {
        let reply = self.ask("tools/call", json!({"name": name, "arguments": arguments}));
        assert!(reply.contains("\"isError\":false"), "{reply}");
    }

    fn ask(&mut self, method: &str, params: Value) -> String {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        let input = self.server.stdin.as_mut().expect("it is piped");
        input.write_all(format!("{request}\n").as_bytes()).expect("the server reads");
        let mut reply = String::new();
        self.replies.read_line(&mut reply).expect("the server replies");
        reply
    }
}

impl Drop for Chat {
    /// Waiting closes the server's input, at which it ends.
    fn drop(&mut self) {
        _ = self.server.wait();
    }
}
