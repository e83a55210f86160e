//! The scripted agent and the tests of the generated project. Both know only what their worktree holds.
//!
//! A task writes `src/NAME.unit` with the version of its interface, and `src/NAME.uses` with those that it was built on.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};

use super::backlog::{Backlog, Card, PAST_CHANGES, SHORT_REVIEW_MINUTES, TEST_MINUTES, Task, path, repair_minutes};

pub const SECONDS_A_MINUTE: f64 = 0.5;

fn spend(minutes: f64) {
    std::thread::sleep(Duration::from_secs_f64(minutes * SECONDS_A_MINUTE));
}

fn part(name: &str, kind: &str) -> PathBuf {
    format!("src/{name}.{kind}").into()
}

fn read(file: impl AsRef<Path>) -> String {
    fs::read_to_string(file).unwrap_or_default()
}

fn write(file: impl AsRef<Path>, text: &str) {
    fs::write(file, text).expect("the worktree can be written");
}

fn names_in(folder: &str, kind: &str) -> BTreeSet<String> {
    let files = fs::read_dir(folder).into_iter().flatten().flatten();
    files.filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(kind)?.to_owned())).collect()
}

/// The line of a `.uses` file that fits this unit as it is now.
fn use_of(name: &str) -> String {
    format!("{name} {}", read(part(name, "unit")))
}

pub fn as_tests() {
    spend(TEST_MINUTES);
    let fits = |line: &str| line.split_once(' ').is_some_and(|(name, _)| use_of(name) == line);
    let passes = |name: &String| part(name, "unit").exists() && read(part(name, "uses")).lines().all(fits);
    std::process::exit(i32::from(!names_in("tests", ".test").iter().all(passes)));
}

pub fn as_agent() {
    let variable = |name: &str| std::env::var(name).unwrap_or_default();
    std::io::copy(&mut std::io::stdin(), &mut std::io::sink()).expect("the prompt can be read");
    let root = PathBuf::from(variable("ROOT"));
    let backlog: Backlog = serde_json::from_str(&read(root.join("backlog.json"))).expect("the benchmark wrote it");
    let number: usize = variable("PRD_CARD").parse().expect("prd names the card");
    let card = &backlog.cards[number - 1];
    let task = variable("PRD_TASK").parse().ok().map(|task: usize| &card.tasks[task - 1]);
    let agent = Agent { backlog: &backlog, card, whole: format!("c{number}"), root };
    let role = variable("PRD_ROLE");
    let done = json!({"status": "done"});
    let (minutes, reply) = match (role.as_str(), task) {
        ("plan", _) => (card.planning_minutes(), json!({"status": "done", "plan": agent.plan()})),
        ("review", _) => agent.review(task),
        ("implement", Some(task)) => (agent.implement(task), done),
        ("resolve", _) => (agent.resolve(), done),
        _ => (agent.fix(task), done),
    };
    spend(minutes);
    let calls = fs::File::options().append(true).open(agent.root.join("calls"));
    calls
        .and_then(|mut calls| calls.write_all(format!("{role} {minutes}\n").as_bytes()))
        .expect("the fixture has this file");
    println!("{reply}");
}

struct Agent<'a> {
    backlog: &'a Backlog,
    card: &'a Card,
    /// The name under which the card as a whole is flawed and reviewed.
    whole: String,
    root: PathBuf,
}

