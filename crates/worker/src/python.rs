//! Gives each worktree a virtualenv of its own, which has the user's packages and the worktree's code.
//!
//! An editable install names the user's checkout by its path, so in the user's virtualenv the tests of every worktree
//! would import that. The copy shares the installed packages, and has those paths rewritten.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use prd_model::Config;

const NAMES: [&str; 3] = [".venv", "venv", "env"];
const MANIFESTS: [&str; 4] = ["pyproject.toml", "setup.py", "setup.cfg", "requirements.txt"];
/// What setuptools-scm, hatch-vcs and their like write into a package when it is installed.
const VERSION_FILES: [&str; 3] = ["_version.py", "version.py", "__version__.py"];
/// A larger file in `bin` is a program, not a script that names its interpreter.
const SCRIPT: u64 = 1 << 20;

pub(crate) struct Python {
    checkout: PathBuf,
    virtualenv: Option<Virtualenv>,
    is_project: bool,
    has_src_layout: bool,
}

struct Virtualenv {
    /// As the user's scripts spell it.
    path: PathBuf,
    /// Its copy's place in a worktree.
    name: PathBuf,
    /// From its root, such as `lib/python3.12/site-packages`.
    packages: PathBuf,
    /// Otherwise uv or Poetry fills the copy from a lock file.
    shares_packages: bool,
}

/// The user's virtualenv, if worktrees get a copy of it.
pub fn virtualenv(repo: &prd_git::Repo, config: &Config) -> Option<PathBuf> {
    Python::find(&repo.checkout, config).virtualenv.map(|virtualenv| virtualenv.path)
}

impl Python {
    pub fn find(checkout: &Path, config: &Config) -> Python {
        let is_project = MANIFESTS.iter().any(|name| checkout.join(name).exists());
        let is_managed = config
            .setup
            .as_ref()
            .is_some_and(|setup| setup.starts_with("uv sync") || setup.starts_with("poetry install"));
        let active = std::env::var_os("VIRTUAL_ENV").map(PathBuf::from);
        let own = NAMES.iter().map(|name| checkout.join(name));
        let found = active.into_iter().chain(own).filter_map(|path| Virtualenv::at(path, checkout, !is_managed));
        let virtualenv =
            found.into_iter().find(|found| is_project || found.path.starts_with(checkout) || found.installs(checkout));
        Python {
            checkout: checkout.to_owned(),
            virtualenv,
            is_project,
            has_src_layout: is_project && checkout.join("src").is_dir(),
        }
    }

    /// Whether a path of the checkout belongs to the virtualenv, which is never copied as it is.
    pub fn owns(&self, path: &str) -> bool {
        self.virtualenv.as_ref().is_some_and(|virtualenv| Path::new(path).starts_with(&virtualenv.name))
    }

    /// The files in which the checkout's packages keep their version. If git ignores one, its package cannot be
    /// imported in a worktree without a copy.
    pub fn version_files(&self) -> Vec<String> {
        let mut found = Vec::new();
        for parent in ["", "src"].into_iter().filter(|_| self.is_project) {
            let entries = fs::read_dir(self.checkout.join(parent)).into_iter().flatten().flatten();
            let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
            for package in folders.filter(|folder| folder.path().join("__init__.py").exists()) {
                let is_file =
                    |name: &&str| package.path().join(name).symlink_metadata().is_ok_and(|file| file.is_file());
                let path = |name| Path::new(parent).join(package.file_name()).join(name).display().to_string();
                found.extend(VERSION_FILES.into_iter().filter(is_file).map(path));
            }
        }
        found
    }

    /// Changes when the user installs or removes a package.
    pub fn stamp(&self) -> Option<(&Path, SystemTime)> {
        let virtualenv = self.virtualenv.as_ref()?;
        Some((&virtualenv.path, virtualenv.changed()?))
    }

    pub fn readable(&self) -> Vec<PathBuf> {
        self.virtualenv
            .iter()
            .flat_map(|virtualenv| [virtualenv.path.clone(), virtualenv.path.join("bin/python")])
            .collect()
    }

