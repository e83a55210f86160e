//! What a file defines, and in which scope.

use std::ops::{Range, RangeInclusive};

use tree_sitter::{Node, QueryCursor, StreamingIterator};

use crate::signature::Signature;
use crate::source::{Source, ancestors, words};

/// Definitions below this depth are inside expressions, and finding their scope costs their depth.
const DEEPEST: u32 = 40;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Function,
    /// Goes by the name of its class, as calls do.
    Constructor,
    Type,
    Value,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Scope {
    /// Inline modules and namespaces, outermost first.
    pub modules: Vec<String>,
    /// The types around it, outermost first.
    pub types: Vec<String>,
    /// Inside a function or an expression, where nothing else can reach it.
    pub local: bool,
    /// Rust's `impl` header when it names a trait or type arguments, under which one name can be defined again.
    pub implementation: Option<String>,
}

#[derive(Debug)]
pub struct Definition {
    pub name: String,
    pub kind: Kind,
    pub scope: Scope,
    /// What its type inherits from or implements.
    pub bases: Vec<String>,
    /// Attributes, decorators and annotations.
    pub attributes: String,
    pub signature: Option<Signature>,
    pub bytes: Range<usize>,
    pub lines: RangeInclusive<usize>,
}

impl Definition {
    pub fn owner(&self) -> Option<&str> {
        self.scope.types.last().map(String::as_str)
    }

    /// Whether a trait or a superclass declares it, so that uses do not depend on this copy.
    pub fn overrides(&self) -> bool {
        self.scope.implementation.as_ref().is_some_and(|header| header.contains(" for "))
            || words(&self.attributes).any(|word| word.eq_ignore_ascii_case("override"))
    }
}

/// The definitions, in the order of the text.
pub fn find(source: &Source) -> Vec<Definition> {
    let query = source.language.tags();
    let mut cursor = QueryCursor::new();
    cursor.set_max_start_depth(Some(DEEPEST));
    let mut matches = cursor.matches(query, source.tree.root_node(), source.text.as_bytes());
    let mut found = Vec::new();
    while let Some(matched) = matches.next() {
        let capture = |prefix: &str| {
            let mut named = matched.captures().iter().map(|c| (query.capture_names()[c.index as usize], c.node));
            named.find_map(|(name, node)| Some((name.strip_prefix(prefix)?, node)))
        };
        let (Some((_, name)), Some((tag, node))) = (capture("name"), capture("definition.")) else { continue };
        let kind = match tag {
            "function" | "method" | "macro" => Kind::Function,
            "constant" | "module" => Kind::Value,
            _ => Kind::Type,
        };
        found.push((name.start_byte(), kind == Kind::Value, node, name, kind));
    }
    // Several patterns can match one name, and "function" says more than "constant".
    found.sort_by_key(|&(start, is_value, ..)| (start, is_value));
    found.dedup_by_key(|(start, ..)| *start);
    found.into_iter().map(|(_, _, node, name, kind)| describe(source, node, name, kind)).collect()
}

fn describe(source: &Source, node: Node, name: Node, mut kind: Kind) -> Definition {
    let (mut scope, bases) = scope(source, node);
    let mut name = source.text(name).to_owned();
    scope.types.extend(receiver(source, node).map(|(_, owner)| owner.to_owned()));
    match node.kind() {
        "function_expression" | "generator_function" | "class" => scope.local = true,
        "assignment_expression" => {
            let target = source.field(node, "left").unwrap_or_default();
            match words(target).collect::<Vec<_>>()[..] {
                [owner, "prototype", _] => scope.types.push(owner.to_owned()),
                ["exports", _] | ["module", "exports", _] => {}
                _ => scope.local = true,
            }
        }
        _ => {}
    }
    let attributes = attributes(source, node);
    let signature = Signature::read(source, node, &attributes, !scope.types.is_empty());
    let constructs = source.language.constructor() == Some(&name) || node.kind() == "constructor_declaration";
    if let Some(class) = scope.types.pop_if(|_| constructs) {
        name = class;
        kind = Kind::Constructor;
    }
    let lines = node.start_position().row + 1..=node.end_position().row + 1;
    Definition { name, kind, scope, bases, attributes, signature, bytes: node.byte_range(), lines }
}

/// The scope that a node stands in, and the bases of its innermost type.
pub fn scope(source: &Source, node: Node) -> (Scope, Vec<String>) {
    let mut scope = Scope::default();
    let mut bases = Vec::new();
    for outer in ancestors(source, node) {
        let name = || source.field(outer, "name").unwrap_or_default().to_owned();
        match outer.kind() {
            "mod_item" | "internal_module" => scope.modules.push(name()),
            "impl_item" => {
                let target = source.field(outer, "type").unwrap_or_default();
                scope.types.extend(target.split('<').next().and_then(|path| words(path).last()).map(str::to_owned));
                let of_trait = source.field(outer, "trait").map(|name| format!("{name} for {target}"));
                scope.implementation = of_trait.or_else(|| target.contains('<').then(|| target.to_owned()));
            }
            "trait_item" | "type_spec" => scope.types.push(name()),
            "class_definition"
            | "class_declaration"
            | "abstract_class_declaration"
            | "interface_declaration"
            | "enum_declaration"
            | "record_declaration" => {
                scope.types.push(name());
                let edges = outer.child_by_field_name("name").zip(outer.child_by_field_name("body"));
                let header = edges.and_then(|(name, body)| source.text.get(name.end_byte()..body.start_byte()));
                let is_base = |word: &&str| word.len() > 1 && word.starts_with(char::is_uppercase);
                bases = words(header.unwrap_or_default()).filter(is_base).map(str::to_owned).collect();
            }
            "object" => {
                let exported = outer.parent().and_then(|parent| source.field(parent, "left")) == Some("module.exports");
                scope.local |= !exported;
            }
            "object_type" | "class" | "object_creation_expression" | "enum_constant" | "const_item" => {
                scope.local = true
            }
            _ if is_function(outer) => {
                scope.types.extend(receiver(source, outer).map(|(_, owner)| owner.to_owned()));
                scope.local = true;
            }
            _ => {}
        }
    }
    (scope, bases)
}

pub fn is_function(node: Node) -> bool {
    let kinds = "function_item function_definition function_declaration function_expression arrow_function \
                 generator_function generator_function_declaration method_definition method_declaration \
                 constructor_declaration func_literal closure_expression lambda lambda_expression";
    kinds.split(' ').any(|kind| kind == node.kind())
}

/// The variable and the type that a Go method is declared on.
pub fn receiver<'a>(source: &'a Source, method: Node) -> Option<(&'a str, &'a str)> {
    let mut names = words(source.field(method, "receiver")?.split('[').next()?);
    let first = names.next()?;
    Some((first, names.next().unwrap_or(first)))
}

fn attributes(source: &Source, node: Node) -> String {
    let is_attribute = |node: &Node| matches!(node.kind(), "attribute_item" | "decorator");
    let above = std::iter::successors(node.prev_named_sibling(), Node::prev_named_sibling);
    let above = above.take_while(|node| is_attribute(node) || node.kind() == "line_comment").filter(is_attribute);
    let modifiers = crate::source::children(node).into_iter().filter(|child| child.kind().contains("modifier"));
    above.chain(modifiers).map(|node| source.text(node)).collect::<Vec<_>>().join("\n")
}
