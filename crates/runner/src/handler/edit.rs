//! Adds and edits cards. All input, from whichever face or file, passes the checks here.

use std::collections::{HashMap, HashSet};

use prd_analyzer::{Analysis, Cycle, Pattern, near_duplicate};
use prd_backlog::text::count;
use prd_backlog::{Card, CardId, Change, Line, Record, Role, Spec, State, Unit, Work, limits};
use prd_git::Repo;

use super::Handler;
use crate::{Edit, Error, Response, Result};

/// An imported id above this is not kept, so that ids stay small and never run out.
const LARGEST_ID: u32 = 10_000_000;

fn checked(spec: Spec) -> Result<Spec> {
    let spec = spec.checked()?;
    spec.files.iter().try_for_each(|file| Pattern::parse(file).map(drop))?;
    Ok(spec)
}

fn set_plan(card: &mut Card, work: &mut Work, plan: String, repo: &Repo) -> Result<()> {
    if plan.len() > limits::PLAN {
        return Err(Error::new(format!("the plan has {} bytes, and the limit is {}", plan.len(), limits::PLAN)));
    } else if plan.trim().is_empty() {
        return Err(Error::new("the plan is empty"));
    }
    if work.plan_base.is_none() {
        // A plan that the user brings needs no approval, unless the card itself asks for that.
        (work.plan_base, work.plan_approved) = (repo.head(), !card.spec.hold_plan);
    }
    (work.plan, card.has_plan) = (Some(plan), true);
    Ok(())
}

impl Handler {
    pub(super) fn add(&self, lines: Vec<Line>, notes: &mut Vec<String>) -> Result<Vec<Change>> {
        let keyed = lines.iter().any(|line| line.key.is_some());
        let known: HashMap<&str, &Card> =
            self.backlog.cards().filter(|_| keyed).map(|card| (card.key.as_str(), card)).collect();
        let old = |line: &Line| line.key.as_deref().and_then(|key| known.get(key).copied());
        let mut next = self.backlog.next_id().0;
        let asked = || lines.iter().filter(|line| old(line).is_none()).filter_map(|line| line.id);
        let keep_ids = asked().all(|id| (next..=LARGEST_ID).contains(&id.0));
        next = asked().filter(|_| keep_ids).max().map_or(next, |id| id.0 + 1);

        let (mut ids, mut renamed, mut keys) = (Vec::new(), HashMap::new(), HashSet::new());
        for line in &lines {
            let id = old(line).map(|card| card.id).or(line.id.filter(|_| keep_ids)).unwrap_or_else(|| {
                next += 1;
                CardId(next - 1)
            });
            if line.id.is_some_and(|own| renamed.insert(own, id).is_some())
                || line.key.as_ref().is_some_and(|key| !keys.insert(key))
            {
                return Err(Error::new("an earlier card has the same id or key").at(&line.place));
            }
            ids.push(id);
        }
        let mut changes = Vec::new();
        for (mut line, id) in lines.into_iter().zip(ids) {
            let (place, old) = (std::mem::take(&mut line.place), old(&line));
            for after in &mut line.spec.after {
                let stored =
                    || self.backlog.card(*after).map(|card| card.id).map_err(|error| Error::from(error).at(&place));
                *after = renamed.get(after).copied().map_or_else(stored, Ok)?;
            }
            let change = match old {
                Some(old) => self.update(old, line),
                None => self.create(id, line, &renamed).map(Some),
            };
            changes.extend(change.map_err(|error| error.at(&place))?);
        }
        if let [Change { card, .. }] = &changes[..]
            && let Some(other) = near_duplicate(card, self.backlog.cards())
        {
            notes.push(format!("card {} looks much the same: {}", other.id, other.spec.title));
        }
        if let [Change { card, .. }] = &changes[..] {
            let provided = |area: &str| {
                let mut areas = self
                    .backlog
                    .cards()
                    .flat_map(|other| &other.spec.tags)
                    .filter_map(|tag| tag.strip_prefix("provides:"));
                areas.any(|other| Pattern::literal(other).overlaps(&Pattern::literal(area)))
            };
            let missing =
                card.spec.tags.iter().filter_map(|tag| tag.strip_prefix("needs:")).filter(|area| !provided(area));
            notes.extend(missing.map(|area| format!("no card provides {area}, so it is taken to exist")));
        }
        Ok(changes)
    }

    fn create(&self, id: CardId, line: Line, renamed: &HashMap<CardId, CardId>) -> Result<Change> {
        let state = line.state();
        let Record { card: recorded, mut work, events } = line.record.unwrap_or_default();
        let fresh = Card::new(id, checked(line.spec)?);
        let created = if recorded.created == 0 { fresh.created } else { recorded.created };
        let reverts = recorded.reverts.and_then(|id| renamed.get(&id).copied());
        let mut card = Card {
            id,
            key: line.key.unwrap_or(fresh.key),
            spec: fresh.spec,
            state,
            created,
            reverts,
            has_plan: false,
            ..recorded
        };
        if let Some(branch) = work.branch.as_ref().filter(|branch| !Repo::is_card_branch(branch)) {
            return Err(Error::new(format!("the branch {branch} is not one that prd makes")));
        }
        if let Some(plan) = line.plan {
            set_plan(&mut card, &mut work, plan, &self.repo)?;
        }
        let added = Change::new(card, "added");
        let work = Some(work).filter(|work| *work != Work::default());
        Ok(if events.is_empty() { Change { work, ..added } } else { Change { work, events, ..added } })
    }

