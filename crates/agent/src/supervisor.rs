//! Running one child to its end: feeding it, reading it, timing it and stopping it.
//!
//! All of it happens in the caller's thread, around one `poll`. A second thread only waits for the exit.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, PipeReader, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};

use crate::cancel::Bell;
use crate::family::Family;
use crate::log::Log;
use crate::output::{LINE_LIMIT, Lines, MESSAGE_LIMIT, Tail};
use crate::processes::MARKER;
use crate::secrets::Secrets;
use crate::{Cancel, Failure, Place};

/// How long to read on after the end, since a process that escaped may hold the pipes open for ever.
const DRAIN: Duration = Duration::from_secs(1);
/// A child that leaves this much unread is sent no more.
const UNSENT_LIMIT: usize = 4 << 20;

pub(crate) struct Launch<'a> {
    pub command: Command,
    pub input: Input<'a>,
    pub idle: Duration,
    pub total: Duration,
}

pub(crate) enum Input<'a> {
    /// An empty stdin, and stderr mixed into stdout in the order written.
    None,
    /// This text, then the end of input.
    Prompt(&'a str),
    /// This text, then whatever is given to [`Link::send`].
    Dialogue(&'a str),
}

/// What the reader of a child's stdout can do.
pub(crate) struct Link {
    pub log: Log,
    unsent: VecDeque<u8>,
    stop: bool,
}

impl Link {
    pub fn send(&mut self, text: &str) {
        if self.unsent.len() < UNSENT_LIMIT {
            self.unsent.extend(text.as_bytes());
        }
    }

    /// Ends the child, because its outcome is known.
    pub fn stop(&mut self) {
        self.stop = true;
    }
}

/// The end of a child that kept within its limits.
pub(crate) struct Exit {
    pub status: ExitStatus,
    /// The end of stderr, redacted.
    pub stderr: String,
}

impl Exit {
    /// The failure of an agent that gave no reason in its stream.
    pub fn unexplained(&self) -> Failure {
        Failure::Failed(format!("the agent ended without a result ({})\n{}", self.status, self.stderr).trim().into())
    }
}

/// Runs `launch`, handing each line of its stdout to `on_line`. On return, none of its processes is left.
pub(crate) fn supervise(
    launch: Launch,
    place: &Place,
    cancel: &Cancel,
    on_line: &mut dyn FnMut(&str, &mut Link),
) -> Result<Exit, Failure> {
    if cancel.is_cancelled() {
        return Err(Failure::Cancelled);
    }
    let Launch { command, input, idle, total } = launch;
    let program = command.get_program().display().to_string();
    let mut running = Running::start(command, input, place, on_line)
        .map_err(|error| Failure::Spawn(format!("{program} in {}: {error}", place.dir.display())))?;
    cancel.subscribe(&running.bell);
    let watched = running.watch(cancel, idle, total);
    // A launcher always gets its grace: killed outright, it would leave its job running elsewhere.
    let status = running.end(&|| cancel.is_killed() && place.launcher.is_empty());
    if let Err(failure) = &watched {
        running.link.log.write(&format!("[{failure}]"));
    }
    watched?;
    let status = status.ok_or_else(|| Failure::Failed(format!("{program} could not be ended")))?;
    Ok(Exit { status, stderr: running.stderr.take() })
}

struct Running<'a> {
    child: Child,
    marker: String,
    exited: Arc<AtomicBool>,
    bell: Arc<Bell>,
    stdin: Option<ChildStdin>,
    keep_stdin: bool,
    /// Stdout and stderr, each until its end.
    pipes: [Option<PipeReader>; 2],
    lines: [Lines; 2],
    stderr: Tail,
    last_output: Instant,
    link: Link,
    on_line: &'a mut dyn FnMut(&str, &mut Link),
}

impl<'a> Running<'a> {
    fn start(
        mut command: Command,
        input: Input,
        place: &Place,
        on_line: &'a mut dyn FnMut(&str, &mut Link),
    ) -> io::Result<Self> {
        let log = Log::open(&place.log, Secrets::with(command.get_envs()))
            .map_err(|error| io::Error::other(format!("the log {}: {error}", place.log.display())))?;
        let mut link = Link { log, unsent: VecDeque::new(), stop: false };
        let (bell, marker) = (Bell::new()?, unique(&place.marker));
        let (stdout, writer) = io::pipe()?;
        let mut stderr = None;
        if let Input::Prompt(text) | Input::Dialogue(text) = input {
            link.send(text);
            let (reader, writer) = io::pipe()?;
            stderr = Some(reader);
            command.stdin(Stdio::piped()).stderr(writer);
        } else {
            command.stdin(Stdio::null()).stderr(writer.try_clone()?);
        }
        let mut child = command.stdout(writer).env(MARKER, &marker).process_group(0).spawn()?;
        let exited = notice_exit(&child, &bell).inspect_err(|_| {
            let _ = child.kill().and_then(|()| child.wait());
        })?;
        let dialogue = matches!(input, Input::Dialogue(_));
        Ok(Running {
            // A pipe that could block is better closed: the child may never read it.
            stdin: child.stdin.take().filter(|stdin| rustix::io::ioctl_fionbio(stdin, true).is_ok()),
            keep_stdin: dialogue,
            pipes: [Some(stdout), stderr],
            lines: [if dialogue { MESSAGE_LIMIT } else { LINE_LIMIT }, LINE_LIMIT].map(Lines::new),
            stderr: Tail::short(),
            last_output: Instant::now(),
            child,
            marker,
            exited,
            bell,
            link,
            on_line,
        })
    }

