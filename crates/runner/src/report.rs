//! The conflict report for the cards that have not landed. It is made in the client, so it delays no run.

use std::collections::HashMap;

use prd_agent::Cancel;
use prd_backlog::text::tail;
use prd_backlog::{CardId, Conflict, ConflictKind, Record};
use prd_git::Subject;
use prd_sdd::{Site, Tested};

use crate::{Client, Error, Request, Result, Select};

#[derive(Clone, Debug, Default)]
pub struct Report {
    /// The cards that have work to compare.
    pub cards: Vec<CardId>,
    pub conflicts: Vec<Conflict>,
    subjects: Vec<Subject>,
}

impl Report {
    /// Covers every pair, or only the pairs with one card in them.
    pub fn new(client: &Client, only: Option<CardId>, symbols: bool) -> Result<Report> {
        only.map(|id| client.request(Request::read(Select::One(id)))).transpose()?;
        let (repo, records) = (&client.repo, client.request(Request::records(Select::Begun))?.records);
        let worktrees = repo.worktrees();
        let subject = |Record { card, work, .. }: &Record| {
            let worktree = worktrees.iter().find(|worktree| worktree.owner().card() == Some(card.id));
            let (head, target) = (prd_sdd::current_work(repo, worktree, work)?, repo.tip(work.target.as_ref()?).ok()?);
            (!repo.contains(&target, &head)).then_some(Subject { card: card.id, head, target })
        };
        let subjects: Vec<Subject> = prd_git::in_parallel(&records, subject).into_iter().flatten().collect();
        let conflicts = prd_git::conflicts(repo, &subjects, only, symbols)?;
        Ok(Report { cards: subjects.iter().map(|subject| subject.card).collect(), conflicts, subjects })
    }

    /// The cards that land without a repair if they go first, and then the rest.
    pub fn order(&self) -> (Vec<CardId>, Vec<CardId>) {
        prd_scheduler::landing_order(&self.cards, &self.conflicts)
    }

    /// Merges the cards in a scratch worktree and runs the tests, adding each pair that breaks them to the report.
    pub fn test(
        &mut self,
        client: &Client,
        only: Option<CardId>,
        cancel: &Cancel,
        progress: &dyn Fn(&[CardId]),
    ) -> Result<()> {
        let (repo, config) = (&client.repo, client.config()?);
        if config.test.is_none() {
            return Err(Error::new("there is no test command").hint("set test in prd.toml"));
        }
        let agent = config.agent(&repo.checkout);
        let site = Site::new(repo.clone(), config, agent.as_ref(), "report")?;
        // Cards that conflict in text with those before them are left out of a merge.
        let mut tried = HashMap::<_, Option<String>>::new();
        let mut failure = |target: &str, group: &[&Subject]| {
            let key = (target.to_owned(), group.iter().map(|subject| subject.card).collect::<Vec<_>>());
            if let Some(output) = tried.get(&key) {
                return Ok(output.clone());
            }
            progress(&key.1);
            let mut commit = target.to_owned();
            for subject in group {
                commit = repo.scratch_merge(&commit, &subject.head)?.unwrap_or(commit);
            }
            let output = match site.test_commit(&commit, cancel)? {
                Tested::Failed(output) => Some(output),
                _ => None,
            };
            tried.insert(key, output.clone());
            Ok::<_, Error>(output)
        };
        let mut subjects: Vec<&Subject> = self.subjects.iter().collect();
        subjects.sort_by_key(|subject| (&subject.target, Some(subject.card) != only));
        for group in subjects.chunk_by(|a, b| a.target == b.target) {
            let (target, mut group) = (&group[0].target, group.to_vec());
            while let Some(output) = failure(target, &group)? {
                if failure(target, &[])?.is_some() {
                    return Err(Error::new(format!("the target fails its tests by itself: {output}")));
                }
                let at = first_failing(group.len(), |count| failure(target, &group[..count]).map(|f| f.is_some()))? - 1;
                let guilty = group.remove(at);
                let before = &group[..at];
                let mut with = |count: usize| failure(target, &[&before[..count], &[guilty]].concat());
                let partner = match with(0)? {
                    Some(_) => None,
                    None => Some(first_failing(before.len(), |count| with(count).map(|f| f.is_some()))?),
                };
                let output = with(partner.unwrap_or(0))?.unwrap_or(output);
                let cards: Vec<CardId> =
                    partner.map(|count| before[count - 1].card).into_iter().chain([guilty.card]).collect();
                if only.is_none_or(|id| cards.contains(&id)) {
                    self.conflicts.push(test_conflict(cards, &output));
                }
            }
        }
        Ok(())
    }
}

pub(crate) fn test_conflict(mut cards: Vec<CardId>, output: &str) -> Conflict {
    cards.sort();
    let detail = format!("the merge is clean, but the tests fail on it\n{}", tail(output, 2000));
    Conflict { detail, ..Conflict::new(cards, ConflictKind::Test, "") }
}

/// The smallest count from 1 for which `fails` holds, given that it holds for `all`.
pub(crate) fn first_failing<E>(
    all: usize,
    mut fails: impl FnMut(usize) -> std::result::Result<bool, E>,
) -> std::result::Result<usize, E> {
    let (mut good, mut bad) = (0, all);
    while bad - good > 1 {
        let middle = (good + bad) / 2;
        if fails(middle)? { bad = middle } else { good = middle }
    }
    Ok(bad)
}
