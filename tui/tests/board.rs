//! Keys in, screens out.

use crossterm::event::KeyCode;
use prd_git::{PatchLine, PatchedFile};
use prd_model::{CardId, Comment};
use prd_runner::{Digest, OpenFinding, Report, Response, Since, by_urgency};
use prd_tui::diff::{Diff, paint};
use prd_tui::{App, Effect, Loaded, Sheet, page};
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use serde_json::{Value, from_value, json};

fn card(id: u32, title: &str, status: &str, more: Value) -> Value {
    let mut card = json!({"id": id, "title": title, "body": "", "status": status, "files": [], "tags": [], "labels": [], "after": [],
        "priority": 2, "size": "m", "lite": false, "blockers": [], "since": 0});
    card.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    card
}

fn response() -> Response {
    let cards = json!([
        card(1, "Set up the database", "done", json!({"cost": 1.5})),
        card(
            2,
            "Rate-limit logins",
            "running",
            json!({"reason": "task 2/5, review, round 1", "action": "Read src/auth.rs\u{1b}[2J", "cost": 0.42})
        ),
        card(
            3,
            "登录失败时记录日志 🔐 and a title that is far too long for its column",
            "conflict",
            json!({"reason": "shares src/auth.rs with 2 (9 of 41 nearby changes collided)", "blockers": [{"id": 2, "why": "file", "on": ["src/auth.rs"]}]})
        ),
        card(
            4,
            "Document the limits",
            "waiting",
            json!({"reason": "comes after 3", "blockers": [{"id": 3, "why": "after", "on": []}]})
        ),
        card(5, "Export as CSV", "blocked", json!({"reason": "Comma or semicolon?", "need": "answer"})),
        card(6, "Dark mode", "idea", json!({"labels": ["ui"]})),
        card(7, "Faster search", "ready", json!({"priority": 0})),
        card(8, "Upgrade the parser", "review", json!({"reason": "it was added with --hold", "need": "decision"})),
    ]);
    let run = json!({"pid": 1, "checkout": "", "target": "main", "started": 0, "jobs": 4, "busy": 1, "spent": 1.92});
    Response { cards: from_value(cards).unwrap(), run: from_value(run).unwrap(), ..Response::default() }
}

fn app() -> App {
    let mut app = App::default();
    app.take(Loaded::Cards(Box::new(response())));
    app
}

fn press(app: &mut App, keys: &str) -> Option<Effect> {
    let code = |key| match key {
        '\n' => KeyCode::Enter,
        '\t' => KeyCode::Tab,
        '\u{1b}' => KeyCode::Esc,
        key => KeyCode::Char(key),
    };
    keys.chars().fold(None, |_, key| app.key(code(key).into()))
}

fn screen(app: &mut App, width: u16, height: u16) -> String {
    let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
    terminal.draw(|frame| prd_tui::draw(frame, app, 200_000)).unwrap();
    terminal.backend().to_string()
}

fn with_views() -> App {
    let mut app = app();
    let hunk = json!({"line": 12, "function": "limit", "base": "let most = 5;\n", "sides": ["let most = 10;\n", "let most = config.most;\n"]});
    let mut report = Report::default();
    report.cards = from_value(json!([2, 5, 8])).unwrap();
    report.conflicts = from_value(json!([
        {"cards": [2, 8], "kind": "text", "path": "src/auth.rs", "detail": "both changed the same lines", "hunks": [hunk]},
        {"cards": [5], "kind": "symbol", "path": "src/csv.rs", "detail": "the target removes or renames `rows`"},
    ]))
    .unwrap();
    app.take(Loaded::Report(report));
    let spans = [
        (1, 1, json!("implement"), 0, 60),
        (1, 1, json!("review"), 60, 80),
        (2, 2, json!("plan"), 0, 30),
        (2, 2, json!("implement"), 40, 200),
    ];
    let spans = spans.map(|(job, card, role, from, to)| json!({"job": job, "card": card, "role": role, "from": from * 1000, "to": to * 1000}));
    let cards = response().cards;
    let findings = vec![OpenFinding { card: CardId(1), text: "src/db.rs:4: the name `x` says little".into() }];
    app.take(Loaded::Digest(Digest {
        needs_you: by_urgency(&cards),
        landed: cards[..1].into(),
        proposed: cards[5..6].into(),
        findings,
    }));
    app.take(Loaded::Timeline(from_value(json!(spans)).unwrap()));
    app.take(Loaded::Page(prd_tui::Want::Graph, page::graph(&response().cards[1..])));
    app
}

#[test]
fn every_view_narrow_and_wide() {
    for (name, keys) in [
        ("lanes", "kk"),
        ("graph", "2"),
        ("matrix", "3lll"),
        ("timeline", "4"),
        ("help", "?"),
        ("summary", "5"),
        ("answer", "tA comma"),
    ] {
        let mut app = with_views();
        press(&mut app, keys);
        insta::assert_snapshot!(name, format!("{}\n{}", screen(&mut app, 80, 24), screen(&mut app, 160, 24)));
    }
}

#[test]
fn an_empty_board_says_what_to_do() {
    let mut app = App::default();
    app.take(Loaded::Cards(Box::default()));
    assert!(screen(&mut app, 80, 24).contains("Press a to add an idea"));
}

