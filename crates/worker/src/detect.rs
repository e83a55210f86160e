//! A project's test, set-up and lint commands, where its files make them obvious.

use std::path::Path;

use prd_git::Repo;
use prd_model::config::LIMIT;

struct Project<'a>(&'a Path);

impl Project<'_> {
    fn has(&self, name: &str) -> bool {
        self.0.join(name).exists()
    }

    fn text(&self, name: &str) -> String {
        prd_backlog::read_text(&self.0.join(name), LIMIT).unwrap_or_default()
    }

    fn script(&self, name: &str) -> Option<String> {
        let package: serde_json::Value = serde_json::from_str(&self.text("package.json")).ok()?;
        Some(package["scripts"][name].as_str()?.to_owned())
    }

    fn has_script(&self, name: &str) -> bool {
        self.script(name).is_some_and(|script| !script.contains("no test specified"))
    }

    fn node_manager(&self) -> &'static str {
        [("pnpm-lock.yaml", "pnpm"), ("yarn.lock", "yarn")]
            .into_iter()
            .find(|(lock, _)| self.has(lock))
            .map_or("npm", |(_, manager)| manager)
    }

    /// What a Python tool's name comes after.
    fn python_runner(&self) -> &'static str {
        [("uv.lock", "uv run"), ("poetry.lock", "poetry run")]
            .into_iter()
            .find(|(lock, _)| self.has(lock))
            .map_or("python3 -m", |(_, runner)| runner)
    }

    fn uses_pytest(&self) -> bool {
        let has_file = ["pytest.ini", "conftest.py", "tests/conftest.py"].iter().any(|name| self.has(name));
        has_file || ["pyproject.toml", "setup.cfg", "tox.ini"].iter().any(|name| self.text(name).contains("pytest"))
    }

    /// A build tool, or the project's wrapper for it.
    fn tool(&self, wrapper: &str, name: &str) -> String {
        if self.has(wrapper) { format!("./{wrapper}") } else { name.to_owned() }
    }
}

pub fn test(root: &Path) -> Option<String> {
    let project = Project(root);
    if project.has("Cargo.toml") {
        let is_workspace = project.text("Cargo.toml").contains("[workspace");
        Some(if is_workspace { "cargo test --workspace" } else { "cargo test" }.into())
    } else if project.has("go.mod") {
        Some("go test ./...".into())
    } else if project.has_script("test") {
        Some(format!("{} test", project.node_manager()))
    } else if project.uses_pytest() {
        Some(format!("{} pytest", project.python_runner()))
    } else if project.has("pom.xml") {
        Some(format!("{} -B test", project.tool("mvnw", "mvn")))
    } else if ["build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"]
        .iter()
        .any(|name| project.has(name))
    {
        Some(format!("{} --no-daemon test", project.tool("gradlew", "gradle")))
    } else {
        project.text("Makefile").lines().any(|line| line.starts_with("test:")).then(|| "make test".into())
    }
}

pub(crate) fn setup(repo: &Repo, test: Option<&str>) -> prd_git::Result<Option<String>> {
    let project = Project(&repo.checkout);
    if test.is_some_and(|test| test.starts_with("uv run ")) {
        // The test tools of some projects are an extra, which `uv run` would not install.
        let manifest: toml::Table = project.text("pyproject.toml").parse().unwrap_or_default();
        let extras = manifest.get("project").and_then(|table| table.get("optional-dependencies")?.as_table());
        let with_pytest = extras.into_iter().flatten().find(|(_, packages)| packages.to_string().contains("pytest"));
        let is_name = |name: &&String| name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        let extra =
            with_pytest.map(|(name, _)| name).filter(is_name).map_or(String::new(), |name| format!(" --extra={name}"));
        return Ok(Some(format!("uv sync{extra}")));
    } else if test.is_some_and(|test| test.starts_with("poetry run ")) {
        return Ok(Some("poetry install --no-interaction".into()));
    }
    // Installed packages in the checkout show that the project needs them, and that its tool is at hand.
    if !project.has("node_modules") {
        return Ok(None);
    }
    let Some(head) = repo.head()? else { return Ok(None) };
    for (name, command) in [
        ("pnpm-lock.yaml", "pnpm install --frozen-lockfile"),
        ("yarn.lock", "yarn install --frozen-lockfile"),
        ("bun.lock", "bun install --frozen-lockfile"),
        ("package-lock.json", "npm ci"),
        ("pnpm-workspace.yaml", "pnpm install --no-lockfile"),
        ("package.json", "npm install --no-package-lock"),
    ] {
        // Only a committed file will be in a worktree, and some projects ignore their lock file.
        if repo.objects().has_file(&head, name)? {
            return Ok(Some(command.into()));
        }
    }
    Ok(None)
}

/// The linter that the project has configured, unless its test script runs one.
pub fn linter(root: &Path) -> Option<String> {
    let project = Project(root);
    let has_any = |names: &[&str]| names.iter().any(|name| project.has(name));
    if project.has_script("lint") {
        let mut test_scripts = ["pretest", "test", "posttest"].into_iter().filter_map(|name| project.script(name));
        let is_tested =
            test_scripts.any(|script| script.split([' ', '&', ';']).any(|word| word == "lint" || word == "eslint"));
        (!is_tested).then(|| format!("{} run lint", project.node_manager()))
    } else if has_any(&["ruff.toml", ".ruff.toml"]) || project.text("pyproject.toml").contains("[tool.ruff") {
        Some(format!("{} ruff check .", project.python_runner()))
    } else if project.has(".flake8")
        || ["setup.cfg", "tox.ini"].iter().any(|name| project.text(name).contains("[flake8]"))
    {
        Some(format!("{} flake8", project.python_runner()))
    } else if has_any(&["clippy.toml", ".clippy.toml"]) || project.text("Cargo.toml").contains("lints.clippy]") {
        Some("cargo clippy --workspace --all-targets -- -D warnings".into())
    } else if has_any(&[".golangci.yml", ".golangci.yaml", ".golangci.toml"]) {
        Some("golangci-lint run".into())
    } else if project.text("pom.xml").contains("maven-checkstyle-plugin") {
        Some(format!("{} -B checkstyle:check", project.tool("mvnw", "mvn")))
    } else {
        project.text("Makefile").lines().any(|line| line.starts_with("lint:")).then(|| "make lint".into())
    }
}
