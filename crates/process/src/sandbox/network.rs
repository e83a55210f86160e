//! Which hosts, ports and sockets confined code may reach.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::path::PathBuf;
use std::process::Command;

use http::Uri;
use serde::{Deserialize, Serialize};

use super::MACOS;

/// The common package registries. GitHub is not among them, since anyone can receive data there.
const REGISTRIES: &str = "crates.io index.crates.io static.crates.io \
    registry.npmjs.org registry.yarnpkg.com repo.yarnpkg.com jsr.io npm.jsr.io nodejs.org \
    pypi.org files.pythonhosted.org proxy.golang.org sum.golang.org \
    repo.maven.apache.org repo1.maven.org maven.google.com dl.google.com \
    plugins.gradle.org plugins-artifacts.gradle.org services.gradle.org downloads.gradle.org \
    rubygems.org index.rubygems.org api.nuget.org repo.hex.pm";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Network {
    /// Each is `name`, `name:port`, `*.domain` or `*`.
    pub hosts: BTreeSet<String>,
    pub ports: BTreeSet<u16>,
    pub sockets: Vec<PathBuf>,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Admission {
    /// It is listed by name, so wherever it leads is where the user wants to go.
    Named,
    /// Only a wildcard covers it, so it must not lead back to this machine.
    Wildcard,
    Refused,
}

impl Network {
    pub fn with_registries() -> Network {
        let hosts = REGISTRIES.split(' ').flat_map(|host| [format!("{host}:443"), format!("{host}:80")]);
        Network { hosts: hosts.collect(), ..Network::default() }
    }

    /// Admits the server of each web address in `text`.
    pub fn admit_addresses(&mut self, text: &str) {
        for (start, _) in text.match_indices("http") {
            let address =
                text[start..].split([' ', '\n', '"', '\'', '<', ',', '|', '$', '{']).next().unwrap_or_default();
            let Some(uri) = address.parse::<Uri>().ok().filter(|uri| uri.scheme().is_some()) else { continue };
            let Some((host, port)) = server(&uri) else { continue };
            if is_loopback(&host) {
                self.ports.insert(port);
            } else {
                self.hosts.insert(format!("{host}:{port}"));
            }
        }
    }

    pub fn admission(&self, host: &str, port: u16) -> Admission {
        let named = self.hosts.contains(host) || self.hosts.contains(&format!("{host}:{port}"));
        let covers = |pattern: &String| pattern.strip_prefix('*').is_some_and(|ending| host.ends_with(ending));
        if named || (is_loopback(host) && self.ports.contains(&port)) {
            Admission::Named
        } else if self.hosts.iter().any(covers) {
            Admission::Wildcard
        } else {
            Admission::Refused
        }
    }
}

/// The host, in lower case and without brackets, and the port.
pub(super) fn server(uri: &Uri) -> Option<(String, u16)> {
    let host = uri.host()?.trim_matches(['[', ']']).trim_end_matches('.').to_ascii_lowercase();
    let usual = if uri.scheme_str() == Some("http") { 80 } else { 443 };
    Some((host, uri.port_u16().unwrap_or(usual)))
}

pub(super) fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

/// The TCP ports on which something on this machine listens.
pub(super) fn listening_ports() -> std::io::Result<BTreeSet<u16>> {
    if MACOS {
        let table = Command::new("/usr/sbin/netstat").args(["-an", "-p", "tcp"]).output()?.stdout;
        let table = String::from_utf8_lossy(&table);
        let port = |row: &str| row.split_whitespace().nth(3)?.rsplit('.').next()?.parse().ok();
        return Ok(table.lines().filter(|row| row.contains("LISTEN")).filter_map(port).collect());
    }
    const LISTENING: &str = "0A";
    let table =
        std::fs::read_to_string("/proc/net/tcp")? + &std::fs::read_to_string("/proc/net/tcp6").unwrap_or_default();
    let port = |row: &str| match row.split_whitespace().collect::<Vec<_>>()[..] {
        [_, local, _, LISTENING, ..] => u16::from_str_radix(local.rsplit(':').next()?, 16).ok(),
        _ => None,
    };
    Ok(table.lines().filter_map(port).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn admits_what_is_listed_and_no_lookalike() {
        let mut network = Network::with_registries();
        network.hosts.insert("*.corp.test".into());
        network.admit_addresses("index = \"sparse+https://me@Mirror.test:8443/a\",http://localhost:4873");
        for (host, port, admission) in [
            ("pypi.org", 443, Admission::Named),
            ("pypi.org", 22, Admission::Refused),
            ("pypi.org.other.test", 443, Admission::Refused),
            ("mirror.test", 8443, Admission::Named),
            ("mirror.test", 443, Admission::Refused),
            ("a.corp.test", 443, Admission::Wildcard),
            ("acorp.test", 443, Admission::Refused),
            ("127.0.0.1", 4873, Admission::Named),
            ("127.0.0.1", 5432, Admission::Refused),
        ] {
            assert_eq!(network.admission(host, port), admission, "{host}:{port}");
        }
    }
}
