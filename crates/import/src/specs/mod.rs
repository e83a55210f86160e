//! The specs of spec-kit, OpenSpec and Kiro. Each is one card, whose plan is the open work of its task list.

mod documents;
mod find;
mod groups;
mod keys;
mod order;
mod questions;
mod references;
mod render;
mod steps;
mod title;
mod waves;

use std::collections::HashMap;
use std::path::Path;

use prd_model::text::{count, some};
use prd_model::{Error, Pattern, Result, Status};
use prd_sdd::{boxes, plan};
use rayon::prelude::*;

use crate::{Item, Report, Repository};
use documents::{Document, Documents};
pub use find::{SpecFolder, among, of_file};
use groups::TaskList;
use render::Renderer;
pub use steps::is_numbered;
use steps::{Standing, Step};

/// Each task may wait for every earlier one, so their number is bounded. Real specs have a few dozen at most.
const MOST_GROUPS: usize = 500;

/// `named` is the path that the user gave.
pub fn read(specs: &[SpecFolder], named: &Path, repository: &Repository, report: &mut Report) -> Vec<Item> {
    let named = named.canonicalize().unwrap_or_else(|_| named.to_owned());
    let mut keys = keys::Keys::default();
    let keyed: Vec<_> = specs.iter().map(|spec| (spec, keys.of(spec, repository))).collect();
    let read_one = |(spec, key): (&SpecFolder, String)| {
        let mut report = Report::default();
        let allowed = [repository.root, &named, &spec.real];
        let item = Reader { spec, repository, report: &mut report }.item(key, &allowed);
        (item, report)
    };
    let mut items: Vec<Item> = Vec::new();
    let mut places = HashMap::new();
    for (item, part) in keyed.into_par_iter().map(read_one).collect::<Vec<_>>() {
        report.extend(part);
        let Some(mut item) = report.or_skip(item) else { continue };
        // A spec was copied to the archive, and not moved.
        let place = *places.entry(item.key.clone()).or_insert(items.len());
        let Some(earlier) = items.get_mut(place) else {
            items.push(item);
            continue;
        };
        if item.status == Status::Done {
            std::mem::swap(earlier, &mut item);
        }
        report.skip(&item.place, &format!("it is the same spec as {}", earlier.place));
    }
    items
}

struct Reader<'a> {
    spec: &'a SpecFolder,
    repository: &'a Repository<'a>,
    report: &'a mut Report,
}

impl Reader<'_> {
    fn item(&mut self, key: String, allowed: &[&Path]) -> Result<Item> {
        let Reader { spec, repository, .. } = *self;
        let documents = Documents::read(spec, allowed, self.report)?;
        let mut item = Item {
            key,
            place: spec.folder.display().to_string(),
            title: title::title(spec, &documents),
            tags: documents.capabilities(),
            ..Item::default()
        };
        if spec.is_archived() {
            item.status = Status::Done;
            let has_open_boxes = |tasks: &Document| boxes::read(&tasks.text).iter().any(|checkbox| !checkbox.is_ticked);
            if documents.tasks.as_ref().is_some_and(has_open_boxes) {
                self.report.leave_out("the open boxes of archived specs, which are done");
            }
        } else if let Some(tasks) = &documents.tasks {
            self.add_tasks(&mut item, tasks)?;
        }
        documents.write_body(&mut item, spec, repository);
        if item.status == Status::Idea {
            item.files = plan::named_files(&documents.impact(), repository.tree, &|path| self.is_own(path));
            item.files.retain(|file| Pattern::parse(file).is_ok());
            let questions: Vec<String> = documents.all().flat_map(questions::open_in).collect();
            if let Some(first) = questions.first() {
                let reason = format!("its spec has {}; see {first}", count(questions.len(), "open question"));
                self.report.hold(&mut item, &reason);
            }
        }
        item.checked()
    }

    fn add_tasks(&mut self, item: &mut Item, tasks: &Document) -> Result<()> {
        let place = tasks.path.display().to_string();
        let text = plan::normalise(&tasks.text);
        let list = TaskList::read(&text, self.spec.format);
        if list.steps.is_empty() {
            let is_plan = plan::parse(&text, &[], self.repository.root).tasks.len() > 1;
            let outcome = if is_plan { "its headings are the tasks" } else { "a planner will plan the card" };
            self.report.remark(format!("no boxes: {place}: {outcome}, and nothing will be ticked"));
            item.plan = is_plan.then(|| text.clone());
            return Ok(());
        }
        let with = |standing| list.steps.iter().filter(move |step| step.standing == standing);
        if with(Standing::Aside).next().is_some() {
            let name = |step: &Step| match step.id {
                Some(id) => format!("box {id}"),
                None => format!("the box on line {}", step.lines.start + 1),
            };
            let names = some(with(Standing::Aside).map(name), 10);
            self.report.remark(format!("not to be built, as optional, struck out or no task: {place}: {names}"));
        }
        let open = list.groups.iter().filter(|group| list.is_open(group)).count();
        if open > MOST_GROUPS {
            return Err(Error::new(format!("it has {open} open groups, and the limit is {MOST_GROUPS}")).at(&place));
        }
        if open == 0 {
            // With nothing ticked, nothing says that the requirement is met. A planner will read it.
            item.status = if with(Standing::Ticked).next().is_some() { Status::Done } else { Status::Idea };
            return Ok(());
        }
        item.checklist = self.repository.inside(&tasks.path);
        if item.checklist.is_none() {
            self.report.remark(format!("not to be ticked: {place}: it is outside the repository"));
        } else if self.repository.in_reach(&tasks.path, &tasks.text).is_none() {
            self.report.remark(format!(
                "not committed: {place}: commit it, as UTF-8, for its boxes to be ticked when its card lands"
            ));
        }
        let renderer = Renderer {
            list: &list,
            title: &item.title,
            source: &self.repository.name(&tasks.path),
            tree: self.repository.tree,
            is_own: &|path| self.is_own(path),
        };
        item.plan = Some(renderer.plan(&order::turns(&list)));
        Ok(())
    }

    fn is_own(&self, path: &str) -> bool {
        let SpecFolder { real, files, .. } = self.spec;
        let path = path.trim_start_matches('/');
        if real == self.repository.root {
            return path == find::TASKS;
        }
        let is_beside = files.contains_key(path) || real.join(path).exists();
        let is_main = [find::TASKS, "plan.md", "spec.md", "design.md"].contains(&path);
        self.repository.root.join(path).starts_with(real)
            || is_main
            || (is_beside && !self.repository.root.join(path).exists())
    }
}
