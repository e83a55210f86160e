//! Claude Code's login. An exported API key would override a subscription, even one that the user has rejected there.

use semver::Version;
use serde_json::Value;

use crate::account::{Account, Probe, exported};
use crate::text;

const LEAST: Version = Version::new(2, 1, 223);
const KEY: &str = "ANTHROPIC_API_KEY";

pub(crate) fn account(probe: &Probe, prefers_key: bool) -> Result<Account, String> {
    probe.check_version(LEAST, "@anthropic-ai/claude-code")?;
    let is_set = |name| !exported(&[name], probe.place).is_empty();
    let by_key = || Account::paid_by(format!("the API key in {KEY}"));
    if prefers_key && is_set(KEY) {
        return Ok(by_key());
    }
    let status: Value = serde_json::from_str(&probe.run(&["auth", "status"], &[KEY]).0).unwrap_or_default();
    let has_own_token = is_set("CLAUDE_CODE_OAUTH_TOKEN") && !is_set("ANTHROPIC_AUTH_TOKEN");
    let subscription = || Account::subscription("your Claude subscription", &[KEY], probe.place);
    Ok(match text(&status["authMethod"]) {
        "claude.ai" if status["apiKeySource"].is_null() => subscription(),
        "oauth_token" if has_own_token => subscription(),
        "oauth_token" => Account::paid_by("the token in ANTHROPIC_AUTH_TOKEN"),
        "third_party" => Account::paid_by(format!("your account at {}", text(&status["apiProvider"]))),
        _ if is_set(KEY) => by_key(),
        "none" => return Err("Claude Code is not logged in; run: claude auth login".into()),
        "" => Account::default(),
        _ => Account::paid_by(format!("the API key from {}", text(&status["apiKeySource"]))),
    })
}