    /// What a source has no word for stays as the user set it here, and a card that has begun stays as it is.
    fn update(&self, old: &Card, line: Line) -> Result<Option<Change>> {
        if !matches!(old.state, State::Idea | State::Approved) || old.started.is_some() {
            return Ok(None);
        }
        let (state, mut card, mut work) = (line.state(), old.clone(), self.backlog.work(old.id)?);
        let Spec { title, body, labels, after, priority, .. } = line.spec.clone();
        let foreign = !line.key.as_ref().is_some_and(|key| key.starts_with("line:") || !key.contains(':'));
        card.spec =
            checked(if foreign { Spec { title, body, labels, after, priority, ..card.spec } } else { line.spec })?;
        if matches!(state, State::Approved | State::Done { .. } | State::Dropped) {
            card.state = state;
        }
        let plan = line.plan.filter(|plan| Some(plan) != work.plan.as_ref() && work.branch.is_none());
        let replanned = plan.is_some();
        if let Some(plan) = plan {
            card.footprint = line.record.unwrap_or_default().card.footprint;
            set_plan(&mut card, &mut work, plan, &self.repo)?;
        }
        Ok((card != *old || replanned)
            .then(|| Change { work: replanned.then_some(work), ..Change::new(card, "updated by an import") }))
    }

    pub(super) fn preview(&self, lines: Vec<Line>) -> Result<Response> {
        let mut notes = Vec::new();
        let changes = self.add(lines, &mut notes)?;
        self.check_graph(&changes)?;
        Ok(Response {
            cards: changes.iter().map(|change| self.view(&change.card)).collect(),
            notes,
            ..Response::default()
        })
    }

    pub(super) fn edit(&self, id: CardId, edit: &Edit) -> Result<Change> {
        let old = self.backlog.card(id)?;
        let (mut card, mut work) =
            (Card { spec: checked(edit.applied_to(&old.spec)?)?, ..old.clone() }, self.backlog.work(id)?);
        edit.add.after.iter().try_for_each(|&id| self.backlog.card(id).map(drop))?;
        let (new, was, begun) = (&card.spec, &old.spec, work.branch.is_some());
        let reworded = new.body != was.body
            || edit.plan.is_some()
            || (new.title != was.title && !matches!(old.state, State::Review { .. } | State::Done { .. }));
        let refused = match old.state {
            _ if begun && new.lite != was.lite => {
                Some(("has begun, so it stays lite or planned", "add a new card".into()))
            }
            _ if !reworded && new.after == was.after => None,
            State::Done { .. } => Some(("has landed", "add a new card for further work".into())),
            State::Review { .. } => Some(("is built", format!("to have it changed, run prd answer {id} \"...\""))),
            State::Planning { .. } | State::Running { .. } | State::Landing(_) => {
                Some(("is under way", format!("run prd stop {id}, edit it, and then run prd retry {id}")))
            }
            _ => None,
        };
        if let Some((why, hint)) = refused {
            return Err(Error::new(format!("card {id} {why}, and what it asks for cannot change now")).hint(hint));
        }
        if let Some((plan, footprint)) = edit.plan.clone() {
            let tasks = prd_sdd::plan::parse(&plan, &[], &self.repo.checkout).tasks.len();
            work.stage.take_if(|stage| stage.unit == Unit::Final);
            let taken = work.tasks.len()
                + usize::from(work.stage.as_ref().is_some_and(|stage| matches!(stage.unit, Unit::Task(_))));
            if tasks < taken {
                return Err(Error::new(format!(
                    "card {id} has begun {}, and this plan has only {tasks}",
                    count(taken, "task")
                )));
            }
            (card.footprint.planned, card.footprint.planned_lines, work.reviewed) =
                (footprint.planned, footprint.planned_lines, None);
            set_plan(&mut card, &mut work, plan, &self.repo)?;
        } else if reworded && begun {
            card.notes.push(
                "The requirement has changed since this work began. Make the work meet it as it stands now.".into(),
            );
            card.attempt += 1;
        } else if reworded && work.calls.iter().any(|call| call.role == Role::Plan) {
            // The planner revises its plan for the new text.
            card.has_plan = false;
        }
        Ok(Change { work: edit.plan.is_some().then_some(work), ..Change::new(card, "edited") })
    }

    /// Refuses changes that would close a cycle of dependencies.
    pub(super) fn check_graph(&self, changes: &[Change]) -> Result<()> {
        let rewired = |Change { card, .. }: &&Change| match self.backlog.card(card.id) {
            Ok(old) => {
                (&old.spec.after, &old.spec.tags) != (&card.spec.after, &card.spec.tags) || old.state == State::Dropped
            }
            // Nothing can come after a lone new card, unless it provides something.
            Err(_) => {
                changes.len() > 1
                    || card.spec.after.contains(&card.id)
                    || card.spec.tags.iter().any(|tag| tag.starts_with("provides:"))
            }
        };
        let Some(first) = changes.iter().find(rewired) else { return Ok(()) };
        let changed: HashSet<CardId> = changes.iter().map(|change| change.card.id).collect();
        let cards = self
            .backlog
            .cards()
            .filter(|card| !changed.contains(&card.id))
            .chain(changes.iter().map(|change| &change.card));
        let analysis = Analysis::new(cards, &self.config.tags);
        let Some(Cycle(cycle)) = analysis.cycle(first.card.id) else { return Ok(()) };
        let chain = cycle.iter().map(CardId::to_string).collect::<Vec<_>>().join(" -> ");
        let title = |id: &CardId| {
            analysis.position(*id).map(|node| format!("\n  {id}: {}", analysis.nodes[node].card.spec.title))
        };
        let titles: String = cycle[1..].iter().rev().filter_map(title).take(20).collect();
        let message = format!("card {} cannot come after card {}: {chain} is a cycle{titles}", cycle[0], cycle[1]);
        Err(Error::new(message).hint("remove one of these cards' prerequisites or needs: tags"))
    }
}
