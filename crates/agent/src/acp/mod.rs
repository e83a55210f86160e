//! Any agent that speaks the Agent Client Protocol.
//!
//! The protocol's crate is asynchronous, but needs no runtime. Its future is run until it stalls after each line from
//! the agent, so the supervisor stays in charge of the process and of time.

mod account;
mod client;
mod handouts;
mod home;
mod permission;

use std::collections::HashSet;
use std::mem;
use std::path::PathBuf;
use std::sync::mpsc;

use agent_client_protocol::v1::schema::{
    ContentBlock, ContentChunk, PromptResponse, SessionUpdate, StopReason, ToolCallContent, ToolCallId, ToolCallStatus,
};
use agent_client_protocol::{Error, Lines};
use futures::channel::mpsc::unbounded;
use futures::executor::LocalPool;
use futures::task::LocalSpawnExt;
use futures::{SinkExt, StreamExt};
use prd_process::{Channel, Input, LINE_LIMIT, private_folder};
use serde_json::json;

use crate::attempt::Attempt;
use crate::session::Digest;
use crate::{Failure, Outcome, provider};
pub(crate) use account::account;
use client::Event;
use handouts::Exemption;

/// The protocol's error code for a missing login.
const AUTH_REQUIRED: i32 = -32000;

pub(crate) fn call(attempt: &Attempt) -> Result<Outcome, Failure> {
    // By default opencode asks for nothing. A refusal ends its turn, so what would be refused is denied beforehand.
    let change = if attempt.call.read_only { "deny" } else { "ask" };
    let run = if attempt.agent.confined(&attempt.place.sandbox) { "ask" } else { change };
    let rules = json!({"edit": change, "bash": run, "webfetch": "ask", "external_directory": "deny"});
    let exemption = refused_folder(attempt)
        .filter(|_| attempt.call.read_only)
        .map(|folder| Exemption::new(&attempt.place.dir, folder));
    let _exemption =
        exemption.transpose().map_err(|error| Failure::Failed(format!(".geminiignore cannot be written: {error}")))?;
    let mut digest = Digest::default();
    let confinement = attempt.confine(|needs| {
        let home = digest.home.insert(session_home(attempt)?);
        home::add_needs(needs, home, attempt.program, attempt.place);
        needs.env.push("OPENCODE_PERMISSION".into());

        Ok(())
    })?;
    let mut command = attempt.whole(confinement.as_ref());
    command.env("OPENCODE_PERMISSION", rules.to_string());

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

    let mut turn = Turn {
        attempt,
        digest,
        message: String::new(),
        prompted: false,
        tools: HashSet::new(),
        input_tokens: None,
        output_tokens: None,
    };
    let supervised = attempt.run(command, Input::Dialogue(&step()), confinement.as_ref(), &mut |line, channel| {
        if !line.trim_start().starts_with('{') {
            return channel.log.result(line);
        }
        // Once the conversation is over, nobody listens.
        let _ = from_agent.unbounded_send(line.to_owned());
        channel.send(&step());
        events.try_iter().for_each(|event| turn.handle(event, channel));
    });
    let mut outcome = turn.digest.outcome(attempt, supervised);
    outcome.usage.input_tokens = turn.input_tokens;
    outcome.usage.output_tokens = turn.output_tokens;
    Ok(outcome)
}

/// The folder of handouts, if this agent's file tools would refuse it.
fn refused_folder<'a>(attempt: &Attempt<'a>) -> Option<&'a str> {
    let is_refused =
        |folder: &&str| home::recognise(attempt.program).name == "gemini" && attempt.place.dir.join(folder).is_dir();
    attempt.call.handouts.as_deref().filter(is_refused)
}

fn prompt(attempt: &Attempt) -> String {
    let advice = refused_folder(attempt).filter(|_| !attempt.call.read_only).map(handouts::advice);
    attempt.prompt() + &advice.unwrap_or_default()
}

/// The folder of the session that is resumed, or else a new one.
fn session_home(attempt: &Attempt) -> Result<PathBuf, Failure> {
    if let Some(home) = attempt.resume.and_then(|session| session.home.clone()).filter(|home| home.is_dir()) {
        return Ok(home);
    }
    let home = private_folder(attempt.place, "sessions").map(|folder| folder.keep());
    home.and_then(|home| home::furnish(&home, attempt.program, attempt.place).map(|()| home))
        .map_err(|error| Failure::Spawn(format!("a sandbox: {error}")))
}

