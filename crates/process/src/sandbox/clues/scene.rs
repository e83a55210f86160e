//! Checks that what a complaint names exists outside the sandbox, and is withheld.

use std::collections::BTreeSet;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use super::complaint::{
    Complaint, MISSING, UNCONNECTED, UNREACHED, UNRESOLVED, UNWRITABLE, local_ports, mentioned_paths,
};
use crate::sandbox::network::{Admission, is_loopback, listening_ports};
use crate::sandbox::policy::Policy;
use crate::sandbox::{Access, Refusal};
use crate::{Place, real};

/// A tool that misses one of these needs the whole package.
const MANIFESTS: &[&str] = &["Cargo.toml", "package.json", "go.mod", "pyproject.toml", "pom.xml"];

/// What complaints are checked against.
pub(in crate::sandbox) struct Scene<'a> {
    pub policy: &'a Policy,
    pub place: &'a Place,
    pub by_proxy: &'a BTreeSet<Refusal>,
}

impl Scene<'_> {
    pub(super) fn paths(&self, complaint: &Complaint) -> Vec<Refusal> {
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
    pub(super) fn path(&self, readings: &[&str], writing: bool) -> Option<Refusal> {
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

    pub(super) fn ports(&self, complaint: &Complaint, named_elsewhere: &BTreeSet<u16>) -> Vec<Refusal> {
        if !complaint.says(UNREACHED) {
            return Vec::new();
        }
        let named: BTreeSet<u16> = local_ports(&complaint.line).into_iter().collect();
        self.withheld(if named.is_empty() { named_elsewhere } else { &named })
    }

    /// Those of `ports` on which a service of this machine listens, out of reach.
    pub(super) fn withheld(&self, ports: &BTreeSet<u16>) -> Vec<Refusal> {
        if ports.is_empty() {
            return Vec::new();
        }
        let withheld = &listening_ports().unwrap_or_default() - &self.policy.network.ports;
        ports.intersection(&withheld).map(|port| Refusal::Port(*port)).collect()
    }

    /// Of the hosts that the proxy refused, those that a program complains of by name.
    pub(super) fn hosts(&self, complaint: &Complaint) -> Vec<Refusal> {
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

    pub(super) fn variables(&self, text: &str) -> Vec<Refusal> {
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

fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_')
}
