//! The one policy for all confined code, and its enforcement.
//!
//! [`Confinement::new`] works out a `Policy` from the user's [`Sandbox`] and an agent's [`Needs`], and writes it to a
//! private folder. A confined command is then this same binary, started as a helper with that folder:
//!
//! ```text
//! helper, with the proxy ──▶ bwrap ──▶ helper, forwarding loopback ports to the proxy ──▶ command     Linux
//! helper, with the proxy ──▶ sandbox-exec ──▶ command                                                 macOS
//! ```
//!
//! Being a plain prefix, it works the same when an agent is the one that starts the command.

mod bubblewrap;
mod caches;
mod clues;
mod confinement;
mod git;
mod helper;
mod mirrors;
mod network;
mod paths;
mod policy;
mod proxy;
mod refusal;
mod relay;
mod seatbelt;
mod settings;
mod toolchains;
mod variables;

use std::path::PathBuf;

pub use caches::private_folder;
pub(crate) use clues::Clues;
pub use confinement::{Confinement, check_confinement, own_program};
pub use helper::{exit_code, serve_as_helper};
pub use mirrors::MIRROR_FILES;
pub use paths::Access;
pub use refusal::Refusal;

const MACOS: bool = cfg!(target_os = "macos");

/// What the user adds to the safe defaults, and where the repository is. Paths are absolute.
#[derive(Clone, Debug)]
pub struct Sandbox {
    /// If not, nothing is confined.
    pub enabled: bool,
    /// A program among these brings the libraries beside it.
    pub readable: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
    /// Names of variables. One that ends in `*` is a prefix.
    pub env: Vec<String>,
    /// Each is `name`, `name:port`, `*.domain` or `*`.
    pub hosts: Vec<String>,
    /// Of services on this machine's loopback.
    pub ports: Vec<u16>,
    pub sockets: Vec<PathBuf>,
    /// Whether an agent of the kind `command` is confined too.
    pub command_agent: bool,
    /// The user's checkout. Confined code cannot read it, so settings that restrict come from here.
    pub checkout: PathBuf,
    /// The common git directory, which is readable and not writable.
    pub git_dir: PathBuf,
    /// No agent works here. Its package caches are apart from theirs, so that nothing which they install helps a test.
    pub is_for_tests: bool,
    /// A confined command may also write what a commit in the worktree needs.
    pub commits: bool,
    /// A program whose `main` begins with [`serve_as_helper`]. By default, the running one.
    pub helper: Option<PathBuf>,
}

impl Default for Sandbox {
    fn default() -> Sandbox {
        Sandbox {
            enabled: true,
            readable: Vec::new(),
            writable: Vec::new(),
            env: Vec::new(),
            hosts: Vec::new(),
            ports: Vec::new(),
            sockets: Vec::new(),
            command_agent: false,
            checkout: PathBuf::new(),
            git_dir: PathBuf::new(),
            is_for_tests: false,
            commits: false,
            helper: None,
        }
    }
}

/// How the policy differs for one call of an agent.
#[derive(Clone, Debug, Default)]
pub struct Needs {
    /// The worktree is not writable.
    pub read_only: bool,
    /// As [`Sandbox::commits`].
    pub commits: bool,
    /// `TMPDIR` keeps its files from one command to the next, and has the same path outside.
    pub lasting_tmp: bool,
    /// Names on `PATH`, or paths, of programs that must run.
    pub programs: Vec<String>,
    pub readable: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
    /// Not writable, even inside the worktree.
    pub protected: Vec<PathBuf>,
    /// Not readable, even inside the worktree.
    pub hidden: Vec<PathBuf>,
    /// As [`Sandbox::env`].
    pub env: Vec<String>,
    /// Variables to set.
    pub set: Vec<(String, String)>,
    /// As [`Sandbox::hosts`].
    pub hosts: Vec<String>,
    /// Texts in which each web address is a server that must be reached.
    pub addresses: Vec<String>,
}
