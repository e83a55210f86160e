//! What the first run on a terminal shows and asks.

use prd_model::config::Land;
use prd_model::text::dollars;
use prd_runner::{Client, Error, Result};
use prd_tui::page::{DIM, PLAIN, Page, span};

use crate::output;

pub fn ask_once(client: &Client, yes: bool) -> Result<()> {
    let config = client.config()?;
    let asked = client.repo.state_dir().join("confirmed");
    if asked.exists() || client.may_have_run() {
        return Ok(());
    }
    let target = client.repo.target(config.target.as_deref())?;
    let agent = prd_runner::ready_agent(&client.repo, &config)?;
    let landing = match config.land {
        Land::Pr => format!("as pull requests, pushed to {}", config.remote()),
        _ if config.holds_every_card().is_none() => "by themselves, once reviewed and tested".into(),
        _ => "only when you run prd merge".into(),
    };
    let confined = if config.sandbox.confines_agent(agent.sandboxed()) { "in a sandbox" } else { "NOT sandboxed" };
    let mut page = Page::default();
    page.heading("Runs in this repository will use these settings. You are asked only once.");
    for (name, value) in [
        ("agent", Some(format!("{} {} ({confined})", agent.kind, agent.command.join(" ")).replace("  ", " "))),
        ("tests", Some(config.test.clone().unwrap_or("none".into()))),
        ("set-up", config.setup.clone()),
        ("launcher", Some(config.launcher.join(" ")).filter(|launcher| !launcher.is_empty())),
        ("notify", config.notify.clone()),
        ("target", Some(target.to_string())),
        ("cards land", Some(landing)),
        (
            "budget",
            Some(format!(
                "{} a card and {} a run, if the agent reports its cost",
                dollars(Some(config.limits.card_usd)),
                dollars(Some(config.limits.run_usd))
            )),
        ),
    ] {
        if let Some(value) = value {
            page.line([span(format!("  {name:<12}"), DIM), span(value, PLAIN)]);
        }
    }
    output::comment(&page);
    if !yes && !output::confirm("Start?")? {
        return Err(Error::new("nothing was started")
            .hint("prd init writes these settings to prd.toml, where you can change them"));
    }
    client.repo.state_folder("")?;
    Ok(std::fs::write(asked, "")?)
}
