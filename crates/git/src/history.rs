//! Learns from first-parent history how often nearby changes to each file collide. `prd`'s own landings are part of it.
//!
//! Two files are cached: the small result that commands read, and the state from which learning goes on.

use std::collections::{HashMap, HashSet};
use std::time::Instant;

use git2::{Oid, Repository};
use prd_analyzer::{FileHistory, History};
use prd_model::CommitId;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::cache::{load, store};
use crate::objects::{compare, id};
use crate::{Changed, Repo, Result};

/// How far back to look.
const DEPTH: usize = 1000;
/// Changes within this many commits of each other might have been made side by side.
const NEARBY: u32 = 40;
/// A commit with more files than this is a sweep, and says nothing about cards. A whole plan lands as one commit, and
/// may well change several dozen.
const SWEEP: usize = 150;
/// Only in a commit with at most this many files do they change together for a reason.
const FOCUSED: usize = 10;
/// A file with this many pairs is compared only in the latest commits. The busiest files are often the largest.
const PLENTY: u32 = 300;
/// This many commits are read at a time, on all cores.
const BATCH: usize = 32;

#[derive(Default, Serialize, Deserialize)]
pub struct Learned {
    /// The commit up to which all is learned.
    pub tip: Option<CommitId>,
    pub history: History,
}

#[derive(Default, Serialize, Deserialize)]
struct State {
    seen: Vec<String>,
    commits: u32,
    files: HashMap<String, Track>,
}

type Stretch = (u32, u32);
/// The lines that each hunk replaces, and those that it puts there.
type Hunks = Vec<(Stretch, Stretch)>;

#[derive(Default, Serialize, Deserialize)]
struct Track {
    pairs: u32,
    collided: u32,
    /// The latest changes, by commit number, with their lines as the file stands now.
    recent: Vec<(u32, Vec<Stretch>)>,
    /// Small commits that changed the file, and how many of them changed each other file.
    changes: u32,
    with: HashMap<String, u32>,
}

/// What has been learned so far.
pub fn learned(repo: &Repo) -> Learned {
    load(repo, "history.json")
}

/// Learns the commits up to `tip` that are new, oldest first. At `deadline` it stops, to go on next time.
pub fn learn(repo: &Repo, tip: &CommitId, deadline: Option<Instant>) -> Result<Learned> {
    let library = repo.library()?;
    let mut state = load::<State>(repo, "history-state.json");
    let seen: HashSet<&String> = state.seen.iter().collect();
    let line = std::iter::successors(library.find_commit(id(&library, tip)?).ok(), |commit| commit.parent(0).ok());
    let line = line.map(|commit| commit.id()).take_while(|commit| !seen.contains(&commit.to_string()));
    let mut new: Vec<Oid> = line.take(DEPTH).collect();
    while !new.is_empty() && deadline.is_none_or(|deadline| Instant::now() < deadline) {
        let batch: Vec<Oid> = new.drain(new.len().saturating_sub(BATCH)..).rev().collect();
        let old = new.len() > 2 * NEARBY as usize;
        let read = batch.par_iter().map(|commit| Ok(state.read(&*repo.library()?, *commit, old)));
        read.collect::<Result<Vec<_>>>()?.iter().for_each(|changes| state.add(changes));
        state.seen.extend(batch.iter().map(Oid::to_string));
    }
    state.seen.drain(..state.seen.len().saturating_sub(DEPTH));
    for track in state.files.values_mut() {
        track.recent.retain(|(number, _)| number + NEARBY >= state.commits);
    }
    let learned = Learned { tip: new.is_empty().then(|| tip.clone()), history: state.history() };
    store(repo, "history-state.json", &state)?;
    store(repo, "history.json", &learned).map(|()| learned)
}

impl State {
    /// The files that a commit changed, each with its hunks if they are worth comparing.
    fn read(&self, library: &Repository, commit: Oid, old: bool) -> Vec<(String, Option<Hunks>)> {
        let mut changes = Vec::new();
        // A root has no parent, and a partial clone may lack trees.
        let trees = library.find_commit(commit).and_then(|commit| Ok([commit.parent(0)?.tree_id(), commit.tree_id()]));
        if !trees.is_ok_and(|trees| compare(library, trees.map(Some), "", &mut changes).is_ok()) {
            return Vec::new();
        }
        let sweep = changes.len() > SWEEP;
        let with_hunks = |Changed { path, before, after }| {
            let known = old && self.files.get(&path).is_some_and(|track| track.pairs > PLENTY);
            let blobs = before.zip(after).filter(|_| !sweep && !known);
            (path, blobs.and_then(|(before, after)| hunks(library, before, after)))
        };
        changes.into_iter().map(with_hunks).collect()
    }

