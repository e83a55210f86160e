//! Edits cards. All input, from whichever face or file, passes the checks here.

use prd_analyzer::Pattern;
use prd_backlog::text::count;
use prd_backlog::{Card, CardId, Change, Role, Spec, State, Unit, Work, limits};
use prd_git::Repo;

use super::Handler;
use crate::{Edit, Error, Plan, Result};

pub(super) fn checked(spec: Spec) -> Result<Spec> {
    let spec = spec.checked()?;
    spec.files.iter().try_for_each(|file| Pattern::parse(file).map(drop))?;
    Ok(spec)
}

pub(super) fn set_plan(card: &mut Card, work: &mut Work, plan: String, repo: &Repo) -> Result<()> {
    limits::check_plan(&plan)?;
    if work.plan_base.is_none() {
        // A plan that the user brings needs no approval, unless the card itself asks for that.
        (work.plan_base, work.plan_approved) = (repo.head(), !card.spec.hold_plan);
    }
    (work.plan, card.has_plan) = (Some(plan), true);
    Ok(())
}

impl Handler {
    pub(super) fn edit(&self, id: CardId, edit: &Edit) -> Result<Change> {
        let old = self.backlog.card(id)?;
        let (mut card, mut work) =
            (Card { spec: checked(edit.applied_to(&old.spec)?)?, ..old.clone() }, self.backlog.work(id)?);
        edit.add.after.iter().try_for_each(|&id| self.backlog.card(id).map(drop))?;
        let (new, was, begun) = (&card.spec, &old.spec, work.branch.is_some());
        let reworded = new.body != was.body
            || edit.plan.is_some()
            || (new.title != was.title && !matches!(old.state, State::Review { .. } | State::Done { .. }));
        let newly_held = new.hold_plan && !was.hold_plan;
        let refused = match old.state {
            _ if newly_held && (begun || old.state.is_under_way()) => Some((
                "is under way or has begun",
                format!("to look at its work before it lands, run prd edit {id} --hold"),
            )),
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
        work.plan_approved &= !newly_held;
        if let Some(Plan { text: plan, footprint }) = edit.plan.clone() {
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
        Ok(Change { work: (edit.plan.is_some() || newly_held).then_some(work), ..Change::new(card, "edited") })
    }
}
