//! Codex's login. `codex exec` would prefer an exported API key to a ChatGPT login.

use semver::Version;

use crate::account::{Account, Probe, exported};

/// The sandbox relies on `codex exec-server`, which is experimental, and was tested from this version on.
const LEAST: Version = Version::new(0, 177, 0);
const KEY: &str = "CODEX_API_KEY";

pub(crate) fn account(probe: &Probe, prefers_key: bool) -> Result<Account, String> {
    probe.check_version(LEAST, "@openai/codex")?;
    let is_set = |name| !exported(&[name], probe.place).is_empty();
    let settings = super::settings::of_user(probe.place);
    let name = settings.get("model_provider").and_then(toml::Value::as_str).unwrap_or("openai");
    let provider = |key| settings.get("model_providers")?.get(name)?.get(key);
    if name != "openai" && provider("requires_openai_auth").and_then(toml::Value::as_bool) != Some(true) {
        return match provider("env_key").and_then(toml::Value::as_str) {
            Some(key) if !is_set(key) => Err(format!("Codex's provider {name} needs a key in {key}, which is not set")),
            _ => Ok(Account::paid_by(format!("the provider {name} of your Codex configuration"))),
        };
    }
    let by_key = || Account::paid_by(format!("the API key in {KEY}"));
    if prefers_key && is_set(KEY) {
        return Ok(by_key());
    }
    let (stdout, stderr) = probe.run(&["login", "status"], &[KEY]);
    let says = |words| stdout.contains(words) || stderr.contains(words);
    if says("ChatGPT") {
        Ok(Account::subscription("your ChatGPT subscription", &[KEY], probe.place))
    } else if is_set(KEY) {
        Ok(by_key())
    } else if says("Not logged in") {
        Err("Codex is not logged in; run: codex login".into())
    } else if says("API key") {
        Ok(Account::paid_by("the API key that Codex has stored"))
    } else {
        Ok(Account::default())
    }
}
