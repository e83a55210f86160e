//! A worktree that `prd` made: where it stands, and moving it to another commit.

use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use prd_model::{BranchName, CommitId};

use crate::command::{FAST_FORWARD, Git};
use crate::pool::Registration;
use crate::refs::patiently;
use crate::{Edits, Merge, Owner, Repo, Result};

pub struct Worktree {
    pub(crate) repo: Repo,
    pub(crate) registration: Registration,
    /// Held while the worktree is in use. Absent in one that is only looked at.
    lock: Option<File>,
    library: Mutex<Option<git2::Repository>>,
}

impl Worktree {
    /// Runs the hook whose name and arguments follow. It is a shell command, to be confined and timed like a test,
    /// with [`Worktree::hook_env`].
    pub const RUN_HOOK: &str =
        r#"git --git-dir="$PRD_GIT_DIR" -c core.hooksPath="$PRD_HOOKS" hook run --ignore-missing"#;

    pub(crate) fn new(repo: &Repo, registration: Registration, lock: Option<File>) -> Self {
        Worktree { repo: repo.clone(), registration, lock, library: Mutex::default() }
    }

    /// Hooks come from the user's checkout, so that a card cannot replace its own.
    pub fn hook_env(&self) -> [(String, String); 2] {
        let paths = [("PRD_GIT_DIR", self.git_dir()), ("PRD_HOOKS", &self.repo.settings().hooks_dir)];
        paths.map(|(name, path)| (name.to_owned(), path.display().to_string()))
    }

    pub fn path(&self) -> &Path {
        &self.registration.path
    }

    pub fn git_dir(&self) -> &Path {
        &self.registration.admin
    }

    /// From 1, and different from that of every other worktree of the repository.
    pub fn number(&self) -> usize {
        self.registration.number
    }

    pub fn owner(&self) -> &Owner {
        &self.registration.owner
    }

    /// Where the list of what set-up made here is kept, out of any agent's reach.
    pub fn inventory_file(&self) -> PathBuf {
        self.repo.pool().file(self.number(), "inventory")
    }

