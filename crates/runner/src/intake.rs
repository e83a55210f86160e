//! Turns what a person brings, a card or a file or a folder, into lines for [`Request::Add`]. The slow reading
//! happens here, in the client, so that it holds no lock and delays no run.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use prd_backlog::foreign::{self, Foreign, ItemState, read_text};
use prd_backlog::text::some;
use prd_backlog::{CardId, Footprint, Line, Record, Spec, Status, limits};
use prd_git::{Repo, fingerprint};
use prd_sdd::plan;

use crate::{Error, Result};

/// A name that more files than this mention is too common to look for its definition.
const MENTIONS: usize = 40;

pub struct Intake<'a> {
    repo: &'a Repo,
    tracked: OnceCell<Vec<String>>,
    /// What could not be carried over.
    pub left_out: Vec<String>,
}

impl<'a> Intake<'a> {
    pub fn new(repo: &'a Repo) -> Self {
        Intake { repo, tracked: OnceCell::new(), left_out: Vec::new() }
    }

    fn tracked(&self) -> &[String] {
        self.tracked.get_or_init(|| self.repo.tracked())
    }

    /// A path as typed in the folder `dir`, from the repository's root. One that exists only from the root is meant so.
    pub fn path(&self, dir: &Path, typed: &str) -> String {
        let (root, slash) = (&self.repo.here, if typed.ends_with('/') { "/" } else { "" });
        let start = typed.split('/').next().filter(|start| !["", ".", ".."].contains(start));
        let from_root = start.is_some_and(|start| !dir.join(start).exists() && root.join(start).exists());
        let full = if from_root { root.join(typed) } else { dir.join(typed) };
        let real = |folder: &Path| Some(folder.canonicalize().ok()?.join(full.strip_prefix(folder).ok()?));
        let within = |path: &Path| {
            [root, &self.repo.checkout].iter().find_map(|root| path.strip_prefix(root).ok().map(Path::to_owned))
        };
        // Whatever is not inside stays as it was typed, for the handler to refuse by that name.
        let inside = within(&full)
            .or_else(|| within(&full.ancestors().skip(1).find_map(real)?))
            .filter(|_| !typed.starts_with("~/") && !typed.is_empty());
        let relative =
            inside.and_then(|path| prd_backlog::normalize_path(&format!("./{}{slash}", path.display())).ok());
        relative.unwrap_or_else(|| typed.to_owned())
    }

    pub fn plan(&self, text: String) -> (String, Footprint) {
        let footprint = prd_sdd::planned_footprint(self.repo, &text, self.tracked());
        (text, footprint)
    }

    /// A new card, with the footprint of its plan, or else a guess from its text.
    pub fn line(&self, spec: Spec, plan: Option<(String, Footprint)>, ready: bool) -> Line {
        let mut record = Record::default();
        let (plan, footprint) = plan.unzip();
        record.card.footprint = footprint.unwrap_or_default();
        if plan.is_none() && spec.files.is_empty() {
            record.card.footprint.predicted = self.predict(&format!("{}\n{}", spec.title, spec.body));
        }
        Line { spec, plan, status: ready.then_some(Status::Ready), record: Some(record), ..Line::default() }
    }

    /// The files that a text names, and those that define the symbols that it names.
    fn predict(&self, text: &str) -> Vec<String> {
        let has_path =
            text.split_whitespace().any(|word| word.trim_matches(|c: char| !c.is_alphanumeric()).contains(['/', '.']));
        let mut files: BTreeSet<String> =
            has_path.then(|| plan::mentioned(text, self.tracked())).into_iter().flatten().collect();
        let camel = |word: &str| {
            word.as_bytes().windows(2).any(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase())
        };
        let words = text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| word.len() > 3);
        let quoted = |word: &str| text.contains(&format!("`{word}`"));
        let names: Vec<&str> =
            words.take(2000).filter(|word| word.contains('_') || camel(word) || quoted(word)).take(10).collect();
        let naming = if names.is_empty() { Vec::new() } else { self.repo.files_naming(&names) };
        for path in naming.into_iter().filter(|path| prd_symbols::supported(path)).take(MENTIONS) {
            let source = read_text(&self.repo.checkout.join(&path), limits::BODY as u64).unwrap_or_default();
            if prd_symbols::definitions(&path, &source).iter().any(|name| names.contains(&name.as_str())) {
                files.insert(path);
            }
        }
        files.into_iter().take(MENTIONS).collect()
    }

    /// Reads another tool's backlog, `prd`'s own lines, a plan, or a folder of plans.
    pub fn import(&mut self, path: &Path, ready: bool) -> Result<Vec<Line>> {
        let name = path.display().to_string();
        let mut lines = if path.is_dir() {
            match foreign::from_folder(path)? {
                Some(foreign) => self.foreign(foreign),
                None => self.plans(path)?,
            }
        } else if is_markdown(path) {
            vec![self.plan_line(path, read_text(path, limits::PLAN as u64)?)?]
        } else {
            let text = read_text(path, limits::IMPORT as u64)?;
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
        let (mut lines, mut copies) = (prd_backlog::read_lines(name, text)?, HashMap::<String, usize>::new());
        let derived = ["blockers", "guesses", "shares", "reason", "hint", "need", "action", "cost", "since", "tasks"];
        let unknown: BTreeSet<&String> =
            lines.iter().flat_map(|line| line.unknown.keys()).filter(|key| !derived.contains(&key.as_str())).collect();
        self.left_out.extend((!unknown.is_empty()).then(|| format!("the keys {}", some(unknown, 10))));
        for line in lines.iter_mut().filter(|line| line.key.is_none()) {
            // A line without a key is known again by its id and its title.
            let key = format!("line:{}", &fingerprint(format!("{:?} {}", line.id, line.spec.title).as_bytes())[..20]);
            let copy = copies.entry(key.clone()).and_modify(|copy| *copy += 1).or_default();
            line.key = Some(format!("{key}:{copy}"));
            if let Some(text) = &line.plan {
                line.record.get_or_insert_default().card.footprint = self.plan(text.clone()).1;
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
            let (title, body, labels, priority) =
                (item.title, item.body, item.labels, item.priority.unwrap_or(Spec::default().priority));
            let status = match item.state {
                ItemState::Open => Status::Idea,
                ItemState::Done => Status::Done,
                ItemState::Dropped => Status::Dropped,
            };
            let spec = Spec { title, body, labels, after, priority, ..Spec::default() };
            Line {
                place: item.place,
                id: Some(ids[&item.key]),
                spec,
                status: Some(status),
                key: Some(item.key),
                ..Line::default()
            }
        };
        foreign.items.into_iter().map(line).collect()
    }

    fn plans(&mut self, folder: &Path) -> Result<Vec<Line>> {
        let (mut lines, mut skipped) = (Vec::new(), Vec::new());
        for path in markdown_files(folder)? {
            match read_text(&path, limits::PLAN as u64)? {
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
        let title = plan::parse(&text, &[], &self.repo.checkout).title;
        let title = title.unwrap_or_else(|| path.file_stem().unwrap_or_default().to_string_lossy().into_owned());
        let real = path.canonicalize()?;
        let key = format!("plan:{}", real.strip_prefix(&self.repo.here).unwrap_or(&real).display());
        let line = self.line(
            Spec { title: prd_backlog::text::headline(&title, 200), ..Spec::default() },
            Some(self.plan(text)),
            false,
        );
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
