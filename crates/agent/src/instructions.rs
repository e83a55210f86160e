//! Reading CLAUDE.md and AGENTS.md on an agent's behalf.
//!
//! Claude Code and Codex load a worktree's instructions only together with its settings, which can start programs.

use std::collections::VecDeque;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::sandbox::real;

/// For each folder. The text travels as one argument, and Linux allows those 128 KiB.
const LIMIT: usize = 48 << 10;

/// The files `names` under `root`, and those under it that they import as `@path`.
pub(crate) fn read(root: &Path, names: &[&str]) -> String {
    let root = real(root);
    let mut waiting: VecDeque<PathBuf> = names.iter().map(|name| root.join(name)).collect();
    let (mut seen, mut all) = (Vec::new(), String::new());
    while let Some(path) = waiting.pop_front()
        && let Some(room) = LIMIT.checked_sub(all.len())
    {
        let Ok(file) = path.canonicalize() else { continue };
        if !file.starts_with(&root) || !file.is_file() || seen.contains(&file) {
            continue;
        }
        let mut bytes = Vec::new();
        let _ = File::open(&file).and_then(|file| file.take(room as u64).read_to_end(&mut bytes));
        let text: String = bytes.utf8_chunks().map(|chunk| chunk.valid()).collect();
        let text = text.replace(|letter: char| letter.is_control() && !matches!(letter, '\n' | '\t'), "");
        let imports = text.split_whitespace().filter_map(|word| word.strip_prefix('@'));
        waiting.extend(imports.map(|name| file.with_file_name(name.trim_end_matches(['.', ',', ')']))));
        all += &format!("Follow these instructions from {}:\n\n{text}\n\n", file.display());
        seen.push(file);
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn follows_imports_once_and_stays_inside() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().join("root");
        std::fs::create_dir(&root).unwrap();
        for (name, text) in [("a.md", "See @b.md, not @../c.md"), ("b.md", "Be\0 brief. @a.md"), ("../c.md", "Private")]
        {
            std::fs::write(root.join(name), text).unwrap();
        }
        let all = read(&root, &["a.md", "missing.md"]);
        assert_eq!(["See", "Be brief", "Private"].map(|text| all.matches(text).count()), [1, 1, 0]);
    }
}
