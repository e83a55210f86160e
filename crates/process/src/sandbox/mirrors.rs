//! The settings of the user's package managers: confined code gets them without credentials, and reaches their mirrors.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::policy::Policy;
use super::settings::Format;
use super::{Access, MACOS};
use crate::Place;

/// Files of the user's checkout whose registries are admitted. A change to one widens the policy, once it lands.
pub const MIRROR_FILES: &[&str] = &[".npmrc", ".yarnrc.yml", ".cargo/config.toml", "uv.toml"];

/// Words in the name of a setting or variable that holds a mirror's address.
const MIRROR_WORDS: &[&str] = &["registry", "index", "mirror", "find-links", "find_links", "goproxy", "gosumdb"];
/// Variables of package managers begin with one of these.
const MANAGERS: &[&str] =
    &["cargo_", "npm_config_", "pnpm_", "yarn_", "corepack_", "bun_", "pip_", "uv_", "gop", "gos"];

/// A file of settings, and the variable that can point its tool elsewhere.
struct SettingsFile {
    path: PathBuf,
    format: Format,
    variable: Option<&'static str>,
}

pub(super) fn allow(policy: &mut Policy, place: &Place, caches: &Path, scratch: &Path) -> io::Result<()> {
    for (number, file) in settings_files(place).into_iter().enumerate() {
        let Some(text) = read(policy, place, &file.path, file.format) else { continue };
        if !is_named(place, &file.path) {
            let copy = scratch.join(format!("settings-{number}"));
            fs::write(&copy, text)?;
            // Seatbelt cannot put one file in the place of another.
            if let Some(variable) = file.variable.filter(|_| MACOS) {
                policy.set(variable, &copy);
            }
            policy.paths.set(&file.path, Access::Replaced(copy));
        }
    }

    // These two tools keep their settings with their caches, so the copies go there.
    let cargo = place.folder("CARGO_HOME", ".cargo").unwrap_or_default();
    let gradle = place.folder("GRADLE_USER_HOME", ".gradle").unwrap_or_default();
    let cargo_config = Some(cargo.join("config")).filter(|old| old.is_file()).unwrap_or(cargo.join("config.toml"));
    for (original, copy, format) in [
        (cargo_config, "cargo/config.toml", Format::Toml),
        (gradle.join("gradle.properties"), "gradle/gradle.properties", Format::Ini),
        (gradle.join("init.gradle"), "gradle/init.gradle", Format::Script),
        (gradle.join("init.gradle.kts"), "gradle/init.gradle.kts", Format::Script),
    ] {
        install(read(policy, place, &original, format), &caches.join(copy))?;
    }
    // Cargo would prefer a file of this older name, had confined code left one.
    install(None, &caches.join("cargo/config"))?;
    let credentials = Some(cargo.join("credentials.toml")).filter(|file| is_named(place, file));
    install(credentials.and_then(|file| fs::read_to_string(file).ok()), &caches.join("cargo/credentials.toml"))?;

    for name in MIRROR_FILES {
        let text = fs::read_to_string(place.sandbox.checkout.join(name)).unwrap_or_default();
        mirror_lines(&text).for_each(|line| policy.network.admit_addresses(line));
    }
    for (name, value) in place.variables() {
        let name = name.to_ascii_lowercase();
        if MANAGERS.iter().any(|start| name.starts_with(start)) && names_mirror(&name) {
            admit(policy, &value);
        }
    }
    Ok(())
}

