//! Constructed clashes in every language, and changes that only look like them.

use prd_symbols::ClashKind::{BothAdd, ParametersChanged, Removed};
use prd_symbols::{Clash, ClashKind, FileChange, Side, clashes, definitions, enclosing, supported};

fn side(files: &[(&str, &str, &str)]) -> Side {
    let change = |&(path, before, after): &(&str, &str, &str)| FileChange {
        path: path.into(),
        before: before.into(),
        after: after.into(),
    };
    Side::new(files.iter().map(change).collect())
}

fn kinds(a: &Side, b: &Side) -> Vec<ClashKind> {
    clashes(a, b).into_iter().map(|clash| clash.kind).collect()
}

/// One side replaces `from` with `to` in `library`, and the other adds the file `user`.
#[track_caller]
fn check((path, text): (&str, &str), (from, to): (&str, &str), user: (&str, &str), expected: &[ClashKind]) {
    assert!(text.contains(from));
    let a = side(&[(path, text, &text.replace(from, to))]);
    let b = side(&[(user.0, "", user.1)]);
    assert_eq!(kinds(&a, &b), expected, "{from} -> {to} against {}", user.1);
    assert_eq!(kinds(&b, &a), expected);
}

const RUST: (&str, &str) = (
    "src/shop/cart.rs",
    "pub struct Cart;\nimpl Cart {\n    pub fn add(&mut self, id: u32) {}\n}\npub fn total(\n    net: u32,\n) -> u32 {\n    net\n}\n",
);
const PYTHON: (&str, &str) = (
    "shop/cart.py",
    "class Cart:\n    def __init__(self, owner):\n        pass\n\n    def add(self, id):\n        pass\n\ndef total(net):\n    return net\n",
);
const JS: (&str, &str) =
    ("src/cart.js", "export class Cart {\n  add(id) {}\n}\nexport function total(net) {\n  return net;\n}\n");
const TS: (&str, &str) =
    ("src/cart.ts", "export class Cart {\n  add(id: number) {}\n}\nexport const total = (net: number) => net;\n");
const GO: (&str, &str) = (
    "shop/cart.go",
    "package shop\ntype Cart struct{}\nfunc (c *Cart) add(id int) {}\nfunc total(net int) int { return net }\n",
);
const JAVA: (&str, &str) = (
    "src/shop/Cart.java",
    "package shop;\npublic class Cart {\n  void add(int id) {}\n  static int total(int net) { return net; }\n}\n",
);

#[test]
fn finds_broken_functions_and_methods_in_every_language() {
    let js = "import { Cart, total } from './cart';\nfunction pay() {\n  const c = new Cart();\n  c.add(1);\n  total(2);\n}\n";
    let cases = [
        (
            RUST,
            "net: u32,",
            ", n: u32",
            (
                "src/pay.rs",
                "use crate::shop::cart::{self, Cart};\nfn pay(c: &mut Cart) {\n    c.add(1);\n    assert_eq!(cart::total(2), 2);\n}\n",
            ),
        ),
        (
            PYTHON,
            "(net",
            ", n",
            ("pay.py", "from shop.cart import Cart, total\ndef pay():\n    c = Cart(0)\n    c.add(1)\n    total(2)\n"),
        ),
        (JS, "(net", ", n", ("src/pay.js", js)),
        (TS, "(net: number", ", n: number", ("src/pay.tsx", js)),
        (GO, "(net int", ", n int", ("shop/pay.go", "package shop\nfunc pay(c *Cart) {\n\tc.add(1)\n\ttotal(2)\n}\n")),
        (
            JAVA,
            "(int net",
            ", int n",
            (
                "src/app/Pay.java",
                "package app;\nimport shop.Cart;\nclass Pay {\n  void pay(Cart c) {\n    c.add(1);\n    Cart.total(2);\n  }\n}\n",
            ),
        ),
    ];
    for (library, parameter, extra, user) in cases {
        let longer = if library == RUST { format!("{parameter}\n    n: u32,") } else { format!("{parameter}{extra}") };
        check(library, (parameter, &longer), user, &[ParametersChanged]);
        check(library, ("total", "sum"), user, &[Removed]);
        check(library, ("add", "put"), user, &[Removed]);
        check(library, ("net", "amount"), user, &[]);
        let method = library.1.lines().find(|line| line.contains("add(")).unwrap();
        let (head, tail) = method.rsplit_once(')').unwrap();
        check(library, (method, &format!("{head}{extra}){tail}")), user, &[ParametersChanged]);
        let deleted = clashes(&side(&[(library.0, library.1, "")]), &side(&[(user.0, "", user.1)]));
        assert_eq!(deleted.iter().map(|clash| &clash.name).collect::<Vec<_>>(), ["Cart", "add", "total"]);
    }
}

