//! The conflict report: git's verdict on each pair of changes, and the clashes of symbols in those that merge.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use git2::Repository;
use prd_model::{CardId, CommitId, Conflict};
use prd_symbols::{FileChange, Side};
use rayon::prelude::*;

use crate::describe::{symbol_conflict, text_conflicts};
use crate::merge::merge_all;
use crate::objects::{changes, id, text};
use crate::{Changed, Merge, Repo, Result, cache, fingerprint};

/// A card's work as one commit, and the tip of its target.
#[derive(Clone, Debug)]
pub struct Contender {
    pub card: CardId,
    pub head: CommitId,
    pub target: CommitId,
    /// Set if it stands on cards that have not landed, whose changes are not its own.
    pub footing: Option<CommitId>,
}

/// What one side changed since it left the other.
struct Diff<'a> {
    head: &'a CommitId,
    changes: Vec<Changed>,
    /// A deletion may be a rename, to or from anywhere.
    deletes: bool,
    files: HashSet<PathBuf>,
    folders: HashSet<PathBuf>,
    symbols: OnceLock<Side>,
}

impl<'a> Diff<'a> {
    fn new(library: &Repository, head: &'a CommitId, since: &str) -> Result<Self> {
        let base = library.merge_base(id(library, head)?, id(library, since)?)?.to_string();
        let changes = changes(library, &base, head)?;
        let files: HashSet<PathBuf> = changes.iter().map(|change| PathBuf::from(&change.path)).collect();
        let folders = files.iter().flat_map(|file| file.ancestors().skip(1)).map(Path::to_owned).collect();
        let deletes = changes.iter().any(Changed::is_deleted);
        Ok(Diff { head, changes, deletes, files, folders, symbols: OnceLock::new() })
    }

    fn symbols(&self, library: &Repository) -> Result<&Side> {
        if let Some(side) = self.symbols.get() {
            return Ok(side);
        }
        let file = |change: &Changed| {
            Ok(FileChange {
                path: change.path.clone(),
                before: text(library, change.before)?,
                after: text(library, change.after)?,
            })
        };
        let supported = self.changes.iter().filter(|change| prd_symbols::supported(&change.path));
        let files = supported.map(file).collect::<Result<_>>()?;
        Ok(self.symbols.get_or_init(|| Side::new(files)))
    }

    /// Whether this side can be a party to a conflict at `path`.
    fn touches(&self, path: &str) -> bool {
        let path = Path::new(path);
        self.deletes || self.folders.contains(path) || path.ancestors().any(|above| self.files.contains(above))
    }
}

/// Two cards, or a card and its target.
struct Pair<'a> {
    cards: Vec<CardId>,
    sides: [&'a Diff<'a>; 2],
    target: &'a str,
}

/// The conflicts of each of some pairs.
type Verdicts = Vec<Vec<Conflict>>;

impl Pair<'_> {
    /// Changes whenever either side does. None if a side has changed nothing.
    fn key(&self) -> Option<String> {
        let [a, b] = self.sides;
        let key = || format!("{:?} {} {} {}", self.cards, a.head, b.head, self.target);
        (!a.changes.is_empty() && !b.changes.is_empty()).then(key)
    }

    /// All that git's verdict depends on, so that an edit to any other file keeps it. None if git cannot find a conflict.
    fn text_key(&self) -> Option<String> {
        let [a, b] = self.sides;
        if a.deletes || b.deletes {
            return self.key();
        }
        let met = [(a, b), (b, a)]
            .map(|(own, other)| own.changes.iter().filter(|change| other.touches(&change.path)).collect::<Vec<_>>());
        (!met[0].is_empty()).then(|| fingerprint(format!("{:?} {met:?}", self.cards).as_bytes()))
    }
}