impl Agent<'_> {
    fn plan(&self) -> String {
        let mut plan = String::from("# Feature\n");
        for (number, task) in (1..).zip(&self.card.tasks) {
            let after: Vec<String> = task.after.iter().map(|other| format!("Task {}", other + 1)).collect();
            let after = if after.is_empty() { "none".into() } else { after.join(", ") };
            plan += &format!(
                "\n### Task {number}: Part\n\n**Depends on:** {after}\n\n**Files:**\n- Create: `src/{}.unit`\n",
                task.name
            );
            plan.extend(task.listed.iter().map(|file| format!("- Modify: `{}`\n", path(*file))));
        }
        plan
    }

    /// A task uses those that it depends on, or else the last of each card that its own depends on.
    fn uses(&self, task: &Task) -> String {
        let mut used: Vec<&Task> = task.after.iter().map(|other| &self.card.tasks[*other]).collect();
        if used.is_empty() {
            used.extend(self.card.after.iter().filter_map(|other| self.backlog.cards[*other].tasks.last()));
        }
        assert!(used.iter().all(|other| part(&other.name, "unit").exists()), "{} lacks what it depends on", task.name);
        used.iter().map(|other| use_of(&other.name) + "\n").collect()
    }

    fn rewrite(&self, file: usize) {
        write(path(file), &self.backlog.text(file, PAST_CHANGES, &names_in("src", ".unit")));
    }

    fn implement(&self, task: &Task) -> f64 {
        fs::create_dir_all("tests").expect("the worktree can be written");
        write(format!("tests/{}.test", task.name), &task.name);
        write(part(&task.name, "unit"), &format!("{}-1", task.name));
        write(part(&task.name, "uses"), &self.uses(task));
        if task.is_flawed {
            write(part(&task.name, "flaw"), &task.name);
        }
        if self.card.fails_final_review && self.is_last(task) {
            write(part(&self.whole, "flaw"), &self.whole);
        }
        task.files.iter().for_each(|file| self.rewrite(*file));
        task.minutes
    }

    fn is_last(&self, task: &Task) -> bool {
        self.card.tasks.last().is_some_and(|last| last.name == task.name)
    }

    fn reviewed_mark(&self, name: &str) -> PathBuf {
        self.root.join(format!("reviewed-{name}"))
    }

    fn review(&self, task: Option<&Task>) -> (f64, Value) {
        let is_whole = self.card.tasks.iter().all(|task| part(&task.name, "unit").exists());
        let name = task.map(|task| &task.name).or(is_whole.then_some(&self.whole));
        let is_first = name.is_some_and(|name| fs::create_dir(self.reviewed_mark(name)).is_ok());
        let minutes = match task {
            Some(task) if is_first => task.minutes / 2.0,
            Some(task) => task.minutes / 4.0,
            None if is_first => self.card.final_review_minutes(),
            None => SHORT_REVIEW_MINUTES,
        };
        let verdict = if name.is_some_and(|name| part(name, "flaw").exists()) {
            json!({"spec": "pass", "quality": "fail", "findings": [{"severity": "important", "text": "It has a flaw."}]})
        } else {
            json!({"spec": "pass", "quality": "pass"})
        };
        (minutes, verdict)
    }

    /// Mends the flaw that a review has found, and fits the card's units to those that they use.
    fn fix(&self, own: Option<&Task>) -> f64 {
        let name = own.map_or(&self.whole, |task| &task.name);
        let has_mended = self.reviewed_mark(name).exists() && fs::remove_file(part(name, "flaw")).is_ok();
        if has_mended && own.is_some_and(|task| task.fix_breaks) {
            write(part(name, "unit"), &format!("{name}-2"));
        }
        let mut minutes = 0.0;
        for task in self.card.tasks.iter().filter(|task| part(&task.name, "unit").exists()) {
            let uses = self.uses(task);
            let held_flaw = has_mended && (task.name == *name || (own.is_none() && self.is_last(task)));
            if held_flaw || uses != read(part(&task.name, "uses")) {
                write(part(&task.name, "uses"), &uses);
                minutes += task.minutes / 2.0;
            }
        }
        minutes.max(SHORT_REVIEW_MINUTES)
    }

    fn resolve(&self) -> f64 {
        let has_conflict = |file: &Path| read(file).contains("<<<<<<<");
        let files: Vec<usize> =
            (0..self.backlog.lines.len()).filter(|file| has_conflict(path(*file).as_ref())).collect();
        files.iter().for_each(|file| self.rewrite(*file));
        let tasks: Vec<&Task> = self.card.tasks.iter().filter(|task| has_conflict(&part(&task.name, "uses"))).collect();
        tasks.iter().for_each(|task| write(part(&task.name, "uses"), &self.uses(task)));
        repair_minutes(files.len() + tasks.len())
    }
}
