//! The automatic export. Each event appends its card to `backup.jsonl`, where a card's last line counts.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::Path;

use prd_model::{CardId, Change, Record};

use crate::{Backlog, Error, format1, now, revision_file};

const FILE: &str = "backup.jsonl";

pub(crate) fn append(backlog: &Backlog, dir: &Path, ids: &[CardId]) -> Result<(), Error> {
    if ids.is_empty() {
        return Ok(());
    }
    let mut file = File::options().append(true).create(true).open(dir.join(FILE))?;
    let before = file.metadata()?.len();
    let lines = lines(backlog, ids.iter().copied())?;
    file.write_all(&lines)?;
    // Outdated lines go each time the size passes a power of two, which keeps the cost per change constant.
    let after = before + lines.len() as u64;
    if before > 1 << 20 && after.ilog2() > before.ilog2() {
        let fresh = dir.join("backup.new");
        let mut file = File::create(&fresh)?;
        file.write_all(&self::lines(backlog, backlog.cards()?.iter().map(|card| card.id))?)?;
        file.sync_data()?;
        fs::rename(fresh, dir.join(FILE))?;
    }
    Ok(())
}

/// Each line starts with its line feed, so one that a crash cut short cannot spoil the next.
fn lines(backlog: &Backlog, ids: impl Iterator<Item = CardId>) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    for id in ids {
        bytes.push(b'\n');
        serde_json::to_writer(&mut bytes, &backlog.record(id)?)?;
    }
    Ok(bytes)
}

/// Moves a damaged store aside and builds a new one from the automatic export. Returns how many cards it holds.
pub fn restore(dir: &Path) -> Result<usize, Error> {
    let mut latest = BTreeMap::new();
    for line in BufReader::new(File::open(dir.join(FILE))?).split(b'\n') {
        if let Ok(Record { card, work, events }) = read(&line?) {
            latest.insert(card.id, Change { card, work: Some(work), events });
        }
    }
    // The new store is built apart, so that being interrupted here leaves the damage visible.
    let fresh = dir.join(format!("restored-{}", now()));
    let aside = dir.join(format!("damaged-{}", now()));
    fs::create_dir(&fresh)?;
    let count = latest.len();
    Backlog::open(&fresh)?.apply(&latest.into_values().collect::<Vec<_>>(), &[])?;
    if dir.join("store").exists() {
        fs::rename(dir.join("store"), aside)?;
    }
    fs::rename(fresh.join("store"), dir.join("store"))?;
    fs::rename(revision_file(&fresh), revision_file(dir))?;
    fs::remove_dir_all(fresh)?;
    Ok(count)
}

fn read(line: &[u8]) -> serde_json::Result<Record> {
    let mut record = serde_json::from_slice(line)?;
    format1::upgrade(&mut record)?;
    serde_json::from_value(record)
}
