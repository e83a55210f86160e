//! The policy as a profile for Seatbelt, on macOS. Later rules override earlier ones.

use std::collections::BTreeSet;
use std::path::Path;

use super::Access;
use super::policy::Policy;

pub(super) const PROGRAM: &str = "/usr/bin/sandbox-exec";

/// All is denied but this. The services are those for users' names, logging and checking certificates. The Keychain's
/// are not among them, nor are those that start programs or reach the clipboard.
const BASE: &str = r#"(version 1)
(deny default)
(allow process-exec process-fork pseudo-tty ipc-posix-sem ipc-posix-shm* file-map-executable file-read-metadata sysctl-read)
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow signal process-info* (target same-sandbox))
(allow file-read* (literal "/"))
(allow file-read* file-write* file-ioctl
  (regex #"^/dev/(null|zero|u?random|tty|ptmx|dtracehelper|std(in|out|err)|fd(/[0-9]+)?)$"))
(allow file-read* file-write* file-ioctl
  (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.opendirectoryd.membership")
  (global-name "com.apple.system.notification_center")
  (global-name "com.apple.system.logger")
  (global-name "com.apple.logd")
  (global-name "com.apple.bsd.dirhelper")
  (global-name "com.apple.trustd.agent"))
(allow system-socket (socket-domain AF_UNIX))
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))
"#;

#[derive(Default)]
struct Profile {
    text: String,
    /// Paths go in as parameters, so that none needs quoting.
    parameters: Vec<String>,
}

impl Profile {
    /// Adds `rule`, with `path` in the place of each `PATH`.
    fn add(&mut self, rule: &str, path: &Path) {
        let name = format!("P{}", self.parameters.len());
        self.parameters.push(format!("-D{name}={}", path.display()));
        self.text += &rule.replace("PATH", &format!("(subpath (param \"{name}\"))"));
        self.text.push('\n');
    }
}

/// The arguments for `sandbox-exec`.
///
/// A sandbox here shares the machine's loopback. So that a test can reach its own servers, all of it is open but for
/// `taken`, the ports on which something listened before the command started.
pub(super) fn arguments(policy: &Policy, taken: &BTreeSet<u16>) -> Vec<String> {
    let mut profile = Profile { text: BASE.to_owned(), ..Profile::default() };
    for port in taken.difference(&policy.network.ports) {
        profile.text += &format!("(deny network-outbound (remote ip \"localhost:{port}\"))\n");
    }
    for (path, access) in &policy.paths.rules {
        match access {
            Access::Write => {
                profile.add("(allow file-read* file-write* PATH)", path);
                profile.add("(allow network-bind network-inbound (local unix-socket PATH))", path);
                profile.add("(allow network-outbound (remote unix-socket PATH))", path);
            }
            Access::Read => profile.add("(allow file-read* PATH) (deny file-write* PATH)", path),
            Access::Hidden => profile.add("(deny file-read* file-write* PATH)", path),
            // The original keeps the access of its folder, and a variable points its tool at the copy.
            Access::Replaced(copy) => profile.add("(allow file-read* PATH)", copy),
        }
    }
    for socket in &policy.network.sockets {
        profile.add("(allow network-outbound (remote unix-socket PATH))", socket);
    }
    profile.text += r#"(deny file-read* file-write* (regex #"/Library/Keychains(/|$)"))"#;
    profile.parameters.into_iter().chain(["-p".to_owned(), profile.text]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn orders_rules_from_folder_to_file_and_closes_the_keychain_and_the_machines_ports() {
        let mut policy = Policy::default();
        policy.paths.rules.extend([("/w/.git".into(), Access::Read), ("/w".into(), Access::Write)]);
        policy.network.ports.insert(5432);
        let arguments = arguments(&policy, &[5432, 6379].into());
        let profile = arguments.last().unwrap();
        assert_eq!(arguments[0], "-DP0=/w");
        assert_eq!(arguments[3], "-DP3=/w/.git");
        assert!(profile.contains(r#"(deny file-write* (subpath (param "P3")))"#));
        assert!(profile.contains("localhost:6379") && !profile.contains("localhost:5432"));
        assert!(!profile.contains("SecurityServer") && profile.ends_with(r#"Keychains(/|$)"))"#));
        assert_eq!(profile.matches('(').count(), profile.matches(')').count());
    }
}
