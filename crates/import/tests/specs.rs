//! Specs and plans as their tools write them, and as people leave them.

use std::fs;
use std::path::PathBuf;

use prd_import::{Found, History, Item, Repository};
use prd_model::Status::{Done, Idea};
use prd_model::{AppendOnly, Work};
use prd_sdd::{boxes, plan};

const SPEC_KIT: &str = "\
# Tasks: Loans

- [P] marks a task that can run beside others

## Phase 1: Setup

- [X] T001 Create `src/desk.rs`

## Phase 2: Foundational (blocks US1)

- [ ] **T002** Add the table from data-model.md to src/store.rs

## Phase 3: User Story 1 - Borrow

### Task 9 is not a task

- [ ] T003 [P] [US1] Lend in `src/borrow.rs`, then run `make tests/all.rs`

## Phase 4: Retours

- [ ] T004 [US2] Take back in `src/give.rs`

## Phase 5: User Story 3 - Renew

- [ ] T005a [US3] Extend a loan (depends on T003)

## Phase 6: User Story 4 - Fees

- [ ] T006 [US4] Charge
- [ ] ~~T007 Send a fax~~

## Phase N: Polish

- [ ] T008 Tidy up

## Dependencies

- **User Story 2**: after Phase 2 - may use US1, but is independent of it
- **User Story 4 (P2)**: depends on US2; in parallel with US3
- Ship US2 once US1 is out

```
- [ ] T100 An example
```

## Validation checklist

- [ ] Every task names a file
";

const KIRO: &str = "\
# Implementation Plan

- [ ] 1. Catalogue
  - [x] 1.1 Store books
  - [ ]* 1.2 Test properties

- [ ] 2. Checkpoint - all tests pass

- [-] 3. Loans
- [x]3.1 Lend
- [~] 3.2 Take back
  - _File: src/give.ts_
  - _Requirements: 1.1_

- [ ] 4. Checkpoint storage
  - [ ] 4.1 Save

- [ ] 5. Letters
  - [ ] 5.1 Print
";

struct Project {
    _folder: tempfile::TempDir,
    root: PathBuf,
}

/// All that is in the folder is committed.
impl History for Project {
    fn committed_text(&self, path: &str) -> String {
        prd_backlog::read_text(&self.root.join(path), 1 << 20).unwrap()
    }

    fn is_unmerged(&self, _: &str) -> bool {
        false
    }
}

