//! Replays the latest changes of any clone through the real engine, in simulated time, beside three baselines.
//!
//! Each change is a card whose files are known exactly. It takes 8 + 1.5 x sqrt(lines) minutes, at most 90, and half
//! as much again for each repair. Which changes collide is found with git blame, and the scheduler is not told.

use std::collections::{BTreeSet, HashMap};

use prd_git::Repo;
use prd_model::{CardId, CommitId, Size, Spec};
use prd_sim::BenchCard;

use crate::fixture::Fixture;

const CARDS: usize = 60;
const JOBS: usize = 8;
const MOST_FILES: usize = 40;

#[derive(Default)]
struct Change {
    commit: String,
    files: Vec<String>,
    minutes: f64,
    /// The changes that created its files.
    after: BTreeSet<usize>,
    /// The changes that it met on the same or adjacent lines.
    collides: BTreeSet<usize>,
}

pub fn run(clones: &[&str]) {
    println!(
        "speed-up over one card at a time / repairs, with {JOBS} jobs\n{:14}{:>12}{:>12}{:>12}{:>12}",
        "", "waves", "locks", "blind", "prd"
    );
    let row = |name: &str, results: &[(f64, f64)]| {
        println!(
            "{name:14}{}",
            results
                .iter()
                .map(|(speed, repairs)| format!("{:>12}", format!("{speed:.2}x/{repairs:.1}")))
                .collect::<String>()
        );
    };
    let mut all = Vec::new();
    for clone in clones {
        let fx = Fixture::empty("repo");
        fx.sh(&format!(
            "git clone -q --bare --shared '{}' .",
            std::fs::canonicalize(clone).expect("the clone exists").display()
        ));
        let repo = Repo::discover(&fx.repo).expect("it is a repository");
        let changes = changes(&fx, &repo);
        let serial: f64 = changes.iter().map(|change| change.minutes).sum();
        let results = [
            baseline(&changes, true, true),
            baseline(&changes, false, true),
            baseline(&changes, false, false),
            prd(&repo, &changes),
        ];
        all.push(results.map(|(minutes, repairs)| (serial / minutes, repairs as f64)));
        row(clone.trim_end_matches('/').rsplit('/').next().unwrap_or(clone), &all[all.len() - 1]);
    }
    let mean = |policy: usize| {
        let (speeds, repairs): (Vec<f64>, Vec<f64>) = all.iter().map(|results| results[policy]).unzip();
        (speeds.iter().product::<f64>().powf(1.0 / all.len() as f64), repairs.iter().sum::<f64>() / all.len() as f64)
    };
    row("mean", &[0, 1, 2, 3].map(mean));
}

