//! A worktree that `prd` made: where it stands, and moving it to another commit.

use std::fs::File;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use crate::command::Git;
use crate::pool::Marker;
use crate::{Changed, Repo, Result};

pub struct Worktree {
    pub(crate) repo: Repo,
    pub(crate) marker: Marker,
    /// Held while the worktree is in use. Absent in one that is only looked at.
    pub(crate) lock: Option<File>,
    library: Mutex<Option<git2::Repository>>,
}

impl Worktree {
    pub(crate) fn new(repo: &Repo, marker: Marker, lock: Option<File>) -> Self {
        Worktree { repo: repo.clone(), marker, lock, library: Mutex::default() }
    }

    /// Commits what is staged. It is a shell command, to be run under a time limit with [`Worktree::commit_env`],
    /// because it runs the repository's hooks.
    pub const COMMIT: &str = r#"exec git --git-dir="$PRD_GIT_DIR" -c core.hooksPath="$PRD_HOOKS" -c maintenance.auto=false commit --quiet --cleanup=whitespace $PRD_UNSIGNED -m "$PRD_MESSAGE""#;

    /// Hooks come from the user's checkout, so that a card cannot replace its own.
    pub fn commit_env(&self, message: &str, may_sign: bool) -> [(String, String); 4] {
        let values = [
            ("PRD_GIT_DIR", self.marker.admin.display().to_string()),
            ("PRD_HOOKS", self.repo.hooks_dir().display().to_string()),
            ("PRD_MESSAGE", message.replace('\0', "")),
            ("PRD_UNSIGNED", if may_sign { String::new() } else { "--no-gpg-sign".into() }),
        ];
        values.map(|(name, value)| (name.to_owned(), value))
    }

    /// Signs the latest commit.
    pub fn sign(&self) -> Result<()> {
        self.git()
            .limited()
            .args(["commit", "--quiet", "--amend", "--allow-empty", "--no-edit", "--cleanup=verbatim", "-S"])
            .run()
    }

    pub fn path(&self) -> &Path {
        &self.marker.path
    }

    /// From 1, and different from that of every other worktree of the repository.
    pub fn number(&self) -> usize {
        self.marker.number
    }

    /// The git directory is named, so that a rewritten `.git` file cannot lead git elsewhere.
    pub(crate) fn git(&self) -> Git<'_> {
        Git::new(&self.repo, self.path()).env("GIT_DIR", &self.marker.admin).env("GIT_WORK_TREE", self.path())
    }

    /// Opened as bare, libgit2 would read the main checkout's HEAD in a reftable repository.
    fn read<T>(&self, read: impl FnOnce(&git2::Repository) -> Result<T>) -> Result<T> {
        let flags = git2::RepositoryOpenFlags::NO_SEARCH | git2::RepositoryOpenFlags::NO_DOTGIT;
        match &mut *self.library.lock().unwrap_or_else(PoisonError::into_inner) {
            Some(library) => read(library),
            unopened => read(unopened.insert(git2::Repository::open_ext(&self.marker.admin, flags, [""; 0])?)),
        }
    }

    pub fn head(&self) -> Result<String> {
        self.read(|library| Ok(library.refname_to_id("HEAD")?.to_string()))
    }

    pub fn branch(&self) -> Option<String> {
        let name = self.read(|library| Ok(library.find_reference("HEAD")?.symbolic_target()?.map(str::to_owned)));
        Some(name.ok()??.strip_prefix("refs/heads/")?.to_owned())
    }

    pub fn is_merging(&self) -> bool {
        self.marker.admin.join("MERGE_HEAD").exists()
    }

    /// Nothing has been checked out yet.
    pub(crate) fn is_blank(&self) -> bool {
        !self.marker.admin.join("index").exists()
    }

    /// Puts a snapshot's content back, as uncommitted work.
    pub fn restore(&self, snapshot: &str) -> Result<()> {
        self.git()
            .args(["restore", "--quiet", "--worktree", "--ignore-unmerged", "--source", snapshot, "--", ":/"])
            .run()
    }

    /// Checks out `commit`, on `branch` if one is given, which then points there. Edits to tracked files are lost.
    pub fn switch(&self, branch: Option<&str>, commit: &str) -> Result<()> {
        let on = branch.map_or(vec!["--detach"], |branch| vec!["--no-track", "-B", branch]);
        let changes = self.head().and_then(|head| self.repo.changes(&head, commit));
        let same_rules = self.is_blank() || changes.is_ok_and(|changes| !changes.iter().any(Changed::is_ignore_file));
        self.git().args(["checkout", "--quiet", "--force"]).args(on).args([commit, "--"]).run()?;
        // Build output that is no longer ignored would pass for work, and be committed.
        if !same_rules {
            self.discard()?;
        }
        self.update_submodules()
    }

    /// Points `branch` at HEAD and checks it out, without looking at any file.
    pub fn attach(&self, branch: &str) -> Result<()> {
        self.git().args(["switch", "--quiet", "--no-track", "--force-create", branch]).run()
    }

    /// Merges `commit` without committing. A conflict leaves its markers in the files.
    pub fn start_merge(&self, commit: &str) -> Result<()> {
        let git = self.git().set("merge.conflictStyle=merge").set("rerere.enabled=false");
        let flags = ["merge", "--no-ff", "--no-commit", "--no-autostash", "--no-squash", "--no-verify-signatures"];
        let merged = git.args(flags).args([commit]).run();
        if self.is_merging() { self.update_submodules() } else { merged }
    }

    /// Clones each submodule from the user's own copy where there is one, and leaves git's configuration alone.
    fn update_submodules(&self) -> Result<()> {
        if !self.path().join(".gitmodules").metadata().is_ok_and(|file| file.len() > 0) {
            return Ok(());
        }
        let mut git = Git::new(&self.repo, self.path()).set("submodule.active=.");
        let modules = git2::Config::open(&self.path().join(".gitmodules"))?;
        let mut paths = modules.entries(Some(r"submodule\..*\.path"))?;
        while let Some(entry) = paths.next() {
            let entry = entry?;
            let own = self.repo.checkout.join(entry.value()?);
            if own.join(".git").exists() {
                let url = format!("{}url={}", entry.name()?.trim_end_matches("path"), own.display());
                git = git.set(&url).set("protocol.file.allow=always");
            }
        }
        git.limited().args(["submodule", "--quiet", "update", "--recursive", "--checkout"]).run()
    }
}

impl Drop for Worktree {
    /// A child between fork and exec shares the descriptor, so closing it would not be enough.
    fn drop(&mut self) {
        _ = self.lock.as_ref().map(File::unlock);
    }
}
