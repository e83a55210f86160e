//! How an identifier is used: what qualifies it, whether it is called, and what a variable was declared as.

use tree_sitter::Node;

use crate::definition::{self, Scope, is_function};
use crate::source::{Source, ancestors, is_word, words};

pub struct Use<'a> {
    pub source: &'a Source,
    pub node: Node<'a>,
    pub name: &'a str,
    /// `["a", "b"]` in `a.b.name` and `a::b::name`. An expression that is not a name is `""`.
    pub qualifier: Vec<&'a str>,
    pub after_dot: bool,
    pub arguments: Option<Node<'a>>,
    pub scope: Scope,
    pub bases: Vec<String>,
}

impl<'a> Use<'a> {
    /// `None` where the identifier declares something, or labels an argument or a field.
    pub fn at(source: &'a Source, node: Node<'a>) -> Option<Self> {
        let parent = node.parent()?;
        let is = |field| parent.child_by_field_name(field) == Some(node);
        let refers = ["scoped", "qualified", "invocation", "import", "export", "jsx", "generic", "struct_expression"];
        if (is("name") && !refers.iter().any(|kind| parent.kind().contains(kind))) || is("key") || is("alias") {
            return None;
        }
        // Read from the text, which works inside Rust's macros too, where there is no syntax tree.
        let mut qualifier = Vec::new();
        let mut before = source.text[..node.start_byte()].trim_end();
        let is_member = |text: &str| text.ends_with('.') && !text.ends_with("..");
        let ends_comment = node.prev_sibling().is_none() && parent.start_byte() == node.start_byte();
        let after_dot = is_member(before) && !ends_comment;
        while !ends_comment && (is_member(before) || before.ends_with("::")) {
            let rest = before.trim_end_matches(['.', ':', '?', '!']).trim_end();
            before = rest.trim_end_matches(is_word);
            qualifier.insert(0, &rest[before.len()..]);
        }
        let (scope, bases) = definition::scope(source, node);
        Some(Use {
            source,
            node,
            name: source.text(node),
            qualifier,
            after_dot,
            arguments: arguments(source, node),
            scope,
            bases,
        })
    }

    pub fn line(&self) -> usize {
        self.node.start_position().row + 1
    }

    fn function(&self) -> Option<Node<'a>> {
        ancestors(self.source, self.node).find(|node| is_function(*node))
    }

    /// Whether it is a member of the enclosing type: `self.name`, `Self::name`, or after Go's receiver.
    pub fn is_on_self(&self) -> bool {
        let receiver = || self.function().and_then(|method| definition::receiver(self.source, method));
        matches!(self.qualifier[..], [only] if ["self", "Self", "this", "cls"].contains(&only) || receiver().is_some_and(|(name, _)| name == only))
    }

    /// The nearest earlier declaration of a variable or a function in the enclosing function.
    pub fn local(&self, variable: &'a str) -> Option<&'a str> {
        let start = self.function()?.child_by_field_name("parameters").or(self.function())?.start_byte();
        self.source
            .identifiers(variable, start..self.node.start_byte())
            .filter_map(|node| declaration(self.source, node))
            .last()
    }

    /// The types that the receiver was declared with or built from. `None` if its declaration names none.
    pub fn receiver_types(&self) -> Option<Vec<&'a str>> {
        let variable = *self.qualifier.last().filter(|variable| !variable.is_empty())?;
        let in_file = || {
            let everywhere = self.source.identifiers(variable, 0..self.source.text.len());
            let is_field = |node: &Node| {
                self.source.text[..node.start_byte()].ends_with('.') || !ancestors(self.source, *node).any(is_function)
            };
            everywhere.filter(is_field).find_map(|node| declaration(self.source, node))
        };
        let declared = self.local(variable).filter(|_| self.qualifier.len() == 1).or_else(in_file)?;
        // What stands in the brackets of a call is an argument, not the variable's type.
        let head = declared.split(['(', '{']).next().unwrap_or(declared);
        let types = words(head).filter(|word| *word != variable).map(|word| word.strip_prefix("New").unwrap_or(word));
        let types: Vec<_> = types.filter(|word| word.starts_with(char::is_uppercase)).collect();
        (!types.is_empty()).then_some(types)
    }
}

/// The text of the declaration in which `node` is the name.
fn declaration<'a>(source: &'a Source, node: Node) -> Option<&'a str> {
    let mut outer = node.parent()?;
    if matches!(outer.kind(), "parameters" | "formal_parameters" | "closure_parameters")
        || outer.kind().ends_with("pattern")
    {
        return Some(source.text(node));
    }
    let mut name = node;
    let is_field = matches!(outer.kind(), "attribute" | "member_expression") && outer.end_byte() == node.end_byte();
    if is_field || outer.kind() == "expression_list" {
        name = outer;
        outer = outer.parent()?;
    }
    let is_name = ["name", "pattern", "left"].iter().any(|field| outer.child_by_field_name(field) == Some(name))
        || (outer.kind() == "typed_parameter" && outer.start_byte() == node.start_byte());
    let declares = ["declara", "parameter", "assignment", "definition", "_spec", "for_", "range_", "function_item"];
    if !is_name || !declares.iter().any(|kind| outer.kind().contains(kind)) {
        return None;
    }
    // Java puts the type on the statement around the declarator.
    let typed = outer.parent().filter(|parent| {
        outer.kind() == "variable_declarator" && source.field(*parent, "type").is_some_and(|name| name != "var")
    });
    Some(typed.and_then(|parent| source.field(parent, "type")).unwrap_or(source.text(outer)))
}

/// The list in brackets that follows an identifier which is called.
fn arguments<'a>(source: &Source, identifier: Node<'a>) -> Option<Node<'a>> {
    let mut node = identifier;
    loop {
        node = match node.next_sibling() {
            None => node.parent()?,
            Some(next) if next.kind() == "type_arguments" => next,
            Some(next) if next.kind() == "::" && node.parent()?.kind() == "generic_function" => next,
            Some(next) => {
                let is_list = matches!(next.kind(), "arguments" | "argument_list" | "token_tree");
                return (is_list && source.text(next).starts_with('(')).then_some(next);
            }
        };
    }
}
