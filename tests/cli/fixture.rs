//! A temporary repository and home, a cleared environment, and a scripted agent.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

pub const PRD: &str = env!("CARGO_BIN_EXE_prd");

pub struct Fixture {
    _folder: tempfile::TempDir,
    pub root: PathBuf,
    pub repo: PathBuf,
    pub env: Vec<(String, String)>,
}

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Ran {
        let output = command.output().unwrap();
        let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
        Ran { code: output.status.code().unwrap_or(-1), out: text(output.stdout), err: text(output.stderr) }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Ran {
        assert_eq!(self.code, code, "\n{}\n{}", self.out, self.err);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Ran {
        has(&format!("{}{}", self.out, self.err), text);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|error| panic!("{error}\n{}\n{}", self.out, self.err))
    }
}

#[track_caller]
pub fn has(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in:\n{text}");
}

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(90), "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// The folders of PATH that hold these tools and no others, so that no test can find an agent by accident.
fn tools(bin: &Path) {
    let names = "awk basename cat chmod cp cut dirname env find git git-crypt git-lfs git-upload-pack git-receive-pack grep head ln \
                 ls mkdir mktemp mv paste perl ps rm sed sh sleep sort ssh-keygen tail touch tr uname uniq wc yes bwrap";
    fs::create_dir_all(bin).unwrap();
    for name in names.split_whitespace() {
        let path = std::env::var_os("PATH").unwrap();
        if let Some(found) = std::env::split_paths(&path).map(|dir| dir.join(name)).find(|file| file.is_file()) {
            std::os::unix::fs::symlink(found, bin.join(name)).unwrap();
        }
    }
    std::os::unix::fs::symlink(PRD, bin.join("prd")).unwrap();
}

impl Fixture {
    /// A folder with a home and an identity, and nothing in the place of the repository.
    pub fn empty(name: &str) -> Fixture {
        // Not the default prefix, which is a dot: some projects' tests fail inside a hidden folder.
        let folder = tempfile::TempDir::with_prefix("prd").unwrap();
        let root = folder.path().canonicalize().unwrap();
        tools(&root.join("bin"));
        fs::create_dir_all(root.join(name)).unwrap();
        fs::write(
            root.join(".gitconfig"),
            "[user]\nname = Dev\nemail = dev@example.com\n[init]\ndefaultBranch = main\n",
        )
        .unwrap();
        fs::write(root.join("agent.sh"), include_str!("agent.sh")).unwrap();
        ["script", "calls"].iter().for_each(|name| fs::write(root.join(name), "").unwrap());
        let path = |path: &Path| path.display().to_string();
        let env = [
            ("HOME", path(&root)),
            ("ROOT", path(&root)),
            ("PATH", path(&root.join("bin"))),
            ("GIT_CONFIG_NOSYSTEM", "1".into()),
        ];
        Fixture {
            repo: root.join(name),
            root,
            env: env.map(|(name, value)| (name.into(), value)).into(),
            _folder: folder,
        }
    }

    pub fn new() -> Fixture {
        Fixture::with("")
    }

    /// The tests fail when a file named `broken` exists, unless `config` has its own command.
    pub fn with(config: &str) -> Fixture {
        let fixture = Fixture::empty("repo");
        fixture.sh("git init -q; printf 'one\\ntwo\\nthree\\nfour\\nfive\\nsix\\n' >shared.txt");
        fixture.configure(config);
        fixture
    }

    pub fn configure(&self, config: &str) {
        let test =
            if config.lines().any(|line| line.starts_with("test =")) { "" } else { "test = '! test -e broken'\n" };
        let command = serde_json::json!(["sh", self.root.join("agent.sh"), self.root]);
        let agent = if config.contains("[agent]") {
            String::new()
        } else {
            format!("[agent]\nkind = 'command'\ncommand = {command}\n")
        };
        self.write("prd.toml", &format!("{test}{config}\n{agent}"));
        self.sh("git add -A && git commit -qm Configure");
    }

    pub fn script(self, script: &str) -> Fixture {
        fs::write(self.root.join("script"), script).unwrap();
        self
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(self.env.iter().cloned()).current_dir(&self.repo).stdin(Stdio::null());
        command
    }

