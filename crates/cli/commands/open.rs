//! `prd open`.

use prd_model::CardId;
use prd_runner::{Client, Result};
use prd_tui::page::Page;

use crate::output::{self, Output};

pub fn open(client: &Client, id: CardId, only_path: bool, out: Output) -> Result<u8> {
    let path = client.open(id)?;
    if only_path || out.json {
        return out.result(&path, |path| Page::of(&path.display().to_string()));
    }
    output::note(&format!("card {id} is in {}; when you are done, exit and run prd retry {id}", path.display()));
    let mut shell = std::process::Command::new(std::env::var_os("SHELL").unwrap_or("sh".into()));
    prd_git::REDIRECTS.iter().for_each(|name| _ = shell.env_remove(name));
    shell.current_dir(path).status()?;
    Ok(0)
}