    pub fn env(&self, worktree: &Path) -> Vec<(String, String)> {
        let variable = |name: &str| {
            std::env::split_paths(&std::env::var_os(name).unwrap_or_default())
                .filter(|path| path != Path::new(""))
                .collect::<Vec<_>>()
        };
        let joined =
            |paths: Vec<PathBuf>| std::env::join_paths(paths).unwrap_or_default().to_string_lossy().into_owned();
        // Python dates its caches to the second, too coarse for a worktree that changes between two test runs.
        let mut env =
            vec![("PYTHONDONTWRITEBYTECODE", "1".to_owned()), ("POETRY_VIRTUALENVS_IN_PROJECT", "true".to_owned())];
        let in_worktree =
            |path: PathBuf| path.strip_prefix(&self.checkout).map_or(path.clone(), |inner| worktree.join(inner));
        let mut imports: Vec<PathBuf> = variable("PYTHONPATH").into_iter().map(in_worktree).collect();
        match &self.virtualenv {
            Some(virtualenv) => {
                let own = worktree.join(&virtualenv.name);
                let others = variable("PATH").into_iter().filter(|folder| !folder.starts_with(&virtualenv.path));
                env.push(("PATH", joined([own.join("bin")].into_iter().chain(others).collect())));
                env.push(("VIRTUAL_ENV", own.display().to_string()));
            }
            // The project may be installed in the interpreter itself, as under conda.
            None => imports.extend(self.has_src_layout.then(|| worktree.join("src"))),
        }
        if !imports.is_empty() {
            env.push(("PYTHONPATH", joined(imports)));
        }
        env.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
    }

    /// The command that installs what the worktree declares, if the user's virtualenv may lack some of it.
    pub fn install_command(&self, worktree: &Path) -> Option<String> {
        let virtualenv = self.virtualenv.as_ref().filter(|virtualenv| virtualenv.shares_packages)?;
        let is_new = |name: &&str| {
            let own = self.checkout.join(name);
            let edited = own.metadata().and_then(|file| file.modified()).ok();
            worktree.join(name).exists()
                && (fs::read(worktree.join(name)).ok() != fs::read(&own).ok() || edited > virtualenv.changed())
        };
        let (requirements, project): (Vec<&str>, Vec<&str>) =
            MANIFESTS.into_iter().filter(is_new).partition(|name| name.starts_with("requirements"));
        let arguments = [
            (!requirements.is_empty(), " -r requirements.txt"),
            (!project.is_empty() && virtualenv.installs(&self.checkout), " -e ."),
        ];
        let arguments: String =
            arguments.into_iter().filter_map(|(is_needed, argument)| is_needed.then_some(argument)).collect();
        let has_pip = virtualenv.path.join(&virtualenv.packages).join("pip").exists();
        let installer = if has_pip {
            "python -m pip install --quiet --disable-pip-version-check"
        } else {
            "uv pip install --quiet"
        };
        let can_install = has_pip
            || fs::read_to_string(virtualenv.path.join("pyvenv.cfg")).is_ok_and(|text| text.contains("\nuv = "));
        (!arguments.is_empty() && can_install).then(|| format!("{installer}{arguments}"))
    }

    pub fn copy_into(&self, worktree: &Path) -> std::io::Result<()> {
        let Some(virtualenv) = &self.virtualenv else { return Ok(()) };
        let copy = worktree.join(&virtualenv.name);
        // The commit itself has something of that name, which might be a link to anywhere.
        if copy.symlink_metadata().is_ok() {
            return Ok(());
        }
        let packages = copy.join(&virtualenv.packages);
        fs::create_dir_all(&packages)?;
        fs::create_dir(copy.join("bin"))?;
        fs::write(copy.join(".gitignore"), "*\n")?;
        fs::copy(virtualenv.path.join("pyvenv.cfg"), copy.join("pyvenv.cfg"))?;
        symlink("lib", copy.join("lib64"))?;
        let moves = [(virtualenv.path.as_path(), copy.as_path()), (self.checkout.as_path(), worktree)];
        for entry in fs::read_dir(virtualenv.path.join("bin"))? {
            let entry = entry?;
            let is_interpreter =
                ["python", "pypy"].iter().any(|name| entry.file_name().to_string_lossy().starts_with(name));
            let is_activator = entry.file_name().to_string_lossy().to_lowercase().starts_with("activate");
            if is_interpreter || is_activator || virtualenv.shares_packages {
                copy_moved(&entry.path(), &copy.join("bin").join(entry.file_name()), &moves)?;
            }
        }
        if !virtualenv.shares_packages {
            return Ok(());
        }
        let shared = virtualenv.path.join(&virtualenv.packages);
        // Its name sorts first, since the other path files may import from there.
        let src =
            if self.has_src_layout { format!("{}\n", worktree.join("src").display()) } else { Default::default() };
        fs::write(packages.join("!prd.pth"), format!("{src}{}\n", shared.display()))?;
        for file in virtualenv.path_files() {
            copy_moved(&file, &packages.join(file.file_name().unwrap_or_default()), &moves)?;
        }
        Ok(())
    }
}

