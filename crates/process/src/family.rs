//! Finding and ending all that a child started.
//!
//! Agents run their commands in new sessions, so a signal to the process group misses them. A process belongs to a
//! family if it carries its marker, or if its parent or its group's leader belongs to it.

use std::collections::HashSet;
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::processes::{self, Process};

/// How long processes get to obey TERM.
pub(crate) const GRACE: Duration = Duration::from_secs(2);
/// How long to wait for killed processes, since one that is stuck in the kernel may never go.
const BURIAL: Duration = Duration::from_secs(5);
/// Only a parent is told of an exit, so the others' exits are looked for at this interval.
const GLANCE: Duration = Duration::from_millis(20);

/// Ends every process whose `PRD_PROCESS` starts with `marker_prefix`, with its descendants, and counts them.
///
/// It spares this process and its ancestors. An empty prefix matches nothing.
pub fn reap(marker_prefix: &str) -> usize {
    if marker_prefix.is_empty() {
        return 0;
    }
    Family::new(marker_prefix, None).end(false, |time| {
        thread::sleep(time);
        false
    })
}

/// Whether this process or an ancestor has a `PRD_PROCESS` that starts with `marker_prefix`.
pub fn inside(marker_prefix: &str) -> bool {
    std::env::var(processes::MARKER).is_ok_and(|marker| marker.starts_with(marker_prefix))
        || own_line(&processes::list_own()).any(|process| process.is_marked(marker_prefix))
}

/// This process, its parent, and so on.
fn own_line(table: &[Process]) -> impl Iterator<Item = &Process> {
    let find = |id: i32| table.iter().find(|process| process.id == id);
    // The table is not one instant's, so a reused id could make a loop.
    std::iter::successors(find(std::process::id() as i32), move |process| find(process.parent)).take(table.len())
}

pub(crate) struct Family<'a> {
    marker: &'a str,
    /// A child that leads its own group. It must not have been waited for, so that its id can't be reused.
    leader: Option<i32>,
    /// Ids and start times of the members seen so far, which stay members when their parents die.
    known: HashSet<(i32, u64)>,
}

impl<'a> Family<'a> {
    pub fn new(marker: &'a str, leader: Option<i32>) -> Self {
        Family { marker, leader, known: HashSet::new() }
    }

    /// Sends TERM, then KILL, and returns how many processes there were.
    ///
    /// `wait` passes at most the given time, and returns true to cut the grace short.
    pub fn end(mut self, mut hurry: bool, mut wait: impl FnMut(Duration) -> bool) -> usize {
        let mut members = self.members();
        if !hurry {
            signal(&members, Signal::TERM);
        }
        let start = Instant::now();
        while !members.is_empty() && start.elapsed() < GRACE + BURIAL {
            if hurry || start.elapsed() >= GRACE {
                signal(&members, Signal::KILL);
            }
            hurry |= wait(GLANCE);
            members = self.members();
        }
        // Where the table can't be read, the group at least is ended.
        if let Some(group) = self.leader.and_then(Pid::from_raw) {
            let _ = kill_process_group(group, Signal::KILL);
        }
        self.known.len()
    }

    fn members(&mut self) -> Vec<i32> {
        let table = processes::list(self.leader);
        let spared: HashSet<i32> = own_line(&table).map(|process| process.id).collect();
        let mut ids: HashSet<i32> = self.leader.into_iter().collect();
        let mut others: Vec<&Process> = table.iter().filter(|process| !spared.contains(&process.id)).collect();
        let mut members = Vec::new();
        loop {
            let before = members.len();
            others.retain(|process| {
                let belongs = process.is_marked(self.marker)
                    || self.known.contains(&(process.id, process.started))
                    || [process.id, process.parent, process.group].iter().any(|id| ids.contains(id));
                if belongs {
                    ids.insert(process.id);
                    self.known.insert((process.id, process.started));
                    members.push(process.id);
                }
                !belongs
            });
            if members.len() == before {
                return members;
            }
        }
    }
}

fn signal(ids: &[i32], signal: Signal) {
    for id in ids.iter().copied().filter_map(Pid::from_raw) {
        // It may have ended since it was listed.
        let _ = kill_process(id, signal);
    }
}
