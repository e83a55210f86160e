//! Confining a command with the system's own sandbox: bubblewrap on Linux, `sandbox-exec` on macOS.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::sandbox::{self, Access, MODEL_KEYS, real};
use crate::{Failure, Place};

const MACOS: bool = cfg!(target_os = "macos");

/// A read-only system, with devices and processes of its own. A new session keeps it from typing into the terminal.
const BUBBLEWRAP: &str = "bwrap --die-with-parent --new-session --cap-drop ALL --unshare-pid --unshare-ipc --ro-bind / / --dev /dev --proc /proc";

/// A read-only mount still lets a process connect to a socket, and these run commands for whoever connects.
const SERVICES: &[&str] = &["/run/user", "/run/dbus", "/run/docker.sock", "/run/podman", "/run/containerd"];

/// Whether commands can be confined here. The error says what to install.
pub fn check_confinement() -> Result<(), String> {
    let probe =
        if MACOS { vec!["sandbox-exec", "-p", "(version 1)(allow default)"] } else { BUBBLEWRAP.split(' ').collect() };
    match Command::new(probe[0]).args(&probe[1..]).arg("true").stdin(Stdio::null()).output() {
        Ok(output) if output.status.success() => Ok(()),
        Ok(output) => {
            let cause = String::from_utf8_lossy(&output.stderr);
            let hint = match MACOS {
                true => "run prd outside any other sandbox",
                false => "allow it unprivileged user namespaces (on Ubuntu, with an AppArmor profile for bwrap)",
            };
            Err(format!("{} cannot start a sandbox ({}); {hint}", probe[0], cause.trim()))
        }
        Err(error) if MACOS => Err(format!("cannot run sandbox-exec ({error}); put /usr/bin on PATH")),
        Err(error) => Err(format!("cannot run bwrap ({error}); install it, for example: apt install bubblewrap")),
    }
}

/// The command that runs `program` confined, and any temporary folder that must outlive it.
pub(crate) fn confine(place: &Place, program: &str) -> Result<(Command, Option<TempDir>), Failure> {
    let Access { mut writable, mut kept } = Access::ordinary(place);
    let scratch = MACOS.then(|| sandbox::scratch(place)).transpose()?;
    let temporary = scratch.as_ref().map_or(Path::new("/tmp"), TempDir::path);
    let mut words = if MACOS {
        // Apple's tools prefer the system's temporary folders to TMPDIR. The checkout may lie in one.
        writable.extend([temporary, &real(&env::temp_dir()), Path::new("/private/tmp")].map(Path::to_owned));
        kept.extend(
            place
                .sandbox
                .git_dir
                .parent()
                .filter(|checkout| !place.sandbox.commits && !place.dir.starts_with(checkout))
                .map(real),
        );
        seatbelt(&writable, &kept, &sandbox::logins(place))
    } else {
        bubblewrap(place, &writable, &kept)
    };
    words.push(program.into());
    let mut command = place.command(&words);
    command.env("TMPDIR", temporary);
    sandbox::redirect_caches(&mut command, place);
    for key in MODEL_KEYS {
        command.env_remove(key);
    }
    Ok((command, scratch))
}

/// Later mounts cover earlier ones.
fn bubblewrap(place: &Place, writable: &[PathBuf], kept: &[PathBuf]) -> Vec<String> {
    let mut words: Vec<String> = BUBBLEWRAP.split(' ').map(String::from).collect();
    let mut add = |flag: &str, paths: &[&Path]| {
        words.push(flag.into());
        words.extend(paths.iter().map(|path| path.display().to_string()));
    };
    add("--tmpfs", &[Path::new("/tmp")]);
    needed_under_tmp(place).iter().for_each(|path| add("--ro-bind-try", &[path, path]));
    let services = SERVICES.iter().filter_map(|path| Path::new(path).canonicalize().ok());
    for hidden in services.chain(sandbox::logins(place)) {
        if hidden.is_dir() { add("--tmpfs", &[&hidden]) } else { add("--ro-bind", &[Path::new("/dev/null"), &hidden]) }
    }
    writable.iter().for_each(|path| add("--bind", &[path, path]));
    kept.iter().for_each(|path| add("--ro-bind", &[path, path]));
    add("--chdir", &[&real(&place.dir)]);
    words
}

/// The checkout, home and programs that a private `/tmp` would hide.
fn needed_under_tmp(place: &Place) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = env::split_paths(&place.path("PATH").unwrap_or_default()).collect();
    paths.extend(["HOME", "CARGO_HOME", "RUSTUP_HOME"].iter().filter_map(|name| place.path(name)));
    paths.extend(place.sandbox.git_dir.parent().map(Path::to_owned));
    paths.retain(|path| path.starts_with("/tmp") && path != Path::new("/tmp"));
    paths.sort();
    paths.dedup_by(|inner, outer| inner.starts_with(outer));
    paths
}

/// Later rules override earlier ones. Paths go in as parameters, so that none needs quoting.
fn seatbelt(writable: &[PathBuf], kept: &[PathBuf], hidden: &[PathBuf]) -> Vec<String> {
    let mut words = vec!["sandbox-exec".to_owned()];
    let mut profile =
        String::from(r#"(version 1)(allow default)(deny file-write*)(allow file-write* (subpath "/dev"))"#);
    for (rule, paths) in [("allow file-write*", writable), ("deny file-write*", kept), ("deny file-read*", hidden)] {
        for path in paths {
            let name = format!("P{}", words.len());
            profile += &format!(r#"({rule} (subpath (param "{name}")))"#);
            words.extend(["-D".into(), format!("{name}={}", path.display())]);
        }
    }
    words.extend(["-p".into(), profile]);
    words
}
