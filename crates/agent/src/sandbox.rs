//! What a sandboxed agent or a confined command may write besides its worktree.
//!
//! Most package caches hold programs that the user later runs, or files hard-linked into other projects. So sandboxed
//! children get caches of their own, in one folder. Cargo has no setting for its cache alone, and shares the user's.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::{Failure, Place};

/// The variable that moves each tool's cache, and its subfolder.
const CACHES: &[(&str, &str)] = &[
    ("npm_config_cache", "npm"),
    ("npm_package_config_node_gyp_devdir", "node-gyp"),
    ("COREPACK_HOME", "corepack"),
    ("PNPM_HOME", "pnpm"),
    ("YARN_CACHE_FOLDER", "yarn"),
    ("YARN_GLOBAL_FOLDER", "yarn-global"),
    ("BUN_INSTALL_CACHE_DIR", "bun"),
    ("PIP_CACHE_DIR", "pip"),
    ("UV_CACHE_DIR", "uv"),
    ("POETRY_CACHE_DIR", "poetry"),
    ("GOCACHE", "go-build"),
    ("GOMODCACHE", "go-mod"),
];

/// Variables that hold a key to a model, which an agent needs and its commands do not.
pub(crate) const MODEL_KEYS: &[&str] = &[
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "AWS_BEARER_TOKEN_BEDROCK",
    "AZURE_OPENAI_API_KEY",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "CODEX_API_KEY",
    "GEMINI_API_KEY",
    "GOOGLE_API_KEY",
    "OPENAI_API_KEY",
    "OPENROUTER_API_KEY",
];

#[derive(Clone, Debug, Default)]
pub struct Sandbox {
    /// Writable besides the worktree and the package caches. `~` is the home folder.
    pub writable: Vec<PathBuf>,
    /// If there are any, Claude Code's commands reach only these hosts. Otherwise the network is open.
    pub hosts: Vec<String>,
    /// The common git directory, which is readable and not writable.
    pub git_dir: PathBuf,
}

/// The paths outside the worktree that a child may write. All exist, since only those can be mounted.
pub(crate) fn writable(place: &Place) -> Vec<PathBuf> {
    let mut folders: Vec<PathBuf> = own_folder(place, "packages").into_iter().collect();
    let mut files = Vec::new();
    if let Some(cargo) = place.folder("CARGO_HOME", ".cargo").filter(|cargo| cargo.is_dir()) {
        folders.extend(["registry", "git"].map(|name| cargo.join(name)));
        // Without its lock files, two cargos would unpack the same crate at once.
        files.extend([".package-cache", ".package-cache-mutate"].map(|name| cargo.join(name)));
    }
    for path in &place.sandbox.writable {
        folders.push(match (path.strip_prefix("~"), place.path("HOME")) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => place.dir.join(path),
        });
    }
    // What can't be made is left out, and the tool that needs it says so.
    folders.iter().for_each(|folder| drop(fs::create_dir_all(folder)));
    files.iter().for_each(|file| drop(fs::File::create_new(file)));
    // The agent decides what is in the worktree, so a path there could be made a link to anywhere.
    let outside = folders.iter().chain(&files).filter(|path| !path.starts_with(&place.dir) || climbs(path));
    outside.filter_map(|path| path.canonicalize().ok()).collect()
}

fn climbs(path: &Path) -> bool {
    path.components().any(|part| part == std::path::Component::ParentDir)
}

/// Points package managers at the writable caches.
pub(crate) fn redirect_caches(command: &mut Command, place: &Place) {
    if let Some(packages) = own_folder(place, "packages") {
        command.envs(CACHES.iter().map(|(variable, name)| (variable, packages.join(name))));
    }
}

/// A temporary folder for one child. It is under the home folder, which a launcher's other machines share.
pub(crate) fn scratch(place: &Place) -> Result<TempDir, Failure> {
    let parent = own_folder(place, "tmp").unwrap_or_else(std::env::temp_dir);
    fs::create_dir_all(&parent)
        .and_then(|()| tempfile::tempdir_in(real(&parent)))
        .map_err(|error| Failure::Spawn(format!("a sandbox: {}: {error}", parent.display())))
}

/// The files in which agents keep their logins.
pub(crate) fn logins(place: &Place) -> Vec<PathBuf> {
    let claude = place.folder("CLAUDE_CONFIG_DIR", ".claude").map(|folder| folder.join(".credentials.json"));
    let codex = place.folder("CODEX_HOME", ".codex").map(|folder| folder.join("auth.json"));
    [claude, codex].into_iter().flatten().filter_map(|file| file.canonicalize().ok()).collect()
}

/// `path` without symbolic links, as sandboxes compare it.
pub(crate) fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

fn own_folder(place: &Place, name: &str) -> Option<PathBuf> {
    Some(place.folder("XDG_CACHE_HOME", ".cache")?.join("prd").join(name))
}

/// The parts of the git directory that a commit in the worktree writes.
pub(crate) fn for_commits(place: &Place) -> Vec<PathBuf> {
    let git_dir = &place.sandbox.git_dir;
    let shared = ["objects", "refs", "logs", "reftable"].map(|name| git_dir.join(name));
    let link = fs::read_to_string(place.dir.join(".git")).unwrap_or_default();
    let own = Path::new(link.trim_end()).file_name().map(|name| git_dir.join("worktrees").join(name));
    shared.into_iter().chain(own).filter_map(|path| path.canonicalize().ok()).collect()
}
