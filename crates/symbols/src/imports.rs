//! The names that a file brings in from elsewhere.

use std::ops::Range;

use tree_sitter::Node;

use crate::language::Language;
use crate::source::{Source, children, words};

#[derive(Debug)]
pub struct Import {
    /// What the file calls it, or `*`.
    pub local: String,
    /// The module, then the name unless the whole module is meant. Relative paths open with `.` and `..`.
    pub path: Vec<String>,
    /// The statement.
    pub bytes: Range<usize>,
}

pub fn find(source: &Source) -> Vec<Import> {
    let mut imports = Vec::new();
    let mut todo = vec![source.tree.root_node()];
    while let Some(node) = todo.pop() {
        let mut add = |local: &str, path: Vec<&str>| {
            let path = path.into_iter().map(str::to_owned).collect();
            imports.push(Import { local: local.to_owned(), path, bytes: node.byte_range() });
        };
        match (source.language.family(), node.kind()) {
            (Language::Rust, "use_declaration") => rust(source.field(node, "argument").unwrap_or_default(), &mut add),
            (Language::Python, "import_statement" | "import_from_statement") => python(source, node, &mut add),
            (Language::JavaScript, "import_statement" | "export_statement")
                if node.child_by_field_name("source").is_some() =>
            {
                javascript(source, node, &mut add);
            }
            (Language::JavaScript, "variable_declarator") => require(source, node, &mut add),
            (Language::Go, "import_spec") => {
                let path: Vec<_> = unquoted(source.field(node, "path").unwrap_or_default()).split('/').collect();
                let is_version = |part: &str| part.strip_prefix('v').is_some_and(|n| n.parse::<u32>().is_ok());
                let last = path.iter().copied().rfind(|part| !is_version(part));
                add(source.field(node, "name").or(last).unwrap_or_default(), path);
            }
            (Language::Java, "import_declaration") => {
                let text = source.text(node);
                let path: Vec<_> = words(text).filter(|word| !matches!(*word, "import" | "static")).collect();
                add(if text.contains('*') { "*" } else { path.last().copied().unwrap_or_default() }, path);
            }
            _ if may_hold_imports(source, node) => todo.extend(children(node)),
            _ => {}
        }
    }
    imports
}

/// Most of a file is bodies with no import in them, which need not be walked.
fn may_hold_imports(source: &Source, node: Node) -> bool {
    let has_keyword = || ["use ", "import", "require(", "export "].iter().any(|word| source.text(node).contains(word));
    node.kind() == "import_spec_list" || (!node.kind().ends_with("expression") && has_keyword())
}

type Add<'a> = dyn FnMut(&str, Vec<&str>) + 'a;

fn rust(tree: &str, add: &mut Add) {
    let mut prefix: Vec<&str> = Vec::new();
    let mut depths = Vec::new();
    for piece in tree.split_inclusive(['{', '}', ',']) {
        let (path, alias) = piece.split_once(" as ").map_or((piece, None), |(path, alias)| (path, words(alias).next()));
        if piece.ends_with('{') {
            depths.push(prefix.len());
            prefix.extend(words(path));
            continue;
        }
        let mut full: Vec<&str> = prefix.iter().copied().chain(words(path)).collect();
        if piece.contains('*') {
            add("*", full);
        } else if full.len() > prefix.len() {
            full.pop_if(|last| *last == "self");
            add(alias.or(full.last().copied()).unwrap_or_default(), full);
        }
        if piece.ends_with('}') {
            prefix.truncate(depths.pop().unwrap_or(0));
        }
    }
}

fn python(source: &Source, node: Node, add: &mut Add) {
    let from = source.field(node, "module_name");
    let dots = from.map_or(0, |from| from.len() - from.trim_start_matches('.').len());
    let mut module: Vec<&str> = (0..dots).map(|at| if at == 0 { "." } else { ".." }).collect();
    module.extend(words(from.unwrap_or_default()));
    if source.text(node).ends_with('*') {
        add("*", module.clone());
    }
    for item in node.children_by_field_name("name", &mut node.walk()) {
        let alias = source.field(item, "alias");
        let name = source.field(item, "name").unwrap_or(source.text(item));
        // `import a.b` binds only `a`.
        let name = if alias.is_some() { name } else { name.split('.').next().unwrap_or(name) };
        add(alias.unwrap_or(name), module.iter().copied().chain(words(name)).collect());
    }
}

fn javascript(source: &Source, node: Node, add: &mut Add) {
    let module: Vec<_> = unquoted(source.field(node, "source").unwrap_or_default()).split('/').collect();
    let mut todo = children(node);
    while let Some(item) = todo.pop() {
        match source.field(item, "name") {
            Some(name) => add(source.field(item, "alias").unwrap_or(name), [&module[..], &[name]].concat()),
            None if item.kind() == "identifier" => add(source.text(item), module.clone()),
            None => todo.extend(children(item)),
        }
    }
}

fn require(source: &Source, node: Node, add: &mut Add) {
    let call = source.field(node, "value").and_then(|value| value.strip_prefix("require(")?.split_once(')'));
    let (Some((module, member)), Some(pattern)) = (call, source.field(node, "name")) else { return };
    let module: Vec<_> = unquoted(module).split('/').chain(words(member).take(1)).collect();
    let Some(names) = pattern.strip_prefix('{') else { return add(pattern, module) };
    for name in names.split(',') {
        if let Some((first, last)) = words(name).next().zip(words(name).last()) {
            add(last, [&module[..], &[first]].concat());
        }
    }
}

fn unquoted(text: &str) -> &str {
    let text = text.trim_matches(['"', '\'', '`']);
    [".js", ".ts", ".jsx", ".tsx", ".mjs", ".cjs"].iter().find_map(|end| text.strip_suffix(end)).unwrap_or(text)
}
