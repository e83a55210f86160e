//! The languages: their grammars, and the queries that find definitions in them.

use std::sync::OnceLock;

use tree_sitter::Query;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Language {
    Rust,
    Python,
    JavaScript,
    TypeScript,
    Tsx,
    Go,
    Java,
}

// What the grammars' own tag queries leave out.
const RUST: &str = "
(function_signature_item name: (identifier) @name) @definition.method
(const_item name: (identifier) @name) @definition.constant
(static_item name: (identifier) @name) @definition.constant";
const JAVASCRIPT: &str = r#"
((method_definition name: (property_identifier) @name) @definition.method (#eq? @name "constructor"))
(export_statement (lexical_declaration (variable_declarator name: (identifier) @name) @definition.constant))"#;
const TYPESCRIPT: &str = "
(type_alias_declaration name: (type_identifier) @name) @definition.type
(enum_declaration name: (identifier) @name) @definition.type";
const GO: &str = "
(method_elem name: (field_identifier) @name) @definition.method
(type_alias name: (type_identifier) @name) @definition.type
(const_spec name: (identifier) @name) @definition.constant
(var_spec name: (identifier) @name) @definition.constant";
const JAVA: &str = "
(constructor_declaration name: (identifier) @name) @definition.method
(enum_declaration name: (identifier) @name) @definition.class
(record_declaration name: (identifier) @name) @definition.class";

impl Language {
    pub fn of(path: &str) -> Option<Self> {
        Some(match path.rsplit_once('.')?.1 {
            "rs" => Self::Rust,
            "py" | "pyi" => Self::Python,
            "js" | "jsx" | "mjs" | "cjs" => Self::JavaScript,
            "ts" | "mts" | "cts" => Self::TypeScript,
            "tsx" => Self::Tsx,
            "go" => Self::Go,
            "java" => Self::Java,
            _ => return None,
        })
    }

    /// Files of one family can use each other's definitions.
    pub fn family(self) -> Self {
        if matches!(self, Self::TypeScript | Self::Tsx) { Self::JavaScript } else { self }
    }

    /// The name of constructors, where they do not take that of their class.
    pub fn constructor(self) -> Option<&'static str> {
        match self.family() {
            Self::Python => Some("__init__"),
            Self::JavaScript => Some("constructor"),
            _ => None,
        }
    }

    pub fn grammar(self) -> tree_sitter::Language {
        match self {
            Self::Rust => tree_sitter_rust::LANGUAGE,
            Self::Python => tree_sitter_python::LANGUAGE,
            Self::JavaScript => tree_sitter_javascript::LANGUAGE,
            Self::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
            Self::Tsx => tree_sitter_typescript::LANGUAGE_TSX,
            Self::Go => tree_sitter_go::LANGUAGE,
            Self::Java => tree_sitter_java::LANGUAGE,
        }
        .into()
    }

    /// Compiled on first use, which takes longer than parsing several files.
    pub fn tags(self) -> &'static Query {
        static QUERIES: [OnceLock<Query>; 7] = [const { OnceLock::new() }; 7];
        QUERIES[self as usize].get_or_init(|| {
            let parts: &[&str] = match self {
                Self::Rust => &[tree_sitter_rust::TAGS_QUERY, RUST],
                Self::Python => &[tree_sitter_python::TAGS_QUERY],
                Self::JavaScript => &[tree_sitter_javascript::TAGS_QUERY, JAVASCRIPT],
                Self::TypeScript | Self::Tsx => {
                    &[tree_sitter_javascript::TAGS_QUERY, tree_sitter_typescript::TAGS_QUERY, JAVASCRIPT, TYPESCRIPT]
                }
                Self::Go => &[tree_sitter_go::TAGS_QUERY, GO],
                Self::Java => &[tree_sitter_java::TAGS_QUERY, JAVA],
            };
            let mut query = Query::new(&self.grammar(), &parts.join("\n")).expect("the queries fit their grammars");
            // References come from the changed lines instead: the queries miss imports, paths and most types.
            for pattern in 0..query.pattern_count() {
                let mut captures = query.capture_names().iter().zip(query.capture_quantifiers(pattern));
                let is_used = |count: &tree_sitter::CaptureQuantifier| *count != tree_sitter::CaptureQuantifier::Zero;
                if !captures.any(|(name, count)| name.starts_with("definition.") && is_used(count)) {
                    query.disable_pattern(pattern);
                }
            }
            query
        })
    }
}
