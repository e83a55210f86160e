//! The one request handler, the ways to reach it, and the event loop of `prd run` with its landing queue.

mod clean;
mod client;
mod draft;
mod edit;
mod error;
mod handler;
mod import;
mod intake;
mod landing;
mod report;
mod request;
mod run;
mod socket;
mod stats;
mod view;

pub use clean::{Leftover, clean, leftovers};
pub use client::Client;
pub use draft::{refine_prompt, split};
pub use edit::{Edit, Lists, Plan};
pub use error::{Error, Result};
pub use import::Import;
pub use intake::Intake;
pub use report::Report;
pub use request::{Action, Request, Response, Select};
pub use run::{Handle, Notice, Options, Run, Summary, agent, ready_agent};
pub use stats::{Spend, Stats};
pub use view::{CardView, Forecast, RunView, Span, TaskView};
