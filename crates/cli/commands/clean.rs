//! `prd clean`.

use prd_runner::{Client, Result};
use prd_tui::page::Page;
use serde_json::json;

use crate::output::{self, Output};

pub fn clean(client: &Client, yes: bool, out: Output) -> Result<u8> {
    let (leftovers, kept) = prd_runner::leftovers(client)?;
    kept.iter().for_each(|why| output::note(&format!("kept: {why}")));
    let names: Vec<String> = leftovers.iter().map(ToString::to_string).collect();
    if !yes || names.is_empty() {
        let listed: String = names.iter().map(|name| format!("Would remove {name}\n")).collect();
        out.result(&json!({"removable": names, "kept": kept}), |_| {
            Page::of(if names.is_empty() { "Nothing to remove." } else { &listed })
        })?;
        if names.is_empty() || out.json {
            return Ok(0);
        } else if !output::confirm("Remove them?")? {
            output::note("nothing was removed; prd clean --yes removes them");
            return Ok(0);
        }
    }
    let done: Vec<String> =
        leftovers.into_iter().map(|leftover| prd_runner::clean(&client.repo, leftover)).collect::<Result<_>>()?;
    out.result(&json!({"done": done, "kept": kept}), |_| Page::of(&done.join("\n")))
}
