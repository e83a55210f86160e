//! Tells a change to comments and docstrings from a change to code.

use tree_sitter::{Node, Parser};

use crate::language::Language;
use crate::source::LARGEST;

/// False for a language that is not supported.
pub fn differ_only_in_comments(path: &str, old: &str, new: &str) -> bool {
    let Some(language) = Language::of(path).filter(|_| old.len().max(new.len()) <= LARGEST) else { return false };
    old != new && code(language, old) == code(language, new)
}

/// The syntax tree without comments: each node's depth and kind, and the text of those that are words or literals.
fn code(language: Language, text: &str) -> Option<Vec<(usize, u16, &str)>> {
    let mut parser = Parser::new();
    parser.set_language(&language.grammar()).ok()?;
    let tree = parser.parse(text, None)?;
    let mut nodes = Vec::new();
    let mut unvisited = vec![(0, tree.root_node())];
    while let Some((depth, node)) = unvisited.pop() {
        if node.kind().contains("comment") || (language == Language::Python && is_docstring(node)) {
            continue;
        }
        let is_word = node.child_count() == 0 || node.kind().contains("string");
        nodes.push((depth, node.kind_id(), if is_word { text.get(node.byte_range())? } else { "" }));
        unvisited.extend(node.children(&mut node.walk()).map(|child| (depth + 1, child)));
    }
    Some(nodes)
}

fn is_docstring(node: Node) -> bool {
    node.kind() == "expression_statement" && node.child(0).is_some_and(|child| child.kind() == "string")
}

#[test]
fn comments_and_docstrings_are_not_code() {
    for (path, old, new, expected) in [
        ("a.py", "def f():\n    return 1\n", "def f():\n    \"\"\"Gives one.\"\"\"\n    return 1  # one\n", true),
        ("a.rs", "fn f() {}\n", "/// Does nothing.\nfn f() {\n}\n", true),
        ("a.py", "x = 'a\\n'\n", "x = 'b\\n'\n", false),
        ("a.py", "if a:\n    b()\n    c()\n", "if a:\n    b()\nc()\n", false),
        ("a.js", "f(1) // a\n", "f(2) // b\n", false),
        ("a.c", "// a\n", "// b\n", false),
    ] {
        assert_eq!(differ_only_in_comments(path, old, new), expected, "{new}");
    }
}