    /// Runs a shell command that must succeed, and returns its output.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        Ran::of(self.command("sh").args(["-ec", script])).exits(0).out.trim_end().to_owned()
    }

    /// Runs `prd` with these words, as a shell would split them.
    pub fn prd(&self, args: &str) -> Ran {
        Ran::of(self.command("sh").args(["-c", &format!("exec prd {args}")]))
    }

    /// Adds an approved lite card.
    #[track_caller]
    pub fn lite(&self, args: &str) -> u64 {
        self.prd(&format!("add --ready --lite --json {args}")).exits(0).json()["id"].as_u64().unwrap()
    }

    #[track_caller]
    pub fn lites(&self, cards: &[&str]) {
        cards.iter().for_each(|args| _ = self.lite(args));
    }

    #[track_caller]
    pub fn card(&self, id: u64) -> Value {
        self.prd(&format!("show {id} --json")).exits(0).json()
    }

    #[track_caller]
    pub fn statuses(&self) -> String {
        let cards = self.prd("list --json").exits(0).json();
        cards.as_array().unwrap().iter().map(|card| card["status"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
    }

    #[track_caller]
    pub fn reason(&self, id: u64) -> String {
        self.card(id)["reason"].as_str().unwrap_or_default().to_owned()
    }

    #[track_caller]
    pub fn await_statuses(&self, statuses: &str) {
        until(statuses, || self.statuses() == statuses);
    }

    /// The roles in which the agent was called for a card, with the task's number.
    pub fn calls(&self, id: u64) -> String {
        let calls = self.read("../calls");
        calls.lines().filter_map(|line| line.strip_prefix(&format!("{id} "))).collect::<Vec<_>>().join(", ")
    }

    pub fn prompt(&self, id: u64, role: &str, call: u32) -> String {
        self.read(&format!("../prompt-{id}-{role}-{call}"))
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.repo.join(path)).unwrap()
    }

    pub fn exists(&self, path: &str) -> bool {
        self.repo.join(path).exists()
    }

    pub fn write(&self, path: &str, text: &str) {
        fs::create_dir_all(self.repo.join(path).parent().unwrap()).unwrap();
        fs::write(self.repo.join(path), text).unwrap();
    }

    pub fn executable(&self, path: &str, script: &str) {
        // Another thread's fork could inherit a file that is open for writing here, which then cannot be executed.
        self.write(&format!("{path}.text"), &format!("#!/bin/sh\n{script}\n"));
        self.sh(&format!("cp '{path}.text' '{path}'; chmod 755 '{path}'; rm '{path}.text'"));
    }

    /// Waits for the agent to reach `pause NAME`.
    #[track_caller]
    pub fn reached(&self, name: &str) {
        until(name, || self.exists(&format!("../at-{name}")));
    }

    pub fn release(&self, name: &str) {
        self.write(&format!("../go-{name}"), "");
    }

    pub fn start(&self, args: &str) -> Running {
        let log = tempfile::NamedTempFile::new_in(&self.root).unwrap();
        let mut command = self.command(PRD);
        let file = fs::File::options().append(true).open(&log).unwrap();
        let child = command.args(args.split(' ')).stdout(file.try_clone().unwrap()).stderr(file);
        Running { child: child.spawn().unwrap(), log }
    }

    /// Starts a run that stays up, and waits until it serves.
    pub fn watch(&self) -> Running {
        let run = self.start("run --watch");
        until("the run", || self.prd("status").out.contains("A run is up"));
        run
    }

    #[track_caller]
    pub fn landed(&self) -> Vec<String> {
        let log = self.sh("git log --reverse --format=%b main");
        log.lines().filter_map(|line| line.strip_prefix("Card: ")).map(String::from).collect()
    }

    /// The subjects of a landed card's steps, latest first, and of the history under them.
    pub fn steps(&self, id: u64) -> String {
        self.sh(&format!("git log --format=%s {}", self.card(id)["steps_ref"][0].as_str().unwrap()))
    }

    /// A file's text in the refs that `prd show` lists as saved.
    pub fn saved(&self, id: u64, path: &str) -> String {
        let refs = self.card(id)["saved"].as_array().unwrap().clone();
        refs.iter()
            .map(|name| self.sh(&format!("git show {}:{path} 2>/dev/null || true", name.as_str().unwrap())))
            .collect()
    }
}

pub struct Running {
    child: Child,
    log: tempfile::NamedTempFile,
}

impl Running {
    pub fn signal(&self, signal: Signal) -> &Self {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
        self
    }

    pub fn output(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    #[track_caller]
    pub fn wait(mut self) -> Ran {
        until("the run's end", || self.has_ended());
        Ran { code: self.child.wait().unwrap().code().unwrap_or(-1), out: self.output(), err: String::new() }
    }

    pub fn kill(self) {
        self.signal(Signal::KILL);
        self.wait();
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if !self.has_ended() {
            self.signal(Signal::TERM);
            _ = self.child.wait();
        }
        if std::thread::panicking() {
            eprintln!("the run said:\n{}", self.output());
        }
    }
}

pub fn is_alive(fixture: &Fixture, pid_file: &str) -> bool {
    let state = fixture.sh(&format!("ps -o stat= -p $(cat ../{pid_file}) || true"));
    !state.is_empty() && !state.trim().starts_with('Z')
}
