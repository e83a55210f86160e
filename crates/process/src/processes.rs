//! The system's table of live processes.
//!
//! Linux has its own reader because the table is read after every child, and `sysinfo` reads much more than is needed.

/// The variable that marks a child, and all that inherit its environment.
pub const MARKER: &str = "PRD_PROCESS";

pub(crate) struct Process {
    pub id: i32,
    pub parent: i32,
    pub group: i32,
    /// Tells this process from a later one with the same id.
    pub started: u64,
    pub marker: Option<String>,
}

impl Process {
    pub fn is_marked(&self, prefix: &str) -> bool {
        self.marker.as_ref().is_some_and(|marker| marker.starts_with(prefix))
    }
}

fn marker_in<'a>(mut environment: impl Iterator<Item = &'a [u8]>) -> Option<String> {
    let value = environment.find_map(|entry| entry.strip_prefix(MARKER.as_bytes())?.strip_prefix(b"="))?;
    Some(String::from_utf8_lossy(value).into_owned())
}

/// A process without its marker, and whether it is alive.
#[cfg(target_os = "linux")]
fn stat(id: i32) -> Option<(Process, bool)> {
    let mut buffer = [0; 1024];
    let length = std::io::Read::read(&mut std::fs::File::open(format!("/proc/{id}/stat")).ok()?, &mut buffer).ok()?;
    // The name comes first, in brackets, and may hold any byte.
    let after_name = buffer[..length].rsplit(|&byte| byte == b')').next()?;
    let fields: Vec<&str> = str::from_utf8(after_name).ok()?.split_ascii_whitespace().take(20).collect();
    let [state, parent, group, .., threads, _, started] = fields[..] else { return None };
    let parent = parent.parse().ok()?;
    let group = group.parse().ok()?;
    let started = started.parse().ok()?;
    // A process whose first thread has ended shows as a zombie while the others run.
    Some((Process { id, parent, group, started, marker: None }, !matches!(state, "Z" | "X") || threads != "1"))
}

#[cfg(target_os = "linux")]
fn with_marker((process, _): (Process, bool)) -> Process {
    let environment = std::fs::read(format!("/proc/{}/environ", process.id)).unwrap_or_default();
    Process { marker: marker_in(environment.split(|&byte| byte == 0)), ..process }
}

/// The live processes, perhaps without those that are older than the process `since`.
#[cfg(target_os = "linux")]
pub(crate) fn list(since: Option<i32>) -> Vec<Process> {
    let oldest = since.and_then(stat).map_or(0, |(process, _)| process.started);
    let entries = std::fs::read_dir("/proc").into_iter().flatten();
    let ids = entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    ids.filter_map(stat).filter(|(process, alive)| *alive && process.started >= oldest).map(with_marker).collect()
}

/// A table that holds at least this process and its ancestors.
#[cfg(target_os = "linux")]
pub(crate) fn list_own() -> Vec<Process> {
    // A parent is never younger than its child, which keeps a reused id from making a loop.
    let parent =
        |(child, _): &(Process, bool)| stat(child.parent).filter(|(parent, _)| parent.started <= child.started);
    std::iter::successors(stat(std::process::id() as i32), parent).map(with_marker).collect()
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn list_own() -> Vec<Process> {
    list(None)
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn list(_since: Option<i32>) -> Vec<Process> {
    use rustix::process::{Pid, getpgid};
    use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

    let Ok(mut system) = System::new() else { return Vec::new() };
    let wanted = ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted);
    let alive = system.processes().values().filter(|process| process.status() != ProcessStatus::Zombie);
    alive
        .filter_map(|process| {
            // The kernel's own tasks have neither session nor group.
            process.session_id().filter(|session| session.as_u32() > 0)?;
            let id = process.pid().as_u32() as i32;
            Some(Process {
                id,
                parent: process.parent().map_or(0, |parent| parent.as_u32() as i32),
                group: getpgid(Some(Pid::from_raw(id)?)).ok()?.as_raw_nonzero().get(),
                started: process.start_time(),
                marker: marker_in(process.environ().iter().map(|entry| entry.as_encoded_bytes())),
            })
        })
        .collect()
}
