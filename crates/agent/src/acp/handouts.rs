//! Gemini CLI's file tools refuse whatever git ignores, and so the plan and a long diff. These settings exempt them.

use std::io;
use std::path::PathBuf;

use serde_json::json;
use tempfile::TempDir;

pub(super) const VARIABLE: &str = "GEMINI_CLI_SYSTEM_DEFAULTS_PATH";

pub(super) struct Exemption(TempDir);

impl Exemption {
    /// `folder` is relative to the worktree.
    pub fn new(folder: &str) -> io::Result<Exemption> {
        let exemption = Exemption(TempDir::with_prefix("prd-")?);
        let patterns = exemption.folder().join("ignore");
        let top = folder.split('/').next().unwrap_or(folder);
        std::fs::write(&patterns, format!("!/{top}\n!/{top}/**\n"))?;
        let settings = json!({"context": {"fileFiltering": {"customIgnoreFilePaths": [patterns]}}});
        std::fs::write(exemption.settings(), settings.to_string())?;
        Ok(exemption)
    }

    pub fn folder(&self) -> PathBuf {
        self.0.path().to_owned()
    }

    pub fn settings(&self) -> PathBuf {
        self.folder().join("defaults.json")
    }
}