impl Virtualenv {
    fn at(path: PathBuf, checkout: &Path, shares_packages: bool) -> Option<Virtualenv> {
        path.join("pyvenv.cfg").metadata().ok()?;
        let mut versions = fs::read_dir(path.join("lib"))
            .ok()?
            .flatten()
            .map(|entry| Path::new("lib").join(entry.file_name()).join("site-packages"));
        let packages = versions.find(|packages| path.join(packages).is_dir())?;
        let real = path.canonicalize().ok()?;
        let name = path
            .strip_prefix(checkout)
            .or(real.strip_prefix(checkout))
            .ok()
            .filter(|name| shares_packages && *name != Path::new(""));
        Some(Virtualenv { name: name.unwrap_or(Path::new(NAMES[0])).to_owned(), path, packages, shares_packages })
    }

    fn changed(&self) -> Option<SystemTime> {
        self.path.join(&self.packages).metadata().ok()?.modified().ok()
    }

    /// The files by which pip, uv, Poetry and Hatch make an install editable.
    fn path_files(&self) -> impl Iterator<Item = PathBuf> {
        let files = fs::read_dir(self.path.join(&self.packages)).into_iter().flatten().flatten();
        let is_path_file = |name: &str| {
            name.ends_with(".pth")
                || name.ends_with(".egg-link")
                || (name.ends_with(".py") && name.contains("_editable"))
        };
        files.filter(move |entry| is_path_file(&entry.file_name().to_string_lossy())).map(|entry| entry.path())
    }

    fn installs(&self, checkout: &Path) -> bool {
        self.path_files()
            .any(|file| fs::read_to_string(file).is_ok_and(|text| text.contains(&*checkout.to_string_lossy())))
    }
}

/// Copies a text with each of these folders replaced by its counterpart. Anything else is linked to.
fn copy_moved(from: &Path, to: &Path, moves: &[(&Path, &Path)]) -> std::io::Result<()> {
    let file = from.symlink_metadata()?;
    let text = (file.is_file() && file.len() < SCRIPT).then(|| fs::read_to_string(from).ok()).flatten();
    let Some(text) = text else { return symlink(from.canonicalize().unwrap_or(from.to_owned()), to) };
    fs::write(to, moved(&text, moves))?;
    fs::set_permissions(to, file.permissions())
}

/// Replaces whole paths only, and nothing twice: `/a/shop` is no part of `/a/shop-kit` or `/a/shop.prd`.
fn moved(text: &str, moves: &[(&Path, &Path)]) -> String {
    let Some(((old, new), others)) = moves.split_first() else { return text.to_owned() };
    let old = old.to_string_lossy();
    let mut result = String::new();
    let mut done = 0;
    for (at, _) in text.match_indices(&*old) {
        let end = at + old.len();
        if !text[end..].starts_with(|c: char| c.is_alphanumeric() || "-_.".contains(c)) {
            result += &moved(&text[done..at], others);
            result += &new.to_string_lossy();
            done = end;
        }
    }
    result + &moved(&text[done..], others)
}

#[test]
fn only_whole_paths_move() {
    let moves = [
        (Path::new("/a/shop/.venv"), Path::new("/a/shop.prd/1/.venv")),
        (Path::new("/a/shop"), Path::new("/a/shop.prd/1")),
    ];
    let text = "#!/a/shop/.venv/bin/python\n/a/shop\n{'x': '/a/shop/src/x'}\n/a/shop-kit/src";
    assert_eq!(
        moved(text, &moves),
        "#!/a/shop.prd/1/.venv/bin/python\n/a/shop.prd/1\n{'x': '/a/shop.prd/1/src/x'}\n/a/shop-kit/src"
    );
}
