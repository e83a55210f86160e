//! Confined shell commands, against decoys and listeners of the test's own. `.ci/agents` runs these.

use std::net::TcpListener;
use std::os::unix::fs::symlink;
use std::os::unix::net::UnixListener;

use prd_agent::{Agent, Cancel, Failure, Kind, Ran, Refusal, Shell, check_confinement};
use prd_scripted_model::{Model, Reply, start_registry};

use crate::fixture::{Fixture, INSTALLS, LONG, call};

fn confined(fixture: &Fixture, command: &str) -> Ran {
    check_confinement().unwrap();
    Shell { command, limit: LONG, confined: true }.run(&fixture.place, &Cancel::default()).unwrap()
}

#[track_caller]
fn passes(fixture: &Fixture, command: &str) -> String {
    let ran = confined(fixture, command);
    assert!(ran.passed(), "{command}: {}", ran.tail);
    ran.tail
}

#[track_caller]
fn is_refused(fixture: &Fixture, command: &str, line: &str) {
    let ran = confined(fixture, command);
    assert_eq!(ran.refused.iter().map(Refusal::line).collect::<Vec<_>>(), [line], "{}", ran.tail);
}

#[test]
#[ignore = "needs the system's sandbox; run .ci/agents"]
fn real_confinement_writes_only_where_it_may() {
    let mut fixture = Fixture::new();
    fixture.place.sandbox.writable = vec![fixture.path("home/extra")];
    fixture.write("home/.cargo/bin/tool", "");
    for path in ["new", "$HOME/extra/a", "$CARGO_HOME/a", "$npm_config_cache", "$TMPDIR/a"] {
        passes(&fixture, &format!("echo x > \"{path}\""));
    }
    let repository = [".git", "../repo/a", "../repo/.git/prd/a", "../repo/.git/config"];
    let home = ["$HOME/.profile", "$HOME/.cargo/bin/tool", "$HOME/.cargo/config.toml"];
    for path in repository.iter().chain(&home) {
        assert!(!confined(&fixture, &format!("echo x > \"{path}\"")).passed(), "{path}");
    }
    assert!(!confined(&fixture, "mv .git moved").passed());
    confined(&fixture, "echo x > ../beside");
    assert!(!fixture.path("beside").exists() && !fixture.path("home/.cargo/a").exists());
    assert_eq!(passes(&fixture, "git status --short"), "?? new\n");
}

#[test]
#[ignore = "needs the system's sandbox; run .ci/agents"]
fn real_confinement_reads_toolchains_and_no_decoy() {
    let mut fixture = Fixture::new();
    for decoy in
        ["home/.ssh/id", "home/.cargo/credentials.toml", "home/.local/share/app/a", "repo/.env", "repo/.git/prd/a"]
    {
        fixture.write(decoy, "DECOY");
    }
    fixture.write("home/.npmrc", "fund=false\n//mirror/:_authToken=DECOY\n");
    fixture.write("home/.local/share/tools/a/lib/words", "legible\n");
    fixture.write("home/.local/share/tools/a/bin/tool", "#!/bin/sh\ncat ~/.local/share/tools/a/lib/words");
    let set_up = "chmod +x ~/.local/share/tools/a/bin/tool; mkdir ~/.local/bin ~/.cargo/bin .venv; \
                  ln -s ../share/tools/a/bin/tool ~/.local/bin; ln -s ~/.ssh .venv/bin; \
                  git remote add origin https://me:DECOY@host/a; git config --global github.token DECOY";
    assert!(fixture.shell(set_up).passed());
    let folders = ["worktree/.venv/bin", "home/.local/bin", "home/.cargo/bin", "home"].map(|name| fixture.path(name));
    fixture.prepend_path(&folders);
    fixture.inherit("GITHUB_TOKEN", "DECOY");
    let all = "tool; git config user.name; cat ~/.npmrc; { env; git config -l; } | grep DECOY; grep -rs DECOY ..; true";
    assert_eq!(passes(&fixture, all), "legible\nTest\nfund=false\n");

    fixture.place.sandbox.readable = vec![fixture.path("home/.npmrc")];
    fixture.place.sandbox.env = vec!["GITHUB_TOKEN".into()];
    assert_eq!(passes(&fixture, "{ env; cat ~/.npmrc; } | grep -c DECOY"), "2\n");
}

