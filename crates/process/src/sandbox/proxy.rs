//! The HTTP proxy that is confined code's only way to another host. It does not look inside TLS.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::net::{IpAddr, SocketAddr, TcpStream, ToSocketAddrs, UdpSocket};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Uri;

use super::Refusal;
use super::network::{Admission, Network, is_loopback, server};
use super::relay::{self, Stream};

/// The file in a command's private folder that gets a line of JSON for each refusal.
const RECORD: &str = "refused";
const MOST_RECORDED: usize = 50;
const LONGEST_HEAD: usize = 64 << 10;
const CONNECT_LIMIT: Duration = Duration::from_secs(10);

pub(super) struct Proxy {
    network: Network,
    record: PathBuf,
    recorded: Mutex<BTreeSet<Refusal>>,
}

/// What the proxies of the commands with this private folder have refused.
pub(super) fn refused(scratch: &Path) -> BTreeSet<Refusal> {
    let record = fs::read_to_string(scratch.join(RECORD)).unwrap_or_default();
    record.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

impl Proxy {
    pub fn new(network: Network, scratch: &Path) -> Proxy {
        Proxy { network, record: scratch.join(RECORD), recorded: Mutex::default() }
    }

    pub fn handle(&self, mut client: impl Stream) -> io::Result<()> {
        let head = read_head(&mut client)?;
        let mut headers = [httparse::EMPTY_HEADER; 128];
        let mut request = httparse::Request::new(&mut headers);
        let uri = request.parse(&head).ok().and_then(|_| request.path?.parse::<Uri>().ok());
        let Some((host, port)) = uri.as_ref().and_then(server) else {
            return answer(&mut client, "400 Bad Request", "the request names no host");
        };
        let tunnel = request.method == Some("CONNECT");
        let upstream = upstream(&host, tunnel);
        let addresses = match self.admit(&host, port, upstream.is_some()) {
            Ok(addresses) => addresses,
            Err(refusal) => {
                self.record(&refusal)?;
                // Many clients show only the status line.
                return answer(
                    &mut client,
                    &format!("403 Forbidden: the sandbox refused {host}"),
                    &refusal.to_string(),
                );
            }
        };
        let connected = match upstream.as_ref().and_then(server) {
            Some(upstream) => TcpStream::connect(upstream),
            None => connect(&addresses),
        };
        let mut server = match connected {
            Ok(server) => server,
            Err(error) => return answer(&mut client, "502 Bad Gateway", &format!("cannot reach {host}: {error}")),
        };
        if tunnel && upstream.is_none() {
            client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n")?;
        } else {
            server.write_all(&forwarded(&request, &uri.unwrap_or_default(), upstream.as_ref()))?;
        }
        relay::join(client, server)
    }

    /// The addresses to try. The name is resolved only here, so it cannot change between the check and the use.
    fn admit(&self, host: &str, port: u16, has_upstream: bool) -> Result<Vec<SocketAddr>, Refusal> {
        let admission = self.network.admission(host, port);
        let refusal = if is_loopback(host) { Refusal::Port(port) } else { Refusal::Host(host.to_owned()) };
        // Even a lookup would carry data out.
        if admission == Admission::Refused {
            return Err(refusal);
        }
        if admission == Admission::Named && has_upstream {
            return Ok(Vec::new());
        }
        let addresses: Vec<SocketAddr> = (host, port).to_socket_addrs().into_iter().flatten().collect();
        if admission == Admission::Wildcard && addresses.iter().any(|address| is_local(address.ip())) {
            return Err(refusal);
        }
        Ok(addresses)
    }

    fn record(&self, refusal: &Refusal) -> io::Result<()> {
        let mut recorded = self.recorded.lock().unwrap_or_else(PoisonError::into_inner);
        if recorded.len() < MOST_RECORDED && recorded.insert(refusal.clone()) {
            let line = serde_json::to_string(refusal)? + "\n";
            File::options().append(true).create(true).open(&self.record)?.write_all(line.as_bytes())?;
        }
        Ok(())
    }
}

/// Reads a byte at a time, so that none of the body is taken.
fn read_head(client: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    let mut byte = [0];
    while !head.ends_with(b"\r\n\r\n") && head.len() < LONGEST_HEAD {
        client.read_exact(&mut byte)?;
        head.extend(byte);
    }
    Ok(head)
}

fn answer(client: &mut impl Write, status: &str, text: &str) -> io::Result<()> {
    let length = text.len() + 1;
    client.write_all(
        format!("HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n{text}\n").as_bytes(),
    )
}

fn connect(addresses: &[SocketAddr]) -> io::Result<TcpStream> {
    let mut result = Err(io::Error::other("its name does not resolve"));
    for address in addresses {
        result = result.or_else(|_| TcpStream::connect_timeout(address, CONNECT_LIMIT));
    }
    result
}

/// Whether an address is this machine's, or link-local, as a cloud's metadata service is.
fn is_local(address: IpAddr) -> bool {
    let address = address.to_canonical();
    let link_local = match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    };
    // Only an address of its own can be bound.
    link_local || address.is_loopback() || address.is_unspecified() || UdpSocket::bind((address, 0)).is_ok()
}

/// The user's own proxy for this host, if they have one.
fn upstream(host: &str, tunnel: bool) -> Option<Uri> {
    let variable = |name: &str| std::env::var(name).or(std::env::var(name.to_ascii_uppercase())).ok();
    let exempts = |entry: &str| {
        let domain = entry.trim().trim_start_matches(['*', '.']);
        entry == "*" || host == domain || host.ends_with(&format!(".{domain}"))
    };
    if is_loopback(host) || variable("no_proxy").is_some_and(|list| list.split(',').any(exempts)) {
        return None;
    }
    variable(if tunnel { "https_proxy" } else { "http_proxy" })?.parse().ok()
}

/// The head to send on. It ends the connection after one request, since the next could be for another host.
fn forwarded(request: &httparse::Request, uri: &Uri, upstream: Option<&Uri>) -> Vec<u8> {
    let target = match upstream {
        Some(_) => uri.to_string(),
        None => uri.path_and_query().map_or("/".to_owned(), ToString::to_string),
    };
    let host = uri.authority().and_then(|authority| authority.as_str().rsplit('@').next()).unwrap_or_default();
    let method = request.method.unwrap_or_default();
    let mut head = format!("{method} {target} HTTP/1.1\r\nHost: {host}\r\n");
    if method != "CONNECT" {
        head += "Connection: close\r\n";
    }
    if let Some((login, _)) = upstream.and_then(|upstream| upstream.authority()?.as_str().rsplit_once('@')) {
        let login: Vec<u8> = percent_encoding::percent_decode_str(login).collect();
        head += &format!("Proxy-Authorization: Basic {}\r\n", BASE64_STANDARD.encode(login));
    }
    let mut head = head.into_bytes();
    for header in request.headers.iter() {
        let name = header.name.to_ascii_lowercase();
        if !matches!(name.as_str(), "host" | "connection") && !name.starts_with("proxy-") {
            head.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
        }
    }
    head.extend(b"\r\n");
    head
}
