//! Reads `git status`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use crate::Result;
use crate::command::Git;

pub(crate) struct StatusLine {
    code: [u8; 2],
    pub path: PathBuf,
}

impl StatusLine {
    pub fn name(&self) -> String {
        self.path.to_string_lossy().into_owned()
    }

    pub fn is_unmerged(&self) -> bool {
        self.code.contains(&b'U') || matches!(&self.code, b"AA" | b"DD")
    }

    pub fn is_untracked(&self) -> bool {
        self.code == *b"??"
    }

    pub fn is_folder(&self) -> bool {
        self.path.as_os_str().as_bytes().ends_with(b"/")
    }
}

pub(crate) fn status(git: Git) -> Result<Vec<StatusLine>> {
    let output = git
        .args(["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=none"])
        .bytes()?;
    let lines = output.split(|byte| *byte == 0).filter(|line| line.len() > 3);
    Ok(lines.map(|line| StatusLine { code: [line[0], line[1]], path: OsStr::from_bytes(&line[3..]).into() }).collect())
}
