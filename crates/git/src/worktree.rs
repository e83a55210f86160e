//! A worktree that `prd` made: reading it without disturbing it, committing in it, and resetting it.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::command::Git;
use crate::pool::Marker;
use crate::{Repo, Result, fingerprint};

pub struct Worktree {
    pub(crate) repo: Repo,
    pub(crate) marker: Marker,
    /// Held while the worktree is in use. Absent in one that is only looked at.
    pub(crate) lock: Option<File>,
}

/// One line of `git status`.
pub(crate) struct Entry {
    code: [u8; 2],
    path: PathBuf,
}

impl Entry {
    pub fn name(&self) -> String {
        self.path.to_string_lossy().into_owned()
    }

    fn is_untracked(&self) -> bool {
        matches!(&self.code, b"??" | b"!!")
    }

    fn is_folder(&self) -> bool {
        self.path.as_os_str().as_bytes().ends_with(b"/")
    }
}

pub(crate) fn status(git: Git, ignored: &str) -> Result<Vec<Entry>> {
    let flags = ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=none"];
    let output = git.args(flags).args([format!("--ignored={ignored}")]).bytes()?;
    let lines = output.split(|byte| *byte == 0).filter(|line| line.len() > 3);
    Ok(lines.map(|line| Entry { code: [line[0], line[1]], path: OsStr::from_bytes(&line[3..]).into() }).collect())
}

impl Worktree {
    /// Commits what is staged. It is a shell command, to be run under a time limit with [`Worktree::commit_env`],
    /// because it runs the repository's hooks.
    pub const COMMIT: &str = r#"exec git --git-dir="$PRD_GIT_DIR" -c core.hooksPath="$PRD_HOOKS" -c maintenance.auto=false commit --quiet --cleanup=whitespace $PRD_UNSIGNED -m "$PRD_MESSAGE""#;

    /// Hooks come from the user's checkout, so that a card cannot replace its own.
    pub fn commit_env(&self, message: &str, may_sign: bool) -> Result<[(String, String); 4]> {
        let values = [
            ("PRD_GIT_DIR", self.marker.admin.display().to_string()),
            ("PRD_HOOKS", self.repo.hooks_dir()?.display().to_string()),
            ("PRD_MESSAGE", message.replace('\0', "")),
            ("PRD_UNSIGNED", if may_sign { String::new() } else { "--no-gpg-sign".into() }),
        ];
        Ok(values.map(|(name, value)| (name.to_owned(), value)))
    }

