//! One parsed version of one file.

use std::ops::Range;

use tree_sitter::{Node, Parser, Tree};

use crate::definition::{self, Definition};
use crate::imports::{self, Import};
use crate::language::Language;

/// Anything larger is generated or bundled, and would take seconds.
pub const LARGEST: usize = 1 << 20;

pub struct Source {
    pub path: String,
    pub language: Language,
    pub text: String,
    pub tree: Tree,
    pub definitions: Vec<Definition>,
    pub imports: Vec<Import>,
}

impl Source {
    pub fn parse(path: &str, text: &str) -> Option<Self> {
        let language = Language::of(path).filter(|_| text.len() <= LARGEST)?;
        let mut parser = Parser::new();
        parser.set_language(&language.grammar()).expect("the grammars fit this tree-sitter");
        let tree = parser.parse(text, None)?;
        let path = path.to_owned();
        let text = text.to_owned();
        let mut source = Source { path, language, text, tree, definitions: Vec::new(), imports: Vec::new() };
        source.definitions = definition::find(&source);
        source.imports = imports::find(&source);
        Some(source)
    }

    pub fn text(&self, node: Node) -> &str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }

    pub fn field(&self, node: Node, name: &str) -> Option<&str> {
        node.child_by_field_name(name).map(|child| self.text(child))
    }

    pub fn folder(&self) -> &str {
        folder(&self.path)
    }

    /// The package that a Go file declares.
    pub fn package(&self) -> Option<&str> {
        self.text.lines().find_map(|line| words(line.strip_prefix("package ")?).next())
    }

    pub fn defined<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Definition> {
        self.definitions.iter().filter(move |found| found.name == name && !found.scope.local)
    }

    /// Where `name` stands as an identifier, so not in a comment or a string.
    pub fn identifiers<'a>(&'a self, name: &'a str, bytes: Range<usize>) -> impl Iterator<Item = Node<'a>> {
        self.text.get(bytes.clone()).unwrap_or_default().match_indices(name).filter_map(move |(at, _)| {
            let start = bytes.start + at;
            let node = self.tree.root_node().descendant_for_byte_range(start, start + name.len())?;
            (node.kind().contains("identifier") && node.byte_range().len() == name.len()).then_some(node)
        })
    }
}

pub fn folder(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

pub fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '$'
}

pub fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|c| !is_word(c)).filter(|word| !word.is_empty())
}

/// The nodes around `node`, outermost first. Asking each for its parent would walk down from the root every time.
pub fn ancestors<'a>(source: &'a Source, node: Node<'a>) -> impl Iterator<Item = Node<'a>> {
    let root = Some(source.tree.root_node());
    std::iter::successors(root, move |outer| outer.child_with_descendant(node)).take_while(move |outer| *outer != node)
}

pub fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).filter(|child| !child.kind().contains("comment")).collect()
}
