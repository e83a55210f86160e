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
    let site = Site::new(client.repo.clone(), config.clone(), "check")?;
    let landing = match config.land {
        Land::Pr => format!("as pull requests, pushed to {}", config.remote()),
        _ if config.holds_every_card().is_none() => "by themselves, once reviewed and tested".into(),
        _ => "only when you run prd merge".into(),
    };

    let mut page = Page::default();
    page.heading("Runs in this repository will use these settings. You are asked only once.");
    for name in config.agent_names() {
        let label = if name == DEFAULT_AGENT { "agent" } else { name };
        // A launcher is one of the commands that the user has yet to agree to.
        let agent =
            if config.has_workers() { "as each worker has it".into() } else { site.report_on(name)?.description };
        page.line([span(format!("  {label:<11} "), DIM), span(agent, PLAIN)]);
    }
    for worker in &config.workers {
        let launcher = if worker.launcher.is_empty() { "this machine".into() } else { worker.launcher.join(" ") };
        let gets_files = worker.include && !worker.launcher.is_empty() && !client.repo.included()?.is_empty();
        let files = if gets_files { ", which gets the files of .worktreeinclude" } else { "" };
        page.line([span(format!("  {:<12}", "worker"), DIM), span(format!("{launcher}{files}"), PLAIN)]);
    }
    for (name, value) in [
        ("tests", Some(config.test.clone().unwrap_or("none".into()))),
        ("set-up", config.setup.clone()),
        ("launcher", Some(config.launcher.join(" ")).filter(|launcher| !launcher.is_empty())),
        ("pods", config.kubernetes.as_ref().map(|cluster| format!("up to {} of {}", cluster.pods, cluster.image))),
        ("notify", config.notify.clone()),
        ("target", Some(target.to_string())),
        ("cards land", Some(landing)),
        (
            "budget",
            Some(format!(
                "{} a card and {} a run; where no dollars are billed or reported, {} and {} million tokens",
                dollars(Some(config.limits.card_usd)),
                dollars(Some(config.limits.run_usd)),
                config.limits.card_tokens as f64 / 1e6,
                config.limits.run_tokens as f64 / 1e6
            )),
        ),
    ] {
        if let Some(value) = value {
            page.line([span(format!("  {name:<12}"), DIM), span(value, PLAIN)]);
        }
    }
    output::aside(&page);
    if !yes && !output::confirm("Start?")? {
        return Err(Error::new("nothing was started")
            .hint("prd init writes these settings to prd.toml, where you can change them"));
    }
    client.repo.state_folder("")?;
    Ok(std::fs::write(asked, "")?)
}