    fn add(&mut self, changes: &[(String, Option<Hunks>)]) {
        self.commits += 1;
        for (path, hunks) in changes {
            let Some(hunks) = hunks else {
                self.files.entry(path.clone()).and_modify(|track| track.recent.clear());
                continue;
            };
            let track = self.files.entry(path.clone()).or_default();
            track.recent.retain(|(number, _)| number + NEARBY >= self.commits);
            for (_, earlier) in &mut track.recent {
                track.pairs += 1;
                track.collided +=
                    u32::from(hunks.iter().any(|(old, _)| earlier.iter().any(|lines| touch(*lines, *old))));
                earlier.iter_mut().for_each(|lines| *lines = (shift(lines.0, hunks), shift(lines.1, hunks)));
            }
            track.recent.push((self.commits, hunks.iter().map(|(_, new)| *new).collect()));
            if changes.len() <= FOCUSED {
                track.changes += 1;
                let others = changes.iter().filter(|(other, _)| other != path);
                others.for_each(|(other, _)| *track.with.entry(other.clone()).or_default() += 1);
            }
        }
    }

    fn history(&self) -> History {
        let file = |(path, track): (&String, &Track)| {
            let often = track.with.iter().filter(|(_, times)| **times >= 4 && **times * 4 >= track.changes * 3);
            let companions: Vec<String> = often.map(|(path, _)| path.clone()).collect();
            let file = FileHistory { pairs: track.pairs, collided: track.collided, companions };
            (file != FileHistory::default()).then(|| (path.clone(), file))
        };
        History { strict: false, files: self.files.iter().filter_map(file).collect() }
    }
}

/// git conflicts on lines that are the same or adjacent. Ranges count from 0 and leave out their end.
fn touch(a: Stretch, b: Stretch) -> bool {
    a.0 <= b.1 && b.0 <= a.1
}

/// Where a place between two lines lies after a change.
fn shift(line: u32, hunks: &[(Stretch, Stretch)]) -> u32 {
    match hunks[..hunks.partition_point(|(old, _)| old.0 < line)].last() {
        Some((old, new)) => new.1.saturating_add(line.saturating_sub(old.1)),
        None => line,
    }
}

/// A binary file is one hunk.
fn hunks(library: &Repository, before: Oid, after: Oid) -> Option<Hunks> {
    let before = library.find_blob(before).ok()?;
    let after = library.find_blob(after).ok()?;
    if before.is_binary() || after.size() > 4 << 20 {
        return Some(vec![((0, u32::MAX), (0, u32::MAX))]);
    }
    let mut options = git2::DiffOptions::new();
    let patch = git2::Patch::from_blobs(&before, None, &after, None, Some(options.context_lines(0))).ok()?;
    // An empty side starts at the line before it, and any other at its own first line.
    let lines = |start: u32, count: u32| if count == 0 { (start, start) } else { (start - 1, start - 1 + count) };
    let hunks = (0..patch.num_hunks()).filter_map(|index| patch.hunk(index).ok());
    Some(hunks.map(|(h, _)| (lines(h.old_start(), h.old_lines()), lines(h.new_start(), h.new_lines()))).collect())
}

/// For each file that `to` modifies, the lines of `from` that it replaces, from 1 and with their end.
pub fn changed_lines(repo: &Repo, from: &str, to: &str) -> Result<prd_model::Lines> {
    let library = repo.library()?;
    let lines = |change: Changed| {
        let hunks = hunks(&library, change.before?, change.after?)?;
        Some((change.path, hunks.iter().map(|(old, _)| (old.0 + 1, old.1.max(old.0 + 1))).collect()))
    };
    Ok(crate::objects::changes(&library, from, to)?.into_iter().take(SWEEP).filter_map(lines).collect())
}
