//! The policy as arguments for bubblewrap, on Linux.

use std::path::Path;
use std::process::Command;

use super::Access;
use super::paths::Paths;

pub(super) const PROGRAM: &str = "bwrap";

/// Processes, devices and a network of its own. A new session keeps it from typing into the terminal.
pub(super) const ISOLATION: &str =
    "--die-with-parent --new-session --cap-drop ALL --unshare-pid --unshare-ipc --unshare-net --dev /dev --proc /proc";

/// Where the helper, and the folder of sockets that lead to the proxy, are inside the sandbox.
pub(super) const HELPER: &str = "/.prd/helper";
pub(super) const SOCKETS: &str = "/.prd/sockets";

/// The root starts empty, and later mounts cover earlier ones.
pub(super) fn command(program: &Path, paths: &Paths, helper: &Path, sockets: &Path) -> Command {
    let mut command = Command::new(program);
    command.args(ISOLATION.split(' ')).args(["--tmpfs", "/tmp"]);
    let mut emptied = vec![Path::new("/")];
    for (path, access) in &paths.rules {
        match access {
            Access::Write => command.arg("--bind-try").arg(path),
            Access::Read => command.arg("--ro-bind-try").arg(path),
            Access::Replaced(copy) => command.arg("--ro-bind").arg(copy),
            Access::Hidden if path.is_dir() => {
                emptied.push(path);
                command.arg("--tmpfs")
            }
            Access::Hidden => command.args(["--ro-bind", "/dev/null"]),
        };
        command.arg(path);
    }
    for (link, target) in paths.links.iter().filter(|(link, _)| !paths.is_visible(link)) {
        command.arg("--symlink").arg(target).arg(link);
    }
    command.arg("--ro-bind").arg(helper).arg(HELPER);
    command.arg("--ro-bind").arg(sockets).arg(SOCKETS);
    for folder in emptied {
        command.arg("--remount-ro").arg(folder);
    }
    command
}
