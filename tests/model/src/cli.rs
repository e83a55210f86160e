//! Pointing a real agent CLI at a scripted model, and refusing to where it could reach anything else.

use std::path::{Path, PathBuf};
use std::{env, fs};

use serde_json::json;

use crate::Model;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cli {
    Claude,
    Codex,
    /// Gemini CLI, as an ACP agent.
    Gemini,
}

/// How to start a CLI.
#[derive(Clone, Debug)]
pub struct Setup {
    /// The value of `kind` under `[agent]`.
    pub kind: &'static str,
    /// The value of `command`: the test copy, by its absolute path.
    pub command: Vec<String>,
    /// The whole environment, with `HOME` and `PATH`.
    pub env: Vec<(String, String)>,
}

impl Cli {
    /// Writes the CLI's configuration under `home`, a temporary folder.
    ///
    /// # Panics
    ///
    /// Unless `PRD_TEST_AGENTS` names the npm install and loopback is the only network, as under `.ci/agents`.
    pub fn set_up(self, model: &Model, home: &Path) -> Setup {
        let programs = isolated_install().join("bin");
        let program = |name: &str| programs.join(name).display().to_string();
        let url = model.url();
        let configure = |file: &str, text: String| {
            let file = home.join(file);
            fs::create_dir_all(file.parent().expect("it is under home")).and_then(|()| fs::write(file, text)).unwrap();
        };
        let (kind, command, variables) = match self {
            Cli::Claude => {
                let variables = vec![
                    ("ANTHROPIC_BASE_URL", url.as_str()),
                    ("ANTHROPIC_API_KEY", "dummy-model-key"),
                    ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
                    ("DISABLE_AUTOUPDATER", "1"),
                ];
                ("claude", vec![program("claude")], variables)
            }
            Cli::Codex => {
                configure(".codex/config.toml", codex_config(&url));
                ("codex", vec![program("codex")], vec![("SCRIPTED_API_KEY", "dummy-model-key")])
            }
            Cli::Gemini => {
                let settings = json!({
                    "security": {"auth": {"selectedType": "gemini-api-key"}},
                    "privacy": {"usageStatisticsEnabled": false},
                    "general": {"enableAutoUpdate": false},
                    // With no model named, it would first ask one to choose.
                    "model": {"name": "gemini-2.5-flash"},
                });
                configure(".gemini/settings.json", settings.to_string());
                let variables = vec![("GOOGLE_GEMINI_BASE_URL", url.as_str()), ("GEMINI_API_KEY", "dummy-model-key")];
                ("acp", vec![program("gemini"), "--acp".into()], variables)
            }
        };
        let mut env: Vec<_> = variables.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        env.push(("HOME".into(), home.display().to_string()));
        env.push(("PATH".into(), format!("{}:{}", programs.display(), env::var("PATH").unwrap_or_default())));
        env.extend(env::var("RUSTUP_HOME").map(|folder| ("RUSTUP_HOME".into(), folder)));
        Setup { kind, command, env }
    }
}

fn isolated_install() -> PathBuf {
    let install = env::var_os("PRD_TEST_AGENTS").expect("PRD_TEST_AGENTS is not set; run .ci/agents");
    let devices = fs::read_to_string("/proc/net/dev").expect("real CLIs are tested on Linux only");
    let names: Vec<&str> = devices.lines().filter_map(|line| Some(line.split_once(':')?.0.trim())).collect();
    assert_eq!(names, ["lo"], "loopback must be the only network; run .ci/agents");
    install.into()
}

fn codex_config(url: &str) -> String {
    format!(
        r#"model = "gpt-5.5"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features.plugins = false

[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
env_key = "SCRIPTED_API_KEY"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 1
"#
    )
}
