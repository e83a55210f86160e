//! The conflict report: git's verdict on each pair of changes, and the clashes of symbols in those that merge.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::sync::OnceLock;

use git2::Repository;
use prd_backlog::{CardId, Conflict, ConflictKind};
use prd_symbols::{ClashKind, FileChange, Side};

use crate::hunks::Conflicted;
use crate::objects::{changes, id, text, text_at};
use crate::{Changed, Merge, Repo, Result, cache};

/// Each side of a hunk is cut to this many lines, and a file to this many hunks.
const SHOWN: usize = 40;
const CACHE: &str = "conflicts.json";

/// A card's work as one commit, and the tip of its target.
#[derive(Clone, Debug)]
pub struct Subject {
    pub card: CardId,
    pub head: String,
    pub target: String,
}

/// What one side changed since it left the other.
struct Diff<'a> {
    head: &'a str,
    changes: Vec<Changed>,
    symbols: OnceLock<Side>,
}

impl<'a> Diff<'a> {
    fn new(library: &Repository, head: &'a str, since: &str) -> Result<Self> {
        let base = library.merge_base(id(library, head)?, id(library, since)?)?.to_string();
        Ok(Diff { head, changes: changes(library, &base, head)?, symbols: OnceLock::new() })
    }

    fn symbols(&self, library: &Repository) -> &Side {
        let file = |change: &Changed| FileChange {
            path: change.path.clone(),
            before: text(library, change.before),
            after: text(library, change.after),
        };
        let supported = self.changes.iter().filter(|change| prd_symbols::supported(&change.path));
        self.symbols.get_or_init(|| Side::new(supported.map(file).collect()))
    }

    /// Whether this side can be a party to a conflict at `path`. A deletion may be a rename, to or from anywhere.
    fn touches(&self, path: &str) -> bool {
        let near = |own: &Path| own.starts_with(path) || Path::new(path).starts_with(own);
        self.changes.iter().any(|change| change.is_deleted() || near(change.path.as_ref()))
    }

    /// False only where git cannot find a conflict.
    fn may_conflict(&self, other: &Diff) -> bool {
        let inside = |a: &Diff, b: &Diff| {
            let paths: HashSet<&Path> = a.changes.iter().map(|change| change.path.as_ref()).collect();
            let mut theirs = b.changes.iter().flat_map(|change| Path::new(&change.path).ancestors());
            a.changes.iter().any(Changed::is_deleted) || theirs.any(|path| paths.contains(path))
        };
        inside(self, other) || inside(other, self)
    }
}

/// Two cards, or a card and its target.
struct Pair<'a> {
    cards: Vec<CardId>,
    sides: [&'a Diff<'a>; 2],
    /// All that its verdict depends on.
    key: String,
}

/// The conflicts of each subject with its target and with each other subject, or only those that involve `only`.
/// Without `symbols` they are only git's.
pub fn conflicts(repo: &Repo, subjects: &[Subject], only: Option<CardId>, symbols: bool) -> Result<Vec<Conflict>> {
    let library = repo.library()?;
    let own: Vec<Diff> = subjects.iter().map(|s| Diff::new(&library, &s.head, &s.target)).collect::<Result<_>>()?;
    let target: Vec<Diff> = subjects.iter().map(|s| Diff::new(&library, &s.target, &s.head)).collect::<Result<_>>()?;
    let mut pairs = Vec::new();
    for (a, first) in subjects.iter().enumerate() {
        let others = (a + 1..subjects.len()).filter(|&b| subjects[b].target == first.target);
        for (cards, other) in [(vec![first.card], &target[a])]
            .into_iter()
            .chain(others.map(|b| (vec![first.card, subjects[b].card], &own[b])))
        {
            let key = format!("{cards:?} {} {} {} {symbols}", first.head, other.head, first.target);
            pairs.extend(only.is_none_or(|card| cards.contains(&card)).then_some(Pair {
                cards,
                sides: [&own[a], other],
                key,
            }));
        }
    }

    // The verdicts of the last full report are used again.
    let mut known: BTreeMap<String, Vec<Conflict>> =
        if subjects.len() > 1 { cache::load(repo, CACHE) } else { BTreeMap::new() };
    let unknown: Vec<&Pair> = pairs.iter().filter(|pair| !known.contains_key(&pair.key)).collect();
    for judged in in_parallel(&unknown, |share| judge(repo, share, symbols)) {
        known.extend(judged?);
    }
    let current: Vec<_> = pairs.iter().filter_map(|pair| known.remove_entry(&pair.key)).collect();
    if only.is_none() && !unknown.is_empty() {
        let map: BTreeMap<_, _> = current.iter().map(|(key, found)| (key, found)).collect();
        cache::store(repo, CACHE, &map)?;
    }
    Ok(current.into_iter().flat_map(|(_, found)| found).collect())
}

