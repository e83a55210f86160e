//! What confined code may do with the repository, and what it sees of the user's git settings.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::Access;
use super::paths::Paths;
use super::policy::Policy;
use super::settings::is_credential;
use crate::Place;
use crate::secrets::signs::without_logins;

/// The sections of the user's settings that bear on commits, diffs and the files in a worktree.
const SECTIONS: &[&str] =
    &["user", "author", "committer", "core", "init", "diff", "merge", "filter", "safe", "lfs", "hook", "i18n"];
/// Settings that name a file which git then reads.
const FILES: &[&str] = &["core.excludesfile", "core.attributesfile"];

pub(super) fn allow(policy: &mut Policy, place: &Place, commits: bool, scratch: &Path) -> io::Result<()> {
    let git_dir = &place.sandbox.git_dir;
    let paths = &mut policy.paths;
    paths.set(git_dir, Access::Read);
    // It holds other cards' logs, and the way to the run's socket.
    paths.hide(&git_dir.join("prd"));
    // Whoever can write `.git` can point git at a configuration that runs commands.
    paths.protect(&place.dir.join(".git"));
    let alternates = fs::read_to_string(git_dir.join("objects/info/alternates")).unwrap_or_default();
    alternates.lines().for_each(|folder| paths.allow_read(&git_dir.join("objects").join(folder)));
    if let Some(own) = own_git_dir(place).filter(|_| commits) {
        for name in ["objects", "refs", "logs", "reftable", "lfs"] {
            paths.set(&git_dir.join(name), Access::Write);
        }
        paths.set(&own, Access::Write);
        // An empty one means nothing to git, and can be protected.
        let _ = fs::File::create_new(own.join("config.worktree"));
        ["commondir", "gitdir", "config.worktree"].iter().for_each(|name| paths.protect(&own.join(name)));
        // Were it writable, its `alternates` could make any folder readable for the next command.
        let _ = fs::create_dir(git_dir.join("objects/info"));
        paths.protect(&git_dir.join("objects/info"));
        allow_hooks(paths, place);
    }
    copy_repository_settings(policy, git_dir, scratch)?;
    copy_user_settings(policy, place, scratch)
}

/// The hooks are the checkout's. Git would pass over one that it cannot see, without a word.
fn allow_hooks(paths: &mut Paths, place: &Place) {
    let checkout = &place.sandbox.checkout;
    let folder =
        checkout.join(place.git(&["-C", &checkout.to_string_lossy(), "rev-parse", "--git-path", "hooks"]).trim_end());
    // Husky's call scripts in the folder above.
    let whole = folder.parent().filter(|_| folder.ends_with("_")).unwrap_or(&folder);
    if !checkout.starts_with(whole) {
        paths.allow_read(whole);
        // A hook is often a link to a script in the checkout.
        folder.read_dir().into_iter().flatten().flatten().for_each(|hook| paths.allow_read(&hook.path()));
    }
}

/// Where git keeps the index and HEAD of a linked worktree.
fn own_git_dir(place: &Place) -> Option<PathBuf> {
    let link = fs::read_to_string(place.dir.join(".git")).ok()?;
    Some(place.sandbox.git_dir.join("worktrees").join(Path::new(link.trim_end()).file_name()?))
}

/// A remote's address can hold a token, and so can a header that CI left there.
fn copy_repository_settings(policy: &mut Policy, git_dir: &Path, scratch: &Path) -> io::Result<()> {
    let Ok(text) = fs::read_to_string(git_dir.join("config")) else { return Ok(()) };
    let harmless = |line: &&str| !line.split_once('=').is_some_and(|(name, _)| is_credential(name.trim()));
    let clean = without_logins(&text.split_inclusive('\n').filter(harmless).collect::<String>());
    if clean != text {
        let copy = scratch.join("git-repository");
        fs::write(&copy, clean)?;
        policy.paths.set(&git_dir.join("config"), Access::Replaced(copy));
    }
    Ok(())
}

/// Git itself is asked, so that an identity which comes from an included file is not lost.
fn copy_user_settings(policy: &mut Policy, place: &Place, scratch: &Path) -> io::Result<()> {
    let home = place.path("HOME").unwrap_or_default();
    let config = place.folder("XDG_CONFIG_HOME", ".config").unwrap_or_default();
    ["git/ignore", "git/attributes"].iter().for_each(|name| policy.paths.allow_read(&config.join(name)));
    let mut text = String::new();
    for entry in place.git(&["config", "--global", "--includes", "--list", "-z"]).split_terminator('\0') {
        let (key, value) = entry.split_once('\n').unwrap_or((entry, "true"));
        if FILES.contains(&key) {
            policy.paths.allow_read(&home.join(value.trim_start_matches("~/")));
        }
        text.extend(section(key, value));
    }
    let copy = scratch.join("git-user");
    fs::write(&copy, without_logins(&text))?;
    policy.paths.allow_read(&copy);
    policy.set("GIT_CONFIG_GLOBAL", &copy);
    Ok(())
}

/// One setting as a section of a file, if confined code may have it.
fn section(key: &str, value: &str) -> Option<String> {
    let quoted = |text: &str| format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"));
    let (heading, name) = key.rsplit_once('.')?;
    let (kind, subsection) = heading.split_once('.').unwrap_or((heading, ""));
    let heading = if subsection.is_empty() { kind.to_owned() } else { format!("{kind} {}", quoted(subsection)) };
    (SECTIONS.contains(&kind) && !is_credential(name)).then(|| format!("[{heading}]\n{name} = {}\n", quoted(value)))
}
