//! What the first run on a terminal shows and asks.

use prd_model::config::{DEFAULT_AGENT, Land};
use prd_model::text::dollars;
use prd_runner::{Client, Error, Result};
use prd_tui::page::{DIM, PLAIN, Page, span};

use prd_worker::Site;

use crate::output;

pub fn ask_once(client: &Client, yes: bool) -> Result<()> {
    let config = client.config()?;
    let asked = client.repo.state_dir().join("confirmed");
    if asked.exists() || client.may_have_run() {
        return Ok(());
    }
    let target = client.repo.target(config.target.as_deref())?;
    let site = Site::new(client.repo.clone(), config.clone(), "doctor")?;
    let landing = match config.land {
        Land::Pr => format!("as pull requests, pushed to {}", config.remote()),
        _ if config.holds_every_card().is_none() => "by themselves, once reviewed and tested".into(),
        _ => "only when you run prd merge".into(),
    };

    let mut page = Page::default();
    page.heading("Runs in this repository will use these settings. You are asked only once.");
    for name in config.agent_names() {
        let label = if name == DEFAULT_AGENT { "agent" } else { name };
        page.line([span(format!("  {label:<11} "), DIM), span(site.describe_agent(name)?, PLAIN)]);
    }
    for (name, value) in [
        ("tests", Some(config.test.clone().unwrap_or("none".into()))),
        ("set-up", config.setup.clone()),
        ("launcher", Some(config.launcher.join(" ")).filter(|launcher| !launcher.is_empty())),
        ("notify", config.notify.clone()),
        ("target", Some(target.to_string())),
        ("cards land", Some(landing)),
        (
            "budget",
            Some(format!(
                "{} a card and {} a run; where no dollars are billed or reported, {} and {} tokens",
                dollars(Some(config.limits.card_usd)),
                dollars(Some(config.limits.run_usd)),
                config.limits.card_tokens,
                config.limits.run_tokens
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
