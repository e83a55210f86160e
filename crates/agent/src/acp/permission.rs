//! Answering an agent's requests for permission, by role and by path.
//!
//! An agent need not ask, so it is the sandbox that confines it. These answers tell a well-behaved one early.

use std::path::{Component, Path, PathBuf};

use agent_client_protocol::v1::schema::{
    PermissionOption, PermissionOptionKind, RequestPermissionOutcome, RequestPermissionResponse,
    SelectedPermissionOutcome, ToolCall, ToolCallContent, ToolKind,
};
use prd_process::real;

use crate::{Call, Place};

pub(super) struct Permissions {
    dir: PathBuf,
    git_dir: Option<PathBuf>,
    read_only: bool,
    /// A model's provider may do the fetching, where the sandbox cannot check the host.
    online: bool,
    /// The sandbox keeps a reviewer's commands from changing the worktree.
    is_confined: bool,
}

impl Permissions {
    pub fn new(call: &Call, place: &Place) -> Permissions {
        let git_dir = place.sandbox.git_dir.canonicalize().ok();
        let online = !place.sandbox.enabled || place.sandbox.hosts.iter().any(|host| host == "*");
        Permissions {
            dir: real(&place.dir),
            git_dir,
            read_only: call.read_only,
            online,
            is_confined: place.sandbox.enabled,
        }
    }

    pub fn allows(&self, tool: &ToolCall) -> bool {
        let located = tool.locations.iter().map(|location| &location.path);
        let changed = tool.content.iter().filter_map(|content| match content {
            ToolCallContent::Diff(diff) => Some(&diff.path),
            _ => None,
        });
        let Some(paths) = located.chain(changed).map(|path| resolve(&self.dir.join(path))).collect::<Option<Vec<_>>>()
        else {
            return false;
        };
        let readable =
            paths.iter().all(|path| self.git_dir.iter().chain([&self.dir]).any(|root| path.starts_with(root)));
        let writable = !self.read_only && paths.iter().all(|path| self.is_work(path));
        match tool.kind {
            ToolKind::Read | ToolKind::Search | ToolKind::Think => readable,
            ToolKind::Edit | ToolKind::Delete | ToolKind::Move => writable && !paths.is_empty(),
            ToolKind::Execute => writable || (self.read_only && self.is_confined),
            ToolKind::Fetch => self.online,
            _ => false,
        }
    }

    fn is_work(&self, path: &Path) -> bool {
        path.strip_prefix(&self.dir).is_ok_and(|inner| !inner.iter().any(|part| part.eq_ignore_ascii_case(".git")))
    }
}

/// Where `path`, which need not exist, really leads. `None` for a broken link, or a `..` in the missing part.
fn resolve(path: &Path) -> Option<PathBuf> {
    let existing = path.ancestors().find(|ancestor| ancestor.symlink_metadata().is_ok())?;
    let missing = path.strip_prefix(existing).ok()?;
    let plain = missing.components().all(|part| matches!(part, Component::Normal(_)));
    plain.then_some(existing.canonicalize().ok()?.join(missing))
}

/// The answer that picks an option of this kind. An "always" kind would outlast this call and its role.
pub(super) fn choose(options: &[PermissionOption], kind: PermissionOptionKind) -> Option<RequestPermissionResponse> {
    let chosen = SelectedPermissionOutcome::new(options.iter().find(|option| option.kind == kind)?.option_id.clone());
    Some(RequestPermissionResponse::new(RequestPermissionOutcome::Selected(chosen)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn answers_by_role_and_path() {
        let folder = tempfile::tempdir().unwrap();
        let dir = real(folder.path());
        std::os::unix::fs::symlink("..", dir.join("up")).unwrap();
        std::os::unix::fs::symlink("../missing", dir.join("broken")).unwrap();
        let allows = |read_only, kind: &str, paths: &[&str]| {
            let locations: Vec<_> = paths.iter().map(|path| json!({"path": path})).collect();
            let tool =
                serde_json::from_value(json!({"toolCallId": "1", "title": "", "kind": kind, "locations": locations}))
                    .unwrap();
            Permissions { dir: dir.clone(), git_dir: None, read_only, online: true, is_confined: false }.allows(&tool)
        };
        assert!(allows(false, "edit", &["new/a.rs"]) && allows(false, "execute", &[]) && allows(true, "read", &["a"]));
        assert!(!allows(true, "edit", &["a"]) && !allows(true, "execute", &[]) && !allows(true, "read", &["../a"]));
        assert!(!allows(false, "edit", &[]) && !allows(false, "switch_mode", &[]));
        for path in ["../a", "/a", "up/a", "broken", "new/../../a", ".git", "sub/.GIT/config"] {
            assert!(!allows(false, "move", &["a", path]), "{path}");
        }
    }
}
