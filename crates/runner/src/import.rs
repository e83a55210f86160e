//! Turns a file or a folder into lines for [`crate::Request::Add`].

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use prd_backlog::foreign::{self, Foreign};
use prd_backlog::read_text;
use prd_git::{Repo, fingerprint};
use prd_model::text::some;
use prd_model::{CardId, Line, Spec, Status, limits};
use prd_sdd::plan;

use crate::{Error, Intake, Result};

pub struct Import<'a> {
    intake: Intake<'a>,
    /// What could not be carried over.
    pub left_out: Vec<String>,
}

impl<'a> Import<'a> {
    pub fn new(repo: &'a Repo) -> Self {
        Import { intake: Intake::new(repo), left_out: Vec::new() }
    }

    /// Reads another tool's backlog, `prd`'s own lines, a plan, or a folder of plans.
    pub fn read(&mut self, path: &Path, ready: bool) -> Result<Vec<Line>> {
        let name = path.display().to_string();
        let mut lines = if path.is_dir() {
            match foreign::from_folder(path)? {
                Some(foreign) => self.foreign(foreign),
                None => self.plans(path)?,
            }
        } else if is_markdown(path) {
            vec![self.plan_line(path, read_text(path, limits::PLAN)?)?]
        } else {
            let text = read_text(path, limits::IMPORT)?;
            match foreign::from_text(&name, &text)? {
                Some(foreign) => self.foreign(foreign),
                None => self.own(&name, &text)?,
            }
        };
        for line in lines.iter_mut().filter(|line| ready && line.status.unwrap_or(Status::Idea) == Status::Idea) {
            line.status = Some(Status::Ready);
        }
        Ok(lines)
    }

    fn own(&mut self, name: &str, text: &str) -> Result<Vec<Line>> {
        let mut lines = prd_backlog::read_lines(name, text)?;
        let mut copies = HashMap::<String, usize>::new();
        let derived = [
            "blockers", "guesses", "shares", "reason", "hint", "need", "action", "cost", "since", "tasks", "built_on",
            "steps", "moving",
        ];
        let unknown: BTreeSet<&String> =
            lines.iter().flat_map(|line| line.unknown.keys()).filter(|key| !derived.contains(&key.as_str())).collect();
        self.left_out.extend((!unknown.is_empty()).then(|| format!("the keys {}", some(unknown, 10))));
        for line in lines.iter_mut().filter(|line| line.key.is_none()) {
            // A line without a key is known again by its id and its title.
            let key = format!("line:{}", &fingerprint(format!("{:?} {}", line.id, line.spec.title).as_bytes())[..20]);
            let copy = copies.entry(key.clone()).and_modify(|copy| *copy += 1).or_default();
            line.key = Some(format!("{key}:{copy}"));
            // An export has the footprint already, with what was observed.
            if let Some(text) = line.plan.as_ref().filter(|_| line.record.is_none()) {
                line.record.get_or_insert_default().card.footprint = self.intake.plan(text.clone())?.footprint;
            }
        }
        Ok(lines)
    }

    fn foreign(&mut self, foreign: Foreign) -> Vec<Line> {
        self.left_out.extend(foreign.left_out);
        let ids: HashMap<String, CardId> =
            foreign.items.iter().map(|item| item.key.clone()).zip((1..).map(CardId)).collect();
        let line = |item: foreign::Item| {
            let after = item.after.iter().map(|key| ids[key]).collect();
            let title = item.title;
            let body = item.body;
            let labels = item.labels;
            let priority = item.priority.unwrap_or(Spec::default().priority);
            let spec = Spec { title, body, labels, after, priority, ..Spec::default() };
            Line {
                place: item.place,
                id: Some(ids[&item.key]),
                spec,
                status: Some(item.status),
                key: Some(item.key),
                ..Line::default()
            }
        };
        foreign.items.into_iter().map(line).collect()
    }

    fn plans(&mut self, folder: &Path) -> Result<Vec<Line>> {
        let mut lines = Vec::new();
        let mut skipped = Vec::new();
        for path in markdown_files(folder)? {
            match read_text(&path, limits::PLAN)? {
                text if plan::is_plan(&text) => lines.push(self.plan_line(&path, text)?),
                _ => skipped.push(path.display().to_string()),
            }
        }
        if lines.is_empty() {
            return Err(Error::new(format!("{} holds neither plans nor a Backlog.md project", folder.display()))
                .hint("to import one file, name that file"));
        }
        self.left_out
            .extend((!skipped.is_empty()).then(|| format!("{}, in which there is no plan", some(skipped, 10))));
        Ok(lines)
    }

    fn plan_line(&self, path: &Path, text: String) -> Result<Line> {
        let title = plan::parse(&text, &[], &self.intake.repo.checkout).title;
        let title = title.unwrap_or_else(|| path.file_stem().unwrap_or_default().to_string_lossy().into_owned());
        let real = path.canonicalize()?;
        let key = format!("plan:{}", real.strip_prefix(&self.intake.repo.here).unwrap_or(&real).display());
        let line = self.intake.line(
            Spec { title: prd_model::text::headline(&title, 200), ..Spec::default() },
            Some(self.intake.plan(text)?),
            false,
        )?;
        Ok(Line { place: path.display().to_string(), key: Some(key), ..line })
    }
}

fn is_markdown(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("md"))
}

fn markdown_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in std::fs::read_dir(folder)? {
        let entry = entry?;
        let hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        match entry.path() {
            _ if hidden => {}
            path if entry.file_type()?.is_dir() => files.extend(markdown_files(&path)?),
            path => files.extend(Some(path).filter(|path| is_markdown(path))),
        }
    }
    files.sort();
    Ok(files)
}
