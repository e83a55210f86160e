//! Carries out one step: a worktree, its set-up, an agent's call or the tests, the commit, and the guards around them.

mod agents;
mod ask;
mod call;
mod config;
pub mod detect;
mod footprint;
mod furnish;
mod gates;
mod halt;
mod hooks;
mod inventory;
mod landing;
mod material;
mod merges;
mod placement;
mod prove;
mod pull_request;
mod python;
mod reads;
mod resolution;
mod site;
mod takeover;
mod testing;
mod watch;

use prd_agent::Cancel;
use prd_model::{CardId, Finished, Observed, Outcome, Step, StepKind};

pub use agents::agent;
pub use config::{load_config, setting_paths, stray_configs};
pub use footprint::planned_footprint;
pub use furnish::fresh_worktree;
pub use halt::Halt;
pub use pull_request::{check_gh, close_pull_request};
pub use python::virtualenv;
pub use site::{Site, log_file, marker, test_log_file};
pub use takeover::{by_hand, current_work, merged_target, move_branch, open_worktree, retire, salvage, save_worktree};
pub use testing::Tester;

/// What a step says of itself while it is under way.
pub enum Sign {
    Action(String),
    Observed(Observed),
    /// How many tasks the ledger of Superpowers calls complete.
    Ledger(usize),
}

/// One step's turn with a site.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub site: &'a Site,
    pub card: Option<CardId>,
    pub cancel: &'a Cancel,
}

pub fn carry_out(site: &Site, step: &Step, cancel: &Cancel, on_sign: &(dyn Fn(Sign) + Sync)) -> Outcome {
    let _span = tracing::debug_span!("step", number = step.id.number, kind = <&str>::from(&step.kind)).entered();
    let job = Job { site, card: step.card, cancel };
    let result = match &step.kind {
        StepKind::Ask(ask) => return ask::ask(job, ask, on_sign),
        StepKind::Test { commit, base } => {
            Tester::new(job).test(site.config.test.as_deref(), commit, base.as_ref()).map(Finished::Tested)
        }
        StepKind::Check(check) => gates::check(job, check).map(Finished::Checked),
        StepKind::Prove { patch, files, is_task } => prove::prove(job, patch, files, *is_task).map(Finished::Checked),
        StepKind::Commit { patch, footing } => hooks::commit(job, patch, footing),
        StepKind::Word { commit, message } => hooks::word(job, commit, message),
        StepKind::Merge { patch, head, footing } => merges::merge(site, patch, head, footing),
        StepKind::Lay(lay) => merges::lay(site, step.card.unwrap_or_default(), lay).map(Finished::Laid),
        StepKind::Collect { branch, head, footing, tip } => {
            merges::collect(site, step.card.unwrap_or_default(), branch, head, footing, tip)
        }
        StepKind::Stack { target, tip, cards } => landing::stack(site, target, tip, cards).map(Finished::Stacked),
        StepKind::Advance { target, patch, cards } => {
            landing::advance(site, target, patch, cards).map(Finished::Advanced)
        }
        StepKind::Publish(publish) => pull_request::publish(site, publish),
        StepKind::Follow(follow) => pull_request::follow(job, follow).map(Finished::Followed),
        StepKind::Close(url) => {
            close_pull_request(&site.repo, &site.config, url).map(|()| Finished::Untouched).map_err(Halt::from)
        }
    };
    result.map_err(|halt| halt.0).into()
}
