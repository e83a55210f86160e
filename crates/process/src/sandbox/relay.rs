//! Carrying bytes between two connections.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::os::unix::net::UnixStream;
use std::thread;

pub(super) trait Stream: Read + Write + Send + Sized + 'static {
    fn duplicate(&self) -> io::Result<Self>;
    fn close(&self, how: Shutdown) -> io::Result<()>;
}

impl Stream for TcpStream {
    fn duplicate(&self) -> io::Result<Self> {
        // The sender has batched its bytes already, and a second wait would slow every exchange.
        self.set_nodelay(true)?;
        self.try_clone()
    }

    fn close(&self, how: Shutdown) -> io::Result<()> {
        self.shutdown(how)
    }
}

impl Stream for UnixStream {
    fn duplicate(&self) -> io::Result<Self> {
        self.try_clone()
    }

    fn close(&self, how: Shutdown) -> io::Result<()> {
        self.shutdown(how)
    }
}

/// Handles each connection in a thread of its own, until the process ends.
pub(super) fn serve<S: Stream>(
    mut accept: impl FnMut() -> io::Result<S> + Send + 'static,
    handle: impl Fn(S) -> io::Result<()> + Clone + Send + 'static,
) {
    thread::spawn(move || {
        loop {
            let handle = handle.clone();
            // A failure closes one connection, which is how its client hears of it.
            if accept().and_then(|stream| thread::Builder::new().spawn(move || handle(stream))).is_err() {
                // Descriptors or threads have run out, until some connection ends.
                thread::sleep(std::time::Duration::from_millis(50));
            }
        }
    });
}

/// Copies both ways, until both have ended.
pub(super) fn join(one: impl Stream, other: impl Stream) -> io::Result<()> {
    let from = one.duplicate()?;
    let to = other.duplicate()?;
    thread::Builder::new().spawn(move || pour(from, to))?;
    pour(other, one);
    Ok(())
}

fn pour(mut from: impl Stream, mut to: impl Stream) {
    let how = if io::copy(&mut from, &mut to).is_ok() { Shutdown::Write } else { Shutdown::Both };
    let _ = to.close(how);
}