/// The conflicts of each card with its target and with each other card, or only those that involve `only`.
/// Without `symbols` they are only git's.
pub fn conflicts(repo: &Repo, contenders: &[Contender], only: Option<CardId>, symbols: bool) -> Result<Vec<Conflict>> {
    let library = repo.library()?;
    let own: Vec<Diff> = contenders
        .iter()
        .map(|s| Diff::new(&library, &s.head, s.footing.as_ref().unwrap_or(&s.target)))
        .collect::<Result<_>>()?;
    let theirs: Vec<Diff> =
        contenders.iter().map(|s| Diff::new(&library, &s.target, &s.head)).collect::<Result<_>>()?;
    let mut pairs = Vec::new();
    for (a, Contender { card, target, .. }) in contenders.iter().enumerate() {
        pairs.push(Pair { cards: vec![*card], sides: [&own[a], &theirs[a]], target });
        for b in (a + 1..contenders.len()).filter(|&b| contenders[b].target == *target) {
            pairs.push(Pair { cards: vec![*card, contenders[b].card], sides: [&own[a], &own[b]], target });
        }
    }
    pairs.retain(|pair| only.is_none_or(|card| pair.cards.contains(&card)));

    let keyed: Vec<_> = pairs.iter().map(|pair| (pair, pair.text_key())).collect();
    let mut found = verdicts(repo, "text-conflicts.json", &keyed, only.is_none(), merged)?;
    if symbols {
        let clean = pairs.iter().zip(&found).map(|(pair, found)| (pair, pair.key().filter(|_| found.is_empty())));
        let clashes = verdicts(repo, "symbol-conflicts.json", &clean.collect::<Vec<_>>(), only.is_none(), clashing)?;
        found.iter_mut().zip(clashes).for_each(|(found, clashes)| found.extend(clashes));
    }
    Ok(found.concat())
}

/// The conflicts of each pair, which are none where it has no key. Those of the last `full` report are used again.
fn verdicts(
    repo: &Repo,
    name: &str,
    pairs: &[(&Pair, Option<String>)],
    full: bool,
    judge: fn(&Repo, &[&Pair]) -> Result<Verdicts>,
) -> Result<Verdicts> {
    let mut cached: BTreeMap<String, Vec<Conflict>> =
        if pairs.len() > 1 { cache::load(repo, name) } else { BTreeMap::new() };
    let keyed = pairs.iter().filter_map(|(pair, key)| Some((*pair, key.as_ref()?)));
    let mut known: BTreeMap<_, _> = keyed.clone().filter_map(|(_, key)| Some((key, cached.remove(key)?))).collect();
    let (unknown, keys): (Vec<_>, Vec<_>) = keyed.filter(|(_, key)| !known.contains_key(key)).unzip();
    // One pair, as in a landing, is not worth starting the threads for.
    let judged = match unknown.len() {
        0 | 1 => vec![judge(repo, &unknown)?],
        count => unknown
            .par_chunks(count.div_ceil(rayon::current_num_threads()))
            .map(|share| judge(repo, share))
            .collect::<Result<_>>()?,
    };
    known.extend(keys.into_iter().zip(judged.into_iter().flatten()));
    if full && !unknown.is_empty() {
        cache::store(repo, name, &known)?;
    }
    Ok(pairs.iter().map(|(_, key)| key.as_ref().and_then(|key| known.remove(key)).unwrap_or_default()).collect())
}

fn merged(repo: &Repo, pairs: &[&Pair]) -> Result<Verdicts> {
    let heads: Vec<_> = pairs.iter().map(|pair| (pair.sides[0].head, pair.sides[1].head)).collect();
    let verdict = |(Pair { cards, sides: [a, b], .. }, merge): (&Pair, Merge)| {
        let mut found = text_conflicts(repo, &merge, [a.head, b.head], cards)?;
        // Where two cards left the target at different times, git also sees the later one's share of the target.
        found.retain(|conflict| a.touches(&conflict.path) && b.touches(&conflict.path));
        Ok(found)
    };
    pairs.iter().copied().zip(merge_all(repo, &heads)?).map(verdict).collect()
}

fn clashing(repo: &Repo, pairs: &[&Pair]) -> Result<Verdicts> {
    let library = repo.library()?;
    let verdict = |Pair { cards, sides: [a, b], .. }: &Pair| {
        let clashes = prd_symbols::clashes(a.symbols(&library)?, b.symbols(&library)?);
        Ok(clashes.into_iter().map(|clash| symbol_conflict(clash, cards.clone())).collect())
    };
    pairs.iter().copied().map(verdict).collect()
}
