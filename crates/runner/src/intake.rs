//! Turns what a person says of a card into a [`Request::Add`]. The slow reading happens here, in the
//! client, so that it holds no lock and delays no run.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::path::Path;

use prd_backlog::read_text;
use prd_git::Repo;
use prd_model::{Line, Record, Spec, Status, limits};
use prd_sdd::plan;

use crate::{Client, Plan, Request, Response, Result};

/// A name that more files than this mention is too common to look for its definition.
const MENTIONS: usize = 40;

pub struct Intake<'a> {
    pub(crate) repo: &'a Repo,
    tracked: OnceCell<Vec<String>>,
}

impl<'a> Intake<'a> {
    pub fn new(repo: &'a Repo) -> Self {
        Intake { repo, tracked: OnceCell::new() }
    }

    fn tracked(&self) -> Result<&[String]> {
        if let Some(tracked) = self.tracked.get() {
            return Ok(tracked);
        }
        let tracked = self.repo.tracked()?;
        Ok(self.tracked.get_or_init(|| tracked))
    }

    pub(crate) fn tree(&self) -> Result<plan::Tree<'_>> {
        Ok(plan::Tree::new(self.tracked()?, &self.repo.checkout))
    }

    /// A path as typed in the folder `dir`, from the repository's root. One that exists only from the root is meant so.
    pub fn path(&self, dir: &Path, typed: &str) -> String {
        let root = &self.repo.here;
        let slash = if typed.ends_with('/') { "/" } else { "" };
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
        let relative = inside.and_then(|path| prd_model::normalize_path(&format!("./{}{slash}", path.display())).ok());
        relative.unwrap_or_else(|| typed.to_owned())
    }

    pub fn plan(&self, text: String) -> Result<Plan> {
        let append_only = prd_worker::load_config(self.repo)?.append_only;
        let footprint = prd_worker::planned_footprint(self.repo, &text, self.tracked()?, &append_only)?;
        Ok(Plan { text, footprint })
    }

    /// Adds one card. A plan that is partly finished goes on where it stopped.
    pub fn add(&self, client: &Client, spec: Spec, mut plan: Option<Plan>, ready: bool) -> Result<Response> {
        let mut note = None;
        if let Some((rest, finished)) = plan.as_ref().and_then(|plan| prd_import::without_finished(&plan.text)) {
            plan = Some(self.plan(rest)?);
            note = Some(format!("not built again: {finished}"));
        }
        let lines = vec![self.line(spec, plan, ready)?];
        let mut response = client.request(Request::Add { lines, dry_run: false })?;
        response.notes.extend(note);
        Ok(response)
    }

    /// A new card, with the footprint of its plan, or else a guess from its text.
    fn line(&self, spec: Spec, plan: Option<Plan>, ready: bool) -> Result<Line> {
        let mut record = Record::default();
        let (plan, footprint) = plan.map(|plan| (plan.text, plan.footprint)).unzip();
        record.card.footprint = footprint.unwrap_or_default();
        if plan.is_none() && spec.files.is_empty() {
            record.card.footprint.guessed = self.guess(&format!("{}\n{}", spec.title, spec.body))?;
        }
        Ok(Line { spec, plan, status: ready.then_some(Status::Ready), record: Some(record), ..Line::default() })
    }

    /// The files that a text names, and those that define the symbols that it names.
    fn guess(&self, text: &str) -> Result<Vec<String>> {
        let has_path =
            text.split_whitespace().any(|word| word.trim_matches(|c: char| !c.is_alphanumeric()).contains(['/', '.']));
        let mut files = BTreeSet::new();
        if has_path {
            files.extend(plan::mentioned(text, self.tracked()?));
        }
        let camel = |word: &str| {
            word.as_bytes().windows(2).any(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase())
        };
        let words = text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| word.len() > 3);
        let is_code = |word: &str| text.contains(&format!("`{word}`")) || text.contains(&format!("{word}("));
        let names: Vec<&str> =
            words.take(2000).filter(|word| word.contains('_') || camel(word) || is_code(word)).take(10).collect();
        let naming = if names.is_empty() { Vec::new() } else { self.repo.files_naming(&names)? };
        for path in naming.into_iter().filter(|path| prd_symbols::supported(path)).take(MENTIONS) {
            let source = read_text(&self.repo.checkout.join(&path), limits::BODY).unwrap_or_default();
            if prd_symbols::definitions(&path, &source).iter().any(|name| names.contains(&name.as_str())) {
                files.insert(path);
            }
        }
        Ok(files.into_iter().take(MENTIONS).collect())
    }
}