#[test]
fn says_where_the_use_is_and_who_changed_the_definition() {
    let user = side(&[("pay.py", "import shop.cart\n", "import shop.cart\n\nshop.cart.total(1)\n")]);
    let found = clashes(&user, &side(&[(PYTHON.0, PYTHON.1, &PYTHON.1.replace("total", "sum"))]));
    let name = "total".into();
    let path = "pay.py".into();
    let defined_in = PYTHON.0.into();
    assert_eq!(found, [Clash { name, path, line: 3, defined_in, kind: Removed, definer: 1 }]);
}

#[test]
fn follows_each_way_of_reaching_a_definition() {
    let exported = ("shop/cart.go", "package shop\nfunc Total() {}\n");
    check(
        exported,
        ("Total", "Sum"),
        ("main.go", "package main\nimport (\n\"fmt\"\n\"x.test/app/shop\"\n)\nfunc main() { shop.Total() }\n"),
        &[Removed],
    );
    for user in [
        ("src/shop/pay.rs", "use super::cart::*;\nfn pay() { total(1); }"),
        ("src/main.rs", "mod shop;\nfn main() { shop::cart::total(1); }"),
        ("tests/pay.rs", "use app::shop::total as sum;"),
    ] {
        check(RUST, ("total", "sum"), user, &[Removed]);
    }
    check(PYTHON, ("total", "sum"), ("shop/pay.py", "from . import cart\ncart.total(1)\n"), &[Removed]);
    check(JS, ("total", "sum"), ("test/pay.js", "const cart = require('../src/cart');\ncart.total(1);\n"), &[Removed]);
    check(
        ("packages/shop/src/cart.ts", TS.1),
        ("total", "sum"),
        ("web/pay.ts", "import { total } from '@x/shop/cart';\n"),
        &[Removed],
    );
    check(TS, ("total", "sum"), ("src/ui/pay.ts", "import { total } from '@/cart';\n"), &[Removed]);
    for ((path, text), call) in
        [(RUST, "fn pay() { total(1); }\n"), (PYTHON, "def pay():\n    total(1)\n"), (JS, "total(1);\n")]
    {
        let renamed = side(&[(path, text, &text.replace("total", "sum"))]);
        assert_eq!(kinds(&renamed, &side(&[(path, text, &format!("{text}{call}"))])), [Removed], "{path}");
    }
}

#[test]
fn judges_a_call_by_its_arguments() {
    let user = |call| format!("from shop.cart import *\n{call}\n");
    check(PYTHON, ("owner", "owner, shop"), ("pay.py", &user("Cart(1)")), &[ParametersChanged]);
    check(PYTHON, ("net", "amount"), ("pay.py", &user("total(net=1)")), &[ParametersChanged]);
    check(PYTHON, ("(net", "(net, tax=0, *rest"), ("pay.py", &user("total(1)")), &[]);
    check(PYTHON, ("(net", "(net, tax"), ("pay.py", &user("total(*both)")), &[]);
    let user = ("src/pay.ts", "import { total } from './cart';\ntotal(1);\n");
    check(TS, ("net: number", "net: number, tax?: number"), user, &[]);
    check(TS, ("net: number", "net: string"), user, &[ParametersChanged]);
    check(JS, ("(net) {", "(net, tax) {\n  tax = tax || 0;"), user, &[]);
    let user = ("src/shop/Pay.java", "package shop;\nclass Pay { int due = Cart.total(1); }\n");
    let overload = "  static int total(String net) { return 0; }\n";
    check((JAVA.0, &JAVA.1.replace("  void", &format!("{overload}  void"))), (overload, ""), user, &[]);
    check(
        JAVA,
        ("  static int total(int net)", "  static int total(int a, int b) { return a; }\n  static int total(long net)"),
        user,
        &[],
    );
}

#[test]
fn another_thing_of_the_same_name_is_no_clash() {
    for text in [
        "use crate::shop::cart::*;\nfn pay(set: HashSet<u32>) { set.add(1); }",
        "use crate::bank::total;\nfn pay() { total(1); }",
        "use crate::shop::cart::*;\nfn pay(total: impl Fn(u32)) { total(1); } // add(1)",
        "use crate::shop::cart::*;\nfn total() {}\nfn pay() { total(); x.total(); log(\"add(1)\"); }",
    ] {
        check(RUST, (RUST.1, ""), ("src/pay.rs", text), &[]);
    }
    check(JS, ("total", "sum"), ("web/pay.js", "import { total } from './cart';\n"), &[]);
    check(GO, ("total", "sum"), ("bank/pay.go", "package bank\nfunc pay() { total(1) }\n"), &[]);
    check(PYTHON, ("total", "sum"), ("pay.js", "total(1)"), &[]);
}