#[test]
fn keys_become_requests_and_the_destructive_ones_ask_first() {
    for (keys, effect) in [
        ("aNew idea\n", r#"Add(Spec { title: "New idea""#),
        ("tComma\n", r#"ids: [CardId(5)], action: Answer("Comma")"#),
        ("/ui\ny", "ids: [CardId(6)], action: Approve"),
        ("g+", "priority: Some(1)"),
        ("jm", "None"),
        ("jmy", "ids: [CardId(8)], action: Merge"),
        ("dn", "None"),
        ("dy", "action: Drop"),
        ("]", "Jobs(5)"),
        ("p", "Pause(true)"),
        ("2s", "None"),
    ] {
        let got = format!("{:?}", press(&mut app(), keys));
        assert!(got.contains(effect) && (effect == "None") == (got == "None"), "{keys:?}: {got}");
    }
    let mut owner = app();
    owner.owns_run = true;
    assert!(press(&mut owner, "q").is_none() && matches!(press(&mut owner, "y"), Some(Effect::Quit)));
}

#[test]
fn the_selection_follows_its_card_to_another_lane() {
    let mut app = app();
    let mut moved = response();
    moved.cards[4].status = from_value(json!("running")).unwrap();
    moved.cards[4].need = None;
    app.take(Loaded::Cards(Box::new(moved)));
    assert!(screen(&mut app, 80, 24).contains("▸● 5 Export as CSV"));
}

#[test]
fn no_keys_at_no_size_panic_or_let_an_escape_through() {
    for seed in 0..60 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut app = with_views();
        for _ in 0..25 {
            press(
                &mut app,
                &rng.choice("12345jkhlgG \n\t\u{1b}at/?dm界vcsx[]npi".chars().collect::<Vec<_>>()).unwrap().to_string(),
            );
            app.take(Loaded::Page(app.want(), page::Page::of(&"a \u{1b}[2J line\n".repeat(rng.usize(..50)))));
            app.take(Loaded::Review(sheet()));
            assert!(!screen(&mut app, rng.u16(1..170), rng.u16(1..40)).contains('\u{1b}'), "seed {seed}");
        }
    }
}

fn diff(last: char) -> std::sync::Arc<Diff> {
    let long = "let note = \"a line that is much too long for a narrow screen, with \u{1b}[2J and 界 in it\";";
    let lines = [
        ('@', 0, "fn limit() {"),
        (' ', 10, "let window = 60;"),
        ('-', 11, "let most = 5;"),
        ('+', 11, "let most = 10;"),
        (last, 12, long),
        (' ', 13, "}"),
    ];
    let lines = lines.map(|(sign, number, text)| PatchLine { sign, number, text: text.into() });
    let file = |path: &str, remark: &str, lines| PatchedFile { path: path.into(), remark: remark.into(), lines };
    Diff::new(vec![file("src/auth.rs", "", lines.into()), file("logo.png", "binary", Vec::new())]).into()
}

fn sheet() -> Sheet {
    let diff = diff('+');
    let drafts = vec![Comment { at: "src/auth.rs:10-11".parse().ok(), ..Comment::plain("Why ten?") }];
    Sheet { card: CardId(8), since: Since::Review, brief: page::Page::of("Files"), diff, drafts, was_reviewed: true }
}

fn reviewing() -> App {
    let mut app = app();
    press(&mut app, "jv");
    app.take(Loaded::Review(sheet()));
    app
}

#[test]
fn the_review_screen_narrow_and_wide() {
    let mut app = reviewing();
    insta::assert_snapshot!("review", format!("{}\n{}", screen(&mut app, 80, 24), screen(&mut app, 160, 24)));
}

#[test]
fn review_keys_become_comments_on_the_right_lines() {
    for (keys, effect) in [
        ("]jjcWhy\n", "first: 10, last: 10, is_removed: false"),
        ("j\njjjcWhy\n", "first: 11, last: 11, is_removed: true"),
        ("njvjjjcWhy\n", "first: 10, last: 12, is_removed: false"),
        ("cAll of it\n", r#"Draft(Comment { text: "All of it", at: None"#),
        ("njjjx", r#"Discard(Comment { text: "Why ten?""#),
        ("s\n", r#"Comment(Comment { text: """#),
        ("my", "ids: [CardId(8)], action: Merge"),
    ] {
        let got = format!("{:?}", press(&mut reviewing(), keys));
        assert!(got.contains(effect), "{keys:?}: {got}");
    }
}

#[test]
fn a_diff_gets_syntax_colours_and_its_changed_words() {
    let diff = diff(' ');
    paint(&std::sync::Arc::downgrade(&diff), || {});
    let parts = diff.rows[4].painted.get().unwrap();
    assert!(parts[0].content == "let" && parts[0].style.fg.is_some(), "{parts:?}");
    assert!(parts.iter().any(|part| part.content == "10" && part.style == page::GOOD.reversed()), "{parts:?}");
}

#[test]
fn one_key_turns_a_finding_into_a_card_and_a_paste_keeps_its_lines() {
    let got = format!("{:?}", press(&mut with_views(), "5Gy"));
    assert!(got.contains("Add(Spec { title: \"src/db.rs:4: the name"), "{got}");
    let mut app = app();
    press(&mut app, "t");
    app.paste("One\r\nTwo");
    assert!(format!("{:?}", press(&mut app, "\n")).contains(r#"Answer("One\nTwo")"#));
}
