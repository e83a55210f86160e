//! Reads plans, specs and other tools' backlogs into one form. What is unsound is reported, and the rest is kept.

pub mod backlogs;
mod item;
mod ledgers;
mod markdown;
mod plans;
mod progress;
mod report;
mod repository;
mod specs;
mod walk;

use std::path::Path;

use prd_model::text::some;
use prd_model::{Error, Result};

pub use item::{Found, Item};
pub use progress::without_finished;
use report::Report;
pub use repository::{History, Repository};
pub use walk::is_markdown;

/// Reads a plan, or the spec that a Markdown file is part of.
pub fn from_markdown(path: &Path, repository: &Repository) -> Result<Found> {
    let mut report = Report::default();
    let items = match specs::of_file(path)? {
        Some(spec) => specs::read(&[spec], path, repository, &mut report),
        None => vec![plans::Plans::new(repository).read_file(path, &mut report)?],
    };
    report.finish(items)
}

/// Reads a Backlog.md project, or else the specs in and below a folder, or else its plans.
pub fn from_folder(folder: &Path, repository: &Repository) -> Result<Found> {
    let mut report = Report::default();
    let files = walk::markdown_files(folder, &mut report);
    let specs = specs::among(&files, folder, &mut report);
    if let Some(mut found) = backlogs::from_folder(folder)? {
        let names = some(specs.iter().map(|spec| spec.folder.display()), 3);
        let note = format!("left out: the specs {names}; to import them, name their folder");
        found.notes.extend((!specs.is_empty()).then_some(note));
        return Ok(found);
    }
    let items = match specs.is_empty() {
        true => plans::Plans::new(repository).read_all(&files, &mut report),
        false => specs::read(&specs, folder, repository, &mut report),
    };
    let found = report.finish(items)?;
    if found.items.is_empty() {
        return Err(Error::new(format!("{} holds neither plans, specs nor a Backlog.md project", folder.display()))
            .hint("to import one file, name that file"));
    }
    Ok(found)
}
