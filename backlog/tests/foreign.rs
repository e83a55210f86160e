//! Other tools' backlogs, in the forms in which people save them.

use std::fs;
use std::path::Path;

use prd_backlog::foreign::{Error, Foreign, from_folder, from_text};
use prd_backlog::read_text;
use prd_model::Status;
use prd_model::Status::{Done, Dropped, Idea};

const BEADS: &str = r#"{"id":"lib-a","title":"Catalogue","status":"closed","priority":0,"labels":["db"]}
{"id":"lib-b","title":"Loans","description":"Für alle.","acceptance_criteria":"Due dates show","status":"open","dependencies":[{"depends_on_id":"lib-a","type":"blocks"}]}
{"id":"lib-b.1","title":"Fees","assignee":"kim","dependencies":[{"depends_on_id":"lib-b","type":"parent-child"},{"depends_on_id":"gone-1","type":"related"}]}
{"_type":"memory","key":"tone","value":"plain"}
"#;

const TASKS: &str = r#"{
  "tasks": [
    {"id": 1, "title": "Catalogue", "status": "done", "priority": "high"},
    {"id": "2", "title": "Loans", "details": "Für alle.", "priority": "low", "dependencies": [1], "subtasks": [
      {"id": 1, "title": "Fees", "status": "pending"},
      {"id": 2, "title": "Letters", "dependencies": [1]},
      {"id": 3, "title": "Fax", "status": "cancelled", "dependencies": ["2.2"]}
    ]}
  ]
}
"#;

const ISSUES: &str = r#"[
  {"number": 9, "title": "Loans", "body": "Für\r\nalle.", "state": "OPEN", "labels": [{"name": "db", "color": "fff"}]},
  {"number": 4, "title": "Fax", "state": "CLOSED", "stateReason": "NOT_PLANNED"},
  {"number": 2, "title": "Catalogue", "state": "CLOSED", "stateReason": "COMPLETED"}
]
"#;

const FOLDER: &[(&str, &str)] = &[
    ("config.yml", "default_status: To Do\nstatuses: [To Do, Shipped]\n"),
    ("tasks/task-1 - a.md", "---\nid: TASK-1\ntitle: Catalogue\nstatus: Shipped\nassignee: @kim\n---\n"),
    (
        "tasks/task-2 - b.md",
        "---\nid: TASK-2\ntitle: 'Loans: all'\nlabels: [db, no]\npriority: high\ndependencies: [task-001]\n---\n## Description\n<!-- SECTION:DESCRIPTION:BEGIN -->\nFür alle.\n<!-- SECTION:DESCRIPTION:END -->\n",
    ),
    ("tasks/task-2.10 - c.md", "---\nid: TASK-2.10\ntitle: Fees\nstatus: To Do\nparent_task_id: TASK-2\n---\n"),
    ("drafts/draft-1 - d.md", "---\nid: DRAFT-1\ntitle: 2030\ndependencies: [2.10]\n---\n"),
    ("archive/tasks/task-1 - e.md", "---\nid: TASK-1\ntitle: Older\n---\n"),
    ("archive/tasks/task-3 - f.md", "---\nid: TASK-3\ntitle: Fax\n---\n"),
];

fn read(text: &str) -> Foreign {
    from_text("in", text).unwrap().expect("a known shape")
}

fn error(text: &str) -> String {
    from_text("in", text).unwrap_err().to_string()
}

/// Each item as "id < its prerequisites", with its state.
fn graph(foreign: &Foreign) -> Vec<(String, Status)> {
    let id = |key: &String| key.rsplit(':').next().unwrap().to_owned();
    let line = |key, after: &[String]| [key].into_iter().chain(after.iter().map(id)).collect::<Vec<_>>().join(" < ");
    foreign.items.iter().map(|item| (line(id(&item.key), &item.after), item.status)).collect()
}

#[track_caller]
fn assert_graph(foreign: &Foreign, expected: &[(&str, Status)]) {
    assert_eq!(graph(foreign), expected.iter().map(|&(line, state)| (line.to_owned(), state)).collect::<Vec<_>>());
}

fn write_folder(dir: &Path, save: fn(&str) -> Vec<u8>) {
    for (name, text) in FOLDER {
        let path = dir.join("backlog").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, save(text)).unwrap();
    }
}

