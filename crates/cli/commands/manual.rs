//! Shell completions and the man page, both made from the help.

use clap::CommandFactory;
use prd_runner::Result;

use crate::args::Args;
use crate::output;

pub fn completions(shell: clap_complete::Shell) -> Result<u8> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Args::command(), "prd", &mut script);
    output::raw(&script).map(|()| 0)
}

/// One page, with a section for each command.
pub fn manual() -> Result<u8> {
    let mut page = Vec::new();
    let mut prd = Args::command().disable_help_subcommand(true);
    prd.build();
    let top = clap_mangen::Man::new(prd.clone());
    top.render_title(&mut page)?;
    top.render_name_section(&mut page)?;
    top.render_synopsis_section(&mut page)?;
    for command in prd.get_subcommands().filter(|command| !command.is_hide_set()) {
        let man = clap_mangen::Man::new(command.clone());
        let mut section = Vec::new();
        man.render_synopsis_section(&mut section)?;
        man.render_description_section(&mut section)?;
        man.render_options_section(&mut section)?;
        let section = String::from_utf8_lossy(&section)
            .replace(".SH SYNOPSIS", &format!(".SH \"PRD {}\"", command.get_name().to_uppercase()));
        page.extend(section.replace(".SH DESCRIPTION", ".PP").replace(".SH OPTIONS\n", "").bytes());
    }
    output::raw(&page).map(|()| 0)
}

#[test]
fn the_overview_names_every_command_and_fits_one_screen() {
    let help = Args::command().render_help().to_string();
    let words: Vec<&str> = help.split([' ', ',', '\n']).collect();
    for command in Args::command().get_subcommands().filter(|command| !command.is_hide_set()) {
        assert!(words.contains(&command.get_name()), "{}", command.get_name());
    }
    assert!(help.lines().count() <= 24, "{help}");
}

/// `PRD_BLESS=1 cargo test` rewrites the page.
#[test]
fn the_command_reference_is_the_help() {
    let mut prd = Args::command().disable_help_subcommand(true).term_width(100);
    prd.build();
    let mut text = include_str!("manual.md").to_owned();
    for command in prd.get_subcommands_mut().filter(|command| !command.is_hide_set()) {
        let help = command.render_help().to_string();
        let lines =
            help.lines().filter(|line| !line.contains("--json ") && !line.contains("--help ")).map(str::trim_end);
        let help = lines.collect::<Vec<_>>().join("\n");
        text += &format!(
            "\n## prd {}\n\n```text\n{}\n```\n",
            command.get_name(),
            help.replace("\nOptions:\n\n", "\n").trim_end_matches("Options:").trim_end()
        );
    }
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/commands.md");
    if std::env::var_os("PRD_BLESS").is_some() {
        std::fs::write(path, &text).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == text, "docs/commands.md is outdated; run PRD_BLESS=1 cargo test");
}
