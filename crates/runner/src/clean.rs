//! Finds and removes the worktrees and branches that `prd` made and no longer needs. No work is lost by it.

use prd_backlog::{Record, State};
use prd_git::{Repo, Worktree};

use crate::{Client, Request, Result, Select};

pub enum Leftover {
    Worktree(Box<Worktree>),
    /// A landed card's branch, with the commit that holds all of it.
    Branch(String, String),
}

impl std::fmt::Display for Leftover {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Leftover::Worktree(worktree) => {
                write!(f, "the worktree {}, with its ignored files", worktree.path().display())
            }
            Leftover::Branch(branch, _) => write!(f, "the branch {branch}, which has landed"),
        }
    }
}

/// What can go, and for what must stay, why.
pub fn leftovers(client: &Client) -> Result<(Vec<Leftover>, Vec<String>)> {
    let (repo, records) = (&client.repo, client.request(Request::records(Select::All))?.records);
    let (mut leftovers, mut kept) = (Vec::new(), Vec::new());
    for worktree in repo.worktrees() {
        let owner = records.iter().map(|record| &record.card).find(|card| worktree.owner().card() == Some(card.id));
        match (owner.filter(|card| card.state.is_open()), worktree.nested_work()?.first()) {
            (Some(card), _) => {
                kept.push(format!("{} belongs to card {}, which is open", worktree.path().display(), card.id))
            }
            (_, Some(nested)) => kept.push(format!("{} has unsaved work in {nested}", worktree.path().display())),
            _ => leftovers.push(Leftover::Worktree(Box::new(worktree))),
        }
    }
    for Record { card, work, .. } in records {
        if let (State::Done { commit: Some(commit) }, Some(branch)) = (card.state, work.branch)
            && repo.tip(&branch).is_ok_and(|tip| repo.contains(&commit, &tip))
        {
            leftovers.push(Leftover::Branch(branch, commit));
        }
    }
    Ok((leftovers, kept))
}

/// Removes one leftover, and says what became of it.
pub fn clean(repo: &Repo, leftover: Leftover) -> Result<String> {
    let name = leftover.to_string();
    match leftover {
        Leftover::Branch(branch, commit) => repo.delete_merged(&[branch], &commit).map(|()| format!("Removed {name}")),
        Leftover::Worktree(worktree) => {
            let saved = prd_sdd::save_worktree(repo, &worktree, worktree.owner().card().unwrap_or_default())?;
            let saved = saved.map_or(String::new(), |saved| format!("; its uncommitted work is kept as {saved}"));
            worktree
                .delete()
                .map(|gone| if gone { format!("Removed {name}{saved}") } else { format!("Kept {name}: it is in use") })
        }
    }
    .map_err(Into::into)
}