    /// Signs the latest commit.
    pub fn sign(&self) -> Result<()> {
        self.git()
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

    pub fn head(&self) -> Result<String> {
        Ok(git2::Repository::open_bare(&self.marker.admin)?.refname_to_id("HEAD")?.to_string())
    }

    pub fn branch(&self) -> Option<String> {
        let library = git2::Repository::open_bare(&self.marker.admin).ok()?;
        let head = library.find_reference("HEAD").ok()?;
        Some(head.symbolic_target().ok()??.strip_prefix("refs/heads/")?.to_owned())
    }

    pub fn is_merging(&self) -> bool {
        self.marker.admin.join("MERGE_HEAD").exists()
    }

    /// Nothing has been checked out yet.
    pub(crate) fn is_blank(&self) -> bool {
        !self.marker.admin.join("index").exists()
    }

    /// A file that is no card's work: brought in for the tests, or the empty read-only placeholder that an agent's
    /// sandbox keeps in place of a dotfile.
    fn is_local(&self, entry: &Entry) -> bool {
        let hollow = |file: fs::Metadata| file.len() == 0 && file.permissions().readonly();
        let placeholder =
            || entry.name().starts_with('.') && self.path().join(&entry.path).symlink_metadata().is_ok_and(hollow);
        self.marker.local.contains(&entry.name()) || (entry.is_untracked() && placeholder())
    }

    /// Uncommitted work: everything that differs from HEAD, without the files that were put here for the tests.
    fn edits(&self) -> Result<Vec<Entry>> {
        if self.is_blank() {
            return Ok(Vec::new());
        }
        Ok(status(self.git(), "no")?.into_iter().filter(|entry| !self.is_local(entry)).collect())
    }

    /// Untracked and ignored files, and ignored folders.
    pub(crate) fn untracked(&self) -> Result<Vec<String>> {
        let entries = status(self.git(), "matching")?;
        Ok(entries.iter().filter(|entry| entry.is_untracked()).map(Entry::name).collect())
    }

    fn add(&self, git: Git, edits: &[Entry]) -> Result<()> {
        // A folder here is a repository of its own, which no commit can hold.
        let files = edits.iter().filter(|entry| !entry.is_folder());
        let input: Vec<u8> = files.flat_map(|entry| [entry.path.as_os_str().as_bytes(), b"\0"].concat()).collect();
        git.args(["update-index", "--add", "--remove", "--replace", "-z", "--stdin"]).input(input).run()
    }

    /// Stages all uncommitted work, and says whether there is something to commit. If commits since `since` hold
    /// a file from `.worktreeinclude`, they are undone first, so that it is in no commit of the branch.
    pub fn stage(&self, since: &str) -> Result<bool> {
        let private = &self.marker.included;
        if !private.is_empty() {
            let head = self.head()?;
            if head != since && !self.repo.commits_touching(since, &head, private)?.is_empty() {
                self.git().args(["reset", "--quiet", "--soft", since]).run()?;
            }
            self.git()
                .args(["update-index", "--force-remove", "-z", "--stdin"])
                .input(private.join("\0") + "\0")
                .run()?;
        }
        let edits = self.edits()?;
        if edits.is_empty() {
            return Ok(self.is_merging());
        }
        self.add(self.git(), &edits)?;
        Ok(self.is_merging() || self.git().args(["write-tree"]).text()? != self.repo.tree_of(&self.head()?)?)
    }

    /// HEAD, or a commit on top of it with the uncommitted work. The worktree and its index stay as they are.
    pub fn snapshot(&self) -> Result<String> {
        let (head, edits) = (self.head()?, self.edits()?);
        if edits.is_empty() {
            return Ok(head);
        }
        let stamp = |entry: &Entry| {
            let file = self.path().join(&entry.path).symlink_metadata().ok();
            (entry.name(), file.map(|file| (file.len(), file.ino(), file.ctime(), file.ctime_nsec())))
        };
        let stamps: Vec<_> = edits.iter().map(stamp).collect();
        let key = fingerprint(format!("{head}{stamps:?}").as_bytes());
        let cache = self.repo.state_folder("cache")?.join(format!("snapshot-{}", self.number()));
        if let Some(commit) = fs::read_to_string(&cache).unwrap_or_default().strip_prefix(&key)
            && self.repo.tree_of(commit).is_ok()
        {
            return Ok(commit.to_owned());
        }
        // A file that changed within the last tick of a coarse clock could change again and keep its stamp.
        let second = (prd_backlog::now() / 1000) as i64;
        let settled = stamps.iter().all(|(_, file)| file.is_none_or(|(_, _, changed, _)| changed < second - 1));
        let (real, copy) = (self.marker.admin.join("index"), tempfile::NamedTempFile::new_in(&self.marker.admin)?);
        fs::copy(&real, copy.path())?;
        // git trusts an entry only if it is older than the index, so the copy must be as old as the original.
        copy.as_file().set_modified(real.metadata()?.modified()?)?;
        self.add(self.git().env("GIT_INDEX_FILE", copy.path()), &edits)?;
        let tree = self.git().env("GIT_INDEX_FILE", copy.path()).args(["write-tree"]).text()?;
        let commit = if tree == self.repo.tree_of(&head)? { head } else { self.repo.scratch_commit(&tree, &head)? };
        if settled {
            fs::write(cache, key + &commit)?;
        }
        Ok(commit)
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
        self.git().args(["checkout", "--quiet", "--force"]).args(on).args([commit, "--"]).run()?;
        self.update_submodules()
    }

    /// Discards uncommitted work.
    pub fn discard(&self) -> Result<()> {
        self.discard_entries(self.edits()?)
    }

    /// Discards ignored files as well, unless there is work that no snapshot can hold.
    pub(crate) fn discard_all(&self) -> Result<bool> {
        let mut entries = status(self.git(), "matching")?;
        entries.retain(|entry| !(self.is_local(entry) || (entry.code == *b"!!" && entry.is_folder())));
        if entries.iter().any(|entry| self.is_repository(entry)) {
            return Ok(false);
        }
        self.discard_entries(entries).map(|()| true)
    }

    fn discard_entries(&self, entries: Vec<Entry>) -> Result<()> {
        let (untracked, tracked): (Vec<_>, Vec<_>) = entries.iter().partition(|entry| entry.is_untracked());
        self.remove(untracked.iter().filter(|entry| !entry.is_folder()).map(|entry| &entry.path))?;
        if !tracked.is_empty() || self.is_merging() {
            self.git().args(["reset", "--quiet", "--hard"]).run()?;
        }
        Ok(())
    }

    fn is_repository(&self, entry: &Entry) -> bool {
        self.path().join(&entry.path).join(".git").exists()
    }

    /// Submodules and nested repositories with work in them, which no commit of this repository can hold.
    pub fn nested_work(&self) -> Result<Vec<String>> {
        Ok(self.edits()?.iter().filter(|entry| self.is_repository(entry)).map(Entry::name).collect())
    }

    /// Removes files, and the folders that this leaves empty.
    pub(crate) fn remove(&self, paths: impl Iterator<Item = impl AsRef<Path>>) -> Result<()> {
        for path in paths {
            let (path, folders) = (path.as_ref(), path.as_ref().ancestors().skip(1));
            match fs::remove_file(self.path().join(path)) {
                Err(error) if error.kind() != std::io::ErrorKind::NotFound => return Err(error.into()),
                _ => {
                    _ = folders
                        .take_while(|f| *f != Path::new(""))
                        .try_for_each(|f| fs::remove_dir(self.path().join(f)))
                }
            }
        }
        Ok(())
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
        git.args(["submodule", "--quiet", "update", "--recursive", "--checkout"]).run()
    }
}

impl Drop for Worktree {
    /// A child between fork and exec shares the descriptor, so closing it would not be enough.
    fn drop(&mut self) {
        _ = self.lock.as_ref().map(File::unlock);
    }
}
