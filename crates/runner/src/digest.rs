//! What a person who has been away needs to know, in the order in which it is best dealt with.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use prd_model::text::headline;
use prd_model::{CardId, Need, Spec, Status};
use serde::Serialize;

use crate::{CardView, Client, Request, Result, Select};

/// Findings are gathered from this many cards, the latest first.
const CARDS: usize = 200;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Digest {
    pub needs_you: Vec<CardView>,
    pub landed: Vec<CardView>,
    /// The ideas of agents that nobody has approved or dropped.
    pub proposed: Vec<CardView>,
    pub findings: Vec<OpenFinding>,
}

/// A minor finding that stopped nothing, and that no card takes up.
#[derive(Clone, Debug, Serialize)]
pub struct OpenFinding {
    pub card: CardId,
    pub text: String,
}

impl OpenFinding {
    pub fn to_spec(&self) -> Spec {
        let body = format!("{}\n\nFound in the review of card {}.", self.text, self.card);
        Spec { title: headline(&self.text, 100), body, lite: true, ..Spec::default() }
    }
}

impl Client {
    /// `since` is in milliseconds since the Unix epoch. By default it is a day before the latest landing.
    pub fn digest(&self, since: Option<u64>) -> Result<Digest> {
        let cards = self.request(Request::read(Select::All))?.cards;
        let done = cards.iter().filter(|card| card.status == Status::Done);
        let latest = done.clone().map(|card| card.since).max().unwrap_or(0);
        let since = since.unwrap_or(latest.saturating_sub(86_400_000));
        let mut landed: Vec<CardView> = done.filter(|card| card.since >= since).cloned().collect();
        landed.sort_by_key(|card| Reverse(card.since));

        let needs_you = by_urgency(&cards);
        let reviewed = needs_you.iter().chain(&landed).take(CARDS).map(|card| card.id).collect();
        let mut findings = Vec::new();
        for record in self.request(Request::records(Select::These(reviewed)))?.records {
            let minor = record.work.build().into_iter().flat_map(|build| &build.judgement.deferred);
            let texts: BTreeSet<&str> = minor.map(|finding| finding.text.trim()).collect();
            findings.extend(texts.into_iter().map(|text| OpenFinding { card: record.card.id, text: text.to_owned() }));
        }
        findings.retain(|finding| !cards.iter().any(|card| card.body.starts_with(&finding.text)));
        let proposed =
            cards.into_iter().filter(|card| card.status == Status::Idea && card.proposed_by.is_some()).collect();
        Ok(Digest { needs_you, landed, proposed, findings })
    }
}

/// Those that hold up the most go first, which also puts each card before those that are built on it. Among equals
/// a question does, since its answer sets an agent going.
pub fn by_urgency(cards: &[CardView]) -> Vec<CardView> {
    let mut behind = HashMap::<CardId, Vec<CardId>>::new();
    for card in cards {
        card.edges().for_each(|(other, _)| behind.entry(other).or_default().push(card.id));
    }
    let held_up = |id: CardId| {
        let mut seen = BTreeSet::new();
        let mut unvisited = vec![id];
        while let Some(next) = unvisited.pop() {
            unvisited.extend(behind.get(&next).into_iter().flatten().filter(|other| seen.insert(**other)));
        }
        seen.len()
    };
    let mut waiting: Vec<CardView> = cards.iter().filter(|card| card.need.is_some()).cloned().collect();
    waiting.sort_by_cached_key(|card| (Reverse(held_up(card.id)), card.need != Some(Need::Answer), card.priority));
    waiting
}
