//! What Claude Code may do in one call.
//!
//! It loads no settings file. A worktree's are under the agent's control, and their hooks run outside the sandbox; the
//! user's allow rules would add to ours. What a call needs of the user's settings is copied over instead.

use std::path::{Path, PathBuf};
use std::process::Command;

use prd_process::Confinement;
use serde_json::json;

use super::permissions::permissions;
use crate::deny_rules::{claude_folder, read_settings};
use crate::{Call, Place, instructions, text};

const SANDBOX_NOTE: &str = "Each of your commands runs in a sandbox of its own, and ends all that it started. Besides \
    the worktree, only $TMPDIR keeps files from one command to the next. ";

/// Claude Code's own list of skills is an attachment, and those are turned off.
const SKILLS_NOTE: &str = "Superpowers is installed. Its skills are not listed in this session, but the Skill tool \
    loads any of them by its full name, such as superpowers:subagent-driven-development. ";

/// The user's settings that say how to log in and which model to use.
const CARRIED: &[&str] = &[
    "apiKeyHelper",
    "awsAuthRefresh",
    "awsCredentialExport",
    "gcpAuthRefresh",
    "forceLoginMethod",
    "forceLoginOrgUUID",
    "model",
    "modelOverrides",
    "effortLevel",
];

pub(super) fn apply(command: &mut Command, call: &Call, place: &Place, confinement: Option<&Confinement>) {
    let user = read_settings(&claude_folder(place).join("settings.json"));
    let mut settings = json!({"permissions": permissions(call, place, confinement)});
    for key in CARRIED.iter().filter(|key| !user[key].is_null()) {
        settings[key] = user[key].clone();
    }
    // These may be secrets, which do not belong among the arguments.
    for (name, value) in user["env"].as_object().into_iter().flatten() {
        if command.get_envs().all(|(set, _)| set != name.as_str()) {
            command.env(name, value.as_str().map_or_else(|| value.to_string(), str::to_owned));
        }
    }

    let mut tools = String::from(if call.read_only { "Bash,Read,Grep,Glob" } else { "Bash,Read,Grep,Glob,Edit,Write" });
    if call.superpowers {
        let plugins = user["enabledPlugins"].as_object().into_iter().flatten();
        let superpowers = plugins.filter(|(id, _)| id.starts_with("superpowers@"));
        settings["enabledPlugins"] = superpowers.map(|(id, on)| (id.clone(), on.clone())).collect();
        tools += ",Skill,Agent,Task,TodoWrite,TaskCreate,TaskUpdate,TaskList,SendMessage";
    } else {
        settings["disableAllHooks"] = true.into();
        command.arg("--disable-slash-commands");
    }
    let mut note = String::from(if confinement.is_some() { SANDBOX_NOTE } else { "" });
    if settings["enabledPlugins"].as_object().is_some_and(|plugins| plugins.values().any(|on| on == true)) {
        note += SKILLS_NOTE;
    }
    let own = instructions::of_claude_user(place);
    let project = instructions::of_project(
        place,
        &["CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md"],
        &[".claude/rules/*.md", "*/CLAUDE.md", "*/AGENTS.md"],
    );
    command.arg(format!("--append-system-prompt={note}{own}{project}"));
    command.args(["--setting-sources=", "--tools", &tools, "--settings", &settings.to_string()]);
}

/// Where installed plugins are: in Claude Code's own folder, or in that of a local marketplace.
pub(super) fn plugin_folders(claude_folder: &Path) -> Vec<PathBuf> {
    let plugins = claude_folder.join("plugins");
    let marketplaces = read_settings(&plugins.join("known_marketplaces.json"));
    let known = marketplaces.as_object().into_iter().flat_map(|marketplaces| marketplaces.values());
    known.map(|marketplace| text(&marketplace["installLocation"]).into()).chain([plugins]).collect()
}