/// Gives each core an equal share of the items, and returns the results in order.
pub fn in_parallel<T: Sync, R: Send>(items: &[T], act: impl Fn(&[T]) -> R + Sync) -> Vec<R> {
    let share = items.len().div_ceil(std::thread::available_parallelism().map_or(1, usize::from)).max(1);
    std::thread::scope(|scope| {
        let threads: Vec<_> = items.chunks(share).map(|share| scope.spawn(|| act(share))).collect();
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    })
}

fn judge(repo: &Repo, pairs: &[&Pair], symbols: bool) -> Result<Vec<(String, Vec<Conflict>)>> {
    let library = repo.library()?;
    let asked = pairs.iter().map(|pair| pair.sides).filter(|[a, b]| a.may_conflict(b));
    let asked: Vec<_> = asked.map(|[a, b]| (a.head, b.head)).collect();
    let merges: BTreeMap<_, Merge> = asked.iter().copied().zip(repo.merge_all(&asked)?).collect();
    let verdict = |&&Pair { ref cards, sides: [a, b], ref key }| {
        let mut found = merges
            .get(&(a.head, b.head))
            .map_or(Vec::new(), |merge| describe(&library, merge, [a.head, b.head], cards));
        // Where two cards left the target at different times, git also sees the later one's share of the target.
        found.retain(|conflict| a.touches(&conflict.path) && b.touches(&conflict.path));
        if symbols && found.is_empty() && !a.changes.is_empty() && !b.changes.is_empty() {
            let clashes = prd_symbols::clashes(a.symbols(&library), b.symbols(&library));
            found.extend(clashes.into_iter().map(|clash| symbol_conflict(clash, cards.clone())));
        }
        (key.clone(), found)
    };
    Ok(pairs.iter().map(verdict).collect())
}

/// The textual conflicts of a merge of `commits`, which belong to `cards` in the same order.
pub fn text_conflicts(repo: &Repo, merge: &Merge, commits: [&str; 2], cards: &[CardId]) -> Result<Vec<Conflict>> {
    Ok(describe(&*repo.library()?, merge, commits, cards))
}

fn describe(library: &Repository, merge: &Merge, commits: [&str; 2], cards: &[CardId]) -> Vec<Conflict> {
    let describe = |(path, messages): &(String, Vec<String>)| {
        let parsed = Conflicted::parse(&text_at(library, &merge.tree, path), commits[0]);
        let (ours, _) = parsed.choose(|hunk| &hunk.sides[0]);
        let mut hunks = parsed.hunks;
        hunks.truncate(SHOWN);
        for hunk in &mut hunks {
            hunk.function = prd_symbols::enclosing(path, &ours, hunk.line);
            for text in hunk.sides.iter_mut().chain([&mut hunk.base]) {
                if let Some((end, _)) = text.match_indices('\n').nth(SHOWN) {
                    text.replace_range(end.., "\n…\n");
                }
            }
        }
        let mut conflict = Conflict { hunks, ..Conflict::new(cards.to_vec(), ConflictKind::Text, path) };
        let [first, second] = conflict.names();
        let said = in_words(messages);
        conflict.detail = said.replace(commits[0], &first).replace(commits[1], &second);
        conflict
    };
    merge.conflicts.iter().map(describe).collect()
}

fn in_words(messages: &[String]) -> String {
    if messages.iter().any(|message| message.contains("Cannot merge binary files")) {
        return "both changed this binary file, which cannot be merged".into();
    }
    let words = messages.iter().map(|message| match message.split_once("): ") {
        Some(("CONFLICT (content", _)) => "both changed the same lines",
        Some(("CONFLICT (add/add", _)) => "both added this file, with different content",
        // After two spaces git says what it left in the worktree, and there is none here.
        Some((_, rest)) => rest.split(".  ").next().unwrap_or(rest).trim_end_matches('.'),
        None => message,
    });
    words.collect::<Vec<_>>().join("; ")
}

fn symbol_conflict(clash: prd_symbols::Clash, cards: Vec<CardId>) -> Conflict {
    let prd_symbols::Clash { name, path, line, defined_in, kind, definer } = clash;
    let mut conflict = Conflict::new(cards, ConflictKind::Symbol, &path);
    let names = conflict.names();
    let (definer, user, path) = (&names[definer], &names[1 - definer], &conflict.path);
    let used = format!("in {defined_in}, and {user} newly uses it at {path}:{line}");
    conflict.detail = match kind {
        ClashKind::Removed => format!("{definer} removes or renames `{name}` {used}"),
        ClashKind::ParametersChanged => format!("{definer} changes the parameters of `{name}` {used}"),
        ClashKind::BothAdd => format!("both add `{name}`, in {defined_in} and at {path}:{line}"),
    };
    conflict
}
