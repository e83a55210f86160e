//! The user, who meddles at random during the storm, and afterwards only does what the cards ask for.

use std::fmt;

use prd_engine::{Action, Edit, Request, Response};
use prd_model::{Card, CardId, Comment, CommitId, Line, Need, Patch, Spec, State, Status};

use crate::desk::Store;
use crate::dice::{Dice, MINUTE, SECOND};
use crate::git::{Git, Kind, LineId};

const MOST_CARDS: usize = 9;
/// In the calm, the person looks this often, and gives up after this many looks in a row at an idle run. Together
/// that is longer than any back-off.
const LOOK: u64 = 2 * MINUTE;
const PATIENCE: u32 = 20;
const MOST_LOOKS: u32 = 300;

pub enum Deed {
    Request(Request),
    Interrupt {
        insist: bool,
    },
    SetClock(i64),
    /// Commits a line on a card's branch.
    Amend(CardId, LineId),
    /// Resets the target to this commit.
    Reset(CommitId),
    /// Something that gives the run no event.
    Unseen(String),
}

#[derive(Default)]
pub struct Person {
    /// How many more visits the storm lasts.
    pub whims: u64,
    pub is_in_the_way: bool,
    looks: u32,
    idle_looks: u32,
    texts: u32,
}

impl Person {
    pub fn new(whims: u64) -> Self {
        Person { whims, ..Person::default() }
    }

    pub fn is_meddling(&self) -> bool {
        self.whims > 0
    }

    pub fn delay(&self, dice: &mut Dice) -> u64 {
        match self.is_meddling() {
            true if dice.one_in(3) => dice.roll(0..2 * SECOND),
            true => dice.roll(0..MINUTE),
            false => LOOK,
        }
    }

    pub fn visit(
        &mut self,
        dice: &mut Dice,
        git: &mut Git,
        store: &Store,
        status: Option<&Response>,
        is_idle: bool,
    ) -> Vec<Deed> {
        if !self.is_meddling() {
            return status.map(|status| self.tend(dice, store, status, is_idle)).unwrap_or_default();
        }
        self.whims -= 1;
        if self.is_meddling() {
            return self.meddle(dice, git, store).into_iter().collect();
        }
        dice.calm_down();
        self.is_in_the_way = false;
        let mut deeds = vec![Deed::Unseen("calms down".into())];
        deeds.extend((!git.passes(git.tree(git.tip()))).then(|| commit(dice, git)));
        deeds
    }

    fn text(&mut self) -> String {
        self.texts += 1;
        format!("Text {}.", self.texts)
    }

    fn meddle(&mut self, dice: &mut Dice, git: &mut Git, store: &Store) -> Option<Deed> {
        let cards: Vec<&Card> = store.cards.values().filter(|card| !matches!(card.state, State::Done { .. })).collect();
        let waiting: Vec<&Card> = cards.iter().copied().filter(|card| !card.state.is_under_way()).collect();
        let request = match dice.roll(0..40) {
            0..=3 if store.cards.len() < MOST_CARDS => add(dice, store.cards.len()),
            4..=6 => return Some(commit(dice, git)),
            7 => return Some(Deed::Interrupt { insist: dice.one_in(2) }),
            8 => return Some(Deed::SetClock(dice.roll(0..240 * MINUTE) as i64 - 120 * MINUTE as i64)),
            9 => {
                self.is_in_the_way = !self.is_in_the_way;
                return Some(Deed::Unseen(format!("has edits in the way: {}", self.is_in_the_way)));
            }
            10 => Request::Jobs(dice.roll(1..6) as usize),
            11 => Request::Pause(dice.one_in(3)),
            12 | 13 => Request::act(dice.pick(&cards)?.id, Action::Stop),
            14 | 15 => Request::act(dice.pick(&cards)?.id, Action::Drop),
            16 => Request::act(dice.pick(&cards)?.id, dice.pick(&[Action::Start, Action::Plan, Action::Merge])?),
            17 | 18 => Request::Edit { id: dice.pick(&waiting)?.id, edit: Box::new(self.edit(dice, &cards)) },
            19 | 27 | 28 => Request::Edit { id: dice.pick(&cards)?.id, edit: Box::new(self.edit(dice, &cards)) },
            20..=23 => Request::act(dice.pick(&waiting)?.id, Action::Retry(Some(self.text()))),
            29..=31 => Request::act(dice.pick(&cards)?.id, Action::Comment(Comment::plain(&self.text()))),
            24 | 25 => return amend(git, store, dice.pick(&waiting)?),
            26 => {
                git.target.truncate(git.target.len().saturating_sub(dice.roll(1..3) as usize).max(1));
                return Some(Deed::Reset(git.tip().clone()));
            }
            _ => {
                let card = dice.pick(&waiting)?;
                Request::act(card.id, self.help(dice, card).unwrap_or(Action::Retry(None)))
            }
        };
        Some(Deed::Request(request))
    }

    fn edit(&mut self, dice: &mut Dice, cards: &[&Card]) -> Edit {
        let mut edit = Edit::default();
        match dice.roll(0..5) {
            0 => edit.hold = Some(true),
            1 => edit.add.after.extend(dice.pick(cards).map(|card| card.id)),
            _ => edit.body = Some(self.text()),
        }
        edit
    }

