//! A small git. A tree is a set of lines, and each line is written once, so it can be followed wherever it goes.

use std::collections::{BTreeMap, BTreeSet};

use prd_model::{BranchName, CardId, CommitId, Observed, Patch};

pub type LineId = usize;
pub type Tree = BTreeSet<LineId>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Plain,
    /// It conflicts with any other such line of its file that is changed alongside.
    Contested,
    /// It fails the tests.
    Bug,
    /// It fails the tests together with such a line of another author, although they merge cleanly.
    Fragile,
}

#[derive(Debug)]
pub struct Line {
    /// A person's lines have none.
    pub card: Option<CardId>,
    pub file: String,
    pub kind: Kind,
}

struct Commit {
    parents: Vec<CommitId>,
    tree: Tree,
}

pub struct Merge {
    /// With both sides of each conflict.
    pub tree: Tree,
    pub conflicts: Vec<String>,
}

pub struct Git {
    pub lines: Vec<Line>,
    commits: Vec<Commit>,
    scratch: BTreeMap<(Vec<CommitId>, Tree), CommitId>,
    /// Every commit of the target, oldest first.
    pub target: Vec<CommitId>,
    /// The latest commit that a person has made on each card's branch, with the line that they wrote.
    pub by_hand: BTreeMap<CardId, (Patch, LineId)>,
    /// If there are any, the contested lines of these pairs of cards conflict, and no others.
    pub collisions: Option<BTreeSet<[CardId; 2]>>,
}

pub fn main_branch() -> BranchName {
    BranchName::new("main")
}

impl Git {
    pub fn new() -> Self {
        let mut git = Git {
            lines: Vec::new(),
            commits: Vec::new(),
            scratch: BTreeMap::new(),
            target: Vec::new(),
            by_hand: BTreeMap::new(),
            collisions: None,
        };
        let root = git.commit(Tree::new(), &[]);
        git.target.push(root);
        git
    }

    pub fn tip(&self) -> &CommitId {
        self.target.last().expect("the target has its root")
    }

    pub fn write(&mut self, card: Option<CardId>, file: String, kind: Kind) -> LineId {
        self.lines.push(Line { card, file, kind });
        self.lines.len() - 1
    }

    pub fn commit(&mut self, tree: Tree, parents: &[&CommitId]) -> CommitId {
        self.commits.push(Commit { parents: parents.iter().copied().cloned().collect(), tree });
        CommitId::new(self.commits.len() - 1)
    }

    /// Making the same one again gives the same id.
    pub fn scratch(&mut self, tree: Tree, parents: &[&CommitId]) -> CommitId {
        let key = (parents.iter().copied().cloned().collect(), tree.clone());
        let id = self.scratch.get(&key).cloned().unwrap_or_else(|| self.commit(tree, parents));
        self.scratch.insert(key, id.clone());
        id
    }

    fn find(&self, id: &CommitId) -> &Commit {
        &self.commits[id.parse::<usize>().expect("every id comes from here")]
    }

    pub fn tree(&self, id: &CommitId) -> &Tree {
        &self.find(id).tree
    }

    /// From just after `patch.from` up to `patch.to`, by first parents.
    pub fn between(&self, patch: &Patch) -> Vec<CommitId> {
        let mut commits = Vec::new();
        let mut commit = &patch.to;
        while *commit != patch.from {
            commits.insert(0, commit.clone());
            commit = self.find(commit).parents.first().expect("the target is only ever fast-forwarded");
        }
        commits
    }

    pub fn changed(&self, from: &CommitId, to: &CommitId) -> Tree {
        self.tree(from) ^ self.tree(to)
    }

    pub fn observe(&self, from: &CommitId, to: &CommitId) -> Observed {
        let files: BTreeSet<&String> = self.changed(from, to).iter().map(|line| &self.lines[*line].file).collect();
        Observed { files: files.into_iter().cloned().collect(), ..Observed::default() }
    }

    pub fn merge(&self, patch: &Patch, onto: &CommitId) -> Merge {
        let ours = self.changed(&patch.from, &patch.to);
        let theirs = self.changed(&patch.from, onto);
        let only_theirs = &theirs - &ours;
        let conflicts = ours.difference(&theirs).filter(|own| only_theirs.iter().any(|other| self.meet(**own, *other)));
        Merge {
            tree: self.tree(&patch.from) ^ &(&ours | &theirs),
            conflicts: conflicts.map(|line| self.lines[*line].file.clone()).collect(),
        }
    }

    fn meet(&self, own: LineId, other: LineId) -> bool {
        let own = &self.lines[own];
        let other = &self.lines[other];
        let are_near = match (&self.collisions, own.card.zip(other.card)) {
            (Some(collisions), Some((a, b))) => collisions.contains(&[a, b]) || collisions.contains(&[b, a]),
            _ => own.file == other.file,
        };
        are_near && own.kind == Kind::Contested && other.kind == Kind::Contested
    }

    /// The first commit of the target that holds all of a patch.
    pub fn landed_at(&self, tip: &CommitId, patch: &Patch) -> Option<CommitId> {
        let added = self.tree(&patch.to) - self.tree(&patch.from);
        let holds = |commit: &CommitId| !added.is_empty() && added.is_subset(self.tree(commit));
        self.target.iter().filter(|_| holds(tip)).find(|commit| holds(commit)).cloned()
    }

    /// What a person has added to a card's branch, if this head lacks it.
    pub fn uncollected(&self, card: CardId, head: &CommitId) -> Option<&Patch> {
        self.by_hand.get(&card).filter(|(_, line)| !self.tree(head).contains(line)).map(|(patch, _)| patch)
    }

    pub fn passes(&self, tree: &Tree) -> bool {
        let lines = || tree.iter().map(|line| &self.lines[*line]);
        let mut fragile = lines().filter(|line| line.kind == Kind::Fragile).map(|line| line.card);
        let first = fragile.next();
        fragile.all(|author| Some(author) == first) && lines().all(|line| line.kind != Kind::Bug)
    }

    /// Takes out the lines of one author that can fail the tests.
    pub fn mend(&self, tree: &mut Tree, author: Option<CardId>) {
        tree.retain(|line| self.lines[*line].card != author || !self.lines[*line].is_flaw());
    }
}

impl Line {
    pub fn is_flaw(&self) -> bool {
        matches!(self.kind, Kind::Bug | Kind::Fragile)
    }
}
