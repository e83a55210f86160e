//! The worktrees that `prd` made, in a folder beside the repository. They are recycled with their build output.
//!
//! Each has a marker in the state directory, written before the worktree is made. No other worktree is ever touched.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use prd_backlog::CardId;
use serde::{Deserialize, Serialize};

use crate::{Repo, Result, Worktree};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Owner {
    #[default]
    Nobody,
    /// It is only for testing merges, so no agent has left an ignored file in it.
    Tests,
    Card(CardId),
    /// A person has opened it, so it stays with its card and is never recycled.
    Person(CardId),
}

impl Owner {
    pub fn card(self) -> Option<CardId> {
        match self {
            Owner::Nobody | Owner::Tests => None,
            Owner::Card(id) | Owner::Person(id) => Some(id),
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Marker {
    pub number: usize,
    pub path: PathBuf,
    /// Its folder under the common git directory. Empty until the worktree is complete.
    pub admin: PathBuf,
    pub checkout: PathBuf,
    pub owner: Owner,
    /// Files copied in by `.worktreeinclude`.
    pub included: Vec<String>,
    /// The files that set-up made, each with its stamp.
    pub made: BTreeMap<String, i64>,
    /// The ignored files and folders that the tests made.
    pub built: BTreeSet<String>,
    /// What set-up last ran on.
    pub setup: String,
}

impl Repo {
    fn marker_file(&self, number: usize) -> PathBuf {
        self.state_dir().join(format!("worktrees/{number}.json"))
    }

    fn marker(&self, number: usize) -> Option<Marker> {
        let marker: Marker = serde_json::from_slice(&fs::read(self.marker_file(number)).ok()?).ok()?;
        // A copy of the repository has the original's markers.
        (marker.admin.starts_with(&self.common) || marker.admin == Path::new("")).then_some(marker)
    }

    fn markers(&self) -> Vec<Marker> {
        let files = fs::read_dir(self.state_dir().join("worktrees")).into_iter().flatten().flatten();
        let numbers = files.filter_map(|file| file.file_name().to_str()?.strip_suffix(".json")?.parse().ok());
        let mut markers: Vec<Marker> = numbers.filter_map(|number| self.marker(number)).collect();
        markers.sort_by_key(|marker| marker.number);
        markers
    }

    /// The user's checkout from which `prd` made the worktree at `path`, if it did.
    pub(crate) fn made_from(&self, path: &Path) -> Option<PathBuf> {
        self.markers().into_iter().find(|marker| marker.path == path).map(|marker| marker.checkout)
    }

    /// Every worktree of `prd`'s, only to be looked at.
    pub fn worktrees(&self) -> Vec<Worktree> {
        let complete = self.markers().into_iter().filter(Marker::is_complete);
        complete.map(|marker| Worktree::new(self, marker, None)).collect()
    }

    pub fn worktree_of(&self, card: CardId) -> Option<Worktree> {
        let marker =
            self.markers().into_iter().find(|marker| marker.owner.card() == Some(card) && marker.is_complete())?;
        Some(Worktree::new(self, marker, None))
    }

    /// The worktree that `owner`'s card has already, or else a free or a new one, in which nothing is checked out
    /// yet. The flag tells the first case. It is the caller's alone, across processes, until it is dropped.
    pub fn take_worktree(&self, owner: Owner) -> Result<(Worktree, bool)> {
        self.state_folder("worktrees")?;
        if let Some(mut own) = owner.card().and_then(|card| self.worktree_of(card)) {
            let lock = self.lock_file(own.number())?;
            lock.lock()?;
            (own.marker, own.lock) = (self.marker(own.number()).unwrap_or_default(), Some(lock));
            if own.owner().card() == owner.card() {
                own.claim(if matches!(own.owner(), Owner::Person(_)) { own.owner() } else { owner })?;
                return Ok((own, true));
            }
        }
        let free = if owner == Owner::Tests { owner } else { Owner::Nobody };
        for number in 1.. {
            let lock = self.lock_file(number)?;
            if lock.try_lock().is_err() {
                continue;
            }
            let mut worktree = Worktree::new(self, Marker::default(), Some(lock));
            match self.marker(number) {
                Some(marker) if marker.is_complete() && marker.owner != free => continue,
                Some(marker) if marker.is_complete() => worktree.marker = marker,
                marker if !worktree.create(number, marker.as_ref())? => continue,
                _ => {}
            }
            worktree.clear_locks();
            // One that cannot be cleaned, as when a container left files of root, is left to `prd clean`.
            if !worktree.scrub().unwrap_or(false) {
                continue;
            }
            worktree.claim(owner)?;
            return Ok((worktree, false));
        }
        unreachable!("the numbers are endless")
    }

    fn lock_file(&self, number: usize) -> Result<File> {
        Ok(File::create(self.marker_file(number).with_extension("lock"))?)
    }

    /// git cannot add or remove two worktrees at once.
    fn exclusively<T>(&self, act: impl FnOnce() -> Result<T>) -> Result<T> {
        let lock = self.lock_file(0)?;
        lock.lock()?;
        let result = act();
        lock.unlock()?;
        result
    }

    fn worktree_folder(&self) -> Result<PathBuf> {
        let main = self.library()?.workdir().unwrap_or(&self.common).canonicalize()?;
        let name = main.file_name().unwrap_or_default().to_string_lossy();
        let name: String = name.trim_end_matches(".git").chars().take(60).collect();
        Ok(main.with_file_name(format!("{name}.prd")))
    }
}

impl Marker {
    fn is_complete(&self) -> bool {
        self.admin.join("gitdir").is_file() && self.admin.is_absolute() && self.path.is_dir()
    }
}

impl Worktree {
    pub fn owner(&self) -> Owner {
        self.marker.owner
    }

    /// Notes what a run of the tests has made.
    pub fn note_built(&mut self, made: impl Iterator<Item = String>) -> Result<()> {
        let known = self.marker.built.len();
        self.marker.built.extend(made);
        if self.marker.built.len() > known { self.write_marker() } else { Ok(()) }
    }

    /// Whether the tests are known to make all of these themselves, in any worktree.
    pub fn is_build_output(&self, ignored: &[String]) -> bool {
        let markers = if ignored.is_empty() { Vec::new() } else { self.repo.markers() };
        ignored.iter().all(|name| markers.iter().any(|marker| marker.built.contains(name)))
    }

    pub(crate) fn write_marker(&self) -> Result<()> {
        let file = self.repo.marker_file(self.number());
        fs::write(file.with_extension("new"), serde_json::to_vec(&self.marker).map_err(std::io::Error::from)?)?;
        Ok(fs::rename(file.with_extension("new"), file)?)
    }

    fn claim(&mut self, owner: Owner) -> Result<()> {
        (self.marker.owner, self.marker.checkout) = (owner, self.repo.checkout.clone());
        self.write_marker()
    }

    /// Makes the worktree, unless something else is in its place. `left` is the marker of an incomplete one.
    fn create(&mut self, number: usize, left: Option<&Marker>) -> Result<bool> {
        let (repo, path) = (self.repo.clone(), self.repo.worktree_folder()?.join(number.to_string()));
        if left.is_some_and(|left| left.path == path) {
            // Nothing is checked out before the marker is complete, so at most this file is there.
            if fs::read_dir(&path).is_ok_and(|entries| entries.count() == 1) {
                _ = fs::remove_file(path.join(".git"));
            }
            _ = fs::remove_dir(&path);
        }
        if path.exists() {
            return Ok(false);
        }
        self.marker = Marker { number, path: path.clone(), checkout: repo.checkout.clone(), ..Marker::default() };
        self.write_marker()?;
        let start = repo.head().map_or_else(|| repo.git().args(["rev-list", "-1", "--all"]).text(), Ok)?;
        // Forced twice, it replaces git's record of a worktree that was deleted from this very place.
        let add = repo.git().args(["worktree", "add", "--quiet", "--force", "--force", "--detach", "--no-checkout"]);
        repo.exclusively(|| add.args([&path]).args([&start]).run())?;
        self.marker.admin = git2::Repository::open(&path)?.path().canonicalize()?;
        self.write_marker().map(|()| true)
    }

    /// Removes what a killed git left in this worktree's own git directory.
    pub fn clear_locks(&self) {
        ["index.lock", "HEAD.lock"].iter().for_each(|lock| _ = fs::remove_file(self.marker.admin.join(lock)));
    }

    /// Leaves nothing of the last user but ignored folders, where builds keep their output. False if that would
    /// destroy work which no ref can hold, in a submodule or a nested repository.
    fn scrub(&self) -> Result<bool> {
        if self.is_blank() {
            return Ok(true);
        }
        for unfinished in ["rebase-merge", "rebase-apply", "sequencer"] {
            _ = fs::remove_dir_all(self.marker.admin.join(unfinished));
        }
        _ = fs::remove_dir_all(self.path().join(".superpowers/sdd"));
        self.discard_all()
    }

    /// Gives the worktree back. Its work must be saved, and its branch is left for others to check out.
    pub fn release(mut self) -> Result<()> {
        if self.branch().is_some() {
            self.git().args(["update-ref", "--no-deref", "-m", "prd", "HEAD", &self.head()?]).run()?;
        }
        match self.owner() {
            Owner::Person(_) => Ok(()),
            _ => self.claim(Owner::Nobody),
        }
    }

    /// Deletes the worktree, unless it is in use. Its work must be saved.
    pub fn delete(mut self) -> Result<bool> {
        let lock = self.repo.lock_file(self.number())?;
        if lock.try_lock().is_err() || self.repo.marker(self.number()).is_none_or(|now| now.owner != self.owner()) {
            return Ok(false);
        }
        self.lock = Some(lock);
        let remove = self.repo.git().args(["worktree", "remove", "--force"]).args([self.path()]);
        self.repo.exclusively(|| remove.run())?;
        fs::remove_file(self.repo.marker_file(self.number()))?;
        _ = self.path().parent().map(fs::remove_dir);
        Ok(true)
    }
}
