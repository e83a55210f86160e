//! A batch of queued cards, each one commit on top of the one before, and what its tests have shown.

use prd_model::{BranchName, Card, CardId, CommitId, Landing, State};

use super::hold;
use crate::world::World;

/// A card as it was when a pass took it up. A verdict counts only if it is still so.
#[derive(Clone)]
pub(super) struct Ticket {
    pub card: CardId,
    serial: u32,
    notes: usize,
    changed: u64,
}

pub(super) struct Chain {
    pub target: BranchName,
    pub tip: CommitId,
    pub links: Vec<(Ticket, CommitId)>,
    /// The most links that are known to pass.
    pub good: usize,
    /// The fewest that are known to fail, with the output.
    pub bad: Option<(usize, String)>,
    pub flake: Option<String>,
}

impl Ticket {
    pub fn new(world: &World, card: &Card) -> Self {
        Ticket {
            card: card.id,
            serial: world.build(card.id).map_or(0, |build| build.serial),
            notes: card.notes.len(),
            changed: card.changed,
        }
    }

    pub fn is_valid(&self, world: &World) -> bool {
        let card = world.cards.card(self.card);
        let now = Ticket::new(world, card);
        let is_queued = matches!(card.state, State::Landing(Landing::Queued | Landing::Parked { .. }));
        is_queued
            && now.serial == self.serial
            && now.notes == self.notes
            && now.changed == self.changed
            && world.is_built(self.card)
    }
}

impl Chain {
    /// The commit after this many links.
    pub fn at(&self, count: usize) -> &CommitId {
        count.checked_sub(1).map_or(&self.tip, |last| &self.links[last].1)
    }

    /// How many links to test next, unless the search is over.
    pub fn next(&self) -> Option<usize> {
        match self.bad {
            None => Some(self.links.len()).filter(|all| self.good < *all),
            Some((bad, _)) => Some((self.good + bad) / 2).filter(|middle| *middle > self.good),
        }
    }

    /// Whether these first links may still land, each after all that it must follow.
    pub fn holds(&self, world: &World, count: usize) -> bool {
        let links = &self.links[..count];
        let follows_its_own = |place: usize, id| {
            world.lands_after(id).iter().all(|other| links[..place].iter().any(|(ticket, _)| ticket.card == *other))
        };
        links.iter().enumerate().all(|(place, (ticket, _))| {
            ticket.is_valid(world) && hold(world, ticket.card).is_none() && follows_its_own(place, ticket.card)
        })
    }
}
