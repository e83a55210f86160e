//! A project's test and set-up commands, where its files make them obvious.

use std::path::Path;

use prd_git::Repo;

use crate::config::LIMIT;

pub(crate) fn test(root: &Path) -> Option<&'static str> {
    let has = |name: &str| root.join(name).exists();
    let text = |name: &str| prd_backlog::read_text(&root.join(name), LIMIT).unwrap_or_default();
    let package: serde_json::Value = serde_json::from_str(&text("package.json")).unwrap_or_default();
    let node = package["scripts"]["test"].as_str().is_some_and(|script| !script.contains("no test specified"));
    let pytest = has("pytest.ini") || has("conftest.py") || text("pyproject.toml").contains("pytest");
    let found = [
        (has("Cargo.toml"), "cargo test"),
        (has("go.mod"), "go test ./..."),
        (node && has("pnpm-lock.yaml"), "pnpm test"),
        (node && has("yarn.lock"), "yarn test"),
        (node, "npm test"),
        (pytest && has("uv.lock"), "uv run pytest"),
        (pytest, "python3 -m pytest"),
        (text("Makefile").lines().any(|line| line.starts_with("test:")), "make test"),
    ];
    found.into_iter().find(|(applies, _)| *applies).map(|(_, command)| command)
}

pub(crate) fn setup(repo: &Repo) -> Option<&'static str> {
    // Installed packages in the checkout show that the project needs them, and that its tool is at hand.
    if !repo.checkout.join("node_modules").exists() {
        return None;
    }
    let found = [
        ("pnpm-lock.yaml", "pnpm install --frozen-lockfile"),
        ("yarn.lock", "yarn install --frozen-lockfile"),
        ("bun.lock", "bun install --frozen-lockfile"),
        ("package-lock.json", "npm ci"),
        ("package.json", "npm install --no-package-lock"),
    ];
    // Only a committed file will be in a worktree, and some projects ignore their lock file.
    let head = repo.head()?;
    found.into_iter().find(|(name, _)| repo.has_file(&head, name).unwrap_or(false)).map(|(_, command)| command)
}
