//! The cards in memory. Every change of state passes through here, and what has changed is collected for the store.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use prd_model::{Card, CardId, Change, Entry, Error, Result, State, Work};

use crate::Notice;

#[derive(Default)]
struct Unstored {
    work: bool,
    events: Vec<Entry>,
    notices: Vec<Notice>,
}

#[derive(Default)]
pub(crate) struct Cards {
    /// The time of the event that is being handled.
    pub now: u64,
    /// In order of id.
    cards: Vec<Card>,
    /// Only those that something has needed. A run has the work of every open card.
    works: HashMap<CardId, Work>,
    active: BTreeSet<CardId>,
    landed: u32,
    unstored: BTreeMap<CardId, Unstored>,
    /// Grows with every change.
    pub version: u64,
}

/// It is under way, or needs a person.
fn is_active(state: &State) -> bool {
    state.is_open() && !matches!(state, State::Idea | State::Approved)
}

impl Cards {
    pub fn new(cards: Vec<Card>) -> Self {
        let active = cards.iter().filter(|card| is_active(&card.state)).map(|card| card.id).collect();
        let landed = cards.iter().filter(|card| matches!(card.state, State::Done { .. })).count() as u32;
        Cards { cards, active, landed, ..Cards::default() }
    }

    fn place(&self, id: CardId) -> std::result::Result<usize, usize> {
        self.cards.binary_search_by_key(&id, |card| card.id)
    }

    /// For an id that comes from outside.
    pub fn find(&self, id: CardId) -> Result<&Card> {
        let missing = |_| Error::new(format!("there is no card {id}")).hint("prd list shows every card");
        self.place(id).map(|place| &self.cards[place]).map_err(missing)
    }

    pub fn card(&self, id: CardId) -> &Card {
        &self.cards[self.place(id).expect("no card is ever removed")]
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Card> + Clone {
        self.cards.iter()
    }

    pub fn active(&self) -> impl Iterator<Item = &Card> + Clone {
        self.active.iter().map(|id| self.card(*id))
    }

    pub fn next_id(&self) -> CardId {
        CardId(self.cards.last().map_or(1, |card| card.id.0 + 1))
    }

    pub fn loaded(&self, id: CardId) -> Option<&Work> {
        self.works.get(&id)
    }

    pub fn work(&self, id: CardId) -> &Work {
        self.loaded(id).expect("a card's work is loaded before any event that needs it")
    }

    pub fn load(&mut self, id: CardId, work: Work) {
        self.works.entry(id).or_insert(work);
    }

    fn touch(&mut self, id: CardId) -> (usize, &mut Unstored) {
        self.version += 1;
        (self.place(id).expect("no card is ever removed"), self.unstored.entry(id).or_default())
    }

    /// For anything but its state.
    pub fn card_mut(&mut self, id: CardId) -> &mut Card {
        let (place, _) = self.touch(id);
        &mut self.cards[place]
    }

    pub fn both_mut(&mut self, id: CardId) -> (&mut Card, &mut Work) {
        let (place, unstored) = self.touch(id);
        unstored.work = true;
        (
            &mut self.cards[place],
            self.works.get_mut(&id).expect("a card's work is loaded before any event that needs it"),
        )
    }

    /// Counts time that a card has waited. It is stored with the card's next change.
    pub fn count_wait(&mut self, id: CardId, cause: &str, millis: u64) {
        if let Some(work) = self.works.get_mut(&id).filter(|_| millis > 0) {
            *work.waited.entry(cause.to_owned()).or_default() += millis;
        }
    }

    pub fn tell(&mut self, id: CardId, text: impl Into<String>) {
        self.note(id, Entry { at: self.now, text: text.into() }, false);
    }

    fn note(&mut self, id: CardId, entry: Entry, attention: bool) {
        let title = self.card(id).spec.title.clone();
        let (_, unstored) = self.touch(id);
        unstored.notices.push(Notice { card: Some((id, title)), text: entry.text.clone(), attention });
        unstored.events.push(entry);
    }

    pub fn set_state(&mut self, id: CardId, state: State, event: impl Into<String>) {
        if self.card(id).state != state {
            let attention = state.needs_person();
            self.set_state_quietly(id, state);
            self.note(id, Entry { at: self.now, text: event.into() }, attention);
        }
    }

    pub fn set_state_quietly(&mut self, id: CardId, state: State) {
        let now = self.now;
        let old = self.card(id);
        if old.state == state {
            return;
        }
        debug_assert!(old.state.may_become(&state), "card {id}: {:?} cannot become {state:?}", old.state);
        let was_done = matches!(old.state, State::Done { .. });
        let is_approval = matches!(old.state, State::Idea | State::Dropped);
        if old.state.needs_person() {
            self.count_wait(id, "a person", now.saturating_sub(old.changed));
        }
        self.landed = self.landed + u32::from(matches!(state, State::Done { .. })) - u32::from(was_done);
        self.index(id, &state);
        let landed = self.landed;
        let card = self.card_mut(id);
        card.state = state;
        card.changed = now;
        if is_approval {
            card.approved_after = landed;
        }
    }

    fn index(&mut self, id: CardId, state: &State) {
        if is_active(state) {
            self.active.insert(id);
        } else {
            self.active.remove(&id);
        }
    }

    /// Takes a card as a request has made it.
    pub fn put(&mut self, Change { mut card, work, events }: Change) {
        let id = card.id;
        let has_work = work.is_some();
        self.works.extend(work.map(|work| (id, work)));
        match self.place(id) {
            Ok(place) => {
                let state = std::mem::replace(&mut card.state, self.cards[place].state.clone());
                self.cards[place] = card;
                self.set_state_quietly(id, state);
            }
            Err(place) => {
                if card.changed == 0 {
                    card.changed = self.now;
                    card.approved_after = self.landed;
                }
                self.landed += u32::from(matches!(card.state, State::Done { .. }));
                self.index(id, &card.state);
                self.works.entry(id).or_default();
                self.cards.insert(place, card);
            }
        }
        self.touch(id).1.work |= has_work;
        events.into_iter().for_each(|entry| self.note(id, entry, false));
    }

    /// What has changed since this was last asked.
    pub fn take_changes(&mut self) -> (Vec<Change>, Vec<Notice>) {
        let mut changes = Vec::new();
        let mut notices = Vec::new();
        for (id, unstored) in std::mem::take(&mut self.unstored) {
            let card = self.card(id).clone();
            let work = match card.state {
                State::Done { .. } => self.works.remove(&id).filter(|_| unstored.work),
                _ => unstored.work.then(|| self.work(id).clone()),
            };
            changes.push(Change { card, work, events: unstored.events });
            notices.extend(unstored.notices);
        }
        (changes, notices)
    }
}