/// The last changes of the first-parent line, oldest first, leaving out those of bots and the very large.
fn changes(fx: &Fixture, repo: &Repo) -> Vec<Change> {
    let change = |commit: &str| {
        let flags = "-1 --first-parent -m --no-renames --numstat --format='%H %an'";
        // A partial clone may lack a commit's files.
        let entry = fx.sh(&format!("git -c core.quotePath=false log {flags} {commit} || true"));
        let (head, stats) = entry.split_once("\n\n").filter(|(head, _)| !head.contains("[bot]"))?;
        let stats: Vec<Vec<&str>> = stats.lines().map(|line| line.split('\t').collect()).collect();
        let lines: f64 = stats.iter().flat_map(|stat| &stat[..2]).filter_map(|count| count.parse::<f64>().ok()).sum();
        let commit = head.split(' ').next()?.to_owned();
        let files = stats.iter().map(|stat| stat[2].to_owned()).collect();
        (stats.len() <= MOST_FILES).then(|| Change {
            commit,
            files,
            minutes: (8.0 + 1.5 * lines.sqrt()).min(90.0),
            ..Change::default()
        })
    };
    let mut changes: Vec<Change> = fx
        .sh("git rev-list --first-parent --min-parents=1 -1000 HEAD")
        .lines()
        .filter_map(change)
        .take(CARDS)
        .collect();
    changes.reverse();
    let index: HashMap<String, usize> = changes.iter().map(|change| change.commit.clone()).zip(0..).collect();
    let oldest = changes[0].commit.clone();
    let mut created = HashMap::new();
    for card in 0..changes.len() {
        let commit = changes[card].commit.clone();
        let parent = format!("{}^", changes[card].commit);
        for change in repo.objects().changes(&parent, &commit).expect("the history is complete") {
            changes[card].after.extend(created.get(&change.path));
            created.extend(change.is_added().then_some((change.path, card)));
        }
        for (path, ranges) in prd_git::changed_lines(repo, &parent, &commit).expect("the history is complete") {
            let blame = fx
                .command("git")
                .args(["blame", "-ls", "--first-parent", &format!("{oldest}^..{parent}"), "--", &path])
                .output();
            let blame = String::from_utf8_lossy(&blame.expect("git starts").stdout).into_owned();
            let near = |line: u32| {
                ranges.iter().any(|(start, end)| (start.saturating_sub(1)..=end.saturating_add(1)).contains(&line))
            };
            for other in (1..)
                .zip(blame.lines())
                .filter(|(line, _)| near(*line))
                .filter_map(|(_, line)| index.get(line.split(' ').next()?))
            {
                changes[card].collides.insert(*other);
                changes[*other].collides.insert(card);
            }
        }
    }
    changes
}

/// First come, first served. Returns minutes and repairs.
fn baseline(changes: &[Change], waves: bool, locks: bool) -> (f64, usize) {
    let mut now = 0.0;
    let mut repairs = 0;
    let mut landed = Vec::new();
    let mut to_do = (0..changes.len()).collect::<Vec<_>>();
    let mut running = Vec::<(f64, usize, usize)>::new();
    while landed.len() < changes.len() {
        let may_start = !waves || running.is_empty();
        to_do.retain(|&card| {
            let shares = |(_, other, _): &(f64, usize, usize)| {
                changes[*other].files.iter().any(|file| changes[card].files.contains(file))
            };
            let free = may_start && running.len() < JOBS && !(locks && running.iter().any(shares));
            let starts = free && changes[card].after.iter().all(|other| landed.contains(other));
            running.extend(starts.then(|| (now + changes[card].minutes, card, landed.len())));
            !starts
        });
        running.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (ends, card, landed_before) = running.remove(0);
        now = ends;
        match repair(&changes[card], &landed[landed_before..], &mut repairs) {
            Some(minutes) => running.push((now + minutes, card, landed.len())),
            None => landed.push(card),
        }
    }
    (now, repairs)
}

fn repair(change: &Change, landed_meanwhile: &[usize], repairs: &mut usize) -> Option<f64> {
    let collided = landed_meanwhile.iter().any(|other| change.collides.contains(other));
    *repairs += usize::from(collided);
    collided.then_some(change.minutes / 2.0)
}

/// The scheduler knows each card's files, prerequisites and rough size, and the history before the first of them.
fn prd(repo: &Repo, changes: &[Change]) -> (f64, usize) {
    let card = |change: &Change| {
        let sizes = [(16.0, Size::S), (35.0, Size::M)];
        let size = sizes.into_iter().find(|(most, _)| change.minutes < *most).map_or(Size::L, |(_, size)| size);
        let after = change.after.iter().map(|&other| CardId(other as u32)).collect();
        let spec = Spec { files: change.files.clone(), after, size, ..Spec::default() };
        BenchCard { spec, minutes: change.minutes, collides: change.collides.clone() }
    };
    let cards: Vec<BenchCard> = changes.iter().map(card).collect();
    let before = CommitId::new(format!("{}^", changes[0].commit));
    let history = prd_git::learn(repo, &before, None).expect("the history can be read").history;
    prd_sim::replay(&cards, history, JOBS)
}
