//! The sandbox's policy as rules for Claude Code's file tools. What no rule allows is denied.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use prd_process::{Access, Confinement};
use serde_json::{Value, json};

use crate::{Call, Place, deny_rules};

#[derive(Default)]
struct Rules {
    allow: Vec<String>,
    deny: Vec<String>,
}

pub(super) fn permissions(call: &Call, place: &Place, confinement: Option<&Confinement>) -> Value {
    let mut rules = Rules { allow: vec!["Bash".into()], deny: deny_rules::all(place) };
    // Its memory is there.
    rules.deny.extend(covering("Edit", &deny_rules::claude_folder(place)));
    if call.superpowers {
        rules.allow.extend(["Skill", "Agent"].map(String::from));
    }
    if !call.read_only {
        rules.allow.push("Edit(./**)".into());
        rules.deny.push("Edit(./.git)".into());
    }
    match confinement {
        Some(confinement) => rules.add_reading(confinement.rules()),
        None => rules.allow.push("Read".into()),
    }
    json!({"allow": rules.allow, "deny": rules.deny})
}

impl Rules {
    /// In the policy the most specific rule wins, but here a denial always does. So a hidden folder that has visible
    /// parts cannot be denied, and the folders around it are not allowed instead.
    fn add_reading(&mut self, policy: &BTreeMap<PathBuf, Access>) {
        let is_visible = |access: &Access| matches!(access, Access::Read | Access::Write);
        let visible: Vec<&PathBuf> =
            policy.iter().filter(|(_, access)| is_visible(access)).map(|(path, _)| path).collect();
        let hidden = policy.keys().filter(|path| !visible.contains(path));
        let (partly, wholly): (Vec<&PathBuf>, Vec<&PathBuf>) =
            hidden.partition(|hidden| visible.iter().any(|path| path.starts_with(hidden)));
        for path in visible.iter().filter(|path| !partly.iter().any(|hidden| hidden.starts_with(path))) {
            self.allow.extend(covering("Read", path));
        }
        // Elsewhere no rule allows it anyway, and a denial would keep Claude Code from its own saved outputs.
        for path in wholly.iter().filter(|hidden| visible.iter().any(|path| hidden.starts_with(path))) {
            self.deny.extend(covering("Read", path));
        }
    }
}

/// The rules for `path` and all that is under it.
fn covering(tool: &str, path: &Path) -> [String; 2] {
    [format!("{tool}(/{})", path.display()), format!("{tool}(/{}/**)", path.display())]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_home_folder_inside_a_system_folder_stays_closed() {
        let policy = [
            ("/etc", Access::Read),
            ("/etc/ssh", Access::Hidden),
            ("/opt", Access::Read),
            ("/opt/home", Access::Hidden),
            ("/opt/home/.nvm", Access::Read),
        ];
        let mut rules = Rules::default();
        rules.add_reading(&policy.map(|(path, access)| (path.into(), access)).into());
        assert_eq!(rules.allow, ["Read(//etc)", "Read(//etc/**)", "Read(//opt/home/.nvm)", "Read(//opt/home/.nvm/**)"]);
        assert_eq!(rules.deny, ["Read(//etc/ssh)", "Read(//etc/ssh/**)"]);
    }
}
