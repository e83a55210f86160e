//! The settings that override the user's Codex configuration for one call.

use prd_process::real;
use serde_json::json;

use crate::{Call, Place, instructions};

const ALWAYS: &[&str] = &[
    "approval_policy=\"never\"",
    // A login shell may reset PATH.
    "allow_login_shell=false",
    // Its own sandbox is off, since on macOS one cannot start inside another.
    "default_permissions=\":danger-full-access\"",
    "sandbox_mode=\"danger-full-access\"",
    "features.hooks=false",
    "features.memories=false",
    "features.unbounded_connection_retries=false",
];

const CONFINED: &[&str] = &[
    // The sandbox has chosen the variables already, and the user may have named a token.
    "shell_environment_policy.inherit=\"all\"",
    "shell_environment_policy.ignore_default_excludes=true",
    // These would reach the web, and the user's accounts and screen, from outside the sandbox.
    "web_search=\"disabled\"",
    "features.apps=false",
    "features.browser_use=false",
    "features.computer_use=false",
    "features.shell_snapshot=false",
];

/// Hides keys and tokens from commands.
const UNCONFINED: &[&str] = &["shell_environment_policy.ignore_default_excludes=false"];

const WITHOUT_SUPERPOWERS: &[&str] =
    &["features.plugins=false", "features.multi_agent=false", "skills.include_instructions=false"];

/// Codex itself reports a configuration that it cannot read.
pub(super) fn of_user(place: &Place) -> toml::Table {
    let text = std::fs::read_to_string(super::home(place).join("config.toml")).unwrap_or_default();
    text.parse().unwrap_or_default()
}

/// Each is `key=value`, with the value in TOML.
pub(super) fn all(call: &Call, place: &Place, confined: bool) -> Vec<String> {
    let mut fixed = [ALWAYS, if confined { CONFINED } else { UNCONFINED }].concat();
    if !call.superpowers {
        fixed.extend(WITHOUT_SUPERPOWERS);
    }
    let mut settings: Vec<String> = fixed.into_iter().map(String::from).collect();
    let user = of_user(place);

    let project = instructions::of_project(place, &["AGENTS.md"], &["*/AGENTS.md"]);
    if !project.is_empty() {
        let own = user.get("developer_instructions").and_then(toml::Value::as_str).unwrap_or_default();
        settings.push(format!("developer_instructions={}", json!(format!("{own}\n\n{project}").trim())));
    }
    if confined && let Some(servers) = user.get("mcp_servers").and_then(toml::Value::as_table) {
        let off: Vec<String> = servers.keys().map(|name| format!("{}={{enabled=false}}", json!(name))).collect();
        settings.push(format!("mcp_servers={{{}}}", off.join(",")));
    }
    // A trusted worktree's `.codex/config.toml` could start programs outside the sandbox.
    settings.push(format!("projects={{{}={{trust_level=\"untrusted\"}}}}", json!(real(&place.dir).to_string_lossy())));
    settings
}
