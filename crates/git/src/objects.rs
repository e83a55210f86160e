//! Reads commits, trees and blobs.

use std::collections::BTreeMap;
use std::path::Path;

use git2::{ObjectType, Oid, Repository};

use crate::{Repo, Result};

/// A path that differs between two trees.
#[derive(Clone, Debug)]
pub struct Changed {
    pub path: String,
    pub(crate) before: Option<Oid>,
    pub(crate) after: Option<Oid>,
}

impl Changed {
    pub fn is_added(&self) -> bool {
        self.before.is_none()
    }

    pub fn is_ignore_file(&self) -> bool {
        Path::new(&self.path).ends_with(".gitignore")
    }

    pub fn is_deleted(&self) -> bool {
        self.after.is_none()
    }
}

pub(crate) fn id(library: &Repository, revision: &str) -> Result<Oid> {
    Ok(library.revparse_single(revision)?.id())
}

fn tree<'a>(library: &'a Repository, revision: &str) -> Result<git2::Tree<'a>> {
    Ok(library.revparse_single(revision)?.peel_to_tree()?)
}

/// Compares two trees, skipping equal subtrees, so the cost follows the change and not the repository.
pub(crate) fn compare(
    library: &Repository,
    trees: [Option<Oid>; 2],
    folder: &str,
    found: &mut Vec<Changed>,
) -> Result<()> {
    let mut entries = BTreeMap::<Vec<u8>, [Option<(Oid, i32)>; 2]>::new();
    let loaded =
        [trees[0].map(|id| library.find_tree(id)).transpose()?, trees[1].map(|id| library.find_tree(id)).transpose()?];
    let mut sides = loaded.each_ref().map(|tree| tree.iter().flat_map(git2::Tree::iter).peekable());
    let same = |a: &git2::TreeEntry, b: &git2::TreeEntry| {
        a.id() == b.id() && a.name_bytes() == b.name_bytes() && a.filemode() == b.filemode()
    };
    loop {
        let [old, new] = &mut sides;
        let side = match (old.peek(), new.peek()) {
            (None, None) => break,
            (Some(a), Some(b)) if same(a, b) => {
                old.next();
                new.next();
                continue;
            }
            (Some(a), Some(b)) => usize::from(a > b),
            (old, _) => usize::from(old.is_none()),
        };
        let entry = sides[side].next().expect("it was just seen");
        entries.entry(entry.name_bytes().to_vec()).or_default()[side] = Some((entry.id(), entry.filemode()));
    }
    for (name, sides) in entries {
        let path = format!("{folder}{}", String::from_utf8_lossy(&name));
        let only =
            |trees: bool| sides.map(|side| side.filter(|(_, mode)| (*mode == 0o040000) == trees).map(|(id, _)| id));
        if let subtrees @ ([Some(_), _] | [_, Some(_)]) = only(true) {
            compare(library, subtrees, &format!("{path}/"), found)?;
        }
        if let [before, after] = only(false)
            && (before.is_some() || after.is_some())
        {
            found.push(Changed { path, before, after });
        }
    }
    Ok(())
}

pub(crate) fn changes(library: &Repository, from: &str, to: &str) -> Result<Vec<Changed>> {
    let mut found = Vec::new();
    compare(library, [Some(tree(library, from)?.id()), Some(tree(library, to)?.id())], "", &mut found)?;
    Ok(found)
}

/// A blob's text. Empty for one that is absent or binary.
pub(crate) fn text(library: &Repository, blob: Option<Oid>) -> String {
    let blob = blob.and_then(|id| library.find_blob(id).ok()).filter(|blob| !blob.is_binary());
    blob.map(|blob| String::from_utf8_lossy(blob.content()).into_owned()).unwrap_or_default()
}

pub(crate) fn text_at(library: &Repository, revision: &str, path: &str) -> String {
    let entry = tree(library, revision).ok().and_then(|tree| tree.get_path(Path::new(path)).ok());
    text(library, entry.map(|entry| entry.id()))
}

impl Repo {
    pub fn changes(&self, from: &str, to: &str) -> Result<Vec<Changed>> {
        changes(&*self.library()?, from, to)
    }

