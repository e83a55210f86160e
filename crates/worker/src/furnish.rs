//! Makes a recycled worktree what a fresh clone would be: the commit's tree, the included files, what set-up makes of
//! those, and caches that track their own inputs.

use std::fs;
use std::path::Path;
use std::sync::PoisonError;

use prd_git::{Worktree, fingerprint, normalised};
use prd_model::CommitId;

use crate::halt::Result;
use crate::inventory::{Inventory, Strays, is_manifest, stamp};
use crate::{Ground, Site, StepContext};

pub(crate) struct Furnished {
    /// The output of a set-up that failed.
    pub failure: Option<String>,
    /// It holds something from before this commit: a cache, or what set-up made earlier.
    pub is_warm: bool,
}

/// Checks out `commit`, and runs set-up if its result could differ from what is there.
pub(crate) fn furnish(context: StepContext, worktree: &mut Worktree, commit: &CommitId) -> Result<Furnished> {
    let site = context.site;
    worktree.switch(None, commit)?;
    let included = included(site)?;
    let install = site.python.install_command(worktree.path()).filter(|_| !site.config.is_setup_stated);
    let command = [site.config.setup.clone(), install].into_iter().flatten().reduce(|a, b| format!("{a} && {b}"));
    let versions = version_files(site, commit)?;
    let sources: Vec<_> = included
        .iter()
        .chain(&versions)
        .map(|path| (path, site.repo.checkout.join(path).symlink_metadata().ok().map(|file| stamp(&file))))
        .collect();
    let key = fingerprint(format!("{command:?} {sources:?} {:?}", site.python.stamp()).as_bytes());
    let mut inventory = Inventory::load(worktree);
    let strays = Strays { worktree, caches: Some(&site.config.caches) };
    if inventory.key == key && !inputs_changed(site, &inventory, command.as_deref(), commit)? {
        let swept = strays.sweep(&inventory)?;
        // An included file that the tests have written to, such as a database, is no reason to install everything again.
        if swept.spoiled.iter().all(|path| included.contains(path)) {
            for path in &swept.spoiled {
                copy_included(site, worktree, path, &included)?;
                inventory.renew(worktree.path(), path)?;
            }
            if !swept.spoiled.is_empty() {
                inventory.store(worktree)?;
            }
            return Ok(Furnished { failure: None, is_warm: swept.has_caches || command.is_some() });
        }
    }
    inventory.clear();
    inventory.store(worktree)?;
    let is_warm = strays.sweep(&inventory)?.has_caches;
    included.iter().chain(&versions).try_for_each(|path| copy_included(site, worktree, path, &included))?;
    site.python.copy_into(worktree.path())?;
    let failure = command
        .as_ref()
        .map(|command| set_up(context, worktree, &mut inventory, command, commit))
        .transpose()?
        .flatten();
    if command.is_some() {
        // Set-up may have rewritten a lock file, and the verdict must be on the commit alone.
        worktree.switch(None, commit)?;
    }
    if failure.is_none() {
        strays.take_stock(&mut inventory)?;
        inventory.key = key;
        inventory.commit = Some(commit.clone());
        inventory.store(worktree)?;
    }
    worktree.note_furnished(included, command.is_some())?;
    Ok(Furnished { failure, is_warm })
}

/// Removes the caches too, and all that set-up made.
pub(crate) fn strip(worktree: &Worktree) -> Result<()> {
    let empty = Inventory::default();
    empty.store(worktree)?;
    Strays { worktree, caches: None }.sweep(&empty).map(drop)
}

/// Removes what another card has left, and keeps the caches and what set-up made.
pub(crate) fn clear(site: &Site, worktree: &Worktree) -> Result<()> {
    Strays { worktree, caches: Some(&site.config.caches) }.sweep(&Inventory::load(worktree)).map(drop)
}

/// A worktree with this commit in it, for an agent that only reads.
pub fn fresh_worktree(site: &Site, commit: &CommitId) -> Result<Worktree> {
    let worktree = site.take(prd_git::Owner::Nobody, None)?;
    worktree.switch(None, commit)?;
    clear(site, &worktree).map(|()| worktree)
}

