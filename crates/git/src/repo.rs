//! Finds the repository, and checks that it can be used.

use std::cell::RefCell;
use std::fs::{DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use prd_model::{BranchName, CommitId};

use crate::command::Git;
use crate::{Commits, Objects, Packs, Pool, Refs, Result, Settings, unusable};

const OLDEST_GIT: [u32; 2] = [2, 39];

thread_local! {
    /// The main repository, by its git directory. Each thread keeps it open, with its caches.
    static OPEN: RefCell<Option<(PathBuf, Rc<git2::Repository>)>> = const { RefCell::new(None) };
}

#[derive(Clone, Debug)]
pub struct Repo {
    /// The git directory that all worktrees share.
    pub common: PathBuf,
    /// The user's checkout, which configuration comes from. Never a worktree that `prd` made.
    pub checkout: PathBuf,
    /// The root of the worktree that the command was run in.
    pub here: PathBuf,
    settings: Arc<OnceLock<Settings>>,
}

impl Repo {
    pub fn discover(dir: &Path) -> Result<Repo> {
        let found = git2::Repository::discover(dir).map_err(|error| match error.code() {
            git2::ErrorCode::NotFound => unusable(
                format!("{} is not in a git repository", dir.display()),
                "change to your project's folder, or start a repository with git init",
            ),
            _ => error.into(),
        })?;
        let here = found.workdir().unwrap_or(found.path()).canonicalize()?;
        let mut repo =
            Repo { common: found.commondir().canonicalize()?, checkout: here.clone(), here, settings: Arc::default() };
        if !found.is_worktree() {
            OPEN.set(Some((repo.common.clone(), found.into())));
        } else if let Some(checkout) = repo.pool().made_from(&repo.here) {
            repo.checkout = checkout;
        }
        Ok(repo)
    }

    pub fn refs(&self) -> Refs<'_> {
        Refs(self)
    }

    pub fn objects(&self) -> Objects<'_> {
        Objects(self)
    }

    pub fn commits(&self) -> Commits<'_> {
        Commits(self)
    }

    pub fn packs(&self) -> Packs<'_> {
        Packs(self)
    }

    pub fn pool(&self) -> Pool<'_> {
        Pool(self)
    }

    pub fn settings(&self) -> &Settings {
        self.settings.get_or_init(|| Settings::read(self))
    }

    /// Where the backlog and the logs live. Every worktree sees it, and `git clean` cannot reach it.
    pub fn state_dir(&self) -> PathBuf {
        self.common.join("prd")
    }

    /// A folder in the state directory, private to the user.
    pub fn state_folder(&self, name: &str) -> Result<PathBuf> {
        let path = self.state_dir().join(name);
        DirBuilder::new().recursive(true).mode(0o700).create(&path)?;
        Ok(path)
    }

    /// A private file without a name, on the repository's own disk.
    pub(crate) fn scratch_file(&self) -> std::io::Result<File> {
        tempfile::tempfile_in(&self.common)
    }

    /// History is read through the main repository, since libgit2 misses a shallow boundary from a linked worktree.
    pub(crate) fn library(&self) -> Result<Rc<git2::Repository>> {
        OPEN.with_borrow_mut(|open| match open {
            Some((path, library)) if *path == self.common => Ok(Rc::clone(library)),
            _ => Ok(Rc::clone(&open.insert((self.common.clone(), git2::Repository::open(&self.common)?.into())).1)),
        })
    }

    /// The user's checkout has a HEAD of its own if it is a linked worktree.
    fn checkout_library(&self) -> Result<Rc<git2::Repository>> {
        let is_main = self.common == self.checkout.join(".git");
        if is_main { self.library() } else { Ok(git2::Repository::open(&self.checkout)?.into()) }
    }

    pub(crate) fn git(&self) -> Git<'_> {
        Git::new(self, &self.checkout)
    }

    pub fn check_git(&self) -> Result<String> {
        let version = self.git().args(["version"]).text()?;
        let numbers: Vec<u32> = version.split([' ', '.']).filter_map(|part| part.parse().ok()).take(2).collect();
        if numbers[..] < OLDEST_GIT[..] {
            let [major, minor] = OLDEST_GIT;
            return Err(unusable(format!("{version} is too old"), format!("install git {major}.{minor} or later")));
        }
        Ok(version)
    }

    /// The branch that cards land on: the configured one, or the one that is checked out.
    pub fn target(&self, configured: Option<&str>) -> Result<BranchName> {
        let checkout = self.checkout_library()?;
        let head = checkout.find_reference("HEAD")?;
        let current = head.symbolic_target()?.and_then(|name| name.strip_prefix("refs/heads/"));
        let Some(branch) = configured.or(current).map(BranchName::new) else {
            return Err(unusable("HEAD is detached", "run git switch BRANCH, or set target in prd.toml"));
        };
        if Some(branch.as_str()) == current && self.refs().find(&branch)?.is_none() {
            return Err(unusable(
                format!("the branch {branch} has no commit yet"),
                "run git commit --allow-empty -m \"First commit\"",
            ));
        }
        self.refs().tip(&branch).map(|_| branch)
    }

    /// The commit that the user has checked out. There is none before the first.
    pub fn head(&self) -> Result<Option<CommitId>> {
        Ok(crate::found(self.checkout_library()?.refname_to_id("HEAD"))?.map(CommitId::new))
    }

    /// The paths tracked in the user's checkout.
    pub fn tracked(&self) -> Result<Vec<String>> {
        self.head()?.map_or(Ok(Vec::new()), |head| self.objects().paths(&head))
    }

    /// Tracked files in which one of `names` stands as a whole word.
    pub fn files_naming(&self, names: &[&str]) -> Result<Vec<String>> {
        let patterns = names.iter().flat_map(|name| ["-e", name]);
        self.git().args(["grep", "--no-color", "-lIwFz"]).args(patterns).may_find_nothing().fields()
    }

    /// The ignored files and links of the user's checkout that `.worktreeinclude` names.
    pub fn included(&self) -> Result<Vec<String>> {
        if !self.checkout.join(".worktreeinclude").exists() {
            return Ok(Vec::new());
        }
        let named =
            self.git().args(["ls-files", "-z", "--others", "--ignored", "--exclude-from=.worktreeinclude"]).bytes()?;
        let mut paths = self.git().args(["check-ignore", "-z", "--stdin"]).input(named).may_find_nothing().fields()?;
        paths.retain(|path| !path.ends_with('/'));
        Ok(paths)
    }

    /// Those of these files of the user's checkout that git ignores and does not track.
    pub fn ignored_among(&self, paths: &[String]) -> Result<Vec<String>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let list = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--"];
        self.git().env("GIT_LITERAL_PATHSPECS", "1").args(list).args(paths).fields()
    }

    /// What git ignores in the user's checkout. A folder stands for all that is in it.
    pub fn ignored(&self) -> Result<Vec<String>> {
        self.git().args(["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"]).fields()
    }

    /// The files of the checkout that no commit holds, ignored or not.
    pub fn untracked(&self) -> Result<Vec<String>> {
        self.git().args(["ls-files", "-z", "--others"]).fields()
    }

    /// Waits a while for the git commands of a killed run to end, then clears the locks left on `prd`'s own refs.
    pub fn wait_for_git(&self) -> Result<()> {
        let file = File::create(self.state_folder("")?.join("git.lock"))?;
        for _ in 0..1000 {
            if file.try_lock().is_ok() {
                break;
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        self.refs().clear_locks()?;
        Ok(file.unlock()?)
    }

    /// Packs loose objects, of which a long run makes enough to slow git down. It deletes nothing.
    pub fn pack_loose_objects(&self) -> Result<()> {
        self.git().args(["maintenance", "run", "--quiet", "--task=loose-objects"]).run()?;
        self.git().args(["prune-packed", "--quiet"]).run()
    }
}
