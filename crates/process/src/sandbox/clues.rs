//! Working out from a child's output what the sandbox refused it.
//!
//! Inside a sandbox, a hidden file, port or variable is simply not there, and nothing records who looked for it. So a
//! refusal needs two proofs: a complaint in the output that names the thing, and that the thing exists outside and is
//! withheld. The proxy does keep a record, but a tool may shrug off a refused host, so that needs a complaint too.

use std::collections::{BTreeSet, VecDeque};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::network::{Admission, is_loopback, listening_ports};
use super::policy::Policy;
use super::{Access, Refusal};
use crate::output::clip;
use crate::{Place, real};

/// Phrases in lower case, for each kind of complaint.
const MISSING: &[&str] = &[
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
const UNCONNECTED: &[&str] = &["connect"];
const UNWRITABLE: &[&str] = &["read-only file system", "erofs", "not permitted"];
const UNREACHED: &[&str] = &[
    "connection refused",
    "econnrefused",
    "failed to connect",
    "couldn't connect",
    "could not connect",
    "not permitted",
];
const UNRESOLVED: &[&str] = &["resolve host", "eai_again", "enotfound", "unknownhost", "name resolution", "lookup "];
const PROXIED: &[&str] = &["403", "tunnel", "the sandbox refused"];
const UNSET: &[&str] = &[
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

/// A tool that misses one of these needs the whole package.
const MANIFESTS: &[&str] = &["Cargo.toml", "package.json", "go.mod", "pyproject.toml", "pom.xml"];

/// A tool may name the thing this many lines before it gives the cause.
const CONTEXT: usize = 3;
const MOST_COMPLAINTS: usize = 200;
const LONGEST_LINE: usize = 1000;
const MOST_REFUSALS: usize = 10;

/// The latest complaints in a child's output.
#[derive(Default)]
pub(crate) struct Clues {
    recent: VecDeque<String>,
    complaints: VecDeque<Complaint>,
    /// The loopback ports named anywhere, for a complaint that names none, as Python's do not.
    ports: BTreeSet<u16>,
    /// What was run. It is the only clue to a failure that prints nothing.
    command: String,
}

struct Complaint {
    line: String,
    /// The lines before it.
    context: String,
}

/// What complaints are checked against.
pub(super) struct Scene<'a> {
    pub policy: &'a Policy,
    pub place: &'a Place,
    pub by_proxy: &'a BTreeSet<Refusal>,
}

impl Clues {
    pub fn read_command(&mut self, command: &str) {
        self.ports.extend(local_ports(command));
        self.command = command.to_owned();
    }

    pub fn read(&mut self, text: &str) {
        static ANY: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(&COMPLAINTS.concat().join("|")).expect("the phrases are plain"));
        for line in text.lines().map(|line| clip(line.trim(), LONGEST_LINE)).filter(|line| !line.is_empty()) {
            self.ports.extend(local_ports(line));
            if ANY.is_match(&line.to_ascii_lowercase()) {
                if self.complaints.len() == MOST_COMPLAINTS {
                    self.complaints.pop_front();
                }
                let context = self.recent.make_contiguous().join("\n");
                self.complaints.push_back(Complaint { line: line.to_owned(), context });
            }
            if self.recent.len() == CONTEXT {
                self.recent.pop_front();
            }
            self.recent.push_back(line.to_owned());
        }
    }

    pub(super) fn refusals(&self, scene: &Scene) -> Vec<Refusal> {
        let mut found = BTreeSet::new();
        let silent = self.recent.is_empty();
        let errors = || self.complaints.iter().filter(|complaint| !complaint.is_warning());
        if silent || errors().any(Complaint::is_of_proxy) {
            found.extend(scene.by_proxy.iter().cloned());
        }
        for complaint in errors() {
            found.extend(scene.paths(complaint));
            found.extend(scene.ports(complaint, &self.ports));
            found.extend(scene.hosts(complaint));
            if complaint.says(UNSET) {
                found.extend(scene.variables(&complaint.line));
            }
        }
        if silent {
            found.extend(scene.variables(&self.command));
            found.extend(mentioned_paths(&self.command).iter().filter_map(|readings| scene.path(readings, false)));
            found.extend(scene.withheld(&self.ports));
        }
        found.into_iter().take(MOST_REFUSALS).collect()
    }
}

impl Complaint {
    fn says(&self, phrases: &[&str]) -> bool {
        let lower = self.line.to_ascii_lowercase();
        phrases.iter().any(|phrase| lower.contains(phrase))
    }

    /// Whether the tool went on regardless. Pip gives the cause of a failed download only while it retries.
    fn is_warning(&self) -> bool {
        self.says(&["warn"]) && !self.says(&["retrying"])
    }

    /// Whether it is how a client reports the proxy's answer, unlike a test that got a 403 from its own server.
    fn is_of_proxy(&self) -> bool {
        let failed_tunnel = self.says(&["tunnel"]) && self.says(&["403", "unsuccessful"]);
        failed_tunnel || self.says(&["403 from proxy", "url returned error: 403", "the sandbox refused"])
    }

    fn with_context(&self) -> String {
        format!("{}\n{}", self.context, self.line)
    }
}

