//! The private socket on which a run serves the request handler: one JSON request a connection, and one reply.

use std::fs;
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::time::Duration;

use prd_git::Repo;
use serde::{Deserialize, Serialize};

use crate::{Error, Request, Response, Result};

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// How long a client waits for a run.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);
/// In bytes. It leaves room for the largest import.
const REQUEST_LIMIT: usize = 2 * prd_model::limits::IMPORT;

/// Where the run listens. Every version reads this file, so its fields stay.
#[derive(Serialize, Deserialize)]
struct Address {
    version: String,
    pid: u32,
    socket: PathBuf,
}

pub(crate) fn address_file(repo: &Repo) -> PathBuf {
    repo.state_dir().join("run.json")
}

fn address(repo: &Repo) -> Option<Address> {
    serde_json::from_slice(&fs::read(address_file(repo)).ok()?).ok()
}

pub(crate) enum Sent {
    NoRun,
    /// The run ended before it replied, so the request may or may not have taken effect.
    Lost,
    Reply(Box<Response>),
}

pub(crate) fn send(repo: &Repo, id: &str, request: &Request) -> Result<Sent> {
    let Some(Address { version, pid, socket }) = address(repo) else { return Ok(Sent::NoRun) };
    let Ok(mut stream) = UnixStream::connect(socket) else { return Ok(Sent::NoRun) };
    if version != VERSION {
        let message = format!("this is prd {VERSION}, and the run that is up (process {pid}) is prd {version}");
        return Err(Error::new(message).hint("stop that run and start it again; its cards resume"));
    }
    let mut bytes = serde_json::to_vec(&(id, request))?;
    if bytes.len() > REQUEST_LIMIT {
        return Err(Error::new(format!("the request has {} bytes, and the limit is {REQUEST_LIMIT}", bytes.len())));
    }
    // A run that is suspended takes the connection, and never replies.
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.set_write_timeout(Some(PATIENCE))?;
    let exchanged = stream.write_all(&bytes).and_then(|()| stream.shutdown(std::net::Shutdown::Write));
    bytes.clear();
    if exchanged.and_then(|()| stream.read_to_end(&mut bytes)).is_err() {
        return Ok(Sent::Lost);
    }
    match serde_json::from_slice::<Result<Response>>(&bytes) {
        Err(error) if error.is_eof() => Ok(Sent::Lost),
        reply => Ok(Sent::Reply(Box::new(reply??))),
    }
}

/// Serves until it is dropped.
pub(crate) struct Server {
    repo: Repo,
    _folder: tempfile::TempDir,
}

impl Server {
    /// Only the holder of the store's lock may call this. `answer` gives nothing once the run has ended.
    pub fn start(
        repo: &Repo,
        answer: impl Fn(String, Request) -> Option<Result<Response>> + Clone + Send + 'static,
    ) -> Result<Server> {
        if let Some(Address { socket, .. }) = address(repo).filter(|stale| stale.socket.ends_with("prd.sock")) {
            _ = fs::remove_file(&socket);
            _ = socket.parent().map(fs::remove_dir);
        }
        // A socket's path must be short, which neither the repository's nor TMPDIR is sure to be.
        let private = fs::Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix("prd-").permissions(private).tempdir_in("/tmp")?;
        let socket = folder.path().join("prd.sock");
        let listener = UnixListener::bind(&socket)?;
        fs::set_permissions(&socket, fs::Permissions::from_mode(0o600))?;
        fs::write(
            address_file(repo),
            serde_json::to_vec(&Address { version: VERSION.into(), pid: std::process::id(), socket })?,
        )?;
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let answer = answer.clone();
                std::thread::spawn(move || serve(stream, answer));
            }
        });
        Ok(Server { repo: repo.clone(), _folder: folder })
    }
}

fn serve(mut stream: UnixStream, answer: impl Fn(String, Request) -> Option<Result<Response>>) -> Option<()> {
    let mut bytes = Vec::new();
    (&stream).take(REQUEST_LIMIT as u64).read_to_end(&mut bytes).ok()?;
    let reply = match serde_json::from_slice(&bytes) {
        Ok((id, request)) => answer(id, request)?,
        Err(error) => Err(Error::new(format!("the run cannot read this request: {error}"))
            .hint("it may be another build of prd; restart it")),
    };
    stream.write_all(&serde_json::to_vec(&reply).ok()?).ok()
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = fs::remove_file(address_file(&self.repo));
    }
}