    /// What a card asks of a person.
    fn help(&mut self, dice: &mut Dice, card: &Card) -> Option<Action> {
        Some(match card.state {
            State::Idea | State::Blocked { need: Need::PlanApproval, .. } => Action::Approve,
            State::Blocked { need: Need::Ruling, .. } if dice.one_in(2) => Action::Approve,
            State::Blocked { need: Need::Answer, .. } => Action::Answer(self.text()),
            State::Blocked { .. } => Action::Retry(None),
            State::Review { .. } => Action::Merge,
            _ => return None,
        })
    }

    fn tend(&mut self, dice: &mut Dice, store: &Store, status: &Response, is_idle: bool) -> Vec<Deed> {
        let mut deeds = Vec::new();
        for card in store.cards.values() {
            let is_dropped = |id: &&CardId| store.cards[id].state == State::Dropped;
            let request = match card.spec.after.iter().find(is_dropped).filter(|_| card.state.is_open()) {
                Some(_) if dice.one_in(2) => Some(Request::act(card.id, Action::Drop)),
                Some(dropped) => Some(Request::act(*dropped, Action::Retry(None))),
                None => self.help(dice, card).map(|action| Request::act(card.id, action)),
            };
            deeds.extend(request.map(Deed::Request));
        }
        let run = status.run.as_ref().expect("a run has answered");
        deeds.extend(run.paused.then_some(Deed::Request(Request::Pause(false))));
        let is_spent = run.pause.as_ref().is_some_and(|pause| pause.contains("budget"));
        deeds.extend(is_spent.then_some(Deed::Interrupt { insist: false }));
        // A usage limit ends by the wall clock, which may have been set back by hours since the provider named the time.
        let reasons = run.pause.iter().chain(status.cards.iter().map(|card| &card.reason));
        let is_limited = reasons.into_iter().any(|reason| reason.contains("usage limit"));
        self.looks += 1;
        self.idle_looks = if is_idle && !is_limited && deeds.is_empty() { self.idle_looks + 1 } else { 0 };
        let left = || -> Vec<String> {
            status.cards.iter().map(|card| format!("card {} is {}: {}", card.id, card.status, card.reason)).collect()
        };
        assert!(self.idle_looks < PATIENCE, "the run is stuck, and asks nothing of a person: {:#?}", left());
        assert!(self.looks < MOST_LOOKS, "the backlog does not drain: {:#?}", left());
        deeds
    }
}

/// A new card, which may come after any of the first `earlier`.
pub fn add(dice: &mut Dice, earlier: usize) -> Request {
    let ids: Vec<CardId> = (1..=earlier as u32).map(CardId).collect();
    let spec = Spec {
        title: format!("Card {}", earlier + 1),
        files: (0..dice.roll(0..3)).map(|_| dice.file()).collect(),
        tags: if dice.one_in(8) { vec!["schema".into()] } else { Vec::new() },
        after: (0..dice.roll(0..3)).filter_map(|_| dice.pick(&ids)).collect(),
        priority: dice.roll(1..4) as u8,
        lite: !dice.one_in(3),
        hold: dice.one_in(6),
        hold_plan: dice.one_in(12),
        ..Spec::default()
    };
    let status = if dice.one_in(10) { Status::Idea } else { Status::Ready };
    Request::Add { lines: vec![Line { spec, status: Some(status), ..Line::default() }], dry_run: false }
}

/// Takes over a card that waits for a person.
fn amend(git: &mut Git, store: &Store, card: &Card) -> Option<Deed> {
    let build = store.works.get(&card.id)?.begun()?;
    let head = &build.head;
    if !matches!(card.state, State::Blocked { .. } | State::Review { .. }) || git.uncollected(card.id, head).is_some() {
        return None;
    }
    let line = git.write(Some(card.id), "README.md".into(), Kind::Plain);
    let mut tree = git.tree(build.draft().unwrap_or(head)).clone();
    tree.insert(line);
    let commit = git.commit(tree, &[head]);
    git.by_hand.insert(card.id, (Patch { from: head.clone(), to: commit }, line));
    Some(Deed::Amend(card.id, line))
}

/// Commits on the target. If its tests fail, that is the person's doing, and this commit mends them.
fn commit(dice: &mut Dice, git: &mut Git) -> Deed {
    let tip = git.tip().clone();
    let mut tree = git.tree(&tip).clone();
    let mut kind = Kind::Plain;
    if git.passes(&tree) {
        kind = dice.pick(&[Kind::Plain, Kind::Contested, Kind::Contested, Kind::Fragile, Kind::Bug]).unwrap_or(kind);
    } else {
        git.mend(&mut tree, None);
    }
    tree.insert(git.write(None, dice.file(), kind));
    let commit = git.commit(tree, &[&tip]);
    git.target.push(commit);
    Deed::Unseen(format!("commits {} on the target: {kind:?}", git.tip()))
}

impl fmt::Display for Deed {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Deed::Request(Request::Add { lines, .. }) => write!(f, "adds {:?}", lines[0].spec),
            Deed::Request(request) => write!(f, "{request:?}"),
            Deed::Interrupt { .. } => write!(f, "interrupts the run"),
            Deed::SetClock(millis) => write!(f, "moves the clock by {millis} ms"),
            Deed::Amend(card, _) => write!(f, "commits on the branch of card {card}"),
            Deed::Reset(commit) => write!(f, "resets the target to {commit}"),
            Deed::Unseen(text) => f.write_str(text),
        }
    }
}
