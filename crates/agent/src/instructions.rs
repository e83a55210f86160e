//! Reading CLAUDE.md, AGENTS.md and rules on an agent's behalf.
//!
//! Claude Code and Codex load a worktree's instructions only together with its settings, which can start programs.

use std::collections::VecDeque;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use prd_process::real;

use crate::{Place, deny_rules};

/// For each folder. The text travels as one argument, and Linux allows those 128 KiB.
const LIMIT: usize = 40 << 10;
/// How many files past the limit are named, for the agent to read by itself.
const MOST_NAMED: usize = 40;

/// The worktree's instructions: the files `top`, then those that the git pathspecs `nested` match.
pub(crate) fn of_project(place: &Place, top: &[&str], nested: &[&str]) -> String {
    let listed = place.git(&[&["ls-files", "-z", "--cached", "--others", "--exclude-standard", "--"], nested].concat());
    let files = top.iter().copied().chain(listed.split_terminator('\0')).map(|name| place.dir.join(name));
    let hidden = deny_rules::paths(&deny_rules::all(place), "Read", place);
    read(&place.dir, files.collect(), &hidden)
}

/// The user's own `CLAUDE.md` and rules, either of which may be a link into their dotfiles.
pub(crate) fn of_claude_user(place: &Place) -> String {
    let folder = deny_rules::claude_folder(place);
    let file = real(&folder.join("CLAUDE.md"));
    let own = file.parent().map(|root| read(root, [file.clone()].into(), &[])).unwrap_or_default();
    let rules = folder.join("rules");
    own + &read(&rules, markdown_under(&rules).into(), &[])
}

fn markdown_under(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            files.extend(markdown_under(&entry.path()));
        } else if entry.path().extension().is_some_and(|extension| extension == "md") {
            files.push(entry.path());
        }
    }
    files.sort();
    files
}

/// The `waiting` files and those that they import as `@path`, as far as they are under `root` and not under `hidden`.
fn read(root: &Path, mut waiting: VecDeque<PathBuf>, hidden: &[PathBuf]) -> String {
    let root = real(root);
    let mut seen = Vec::new();
    let mut named = 0;
    let mut all = String::new();
    while let Some(path) = waiting.pop_front()
        && named < MOST_NAMED
    {
        let Ok(file) = path.canonicalize() else { continue };
        let is_hidden = hidden.iter().any(|hidden| file.starts_with(real(hidden)));
        if !file.starts_with(&root) || !file.is_file() || is_hidden || seen.contains(&file) {
            continue;
        }
        let scope = scope(&file, &root);
        if let Some(room) = LIMIT.checked_sub(all.len()) {
            let text = start_of(&file, room);
            let imports = text.split_whitespace().filter_map(|word| word.strip_prefix('@'));
            waiting.extend(imports.map(|name| file.with_file_name(name.trim_end_matches(['.', ',', ')']))));
            all += &format!("Follow these instructions from {}{scope}:\n\n{text}\n\n", file.display());
        } else {
            all += &format!("Read and follow {}{scope}.\n", file.display());
            named += 1;
        }
        seen.push(file);
    }
    all
}

fn scope(file: &Path, root: &Path) -> &'static str {
    let is_nested = file.parent().is_some_and(|folder| folder != root && !folder.ends_with(".claude"));
    match is_nested && (file.ends_with("CLAUDE.md") || file.ends_with("AGENTS.md")) {
        true => " when you work in its folder",
        false => "",
    }
}

/// At most `limit` bytes of a file, as text that can be an argument.
fn start_of(file: &Path, limit: usize) -> String {
    let mut bytes = Vec::new();
    // Instructions that cannot be read are left out, as the agent itself would leave them.
    let _ = File::open(file).and_then(|file| file.take(limit as u64).read_to_end(&mut bytes));
    let text: String = bytes.utf8_chunks().map(|chunk| chunk.valid()).collect();
    text.replace(|letter: char| letter.is_control() && !matches!(letter, '\n' | '\t'), "")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn follows_imports_once_and_stays_inside() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().join("root");
        std::fs::create_dir(&root).unwrap();
        for (name, text) in [
            ("a.md", "See @b.md, not @../c.md or @denied.md"),
            ("b.md", "Be\0 brief. @a.md"),
            ("../c.md", "Private"),
            ("denied.md", "Private"),
        ] {
            std::fs::write(root.join(name), text).unwrap();
        }
        let all = read(&root, [root.join("a.md"), root.join("missing.md")].into(), &[root.join("denied.md")]);
        assert_eq!(["See", "Be brief", "Private"].map(|text| all.matches(text).count()), [1, 1, 0]);
    }
}
