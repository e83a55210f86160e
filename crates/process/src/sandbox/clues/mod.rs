//! Working out from a child's output what the sandbox refused it.
//!
//! Inside a sandbox, a hidden file, port or variable is simply not there, and nothing records who looked for it. So a
//! refusal needs two proofs: a complaint in the output that names the thing, and that the thing exists outside and is
//! withheld. The proxy does keep a record, but a tool may shrug off a refused host, so that needs a complaint too.

mod complaint;
mod scene;

use std::collections::{BTreeSet, VecDeque};

use super::Refusal;
use crate::output::clip;
use complaint::{Complaint, UNSET, is_complaint, local_ports, mentioned_paths};
pub(super) use scene::Scene;

/// A tool may name the thing this many lines before it gives the cause.
const CONTEXT: usize = 3;
const MOST_COMPLAINTS: usize = 200;
const LONGEST_LINE: usize = 1000;
const MOST_REFUSALS: usize = 10;

/// The latest complaints in a child's output.
#[derive(Default)]
pub(crate) struct Clues {
    recent: VecDeque<String>,
    complaints: VecDeque<Complaint>,
    /// The loopback ports named anywhere, for a complaint that names none, as Python's do not.
    ports: BTreeSet<u16>,
    /// What was run. It is the only clue to a failure that prints nothing.
    command: String,
}

impl Clues {
    pub fn read_command(&mut self, command: &str) {
        self.ports.extend(local_ports(command));
        self.command = command.to_owned();
    }

    pub fn read(&mut self, text: &str) {
        for line in text.lines().map(|line| clip(line.trim(), LONGEST_LINE)).filter(|line| !line.is_empty()) {
            self.ports.extend(local_ports(line));
            if is_complaint(line) {
                if self.complaints.len() == MOST_COMPLAINTS {
                    self.complaints.pop_front();
                }
                let context = self.recent.make_contiguous().join("\n");
                self.complaints.push_back(Complaint { line: line.to_owned(), context });
            }
            if self.recent.len() == CONTEXT {
                self.recent.pop_front();
            }
            self.recent.push_back(line.to_owned());
        }
    }

    pub(super) fn refusals(&self, scene: &Scene) -> Vec<Refusal> {
        let mut found = BTreeSet::new();
        let silent = self.recent.is_empty();
        let errors = || self.complaints.iter().filter(|complaint| !complaint.is_warning());
        if silent || errors().any(Complaint::is_of_proxy) {
            found.extend(scene.by_proxy.iter().cloned());
        }
        for complaint in errors() {
            found.extend(scene.paths(complaint));
            found.extend(scene.ports(complaint, &self.ports));
            found.extend(scene.hosts(complaint));
            if complaint.says(UNSET) {
                found.extend(scene.variables(&complaint.line));
            }
        }
        if silent {
            found.extend(scene.variables(&self.command));
            found.extend(mentioned_paths(&self.command).iter().filter_map(|readings| scene.path(readings, false)));
            found.extend(scene.withheld(&self.ports));
        }
        found.into_iter().take(MOST_REFUSALS).collect()
    }
}
