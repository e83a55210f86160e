//! What Claude Code may do in one call.
//!
//! It loads no settings file. A worktree's are under the agent's control, and their hooks run outside the sandbox; the
//! user's allow rules would add to ours. What a call needs of the user's settings is copied over instead.

use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use crate::sandbox::{self, Access, MODEL_KEYS, real};
use crate::{Call, Place, instructions};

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

pub(super) fn apply(command: &mut Command, call: &Call, place: &Place) {
    let user = user_settings(place);
    let mut settings = json!({"sandbox": confinement(call, place), "permissions": permissions(call, place, &user)});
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
    let own = place.folder("CLAUDE_CONFIG_DIR", ".claude").map(|folder| real(&folder.join("CLAUDE.md")));
    let own = own.and_then(|file| Some(instructions::read(file.parent()?, &[file.file_name()?.to_str()?])));
    let project = instructions::read(&place.dir, &["CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md"]);
    command.arg(format!("--append-system-prompt={}{project}", own.unwrap_or_default()));
    command.args(["--setting-sources=", "--tools", &tools, "--settings", &settings.to_string()]);
}

fn user_settings(place: &Place) -> Value {
    let file = place.folder("CLAUDE_CONFIG_DIR", ".claude").map(|folder| folder.join("settings.json"));
    let text = file.and_then(|file| std::fs::read_to_string(file).ok()).unwrap_or_default();
    serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap_or_default()
}

/// The rules travel with the sandbox's settings, so that if Claude Code ignores those as invalid, nothing is allowed.
fn permissions(call: &Call, place: &Place, user: &Value) -> Value {
    let mut allow = vec!["Bash", "Read"];
    let mut deny = user["permissions"]["deny"].as_array().cloned().unwrap_or_default();
    if !call.read_only {
        allow.push("Edit(./**)");
        deny.push("Edit(./.git)".into());
    }
    if call.superpowers {
        allow.extend(["Skill", "Agent"]);
    }
    deny.extend(sandbox::logins(place).iter().map(|file| format!("Read(/{})", file.display()).into()));
    json!({"allow": allow, "deny": deny})
}

fn confinement(call: &Call, place: &Place) -> Value {
    let Access { writable, kept } = Access::of(call, place);
    let any = ["*".to_owned()];
    let hosts = if place.sandbox.hosts.is_empty() { &any[..] } else { &place.sandbox.hosts };
    let keys: Vec<Value> = MODEL_KEYS.iter().map(|name| json!({"name": name, "mode": "deny"})).collect();
    json!({
        "enabled": true,
        "failIfUnavailable": true,
        "allowUnsandboxedCommands": false,
        "filesystem": {"allowWrite": texts(&writable), "denyWrite": texts(&kept)},
        // On macOS, Go needs this service to verify a certificate.
        "network": {"allowedDomains": hosts, "allowLocalBinding": true, "allowMachLookup": ["com.apple.trustd.agent"]},
        "credentials": {"envVars": keys},
    })
}

fn texts(paths: &[PathBuf]) -> Vec<String> {
    paths.iter().map(|path| path.display().to_string()).collect()
}
