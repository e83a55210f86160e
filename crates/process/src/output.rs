//! Holding a child's output in bounded memory.

use std::collections::VecDeque;
use std::mem;

/// The longest line that is read whole, in bytes. A longer one loses its start.
pub const LINE_LIMIT: usize = 1 << 20;
/// The same for a message that may need an answer. One can hold a whole file twice.
pub(crate) const MESSAGE_LIMIT: usize = 64 << 20;

/// Splits a stream of bytes into lines.
pub(crate) struct LineSplitter {
    partial: Vec<u8>,
    limit: usize,
}

impl LineSplitter {
    pub fn new(limit: usize) -> LineSplitter {
        LineSplitter { partial: Vec::new(), limit }
    }

    pub fn feed(&mut self, bytes: &[u8], on_line: &mut dyn FnMut(&str)) {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            let text = piece.strip_suffix(b"\n");
            if self.partial.len() + text.unwrap_or(piece).len() > self.limit {
                self.partial = b"[start of a long line dropped] ".to_vec();
            }
            match text {
                Some(text) if self.partial.is_empty() => on_line(&String::from_utf8_lossy(text)),
                Some(text) => {
                    self.partial.extend(text);
                    self.finish(on_line);
                }
                None => self.partial.extend(piece),
            }
        }
    }

    /// Hands over a last line that has no line break.
    pub fn finish(&mut self, on_line: &mut dyn FnMut(&str)) {
        if !self.partial.is_empty() {
            on_line(&String::from_utf8_lossy(&mem::take(&mut self.partial)));
        }
    }
}

/// The last `limit` bytes of a run of lines.
pub struct Tail {
    bytes: VecDeque<u8>,
    limit: usize,
}

impl Tail {
    /// Enough to show why something failed.
    pub fn short() -> Tail {
        Tail::new(8 << 10)
    }

    pub fn new(limit: usize) -> Tail {
        Tail { bytes: VecDeque::new(), limit }
    }

    pub fn push(&mut self, line: &str) {
        let line = &line.as_bytes()[line.len().saturating_sub(self.limit - 1)..];
        let length = self.bytes.len() + line.len() + 1;
        self.bytes.drain(..length.saturating_sub(self.limit));
        // Left alone, doubling could take twice the limit.
        self.bytes.reserve_exact(length.next_power_of_two().min(self.limit) - self.bytes.len());
        self.bytes.extend(line);
        self.bytes.push_back(b'\n');
    }

    pub fn take(&mut self) -> String {
        String::from_utf8_lossy(mem::take(&mut self.bytes).make_contiguous()).into_owned()
    }
}

/// The start of `text`, at most `limit` bytes of it.
pub(crate) fn clip(text: &str, limit: usize) -> &str {
    &text[..text.floor_char_boundary(limit)]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(chunks: &[&[u8]]) -> Vec<String> {
        let mut lines = LineSplitter::new(LINE_LIMIT);
        let mut seen = Vec::new();
        let mut keep = |line: &str| seen.push(line.to_owned());
        chunks.iter().for_each(|chunk| lines.feed(chunk, &mut keep));
        lines.finish(&mut keep);
        seen
    }

    #[test]
    fn a_letter_split_between_reads_survives() {
        assert_eq!(split(&[b"a\n\ncaf\xc3", b"\xa9\nend"]), ["a", "", "café", "end"]);
    }

    #[test]
    fn a_line_is_whole_up_to_the_limit_and_no_further() {
        let full = vec![b'x'; LINE_LIMIT];
        assert_eq!(split(&[&full, b"\n"])[0].len(), LINE_LIMIT);
        assert_eq!(split(&[&full, b"y\nnext"]), ["[start of a long line dropped] y", "next"]);
    }

    #[test]
    fn a_tail_keeps_the_end() {
        let mut tail = Tail::new(8);
        ["a long first line", "two", "three"].iter().for_each(|line| tail.push(line));
        assert_eq!(tail.take(), "o\nthree\n");
    }
}
