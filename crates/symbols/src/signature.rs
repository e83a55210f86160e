//! Parameters and arguments, and whether a call that suited one signature still suits another.

use tree_sitter::Node;

use crate::language::Language;
use crate::source::{Source, children, words};

#[derive(Debug, Clone, PartialEq, Eq)]
struct Parameter {
    name: String,
    /// As written, without spaces. Empty if there is none.
    annotation: String,
    optional: bool,
    keyword_only: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Signature {
    parameters: Vec<Parameter>,
    any_count: bool,
    any_keyword: bool,
    /// Takes `self`, which `Type::method(value)` passes as an argument.
    pub takes_self: bool,
}

#[derive(Debug, Clone, Default)]
pub struct Call {
    pub positional: usize,
    keywords: Vec<String>,
}

impl Signature {
    /// `None` for what has no parameters, and where a decorator may have changed them.
    pub fn read(source: &Source, node: Node, attributes: &str, in_type: bool) -> Option<Self> {
        let function = node.child_by_field_name("value").or(node.child_by_field_name("right")).unwrap_or(node);
        let list = match function.child_by_field_name("parameter") {
            Some(only) => vec![only],
            None => children(function.child_by_field_name("parameters")?),
        };
        let mut signature = Signature::default();
        let mut keyword_only = false;
        for item in list {
            let text = source.text(item);
            let name = item.child_by_field_name("name").or(item.child_by_field_name("pattern"));
            let name = name.map_or_else(|| words(text).next().unwrap_or_default(), |name| source.text(name));
            match item.kind() {
                "attribute_item" | "positional_separator" | "receiver_parameter" => {}
                "self_parameter" => signature.takes_self = true,
                "parameter" if name == "self" => signature.takes_self = true,
                "required_parameter" if name == "this" => {}
                "keyword_separator" => keyword_only = true,
                _ if text.starts_with("**") => signature.any_keyword = true,
                kind if kind.starts_with("variadic")
                    || kind == "spread_parameter"
                    || text.starts_with("...")
                    || (source.language == Language::Python && text.starts_with('*')) =>
                {
                    signature.any_count = true;
                    keyword_only = true;
                }
                kind => {
                    let optional = kind.contains("default")
                        || matches!(kind, "optional_parameter" | "assignment_pattern")
                        || item.child_by_field_name("value").is_some()
                        || (source.language == Language::JavaScript && is_tested(name, source.text(function)));
                    let annotation = source.field(item, "type").unwrap_or_default().replace([' ', ':'], "");
                    // Go declares several at once: `a, b int`.
                    let mut names: Vec<_> =
                        item.children_by_field_name("name", &mut item.walk()).map(|name| source.text(name)).collect();
                    names.extend(names.is_empty().then_some(name));
                    let parameter = |name: &str| Parameter {
                        name: name.to_owned(),
                        annotation: annotation.clone(),
                        optional,
                        keyword_only,
                    };
                    signature.parameters.extend(names.into_iter().map(parameter));
                }
            }
        }
        if source.language == Language::Python {
            let is_plain =
                |line: &str| ["method", "cache", "contextmanager", "override"].iter().any(|known| line.contains(known));
            if !attributes.lines().all(is_plain) {
                return None;
            }
            if in_type && !attributes.contains("staticmethod") && !signature.parameters.is_empty() {
                signature.parameters.remove(0);
                signature.takes_self = !attributes.contains("classmethod");
            }
        }
        signature.any_count |=
            source.language == Language::JavaScript && words(source.text(function)).any(|word| word == "arguments");
        Some(signature)
    }

    pub fn accepts(&self, call: &Call) -> bool {
        let positional = self.parameters.iter().filter(|parameter| !parameter.keyword_only).count();
        let unfilled = &self.parameters[call.positional.min(positional)..];
        (call.positional <= positional || self.any_count)
            && unfilled.iter().all(|parameter| parameter.optional || call.keywords.contains(&parameter.name))
            && (self.any_keyword || call.keywords.iter().all(|key| unfilled.iter().any(|p| p.name == *key)))
    }

    /// Whether the arguments that `call` wrote for `old` mean the same here: none lands on a parameter that stood
    /// elsewhere, or on another kind of primitive.
    pub fn keeps_meaning(&self, old: &Signature, call: &Call) -> bool {
        old.parameters.iter().zip(&self.parameters).take(call.positional).all(|(was, is)| {
            let displaced =
                was.name != is.name && was.name != "_" && self.parameters.iter().any(|p| p.name == was.name);
            let retyped = primitive(&was.annotation).zip(primitive(&is.annotation)).is_some_and(|(was, is)| was != is);
            !displaced && !retyped
        })
    }

    /// What tells Java's overloads apart.
    pub fn has_types_of(&self, other: &Signature) -> bool {
        self.any_count == other.any_count
            && self.parameters.iter().map(|p| &p.annotation).eq(other.parameters.iter().map(|p| &p.annotation))
    }
}

impl Call {
    /// `None` where the arguments cannot be counted.
    pub fn read(source: &Source, list: Node) -> Option<Self> {
        let mut call = Call::default();
        if list.kind() == "token_tree" {
            // In a Rust macro only commas part the arguments, and closures and generics have commas of their own.
            let tokens: Vec<_> = list.children(&mut list.walk()).map(|token| source.text(token)).collect();
            let inside = tokens.get(1..tokens.len().checked_sub(1)?)?;
            call.positional = inside.split(|token| *token == ",").filter(|argument| !argument.is_empty()).count();
            return (!inside.iter().any(|token| token.starts_with(['|', '<', '$']))).then_some(call);
        }
        for argument in children(list) {
            match argument.kind() {
                "keyword_argument" => call.keywords.push(source.field(argument, "name")?.to_owned()),
                "list_splat" | "dictionary_splat" | "spread_element" | "variadic_argument" => return None,
                _ => call.positional += 1,
            }
        }
        Some(call)
    }
}

/// JavaScript marks an optional parameter only by checking for it.
fn is_tested(name: &str, function: &str) -> bool {
    function.match_indices(name).any(|(at, _)| {
        let before = &function[..at];
        let after = &function[at + name.len()..];
        let is_whole = !before.ends_with(crate::source::is_word) && !after.starts_with(crate::source::is_word);
        let tested_before =
            !after.starts_with('.') && ["!", "if (", "typeof ", "&& "].iter().any(|test| before.ends_with(test));
        is_whole
            && (tested_before || ["||", "&&", "?", "==", "!="].iter().any(|test| after.trim_start().starts_with(test)))
    })
}

#[derive(PartialEq)]
enum Primitive {
    Number,
    Text,
    Truth,
}

fn primitive(annotation: &str) -> Option<Primitive> {
    match annotation.trim_start_matches('&').trim_end_matches(|c: char| c.is_ascii_digit()) {
        "i" | "u" | "f" | "isize" | "usize" | "int" | "uint" | "long" | "float" | "double" | "number" => {
            Some(Primitive::Number)
        }
        "str" | "string" | "String" => Some(Primitive::Text),
        "bool" | "boolean" => Some(Primitive::Truth),
        _ => None,
    }
}
