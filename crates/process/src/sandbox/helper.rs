//! This binary as a sandbox's helper: once outside it, with the proxy, and on Linux once more inside it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::net::{Ipv4Addr, Ipv6Addr, TcpListener, TcpStream};
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};
use std::sync::Arc;
use std::{env, fs, io};

use super::network::listening_ports;
use super::policy::Policy;
use super::proxy::Proxy;
use super::{MACOS, bubblewrap, relay, seatbelt};
use crate::place::text_variables;

/// The first argument of the outer helper. The private folder and the command follow.
pub(super) const CONFINE: &str = "__confine";
/// The first argument of the inner helper. The command follows.
const FORWARD: &str = "__forward";
/// The file in the private folder that says why a sandbox did not start.
pub(super) const NOT_STARTED: &str = "not-started";

/// The names of two sockets. Each of the others is named after the port that it leads to.
const PROXY: &str = "proxy";
const STARTED: &str = "started";

/// If this process was started as a helper, does that work and returns its exit code. Call it first in `main`.
pub fn serve_as_helper() -> Option<ExitCode> {
    let arguments: Vec<OsString> = env::args_os().skip(1).collect();
    let status = match &arguments[..] {
        [mode, scratch, command @ ..] if mode == CONFINE => confine(Path::new(scratch), command).inspect_err(|error| {
            let _ = fs::write(Path::new(scratch).join(NOT_STARTED), error.to_string());
        }),
        [mode, program, arguments @ ..] if mode == FORWARD => forward(program, arguments),
        _ => return None,
    };
    Some(exit_code(status))
}

/// Passes on how a helper's child ended, as a shell would.
pub fn exit_code(status: io::Result<ExitStatus>) -> ExitCode {
    match status {
        Ok(status) => ExitCode::from(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8),
        Err(error) => {
            eprintln!("prd: {error}");
            ExitCode::from(127)
        }
    }
}

fn confine(scratch: &Path, command: &[OsString]) -> io::Result<ExitStatus> {
    let policy = Policy::load(scratch)?;
    let proxy = Arc::new(Proxy::new(policy.network.clone(), scratch));
    if MACOS { in_seatbelt(&policy, proxy, command) } else { in_bubblewrap(&policy, proxy, scratch, command) }
}

fn in_seatbelt(policy: &Policy, proxy: Arc<Proxy>, command: &[OsString]) -> io::Result<ExitStatus> {
    let taken = listening_ports()?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let mut environment = policy.environment(text_variables());
    point_at_proxy(&mut environment, listener.local_addr()?.port());
    relay::serve(move || Ok(listener.accept()?.0), move |client| proxy.handle(client));
    let mut sandbox = Command::new(seatbelt::PROGRAM);
    sandbox.args(seatbelt::arguments(policy, &taken)).args(command).env_clear().envs(environment).status()
}

fn in_bubblewrap(policy: &Policy, proxy: Arc<Proxy>, scratch: &Path, command: &[OsString]) -> io::Result<ExitStatus> {
    // The command's own PATH may begin in the worktree, so the program is looked up on this process's.
    let folders: Vec<PathBuf> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    let program = folders.iter().map(|folder| folder.join(bubblewrap::PROGRAM)).find(|file| file.is_file());
    let program = program.ok_or_else(|| io::Error::other("bwrap is not on PATH"))?;
    let sockets = tempfile::tempdir_in(scratch)?;
    let mut sandbox = bubblewrap::command(&program, &policy.paths, &env::current_exe()?, sockets.path());
    sandbox.arg("--chdir").arg(env::current_dir()?).args(["--", bubblewrap::HELPER, FORWARD]).args(command);

    // A socket's path may have only about 100 bytes, so these are bound by relative ones.
    env::set_current_dir(&sockets)?;
    let started = UnixListener::bind(STARTED)?;
    let listener = UnixListener::bind(PROXY)?;
    relay::serve(move || Ok(listener.accept()?.0), move |client| proxy.handle(client));
    for &port in &policy.network.ports {
        let listener = UnixListener::bind(port.to_string())?;
        let handle = move |client| relay::join(client, TcpStream::connect(("localhost", port))?);
        relay::serve(move || Ok(listener.accept()?.0), handle);
    }

    let status = sandbox.env_clear().envs(policy.environment(text_variables())).status()?;
    started.set_nonblocking(true)?;
    if status.code().is_some() && started.accept().is_err() {
        return Err(io::Error::other("bwrap could not set it up"));
    }
    Ok(status)
}

/// Inside the sandbox: leads its loopback ports to the sockets, and runs the command.
fn forward(program: &OsString, arguments: &[OsString]) -> io::Result<ExitStatus> {
    let sockets = Path::new(bubblewrap::SOCKETS);
    let lead = |listener: TcpListener, socket: PathBuf| {
        relay::serve(
            move || Ok(listener.accept()?.0),
            move |client| relay::join(client, UnixStream::connect(&socket)?),
        );
    };
    for entry in sockets.read_dir()? {
        let entry = entry?;
        let Some(port) = entry.file_name().to_str().and_then(|name| name.parse::<u16>().ok()) else { continue };
        match TcpListener::bind((Ipv4Addr::LOCALHOST, port)) {
            Ok(listener) => lead(listener, entry.path()),
            Err(error) => eprintln!("prd: port {port} cannot be opened in the sandbox: {error}"),
        }
        // The kernel may have no IPv6.
        if let Ok(listener) = TcpListener::bind((Ipv6Addr::LOCALHOST, port)) {
            lead(listener, entry.path());
        }
    }
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let mut environment = text_variables().collect();
    point_at_proxy(&mut environment, listener.local_addr()?.port());
    lead(listener, sockets.join(PROXY));
    UnixStream::connect(sockets.join(STARTED))?;
    let status = Command::new(program).args(arguments).envs(environment).status();
    status.map_err(|error| io::Error::other(format!("{}: {error}", program.display())))
}

fn point_at_proxy(environment: &mut BTreeMap<String, String>, port: u16) {
    let address = format!("http://127.0.0.1:{port}");
    for name in ["http_proxy", "https_proxy", "npm_config_proxy", "npm_config_https_proxy", "cargo_http_proxy"] {
        environment.insert(name.to_owned(), address.clone());
        environment.insert(name.to_ascii_uppercase(), address.clone());
    }
    for name in ["no_proxy", "NO_PROXY"] {
        environment.insert(name.to_owned(), "localhost,127.0.0.1,::1,0.0.0.0".to_owned());
    }
    environment.insert("YARN_HTTPS_PROXY".to_owned(), address);
    // The JVM reads none of those.
    let properties = format!(
        " -Dhttp.proxyHost=127.0.0.1 -Dhttp.proxyPort={port} -Dhttps.proxyHost=127.0.0.1 -Dhttps.proxyPort={port} \
         -Daether.connector.http.useSystemProperties=true"
    );
    for name in ["MAVEN_OPTS", "GRADLE_OPTS"] {
        *environment.entry(name.to_owned()).or_default() += &properties;
    }
}
