//! The signs by which a name or a value is taken for a secret.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

/// Shorter values, such as `1` or `true`, would match ordinary text.
const SHORTEST: usize = 8;
const LONGEST_WORD: usize = 12;
const SHORTEST_RANDOM: usize = 16;

/// A word of a name that ends in one of these says that the value is a secret.
const TELLING: &[&str] =
    &["TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL", "CREDENTIALS", "APIKEY", "AUTHIDENT"];
/// These words name harmless things as well, as in `SORT_KEY`.
const AMBIGUOUS: &[&str] = &["KEY", "AUTH", "COOKIE", "SALT"];
/// A name that ends in one of these says something about a secret, and does not hold it.
const DESCRIPTIVE: &str = "ALGORITHM AUDIENCE BACKEND DIR DOMAIN EMAIL ENABLED ENDPOINT EXPIRY FIELD FILE HEADER HOST ID \
    ISSUER LENGTH METHOD MODE NAME PATH PORT PREFIX PROVIDER REGION SCOPE SOCK TTL TYPE URI URL USER USERNAME";

/// Parts of a value that say that it stands in for a secret.
const STAND_INS: &str = "changeme change-me change_me dummy example password placeholder xxxx your- your_ ${ <";

/// Tokens that their issuers made recognisable.
const SHAPES: &[(&str, &str)] = &[
    ("a GitHub token", r"gh[pousr]_[A-Za-z0-9]{18,}|github_pat_[A-Za-z0-9_]{30,}"),
    ("a GitLab token", r"glpat-[A-Za-z0-9_-]{20,}"),
    ("an AWS access key", r"A[KS]IA[A-Z0-9]{16}(?-u:\b)"),
    ("an Anthropic key", r"sk-ant-[a-z]+[0-9]{2}-[A-Za-z0-9_-]{20,}"),
    ("an OpenAI key", r"sk-(?:proj|svcacct|admin)-[A-Za-z0-9_-]{32,}|sk-[A-Za-z0-9]{40,}"),
    ("a Google API key", r"AIza[A-Za-z0-9_-]{35}"),
    ("a Slack token", r"xox[abeprs]-[0-9]{6,}-[A-Za-z0-9-]{10,}"),
    ("a Stripe key", r"[rs]k_live_[A-Za-z0-9]{20,}"),
    ("an npm token", r"npm_[A-Za-z0-9]{36}"),
    ("a PyPI token", r"pypi-AgE[A-Za-z0-9_-]{40,}"),
    ("a Hugging Face token", r"hf_[A-Za-z0-9]{34}"),
    ("a private key", r"BEGIN [A-Z ]*PRIVATE KEY-----(?:\\n|[ \r\n\t])+[A-Za-z0-9+/]{40,}"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Certainty {
    /// Worth hiding from people, but it could as well be an ordinary word of the project, such as `postgres`.
    Possible,
    Certain,
}

/// How surely `name` says that its value is a secret.
pub(crate) fn of_name(name: &str) -> Option<Certainty> {
    let name = name.to_ascii_uppercase();
    let words: Vec<&str> = name.split(|letter: char| !letter.is_ascii_alphanumeric()).collect();
    let has = |wanted: &[&str]| words.iter().any(|word| wanted.contains(word));
    let descriptive = DESCRIPTIVE.split(' ').any(|word| words.last() == Some(&word));
    if descriptive || has(&["PUBLIC", "PUBLISHABLE"]) || name.starts_with("GIT_CONFIG_KEY_") {
        return None;
    }
    let telling = words.iter().any(|word| TELLING.iter().any(|ending| word.ends_with(ending)));
    let qualified_key = has(&["KEY"]) && has(&["API", "ACCESS", "PRIVATE", "DEPLOY", "SIGNING", "ENCRYPTION"]);
    if telling || qualified_key || has(&["PASS", "PAT"]) {
        return Some(Certainty::Certain);
    }
    has(AMBIGUOUS).then_some(Certainty::Possible)
}

/// The secrets within the value of a variable or setting. Each is at most one line.
pub(crate) fn in_value<'a>(name: &str, value: &'a str) -> Vec<(&'a str, Certainty)> {
    let mut found = Vec::new();
    if let Some(delimited) = url_password(value) {
        let password = &delimited[1..delimited.len() - 1];
        found.push(match is_ordinary(password) {
            // With its delimiters, since a local database's password is often an everyday word.
            true => (delimited, Certainty::Possible),
            false => (password, Certainty::Certain),
        });
    }
    let is_location = value.contains("://") || (value.starts_with(['/', '~', '.']) && !is_random(value));
    if let Some(by_name) = of_name(name).filter(|_| !is_location) {
        for line in value.lines().map(str::trim).filter(|line| !line.starts_with("-----")) {
            let certain =
                is_random(line) || has_long_code(line) || (by_name == Certainty::Certain && !is_ordinary(line));
            found.push((line, if certain { Certainty::Certain } else { Certainty::Possible }));
        }
    }
    found.retain(|(secret, _)| secret.len() >= SHORTEST);
    found
}

/// The tokens of well-known shapes in `text`, each with what it is.
pub(crate) fn shaped(text: &str) -> Vec<(&str, &'static str)> {
    static PATTERNS: LazyLock<Vec<(&str, Regex)>> = LazyLock::new(|| {
        let compile = |pattern| Regex::new(&format!(r"(?-u:\b)(?:{pattern})")).expect("the shapes are valid");
        SHAPES.iter().map(|(what, pattern)| (*what, compile(pattern))).collect()
    });
    let found =
        PATTERNS.iter().flat_map(|(what, pattern)| pattern.find_iter(text).map(|token| (token.as_str(), *what)));
    let varied = |token: &str| token.bytes().rev().take(16).collect::<HashSet<u8>>().len() > 3;
    found.filter(|(token, _)| varied(token) && !token.contains("EXAMPLE")).collect()
}

/// Whether a program is likely to hold `value` for reasons of its own.
fn is_ordinary(value: &str) -> bool {
    let lower = value.to_ascii_lowercase();
    let all = |class: fn(&u8) -> bool| value.as_bytes().iter().all(class);
    let word = value.len() <= LONGEST_WORD && (all(u8::is_ascii_alphabetic) || all(u8::is_ascii_digit));
    let stand_in = STAND_INS.split(' ').any(|part| lower.starts_with(part) && value.len() <= 2 * LONGEST_WORD);
    let for_tests =
        ["test", "dev", "local"].iter().any(|start| lower.starts_with(start)) && value.len() < SHORTEST_RANDOM;
    value.len() < SHORTEST || word || stand_in || for_tests
}

/// Whether `value` looks generated: one long word in which digits and letters often take turns.
pub(crate) fn is_random(value: &str) -> bool {
    let encoded = value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=_-.".contains(&byte));
    let turn = |pair: &&[u8]| pair[0].is_ascii_digit() && pair[1].is_ascii_alphabetic();
    encoded && value.len() >= SHORTEST_RANDOM && value.as_bytes().windows(2).filter(turn).count() >= 3
}

/// Whether `value` has an unbroken run of letters and digits that is too long to be a word.
fn has_long_code(value: &str) -> bool {
    let mut runs = value.split(|letter: char| !letter.is_ascii_alphanumeric());
    runs.any(|run| run.len() >= SHORTEST_RANDOM && run.contains(|letter: char| letter.is_ascii_digit()))
}

/// The `:password@` of a URL.
fn url_password(value: &str) -> Option<&str> {
    let authority = value.split_once("://")?.1.split('/').next()?;
    authority.get(authority.find(':')?..=authority.rfind('@')?).filter(|delimited| delimited.len() > 2)
}

/// `text` without the user and password of any web address in it.
pub(crate) fn without_logins(text: &str) -> String {
    static LOGIN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(https?://)[^/ \t\n"']*@"#).expect("the pattern is valid"));
    match text.contains('@') {
        true => LOGIN.replace_all(text, "$1").into_owned(),
        false => text.to_owned(),
    }
}
