//! The folders that `prd` keeps for confined code, in the user's cache folder.
//!
//! Most package caches hold programs that the user later runs, or files hard-linked into other projects. So confined
//! code gets caches of its own, one set for each repository's agents and one for its tests.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::TempDir;
use uuid::Uuid;

use super::policy::Policy;
use crate::{Place, real};

/// The variable that moves each tool's cache, and its subfolder.
const CACHES: &[(&str, &str)] = &[
    ("CARGO_HOME", "cargo"),
    ("GRADLE_USER_HOME", "gradle"),
    ("npm_config_cache", "other/npm"),
    ("npm_package_config_node_gyp_devdir", "other/node-gyp"),
    ("COREPACK_HOME", "other/corepack"),
    ("PNPM_HOME", "other/pnpm"),
    ("YARN_CACHE_FOLDER", "other/yarn"),
    ("YARN_GLOBAL_FOLDER", "other/yarn-global"),
    ("BUN_INSTALL_CACHE_DIR", "other/bun"),
    ("DENO_DIR", "other/deno"),
    ("PIP_CACHE_DIR", "other/pip"),
    ("UV_CACHE_DIR", "other/uv"),
    ("UV_TOOL_DIR", "other/uv-tools"),
    ("POETRY_CACHE_DIR", "other/poetry"),
    ("PRE_COMMIT_HOME", "other/pre-commit"),
    ("GOPATH", "other/go"),
    ("GOCACHE", "other/go-build"),
    ("GOMODCACHE", "other/go-mod"),
    ("MAVEN_USER_HOME", "other/maven"),
    ("CCACHE_DIR", "other/ccache"),
    ("SCCACHE_DIR", "other/sccache"),
    ("ZIG_GLOBAL_CACHE_DIR", "other/zig"),
];

/// `prd` writes settings into the first two. Each is writable by itself, so none can be swapped for a link.
const WRITABLE: [&str; 3] = ["cargo", "gradle", "other"];

/// A private folder that has not changed for this long belongs to no running command, and to no call worth resuming.
const ABANDONED: Duration = Duration::from_secs(14 * 24 * 3600);

/// Makes the repository's caches, points the tools at them, and returns their folder.
pub(super) fn allow(policy: &mut Policy, place: &Place) -> io::Result<PathBuf> {
    let repository = Uuid::new_v5(&Uuid::NAMESPACE_URL, place.sandbox.git_dir.as_os_str().as_encoded_bytes());
    let ending = if place.sandbox.is_for_tests { "-tests" } else { "" };
    let caches = own_folder(place, "packages")?.join(format!("{}{ending}", &repository.simple().to_string()[..12]));
    for name in WRITABLE {
        fs::create_dir_all(caches.join(name))?;
        policy.paths.allow_write(&caches.join(name));
    }
    for (variable, name) in CACHES {
        policy.set(variable, &caches.join(name));
    }
    // A hard link would let one worktree alter another's packages, and uv warns when it cannot make one.
    policy.variables.set.insert("UV_LINK_MODE".into(), "copy".into());
    Ok(caches)
}

/// A new folder among those of this `kind`.
pub fn private_folder(place: &Place, kind: &str) -> io::Result<TempDir> {
    let parent = own_folder(place, kind)?;
    remove_abandoned(&parent);
    tempfile::Builder::new().prefix("").tempdir_in(parent)
}

fn remove_abandoned(parent: &Path) {
    for entry in parent.read_dir().into_iter().flatten().flatten() {
        let age = entry.metadata().and_then(|file| file.modified()).ok().and_then(|time| time.elapsed().ok());
        if age.is_some_and(|age| age > ABANDONED) {
            // What stays costs only space.
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

fn own_folder(place: &Place, name: &str) -> io::Result<PathBuf> {
    let cache = place.folder("XDG_CACHE_HOME", ".cache").ok_or_else(|| io::Error::other("HOME is not set"))?;
    let folder = cache.join("prd").join(name);
    DirBuilder::new().recursive(true).mode(0o700).create(&folder).map_err(|error| {
        io::Error::other(format!("{}: {error}; set XDG_CACHE_HOME to a writable folder", folder.display()))
    })?;
    Ok(real(&folder))
}
