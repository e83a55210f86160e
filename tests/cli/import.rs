//! Bringing cards in.

use serde_json::json;

use crate::fixture::{Fixture, has};

const PLAN: &str = "# Search Implementation Plan\n\n### Task 1: Index\n\n**Files:**\n- Create: `src/index.rs`\n- Modify: `shared.txt`\n\n### Task 2: Query\n";
const BEADS: &str = r#"{"id":"x-1","title":"Schema","status":"closed","priority":0,"issue_type":"task"}
{"id":"x-2","title":"Search","status":"open","priority":1,"issue_type":"task","acceptance_criteria":"Fast","dependencies":[{"issue_id":"x-2","depends_on_id":"x-1","type":"blocks"}]}
"#;

#[test]
fn own_lines_need_only_a_title_and_keep_their_links_when_renumbered() {
    let fx = Fixture::new();
    fx.prd("add First").exits(0);
    fx.write("../in.jsonl", "{\"id\": 1, \"title\": \"B\", \"after\": [2], \"status\": \"waiting\", \"colour\": 1}\n{\"id\": 2, \"title\": \"A\"}\n{\"title\": \"C\"}\n");
    fx.prd("import ../in.jsonl --dry-run").exits(0).says("Would add or update 3 cards");
    assert_eq!(fx.statuses(), "idea");
    fx.prd("import ../in.jsonl").exits(0).says("left out: the keys colour");
    fx.prd("import ../in.jsonl").exits(0);
    assert_eq!((fx.statuses().as_str(), &fx.card(2)["after"]), ("idea waiting idea idea", &json!([3])));
}

