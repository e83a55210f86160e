//! Turns a file or a folder into lines for [`crate::Request::Add`].

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use prd_backlog::read_text;
use prd_git::{BlobId, Repo, fingerprint};
use prd_import::{Found, History, Item, Repository, backlogs};
use prd_model::text::some;
use prd_model::{CardId, CommitId, Line, Record, Spec, Status, limits};
use rayon::prelude::*;

use crate::{Intake, Result};

pub struct Import<'a> {
    intake: Intake<'a>,
    /// What was skipped, renamed, held back or left out, and why.
    pub notes: Vec<String>,
}

impl<'a> Import<'a> {
    pub fn new(repo: &'a Repo) -> Self {
        Import { intake: Intake::new(repo), notes: Vec::new() }
    }

    /// Reads another tool's backlog, `prd`'s own lines, or specs or plans.
    pub fn read(&mut self, path: &Path, ready: bool) -> Result<Vec<Line>> {
        let mut lines = if path.is_dir() || prd_import::is_markdown(path) {
            self.documents(path)?
        } else {
            let name = path.display().to_string();
            let text = read_text(path, limits::IMPORT)?;
            match backlogs::from_text(&name, &text)? {
                Some(found) => self.lines(found)?,
                None => self.own(&name, &text)?,
            }
        };
        let is_approved =
            |line: &&mut Line| line.status.unwrap_or(Status::Idea) == Status::Idea && line.doubt.is_none();
        for line in lines.iter_mut().filter(|_| ready).filter(is_approved) {
            line.status = Some(Status::Ready);
        }
        Ok(lines)
    }

    fn documents(&mut self, path: &Path) -> Result<Vec<Line>> {
        let repo = self.intake.repo;
        let commit = repo.head()?;
        let files = commit.as_ref().map(|commit| repo.objects().files(commit)).transpose()?;
        let history = Head { repo, commit, files: files.into_iter().flatten().collect() };
        let repository = Repository { root: &repo.here.canonicalize()?, tree: &self.intake.tree()?, history: &history };
        let read = if path.is_dir() { prd_import::from_folder } else { prd_import::from_markdown };
        let found = read(path, &repository)?;
        self.lines(found)
    }

    fn own(&mut self, name: &str, text: &str) -> Result<Vec<Line>> {
        let mut lines = prd_backlog::read_lines(name, text)?;
        let mut copies = HashMap::<String, usize>::new();
        let derived = [
            "blockers",
            "guesses",
            "shares",
            "reason",
            "hint",
            "need",
            "action",
            "cost",
            "since",
            "tasks",
            "built_on",
            "steps",
            "moving",
            "pull_request",
            "proposed_by",
        ];
        let unknown: BTreeSet<&String> =
            lines.iter().flat_map(|line| line.unknown.keys()).filter(|key| !derived.contains(&key.as_str())).collect();
        self.notes.extend((!unknown.is_empty()).then(|| format!("left out: the keys {}", some(unknown, 10))));
        for line in lines.iter_mut().filter(|line| line.key.is_none()) {
            // A line without a key is known again by its id and its title.
            let key = format!("line:{}", &fingerprint(format!("{:?} {}", line.id, line.spec.title).as_bytes())[..20]);
            let copy = copies.entry(key.clone()).and_modify(|copy| *copy += 1).or_default();
            line.key = Some(format!("{key}:{copy}"));
        }
        self.add_footprints(&mut lines)?;
        Ok(lines)
    }

    fn lines(&mut self, found: Found) -> Result<Vec<Line>> {
        self.notes.extend(found.notes);
        let ids: HashMap<String, CardId> =
            found.items.iter().map(|item| item.key.clone()).zip((1..).map(CardId)).collect();
        let checklists: Vec<_> = found.items.iter().map(|item| item.checklist.clone()).collect();
        let line = |item: Item| Line {
            id: Some(ids[&item.key]),
            spec: Spec { after: item.after.iter().map(|key| ids[key]).collect(), ..item.spec() },
            place: item.place,
            status: Some(item.status),
            key: Some(item.key),
            shares_key: item.shares_key,
            plan: item.plan,
            doubt: item.doubt,
            ..Line::default()
        };
        let mut lines: Vec<Line> = found.items.into_iter().map(line).collect();
        self.add_footprints(&mut lines)?;
        for (line, checklist) in lines.iter_mut().zip(checklists) {
            if let Some(record) = &mut line.record {
                record.work.checklist = checklist;
            }
        }
        Ok(lines)
    }

    /// An export has its footprints already, with what was observed.
    fn add_footprints(&self, lines: &mut [Line]) -> Result<()> {
        let planned: Vec<_> = lines.iter_mut().filter(|line| line.plan.is_some() && line.record.is_none()).collect();
        if planned.is_empty() {
            return Ok(());
        }
        let repo = self.intake.repo;
        let tree = self.intake.tree()?;
        let append_only = prd_worker::load_config(repo)?.append_only;
        planned.into_par_iter().try_for_each(|line| {
            let plan = line.plan.as_deref().unwrap_or_default();
            let mut record = Record::default();
            record.card.footprint = prd_worker::planned_footprint_in(repo, plan, &tree, &append_only)?;
            line.record = Some(record);
            Ok(())
        })
    }
}

/// The commit that is checked out. What cannot be read of it counts as not committed, so that it travels with the card.
struct Head<'a> {
    repo: &'a Repo,
    commit: Option<CommitId>,
    files: HashMap<String, BlobId>,
}

impl History for Head<'_> {
    fn committed_text(&self, path: &str) -> String {
        self.files.get(path).and_then(|blob| self.repo.objects().text_of(*blob).ok()).unwrap_or_default()
    }

    fn is_unmerged(&self, start: &str) -> bool {
        let commits = self.repo.commits();
        let named = commits.resolve(start).ok().flatten().zip(self.commit.as_ref());
        named.is_some_and(|(commit, head)| !commits.contains(head, &commit).unwrap_or(false))
    }
}
