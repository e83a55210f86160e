//! Puts into words where each card stands, and what would move it.

use prd_analyzer::lines_meet;
use prd_backlog::text::some;
use prd_backlog::{Card, CardId, Landing, Need, State, Status};
use prd_scheduler::{Blocker, Decision, Why};

use super::Handler;
use crate::CardView;

impl Handler {
    /// A card as it is stored, before the scheduler has had its say.
    pub(super) fn view(&self, card: &Card) -> CardView {
        let (id, spec, files) = (card.id, &card.spec, card.files());
        let step = if card.step.is_empty() { "set-up" } else { &card.step };
        let (reason, hint) = match &card.state {
            state if state.holds_job() && self.live.is_none() => {
                (format!("interrupted at {step}"), "to resume it, run prd run".into())
            }
            State::Running { yields_to: Some(other) } => (
                format!("its changes collide with those of {other}, so it goes on once that has landed"),
                String::new(),
            ),
            state if state.holds_job() => (step.to_owned(), String::new()),
            State::Landing(Landing::Parked { reason }) => {
                (reason.clone(), format!("a run lands it once the way is clear, and so does prd merge {id}"))
            }
            State::Landing(_) => ("in the queue to be tested and merged".into(), String::new()),
            State::Review { reason, pull_request: Some(_) } => (reason.clone(), String::new()),
            State::Review { reason, .. } => (
                reason.clone(),
                format!(
                    "read prd show {id} and prd diff {id}; then run prd merge {id}, or send it back with prd answer"
                ),
            ),
            State::Blocked { need: Need::Answer, reason } => (reason.clone(), format!("run prd answer {id} \"...\"")),
            State::Blocked { need: Need::PlanApproval, reason } => {
                (reason.clone(), format!("read prd plan {id}, then run prd approve {id}"))
            }
            State::Blocked { need: Need::Ruling, reason } => {
                (reason.clone(), format!("run prd retry {id}, or accept the work as it is with prd approve {id}"))
            }
            State::Blocked { reason, .. } => {
                (reason.clone(), format!("run prd retry {id}, or take over with prd open {id}"))
            }
            _ => Default::default(),
        };
        let mut guesses = Vec::new();
        if card.state.is_open() && card.started.is_none() && !(files.is_empty() && card.footprint.guessed.is_empty()) {
            guesses.extend(card.footprint.guessed.iter().filter(|_| files.is_empty()).cloned());
            guesses.extend(self.history().companions(if files.is_empty() { &card.footprint.guessed } else { &files }));
        }
        CardView {
            id,
            title: spec.title.clone(),
            body: spec.body.clone(),
            status: if card.state == (State::Planning { approved: false }) {
                Status::Idea
            } else {
                card.state.status()
            },
            files,
            tags: spec.tags.clone(),
            labels: spec.labels.clone(),
            after: spec.after.clone(),
            priority: spec.priority,
            size: spec.size,
            lite: spec.lite,
            blockers: Vec::new(),
            guesses,
            shares: Vec::new(),
            reason,
            hint,
            need: match card.state {
                State::Blocked { need, .. } => Some(need),
                ref state => state.needs_person().then_some(Need::Decision),
            },
            action: self
                .live
                .as_ref()
                .and_then(|live| Some(live.actions.get(&id)?.lock().ok()?.clone()))
                .unwrap_or_default(),
            cost: card.cost,
            since: card.changed,
        }
    }

    pub(super) fn explain(&self, view: &mut CardView, card: &Card, decision: Decision) {
        let Decision { status, blockers, shares, critical, crowded } = decision;
        let named = blockers.iter().chain(&shares);
        let mut reasons: Vec<String> = named.clone().take(3).map(|other| self.in_words(card, other)).collect();
        if named.clone().count() > 3 {
            reasons.push(format!("also {}", some(named.skip(3).map(|other| other.id), 5)));
        }
        if crowded {
            reasons.push("together that is too much risk".into());
        }
        if critical && !shares.is_empty() {
            reasons.push("on the critical path".into());
        }
        if view.files.is_empty() && status == Status::Ready && card.started.is_none() {
            let guesses = if view.guesses.is_empty() {
                String::new()
            } else {
                format!("; guessed files: {}", some(&view.guesses, 3))
            };
            reasons.push(format!("unplanned, so its files are unknown{guesses}"));
        }
        let stuck = blockers.iter().filter_map(|blocker| self.backlog.card(blocker.id).ok()).find_map(|other| {
            match other.state {
                State::Idea => Some(format!("run prd approve {}", other.id)),
                State::Dropped if card.spec.after.contains(&other.id) => {
                    Some(format!("run prd retry {0}, or prd edit {1} --remove-after {0}", other.id, card.id))
                }
                State::Dropped => {
                    Some(format!("run prd retry {0}, or remove the provides: tag with prd edit {0}", other.id))
                }
                _ => None,
            }
        });
        (view.status, view.blockers, view.shares) = (status, blockers, shares);
        (view.reason, view.hint) = (reasons.join("; "), stuck.unwrap_or_default());
    }

    pub(super) fn explain_holder(&self, view: &mut CardView, mut held_up: Vec<CardId>) {
        held_up.dedup();
        if view.need.is_some() && !held_up.is_empty() {
            view.reason += &format!(" (holds up {})", some(held_up, 8));
        }
    }

    fn in_words(&self, card: &Card, blocker: &Blocker) -> String {
        let (id, on) = (blocker.id, some(&blocker.on, 3));
        let Ok(other) = self.backlog.card(id) else { return String::new() };
        let which = match other.state {
            State::Idea => ", which is not approved",
            State::Dropped => ", which was dropped",
            State::Blocked { .. } => ", which is blocked",
            State::Review { .. } => ", which is in review",
            _ => "",
        };
        match blocker.why {
            Why::After => format!("comes after {id}{which}"),
            Why::Needs => format!("needs {on} from {id}{which}"),
            Why::Tag => format!("shares the tag {on} with {id}{which}"),
            Why::File => {
                let history = self.history();
                let chance = |path: &&String| history.chance(path, &card.footprint, &other.footprint);
                let evidence = match blocker
                    .on
                    .iter()
                    .max_by(|a, b| chance(a).total_cmp(&chance(b)))
                    .filter(|_| !history.strict)
                {
                    None => String::new(),
                    Some(path) if lines_meet(path, &card.footprint, &other.footprint) => " (on the same lines)".into(),
                    Some(path) => match history.of(path) {
                        Some(file) => format!(" ({} of {} nearby changes collided)", file.collided, file.pairs),
                        None if chance(&path) < 1.0 => " (their plans name different lines)".into(),
                        None => " (too little history to risk it)".into(),
                    },
                };
                format!("shares {on} with {id}{which}{evidence}")
            }
        }
    }
}
