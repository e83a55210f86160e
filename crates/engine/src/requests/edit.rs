//! Edits cards. All input, from whichever face or file, passes the checks here.

use prd_model::text::count;
use prd_model::{Card, CardId, Change, Error, Landing, Pattern, Phase, Result, Role, Spec, State, Work, limits};
use prd_sdd::Method;

use super::{change, outline_of};
use crate::world::World;
use crate::{Edit, Facts, Plan};

pub(super) fn checked(spec: Spec) -> Result<Spec> {
    let spec = spec.checked()?;
    spec.files.iter().try_for_each(|file| Pattern::parse(file).map(drop))?;
    Ok(spec)
}

pub(super) fn set_plan(world: &World, card: &mut Card, work: &mut Work, plan: String, facts: &Facts) -> Result<()> {
    limits::check_plan(&plan)?;
    if work.plan_base.is_none() {
        work.plan_base = facts.head.clone();
        // A plan that the user brings needs no approval, unless the card itself asks for that.
        work.plan_approved = !card.spec.hold_plan;
    }
    // The outline that came with the plan has its paths placed in the repository, but nothing vouches for its order.
    let given = std::mem::take(&mut card.footprint.tasks);
    if card.state.is_open() {
        let own = outline_of(&plan, world.config());
        let is_sound = given.len() == own.len()
            && given
                .iter()
                .enumerate()
                .all(|(place, task)| task.after.iter().all(|other| (1..=place).contains(&other.0)));
        card.footprint.tasks = if is_sound { given } else { own };
    }
    work.plan = Some(plan);
    card.has_plan = true;
    Ok(())
}

pub(super) fn edit(world: &World, id: CardId, edit: &Edit, facts: &Facts) -> Result<Change> {
    let old = world.cards.find(id)?;
    let mut card = Card { spec: checked(edit.applied_to(&old.spec)?)?, ..old.clone() };
    let mut work = world.cards.work(id).clone();
    edit.add.after.iter().try_for_each(|&id| world.cards.find(id).map(drop))?;
    let begun = work.begun().is_some();
    let retitled = card.spec.title != old.spec.title;
    let reworded = card.spec.body != old.spec.body
        || edit.plan.is_some()
        || (retitled && !matches!(old.state, State::Review { .. } | State::Done { .. }));
    let newly_held = card.spec.hold_plan && !old.spec.hold_plan;
    let refused = match old.state {
        _ if newly_held && (begun || old.state.is_under_way()) => Some((
            "is under way or has begun",
            format!("to look at its work before it lands, run prd edit {id} --hold"),
        )),
        _ if work.build().is_some() && card.spec.lite != old.spec.lite => {
            Some(("has begun, so it stays lite or planned", "add a new card".into()))
        }
        State::Landing(Landing::Committing { .. }) if card.spec.hold && !old.spec.hold => {
            Some(("is landing this moment", format!("to undo it, run prd revert {id}")))
        }
        _ if !reworded && card.spec.after == old.spec.after => None,
        State::Done { .. } => Some(("has landed", "add a new card for further work".into())),
        State::Review { .. } => Some(("is built", format!("to have it changed, run prd answer {id} \"...\""))),
        State::Planning { .. } | State::Running {} | State::Landing(_) => {
            Some(("is under way", format!("run prd stop {id}, edit it, and then run prd retry {id}")))
        }
        _ => None,
    };
    if let Some((why, hint)) = refused {
        return Err(Error::new(format!("card {id} {why}, and what it asks for cannot change now")).hint(hint));
    }
    work.plan_approved &= !newly_held;
    if let Some(Plan { text, footprint }) = edit.plan.clone() {
        card.footprint.planned = footprint.planned;
        card.footprint.planned_lines = footprint.planned_lines;
        card.footprint.tasks = footprint.tasks;
        set_plan(world, &mut card, &mut work, text.clone(), facts)?;
        let pieces =
            work.begun().into_iter().flat_map(|build| &build.pieces).filter(|piece| piece.phase != Phase::UNWRITTEN);
        let taken = pieces.filter_map(|piece| piece.unit.task()).max().map_or(0, |number| number.0);
        let tasks = outline_of(&text, world.config());
        if tasks.len() < taken {
            return Err(Error::new(format!(
                "card {id} has begun {}, and this plan has only {}",
                count(taken, "task"),
                tasks.len()
            )));
        } else if card.footprint.tasks.is_empty() {
            card.footprint.tasks = tasks;
        }
        Method::apply(&card, &mut work, &world.setting.practice, |method| method.replanned());
    } else if reworded && work.build().is_some() {
        card.notes
            .push("The requirement has changed since this work began. Make the work meet it as it stands now.".into());
        Method::apply(&card, &mut work, &world.setting.practice, |method| method.renew());
    } else if reworded && work.calls.iter().any(|call| call.role == Role::Plan) {
        // The planner revises its plan for the new text.
        card.has_plan = false;
    } else if retitled {
        Method::apply(&card, &mut work, &world.setting.practice, |method| method.retitled());
    }
    Ok(change(world, card, Some(work), "edited"))
}
