//! The one place where a user's file becomes text.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::foreign::Error;

/// Reads at most `limit` bytes of UTF-8, or of UTF-16 with a byte order mark. Lines end in LF. `-` is stdin.
pub fn read_text(path: &Path, limit: usize) -> Result<String, Error> {
    let unreadable = |cause| Error::read(path, cause);
    let source: Box<dyn Read> =
        if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path).map_err(unreadable)?) };
    let mut bytes = Vec::new();
    // A pipe has no size to ask for, so one byte too many is the only sign.
    if source.take(limit as u64 + 1).read_to_end(&mut bytes).map_err(unreadable)? > limit {
        return Err(Error::TooLarge { file: path.display().to_string(), limit });
    }
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    // UTF-16 without its mark passes for UTF-8 with a NUL in every other byte.
    let flaw = if is_malformed { text.find(char::REPLACEMENT_CHARACTER) } else { text.find('\0') };
    match flaw {
        Some(at) => Err(Error::NotText { place: format!("{}:{}", path.display(), text[..at].split('\n').count()) }),
        None => Ok(text.replace("\r\n", "\n")),
    }
}