#[test]
fn a_bad_record_names_its_line_and_imports_nothing() {
    let fx = Fixture::new();
    for (bad, cause) in [
        (r#"{"title": "B""#, "not JSON"),
        (r#"{"body": "B"}"#, "needs a title"),
        (r#"{"title": "B", "priority": "high"}"#, "priority"),
        (r#"{"title": "B", "status": "wip"}"#, "none of idea, ready"),
        (r#"{"title": "B", "after": [7]}"#, "no card 7"),
        (r#"{"title": "B", "files": ["../x"]}"#, "outside"),
        (r#"{"title": "B", "id": 1}"#, "same id"),
        (r#"{"title": "B", "record": {"work": {"branch": "main"}}}"#, "not one that prd makes"),
    ] {
        fx.write("../in.jsonl", &format!("{{\"id\": 1, \"title\": \"A\"}}\n\n{bad}\n"));
        fx.prd("import ../in.jsonl").exits(1).says("in.jsonl: line 3").says(cause);
    }
    assert_eq!(fx.statuses(), "");
}

#[test]
fn importing_another_tools_backlog_again_updates_and_keeps_what_was_set_here() {
    let fx = Fixture::new();
    fx.write("../issues.jsonl", BEADS);
    fx.sh("prd import ../issues.jsonl; prd edit 2 --file src/search.rs");
    assert_eq!(fx.statuses(), "done idea");
    fx.write("../issues.jsonl", &BEADS.replace("Search", "Find"));
    fx.prd("import ../issues.jsonl --ready").exits(0);
    let card = fx.card(2);
    assert_eq!(
        json!([fx.statuses(), card["title"], card["files"], card["after"], card["priority"]]),
        json!(["done ready", "Find", ["src/search.rs"], [1], 1])
    );
}

#[test]
fn a_folder_of_plans_becomes_a_card_each() {
    let fx = Fixture::with("ahead = false");
    fx.write("docs/a.md", PLAN);
    fx.write("docs/old/b.md", "# Vague\n\n## Task 1: Think\n\n## Task 2: Do\n");
    fx.write("docs/README.md", "# Plans\n\nThey live here.\n");
    fx.prd("import docs").exits(0).says("left out: docs/README.md");
    fx.prd("import docs --ready").exits(0);
    assert_eq!(
        json!([fx.statuses(), fx.card(1)["files"], fx.card(2)["files"]]),
        json!(["ready ready", ["shared.txt", "src/index.rs"], []])
    );
    fx.prd("run").exits(0);
    assert_eq!(fx.calls(1), "implement 1, review 1, implement 2, review 2, review");
}

#[test]
fn files_as_people_save_them_give_the_clean_files_result() {
    let utf16 = |text: &str| [0xfeff].into_iter().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    let forms: [fn(&str) -> Vec<u8>; 7] = [
        |text| text.into(),
        |text| text.replace('\n', "\r\n").into(),
        |text| format!("\u{feff}{text}").into(),
        |text| format!("\n\n{}", text.replace('\n', "\n\n")).into(),
        |text| text.replace('\n', "  \n").into(),
        |text| text.trim_end().into(),
        utf16,
    ];
    let own = "{\"title\": \"Crème\", \"files\": [\"db/1.sql\"], \"status\": \"ready\"}\n{\"title\": \"B\", \"files\": [\"db/2.sql\"], \"status\": \"ready\"}\n";
    let results = forms.map(|form| {
        let fx = Fixture::empty("repo");
        for (name, text) in
            [("prd.toml", "[tags]\ndb = ['db/**']\n"), ("plan.md", PLAN), ("own.jsonl", own), ("beads.jsonl", BEADS)]
        {
            std::fs::write(fx.repo.join(name), form(text)).unwrap();
        }
        fx.sh("git init -q; prd import own.jsonl; prd import beads.jsonl; prd add --plan plan.md");
        fx.sh("prd status --json | sed 's/\"since\":[0-9]*//g'; prd show 5 | grep 'to do'")
    });
    assert!(results[0].contains("\"on\":[\"db\"]") && results[0].contains("2. Query"), "{}", results[0]);
    results.iter().for_each(|result| assert_eq!(result, &results[0]));

    let fx = Fixture::with("Land = 'Review'\n[Limits]\nIn_Review = 3");
    fx.write("../own.jsonl", "{\"Title\": \"A\", \"STATUS\": \"Ready\", \"Size\": \"L\", \"lite\": true}");
    fx.prd("import ../own.jsonl").exits(0);
    fx.prd("run").exits(3).says("holds every card");
}

#[test]
fn importing_again_keeps_edits_and_takes_what_the_source_has_changed() {
    let fx = Fixture::new();
    let issue = |title: &str, label: &str| {
        let issue = serde_json::json!([{"number": 1, "title": title, "body": "Theirs", "state": "OPEN", "labels": [{"name": label}]}]);
        fx.write("../issues.json", &issue.to_string());
        fx.prd("import ../issues.json").exits(0);
    };
    issue("Old", "bug");
    fx.sh("prd add Other; prd edit 1 --body Mine --priority 0 --after 2 --label mine --remove-label bug");
    issue("New", "feature");
    let card = fx.card(1);
    assert_eq!(
        serde_json::json!(["title", "body", "priority", "after", "labels"].map(|key| &card[key])),
        serde_json::json!(["New", "Mine", 0, [2], ["mine", "feature"]])
    );
}

#[test]
fn another_projects_items_never_replace_cards_with_the_same_ids() {
    let fx = Fixture::new();
    let tasks = |names: [&str; 2]| {
        let task = |id: usize| json!({"id": id, "title": names[id - 1], "description": format!("All of {}", names[id - 1]), "status": "pending", "dependencies": []});
        fx.write("../tasks.json", &json!({"master": {"tasks": [task(1), task(2)]}}).to_string());
    };
    tasks(["Schema", "Search"]);
    fx.prd("import ../tasks.json").exits(0);
    tasks(["Tables", "Search"]);
    fx.prd("import ../tasks.json").exits(0);
    tasks(["Logo", "Menu"]);
    fx.prd("import ../tasks.json").exits(1).says("\"Logo\" would replace card 1, \"Tables\"").says("--project");
    fx.sh("prd import ../tasks.json --project site; prd import ../tasks.json --project site");
    assert_eq!(fx.statuses(), "idea idea idea idea");
    assert_eq!([1, 2, 3, 4].map(|id| fx.card(id)["title"].clone()), ["Tables", "Search", "Logo", "Menu"]);
}

fn task_master(fx: &Fixture, tasks: serde_json::Value) {
    fx.write("../tasks.json", &json!({"tasks": tasks}).to_string());
}

#[test]
fn one_matching_id_is_an_update_only_if_its_text_or_a_person_says_so() {
    let fx = Fixture::new();
    task_master(&fx, json!([{"id": 1, "title": "Schema"}]));
    fx.prd("import ../tasks.json").exits(0);
    task_master(&fx, json!([{"id": 1, "title": "Logo"}, {"id": 2, "title": "Menu"}]));
    fx.prd("import ../tasks.json").exits(1).says("\"Logo\" would replace card 1").says("--same-project");
    fx.prd("import ../tasks.json --same-project").exits(0);
    assert_eq!((fx.statuses().as_str(), &fx.card(1)["title"]), ("idea idea", &json!("Logo")));
}

#[test]
fn a_card_stays_with_its_item_while_another_takes_its_id_and_gives_it_up() {
    let fx = Fixture::new();
    let [schema, logo] = ["Schema", "Logo"].map(|title| json!({"id": 1, "title": title}));
    for tasks in [json!([schema]), json!([logo, schema]), json!([schema, logo]), json!([logo])] {
        task_master(&fx, tasks);
        fx.prd("import ../tasks.json").exits(0);
    }
    assert_eq!(fx.statuses(), "idea idea");
    assert_eq!([1, 2].map(|id| fx.card(id)["title"].clone()), ["Schema", "Logo"]);
}

#[test]
fn an_untidy_backlog_gives_its_sound_items_and_one_list_of_the_rest() {
    let fx = Fixture::new();
    task_master(&fx, json!([{"id": 1, "title": "A"}, {"id": 2}, {"id": 3, "title": "C", "dependencies": [9]}]));
    fx.prd("import ../tasks.json --ready").exits(0).says("skipped: ").says("kept as an idea: ");
    assert_eq!(fx.statuses(), "ready idea");
    fx.prd("show 2").says("it depends on taskmaster:master:9, which is missing");
    fx.sh("prd approve 2; prd import ../tasks.json");
    assert_eq!(fx.statuses(), "ready ready");
}

#[test]
fn a_plan_with_tasks_that_were_not_read_says_so() {
    let fx = Fixture::new();
    fx.write("../plan.md", "# Search\n\n## 1. Index\n\n## 2. Query\n");
    fx.prd("add Other").exits(0);
    for command in
        ["add --plan ../plan.md", "add --quiet --plan ../plan.md", "import ../plan.md", "edit 1 --plan ../plan.md"]
    {
        fx.prd(command).exits(0).says("is read as 1 task, and none starts at \"1. Index\", \"2. Query\"");
    }
}

#[test]
fn a_plan_goes_on_where_its_ledger_ends() {
    let fx = Fixture::new();
    let header =
        "# Search Implementation Plan\n\n**Spec:** `docs/design.md`\n\n## Review Focus\n\n1. Empty queries\n\n";
    fx.write("docs/plan.md", &format!("{header}### Task 1: Index\n\n### Task 2: Query\n\n### Task 3: Rank\n"));
    fx.write("docs/design.md", "# Design\n\nUse trigrams.\n");
    let landed = fx.sh("git rev-parse --short HEAD");
    let elsewhere = fx.sh("git commit-tree -p HEAD -m Aside 'HEAD^{tree}'");
    fx.write(".superpowers/sdd/plan-docs/plan-path", "docs/plan.md\n");
    let ledger = format!(
        "# SDD ledger\nRuling: no stemming\nTask 1: complete (commits abcdef0..{landed}, tests: make → ok)\n\
         Task 2: complete (commits {landed}..{elsewhere}, review clean)\n"
    );
    fx.write(".superpowers/sdd/plan-docs/progress.md", &ledger);
    fx.prd("import docs/plan.md --ready").exits(0).says("1 finished task").says("not on this branch");
    fx.prd("run").exits(0);
    assert_eq!(fx.calls(1).matches("implement").count(), 2);
    let prompt = fx.prompt(1, "implement", 1);
    for part in ["### Task 2: Query", "no stemming", "Use trigrams.", "Empty queries", "the plan's Spec line"] {
        has(&prompt, part);
    }
}

#[test]
fn an_edited_line_brings_in_neither_an_unsound_outline_nor_an_unknown_agent() {
    let fx = Fixture::new();
    let outline = r#""record": {"card": {"footprint": {"tasks": [{"files": [], "after": [9]}]}}}"#;
    fx.write("../lines", &format!(r#"{{"title": "A", "key": "k", "status": "ready", {outline}}}"#));
    fx.sh("prd import ../lines; prd status");
    fx.write("../lines", r#"{"title": "A", "key": "k", "agent": "nobody"}"#);
    fx.prd("import ../lines").exits(1).says("there is no agent named nobody");
}

#[test]
fn adding_a_plan_that_is_partly_finished_leaves_those_tasks_out() {
    let fx = Fixture::new();
    let task = |number, mark, tick| {
        format!("### Task {number}: Part{mark}\n\n**Files:**\n- Create: `{number}.rs`\n\n- [{tick}] Write it\n\n")
    };
    fx.write("../plan.md", &[task(1, " ✅ COMPLETED", ' '), task(2, "", 'x'), task(3, "", ' ')].concat());
    has(&fx.sh("prd add --plan ../plan.md 2>&1"), "not built again: 2 finished tasks");
    assert_eq!(fx.card(1)["files"], serde_json::json!(["3.rs"]));
    fx.write("../plan.md", &task(1, "", 'x'));
    has(&fx.sh("prd add --plan ../plan.md; prd plan 2"), "### Task 1");
}
