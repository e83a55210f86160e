//! Keeping the values of secret environment variables out of text.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::ffi::OsStr;
use std::path::Path;

/// Shorter values, such as `1` or `true`, would match ordinary text.
const SHORTEST: usize = 8;
const LONGEST_WORD: usize = 12;

/// A variable is secret if a word of its name ends in one of these.
const ENDINGS: &[&str] =
    &["KEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL", "CREDENTIALS", "COOKIE", "AUTH"];

/// Hides the values of this process's secret-looking environment variables.
pub fn redact(text: &str) -> String {
    Secrets::with([]).hide(text).into_owned()
}

/// The same for text that an agent will work from.
///
/// A value that is one plain word, such as `postgres`, stays: hiding it would garble requirements and diffs.
pub fn redact_for_agent(text: &str) -> String {
    Secrets::with([]).without_words().hide(text).into_owned()
}

/// The values to hide, longest first, so that one that contains another is hidden whole.
pub(crate) struct Secrets(Vec<String>);

impl Secrets {
    /// Those of this process, and those among `extra`.
    pub fn with<'a>(extra: impl IntoIterator<Item = (&'a OsStr, Option<&'a OsStr>)>) -> Secrets {
        let extra = extra.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?.to_owned())));
        let mut values = Vec::new();
        for (name, value) in std::env::vars_os().chain(extra) {
            let (Ok(name), Ok(value)) = (name.into_string(), value.into_string()) else { continue };
            if is_secret(&name) && !(value.starts_with('/') && Path::new(&value).exists()) {
                // Output is redacted line by line.
                values.extend(value.lines().map(|line| line.trim().to_owned()));
            }
            values.extend(url_password(&value).map(str::to_owned));
        }
        values.retain(|value| value.len() >= SHORTEST);
        values.sort_by_key(|value| Reverse(value.len()));
        Secrets(values)
    }

    fn without_words(mut self) -> Secrets {
        self.0.retain(|value| value.len() > LONGEST_WORD || !value.bytes().all(|byte| byte.is_ascii_lowercase()));
        self
    }

    pub fn hide<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.0.iter().fold(Cow::Borrowed(text), |text, secret| match text.contains(secret) {
            true => Cow::Owned(text.replace(secret, "[redacted]")),
            false => text,
        })
    }
}

fn is_secret(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let telling = |word: &str| matches!(word, "PASS" | "PAT") || ENDINGS.iter().any(|ending| word.ends_with(ending));
    !name.starts_with("GIT_CONFIG_KEY_") && name.split('_').any(telling)
}

/// The `:password@` of a URL, with its delimiters, since a local database's password is often an everyday word.
fn url_password(value: &str) -> Option<&str> {
    let authority = value.split_once("://")?.1.split('/').next()?;
    authority.get(authority.find(':')?..=authority.rfind('@')?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hides_secrets_and_nothing_else() {
        let variables = [
            ("MY_API_KEY", "sk-0123456789"),
            ("PGPASSWORD", "correct-horse"),
            ("DEPLOY_KEY", "first-line-of-key\nsecond-line-of-key"),
            ("DATABASE_URL", "postgres://app:postgres@db:5432/app"),
            ("GIT_AUTHOR_NAME", "Ada Lovelace"),
            ("USE_TOKEN", "true"),
            ("POSTGRES_PASSWORD", "database"),
        ];
        let secrets = Secrets::with(variables.map(|(name, value)| (name.as_ref(), Some(value.as_ref()))));
        assert_eq!(secrets.hide("sk-0123456789 correct-horse second-line-of-key"), "[redacted] [redacted] [redacted]");
        assert_eq!(secrets.hide("postgres://app:postgres@db"), "postgres://app[redacted]db");
        assert_eq!(secrets.hide("Ada Lovelace, true"), "Ada Lovelace, true");
        assert_eq!(secrets.hide("the database"), "the [redacted]");
        assert_eq!(secrets.without_words().hide("the database, correct-horse"), "the database, [redacted]");
    }
}
