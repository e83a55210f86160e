//! Flattens Markdown into the sequence of blocks that the rest of the reader works on.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

/// Stands on both sides of a code span in [`Block::text`]. Backticks would not do, since text may hold stray ones.
pub const CODE: char = '\u{1}';

const STRAY_FENCE: &str = "```\n";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Heading(u8),
    /// One line of a paragraph, since labels are often stacked with no blank line between them.
    Line,
    /// A list item without the lists inside it, which follow at a greater depth.
    Item {
        depth: usize,
        checkbox: bool,
    },
    /// A table row below the header, with ` | ` after each cell.
    Row,
    Code,
}

#[derive(Debug)]
pub struct Block {
    pub kind: Kind,
    /// Where the block starts in the document, in bytes.
    pub start: usize,
    /// The words without their markup. Empty for a code block.
    pub text: String,
}

impl Block {
    pub fn level(&self) -> Option<u8> {
        match self.kind {
            Kind::Heading(level) => Some(level),
            _ => None,
        }
    }

    pub fn is_step(&self) -> bool {
        matches!(self.kind, Kind::Item { checkbox: true, .. })
    }

    pub fn plain(&self) -> String {
        self.text.replace(CODE, "").trim().to_owned()
    }

    /// What the block calls itself, in lower case: its few words before any colon, bracket or code.
    pub fn label(&self) -> Option<String> {
        let head = self.text.split([':', '：', '(', '（', '—', CODE]).next()?;
        let label = head.trim_matches(|c: char| !c.is_alphabetic());
        let is_code = self.text[head.len()..].starts_with(CODE);
        let short = label.split_whitespace().count() <= 5 && label.len() <= 60 && !label.contains(['，', '。']);
        (short && !is_code && !label.is_empty() && self.kind != Kind::Row).then(|| label.to_lowercase())
    }
}

pub fn read(source: &str) -> Vec<Block> {
    let mut blocks: Vec<Block> = Vec::new();
    // The block that takes text now, and the list items around it.
    let mut open: Option<usize> = None;
    let mut items: Vec<usize> = Vec::new();
    let mut quotes = 0_usize;
    let options = Options::ENABLE_TABLES | Options::ENABLE_TASKLISTS;
    for (event, range) in Parser::new_ext(source, options).into_offset_iter() {
        let mut begin = |kind, start| {
            blocks.push(Block { kind, start, text: String::new() });
            Some(blocks.len() - 1)
        };
        let mut text = None;
        match event {
            // A quoted heading is an example. An underlined one of several lines is a paragraph above a rule.
            Event::Start(Tag::Heading { .. }) if quotes > 0 || source[range.clone()].lines().count() > 2 => {
                open = begin(Kind::Line, range.start);
            }
            Event::Start(Tag::Heading { level, .. }) => open = begin(Kind::Heading(level as u8), range.start),
            Event::Start(Tag::Paragraph) if items.is_empty() => open = begin(Kind::Line, range.start),
            Event::Start(Tag::Paragraph) => {
                open = items.last().copied();
                text = Some("\n".into());
            }
            Event::Start(Tag::Item) => {
                open = begin(Kind::Item { depth: items.len(), checkbox: false }, range.start);
                items.extend(open);
            }
            Event::Start(Tag::TableRow) => open = begin(Kind::Row, range.start),
            Event::Start(Tag::CodeBlock(_)) => {
                begin(Kind::Code, range.start);
                open = None;
                if let Some(hidden) = swallowed(&source[range.clone()]) {
                    let start = range.start + STRAY_FENCE.len();
                    blocks.extend(read(hidden).into_iter().map(|block| Block { start: start + block.start, ..block }));
                }
            }
            Event::Start(Tag::BlockQuote(_)) => quotes += 1,
            Event::End(TagEnd::BlockQuote(_)) => quotes -= 1,
            Event::End(TagEnd::Item) => {
                items.pop();
                open = None;
            }
            Event::End(TagEnd::Heading(_) | TagEnd::Paragraph | TagEnd::TableRow) => open = None,
            Event::End(TagEnd::TableCell) => text = Some(" | ".into()),
            // `__init__.py` and `src/*.rs, tests/*.rs` are not emphasis, whatever Markdown makes of them.
            Event::Start(Tag::Emphasis | Tag::Strong) | Event::End(TagEnd::Emphasis | TagEnd::Strong) => {
                let width = 1 + usize::from(matches!(event, Event::Start(Tag::Strong) | Event::End(TagEnd::Strong)));
                let in_path = source[..range.start].ends_with('/') || source[range.end..].starts_with(".py");
                text = source.get(range.start..range.start + width).filter(|_| in_path).map(Into::into);
            }
            Event::SoftBreak | Event::HardBreak if items.is_empty() && open.is_some() => {
                open = begin(Kind::Line, range.end);
            }
            Event::SoftBreak | Event::HardBreak => text = Some("\n".into()),
            Event::TaskListMarker(_) => {
                if let Some(Kind::Item { checkbox, .. }) = items.last().map(|&at| &mut blocks[at].kind) {
                    *checkbox = true;
                }
            }
            Event::Code(code) => text = Some(format!("{CODE}{}{CODE}", code.replace(CODE, ""))),
            Event::Text(words) | Event::InlineHtml(words) => text = Some(words.replace(CODE, "")),
            _ => {}
        }
        if let (Some(at), Some(text)) = (open, text) {
            let block = &mut blocks[at].text;
            block.push_str(if block.is_empty() { text.trim_start() } else { &text });
        }
    }
    blocks
}

/// The prose that a code block took in by mistake. After a fence inside a fence, the outer one's closer opens a block,
/// which runs over the headings that follow and into the next real fence.
fn swallowed(code: &str) -> Option<&str> {
    let (prose, fence) = code.strip_prefix(STRAY_FENCE)?.split_once("```")?;
    (prose.contains("\n##") && prose.ends_with('\n') && fence.starts_with(char::is_alphabetic)).then_some(prose)
}
