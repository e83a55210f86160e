//! Confined shell commands. They need bubblewrap, so `.ci/agents` runs them.

use prd_agent::{Cancel, Ran, Shell, check_confinement};

use crate::fixture::{Fixture, LONG};

fn confined(fixture: &Fixture, command: &str) -> Ran {
    check_confinement().unwrap();
    Shell { command, limit: LONG, confined: true }.run(&fixture.place, &Cancel::default()).unwrap()
}

#[test]
#[ignore = "needs the system's sandbox; run .ci/agents"]
fn real_confinement_writes_only_where_it_may() {
    let mut fixture = Fixture::new();
    fixture.place.sandbox.writable = vec![fixture.path("home/extra")];
    fixture.write("home/.cargo/bin/tool", "");
    for path in ["new", "$HOME/extra/a", "$CARGO_HOME/registry/a", "$npm_config_cache", "$TMPDIR/a"] {
        assert!(confined(&fixture, &format!("echo x > \"{path}\"")).passed(), "{path}: {}", fixture.log());
    }
    let cargo = ["$CARGO_HOME/bin/tool", "$CARGO_HOME/config.toml"];
    for path in
        [".git", "../repo/a", "../repo/.git/prd/a", "../repo/.git/config", "$HOME/.profile"].iter().chain(&cargo)
    {
        assert!(!confined(&fixture, &format!("echo x > \"{path}\"")).passed(), "{path}");
    }
    assert!(!confined(&fixture, "mv .git moved").passed());
    confined(&fixture, "echo x > ../beside");
    assert!(!fixture.path("beside").exists());
    assert_eq!(confined(&fixture, "git status --short").tail, "?? new\n");
}

#[test]
#[ignore = "needs the system's sandbox; run .ci/agents"]
fn real_confinement_hides_logins_and_keeps_loopback() {
    let mut fixture = Fixture::new();
    fixture.set("ANTHROPIC_API_KEY", "dummy");
    fixture.write("home/.codex/auth.json", "login");
    assert_eq!(confined(&fixture, "echo [$ANTHROPIC_API_KEY] $(cat ~/.codex/auth.json 2>/dev/null)").tail, "[]\n");
    let talk = r#"perl -MIO::Socket::INET -e '$s = IO::Socket::INET->new(Listen => 1, LocalAddr => "127.0.0.1");
                  IO::Socket::INET->new("127.0.0.1:" . $s->sockport) or die'"#;
    assert!(confined(&fixture, talk).passed(), "{}", fixture.log());
}