#[test]
fn a_definition_that_lives_on_is_no_clash() {
    let total = "def total(net):\n    return net\n";
    let user = ("pay.py", "from shop.cart import total\ntotal(1)\n");
    let moved = side(&[(PYTHON.0, PYTHON.1, &PYTHON.1.replace(total, "")), ("shop/sums.py", "", total)]);
    assert_eq!(kinds(&moved, &side(&[(user.0, "", user.1)])), []);
    check(PYTHON, (total, "from sums import total\n"), user, &[]);
    check(PYTHON, (total, "total = make_total()\n"), user, &[]);
    check(PYTHON, ("\n", "\r\n"), user, &[]);
    let split = PYTHON.1.replace("Cart", "Basket");
    let split = side(&[(PYTHON.0, PYTHON.1, &split), ("shop/web.py", "", "class Cart(Basket):\n    pass\n")]);
    assert_eq!(kinds(&split, &side(&[("pay.py", "", "from shop import Cart\nc = Cart(0)\nc.add(1)\n")])), []);
    check(PYTHON, (total, "def __getattr__(name):\n    return 0\n"), user, &[]);
    let aliased = ("export function total", "export { sum as total };\nfunction sum");
    check(JS, aliased, ("src/pay.js", "import { total } from './cart';\n"), &[]);
    let exported = ("cart.js", "exports.total = () => 1;\n");
    check(exported, ("() => 1", "sum"), ("pay.js", "const { total } = require('./cart');\n"), &[]);
}

#[test]
fn both_sides_add_one_definition() {
    let both = |(path, text): (&str, &str), anchors: [&str; 2], added: [&str; 2]| {
        let [a, b] = [0, 1].map(|at| {
            side(&[(path, text, &text.replacen(anchors[at], &format!("{}\n{}", added[at], anchors[at]), 1))])
        });
        kinds(&a, &b)
    };
    let rust = ["pub struct", "pub fn total"];
    let java = ["  void add", "  static"];
    assert_eq!(both(RUST, rust, ["fn tax() {}"; 2]), [BothAdd]);
    assert_eq!(both(PYTHON, ["class", "def total"], ["def tax(): pass"; 2]), [BothAdd]);
    assert_eq!(both(JS, ["export class", "export function"], ["function tax() {}"; 2]), [BothAdd]);
    assert_eq!(both(TS, ["export class", "export const"], ["type Tax = number;"; 2]), [BothAdd]);
    assert_eq!(both(GO, ["type", "func total"], ["func tax() {}"; 2]), [BothAdd]);
    assert_eq!(both(JAVA, java, ["void tax(int a) {}", "void tax(int b) {}"]), [BothAdd]);

    assert_eq!(both(JAVA, java, ["void tax(int a) {}", "void tax(String a) {}"]), []);
    assert_eq!(both(GO, ["type", "func total"], ["func init() {}"; 2]), []);
    assert_eq!(both(RUST, ["pub struct"; 2], ["fn tax() {}"; 2]), []);
    assert_eq!(both(RUST, rust, ["#[cfg(unix)]\nfn tax() {}", "#[cfg(windows)]\nfn tax() {}"]), []);
    assert_eq!(
        both(RUST, rust, ["impl Debug for Cart {\nfn fmt() {}\n}", "impl Display for Cart {\nfn fmt() {}\n}"]),
        []
    );

    let in_files = |paths: [&str; 2], text| kinds(&side(&[(paths[0], "", text)]), &side(&[(paths[1], "", text)]));
    assert_eq!(in_files(["a/x.go", "a/y.go"], "package a\nfunc tax() {}\n"), [BothAdd]);
    assert_eq!(in_files(["a/x_linux.go", "a/x_darwin.go"], "package a\nfunc tax() {}\n"), []);
    assert_eq!(in_files(["test_a.py", "test_b.py"], "def test_empty(): pass\n"), []);
}

#[test]
fn outlines_a_file() {
    for (path, text) in [RUST, PYTHON, JS, TS, GO, JAVA] {
        assert!(supported(path));
        assert_eq!(definitions(path, text), ["Cart", "add", "total"], "{path}");
        let line = text.lines().position(|line| line.contains("add(")).unwrap() + 1;
        assert_eq!(enclosing(path, text, line).as_deref(), Some("add"), "{path}");
        assert_eq!(enclosing(path, text, 99), None);
    }
    assert_eq!(enclosing(PYTHON.0, PYTHON.1, 3).as_deref(), Some("__init__"));
    assert_eq!(enclosing(RUST.0, RUST.1, 2).as_deref(), Some("Cart"));
    assert!(!supported("README.md") && definitions("README.md", "fn a() {}").is_empty());
}

#[test]
fn a_side_can_be_shared_between_threads_and_never_clashes_with_itself() {
    for (path, text) in [RUST, PYTHON, JS, TS, GO, JAVA] {
        // Work in progress is often cut off in the middle.
        for end in 0..text.len() {
            let cut = side(&[(path, text, &text[..end].replace("net", "né"))]);
            assert_eq!(
                std::thread::scope(|scope| scope.spawn(|| kinds(&cut, &cut)).join().unwrap()),
                [],
                "{path} {end}"
            );
        }
    }
}
