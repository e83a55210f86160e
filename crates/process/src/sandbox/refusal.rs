//! Something that the sandbox withheld, and the setting that gives it.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::json;

/// A path under the home folder begins with `~`, as it may in `prd.toml`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Refusal {
    Host(String),
    Read(PathBuf),
    Write(PathBuf),
    Port(u16),
    Socket(PathBuf),
    Variable(String),
}

impl Refusal {
    /// The line to add under `[sandbox]`.
    pub fn line(&self) -> String {
        match self {
            Refusal::Host(host) => format!("hosts = [{}]", json!(host)),
            Refusal::Read(path) => format!("readable = [{}]", json!(path.to_string_lossy())),
            Refusal::Write(path) => format!("writable = [{}]", json!(path.to_string_lossy())),
            Refusal::Port(port) => format!("ports = [{port}]"),
            Refusal::Socket(path) => format!("sockets = [{}]", json!(path.to_string_lossy())),
            Refusal::Variable(name) => format!("env = [{}]", json!(name)),
        }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let what = match self {
            Refusal::Host(host) => format!("the host {host}"),
            Refusal::Read(path) => format!("reading {}", path.display()),
            Refusal::Write(path) => format!("writing {}", path.display()),
            Refusal::Port(port) => format!("port {port} of this machine"),
            Refusal::Socket(path) => format!("the socket {}", path.display()),
            Refusal::Variable(name) => format!("the variable {name}"),
        };
        write!(formatter, "the sandbox refused {what}; to allow it, add under [sandbox] in prd.toml: {}", self.line())
    }
}
