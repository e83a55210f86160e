//! One scenario's repository, in a temporary folder.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::Setup;
use crate::scenario::{Kind, Project, Scenario};

pub struct Stage<'a> {
    pub scenario: &'a Scenario,
    pub project: &'a Project,
    pub setup: &'a Setup,
    pub repo: PathBuf,
    _folder: tempfile::TempDir,
}

pub fn write(folder: &Path, files: &BTreeMap<String, String>) {
    for (path, text) in files {
        let file = folder.join(path);
        fs::create_dir_all(file.parent().unwrap_or(folder))
            .and_then(|()| fs::write(file, text))
            .expect("it can be written");
    }
}

/// Whether the shell command succeeds.
pub fn passes(folder: &Path, script: &str) -> bool {
    Command::new("sh").args(["-ec", script]).current_dir(folder).output().expect("sh starts").status.success()
}

impl<'a> Stage<'a> {
    pub fn new(setup: &'a Setup, project: &'a Project, scenario: &'a Scenario) -> Self {
        let folder = tempfile::TempDir::with_prefix("prd").expect("there is a temporary folder");
        let repo = folder.path().canonicalize().expect("it exists").join("repo");
        let stage = Stage { scenario, project, setup, repo, _folder: folder };
        write(&stage.repo, &project.files);
        stage.sh("git init -qb main; git config user.name Evaluation; git config user.email evaluation@example.com");
        stage.sh("git config commit.gpgSign false; git config core.hooksPath .git/hooks");
        stage.sh("mkdir -p .git/info; echo /prd.toml >>.git/info/exclude");
        stage.commit(&BTreeMap::new(), "Add the library");
        stage.give_to_script();
        stage.configure();
        stage
    }

    pub fn sh(&self, script: &str) {
        assert!(passes(&self.repo, script), "{}: {script}", self.scenario.name);
    }

    pub fn commit(&self, files: &BTreeMap<String, String>, subject: &str) {
        write(&self.repo, files);
        self.sh(&format!("git add -A; git commit -qm '{subject}'"));
    }

    /// A real agent must find no solution here, so those are written only to check the evaluation itself.
    fn give_to_script(&self) {
        let Stage { scenario, project, .. } = self;
        let given = self.repo.with_file_name("given");
        write(&given, &[("agent.sh".into(), include_str!("agent.sh").into())].into());
        if self.setup.reveals || matches!(scenario.kind, Kind::Review | Kind::Conflict) {
            write(&given.join("change"), &project.edited(&scenario.change));
        }
        if self.setup.reveals {
            write(&given.join("both"), &project.edited(scenario.other.iter().chain(&scenario.resolution)));
            let mark = match scenario.kind {
                Kind::Question => "vague",
                Kind::Review if scenario.has_fault => "faulty",
                Kind::Review => "sound",
                Kind::Feature | Kind::Conflict => return,
            };
            write(&given, &[(mark.into(), String::new())].into());
        }
    }

    fn configure(&self) {
        let mut config = self.setup.config.clone();
        config.insert("test".into(), self.project.test.as_str().into());
        config.insert("setup".into(), "".into());
        let scripted: &[&str] = match self.scenario.kind {
            Kind::Review => &["plan", "implement", "fix"],
            Kind::Conflict => &["implement"],
            Kind::Feature | Kind::Question => &[],
        };
        let script = self.repo.with_file_name("given").join("agent.sh").display().to_string();
        let command = toml::toml! { command = ["sh", script, "right"] };
        table(&mut config, "agents").insert("script".into(), command.into());
        let roles = table(&mut config, "roles");
        let writer = roles.get("implement").cloned().unwrap_or("default".into());
        roles.entry("fix").or_insert(writer);
        roles.extend(scripted.iter().map(|role| (role.to_string(), "script".into())));
        write(&self.repo, &[("prd.toml".into(), config.to_string())].into());
    }

    pub fn passes_hidden_tests(&self, folder: &Path) -> bool {
        write(folder, &self.project.edited(&self.scenario.hidden));
        passes(folder, &self.project.test)
    }
}

fn table<'a>(config: &'a mut toml::Table, key: &str) -> &'a mut toml::Table {
    config.entry(key).or_insert(toml::Table::new().into()).as_table_mut().expect("it is a table")
}
