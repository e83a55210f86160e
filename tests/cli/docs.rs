//! The docs' examples work, and their links lead somewhere.

use std::path::{Path, PathBuf};

use crate::fixture::{Fixture, Ran, has};

fn pages() -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let files = [root.to_owned(), root.join("docs")].into_iter().flat_map(|folder| folder.read_dir().unwrap());
    let pages =
        files.map(|file| file.unwrap().path()).filter(|path| path.extension().is_some_and(|ending| ending == "md"));
    pages.map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}

fn blocks<'a>(text: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    text.split("```").skip(1).step_by(2).filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

/// A page's commands run in one repository, and each line below a command is part of its output.
#[test]
fn console_examples_print_what_they_show() {
    let mut commands = 0;
    for (_, text) in pages() {
        let fx = Fixture::new();
        for example in blocks(&text, "console").flat_map(|block| block.split("$ ").skip(1)) {
            let (command, shown) = example.split_once('\n').unwrap();
            let ran = Ran::of(fx.command("sh").args(["-c", command]));
            assert_eq!(matches!(ran.code, 0 | 3), !shown.starts_with("error"), "{command}: {ran:?}");
            shown.lines().for_each(|line| has(&format!("{}{}", ran.out, ran.err), line));
            commands += 1;
        }
    }
    assert!(commands > 10);
}

#[test]
fn toml_examples_are_valid_configuration() {
    let pages = pages();
    let examples: Vec<_> =
        pages.iter().flat_map(|(_, text)| blocks(text, "toml")).map(prd_model::Config::parse).collect();
    assert!(examples.len() > 2 && examples.iter().all(Result::is_ok), "{examples:?}");
}

#[test]
fn links_lead_to_pages_and_headings() {
    for (page, text) in pages() {
        for link in
            text.split("](").skip(1).filter_map(|rest| rest.split(')').next()).filter(|link| !link.contains("://"))
        {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let text = String::from_utf8_lossy(&std::fs::read(&target).unwrap_or_else(|_| panic!("{page:?}: {link}")))
                .to_lowercase();
            let mut headings = text.lines().filter_map(|line| line.strip_prefix("## "));
            assert!(
                heading.is_empty() || headings.any(|line| line.replace('`', "").replace(' ', "-") == heading),
                "{page:?}: {link}"
            );
        }
    }
}
