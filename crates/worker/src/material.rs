//! Gathers from the repository what a prompt quotes.

use prd_git::Worktree;
use prd_model::step::{Ask, Question};
use prd_model::text::head;
use prd_model::{Clash, CommitId, Patch, Role};
use prd_sdd::ledger;
use prd_sdd::prompt::Material;

use crate::Site;
use crate::halt::Result;

/// A longer diff is handed over as a file.
const DIFF: usize = 120 << 10;
const SUBJECTS: usize = 12;

/// Writes a file into the card's workspace, which git ignores.
fn write(worktree: &Worktree, path: &str, text: &str) -> prd_git::Result<()> {
    worktree.write(&format!("{}/.gitignore", ledger::FOLDER), "*\n")?;
    worktree.write(path, text)
}

/// Puts the plan and the ledger into a worktree.
pub(crate) fn lay_out(
    worktree: &Worktree,
    card: prd_model::CardId,
    plan: Option<&str>,
    lines: &str,
) -> prd_git::Result<()> {
    let Some(plan) = plan else { return Ok(()) };
    write(worktree, &ledger::plan_path(card), plan)?;
    write(worktree, &ledger::path(card), &if lines.is_empty() { ledger::heading(card) } else { lines.to_owned() })
}

pub(crate) fn read_ledger(worktree: &Worktree, card: prd_model::CardId) -> Option<String> {
    let file = worktree.path().join(ledger::path(card));
    let is_plain = file.canonicalize().is_ok_and(|real| real == file) && file.is_file();
    is_plain.then(|| prd_backlog::read_text(&file, 1 << 20).ok())?
}

pub(crate) fn gather(site: &Site, ask: &Ask, worktree: &Worktree) -> Result<Material> {
    let repo = &site.repo;
    let mut material = Material::default();
    let subjects =
        || repo.refs().find(&ask.target)?.map_or(Ok(Vec::new()), |tip| repo.commits().recent_subjects(&tip, SUBJECTS));
    match &ask.question {
        Question::Write { writing, .. } if ask.role == Role::Implement && !writing.planned_files.is_empty() => {
            // The plan may come from a clone whose commits are not here.
            if let Some(then) = writing.plan_base.as_ref().filter(|then| **then != writing.footing)
                && repo.commits().exists(then)?
            {
                material.diff =
                    head(&repo.objects().diff(then, &writing.footing, &[], &writing.planned_files)?, DIFF / 4)
                        .to_owned();
            }
        }
        Question::Resolve { clash, .. } => add_conflicts(site, ask, clash, &mut material)?,
        Question::Review(reviewing) => {
            material.diff = diff(site, ask, worktree, &reviewing.patches)?;
            if reviewing.whole {
                material.recent_subjects = subjects()?;
            }
        }
        Question::Reword { patch, .. } => {
            material.diff = repo.objects().diff(&patch.from, &patch.to, &["--stat"], &[])?;
            material.recent_subjects = subjects()?;
        }
        Question::Write { .. } | Question::Plan { .. } => {}
    }
    Ok(material)
}

fn diff(site: &Site, ask: &Ask, worktree: &Worktree, patches: &[Patch]) -> Result<String> {
    let diff = |patch: &Patch| site.repo.objects().diff(&patch.from, &patch.to, &["--stat", "--patch", "-U10"], &[]);
    let all = patches.iter().map(diff).collect::<prd_git::Result<Vec<_>>>()?.join("\n");
    if all.len() <= DIFF {
        return Ok(all);
    }
    let path = ledger::workspace_path(ask.brief.card, &format!("review-{}.diff", ask.commit.short()));
    write(worktree, &path, &all)?;
    Ok(format!("It is too long to quote. Read all of it in {path}."))
}

fn add_conflicts(site: &Site, ask: &Ask, clash: &Clash, material: &mut Material) -> Result<()> {
    let ours = Patch { from: clash.base.clone(), to: clash.ours.clone() };
    let merge = site.merger().merge(&ours, &clash.theirs)?;
    let found = prd_git::text_conflicts(
        &site.repo,
        &merge,
        [&clash.ours, &site.merger().side(&ours, &clash.theirs)?],
        &[ask.brief.card],
    )?;
    material.conflicts = found.iter().map(|conflict| format!("{}: {}", conflict.path, conflict.detail)).collect();
    let side = |side: &CommitId| {
        site.repo
            .objects()
            .diff(&clash.base, side, &[], &merge.conflicted_paths())
            .map(|diff| head(&diff, DIFF / 2).to_owned())
    };
    material.sides = [side(&clash.ours)?, side(&clash.theirs)?];
    Ok(())
}
