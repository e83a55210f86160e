//! Copies of tools' settings without their credentials.
//!
//! One file often holds both the mirror that a build needs and the token that it must not get.

use std::sync::LazyLock;

use regex::Regex;

use crate::secrets::signs::{self, without_logins};

#[derive(Clone, Copy, Debug)]
pub(super) enum Format {
    /// `name = value` or `name: value`, with sections and indented continuations.
    Ini,
    Toml,
    /// Maven's `settings.xml`.
    Xml,
    /// A program, which is kept whole or not at all.
    Script,
}

/// Cargo's settings that would send a build out of its worktree.
const BUILD_FOLDERS: &[&str] = &["target-dir", "build-dir"];

impl Format {
    /// `text` without credentials, and without comments, where old credentials linger.
    pub fn clean(self, text: &str) -> String {
        without_logins(&match self {
            Format::Ini => clean_ini(text),
            Format::Toml => {
                let mut table: toml::Table = text.parse().unwrap_or_default();
                clean_table(&mut table);
                table.to_string()
            }
            Format::Xml => clean_xml(text),
            Format::Script if text.split_whitespace().any(is_credential) => String::new(),
            Format::Script => text.to_owned(),
        })
    }
}

pub(super) fn is_credential(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    signs::of_name(&name).is_some() || name.ends_with("extraheader") || name.ends_with("username")
}

fn clean_ini(text: &str) -> String {
    let mut kept = String::new();
    for line in text.lines().filter(|line| !line.trim_start().starts_with(['#', ';'])) {
        let name = line.split_once('=').or(line.split_once(':')).map(|(name, _)| name.trim());
        // npm starts a registry's credentials with its address.
        let setting = name.is_some_and(|name| !is_credential(name) && !name.starts_with("//"));
        if setting || line.starts_with('[') {
            kept += &format!("{line}\n");
        }
    }
    kept
}

fn clean_table(table: &mut toml::Table) {
    table.retain(|name, _| !is_credential(name) && !BUILD_FOLDERS.contains(&name));
    for (_, value) in table.iter_mut() {
        match value {
            toml::Value::Table(inner) => clean_table(inner),
            toml::Value::Array(items) => items.iter_mut().filter_map(|item| item.as_table_mut()).for_each(clean_table),
            _ => {}
        }
    }
}

fn clean_xml(text: &str) -> String {
    static WHOLE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?s)<!--.*?-->|<servers>.*?</servers>|<proxies>.*?</proxies>").expect("the pattern is valid")
    });
    static LEAF: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"<([A-Za-z0-9._-]+)>[^<]*</[^>]+>").expect("the pattern is valid"));
    let rest = WHOLE.replace_all(text, "");
    let keep = |leaf: &regex::Captures| if is_credential(&leaf[1]) { String::new() } else { leaf[0].to_owned() };
    LEAF.replace_all(&rest, keep).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_the_mirror_and_drops_every_credential() {
        for (format, text) in [
            (Format::Ini, "registry=https://mirror/\n//mirror/:_authToken=DECOY\n_auth=DECOY\n# DECOY\nDECOY\n"),
            (Format::Ini, "[global]\nextra-index-url =\n    https://me:DECOY@mirror/\n"),
            (Format::Ini, "npmRegistryServer: https://mirror/\nnpmAuthToken: DECOY==\n"),
            (Format::Toml, "[registries.own]\nindex = 'sparse+https://mirror/'\ntoken = 'DECOY' # DECOY\n"),
            (Format::Toml, "[[index]]\nurl = 'https://DECOY@mirror/'\npassword = 'DECOY'\n"),
            (
                Format::Xml,
                "<servers>\n<a>DECOY</a></servers><url>https://mirror/</url><gpg.passphrase>DECOY</gpg.passphrase>",
            ),
        ] {
            let clean = format.clean(text);
            assert!(clean.contains("https://mirror/") && !clean.contains("DECOY"), "{clean}");
        }
        assert_eq!(Format::Script.clean("maven { credentials { password 'DECOY' } }"), "");
    }
}
