//! Which cards a person must see before they land.

use prd_analyzer::Pattern;
use prd_backlog::text::some;
use prd_backlog::{Card, Work};
use prd_sdd::Site;
use prd_sdd::config::{FILE, Land};

/// Files that decide what `prd`, git's hooks or an agent's hooks will run on the user's machine.
const GUARDED: [&str; 11] = [
    FILE,
    ".worktreeinclude",
    ".githooks",
    ".husky",
    ".pre-commit-config.yaml",
    "lefthook.yml",
    ".lefthook.yml",
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".codex",
    ".mcp.json",
];

pub(super) fn reason(site: &Site, card: &Card, work: &Work) -> Result<Option<String>, prd_git::Error> {
    let (repo, config) = (&site.repo, &site.config);
    let (base, head) = (work.base.as_deref().unwrap_or_default(), work.reviewed.as_deref().unwrap_or_default());
    let hooks = repo.hooks_dir()?;
    let agent = config.agent.command.iter().map(|word| word.trim_start_matches("./"));
    let own = hooks.strip_prefix(&repo.checkout).ok().and_then(|path| path.to_str()).into_iter().chain(agent);
    // On a file system that ignores case, `PRD.toml` is the same file.
    let guarded: Vec<Pattern> =
        GUARDED.into_iter().chain(own).map(|path| Pattern::literal(&path.to_lowercase())).collect();
    let mut changed = repo.changed_paths(base, head)?;
    changed.retain(|path| guarded.iter().any(|guard| guard.covers(&path.to_lowercase())));
    if let Some(cleared) = &work.cleared {
        let since = repo.changed_paths(cleared, head)?;
        changed.retain(|path| since.contains(path));
    }
    let asked = match config.land {
        _ if work.cleared.is_some() => None,
        _ if card.spec.hold => Some("it was added with --hold"),
        Land::Review => Some("land = \"review\" holds every card"),
        Land::Auto if config.test.is_none() => Some("there is no test command to vouch for it"),
        _ => None,
    };
    let changed = (!changed.is_empty()).then(|| format!("it changes {}", some(changed, 5)));
    let reasons: Vec<String> = work.holds.iter().cloned().chain(changed).chain(asked.map(str::to_owned)).collect();
    Ok((!reasons.is_empty()).then(|| reasons.join("; ")))
}
