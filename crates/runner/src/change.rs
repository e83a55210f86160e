//! A card's own change, as a person reviews it.

use prd_git::Merger;
use prd_model::{CardId, Comment, CommitId, Error, Patch, Record, Result, Spot};

use crate::Client;

/// How many lines around the commented ones are quoted with a comment.
const CONTEXT: usize = 3;
const QUOTED: usize = 60;

/// Where a diff starts.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Since {
    /// At what the card is built on.
    #[default]
    Start,
    /// At the work on which the person last commented, if they have.
    Review,
}

impl Client {
    /// The card's work, uncommitted edits included. It has none until it begins.
    pub fn change(&self, record: &Record, since: Since) -> Result<Option<Patch>> {
        let Record { card, work, .. } = record;
        let Some(build) = work.build() else { return Ok(None) };
        let config = self.config()?;
        let merger = Merger { repo: &self.repo, append_only: &config.append_only };
        let current = match card.state.is_open() {
            true => prd_worker::current_work(merger, card.id, build, &self.repo.pool().of_card(card.id))?,
            false => None,
        };
        let footing = &build.footing.commit;
        let from = match work.commented_on.as_ref().filter(|_| since == Since::Review) {
            Some(seen) => replayed(merger, seen, footing)?,
            None => footing.clone(),
        };
        Ok(Some(Patch { from, to: current.unwrap_or(build.head.clone()) }))
    }

    pub fn diff(&self, record: &Record, since: Since, options: &[&str]) -> Result<Vec<u8>> {
        let Some(patch) = self.change(record, since)? else { return Ok(Vec::new()) };
        Ok(self.repo.objects().patch(&patch.from, &patch.to, options, &[])?)
    }

    /// A comment on lines of a file as the card has it, with the part of the diff around them.
    pub fn comment_at(&self, id: CardId, spot: Spot, since: Since, text: String) -> Result<Comment> {
        let patch = match self.change(&self.show(id)?.1, since)? {
            Some(patch) => patch,
            None => {
                let tip = self.repo.refs().tip(&self.repo.target(self.config()?.target.as_deref())?)?;
                Patch { from: tip.clone(), to: tip }
            }
        };
        let objects = self.repo.objects();
        if !objects.has_file(&patch.to, &spot.path)? && !objects.has_file(&patch.from, &spot.path)? {
            return Err(Error::new(format!("card {id} has no file {}", spot.path))
                .hint(format!("prd diff {id} --stat lists its files")));
        }
        let is_removed = spot.is_removed || !objects.has_file(&patch.to, &spot.path)?;
        let spot = Spot { is_removed, ..spot };
        let old = objects.text_at(&patch.from, &spot.path)?;
        let new = objects.text_at(&patch.to, &spot.path)?;
        let hunk =
            quote(&old, &new, &spot).ok_or_else(|| Error::new(format!("{} has no line {}", spot.path, spot.first)))?;
        Ok(Comment { text, at: Some(spot), hunk })
    }
}

/// The work that was seen, on what the card stands on now, so that what others have landed since is no part of a diff.
fn replayed(merger: Merger, seen: &Patch, footing: &CommitId) -> Result<CommitId> {
    if seen.from == *footing {
        return Ok(seen.to.clone());
    }
    Ok(merger.repo.commits().scratch(merger.merge(seen, footing)?.tree, &[footing], "As it was reviewed")?)
}

fn quote(old: &str, new: &str, spot: &Spot) -> Option<String> {
    let diff = similar::TextDiff::configure().timeout(std::time::Duration::from_secs(1)).diff_lines(old, new);
    let lines: Vec<_> = diff.iter_all_changes().collect();
    let is_meant = |line: &similar::Change<&str>| {
        let index = if spot.is_removed { line.old_index() } else { line.new_index() };
        index.is_some_and(|index| (spot.first..=spot.last).contains(&(index as u32 + 1)))
    };
    let first = lines.iter().position(is_meant)?;
    let last = lines.iter().rposition(is_meant)?;
    let around = lines.iter().take(last + 1 + CONTEXT).skip(first.saturating_sub(CONTEXT)).take(QUOTED);
    Some(
        around.map(|line| format!("{}{}\n", line.tag(), prd_model::text::head(line.value().trim_end(), 300))).collect(),
    )
}
