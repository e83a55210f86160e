//! The one place where a user's file becomes text.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::Error;

/// Reads at most `limit` bytes of UTF-8, or of UTF-16 with a byte order mark. Lines end in LF.
pub fn read_text(path: &Path, limit: u64) -> Result<String, Error> {
    let mut bytes = Vec::new();
    // A pipe has no size to ask for, so one byte too many is the only sign.
    let read = File::open(path).and_then(|file| file.take(limit.saturating_add(1)).read_to_end(&mut bytes));
    if read.map_err(|cause| Error::read(path, cause))? as u64 > limit {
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
