//! `prd doctor`: each check, and how to mend the ones that fail.

use std::sync::Arc;

use prd_agent::Cancel;
use prd_model::config::{DEFAULT_AGENT, FILE, Land};
use prd_model::text::{count, some};
use prd_model::{CommitId, Config, Tested};
use prd_remote::{Courier, Fleet, FleetNews, Patience};
use prd_runner::{Client, Error, Request, Result, Select};
use prd_tui::page::{BAD, BOLD, DIM, GOOD, PLAIN, Page, span};
use prd_worker::{Site, StepContext, Tester};
use serde_json::{Value, json};

use crate::output::{self, Output};

struct Checks {
    out: Output,
    results: Vec<Value>,
}

impl Checks {
    /// Shows a result at once, since the next may take long. True if it is good.
    fn add(&mut self, name: &str, result: Result<String>) -> bool {
        if !self.out.json {
            _ = output::print(&page(name, &result));
        }
        self.results.push(match &result {
            Ok(said) => json!({"check": name, "ok": true, "detail": said, "hint": null}),
            Err(error) => json!({"check": name, "ok": false, "detail": error.message, "hint": error.hint}),
        });
        result.is_ok()
    }
}

pub fn doctor(client: &Client, restore: bool, out: Output) -> Result<u8> {
    let repo = &client.repo;
    let mut checks = Checks { out, results: Vec::new() };
    let has_git = checks.add("git", repo.check_git().map_err(Error::from));
    let has_identity = checks.add(
        "identity",
        repo.settings().check_identity().map(|()| "git knows who you are".into()).map_err(Error::from),
    );
    checks.add("config", client.config().and_then(|_| config_file(client)));
    if let Ok(config) = client.config() {
        checks.add("backlog", backlog(client, restore));
        let target = repo.target(config.target.as_deref()).map_err(Error::from);
        checks.add("target", target.clone().map(|target| target.to_string()));
        let site = Arc::new(Site::new(repo.clone(), config.clone(), "doctor")?);
        let works_here = !config.has_workers() || config.workers.iter().any(|worker| worker.launcher.is_empty());
        for name in config.agent_names().into_iter().filter(|_| works_here) {
            let check = if name == DEFAULT_AGENT { "agent".into() } else { format!("agent {name}") };
            checks.add(&check, site.report_on(name).map(|agent| agent.description));
        }
        if config.land == Land::Pr {
            checks.add("gh", prd_worker::check_gh(repo, &config));
        }
        let has_checks = config.rules.iter().any(|rule| rule.check.is_some());
        let linter = prd_worker::detect::linter(&repo.checkout);
        if let Some(linter) =
            linter.filter(|linter| !has_checks && !config.test.iter().any(|test| test.contains(linter)))
        {
            let rule = format!("add [[rule]] and check = {} to prd.toml", toml::Value::from(linter));
            checks
                .add("lint", Ok(format!("the project has a linter, which cards need not pass; to make them, {rule}")));
        }
        if let Some(virtualenv) =
            prd_worker::virtualenv(repo, &config).filter(|_| config.workers.is_empty() || works_here)
        {
            checks.add(
                "python",
                Ok(format!(
                    "each worktree gets a virtualenv like {}, which imports the worktree's code",
                    virtualenv.display()
                )),
            );
        }
        if let (Ok(target), true) = (target, has_git) {
            let tip = repo.refs().tip(&target)?;
            if has_identity && repo.settings().signs {
                checks.add(
                    "signing",
                    prd_runner::check_commits(repo, &tip).map(|()| "a commit can be signed with nobody there".into()),
                );
            }
            let cancel = crate::signals::cancel()?;
            config.setup.iter().for_each(|setup| output::note(&format!("a new worktree is set up with `{setup}`")));
            if works_here {
                run_commands(
                    StepContext { site: &site, card: None, cancel: &cancel, workers: None },
                    &tip,
                    &mut checks,
                );
            }
            for (name, alone) in each_worker(&config) {
                check_worker(&site, &name, &alone, &tip, &cancel, &mut checks);
            }
        }
    }
    out.result(&checks.results, |_| Page::default())?;
    Ok(checks.results.iter().any(|check| check["ok"] == false).into())
}

fn config_file(client: &Client) -> Result<String> {
    if client.repo.checkout.join(FILE).exists() {
        return Ok("prd.toml is valid".into());
    }
    let unread = some(client.repo.tracked()?.into_iter().filter(|path| path.ends_with("/prd.toml")), 3);
    let unread =
        if unread.is_empty() { unread } else { format!("; {unread} is not read, since it is not at the root") };
    Ok(format!("there is no prd.toml, so the defaults apply{unread}"))
}

fn page(name: &str, result: &Result<String>) -> Page {
    let mut page = Page::default();
    match result {
        Ok(said) => page.line([span("ok    ", GOOD), span(format!("{name:<9} "), BOLD), span(said, PLAIN)]),
        Err(Error { message, hint, .. }) => {
            let (first, rest) = message.split_once('\n').unwrap_or((message, ""));
            page.line([span("FAIL  ", BAD), span(format!("{name:<9} "), BOLD), span(first, PLAIN)]).text(16, rest, DIM);
            page.text(16, &hint.as_ref().map_or(String::new(), |hint| format!("→ {hint}")), PLAIN)
        }
    };
    page
}

