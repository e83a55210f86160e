//! One card from plan to reviewed branch: plans, prompts, gates and the ledger.

mod call;
pub mod config;
mod detect;
mod footprint;
mod gates;
mod guard;
mod job;
mod ledger;
pub mod plan;
mod prompt;
mod red;
mod repair;
mod reply;
mod site;
mod stage;
mod testing;
mod watch;
mod workplace;

pub use config::Config;
pub use footprint::planned_footprint;
pub use job::{Ending, Host, Job};
pub use reply::last_object;
pub use site::{Site, log_file, marker};
pub use testing::Tested;
pub use workplace::{current_work, open_worktree, save_worktree};