impl Scene<'_> {
    fn paths(&self, complaint: &Complaint) -> Vec<Refusal> {
        let writing = complaint.says(UNWRITABLE);
        let any_kind = writing || complaint.says(MISSING);
        if !any_kind && !complaint.says(UNCONNECTED) {
            return Vec::new();
        }
        // Rust and Python may give the path in one line, and the cause by itself in a later one.
        let bare_cause = complaint.says(&["(os error", "[errno"]) && !complaint.line.contains(['/', '\'']);
        let text = if bare_cause { complaint.with_context() } else { complaint.line.clone() };
        let lines = text.lines().filter(|line| !line.starts_with("File \""));
        let found = lines.flat_map(mentioned_paths).filter_map(|readings| self.path(&readings, writing));
        found.filter(|refusal| any_kind || matches!(refusal, Refusal::Socket(_))).collect()
    }

    /// `readings` are the ways in which one mention can end, the longest first.
    fn path(&self, readings: &[&str], writing: bool) -> Option<Refusal> {
        let paths = &self.policy.paths;
        let home = real(&self.place.path("HOME")?);
        let absolute = |text: &&str| text.strip_prefix("~/").map_or(self.place.dir.join(text), |rest| home.join(rest));
        let shown = |path: &Path| path.strip_prefix(&home).map_or(path.to_owned(), |rest| Path::new("~").join(rest));
        let locate = |path: PathBuf| path.canonicalize().ok().or_else(|| first_missing(&path).filter(|_| writing));
        let path = readings.iter().map(absolute).find_map(locate)?;
        // No setting opens these, or should: a complaint about them is the command's own fault.
        let fixed = [&self.place.dir, &self.place.sandbox.git_dir].map(|path| real(path));
        let own = ["/proc", "/dev", "/.prd"].map(PathBuf::from);
        if fixed.iter().chain(&own).any(|folder| path.starts_with(folder)) || home.starts_with(&path) {
            return None;
        }
        // By chance, the route `/media` may be a folder too, and `/tmp/out` may be left from the user's own test run.
        if path.parent() == Some(Path::new("/")) || (path.parent() == Some(Path::new("/tmp")) && path.is_file()) {
            return None;
        }
        let is_socket = path.metadata().is_ok_and(|file| file.file_type().is_socket());
        let leads_to_rule = paths.rules.keys().any(|ruled| ruled.starts_with(&path));
        match paths.access(&path) {
            Access::Hidden if is_socket => Some(Refusal::Socket(shown(&path))),
            Access::Hidden if path.exists() && !leads_to_rule => {
                let is_manifest = MANIFESTS.iter().any(|name| path.ends_with(name));
                Some(Refusal::Read(shown(
                    path.parent().filter(|folder| is_manifest && *folder != home).unwrap_or(&path),
                )))
            }
            Access::Hidden | Access::Read if writing && !leads_to_rule => Some(Refusal::Write(shown(&path))),
            _ => None,
        }
    }

    fn ports(&self, complaint: &Complaint, named_elsewhere: &BTreeSet<u16>) -> Vec<Refusal> {
        if !complaint.says(UNREACHED) {
            return Vec::new();
        }
        let named: BTreeSet<u16> = local_ports(&complaint.line).into_iter().collect();
        self.withheld(if named.is_empty() { named_elsewhere } else { &named })
    }

    /// Those of `ports` on which a service of this machine listens, out of reach.
    fn withheld(&self, ports: &BTreeSet<u16>) -> Vec<Refusal> {
        if ports.is_empty() {
            return Vec::new();
        }
        let withheld = &listening_ports().unwrap_or_default() - &self.policy.network.ports;
        ports.intersection(&withheld).map(|port| Refusal::Port(*port)).collect()
    }

    /// Of the hosts that the proxy refused, those that a program complains of by name.
    fn hosts(&self, complaint: &Complaint) -> Vec<Refusal> {
        let is_named = |refusal: &&Refusal| matches!(refusal, Refusal::Host(host) if complaint.says(&[host]));
        let mut found: Vec<Refusal> = self.by_proxy.iter().filter(is_named).cloned().collect();
        // A program that ignores the proxy finds no name server.
        if complaint.says(UNRESOLVED) {
            let last = complaint.line.rsplit(' ').next().unwrap_or_default().to_ascii_lowercase();
            let is_name =
                last.contains('.') && last.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-".contains(&byte));
            let is_real = !last.ends_with('.') && !last.ends_with(".invalid") && !is_loopback(&last);
            if is_name && is_real && self.policy.network.admission(&last, 443) == Admission::Refused {
                found.push(Refusal::Host(last));
            }
        }
        found
    }

    fn variables(&self, text: &str) -> Vec<Refusal> {
        let rules = &self.policy.variables;
        let withheld = |name: &&str| {
            let value = self.place.path(name);
            value.is_some_and(|value| rules.pass(name, &value.to_string_lossy()).is_none())
        };
        let could_be_name = |word: &&str| word.len() > 2 && !word.contains(char::is_lowercase);
        let is_replaced = |name: &str| rules.set.contains_key(name) || name.ends_with("_PROXY");
        let names = words(text).filter(could_be_name).filter(|name| !is_replaced(name));
        names.filter(withheld).map(|name| Refusal::Variable(name.to_owned())).collect()
    }
}

/// The real path of the first file or folder that must be made for `path` to exist.
fn first_missing(path: &Path) -> Option<PathBuf> {
    let missing = path.ancestors().take_while(|ancestor| !ancestor.exists()).last()?;
    Some(missing.parent()?.canonicalize().ok()?.join(missing.file_name()?))
}

fn local_ports(text: &str) -> Vec<u16> {
    static LOCAL_PORT: LazyLock<Regex> = LazyLock::new(|| {
        let host = r"(?:localhost|127\.0\.0\.1|::1\]?)";
        Regex::new(&format!(r#"{host}(?:[:/ ]|['"], ?|[ -~]{{0,30}}?port[ =:])([0-9]{{2,5}})"#)).expect("it is valid")
    });
    LOCAL_PORT.captures_iter(text).filter_map(|found| found[1].parse().ok()).collect()
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_')
}

/// For each place in `line` where a path starts, the ways in which it can end, since it may hold spaces.
fn mentioned_paths(line: &str) -> Vec<Vec<&str>> {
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