impl Project {
    fn with(files: &[(&str, impl AsRef<[u8]>)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        for (name, text) in files {
            fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
            fs::write(root.join(name), text).unwrap();
        }
        Project { _folder: folder, root }
    }

    fn read(&self, path: &str) -> prd_model::Result<Found> {
        let repository = Repository { root: &self.root, tree: &plan::Tree::new(&[], &self.root), history: self };
        let read = if path.ends_with(".md") { prd_import::from_markdown } else { prd_import::from_folder };
        read(&self.root.join(path), &repository)
    }

    fn items(&self) -> Vec<Item> {
        self.read("").unwrap().items
    }
}

fn spec_kit(spec: &str, tasks: &str) -> Item {
    let files =
        [("specs/001-loans/spec.md", spec), ("specs/001-loans/tasks.md", tasks), ("specs/001-loans/data-model.md", "")];
    Project::with(&files).items().remove(0)
}

fn kiro(tasks: &str) -> Item {
    Project::with(&[(".kiro/specs/loans/tasks.md", tasks)]).items().remove(0)
}

/// Each task as the scheduler gets it: "title < those that it waits for, and its files".
fn tasks(item: &Item) -> Vec<String> {
    let plan = plan::parse(item.plan.as_ref().expect("a plan"), &[], "/".as_ref());
    let describe = |(task, outline): (&plan::Task, prd_model::TaskOutline)| {
        let after = outline.after.iter().map(|number| number.to_string());
        format!("{} < {}", task.title, after.chain(outline.files).collect::<Vec<_>>().join(" ")).trim_end().to_owned()
    };
    plan.tasks.iter().zip(prd_sdd::outline(&plan, &AppendOnly::default())).map(describe).collect()
}

/// The task list after the card has landed.
fn landed(item: &Item, list: &str) -> String {
    let work = Work { plan: item.plan.clone(), checklist: item.checklist.clone(), ..Work::default() };
    boxes::tick(list, &boxes::checklist(&work).expect("a checklist").boxes)
}

fn open_boxes(list: &str) -> Vec<&str> {
    boxes::read(list).iter().filter(|checkbox| !checkbox.is_ticked).map(|checkbox| checkbox.text.trim()).collect()
}

#[test]
fn stories_wait_for_the_foundation_and_for_what_they_name() {
    let item = spec_kit("# Feature Specification: Lending desk\n", SPEC_KIT);
    assert_eq!((&*item.title, &*item.key), ("Lending desk", "spec:specs/001-loans"));
    let expected = [
        "Foundational (blocks US1) < src/store.rs",
        "User Story 1 - Borrow < 1 src/borrow.rs",
        "Retours < 1 src/give.rs",
        "User Story 3 - Renew < 1 2",
        "User Story 4 - Fees < 1 3",
        "Polish < 1 2 3 4 5",
    ];
    assert_eq!(tasks(&item), expected);
    let after = landed(&item, SPEC_KIT);
    assert_eq!(open_boxes(&after), ["~~T007 Send a fax~~", "Every task names a file"]);
    assert!(after.contains("- [X] T008") && after.contains("- [ ] T100"));
}

#[test]
fn kiros_checkpoints_heads_and_optional_boxes_are_no_work() {
    let item = kiro(KIRO);
    assert_eq!(tasks(&item), ["Loans < src/give.ts", "Checkpoint storage < 1", "Letters < 1 2"]);
    assert!(!item.plan.as_ref().unwrap().contains("Lend"));
    assert_eq!(open_boxes(&landed(&item, KIRO)), ["* 1.2 Test properties"]);
    assert_eq!(kiro(KIRO.split("- [-]").next().unwrap()).status, Done);
}

#[test]
fn waves_and_parallel_marks_free_groups_from_the_listed_order() {
    let with = |waves: &str| tasks(&kiro(&format!("{KIRO}\n## Graph\n\n```json\n{{\"waves\": [{waves}]}}\n```\n")));
    let side_by_side = with(r#"{"tasks": ["3.2", 4.1]}, {"tasks": ["5.1"]}"#);
    assert_eq!(side_by_side[1..], ["Checkpoint storage <", "Letters < 1 2"]);
    assert_eq!(with(r#"{"tasks": ["5.1"]}, {"tasks": ["3.2", "4.1"]}"#)[..2], ["Letters <", "Loans < 1 src/give.ts"]);
    assert_eq!(with(r#"{"tasks": ["3.2", "5.1"]}"#), tasks(&kiro(KIRO)));

    let marked = "- [ ] 1. A\n- [ ] 2. (P) B\n- [ ] 3. (P) C\n  - _Requirements: 2_\n- [ ] 4. (P) D\n  - _Depends: 2_\n- [ ] 5. E\n";
    assert_eq!(tasks(&kiro(marked)), ["A <", "B < 1", "C < 1", "D < 1 2", "E < 1 2 3 4"]);
}

#[test]
fn a_change_of_openspec_has_its_capabilities_and_keeps_its_key_in_the_archive() {
    let change = |folder: &str| {
        [
            ("proposal.md", "## Why\n\nSee `docs/why.md`.\n\n## Impact\n\n- `src/fees.ts`\n"),
            ("design.md", "## Context\n"),
            ("specs/fees/spec.md", "## ADDED Requirements\n\nA day costs a penny.\n"),
            ("tasks.md", "## 1. Rates\n\n* [x] 1.1 Set\n  1. [?] Round\n\n## 2. Docs\n\n+ [ ] 2.1 Write\n"),
        ]
        .map(|(name, text)| (format!("openspec/changes/{folder}/{name}"), text))
    };
    let project = |folders: &[&str]| {
        let files: Vec<_> = folders.iter().flat_map(|folder| change(folder)).collect();
        let files = files.iter().map(|(name, text)| (name.as_str(), *text));
        Project::with(&files.chain([("openspec/specs/2fa/spec.md", "")]).collect::<Vec<_>>()).items()
    };
    let [item] = &project(&["add-fees"])[..] else { panic!("one card") };
    assert_eq!(
        (&*item.title, &item.tags, &item.files),
        ("Add fees", &vec!["fees".into()], &vec!["src/fees.ts".into()])
    );
    assert!(item.body.contains("a penny") && item.body.contains("`openspec/changes/add-fees/design.md`"));
    assert_eq!(tasks(item), ["Rates <", "Docs < 1"]);
    let [again, archived] = &project(&["add-fees", "archive/2030-01-31-add-fees"])[..] else { panic!("two cards") };
    assert_eq!((&archived.key, archived.status, again.status), (&item.key, Done, Idea));
    assert_ne!(again.key, item.key);
}

#[test]
fn only_a_real_question_is_open() {
    for (text, is_open) in [
        ("- FR-1: keep it for [NEEDS CLARIFICATION: how long?]", true),
        ("- FR-1: keep it for a while [NEEDS CLARIFICATION]", true),
        ("## Open Questions\n\n1. **Who pays,\n   and when?**", true),
        ("## Open Questions\n\n- Who pays?\n  - The reader.\n- When? At once.\n\n## Next\n\n- Why?", false),
        ("- [x] No [NEEDS CLARIFICATION] markers remain", false),
        ("Use [NEEDS CLARIFICATION: specific question] or `[NEEDS CLARIFICATION: why]`", false),
        ("<!--\n[NEEDS CLARIFICATION: why]\n-->", false),
    ] {
        assert_eq!(spec_kit(text, SPEC_KIT).doubt.is_some(), is_open, "{text}");
        assert_eq!(spec_kit(text, "- [x] T001 All\n").doubt, None, "{text}");
    }
}

#[test]
fn a_project_gives_its_own_specs_and_says_what_it_left() {
    let project = Project::with(&[
        (".kiro/specs/due-dates/requirements.md", &b"# Requirements Document\n"[..]),
        (".kiro/specs/broken/requirements.md", b"F\xfcr"),
        ("specs/002-fees/spec.md", b"# Feature Specification: [FEATURE NAME]\n"),
        ("specs/002-fees/checklists/requirements.md", b"- [ ] Is it clear?\n"),
        ("docs/plan.md", b"# Plan\n\n## Task 1: A\n"),
        ("tests/data/specs/001-sample/spec.md", b""),
        ("node_modules/x/specs/001-theirs/spec.md", b""),
    ]);
    let found = project.read("").unwrap();
    let cards: Vec<_> = found.items.iter().map(|item| (item.title.as_str(), item.plan.is_some())).collect();
    assert_eq!(cards, [("Due dates", false), ("Fees", false)]);
    let [skipped, left] = &found.notes[..] else { panic!("{:?}", found.notes) };
    assert!(skipped.contains("not UTF-8") && left.contains("001-sample") && !left.contains("theirs"));
    assert_eq!(project.read("specs/002-fees").unwrap().items[0].key, found.items[1].key);
}

#[test]
fn a_list_past_the_limit_is_refused() {
    let list: String = (1..=501).map(|number| format!("- [ ] {number}. Work\n")).collect();
    assert!(Project::with(&[("tasks.md", list)]).read("tasks.md").unwrap_err().message.contains("the limit is 500"));
}

#[test]
fn the_ticked_and_the_complete_tasks_of_a_plan_are_left_out() {
    let plan = "# Plan\n\n## Task 1: A\n\n- [x] Step\n\n## Task 2: B\n\n- [x] Step\n- [ ] Step\n\n## Task 3: C\n\n## Self-review\n\n- [x] All is covered\n";
    let read = |ledger: &str| {
        Project::with(&[("plan.md", plan), (".superpowers/sdd/plan/progress.md", ledger)]).items().remove(0)
    };
    assert_eq!(tasks(&read("# SDD ledger — plan: other/plan.md\nTask 2: complete\n")), ["B <", "C < 1"]);
    assert_eq!(tasks(&read("# SDD ledger — plan: plan.md\n- T2: complete\n")), ["C <"]);
    assert_eq!(read("# SDD ledger — plan: plan.md\nTask 2: complete\nTask 3: complete\n").status, Done);
}

#[test]
fn the_way_a_list_was_saved_changes_nothing() {
    let forms: [fn(&str) -> String; 9] = [
        |text| text.replace('\n', "\r\n"),
        |text| format!("\u{feff}{text}"),
        |text| text.replace('\n', "\n\n"),
        |text| text.replace('\n', "  \n"),
        |text| text.trim_end().to_owned(),
        |text| text.replace("\n  ", "\n\t"),
        |text| text.replace("- [", "* ["),
        |text| text.replace("[ ]", "[]"),
        |text| text.replace("# ", "#\u{a0}").replace("- [ ] ", "-\u{a0}[\u{a0}]\u{a0}"),
    ];
    type Read = fn(&str) -> Item;
    let readers: [(_, Read); 2] = [(SPEC_KIT, |text| spec_kit("", text)), (KIRO, kiro)];
    for (clean, read) in readers {
        for saved in forms.map(|form| form(clean)) {
            assert_eq!(tasks(&read(&saved)), tasks(&read(clean)), "{saved}");
            assert_eq!(open_boxes(&landed(&read(&saved), &saved)), open_boxes(&landed(&read(clean), clean)), "{saved}");
        }
    }
}

#[test]
fn a_list_whose_lines_end_in_cr_is_ticked_too() {
    let saved = KIRO.replace('\n', "\r");
    assert_eq!(landed(&kiro(&saved), &saved), landed(&kiro(KIRO), KIRO).replace('\n', "\r"));
}

#[test]
fn each_open_box_is_planned_once_and_a_landed_spec_is_done() {
    let others = [
        "## Phase 2: User Story 1",
        "### Task 1: A",
        "# B",
        "```",
        "Text",
        "",
        "  - Detail",
        "**Files:**",
        "Depends on: none",
    ];
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut line = |number: usize| {
            let id = [format!("T{number:03}"), format!("{number}."), format!("{}.1", number / 2), String::new()];
            let indent = " ".repeat(2 * random.usize(..3));
            let mark = random.choice([" ", " ", "x", "-"]).unwrap();
            match random.bool() {
                true => format!("{indent}- [{mark}] {} work{number}!\n", random.choice(id).unwrap()),
                false => format!("{}\n", random.choice(others).unwrap()),
            }
        };
        let list: String = (1..25).map(&mut line).collect();
        let read = |list: &str| {
            let files = [("openspec/changes/a/tasks.md", list)];
            Project::with(&files).items().remove(0)
        };
        let item = read(&list);
        let open = open_boxes(&list);
        if open.is_empty() {
            continue;
        }
        let text = item.plan.as_deref().unwrap();
        assert_eq!(tasks(&item).len(), text.matches("\n### Task ").count(), "seed {seed}");
        assert!(open.iter().all(|name| text.matches(*name).count() == 1), "seed {seed}");
        let after = landed(&item, &list);
        assert_eq!((after.len(), read(&after).status), (list.len(), Done), "seed {seed}:\n{list}\n{text}");
    }
}