    pub fn changed_paths(&self, from: &str, to: &str) -> Result<Vec<String>> {
        Ok(self.changes(from, to)?.into_iter().map(|change| change.path).collect())
    }

    /// A file's text in a commit or tree. Empty if it is absent or binary.
    pub fn text_at(&self, revision: &str, path: &str) -> Result<String> {
        Ok(text_at(&*self.library()?, revision, path))
    }

    pub fn has_file(&self, revision: &str, path: &str) -> Result<bool> {
        Ok(tree(&*self.library()?, revision)?.get_path(path.as_ref()).is_ok())
    }

    pub fn parents(&self, commit: &str) -> Result<Vec<String>> {
        Ok(self.library()?.revparse_single(commit)?.peel_to_commit()?.parent_ids().map(|id| id.to_string()).collect())
    }

    pub fn tree_of(&self, revision: &str) -> Result<String> {
        Ok(tree(&*self.library()?, revision)?.id().to_string())
    }

    /// Every tracked path, with the id of its content.
    pub fn blobs(&self, revision: &str, mut visit: impl FnMut(&str, &str, Oid)) -> Result<()> {
        let library = self.library()?;
        tree(&library, revision)?.walk(git2::TreeWalkMode::PreOrder, |folder, entry| {
            if let (Some(ObjectType::Blob), Ok(name)) = (entry.kind(), entry.name()) {
                visit(folder, name, entry.id());
            }
            git2::TreeWalkResult::Ok
        })?;
        Ok(())
    }

    /// The paths tracked in the user's checkout. None before the first commit.
    pub fn tracked(&self) -> Vec<String> {
        let mut paths = Vec::new();
        // They only ever serve as hints, so a tree that cannot be read in full is no error.
        _ = self.head().map(|head| self.blobs(&head, |folder, name, _| paths.push(format!("{folder}{name}"))));
        paths
    }

    /// Whether `ancestor` is `commit` or lies in its history.
    pub fn contains(&self, commit: &str, ancestor: &str) -> bool {
        commit == ancestor || self.merge_base(commit, ancestor).is_ok_and(|base| base == ancestor)
    }

    /// Whether some branch holds the commit, so that it cannot be lost.
    pub fn is_on_a_branch(&self, commit: &str) -> Result<bool> {
        Ok(self.git().args(["rev-list", "--max-count=1", commit, "--not", "--branches"]).text()?.is_empty())
    }

    pub fn merge_base(&self, a: &str, b: &str) -> Result<String> {
        let library = self.library()?;
        Ok(library.merge_base(id(&library, a)?, id(&library, b)?)?.to_string())
    }

    /// A patch as git prints it, whatever the user's settings. `options` come before the commits.
    pub fn patch(&self, from: &str, to: &str, options: &[&str], paths: &[String]) -> Result<Vec<u8>> {
        let flags =
            ["diff", "--no-color", "--no-ext-diff", "--no-textconv", "-M", "--src-prefix=a/", "--dst-prefix=b/"];
        let git = self.git().env("GIT_LITERAL_PATHSPECS", "1").args(flags).args(options);
        git.args([from, to, "--"]).args(paths).bytes()
    }

    /// The same, as text to read.
    pub fn diff(&self, from: &str, to: &str, options: &[&str], paths: &[String]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.patch(from, to, options, paths)?).into_owned())
    }

    /// The commits after `from` on the first-parent line of `to` that change one of `paths`, newest first.
    pub fn commits_touching(&self, from: &str, to: &str, paths: &[String]) -> Result<Vec<String>> {
        let git = self.git().env("GIT_LITERAL_PATHSPECS", "1").args(["rev-list", "--first-parent", "--max-count=200"]);
        Ok(git.args([&format!("{from}..{to}"), "--"]).args(paths).text()?.lines().map(str::to_owned).collect())
    }

    /// Tracked files in which one of `names` stands as a whole word.
    pub fn files_naming(&self, names: &[&str]) -> Vec<String> {
        let patterns = names.iter().flat_map(|name| ["-e", name]);
        // git grep fails when nothing matches.
        self.git().args(["grep", "--no-color", "-lIwFz"]).args(patterns).fields().unwrap_or_default()
    }
}
