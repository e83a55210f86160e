//! Guesses from a line alone which name it may define. A name that is missed here is never checked, and a name too
//! many costs a parse.

use crate::language::Language;
use crate::source::{is_word, words};

/// How far above a changed parameter its function's name is looked for.
const LONGEST_HEADER: usize = 40;

/// For each line, the name that it may define.
pub struct Headers<'a> {
    language: Language,
    lines: Vec<&'a str>,
    /// For each line, the last one up to it that is not indented.
    outermost: Vec<&'a str>,
}

impl<'a> Headers<'a> {
    pub fn new(language: Language, text: &'a str) -> Self {
        let lines: Vec<_> = text.split('\n').collect();
        let outermost = lines.iter().scan("", |outermost, line| {
            if line.starts_with(is_word) {
                *outermost = line;
            }
            Some(*outermost)
        });
        Headers { language, outermost: outermost.collect(), lines }
    }

    /// Without indentation and line endings, whose changes make no line new.
    pub fn trimmed(&self) -> Vec<&'a str> {
        self.lines.iter().map(|line| line.trim()).collect()
    }

    /// The line above `at` whose bracket is still open there, with no body in between.
    pub fn open_above(&self, at: usize) -> Option<usize> {
        let mut depth = 0;
        let opens_body = |line: &str| line.trim_end().ends_with(" {") && line.contains(')');
        let mut above = (at.saturating_sub(LONGEST_HEADER)..at).rev().take_while(|&at| !opens_body(self.lines[at]));
        above.find(|&at| {
            let count = |bracket| self.lines[at].matches(bracket).count().cast_signed();
            depth += count('(') - count(')');
            depth > 0
        })
    }

    /// A constructor goes by the name of its class.
    pub fn name(&self, at: usize) -> Option<&'a str> {
        let name = self.written_name(at)?;
        if self.language.constructor() != Some(name) {
            return Some(name);
        }
        self.lines[..at].iter().rev().filter(|line| !is_comment(line.trim())).find_map(|line| after(line, "class"))
    }

    fn written_name(&self, at: usize) -> Option<&'a str> {
        let line = self.lines[at].trim();
        let is_outermost = self.lines[at].starts_with(is_word);
        let (opening, rest) = line.split_at(line.len() - line.trim_start_matches(is_word).len());
        let is_statement =
            "return if for while switch catch throw await new import else".split(' ').any(|word| word == opening);
        if is_statement || is_comment(line) {
            return None;
        }
        match self.language.family() {
            Language::Rust => after(line, "fn")
                .or(after(line, "struct enum union trait type mod macro_rules"))
                .or(after(line, "const static mut").filter(|_| !line.contains("'static") || line.contains('='))),
            Language::Python => {
                after(line, "def class").or(is_outermost.then_some(opening).filter(|_| rest.contains('=')))
            }
            Language::Go if line.starts_with("func (") => words(line.split_once(')')?.1).next(),
            Language::Go if is_outermost => after(line, "func type const var"),
            Language::Go => {
                (!self.outermost[at].starts_with("func")).then_some(opening).filter(|_| !rest.starts_with(':'))
            }
            Language::Java => after(line, "class interface enum record").or_else(|| {
                let head = line.split_once('(')?.0;
                let is_call = head.contains('=')
                    || head.rsplit(' ').next()?.contains('.')
                    || (!head.contains(' ') && line.ends_with(';'));
                words(head).next_back().filter(|_| !is_call)
            }),
            _ => javascript(line, is_outermost),
        }
        .filter(|name| !name.is_empty())
    }
}

fn javascript(line: &str, is_outermost: bool) -> Option<&str> {
    let (head, rest) = line.split_at(line.find(['(', '<', '=', ':']).unwrap_or(line.len()));
    if let Some(name) = after(head, "function class interface type enum") {
        return Some(name);
    }
    let is_defined = if rest.starts_with(['=', ':']) {
        let value = rest[1..].trim_start();
        let is_function = ["function", "async", "("].iter().any(|start| value.starts_with(start));
        is_outermost || (is_function && after(head, "const let var").is_none())
    } else {
        // A method, unless it is a call: those hold strings or callbacks first, or end the statement.
        let is_call = head.contains('.')
            || rest.get(1..)?.starts_with(['\'', '"', '`'])
            || (line.ends_with(");") && !rest.contains(':'));
        !is_call
    };
    words(head).next_back().filter(|name| is_defined && *name != "function")
}

fn is_comment(line: &str) -> bool {
    ["//", "/*", "* ", "# "].iter().any(|start| line.starts_with(start))
}

/// The word after the first run of the space-separated `keywords`.
fn after<'a>(line: &'a str, keywords: &str) -> Option<&'a str> {
    let is_keyword = |word: &&str| keywords.split(' ').any(|keyword| keyword == *word);
    words(line).skip_while(|word| !is_keyword(word)).find(|word| !is_keyword(word))
}
