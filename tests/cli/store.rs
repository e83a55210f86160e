//! The store is never lost, and never mistaken for an empty one.

use std::io::{Read, Write};

use crate::fixture::{Fixture, Ran};

fn used() -> Fixture {
    let fx = Fixture::new().script(
        r#"implement() { [ $PRD_CARD = 3 ] && reply '{"status": "needs_context", "question": "Why?"}'; write; }"#,
    );
    fx.sh("prd add Landed --ready --body 'Ünïcode' --tag provides:a --label x; prd add Held --ready --lite --hold --priority 1
           prd add Asks --ready --lite --file a/; prd add Waits --ready --after 3 --size l; prd add Idea; prd add Dropped; prd drop 6");
    fx.prd("run").exits(3);
    fx
}

#[test]
fn export_then_import_gives_back_the_whole_backlog() {
    let fx = used();
    let other = Fixture::new();
    let export = fx.prd("export").exits(0).out;
    other.write("../export.jsonl", &export);
    other.prd("import ../export.jsonl").exits(0);
    other.prd("import ../export.jsonl").exits(0).says("6 already here");
    assert_eq!(other.prd("export").out, export);
}

#[test]
fn a_damaged_store_is_refused_and_can_be_restored() {
    for damage in [
        "rm -r store",
        ": >store/db",
        "head -c 2000 store/db >cut; mv cut store/db; rm -f store/snap*",
        "yes | head -c 100000 >store/db",
        "rm -r store format",
    ] {
        let fx = used();
        let export = fx.prd("export").out;
        fx.prd("doctor --restore").exits(0).says("6 cards");
        fx.sh(&format!("cd .git/prd; {damage}"));
        for args in ["list", "add New", "run", "doctor"] {
            fx.prd(args).exits(1).says("damaged").says("prd doctor --restore");
        }
        fx.prd("doctor --restore").exits(0).says("restored 6 cards");
        assert_eq!(fx.prd("export").out, export, "{damage}");
    }
}

#[test]
fn an_unknown_format_is_refused_by_name_and_left_alone() {
    let fx = Fixture::new();
    let before =
        fx.sh("prd add Card >/dev/null; echo 'prd 9, sled 2' >.git/prd/format; git hash-object .git/prd/store/db");
    fx.prd("list").exits(1).says("prd 9, sled 2");
    fx.prd("doctor --restore").exits(1);
    assert_eq!(fx.sh("git hash-object .git/prd/store/db"), before);
}

/// A folder is added for each format that is released, and none is ever changed.
#[test]
fn the_store_of_every_released_format_opens_whole() {
    let stores = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stores")).unwrap();
    let stores: Vec<_> = stores.map(|entry| entry.unwrap().path()).collect();
    assert!(!stores.is_empty());
    for store in stores {
        let fx = Fixture::new();
        fx.sh(&format!("cp -R '{}/prd' .git/prd", store.display()));
        let export = fx.prd("export").exits(0).out;
        let expected = std::fs::read_to_string(store.join("export.jsonl")).unwrap();
        assert_eq!(export.lines().count(), expected.lines().count());
        for (now, then) in export.lines().zip(expected.lines()) {
            assert_holds(&serde_json::from_str(now).unwrap(), &serde_json::from_str(then).unwrap());
        }
    }
}

/// A run of format 1 was killed with a card at each of these points: in its second task, in a review, in a fix round,
/// held, in a repair, in the tests of its landing, and being planned.
#[test]
fn a_backlog_that_format_1_left_in_mid_run_goes_on_and_repeats_only_the_steps_that_were_cut_off() {
    let fx = Fixture::empty("repo");
    let left = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/interrupted/1");
    fx.sh(&format!("git init -q; git fetch -q --update-head-ok '{left}/git.bundle' 'refs/*:refs/*'; git reset -q --hard; cp -R '{left}/prd' .git/prd"));
    fx.configure("");
    fx.prd("run").exits(3);
    assert_eq!(fx.statuses(), "done done done review done done done");
    let calls = ["implement 2, review 2, review", "review 1", "fix 1, review 1", "", "resolve, review", ""];
    assert_eq!((1..=6).map(|id| fx.calls(id)).collect::<Vec<_>>(), calls);
    fx.prd("merge 4").exits(0);
    assert_eq!(fx.sh("ls card-* | wc -l").trim(), "10");
}

/// Later versions may add keys, and must keep the rest.
fn assert_holds(now: &serde_json::Value, then: &serde_json::Value) {
    match then {
        serde_json::Value::Object(fields) => fields.iter().for_each(|(key, value)| assert_holds(&now[key], value)),
        serde_json::Value::Array(items) => {
            items.iter().enumerate().for_each(|(index, item)| assert_holds(&now[index], item))
        }
        _ => assert_eq!(now, then),
    }
}

#[test]
fn a_client_and_a_run_of_different_versions_say_so() {
    let fx = Fixture::new();
    let _run = fx.watch();
    fx.write(".git/prd/run.json", &fx.read(".git/prd/run.json").replace(env!("CARGO_PKG_VERSION"), "9.9.9"));
    fx.prd("list").exits(1).says("is prd 9.9.9").says(env!("CARGO_PKG_VERSION"));
}

#[test]
fn a_request_whose_reply_is_lost_takes_effect_once() {
    let fx = Fixture::new();
    let run = fx.watch();
    let address: serde_json::Value = serde_json::from_str(&fx.read(".git/prd/run.json")).unwrap();
    let real = address["socket"].as_str().unwrap();
    let relay = fx.root.join("relay");
    let listener = std::os::unix::net::UnixListener::bind(&relay).unwrap();
    fx.write(".git/prd/run.json", &address.to_string().replace(real, relay.to_str().unwrap()));
    let add = fx.start("add Once");
    let mut client = listener.accept().unwrap().0;
    let mut bytes = Vec::new();
    client.read_to_end(&mut bytes).unwrap();
    let mut server = std::os::unix::net::UnixStream::connect(real).unwrap();
    server.write_all(&bytes).and_then(|()| server.shutdown(std::net::Shutdown::Write)).unwrap();
    server.read_to_end(&mut bytes).unwrap();
    run.kill();
    drop((listener, client));
    std::fs::remove_dir_all(std::path::Path::new(real).parent().unwrap()).unwrap();
    add.wait().exits(0).says("Added card 1");
    assert_eq!(fx.statuses(), "idea");
}

#[test]
fn input_past_a_limit_is_refused_by_name() {
    let fx = Fixture::new();
    fx.sh("yes | head -c 3000000 >../big.md");
    fx.prd(&format!("add {}", "x".repeat(1001))).exits(1).says("the limit is 1000");
    fx.prd("add Card --plan ../big.md").exits(1).says("big.md").says("limit");
    Ran::of(fx.command("sh").args(["-c", "yes | prd add Card --body -"])).exits(1).says("limit");
    Ran::of(fx.command("sh").args(["-c", "yes | prd import -"])).exits(1).says("limit");
    assert_eq!(fx.statuses(), "");
}

/// It needs a small file system of its own, so it runs with the tests that need bubblewrap.
#[test]
#[ignore = "run by .ci/agents"]
fn real_full_disk_is_a_clear_error_and_loses_nothing() {
    let fx = Fixture::empty("repo");
    let script = "git init -q; yes | head -c 20000000 >ballast; yes | head -c 200000 >body; n=0
                  while prd add Card --body - <body >/dev/null; do n=$((n + 1)); done
                  yes >rest 2>/dev/null; prd add Card; rm ballast rest; echo $n $(prd list | wc -l); prd add Card";
    let mut bwrap = fx.command("bwrap");
    let ran = Ran::of(
        bwrap
            .args(["--dev-bind", "/", "/", "--size", "32000000", "--tmpfs"])
            .arg(&fx.repo)
            .arg("--chdir")
            .arg(&fx.repo)
            .args(["sh", "-c", script]),
    );
    let ran = ran.exits(0).says("is full");
    let counts: Vec<u32> = ran.out.lines().next().unwrap().split(' ').map(|count| count.parse().unwrap()).collect();
    assert!(counts[0] > 3 && counts[0] == counts[1], "{ran:?}");
}

#[test]
fn a_snapshot_that_a_kill_cut_short_is_no_damage() {
    let fx = Fixture::new();
    fx.sh("prd add Card; touch .git/prd/store/snap.00000000000FFFFF.generating");
    assert_eq!(fx.statuses(), "idea");
}