fn backlog(client: &Client, restore: bool) -> Result<String> {
    match client.request(Request::records(Select::All)) {
        Ok(response) => Ok(count(response.cards.len(), "card")),
        Err(error)
            if error.damage
                && (restore || output::confirm(&format!("{error}. Restore it from its automatic export?"))?) =>
        {
            Ok(format!("restored {}; the damaged store is kept beside the new one", count(client.restore()?, "card")))
        }
        Err(error) => Err(error),
    }
}

/// Each worker but this machine, by name, with a configuration in which it is the only one.
fn each_worker(config: &Config) -> Vec<(String, Config)> {
    let mut each = Vec::new();
    if !config.launcher.is_empty() {
        each.push(("launcher".to_owned(), Config::default()));
    }
    for worker in config.workers.iter().filter(|worker| !worker.launcher.is_empty()) {
        let mut alone = Config::default();
        alone.workers.push(worker.clone());
        each.push((format!("worker {}", worker.name), alone));
    }
    if config.kubernetes.is_some() {
        let mut alone = Config::default();
        alone.kubernetes.clone_from(&config.kubernetes);
        each.push(("kubernetes".to_owned(), alone));
    }
    each
}

fn check_worker(site: &Arc<Site>, name: &str, alone: &Config, tip: &CommitId, cancel: &Cancel, checks: &mut Checks) {
    output::note(&format!("trying {name}"));
    let fleet = Fleet::new(Arc::clone(site), alone, Patience::Limited, true, |news| {
        // What keeps a worker down for good is the check's own result.
        if let FleetNews::Notice { text, attention: false } = news {
            output::note(&text);
        }
    });
    let agents = fleet.try_first(cancel).map(|agents| {
        let agents = agents.into_values().map(|agent| agent.description);
        format!("has this version of prd, and {}", agents.collect::<Vec<_>>().join("; "))
    });
    if checks.add(name, agents) {
        let courier = Courier { fleet: &fleet, on_wait: &|_| {} };
        run_commands(StepContext { site, card: None, cancel, workers: Some(&courier) }, tip, checks);
    }
    fleet.close();
}

/// Runs the tests and the rules' checks as a card's would be run: on the target, in a worktree, and confined.
fn run_commands(context: StepContext, tip: &CommitId, checks: &mut Checks) {
    let site = context.site;
    let config = &site.config;
    let mut tester = Tester::new(context);
    let passes = checks.add("tests", run(&mut tester, config.test.as_deref(), tip));
    if passes
        && context.workers.is_none()
        && let Some(command) = &config.test
    {
        let agents = config.agent_names().into_iter().filter_map(|name| site.agent(name).ok());
        for agent in agents.filter(|agent| config.sandbox.confines_agent(agent.is_confined_by_default())) {
            let result = match tester.try_as_agent(agent, command, tip) {
                Ok(None) => Ok(format!("`{command}` passes as the agent would run it")),
                Ok(Some(output)) => Err(Error::new(format!("`{command}` fails when the agent runs it\n{output}"))),
                Err(halt) => Err(halt.into()),
            };
            checks.add("as agent", result);
        }
    }
    let others = config.quick_test.iter().map(|command| ("quick", command));
    let gates = config.rules.iter().filter(|rule| rule.on_failure == prd_model::config::OnFailure::Block);
    for (name, command) in others.chain(gates.filter_map(|rule| Some(("rule", rule.check.as_ref()?)))) {
        checks.add(name, run(&mut tester, Some(command), tip));
    }
}

fn run(tester: &mut Tester, command: Option<&str>, tip: &CommitId) -> Result<String> {
    command.into_iter().for_each(|command| output::note(&format!("running `{command}` on {}", tip.short())));
    match (tester.judge(command, tip, None)?, command) {
        (Tested::Failed(output), _) => Err(Error::new(&output).hint(advice(&output, &tester.missing_here()?))),
        (_, None) => Ok("there is no test command, so no card lands without you; set test in prd.toml".into()),
        (Tested::Passed, Some(command)) => Ok(format!("`{command}` passes")),
        (Tested::Flaked(_), Some(command)) => Ok(format!("`{command}` is flaky: it passed only when run again")),
    }
}

/// `missing` is what the user's checkout has that no commit holds.
fn advice(output: &str, missing: &[String]) -> String {
    let words: Vec<&str> = output.split(|c: char| c.is_whitespace() || "\"'`:,()".contains(c)).collect();
    let is_named = |path: &&String| {
        let path = path.trim_end_matches('/');
        words.iter().any(|word| format!("/{word}/").contains(&format!("/{path}/")))
    };
    let is_cache = |path: &&String| path.contains("cache") || path.starts_with(".superpowers");
    let named = some(missing.iter().filter(|path| !is_cache(path)).filter(is_named), 3);
    let others = some(missing.iter().filter(|path| !is_cache(path)), 5);
    let first = output.lines().next().unwrap_or_default();
    if !named.is_empty() {
        format!(
            "it needs {named}, which is in your checkout and in no commit: name it in .worktreeinclude, or have setup in prd.toml make it"
        )
    } else if first.starts_with("The set-up command") {
        "set-up fails before any test runs; mend it, or set another setup in prd.toml".into()
    } else if first.contains("is not installed") {
        "put that program on PATH, or have setup in prd.toml install it".into()
    } else if output.contains("still running after") {
        "if it really takes that long, raise test_minutes under [limits] in prd.toml".into()
    } else if others.is_empty() {
        "the target's last commit fails by itself; if it passes in your checkout, commit what makes it pass".into()
    } else {
        format!(
            "a worktree lacks your uncommitted changes, and these ignored files: {others}; name any that it needs in .worktreeinclude"
        )
    }
}
