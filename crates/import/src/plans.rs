//! Plans in the format of Superpowers or near it. Each is one card, without the tasks that are finished.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use prd_backlog::read_text;
use prd_model::text::{headline, some};
use prd_model::{Result, Status, limits};
use prd_sdd::plan::{self, Plan, Task};

use crate::progress::{is_ticked, names, remainder};
use crate::{Item, Report, Repository, ledgers};

pub struct Plans<'a> {
    repository: &'a Repository<'a>,
    /// Read when the first plan is.
    ledgers: Option<HashMap<String, String>>,
}

impl<'a> Plans<'a> {
    pub fn new(repository: &'a Repository<'a>) -> Self {
        Plans { repository, ledgers: None }
    }

    pub fn read_file(&mut self, path: &Path, report: &mut Report) -> Result<Item> {
        self.item(path, read_text(path, limits::PLAN)?, report)
    }

    /// Reads those of the files that are plans.
    pub fn read_all(&mut self, files: &[PathBuf], report: &mut Report) -> Vec<Item> {
        let mut items = Vec::new();
        let mut others = Vec::new();
        for path in files {
            let Some(text) = report.or_skip(read_text(path, limits::PLAN)) else { continue };
            if plan::is_plan(&text) {
                let item = self.item(path, text, report);
                items.extend(report.or_skip(item));
            } else {
                others.push(path.display());
            }
        }
        if !others.is_empty() {
            report.remark(format!("left out: {}, in which there is no plan", some(others, 10)));
        }
        items
    }

    fn item(&mut self, path: &Path, text: String, report: &mut Report) -> Result<Item> {
        let plan = plan::parse(&text, &[], self.repository.root);
        let name = self.repository.name(path);
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let mut item = Item {
            key: format!("plan:{name}"),
            place: path.display().to_string(),
            title: headline(plan.title.as_deref().unwrap_or(&stem), 200),
            ..Item::default()
        };
        let ledgers = self.ledgers.get_or_insert_with(|| ledgers::read(self.repository, report));
        let ledger = ledgers.get(&name).map_or("", String::as_str);
        let finished = finished(&plan, ledger, self.repository, &item.place, report);
        if !finished.contains(&false) {
            report.remark(format!("not built again: {}: all its tasks are finished", item.place));
            item.status = Status::Done;
            item.plan = Some(text);
        } else if finished.contains(&true) {
            report.remark(format!("not built again: {}: {}", item.place, names(&plan, &finished)));
            item.plan = Some(remainder(&plan, &finished, &ledgers::rulings(ledger)));
        } else {
            item.plan = Some(text);
        }
        if let Some(spec) = plan.spec.filter(|_| item.status == Status::Idea) {
            self.add_spec(&mut item, path, &spec, report);
        }
        item.checked()
    }

    /// Agents read a committed spec where the plan says that it is. Any other has to travel with the card.
    fn add_spec(&self, item: &mut Item, plan: &Path, spec: &str, report: &mut Report) {
        let places = [self.repository.root.join(spec), plan.with_file_name(spec)];
        let file = places.iter().find(|file| self.repository.inside(file).is_some());
        match file.map(|file| (file, read_text(file, limits::BODY / 2))) {
            Some((file, Ok(text))) if self.repository.in_reach(file, &text).is_none() => {
                item.body = "Build what the plan's tasks cover of the spec below, which outranks the plan.".to_owned();
                item.append(&format!("The spec, {spec}"), text.trim());
            }
            Some((_, Ok(_))) => {}
            Some((_, Err(error))) => report.remark(format!("left out: the spec of {}, since {error}", item.place)),
            None => {
                report.remark(format!("left out: the spec of {}, since {spec} is not in the repository", item.place))
            }
        }
    }
}

/// For each task, whether it is ticked or the ledger calls it complete.
fn finished(plan: &Plan, ledger: &str, repository: &Repository, place: &str, report: &mut Report) -> Vec<bool> {
    let complete = ledgers::complete(ledger);
    let mut uses: HashMap<&str, usize> = HashMap::new();
    plan.tasks.iter().for_each(|task| *uses.entry(&task.label).or_default() += 1);
    let is_finished = |task: &Task| {
        let label = task.label.to_lowercase();
        // Where each phase numbers its tasks from 1, a ledger's line could mean any of them.
        let said = complete.get(label.trim_start_matches('t')).filter(|_| uses[task.label.as_str()] == 1);
        if let Some(Some(commit)) = said
            && repository.history.is_unmerged(commit)
        {
            report.remark(format!(
                "to be built again: {place}: task {} is complete in {commit}, which is not on this branch",
                task.label
            ));
            return false;
        }
        said.is_some() || is_ticked(task)
    };
    plan.tasks.iter().map(is_finished).collect()
}
