//! Reads one entry of a Files block: a verb, the paths that it applies to, and remarks that may name other files.

use super::outline::CODE;
use super::{path, words};

/// The paths of one entry, in the order written and not yet placed in the repository. Never empty.
pub type Entry = Vec<String>;

/// An entry is a line or two. The rest of a longer one is remark.
const LONGEST: usize = 4000;

enum Token<'a> {
    Code(&'a str),
    Word(&'a str),
    /// What stands in brackets.
    Remark(&'a str),
    /// Joins two paths.
    Comma,
    Colon,
    /// A dash or a full stop, after which comes explanation.
    Stop,
}

pub fn read(text: &str) -> Option<Entry> {
    let text = &text[..text.floor_char_boundary(LONGEST)];
    let tokens = tokens(text);
    let quoted = tokens.iter().any(|token| matches!(token, Token::Code(code) if path::is_shaped(code)));
    let mut paths: Entry = Vec::new();
    let mut verb = String::new();
    // Whether a path here would be the verb's object, and not part of a description.
    let mut expected = true;
    let mut words_since_colon = 0;
    let mut latest = 0;
    for token in tokens {
        let mut found = match token {
            Token::Code(code) if paths.is_empty() && words_since_colon == 0 => path::spell_object(code),
            Token::Code(code) if expected => path::spell(code),
            Token::Word(word) if expected && !quoted && path::is_unquoted(word) => path::spell(word),
            _ => Vec::new(),
        };
        if let ([ending], Some(previous)) = (found.as_mut_slice(), paths.last()) {
            complete(ending, previous);
        }
        if !found.is_empty() {
            latest = paths.len();
            paths.extend(found);
            expected = false;
            continue;
        }
        match token {
            Token::Remark(remark) if is_denial(remark) && paths.is_empty() => return None,
            Token::Remark(remark) if is_denial(remark) => paths.truncate(latest),
            Token::Remark(_) => {}
            Token::Colon | Token::Stop if !paths.is_empty() => break,
            Token::Stop if words_since_colon > 0 => break,
            Token::Colon | Token::Stop => {
                if words::only_reads(&verb) {
                    return None;
                }
                verb = "modify".to_owned();
                words_since_colon = 0;
            }
            Token::Word(word) if paths.is_empty() => {
                if words_since_colon < 3 {
                    verb.extend([" ", word]);
                }
                words_since_colon += 1;
            }
            Token::Word(word) => expected = words::is_conjunction(word),
            Token::Comma => expected = true,
            Token::Code(_) if paths.is_empty() => words_since_colon += 1,
            Token::Code(_) => expected = false,
        }
    }
    (!paths.is_empty() && !words::only_reads(&verb)).then_some(paths)
}

/// In "`View.xaml` + `.xaml.cs`" the second path is only another ending. `.env.example` is a file of its own.
fn complete(ending: &mut String, previous: &str) {
    let name = previous.rsplit('/').next().unwrap_or(previous);
    let Some((stem, extension)) = name.split_once('.').filter(|(stem, _)| !stem.is_empty()) else { return };
    let repeats = ending.starts_with('.') && ending.split('.').any(|part| part == extension);
    if repeats && !ending.contains('/') && !matches!(extension, "json" | "yml" | "yaml" | "toml" | "js") {
        ending.insert_str(0, &previous[..previous.len() - name.len() + stem.len()]);
    }
}

/// Reads a table row, whose verb may stand in any cell.
pub fn read_row(text: &str) -> Option<Entry> {
    let reads = |cell: &str| !cell.contains(CODE) && cell.trim().len() <= 12 && words::only_reads(cell);
    if text.split(" | ").any(|cell| reads(cell) || is_denial(cell)) {
        return None;
    }
    text.split(" | ").filter(|cell| is_bare(cell)).find_map(read)
}

/// Whether text opens with a path.
pub fn is_bare(text: &str) -> bool {
    match tokens(&text[..text.floor_char_boundary(path::LONGEST)]).first() {
        Some(Token::Code(code)) => path::is_shaped(code),
        Some(Token::Word(word)) => path::is_unquoted(word),
        _ => false,
    }
}

/// "(no changes)" speaks of the file, whereas "(add a flag, the rest unchanged)" does not.
fn is_denial(remark: &str) -> bool {
    let clause = remark.split([',', ';', '，', '；', '—']).next().unwrap_or(remark).trim();
    let opening = clause.split(' ').take(3).collect::<Vec<_>>().join(" ");
    clause.len() <= 20 && !clause.contains(CODE) && words::denies_change(&opening) && !remark.contains(" if ")
}

fn tokens(mut text: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    while let Some(first) = text.chars().next() {
        let rest = &text[first.len_utf8()..];
        let (token, after) = match first {
            CODE => {
                let (code, after) = rest.split_once(CODE).unwrap_or((rest, ""));
                (Some(Token::Code(code)), after)
            }
            '(' | '（' => {
                let (remark, after) = bracketed(rest);
                (Some(Token::Remark(remark)), after)
            }
            ',' | '，' | '、' | ';' | '；' | '+' | '&' | '→' | '\n' => (Some(Token::Comma), rest),
            ':' | '：' => (Some(Token::Colon), rest),
            '—' | '–' | '。' => (Some(Token::Stop), rest),
            _ if first.is_whitespace() => (None, rest),
            _ => {
                let (word, after) = text.split_at(first.len_utf8() + word_length(rest));
                match word {
                    "->" | "=>" | "/" => (Some(Token::Comma), after),
                    "-" | "--" | "." => (Some(Token::Stop), after),
                    _ => (Some(Token::Word(word.trim_end_matches('.'))), after),
                }
            }
        };
        tokens.extend(token);
        text = after;
    }
    tokens
}

/// A comma or a colon ends a word, except inside one, as in `src/{a,b}.rs:10`.
fn word_length(text: &str) -> usize {
    let ends = |&(at, c): &(usize, char)| match c {
        ',' => !text[at + 1..].starts_with(char::is_alphanumeric),
        ':' => !text[at + 1..].starts_with(|next: char| next.is_ascii_digit() || next == '\\' || next == '/'),
        _ => c.is_whitespace() || c == CODE || ";（，、；：。—→".contains(c),
    };
    text.char_indices().find(ends).map_or(text.len(), |(at, _)| at)
}

/// Splits at the bracket that closes an open one. Brackets in code spans do not count.
fn bracketed(text: &str) -> (&str, &str) {
    let mut depth = 1;
    let mut in_code = false;
    for (at, c) in text.char_indices() {
        match c {
            CODE => in_code = !in_code,
            '(' | '（' if !in_code => depth += 1,
            ')' | '）' if !in_code && depth == 1 => return (&text[..at], &text[at + c.len_utf8()..]),
            ')' | '）' if !in_code => depth -= 1,
            _ => {}
        }
    }
    (text, "")
}