#[test]
fn reads_beads() {
    let foreign = read(BEADS);
    assert_graph(&foreign, &[("lib-a", Done), ("lib-b < lib-a < lib-b.1", Idea), ("lib-b.1 < lib-a", Idea)]);
    let [first, second, _] = &foreign.items[..] else { panic!("three items") };
    assert_eq!((&*first.key, first.priority, &*first.labels[0]), ("beads:lib-a", Some(0), "db"));
    assert_eq!((&*second.place, &*second.body), ("in:2", "Für alle.\n\n## Acceptance criteria\n\nDue dates show"));
    let left_out =
        [r#"links of the type "related" (1)"#, r#"records of the type "memory" (1)"#, r#"the field "assignee" (1)"#];
    assert_eq!(foreign.left_out, left_out);
    assert_eq!(read(&format!("[{}]", BEADS.trim().replace('\n', ",\n"))), foreign);
}

#[test]
fn reads_task_master_with_or_without_tags() {
    let foreign = read(TASKS);
    let expected = [
        ("1", Done),
        ("2 < 1 < 2.1 < 2.2", Idea),
        ("2.1 < 1", Idea),
        ("2.2 < 1 < 2.1", Idea),
        ("2.3 < 1 < 2.2", Dropped),
    ];
    assert_graph(&foreign, &expected);
    assert_eq!((&*foreign.items[2].place, foreign.items[2].priority), ("in:5", Some(3)));
    let tagged = read(&format!(r#"{{"master": {TASKS}, "later": {TASKS}}}"#));
    assert_eq!(tagged.items[..5], foreign.items);
    assert_eq!((&*tagged.items[5].key, &*tagged.items[5].labels[0]), ("taskmaster:later:1", "later"));
}

#[test]
fn reads_github_issues_oldest_first() {
    let foreign = read(ISSUES);
    assert_graph(&foreign, &[("2", Done), ("4", Dropped), ("9", Idea)]);
    assert_eq!((&*foreign.items[2].body, &*foreign.items[2].labels[0]), ("Für\nalle.", "db"));
    let links =
        r#""parent": {"number": 2}, "blockedBy": {"nodes": [{"number": 4}, {"number": 1}], "totalCount": 2}, "body""#;
    let linked = read(&ISSUES.replace(r#""body""#, links));
    assert_graph(&linked, &[("2 < 9", Done), ("4", Dropped), ("9 < 4", Idea)]);
    assert_eq!(linked.left_out, ["links to issues that are not in the list (1)"]);
    assert!(read("[]\n").items.is_empty());
    assert!(error(r#"[{"title": "No number"}]"#).contains("--json number"));
}

#[test]
fn reads_a_backlog_md_folder_or_its_project() {
    let dir = tempfile::tempdir().unwrap();
    fs::create_dir(dir.path().join("tasks")).unwrap();
    assert_eq!(from_folder(dir.path()).unwrap(), None);
    write_folder(dir.path(), |text| text.into());
    let foreign = from_folder(dir.path()).unwrap().unwrap();
    assert_graph(
        &foreign,
        &[
            ("task-1", Done),
            ("task-2 < task-1 < task-2.10", Idea),
            ("task-2.10 < task-1", Idea),
            ("draft-1 < task-2.10", Idea),
            ("task-3", Dropped),
        ],
    );
    let loans = &foreign.items[1];
    assert_eq!((&*loans.title, &*loans.body, loans.priority), ("Loans: all", "Für alle.", Some(1)));
    assert_eq!(loans.labels, ["db", "no"]);
    assert_eq!(from_folder(&dir.path().join("backlog")).unwrap(), Some(foreign));

    fs::write(dir.path().join("backlog/tasks/task-4 - g.md"), "---\nid: TASK-4\ntitle: a: b\n---\n").unwrap();
    let error = from_folder(dir.path()).unwrap_err().to_string();
    assert!(error.contains("task-4 - g.md:3: "), "{error}");
}

#[test]
fn leaves_other_shapes_to_the_caller() {
    let own = [r#"{"title": "A"}"#, r#"{"id": 1, "title": "A", "tasks": []}"#, r#"[{"id": 1, "title": "A"}]"#];
    for text in own.into_iter().chain([
        "",
        "# Plan",
        "[a](b)",
        r#"{"name": "x"}"#,
        "{\"title\": \"A\"}\nbroken",
        "{\"title\": ",
    ]) {
        assert_eq!(from_text("in", text).unwrap(), None, "{text}");
    }
}

#[test]
fn a_mistake_names_its_line() {
    assert_eq!(error(&BEADS.replace(r#""title":"Fees","#, "")), r#"in:3: "title" is missing"#);
    assert_eq!(error(&BEADS.replace("lib-b.1", "lib-a")), "in:3: beads:lib-a is already defined at in:1");
    assert_eq!(
        error(&BEADS.replace("related", "blocks")),
        "in:3: beads:lib-b.1 depends on beads:gone-1, which is not in this backlog"
    );
    let broken = [
        (BEADS.replace(r#""Loans""#, "Loans"), "in:2: "),
        (BEADS.replace(r#""priority":0"#, r#""priority":9"#), "in:1: "),
        (TASKS.replace("[1]}", "[7]}"), "in:6: "),
        (TASKS.replace(r#""Letters","#, r#""Letters""#), "in:6: "),
        (ISSUES.replace("\"Fax\"", "[]"), "in:3: "),
    ];
    for (text, place) in broken {
        assert!(error(&text).starts_with(place), "{}", error(&text));
    }
}

#[test]
fn a_finished_item_may_name_one_that_is_gone() {
    let foreign = read(&TASKS.replace(r#""priority": "high""#, r#""dependencies": [7]"#));
    assert_eq!((foreign.items[0].after.len(), foreign.left_out.len()), (0, 1));
}

#[test]
fn the_way_a_file_was_saved_changes_nothing() {
    fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
        format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(bytes).collect()
    }
    let forms: [fn(&str) -> Vec<u8>; 9] = [
        |text| text.into(),
        |text| text.replace('\n', "\r\n").into(),
        |text| format!("\u{feff}{text}").into(),
        |text| utf16(text, u16::to_le_bytes),
        |text| utf16(text, u16::to_be_bytes),
        |text| text.trim_end().into(),
        |text| format!("\n{}\n", text.replace('\n', "\n\n")).into(),
        |text| text.replace('\n', "  \n").into(),
        |text| {
            ["closed", "done", "high", "blocks", "Shipped"]
                .iter()
                .fold(text.to_owned(), |text, word| text.replace(word, &word.to_uppercase()))
                .into()
        },
    ];
    let results = forms.map(|save| {
        let dir = tempfile::tempdir().unwrap();
        write_folder(dir.path(), save);
        let mut all = from_folder(dir.path()).unwrap().unwrap().items;
        for text in [BEADS, TASKS, ISSUES] {
            fs::write(dir.path().join("in"), save(text)).unwrap();
            all.extend(read(&read_text(&dir.path().join("in"), 10_000).unwrap()).items);
        }
        all.iter_mut().for_each(|item| item.place.clear());
        all
    });
    results.iter().for_each(|result| assert_eq!(*result, results[0]));
}

#[test]
fn refuses_what_is_too_large_or_not_text() {
    assert!(matches!(read_text(Path::new("/dev/zero"), 100), Err(Error::TooLarge { limit: 100, .. })));
    let file = tempfile::NamedTempFile::new().unwrap();
    for bytes in [&b"ok\nF\xfcr"[..], b"ok\n\0o\0k"] {
        fs::write(&file, bytes).unwrap();
        assert!(read_text(file.path(), 7).unwrap_err().to_string().contains(":2: this is not UTF-8"));
    }
}

#[test]
fn subtasks_never_add_a_cycle() {
    for seed in 0..500 {
        let mut random = fastrand::Rng::with_seed(seed);
        // Dependencies point down the list, and parents either way.
        let mut order: Vec<usize> = (0..8).collect();
        random.shuffle(&mut order);
        let lines = order.iter().enumerate().map(|(rank, &id)| {
            let link = |other, kind| serde_json::json!({"depends_on_id": format!("x-{other}"), "type": kind});
            let mut links: Vec<_> =
                (0..id).filter(|_| random.u8(..4) == 0).map(|other| link(other, "blocks")).collect();
            links.extend(random.choice(&order[..rank]).map(|&parent| link(parent, "parent-child")));
            serde_json::json!({"id": format!("x-{id}"), "title": "t", "dependencies": links}).to_string()
        });
        let mut left = read(&lines.collect::<Vec<_>>().join("\n")).items;
        while let Some(free) = left.iter().position(|item| left.iter().all(|other| !item.after.contains(&other.key))) {
            left.remove(free);
        }
        assert!(left.is_empty(), "seed {seed}: {left:?}");
    }
}
