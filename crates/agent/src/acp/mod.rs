//! Any agent that speaks the Agent Client Protocol.
//!
//! The protocol's crate is asynchronous, but needs no runtime. Its future is run until it stalls after each line from
//! the agent, so the supervisor stays in charge of the process and of time.

mod client;
mod permission;

use std::mem;
use std::sync::mpsc;

use agent_client_protocol::v1::schema::{
    ContentBlock, ContentChunk, PromptResponse, SessionUpdate, StopReason, ToolCallContent,
};
use agent_client_protocol::{Error, Lines};
use futures::channel::mpsc::unbounded;
use futures::executor::LocalPool;
use futures::task::LocalSpawnExt;
use futures::{SinkExt, StreamExt};
use serde_json::json;

use crate::call::Attempt;
use crate::output::LINE_LIMIT;
use crate::session::Report;
use crate::supervisor::{Input, Link};
use crate::{Failure, Kind, Outcome};
use client::Event;

/// The protocol's error code for a missing login.
const AUTH_REQUIRED: i32 = -32000;

pub(crate) fn call(attempt: &Attempt) -> Outcome {
    let (to_agent, mut outgoing) = unbounded::<String>();
    let (from_agent, incoming) = unbounded::<String>();
    let (sender, events) = mpsc::channel();
    let transport = Lines::new(to_agent.sink_map_err(std::io::Error::other), incoming.map(Ok));
    let mut pool = LocalPool::new();
    pool.spawner().spawn_local(client::converse(transport, attempt, sender)).expect("the pool is alive");
    let mut step = || {
        pool.run_until_stalled();
        std::iter::from_fn(|| outgoing.try_recv().ok()).map(|line| line + "\n").collect::<String>()
    };

    let mut command = attempt.command();
    // By default opencode asks for nothing. A refusal ends its turn, so what would be refused is denied beforehand.
    let change = if attempt.call.read_only { "deny" } else { "ask" };
    let rules = json!({"edit": change, "bash": change, "webfetch": "ask", "external_directory": "deny"});
    command.env("OPENCODE_PERMISSION", rules.to_string());
    let mut turn = Turn { attempt, report: Report::default(), message: String::new(), prompted: false, tokens: None };
    let exit = attempt.run(command, Input::Dialogue(&step()), &mut |line, link| {
        if !line.trim_start().starts_with('{') {
            return link.log.result(line);
        }
        // Once the conversation is over, nobody listens.
        let _ = from_agent.unbounded_send(line.to_owned());
        link.send(&step());
        events.try_iter().for_each(|event| turn.handle(event, link));
    });
    let mut outcome = turn.report.outcome(Kind::Acp, attempt, exit);
    (outcome.usage.input_tokens, outcome.usage.output_tokens) = turn.tokens.unzip();
    outcome
}

struct Turn<'a> {
    attempt: &'a Attempt<'a>,
    report: Report,
    /// The text since the last tool call.
    message: String,
    /// Before the prompt, updates only replay a resumed session.
    prompted: bool,
    /// Input and output of this turn. The cost, unlike these, is the session's.
    tokens: Option<(u64, u64)>,
}

impl Turn<'_> {
    fn handle(&mut self, event: Event, link: &mut Link) {
        match event {
            _ if self.report.verdict.is_some() => {}
            Event::Prompting(id) => (self.report.id, self.prompted) = (id, true),
            Event::Note(note) => drop(link.log.write(&note)),
            Event::Update(update) if self.prompted => self.update(*update, link),
            Event::Update(_) => {}
            Event::Ended(Ok(response)) => self.end(*response, link),
            Event::Ended(Err(error)) => self.conclude(Err(classify(&error, link)), link),
        }
    }

    fn update(&mut self, update: SessionUpdate, link: &mut Link) {
        match update {
            SessionUpdate::AgentMessageChunk(ContentChunk { content: ContentBlock::Text(chunk), .. }) => {
                self.message += &chunk.text;
                if self.message.len() > LINE_LIMIT {
                    self.message.drain(..self.message.ceil_char_boundary(LINE_LIMIT / 2));
                }
            }
            SessionUpdate::UserMessageChunk(_) => self.message.clear(),
            SessionUpdate::ToolCall(tool) => {
                self.take_message(link);
                self.attempt.act(link, &tool.title);
            }
            SessionUpdate::ToolCallUpdate(update) => {
                for content in update.fields.content.into_iter().flatten() {
                    if let ToolCallContent::Content(content) = content
                        && let ContentBlock::Text(result) = content.content
                    {
                        link.log.result(&result.text);
                    }
                }
            }
            SessionUpdate::UsageUpdate(usage) => {
                let Some(cost) = usage.cost.filter(|cost| cost.currency == "USD") else { return };
                self.report.totals.cost_usd = Some(cost.amount);
                let before = self.attempt.resume.and_then(|session| session.totals.cost_usd).unwrap_or(0.0);
                if self.attempt.call.budget_usd.is_some_and(|budget| cost.amount - before > budget) {
                    self.conclude(Err(Failure::Budget), link);
                }
            }
            _ => {}
        }
    }

    fn end(&mut self, response: PromptResponse, link: &mut Link) {
        self.tokens = response.usage.map(|usage| {
            let cached = [usage.cached_read_tokens, usage.cached_write_tokens];
            (cached.into_iter().flatten().fold(usage.input_tokens, u64::saturating_add), usage.output_tokens)
        });
        let message = self.take_message(link);
        let verdict = match response.stop_reason {
            StopReason::EndTurn => Ok(message),
            reason => Err(Failure::Failed(format!("the agent stopped early: {reason:?}"))),
        };
        self.conclude(verdict, link);
    }

    fn take_message(&mut self, link: &mut Link) -> String {
        if !self.message.is_empty() {
            link.log.write(&self.message);
        }
        mem::take(&mut self.message)
    }

    fn conclude(&mut self, verdict: Result<String, Failure>, link: &mut Link) {
        self.report.verdict = Some(verdict);
        link.stop();
    }
}

/// The protocol has a code for a missing login only. Some agents pass on the HTTP status, and others only text.
fn classify(error: &Error, link: &mut Link) -> Failure {
    let message = link.log.write(&error.to_string());
    let lower = message.to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
    let status = i32::from(error.code);
    let limited = status == 429 || says(&["usage limit", "rate limit", "quota"]);
    if matches!(status, AUTH_REQUIRED | 401) || (!limited && says(&["api key", "api-key", "unauthorized"])) {
        Failure::Login(message)
    } else if limited {
        Failure::UsageLimit { message, resets_at: None }
    } else {
        Failure::Failed(message)
    }
}