struct Turn<'a> {
    attempt: &'a Attempt<'a>,
    digest: Digest,
    /// The text since the last tool call.
    message: String,
    /// Before the prompt, updates only replay a resumed session.
    prompted: bool,
    /// The tool calls under way.
    tools: HashSet<ToolCallId>,
    /// Of this turn. The cost, unlike these, is the session's.
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
}

impl Turn<'_> {
    fn handle(&mut self, event: Event, channel: &mut Channel) {
        match event {
            _ if self.digest.verdict.is_some() => {}
            Event::Prompting(id) => {
                self.digest.id = id;
                self.prompted = true;
            }
            Event::Permitted(tool) => {
                self.follow(tool, None);
                self.attempt.waits_for_command(channel, true);
            }
            Event::Note(note) => drop(channel.log.write(&note)),
            Event::Update(update) if self.prompted => {
                self.update(*update, channel);
                self.attempt.waits_for_command(channel, !self.tools.is_empty());
            }
            Event::Update(_) => {}
            Event::Ended(Ok(response)) => self.end(*response, channel),
            Event::Ended(Err(error)) => self.conclude(Err(classify(&error, channel)), channel),
        }
    }

    fn update(&mut self, update: SessionUpdate, channel: &mut Channel) {
        match update {
            SessionUpdate::AgentMessageChunk(ContentChunk { content: ContentBlock::Text(chunk), .. }) => {
                self.message += &chunk.text;
                if self.message.len() > LINE_LIMIT {
                    self.message.drain(..self.message.ceil_char_boundary(LINE_LIMIT / 2));
                }
            }
            SessionUpdate::UserMessageChunk(_) => self.message.clear(),
            SessionUpdate::ToolCall(tool) => {
                self.take_message(channel);
                self.attempt.act(channel, &tool.title);
                self.follow(tool.tool_call_id, Some(tool.status));
            }
            SessionUpdate::ToolCallUpdate(update) => {
                self.follow(update.tool_call_id, update.fields.status);
                for content in update.fields.content.into_iter().flatten() {
                    if let ToolCallContent::Content(content) = content
                        && let ContentBlock::Text(result) = content.content
                    {
                        channel.log.result(&result.text);
                    }
                }
            }
            SessionUpdate::UsageUpdate(usage) => {
                let Some(cost) = usage.cost.filter(|cost| cost.currency == "USD") else { return };
                self.digest.totals.cost_usd = Some(cost.amount);
                let before = self.attempt.resume.and_then(|session| session.totals.cost_usd).unwrap_or(0.0);
                if self.attempt.call.budget_usd.is_some_and(|budget| cost.amount - before > budget) {
                    self.conclude(Err(Failure::Budget), channel);
                }
            }
            _ => {}
        }
    }

    fn follow(&mut self, tool: ToolCallId, status: Option<ToolCallStatus>) {
        match status {
            Some(ToolCallStatus::Completed | ToolCallStatus::Failed) => self.tools.remove(&tool),
            _ => self.tools.insert(tool),
        };
    }

    fn end(&mut self, response: PromptResponse, channel: &mut Channel) {
        if let Some(usage) = response.usage {
            let cached = [usage.cached_read_tokens, usage.cached_write_tokens];
            self.input_tokens = Some(cached.into_iter().flatten().fold(usage.input_tokens, u64::saturating_add));
            self.output_tokens = Some(usage.output_tokens);
        }
        let message = self.take_message(channel);
        let verdict = match response.stop_reason {
            StopReason::EndTurn => Ok(message),
            reason => Err(Failure::Failed(format!("the agent stopped early: {reason:?}"))),
        };
        self.conclude(verdict, channel);
    }

    fn take_message(&mut self, channel: &mut Channel) -> String {
        if !self.message.is_empty() {
            channel.log.write(&self.message);
        }
        mem::take(&mut self.message)
    }

    fn conclude(&mut self, verdict: Result<String, Failure>, channel: &mut Channel) {
        self.digest.verdict = Some(verdict);
        channel.stop();
    }
}

/// The protocol has a code for a missing login only. Some agents pass on the HTTP status, and others only text.
fn classify(error: &Error, channel: &mut Channel) -> Failure {
    let message = channel.log.write(&error.to_string());
    match i32::from(error.code) {
        AUTH_REQUIRED => Failure::Login(message),
        code => provider::classify(u64::try_from(code).ok(), message),
    }
}
