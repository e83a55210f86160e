//! Merges made off to the side, with no index and no worktree.

use crate::{Error, Repo, Result};

/// git's verdict on merging two commits.
#[derive(Clone, Debug, Default)]
pub struct Merge {
    pub clean: bool,
    /// The result. Its conflicted files hold markers, with the base between the sides.
    pub tree: String,
    /// Each conflicted path, with git's words about it.
    pub conflicts: Vec<(String, Vec<String>)>,
}

impl Repo {
    pub fn merge(&self, ours: &str, theirs: &str) -> Result<Merge> {
        Ok(self.merge_all(&[(ours, theirs)])?.remove(0))
    }

    /// One verdict a pair, from one process.
    pub fn merge_all(&self, pairs: &[(&str, &str)]) -> Result<Vec<Merge>> {
        if pairs.is_empty() {
            return Ok(Vec::new());
        }
        let input: String = pairs.iter().map(|(ours, theirs)| format!("{ours} {theirs}\n")).collect();
        let git = self.git().set("merge.conflictStyle=diff3").args(["merge-tree", "--stdin", "--name-only"]);
        let mut fields = git.input(input).fields()?.into_iter();
        let merges: Option<Vec<Merge>> = pairs.iter().map(|_| read(&mut fields)).collect();
        merges.ok_or_else(|| Error::Command { command: "merge-tree".into(), message: "its output ended early".into() })
    }

    /// A commit that no branch points at yet, signed if the user's commits are.
    pub fn commit_tree(&self, tree: &str, parents: &[&str], message: &str) -> Result<String> {
        let git = self.git().args(["commit-tree", tree]).args(parents.iter().flat_map(|parent| ["-p", parent]));
        let git = if self.signs_commits() { git.limited().args(["-S"]) } else { git };
        git.input(format!("{}\n", message.replace('\0', ""))).text()
    }

    /// A commit of `prd`'s own, whose id depends only on its tree and parent.
    pub(crate) fn scratch_commit(&self, tree: &str, parent: &str) -> Result<String> {
        let library = self.library()?;
        let parent = library.revparse_single(parent)?.peel_to_commit()?;
        let who = git2::Signature::new("prd", "prd@localhost", &parent.time())?;
        let tree = library.revparse_single(tree)?.peel_to_tree()?;
        Ok(library.commit(None, &who, &who, "Uncommitted work\n", &tree, &[&parent])?.to_string())
    }

    /// The merge of two commits as a scratch commit, if it is clean.
    pub fn scratch_merge(&self, ours: &str, theirs: &str) -> Result<Option<String>> {
        let merge = self.merge(ours, theirs)?;
        let git = self.git().args(["commit-tree", &merge.tree, "-p", ours, "-p", theirs, "-m", "Trial merge"]);
        merge.clean.then(|| git.text()).transpose()
    }

    /// What `head` changed since `base`, as one commit on `onto`, if that merges cleanly.
    pub fn transplant(&self, base: &str, head: &str, onto: &str, message: &str) -> Result<Option<String>> {
        let merge = self.merge(head, &self.scratch_commit(&self.tree_of(onto)?, base)?)?;
        merge.clean.then(|| self.commit_tree(&merge.tree, &[onto], message)).transpose()
    }

    /// `base` with only these paths as they are in `head`.
    pub fn graft(&self, base: &str, head: &str, paths: &[String]) -> Result<String> {
        let library = self.library()?;
        let [from, to] = [base, head].map(|commit| library.revparse_single(commit)?.peel_to_tree());
        let (to, mut update) = (to?, git2::build::TreeUpdateBuilder::new());
        for path in paths {
            match to.get_path(path.as_ref()) {
                Ok(entry) => update.upsert(path.as_str(), entry.id(), mode(entry.filemode())),
                Err(_) => update.remove(path.as_str()),
            }?;
        }
        self.scratch_commit(&update.create_updated(&library, &from?)?.to_string(), base)
    }

    /// The commit of the target's first-parent line, after `base`, that brought in all that `head` changed.
    /// It finds a merge, a squash and a rebase alike.
    pub fn landed_at(&self, tip: &str, base: &str, head: &str) -> Result<Option<String>> {
        let mut paths = self.changed_paths(base, head)?;
        let theirs: std::collections::HashSet<String> = self.changed_paths(base, tip)?.into_iter().collect();
        if paths.is_empty() || !(self.contains(tip, head) || paths.iter().all(|path| theirs.contains(path))) {
            return Ok(None);
        }
        paths.truncate(100);
        let commits = self.commits_touching(base, tip, &paths)?;
        let pairs: Vec<_> = commits.iter().map(|commit| (commit.as_str(), head)).collect();
        for (commit, merge) in commits.iter().zip(self.merge_all(&pairs)?).rev() {
            if merge.clean && merge.tree == self.tree_of(commit)? {
                return Ok(Some(commit.clone()));
            }
        }
        Ok(self.contains(tip, head).then(|| tip.to_owned()))
    }
}

fn mode(bits: i32) -> git2::FileMode {
    use git2::FileMode::{Blob, BlobExecutable, Commit, Link};
    [BlobExecutable, Link, Commit].into_iter().find(|mode| i32::from(*mode) == bits).unwrap_or(Blob)
}

/// One record of `git merge-tree --stdin`: status, tree, paths, and for a conflict its messages.
fn read(fields: &mut impl Iterator<Item = String>) -> Option<Merge> {
    let mut merge = Merge { clean: fields.next()? == "1", tree: fields.next()?, conflicts: Vec::new() };
    merge.conflicts = fields.by_ref().take_while(|path| !path.is_empty()).map(|path| (path, Vec::new())).collect();
    if merge.clean {
        return Some(merge);
    }
    while let Ok(count) = fields.next()?.parse() {
        let paths: Vec<String> = fields.by_ref().take(count).collect();
        let (kind, message) = (fields.next()?, fields.next()?);
        if kind.starts_with("CONFLICT") {
            // A conflict about a folder, such as a split rename, has no conflicted file.
            if !merge.conflicts.iter().any(|(path, _)| paths.contains(path)) {
                merge.conflicts.push((paths.first()?.clone(), Vec::new()));
            }
            let about = merge.conflicts.iter_mut().filter(|(path, _)| paths.contains(path));
            about.for_each(|(_, messages)| messages.push(message.trim().to_owned()));
        }
    }
    Some(merge)
}
