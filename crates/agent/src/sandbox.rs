//! What a sandboxed agent or a confined command may write.
//!
//! Most package caches hold programs that the user later runs, or files hard-linked into other projects. So sandboxed
//! children get caches of their own, in one folder. Cargo has no setting for its cache alone, and shares the user's.

use std::fs;
use std::path::{Component, Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::{Call, Failure, Place};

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
    ("PRE_COMMIT_HOME", "pre-commit"),
    ("GOCACHE", "go-build"),
    ("GOMODCACHE", "go-mod"),
];

/// Variables that hold a key to a model, which an agent needs and its commands do not.
pub(crate) const MODEL_KEYS: &[&str] = &[
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_AWS_API_KEY",
    "ANTHROPIC_FOUNDRY_API_KEY",
    "ANTHROPIC_FOUNDRY_AUTH_TOKEN",
    "AWS_BEARER_TOKEN_BEDROCK",
    "AZURE_OPENAI_API_KEY",
    "CLAUDE_CODE_OAUTH_REFRESH_TOKEN",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "CODEX_ACCESS_TOKEN",
    "CODEX_API_KEY",
    "GEMINI_API_KEY",
    "GOOGLE_API_KEY",
    "OPENAI_API_KEY",
    "OPENROUTER_API_KEY",
];

#[derive(Clone, Debug, Default)]
pub struct Sandbox {
    /// Absolute paths that are writable besides the worktree and the package caches.
    pub writable: Vec<PathBuf>,
    /// If there are any, Claude Code's commands reach only these hosts. Otherwise the network is open.
    pub hosts: Vec<String>,
    /// The common git directory, which is readable and not writable.
    pub git_dir: PathBuf,
    /// A confined command may also write what a commit in the worktree needs.
    pub commits: bool,
}

/// What a child may write. All the paths exist, since only those can be mounted.
pub(crate) struct Access {
    pub writable: Vec<PathBuf>,
    /// Read-only even inside a writable folder.
    pub kept: Vec<PathBuf>,
}

impl Access {
    /// The worktree, the caches and the user's additions.
    pub fn ordinary(place: &Place) -> Access {
        Access::new(place, place.sandbox.commits)
    }

    pub fn of(call: &Call, place: &Place) -> Access {
        if !call.read_only {
            return Access::new(place, call.superpowers);
        }
        let kept = existing([place.sandbox.git_dir.clone(), place.dir.join(".git"), place.dir.clone()]);
        Access { writable: outside_worktree(place), kept }
    }

    fn new(place: &Place, commits: bool) -> Access {
        let (git_dir, mut writable) = (&place.sandbox.git_dir, outside_worktree(place));
        writable.push(real(&place.dir));
        // Whoever can write `.git` can point git at a configuration that runs commands.
        let link = place.dir.join(".git");
        let Some(own) = own_git_dir(place).filter(|_| commits) else {
            return Access { writable, kept: existing([git_dir.clone(), link]) };
        };
        let shared = ["objects", "refs", "logs", "reftable"].map(|name| git_dir.join(name));
        writable.extend(existing(shared.into_iter().chain([own.clone()])));
        // An empty one means nothing to git, and can be kept read-only.
        let _ = fs::File::create_new(own.join("config.worktree"));
        let kept = ["prd", "hooks", "config", "info"].map(|name| git_dir.join(name));
        let pointers = ["commondir", "gitdir", "config.worktree"].map(|name| own.join(name));
        Access { writable, kept: existing(kept.into_iter().chain(pointers).chain([link])) }
    }
}

/// Where git keeps the index and HEAD of a linked worktree.
fn own_git_dir(place: &Place) -> Option<PathBuf> {
    let link = fs::read_to_string(place.dir.join(".git")).ok()?;
    Some(place.sandbox.git_dir.join("worktrees").join(Path::new(link.trim_end()).file_name()?))
}

fn existing(paths: impl IntoIterator<Item = PathBuf>) -> Vec<PathBuf> {
    paths.into_iter().filter_map(|path| path.canonicalize().ok()).collect()
}

fn outside_worktree(place: &Place) -> Vec<PathBuf> {
    let mut folders: Vec<PathBuf> = own_folder(place, "packages").into_iter().collect();
    let mut files = Vec::new();
    if let Some(cargo) = place.folder("CARGO_HOME", ".cargo").filter(|cargo| cargo.is_dir()) {
        folders.extend(["registry", "git"].map(|name| cargo.join(name)));
        // Without its lock files, two cargos would unpack the same crate at once.
        files.extend([".package-cache", ".package-cache-mutate"].map(|name| cargo.join(name)));
    }
    folders.extend_from_slice(&place.sandbox.writable);
    // The agent decides what is in the worktree, so it could turn a path there into a link to anywhere.
    folders.retain(|path| !path.starts_with(&place.dir) || path.components().any(|part| part == Component::ParentDir));
    // What can't be made is left out, and the tool that needs it says so.
    folders.iter().for_each(|folder| drop(fs::create_dir_all(folder)));
    files.iter().for_each(|file| drop(fs::File::create_new(file)));
    existing(folders.into_iter().chain(files))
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
    existing([claude, codex].into_iter().flatten())
}

/// `path` without symbolic links, as sandboxes compare it.
pub(crate) fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

fn own_folder(place: &Place, name: &str) -> Option<PathBuf> {
    Some(place.folder("XDG_CACHE_HOME", ".cache")?.join("prd").join(name))
}
