//! Reads a line of output that complains: of what, and which paths and ports it names.

use std::sync::LazyLock;

use regex::Regex;

/// Phrases in lower case, for each kind of complaint.
pub const MISSING: &[&str] = &[
    "no such file",
    "enoent",
    "not found",
    "cannot find",
    "can't find",
    "could not find",
    "cannot open",
    "can't open",
    "could not open",
    "not exist",
    "nosuchfile",
    "failed to read",
    "permission denied",
    "not permitted",
];
pub const UNCONNECTED: &[&str] = &["connect"];
pub const UNWRITABLE: &[&str] = &["read-only file system", "erofs", "not permitted"];
pub const UNREACHED: &[&str] = &[
    "connection refused",
    "econnrefused",
    "failed to connect",
    "couldn't connect",
    "could not connect",
    "not permitted",
];
pub const UNRESOLVED: &[&str] =
    &["resolve host", "eai_again", "enotfound", "unknownhost", "name resolution", "lookup "];
const PROXIED: &[&str] = &["403", "tunnel", "the sandbox refused"];
pub const UNSET: &[&str] = &[
    "not set",
    "unset",
    "unbound",
    "missing",
    "keyerror",
    "require",
    "need",
    "is empty",
    "please set",
    "not defined",
    "must be set",
    "notpresent",
    "environment variable",
];
const COMPLAINTS: &[&[&str]] = &[MISSING, UNCONNECTED, UNWRITABLE, UNREACHED, UNRESOLVED, PROXIED, UNSET];

pub struct Complaint {
    pub line: String,
    /// The lines before it.
    pub context: String,
}

impl Complaint {
    pub fn says(&self, phrases: &[&str]) -> bool {
        let lower = self.line.to_ascii_lowercase();
        phrases.iter().any(|phrase| lower.contains(phrase))
    }

    /// Whether the tool went on regardless. Pip gives the cause of a failed download only while it retries.
    pub fn is_warning(&self) -> bool {
        self.says(&["warn"]) && !self.says(&["retrying"])
    }

    /// Whether it is how a client reports the proxy's answer, unlike a test that got a 403 from its own server.
    pub fn is_of_proxy(&self) -> bool {
        let failed_tunnel = self.says(&["tunnel"]) && self.says(&["403", "unsuccessful"]);
        failed_tunnel || self.says(&["403 from proxy", "url returned error: 403", "the sandbox refused"])
    }

    pub fn with_context(&self) -> String {
        format!("{}\n{}", self.context, self.line)
    }
}

pub fn is_complaint(line: &str) -> bool {
    static ANY: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&COMPLAINTS.concat().join("|")).expect("the phrases are plain"));
    ANY.is_match(&line.to_ascii_lowercase())
}

pub fn local_ports(text: &str) -> Vec<u16> {
    static LOCAL_PORT: LazyLock<Regex> = LazyLock::new(|| {
        let host = r"(?:localhost|127\.0\.0\.1|::1\]?)";
        Regex::new(&format!(r#"{host}(?:[:/ ]|['"], ?|[ -~]{{0,30}}?port[ =:])([0-9]{{2,5}})"#)).expect("it is valid")
    });
    LOCAL_PORT.captures_iter(text).filter_map(|found| found[1].parse().ok()).collect()
}

/// For each place in `line` where a path starts, the ways in which it can end, since it may hold spaces.
pub fn mentioned_paths(line: &str) -> Vec<Vec<&str>> {
    static START: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?:^|[ '"`‘(=]|://)(/[^/ ]|~/|\.\./)"#).expect("the pattern is valid"));
    let starts = START.captures_iter(line).filter_map(|found| found.get(1));
    let readings = |start: usize| {
        let rest = &line[start..];
        let whole = rest.split(['\'', '"', '`', '’', ':', ')', ',']).next().unwrap_or(rest);
        let shorter = whole.rmatch_indices(' ').map(|(end, _)| &whole[..end]);
        [whole].into_iter().chain(shorter).map(|path| path.trim_end_matches('.')).collect()
    };
    starts.map(|start| readings(start.start())).collect()
}