    /// Waits for the exit, or for a reason not to.
    fn watch(&mut self, cancel: &Cancel, idle: Duration, total: Duration) -> Result<(), Failure> {
        let start = Instant::now();
        while !self.link.stop {
            if cancel.is_cancelled() {
                return Err(Failure::Cancelled);
            }
            if self.exited.load(Ordering::Acquire) {
                break;
            }
            let left = total.checked_sub(start.elapsed()).ok_or(Failure::Timeout(total))?;
            let patience = idle.checked_sub(self.last_output.elapsed()).ok_or(Failure::Idle(idle))?;
            self.pump(left.min(patience));
        }
        Ok(())
    }

    /// Ends whatever still runs, and reads what it wrote.
    fn end(&mut self, hurry: &dyn Fn() -> bool) -> Option<ExitStatus> {
        self.stdin = None;
        let marker = self.marker.clone();
        Family::new(&marker, Some(self.child.id() as i32)).end(hurry(), |time| {
            self.pump(time);
            hurry()
        });
        let start = Instant::now();
        while let Some(left) = DRAIN.checked_sub(start.elapsed())
            && (self.pipes.iter().any(Option::is_some) || !self.exited.load(Ordering::Acquire))
        {
            self.pump(left);
        }
        (0..2).for_each(|stream| self.deliver(stream, None));
        self.child.try_wait().ok().flatten()
    }

    /// Waits at most `time` for something to happen, and deals with it.
    fn pump(&mut self, time: Duration) {
        if self.link.unsent.is_empty() && !self.keep_stdin {
            self.stdin = None;
        }
        let sources = [
            (self.pipes[0].as_ref().map(AsFd::as_fd), PollFlags::IN),
            (self.pipes[1].as_ref().map(AsFd::as_fd), PollFlags::IN),
            (self.stdin.as_ref().filter(|_| !self.link.unsent.is_empty()).map(AsFd::as_fd), PollFlags::OUT),
            (Some(self.bell.ear.as_fd()), PollFlags::IN),
        ];
        let mut polled: Vec<PollFd> =
            sources.iter().filter_map(|&(fd, flags)| Some(PollFd::from_borrowed_fd(fd?, flags))).collect();
        // macOS refuses very long timeouts. After an interruption nothing is ready, and the caller comes back.
        let _ = poll(&mut polled, Timespec::try_from(time.min(Duration::from_secs(3600))).ok().as_ref());
        let mut events = polled.iter().map(|fd| !fd.revents().is_empty());
        let [stdout, stderr, stdin, bell] = sources.map(|(fd, _)| fd.is_some() && events.next() == Some(true));

        if bell {
            let _ = (&self.bell.ear).read(&mut [0; 64]);
        }
        if stdin {
            self.write();
        }
        [stdout, stderr].iter().enumerate().filter(|(_, ready)| **ready).for_each(|(stream, _)| self.read(stream));
        self.link.log.flush();
    }

    fn write(&mut self) {
        let Some(stdin) = &mut self.stdin else { return };
        match stdin.write(self.link.unsent.as_slices().0) {
            Ok(count) => drop(self.link.unsent.drain(..count)),
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
            Err(_) => self.stdin = None,
        }
    }

    fn read(&mut self, stream: usize) {
        let Some(pipe) = &self.pipes[stream] else { return };
        let mut buffer = [0; 64 << 10];
        match retry_on_intr(|| rustix::io::read(pipe, &mut buffer[..])) {
            Ok(0) | Err(_) => self.pipes[stream] = None,
            Ok(count) => {
                self.deliver(stream, Some(&buffer[..count]));
                self.last_output = Instant::now();
            }
        }
    }

    /// Passes on the lines that `bytes` completes; with `None`, the unfinished last one.
    fn deliver(&mut self, stream: usize, bytes: Option<&[u8]>) {
        let mut on_line = |line: &str| match stream {
            0 => (self.on_line)(line, &mut self.link),
            _ => self.stderr.push(&self.link.log.write(line)),
        };
        match bytes {
            Some(bytes) => self.lines[stream].feed(bytes, &mut on_line),
            None => self.lines[stream].finish(&mut on_line),
        }
    }
}

/// Returns a flag that is set, with a ring of `bell`, when `child` exits.
fn notice_exit(child: &Child, bell: &Arc<Bell>) -> io::Result<Arc<AtomicBool>> {
    let exited = Arc::new(AtomicBool::new(false));
    let (flag, bell, id) = (exited.clone(), bell.clone(), Pid::from_child(child));
    thread::Builder::new().name("exit".into()).spawn(move || {
        // NOWAIT leaves a zombie, which keeps the id of the group from being given to a stranger.
        let _ = retry_on_intr(|| waitid(WaitId::Pid(id), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT));
        flag.store(true, Ordering::Release);
        bell.ring();
    })?;
    Ok(exited)
}

/// A marker that starts with `prefix`, and that no other child's marker starts with.
fn unique(prefix: &str) -> String {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros();
    format!("{prefix}{:x}-{now:x}-{}.", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed))
}