fn settings_files(place: &Place) -> Vec<SettingsFile> {
    let home = place.path("HOME").unwrap_or_default();
    let config = place.folder("XDG_CONFIG_HOME", ".config").unwrap_or_default();
    let support = if MACOS { home.join("Library/Application Support") } else { config.clone() };
    let fixed = |path, format| SettingsFile { path, format, variable: None };
    let movable = |variable: &'static str, default, format| {
        let path = place.path(variable).or(place.path(&variable.to_ascii_lowercase())).unwrap_or(default);
        SettingsFile { path, format, variable: Some(variable) }
    };
    vec![
        movable("NPM_CONFIG_USERCONFIG", home.join(".npmrc"), Format::Ini),
        movable("PIP_CONFIG_FILE", config.join("pip/pip.conf"), Format::Ini),
        movable("UV_CONFIG_FILE", config.join("uv/uv.toml"), Format::Toml),
        movable("GOENV", support.join("go/env"), Format::Ini),
        movable("MISE_GLOBAL_CONFIG_FILE", config.join("mise/config.toml"), Format::Toml),
        fixed(config.join("pnpm/rc"), Format::Ini),
        fixed(home.join(".yarnrc"), Format::Ini),
        fixed(home.join(".yarnrc.yml"), Format::Ini),
        fixed(home.join(".pip/pip.conf"), Format::Ini),
        fixed(home.join(".m2/settings.xml"), Format::Xml),
        fixed(home.join(".m2/toolchains.xml"), Format::Xml),
        fixed("/etc/pip.conf".into(), Format::Ini),
        fixed("/etc/npmrc".into(), Format::Ini),
        fixed("/etc/uv/uv.toml".into(), Format::Toml),
    ]
}

/// Admits the mirrors that a file names, and returns what confined code may see of it.
fn read(policy: &mut Policy, place: &Place, file: &Path, format: Format) -> Option<String> {
    // People turn a tool's settings off by pointing it at /dev/null.
    let real = policy.paths.resolve(file).filter(|real| real.is_file() && !policy.paths.is_untrusted(real))?;
    let text = fs::read_to_string(real).ok()?;
    let clean = format.clean(&text);
    mirror_lines(&clean).for_each(|line| admit(policy, line));
    Some(if is_named(place, file) { text } else { clean })
}

/// Whether the user has made `file` readable, credentials and all.
fn is_named(place: &Place, file: &Path) -> bool {
    place.sandbox.readable.iter().chain(&place.sandbox.writable).any(|path| file.starts_with(path))
}

fn names_mirror(name: &str) -> bool {
    MIRROR_WORDS.iter().any(|word| name.contains(word))
}

/// The lines whose addresses are mirrors, unlike that in `init-author-url`.
fn mirror_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter(|line| {
        let line = line.trim().to_ascii_lowercase();
        let before = line.split("://").next().unwrap_or_default();
        let continuation = matches!(before.trim_start_matches(['"', '\'']), "http" | "https");
        let plain_url = before.starts_with("url") || line.contains("<url>") || before.contains(" url");
        !line.starts_with(['#', ';']) && (continuation || plain_url || names_mirror(before))
    })
}

/// A mirror is a server, or a folder given as `file://`.
fn admit(policy: &mut Policy, text: &str) {
    policy.network.admit_addresses(text);
    for rest in text.split("file://").skip(1) {
        policy.paths.allow_read(Path::new(rest.split(['"', '\'', '<', ',', '|']).next().unwrap_or(rest).trim()));
    }
}

/// Makes `copy` hold `text`, or not exist. Confined code may have left a link there, so it is replaced, never opened.
fn install(text: Option<String>, copy: &Path) -> io::Result<()> {
    let _ = fs::remove_dir_all(copy);
    let Some(text) = text else {
        let _ = fs::remove_file(copy);
        return Ok(());
    };
    let mut file = tempfile::NamedTempFile::new_in(copy.parent().unwrap_or(copy))?;
    file.write_all(text.as_bytes())?;
    file.persist(copy)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_only_mirrors_for_mirrors() {
        let mirrors =
            "@own:registry=https://a/\n  https://b/\nurl = \"https://c/\"\n<url>https://d/</url>\nGOPROXY=https://e";
        let others = "init-author-url=https://f/\n# registry=https://g/\n<settings xmlns=\"http://h/\">";
        assert_eq!(mirror_lines(mirrors).count(), 5);
        assert_eq!(mirror_lines(others).count(), 0);
    }
}
