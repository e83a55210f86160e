//! The plugin's SessionStart hook: a few lines about the backlog for a new chat. It runs nothing, and never fails.

use prd_model::text::{headline, printable, some};
use prd_runner::{CardView, Client, Request, Result, Select};
use serde_json::json;

use crate::output;

const INTRODUCTION: &str = "This repository has a prd backlog, whose cards are built in parallel outside this chat. \
When the user mentions work for later, capture it with the prd add tool. When a design or plan is finished, offer to \
add it to the backlog instead of building it here. Only the user approves cards, with `prd approve ID`.";

pub fn hook(client: Result<Client>) -> Result<u8> {
    let is_set = |name| std::env::var_os(name).is_some();
    let client = client.ok().filter(|client| client.last_change().is_some() && !is_set(prd_agent::MARKER));
    let Some(response) = client.and_then(|client| client.request(Request::read(Select::Active)).ok()) else {
        return Ok(0);
    };
    let mut text = INTRODUCTION.to_owned();
    let (waiting, moving): (Vec<&CardView>, Vec<_>) = response.cards.iter().partition(|card| card.need.is_some());
    let running = if response.run.is_some() { "Running" } else { "Interrupted" };
    for (name, cards) in
        [(running, moving), ("Needs the user", waiting)].into_iter().filter(|(_, cards)| !cards.is_empty())
    {
        let named = cards.iter().map(|card| format!("{} {:?}", card.id, printable(&headline(&card.title, 60))));
        text += &format!("\n{name}: {}.", some(named, 5));
    }
    // A host that reads two of these shapes would inject the text twice.
    let reply = match (is_set("CURSOR_PLUGIN_ROOT"), is_set("CLAUDE_PLUGIN_ROOT") && !is_set("COPILOT_CLI")) {
        (true, _) => json!({"additional_context": text}),
        (_, true) => json!({"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": text}}),
        _ => json!({"additionalContext": text}),
    };
    output::raw(format!("{reply}\n").as_bytes()).map(|()| 0)
}
