//! Which cards a person must see before they land.

use prd_analyzer::Pattern;
use prd_backlog::text::some;
use prd_backlog::{Card, Work};
use prd_sdd::Site;
use prd_sdd::config::FILE;

/// Where the usual managers of git hooks keep what the hooks run.
const HOOK_MANAGERS: [&str; 4] = [".husky", ".pre-commit-config.yaml", "lefthook.yml", ".lefthook.yml"];
/// Where a sandboxed agent could plant a hook for the user's next chat, which has no sandbox.
const AGENT_SETTINGS: [&str; 4] = [".claude/settings.json", ".claude/settings.local.json", ".codex", ".mcp.json"];

/// The paths that decide what `prd` and the hooks in use here run on the user's machine.
fn guarded(site: &Site) -> Vec<Pattern> {
    let (repo, hooks) = (&site.repo, site.repo.hooks_dir());
    let mut paths = vec![FILE];
    paths.extend(hooks.strip_prefix(&repo.checkout).ok().and_then(|path| path.to_str()));
    paths.extend(
        site.config.agent.command.iter().chain(&site.config.launcher).map(|word| word.trim_start_matches("./")),
    );
    paths.extend(repo.has_commit_hooks().then_some(HOOK_MANAGERS).into_iter().flatten());
    paths.extend(site.confined.then_some(AGENT_SETTINGS).into_iter().flatten());
    // On a file system that ignores case, `PRD.toml` is the same file.
    paths.into_iter().map(|path| Pattern::literal(&path.to_lowercase())).collect()
}

pub(super) fn reason(site: &Site, card: &Card, work: &Work) -> Result<Option<String>, prd_git::Error> {
    let (repo, config) = (&site.repo, &site.config);
    let (base, head) = (work.base.as_deref().unwrap_or_default(), work.reviewed.as_deref().unwrap_or_default());
    let guarded = guarded(site);
    let mut changed = repo.changed_paths(base, head)?;
    let emptied = (changed.is_empty() && !work.holds.is_empty()).then(|| "none of its changes is left".to_owned());
    changed.retain(|path| guarded.iter().any(|guard| guard.covers(&path.to_lowercase())));
    if let Some(cleared) = &work.cleared {
        let since = repo.changed_paths(cleared, head)?;
        changed.retain(|path| since.contains(path));
    }
    let asked = card
        .spec
        .hold
        .then_some("it was added with --hold")
        .or(config.holds_every_card())
        .filter(|_| work.cleared.is_none());
    let changed = (!changed.is_empty()).then(|| format!("it changes {}", some(changed, 5)));
    let reasons: Vec<String> =
        work.holds.iter().cloned().chain(emptied).chain(changed).chain(asked.map(str::to_owned)).collect();
    Ok((!reasons.is_empty()).then(|| reasons.join("; ")))
}