/// The ignored files of the checkout that each worktree gets a copy of.
pub fn included(site: &Site) -> Result<Vec<String>> {
    if let Ground::Replica { included } = &site.ground {
        return Ok(included.lock().unwrap_or_else(PoisonError::into_inner).clone());
    }
    let mut paths = site.repo.included()?;
    paths.retain(|path| !site.python.owns(path));
    Ok(paths)
}

/// The generated version files that the commit's Python packages lack. Unlike an included file, a card may commit one.
fn version_files(site: &Site, commit: &CommitId) -> Result<Vec<String>> {
    let objects = site.repo.objects();
    let mut lacking = Vec::new();
    for path in site.repo.ignored_among(&site.python.version_files())? {
        let package = Path::new(&path).with_file_name("__init__.py").display().to_string();
        if objects.has_file(commit, &package)? && !objects.has_file(commit, &path)? {
            lacking.push(path);
        }
    }
    Ok(lacking)
}

fn set_up(
    context: StepContext,
    worktree: &Worktree,
    inventory: &mut Inventory,
    command: &str,
    commit: &CommitId,
) -> Result<Option<String>> {
    let site = context.site;
    let tracked = site.repo.objects().paths(commit)?;

    let ran =
        inventory.reads.watch(worktree.path(), &tracked, || site.shell_quietly(command, command, worktree, context))?;
    Ok((!ran.passed()).then(|| format!("The set-up command `{command}` failed\n{}", ran.tail)))
}

/// The inputs are what set-up was seen to read, and what it may have looked for in vain: manifests, patches, the files
/// that the command names, and those that the user does.
fn inputs_changed(site: &Site, inventory: &Inventory, command: Option<&str>, commit: &CommitId) -> Result<bool> {
    let Some(command) = command else { return Ok(false) };
    let Some(before) = inventory.commit.as_ref() else { return Ok(true) };
    if !site.repo.commits().exists(before)? {
        return Ok(true);
    }
    let objects = site.repo.objects();
    let is_old_folder = |folder: &str| objects.tree_of(&format!("{before}:{folder}")).is_ok();
    let words: Vec<&str> = command
        .split(|c: char| c.is_whitespace() || "\"'=;&|<>()".contains(c))
        .map(|word| word.trim_start_matches("./"))
        .collect();
    Ok(objects.changes(before, commit)?.iter().any(|change| {
        let path = change.path.as_str();
        let is_patch = path.split('/').any(|part| part == "patches");
        let is_listed = site.config.setup_inputs.iter().any(|input| input.covers(path));
        let is_read = inventory.reads.covers(path, change.is_added() || change.is_deleted(), is_old_folder);
        is_manifest(path) || is_patch || is_listed || words.contains(&path) || is_read
    }))
}

/// A link stays a link. One that leads into the user's checkout leads into the worktree instead.
pub(crate) fn copy_included(site: &Site, worktree: &Worktree, path: &str, included: &[String]) -> Result<()> {
    let checkout = &site.repo.checkout;
    let source = checkout.join(path);
    let copy = worktree.make_way(path)?;
    let Ok(target) = source.read_link() else { return Ok(fs::copy(source, copy).map(drop)?) };
    let place = normalised(&source.with_file_name("").join(&target));
    let target = match place.strip_prefix(checkout) {
        // An included link to a file that is not itself in the worktree, such as `.env` to `.env.local`, would dangle.
        Ok(inner)
            if place.is_file()
                && !included.iter().any(|path| inner == Path::new(path))
                && !worktree.path().join(inner).exists() =>
        {
            return Ok(fs::copy(source, copy).map(drop)?);
        }
        Ok(_) if target.is_relative() => target,
        Ok(inner) => worktree.path().join(inner),
        Err(_) if place.is_file() => return Ok(fs::copy(source, copy).map(drop)?),
        Err(_) => place,
    };
    Ok(std::os::unix::fs::symlink(target, copy)?)
}
