//! Puts a conflict into words, with its hunks.

use prd_model::{CardId, CommitId, Conflict, ConflictKind};
use prd_symbols::ClashKind;

use crate::hunks::Conflicted;

use crate::{Merge, Repo, Result};

/// Each side of a hunk is cut to this many lines, and a file to this many hunks.
const SHOWN: usize = 40;

/// The textual conflicts of a merge of `commits`, which belong to `cards` in the same order.
pub fn text_conflicts(repo: &Repo, merge: &Merge, commits: [&CommitId; 2], cards: &[CardId]) -> Result<Vec<Conflict>> {
    let describe = |(path, messages): &(String, Vec<String>)| {
        let parsed = Conflicted::parse(&repo.objects().text_at(&merge.tree.to_string(), path)?, commits[0]);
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
        conflict.detail = said.replace(&**commits[0], &first).replace(&**commits[1], &second);
        Ok(conflict)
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

pub(crate) fn symbol_conflict(clash: prd_symbols::Clash, cards: Vec<CardId>) -> Conflict {
    let prd_symbols::Clash { name, path, line, defined_in, kind, definer } = clash;
    let mut conflict = Conflict::new(cards, ConflictKind::Symbol, &path);
    let names = conflict.names();
    let user = &names[1 - definer];
    let definer = &names[definer];
    let path = &conflict.path;
    let used = format!("in {defined_in}, and {user} newly uses it at {path}:{line}");
    conflict.detail = match kind {
        ClashKind::Removed => format!("{definer} removes or renames `{name}` {used}"),
        ClashKind::ParametersChanged => format!("{definer} changes the parameters of `{name}` {used}"),
        ClashKind::BothAdd => format!("both add `{name}`, in {defined_in} and at {path}:{line}"),
    };
    conflict
}