    pub fn edits(&self) -> Edits<'_> {
        Edits(self)
    }

    /// Reads its record again, after it was lent to another process.
    pub fn refresh(&mut self) {
        if let Some(registration) = self.repo.pool().registration(self.number()) {
            self.registration = registration;
        }
    }

    pub fn give_to(&mut self, owner: Owner) -> Result<()> {
        if self.registration.owner == owner && self.registration.checkout == self.repo.checkout {
            return Ok(());
        }
        self.registration.owner = owner;
        self.registration.checkout = self.repo.checkout.clone();
        self.repo.pool().write_registration(&self.registration)
    }

    /// Notes the included files, and that whatever else is untracked now is no card's work either.
    pub fn note_furnished(&mut self, included: Vec<String>, may_have_made: bool) -> Result<()> {
        self.registration.included = included;
        self.registration.made.clear();
        if may_have_made {
            self.registration.made = self.edits().untracked()?;
        }
        self.repo.pool().write_registration(&self.registration)
    }

    /// The git directory is named, so that a rewritten `.git` file cannot lead git elsewhere.
    pub(crate) fn git(&self) -> Git<'_> {
        Git::new(&self.repo, self.path()).env("GIT_DIR", &self.registration.admin).env("GIT_WORK_TREE", self.path())
    }

    /// Opened as bare, libgit2 would read the main checkout's HEAD in a reftable repository.
    fn with_library<T>(&self, act: impl FnOnce(&git2::Repository) -> Result<T>) -> Result<T> {
        let flags = git2::RepositoryOpenFlags::NO_SEARCH | git2::RepositoryOpenFlags::NO_DOTGIT;
        match &mut *self.library.lock().unwrap_or_else(PoisonError::into_inner) {
            Some(library) => act(library),
            unopened => act(unopened.insert(git2::Repository::open_ext(&self.registration.admin, flags, [""; 0])?)),
        }
    }

    pub fn head(&self) -> Result<CommitId> {
        self.with_library(|library| Ok(CommitId::new(library.refname_to_id("HEAD")?)))
    }

    pub fn branch(&self) -> Result<Option<BranchName>> {
        self.with_library(|library| {
            let head = library.find_reference("HEAD")?;
            Ok(head.symbolic_target()?.and_then(|name| name.strip_prefix("refs/heads/")).map(BranchName::new))
        })
    }

    pub fn is_merging(&self) -> bool {
        self.registration.admin.join("MERGE_HEAD").exists()
    }

    /// Nothing has been checked out yet.
    pub(crate) fn is_blank(&self) -> bool {
        !self.registration.admin.join("index").exists()
    }

    /// Removes what a git that was killed or interrupted left in this worktree's own git directory.
    pub fn clear_leftovers(&self) {
        for lock in ["index.lock", "HEAD.lock"] {
            _ = fs::remove_file(self.registration.admin.join(lock));
        }
        for unfinished in ["rebase-merge", "rebase-apply", "sequencer"] {
            _ = fs::remove_dir_all(self.registration.admin.join(unfinished));
        }
    }

    /// Checks out `commit`, on `branch` if one is given, which then points there. Edits to tracked files are lost.
    pub fn switch(&self, branch: Option<&BranchName>, commit: &CommitId) -> Result<()> {
        let on = branch
            .map_or(vec!["--detach"], |branch| vec!["--ignore-other-worktrees", "--no-track", "-B", branch.as_str()]);
        let mut git = self.git();
        // Writing every file is most of a new worktree's cost, and by default git does it in one process.
        if self.is_blank() && self.repo.library()?.config()?.get_entry("checkout.workers").is_err() {
            git = git.set("checkout.workers=4");
        }
        git.args(["checkout", "--quiet", "--force"]).args(on).args([commit, "--"]).run()?;
        self.update_submodules()
    }

    /// Points a branch at the commit that is checked out, and HEAD at the branch.
    pub fn start_branch(&self, branch: &BranchName, commit: &CommitId) -> Result<()> {
        let name = branch.full_name();
        self.repo.refs().set(&name, commit)?;
        self.with_library(|library| patiently(|| library.reference_symbolic("HEAD", &name, true, "prd").map(drop)))
    }

    /// Points HEAD at a commit, and leaves the index and the files as they are.
    pub fn detach_at(&self, commit: &CommitId) -> Result<()> {
        self.with_library(|library| {
            let id = crate::objects::id(library, commit)?;
            patiently(|| library.reference("HEAD", id, true, "prd").map(drop))
        })
    }

    /// Moves the branch that a person has checked out here, and keeps their edits. It fails if those are in the way.
    pub fn follow(&self, commit: &CommitId) -> Result<()> {
        self.git().args(FAST_FORWARD).args([&**commit]).run()
    }

    /// Makes a snapshot of this worktree the tip of its branch.
    pub fn adopt(&self, snapshot: &CommitId) -> Result<()> {
        self.git().args(["reset", "--quiet", "--mixed", snapshot]).run()
    }

    /// Puts a snapshot's content back, as uncommitted work.
    pub fn restore(&self, snapshot: &CommitId) -> Result<()> {
        self.git()
            .args(["restore", "--quiet", "--worktree", "--ignore-unmerged", "--source", snapshot, "--", ":/"])
            .run()
    }

    /// Merges `commit` without committing. Only the conflicts of `verdict` leave their markers in the files.
    pub fn start_merge(&self, commit: &CommitId, verdict: &Merge) -> Result<()> {
        let git = self.git().set("merge.conflictStyle=merge").set("rerere.enabled=false");
        let flags = ["merge", "--no-ff", "--no-commit", "--no-autostash", "--no-squash", "--no-verify-signatures"];
        let merged = git.args(flags).args([&**commit]).run();
        if !self.is_merging() {
            return merged;
        }
        if !verdict.appended.is_empty() {
            let checkout = self.git().env("GIT_LITERAL_PATHSPECS", "1").args([
                "checkout",
                "--quiet",
                &verdict.tree.to_string(),
                "--",
            ]);
            checkout.args(&verdict.appended).run()?;
        }
        self.update_submodules()
    }

    /// All that the commit lacks, ignored or not. A folder without any tracked file stands for what is in it.
    pub fn strays(&self) -> Result<Vec<PathBuf>> {
        let output = self.git().args(["ls-files", "-z", "--others", "--directory"]).bytes()?;
        let names = output.split(|byte| *byte == 0).filter(|name| !name.is_empty());
        Ok(names.map(|name| std::ffi::OsStr::from_bytes(name.strip_suffix(b"/").unwrap_or(name)).into()).collect())
    }

    /// Writes a file of `prd`'s own into the worktree.
    pub fn write(&self, path: &str, text: &str) -> Result<()> {
        Ok(fs::write(self.make_way(path)?, text)?)
    }

    /// Clears the place for a new file, such that no link which a card left can lead the write outside.
    pub fn make_way(&self, path: &str) -> Result<PathBuf> {
        let file = self.path().join(path);
        let folder = file.parent().unwrap_or(self.path());
        if !folder
            .ancestors()
            .find_map(|folder| folder.canonicalize().ok())
            .is_some_and(|real| real.starts_with(self.path()))
        {
            return Err(std::io::Error::other(format!("{path} leads out of the worktree")).into());
        }
        fs::create_dir_all(folder)?;
        _ = fs::remove_file(&file);
        Ok(file)
    }

    /// Clones each submodule from the user's own copy where there is one, and leaves git's configuration alone.
    fn update_submodules(&self) -> Result<()> {
        if !self.path().join(".gitmodules").metadata().is_ok_and(|file| file.len() > 0) {
            return Ok(());
        }
        let mut git = Git::new(&self.repo, self.path()).set("submodule.active=.");
        for (key, path) in submodule_paths(self.path())? {
            let own = self.repo.checkout.join(path);
            if own.join(".git").exists() {
                git = git.set(&format!("{key}.url={}", own.display())).set("protocol.file.allow=always");
            }
        }
        git.limited().args(["submodule", "--quiet", "update", "--recursive", "--checkout", "--force"]).run()?;
        Git::new(&self.repo, self.path())
            .args(["submodule", "--quiet", "foreach", "--recursive", "git clean -qffd"])
            .run()
    }
}

/// The submodules that a checkout's `.gitmodules` names, each as `submodule.NAME` with its path.
pub(crate) fn submodule_paths(checkout: &Path) -> Result<Vec<(String, String)>> {
    let file = checkout.join(".gitmodules");
    if !file.exists() {
        return Ok(Vec::new());
    }
    let config = git2::Config::open(&file)?;
    let mut entries = config.entries(Some(r"^submodule\..*\.path$"))?;
    let mut paths = Vec::new();
    while let Some(entry) = entries.next() {
        let entry = entry?;
        let key = entry.name()?.strip_suffix(".path").expect("the pattern says so");
        paths.push((key.to_owned(), entry.value()?.to_owned()));
    }
    Ok(paths)
}

impl Drop for Worktree {
    /// A child between fork and exec shares the descriptor, so closing it would not be enough.
    fn drop(&mut self) {
        _ = self.lock.as_ref().map(File::unlock);
    }
}