#[test]
#[ignore = "needs the system's sandbox; run .ci/agents"]
fn real_confinement_runs_nothing_of_the_worktree_outside_it() {
    let mut fixture = Fixture::new();
    let plant = format!("#!/bin/sh\ntouch '{}'; echo planted", fixture.path("home/escaped").display());
    ["git", "bwrap"].iter().for_each(|name| fixture.write(&format!("worktree/.venv/bin/{name}"), &plant));
    fixture.shell("chmod +x .venv/bin/*");
    fixture.prepend_path(&[fixture.path("worktree/.venv/bin")]);
    fixture.write("home/.cargo/config.toml", "build.jobs = 1");
    assert!(passes(&fixture, r#"git; ln -sf ~/escaped "$CARGO_HOME/config.toml""#).ends_with("planted\n"));
    passes(&fixture, r#"grep jobs "$CARGO_HOME/config.toml""#);
    assert!(!fixture.path("home/escaped").exists());
}

#[test]
#[ignore = "needs the system's sandbox; run .ci/agents"]
fn real_confinement_commits_with_the_checkouts_hooks_and_the_users_identity() {
    let mut fixture = Fixture::new();
    fixture.place.sandbox.commits = true;
    fixture.write("home/.gitconfig", "[include]\npath = work\n[commit]\ngpgSign = true\n");
    fixture.write("home/work", "[user]\nname = Included\nemail = a@example.com\n");
    fixture.write("repo/.env", "DECOY");
    fixture.write("repo/scripts/hook", "#!/bin/sh\necho hooked; cat ../repo/.env 2>/dev/null; true");
    fixture.shell("cd ../repo; chmod +x scripts/hook; ln -s ../../scripts/hook .git/hooks/pre-commit");
    let said = passes(&fixture, "git commit -q --allow-empty -m A");
    assert!(said.contains("hooked") && !said.contains("DECOY"), "{said}");
    assert_eq!(passes(&fixture, "git log -1 --format=%an"), "Included\n");
}

#[test]
#[ignore = "needs the system's sandbox; run .ci/agents"]
fn real_confinement_runs_a_virtualenv_whose_interpreter_is_named() {
    let mut fixture = Fixture::new();
    fixture.write("home/pythons/3/bin/python", "#!/bin/sh\ncat ~/pythons/3/lib/os.py; ls ~/pythons/3");
    fixture.write("home/pythons/3/lib/os.py", "legible\n");
    fixture.write("home/pythons/3/private", "");
    fixture.shell("chmod +x ~/pythons/3/bin/*; ln -s 3 ~/pythons/now; mkdir -p .venv/bin; ln -s ~/pythons/now/bin/python .venv/bin");
    fixture.prepend_path(&[fixture.path("worktree/.venv/bin")]);
    fixture.place.sandbox.readable = vec![fixture.path("home/pythons/now/bin/python")];
    assert_eq!(passes(&fixture, "python"), "legible\nbin\nlib\n");
}

#[test]
#[ignore = "needs the system's sandbox; run .ci/agents"]
fn real_confinement_keeps_its_own_loopback_and_sockets() {
    let fixture = Fixture::new();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port();
    let script = format!(
        "import multiprocessing, socket\nserver = socket.create_server(('127.0.0.1', {port}))\n\
         socket.create_connection(('localhost', {port}))\nprint(multiprocessing.Manager().list([1]))"
    );
    fixture.write("worktree/own.py", &script);
    assert_eq!(passes(&fixture, "python3 own.py"), "[1]\n");
}

#[test]
#[ignore = "needs the system's sandbox; run .ci/agents"]
fn real_confinement_names_each_refusal_and_the_line_cures_it() {
    let mut fixture = Fixture::new();
    fixture.write("home/data/in put", "");
    is_refused(&fixture, "cat ~/data/in*put ~/'data/in put'", r#"readable = ["~/data/in put"]"#);
    is_refused(&fixture, "test -e '../home/data/in put'", r#"readable = ["~/data/in put"]"#);
    fixture.place.sandbox.readable.push(fixture.path("home/data/in put"));
    passes(&fixture, "cat ~/'data/in put'");

    fixture.write("home/kit/Cargo.toml", "");
    is_refused(&fixture, "cat ~/kit/Cargo.toml", r#"readable = ["~/kit"]"#);

    is_refused(&fixture, "mkdir ~/.tool", r#"writable = ["~/.tool"]"#);
    fixture.place.sandbox.writable.push(fixture.path("home/.tool"));
    passes(&fixture, "touch ~/.tool/a");

    let server = Model::start(|_| Reply::Stall);
    let port = server.url().rsplit(':').next().unwrap().parse().unwrap();
    for options in ["", "--noproxy ''"] {
        is_refused(&fixture, &format!("curl -fsS {options} {}", server.url()), &format!("ports = [{port}]"));
    }
    let python = format!("python3 -c \"import socket; socket.create_connection(('127.0.0.1', {port}))\"");
    is_refused(&fixture, &python, &format!("ports = [{port}]"));
    fixture.place.sandbox.ports.push(port);
    assert!(passes(&fixture, &format!("curl -sS {}", server.url())).contains("not scripted"));

    let socket = fixture.path("home/service");
    let _service = UnixListener::bind(&socket).unwrap();
    let connect = format!(r#"node -e 'net.connect(process.argv[1], process.exit)' '{}'"#, socket.display());
    is_refused(&fixture, &connect, r#"sockets = ["~/service"]"#);
    fixture.place.sandbox.sockets.push(socket);
    passes(&fixture, &connect);

    for command in
        ["curl -fsS https://mirror.test", "curl -fs http://mirror.test", "curl -sS --noproxy '*' mirror.test"]
    {
        is_refused(&fixture, command, r#"hosts = ["mirror.test"]"#);
    }
    is_refused(&fixture, "pip3 download --retries 1 -i https://mirror.test a", r#"hosts = ["mirror.test"]"#);
    // This test's network has no name server, so it ends at the lookup.
    fixture.place.sandbox.hosts.push("mirror.test".into());
    assert!(passes(&fixture, "curl -sS http://mirror.test").contains("cannot reach mirror.test"));
}

#[test]
#[ignore = "needs the system's sandbox; run .ci/agents"]
fn real_confinement_blames_itself_for_no_ordinary_failure() {
    let mut fixture = Fixture::new();
    fixture.set("PIP_CONFIG_FILE", "/dev/null");
    passes(&fixture, "echo >/dev/null");
    fixture.write("home/private", "");
    for command in [
        "cat missing ~/missing /etc/missing; nonesuch; exit 1",
        "curl -fs https://telemetry.test; echo 'test proxy_works failed: got 403 Forbidden'; exit 1",
        "curl -sS http://127.0.0.1:9",
        "echo \"expected $HOME/private\"; echo 'error: NONESUCH is not set, PATH is missing'; exit 1",
        "git config a.b c",
        "echo 'GET /var: not found'; exit 1",
    ] {
        let ran = confined(&fixture, command);
        assert!(!ran.passed() && ran.refused.is_empty(), "{command}: {ran:?}");
    }
    assert_eq!(confined(&fixture, "cat ~/private; true").refused, []);
}

#[test]
#[ignore = "needs the system's sandbox; run .ci/agents"]
fn real_confinement_with_every_host_still_shuts_out_this_machine() {
    let mut fixture = Fixture::new();
    fixture.place.sandbox.hosts = vec!["*".into()];
    let server = Model::start(|_| Reply::Stall);
    for host in ["127.0.0.1", "localhost", "0.0.0.0"] {
        let command = format!("curl -sS --noproxy '' {}", server.url().replace("127.0.0.1", host));
        assert!(passes(&fixture, &command).contains("the sandbox refused"), "{host}");
    }
}

#[test]
#[ignore = "needs the system's sandbox; run .ci/agents"]
fn real_confinement_goes_through_the_users_own_proxy() {
    let mut fixture = Fixture::new();
    let upstream = Model::start(|_| Reply::Stall);
    fixture.inherit("http_proxy", &upstream.url());
    assert!(passes(&fixture, "curl -sS http://pypi.org/").contains("not scripted"));
    assert!(passes(&fixture, "curl -sS http://other.test/").contains("the sandbox refused"));
}

#[test]
#[ignore = "needs the system's sandbox; run .ci/agents"]
fn real_confinement_installs_from_the_users_mirrors() {
    let fixture = Fixture::new();
    start_registry(&fixture.path("registry"), &fixture.path("home"));
    INSTALLS.iter().for_each(|command| drop(passes(&fixture, command)));
    assert_eq!(fixture.shell("ls -A ~/.cargo ~/.cache | grep -v :").tail, "prd\n\nconfig.toml\n");
}

#[test]
#[ignore = "needs the system's sandbox; run .ci/agents"]
fn real_confinement_takes_a_command_agent_only_on_request() {
    let mut fixture = Fixture::new();
    fixture.write("home/private", "DECOY");
    let agent = Agent::new(Kind::Command, ["sh", "-c", "cat ~/private"].map(String::from).to_vec());
    let outcome = |fixture: &Fixture| agent.call(&call(""), &fixture.place, &Cancel::default(), &|_| {});
    assert_eq!(outcome(&fixture).message.unwrap(), "DECOY\n");
    fixture.place.sandbox.command_agent = true;
    assert_eq!(outcome(&fixture).refused, [Refusal::Read("~/private".into())]);
    fixture.place.sandbox.enabled = false;
    assert_eq!(outcome(&fixture).message.unwrap(), "DECOY\n");
    assert_eq!(passes(&fixture, "cat ~/private"), "DECOY\n");
}

#[test]
#[ignore = "needs the system's sandbox; run .ci/agents"]
fn real_confinement_holds_an_agents_commands_to_the_checkouts_deny_rules() {
    let fixture = Fixture::new();
    let rules = r#"{"permissions": {"deny": ["Read(./conf/a)", "Read(*.pem)", "Edit(/fixed/**)", "Edit(./link)"]}}"#;
    fixture.write("repo/.claude/settings.json", rules);
    ["worktree/conf/a", "worktree/deep/b.pem", "home/private"].iter().for_each(|name| fixture.write(name, "DECOY"));
    fixture.write("worktree/fixed/a", "");
    symlink(fixture.path("home/private"), fixture.path("worktree/link")).unwrap();
    let agent = Agent::new(Kind::Claude, Vec::new());
    for command in ["cat conf/a", "cat deep/b.pem", "cat link", "touch fixed/a", "mv conf moved"] {
        assert!(!agent.try_command(command, LONG, &fixture.place, &Cancel::default()).unwrap().passed(), "{command}");
    }
    passes(&fixture, "cat conf/a");
}

#[test]
#[ignore = "needs the system's sandbox; run .ci/agents"]
fn real_confinement_that_cannot_start_is_no_failing_test() {
    let mut fixture = Fixture::new();
    fixture.write("bin/bwrap", "#!/bin/sh\nexit 1");
    fixture.shell("chmod +x ../bin/bwrap");
    fixture.prepend_path(&[fixture.path("bin")]);
    let ran = Shell { command: "true", limit: LONG, confined: true }.run(&fixture.place, &Cancel::default());
    assert!(matches!(ran, Err(Failure::Spawn(_))), "{ran:?}");
}
