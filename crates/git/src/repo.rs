//! Finds the repository, checks that it can be used, and reads and writes its refs.

use std::cell::RefCell;
use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use crate::command::Git;
use crate::settings::Settings;
use crate::{Error, Result, unusable};

const OLDEST_GIT: [u32; 2] = [2, 39];
/// Where the branches of cards live. A branch named like the first leaves no room for any under it.
const BRANCH_FOLDERS: [&str; 2] = ["prd", "prd-cards"];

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
    pub(crate) settings: Arc<OnceLock<Settings>>,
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
        if found.is_worktree() {
            repo.checkout = repo.made_from(&repo.here).unwrap_or(repo.checkout.clone());
        } else {
            OPEN.set(Some((repo.common.clone(), found.into())));
        }
        Ok(repo)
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

    pub fn check_identity(&self) -> Result<()> {
        let mend = "run git config --global user.name NAME, and the same for user.email";
        let known =
            ["GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"].iter().all(|who| self.git().args(["var", who]).run().is_ok());
        if known { Ok(()) } else { Err(unusable("git does not know your name and e-mail address", mend)) }
    }

    /// The branch that cards land on: the configured one, or the one that is checked out.
    pub fn target(&self, configured: Option<&str>) -> Result<String> {
        let checkout = self.checkout_library()?;
        let head = checkout.find_reference("HEAD")?;
        let current = head.symbolic_target()?.and_then(|name| name.strip_prefix("refs/heads/"));
        let Some(branch) = configured.or(current) else {
            return Err(unusable("HEAD is detached", "run git switch BRANCH, or set target in prd.toml"));
        };
        match self.tip(branch) {
            Ok(_) => Ok(branch.to_owned()),
            Err(_) if Some(branch) == current => Err(unusable(
                format!("the branch {branch} has no commit yet"),
                "run git commit --allow-empty -m \"First commit\"",
            )),
            Err(error) => Err(error),
        }
    }

    pub fn tip(&self, branch: &str) -> Result<String> {
        let missing = || unusable(format!("there is no branch {branch}"), "git branch lists the branches");
        self.resolve(&format!("refs/heads/{branch}")).ok_or_else(missing)
    }

    /// The commit that a full ref name points at.
    pub fn resolve(&self, name: &str) -> Option<String> {
        self.library().ok()?.refname_to_id(name).ok().map(|id| id.to_string())
    }

    /// The commit that the user has checked out.
    pub fn head(&self) -> Option<String> {
        self.checkout_library().ok()?.refname_to_id("HEAD").ok().map(|id| id.to_string())
    }

    /// A name under `prd/` that no branch has yet.
    pub fn free_branch(&self, number: u32, title: &str) -> String {
        let words = title.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let slug: String = words.flat_map(|word| ['-'].into_iter().chain(word.chars())).take(40).collect();
        let folder = BRANCH_FOLDERS[usize::from(self.tip(BRANCH_FOLDERS[0]).is_ok())];
        let name = format!("{folder}/{number}{}", slug.trim_end_matches('-').to_lowercase());
        let numbered = (2..).map(|copy| format!("{name}-{copy}"));
        [name.clone()].into_iter().chain(numbered).find(|name| self.tip(name).is_err()).expect("the names are endless")
    }

    /// Whether a branch's name is of the kind that [`Repo::free_branch`] gives.
    pub fn is_card_branch(name: &str) -> bool {
        name.split_once('/').is_some_and(|(folder, _)| BRANCH_FOLDERS.contains(&folder))
    }

    /// Points a ref at a commit. It must not be a branch that anyone has checked out.
    pub fn set_ref(&self, name: &str, commit: &str) -> Result<()> {
        self.git().args(["update-ref", "-m", "prd", name, commit]).run()
    }

    /// Keeps a commit for good under a ref of the card's, and returns the ref.
    pub fn save(&self, card: prd_backlog::CardId, commit: &str) -> Result<String> {
        let name = format!("refs/prd/saved/{card}/{}", &commit[..10]);
        self.set_ref(&name, commit).map(|()| name)
    }

    /// Whether some card's ref keeps this very commit.
    pub fn is_saved(&self, commit: &str) -> Result<bool> {
        Ok(self.library()?.references_glob(&format!("refs/prd/saved/*/{}", &commit[..10]))?.next().is_some())
    }

    /// Every ref under which work of a card is kept.
    pub fn saved(&self, card: prd_backlog::CardId) -> Result<Vec<String>> {
        let library = self.library()?;
        let refs = library.references_glob(&format!("refs/prd/saved/{card}/*"))?;
        Ok(refs.flatten().filter_map(|found| found.name().ok().map(str::to_owned)).collect())
    }

    /// Deletes those of the branches that nobody has checked out and that `commit` holds in full.
    pub fn delete_merged(&self, branches: &[String], commit: &str) -> Result<()> {
        let checked_out = self.checkouts()?;
        let mut input = String::new();
        for branch in branches.iter().filter(|branch| !checked_out.iter().any(|(_, name)| name == *branch)) {
            if let Some(tip) = self.tip(branch).ok().filter(|tip| self.contains(commit, tip)) {
                input += &format!("delete refs/heads/{branch} {tip}\n");
            }
        }
        self.git().args(["update-ref", "--stdin"]).input(input).run()
    }

    /// Each worktree that has a branch checked out, with the branch.
    pub(crate) fn checkouts(&self) -> Result<Vec<(PathBuf, String)>> {
        let (mut found, mut path) = (Vec::new(), PathBuf::new());
        for field in self.git().args(["worktree", "list", "--porcelain", "-z"]).fields()? {
            if let Some(next) = field.strip_prefix("worktree ") {
                path = next.into();
            } else if let Some(branch) = field.strip_prefix("branch refs/heads/") {
                found.push((path.clone(), branch.to_owned()));
            }
        }
        Ok(found)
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
        let folders =
            BRANCH_FOLDERS.iter().flat_map(|folder| fs::read_dir(self.common.join("refs/heads").join(folder)));
        let refs = folders.flatten().flatten();
        let mut locks = refs.map(|entry| entry.path()).filter(|path| path.extension().is_some_and(|e| e == "lock"));
        locks.try_for_each(fs::remove_file)?;
        file.unlock().map_err(Error::from)
    }
}
