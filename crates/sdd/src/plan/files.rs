//! Finds the Files blocks among the blocks of a section.

use super::entry::{self, Entry};
use super::outline::{Block, CODE, Kind};
use super::{path, words};

/// The entries that say what a section will write.
pub fn listed(blocks: &[Block]) -> Vec<Entry> {
    let mut entries = Vec::new();
    let mut labelled = false;
    let mut at = 0;
    while let Some(block) = blocks.get(at) {
        at += 1;
        let Some(label) = block.label().filter(|_| !block.is_step()) else { continue };
        if words::names_files(&label) && !label.contains(|c: char| c.is_ascii_digit()) {
            let body = &blocks[at..at + extent(block, &blocks[at..])];
            at += body.len();
            if !words::only_reads(&label) {
                labelled = true;
                entries.extend(block.text.split_once([':', '：']).and_then(|(_, rest)| entry::read(rest)));
                entries.extend(read_list(body));
            }
        }
    }
    if labelled { entries } else { unlabelled(blocks) }
}

/// The folder in a sentence such as "All paths are relative to `app/`".
pub fn stated_base(preamble: &[Block]) -> Option<String> {
    preamble.iter().find_map(|block| {
        let mut parts = block.text.split(CODE);
        let folder = parts.next().filter(|before| words::introduces_base(before)).and(parts.next())?;
        let folder = path::spell(&format!("{folder}/")).pop()?;
        (!folder.starts_with('/') && !folder.contains('*')).then_some(folder)
    })
}

/// How many of the blocks after a label belong to it.
fn extent(label: &Block, after: &[Block]) -> usize {
    let belongs = |block: &Block| match (label.kind, block.kind) {
        (_, Kind::Item { checkbox: true, .. }) => false,
        (Kind::Heading(level), Kind::Heading(other)) => {
            other > level && !block.text.contains(|c: char| c.is_ascii_digit())
        }
        (Kind::Heading(_), Kind::Line) => !block.text.contains(|c: char| c.is_ascii_digit()) || opens_entry(block),
        (Kind::Heading(_), _) => true,
        (Kind::Item { depth, .. }, Kind::Item { depth: other, .. }) => other > depth,
        (Kind::Line, Kind::Item { .. } | Kind::Row) => true,
        (Kind::Line, Kind::Line) => opens_entry(block),
        _ => false,
    };
    after.iter().take_while(|block| belongs(block)).count()
}

/// Whether a line outside any list reads as an entry, or as a heading for some: `Modify: a.rs`, `Create:`.
fn opens_entry(block: &Block) -> bool {
    let is_verb = |label: String| label.split(' ').count() == 1 && (words::writes(&label) || label == "test");
    block.label().is_some_and(is_verb) || entry::is_bare(&block.text)
}

fn read_list(body: &[Block]) -> Vec<Entry> {
    let mut entries = Vec::new();
    let mut group_reads = false;
    // The depth of an item whose children are remarks on it, or files that are only read.
    let mut closed: Option<usize> = None;
    let mut folder: Option<(usize, String)> = None;
    for block in body {
        let reads = block.label().is_some_and(|label| words::only_reads(&label));
        match block.kind {
            Kind::Item { depth, .. } if closed.is_none_or(|parent| depth <= parent) => {
                let mut entry = entry::read(&block.text).filter(|_| !group_reads);
                folder = folder.filter(|(parent, _)| depth > *parent);
                if let (Some(entry), Some((_, folder))) = (&mut entry, &folder) {
                    entry.iter_mut().filter(|path| !path.contains('/')).for_each(|path| path.insert_str(0, folder));
                }
                let last = entry.as_ref().and_then(|entry| entry.last());
                if let Some(path) = last.filter(|path| path.ends_with('/')) {
                    folder = Some((depth, path.clone()));
                }
                closed = (reads || last.is_some_and(|path| !path.ends_with('/'))).then_some(depth);
                entries.extend(entry);
            }
            Kind::Row if !group_reads => entries.extend(entry::read_row(&block.text)),
            Kind::Line | Kind::Heading(_) => {
                group_reads = reads;
                closed = None;
                folder = None;
                entries.extend(entry::read(&block.text).filter(|_| opens_entry(block)));
            }
            _ => {}
        }
    }
    entries
}

/// A Files block with no label, or one in an unknown language: the section's first list, if it is mostly
/// `verb: path`.
fn unlabelled(blocks: &[Block]) -> Vec<Entry> {
    let is_item = |block: &Block| matches!(block.kind, Kind::Item { checkbox: false, .. });
    let Some(start) = blocks.iter().position(|block| matches!(block.kind, Kind::Item { .. })) else {
        return Vec::new();
    };
    let list = &blocks[start..start + blocks[start..].iter().take_while(|block| is_item(block)).count()];
    let above = blocks[..start].last().filter(|block| block.kind == Kind::Line).and_then(Block::label);
    let is_entry = |block: &&Block| {
        let has_verb = |verb: String| words::writes(&verb) || (above.is_some() && !verb.contains(' '));
        block.label().is_some_and(has_verb)
            && block.text.split_once([':', '：']).is_some_and(|(_, rest)| entry::is_bare(rest))
    };
    let top = list.iter().filter(|block| matches!(block.kind, Kind::Item { depth: 0, .. }));
    let fits = top.clone().filter(is_entry).count() * 2 > top.count();
    if fits && !above.is_some_and(|label| words::only_reads(&label)) { read_list(list) } else { Vec::new() }
}
