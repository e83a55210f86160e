//! Decides whether a use means a given definition, from scopes, imports and file paths.

use crate::definition::{Definition, Kind};
use crate::imports::Import;
use crate::language::Language;
use crate::source::{Source, words};
use crate::usage::Use;

/// Whether `used` means `definition`, which stands in `home`.
pub fn refers(used: &Use, definition: &Definition, home: &Source) -> bool {
    match definition.owner() {
        Some(owner) => is_member(used, definition, owner, home),
        None => {
            // A bare word that is not called is more often a variable than a function.
            let is_plain = used.qualifier.is_empty() && used.arguments.is_none() && definition.kind == Kind::Function;
            let is_macro = used.source.text[used.node.end_byte()..].starts_with('!');
            let is_method = used.after_dot && used.source.language == Language::Rust;
            !is_method
                && (!is_plain || is_macro || import(used, used.name).is_some())
                && leads_to(used, &used.qualifier, used.name, definition, home)
        }
    }
}

fn is_member(used: &Use, definition: &Definition, owner: &str, home: &Source) -> bool {
    let sees_owner = |qualifier: &[&str]| leads_to(used, qualifier, owner, definition, home);
    let is_java = used.source.language == Language::Java;
    if used.arguments.is_none() && definition.kind == Kind::Function && (used.after_dot || used.qualifier.is_empty()) {
        return definition.attributes.contains("@property")
            && used.is_on_self()
            && used.scope.types == definition.scope.types
            && sees_owner(&[]);
    }
    if used.is_on_self() || (is_java && used.qualifier.is_empty()) {
        let is_inside = used.scope.types.iter().any(|outer| outer == owner);
        let has_own = used.source.defined(used.name).any(|own| {
            own.owner().is_some_and(|other| other != owner && used.scope.types.iter().any(|outer| outer == other))
        });
        let is_imported =
            is_java && import(used, used.name).is_some_and(|import| import.path.iter().any(|part| part == owner));
        return !has_own
            && (is_imported || ((is_inside || used.bases.iter().any(|base| base == owner)) && sees_owner(&[])));
    }
    match used.qualifier.split_last() {
        None => false,
        Some((last, module)) if *last == owner => sees_owner(module),
        Some((last, _)) if last.starts_with(char::is_uppercase) && used.source.language != Language::Go => false,
        Some(_) if !used.after_dot || (used.qualifier.len() == 1 && import(used, used.qualifier[0]).is_some()) => false,
        Some(_) => {
            let sees = || {
                sees_owner(&[])
                    || used.source.imports.iter().any(|import| import.local != "*" && sees_owner(&[&import.local]))
            };
            match used.receiver_types() {
                Some(types) => types.iter().any(|name| name.eq_ignore_ascii_case(owner)) && sees(),
                // With no type to go by, the name must be rare and the file must mention the owner.
                None => {
                    is_distinctive(used.name)
                        && words(&used.source.text).any(|word| word.strip_prefix("New").unwrap_or(word) == owner)
                        && used.source.defined(used.name).all(|own| own.owner() == Some(owner))
                        && sees()
                }
            }
        }
    }
}

/// At least two words, and not of the kind that the standard libraries are full of.
fn is_distinctive(name: &str) -> bool {
    let name = name.trim_matches('_');
    let humps =
        name.chars().zip(name.chars().skip(1)).filter(|(a, b)| *b == '_' || (a.is_lowercase() && b.is_uppercase()));
    let is_conversion =
        ["to_", "as_", "into_", "toString", "is_empty", "isEmpty"].iter().any(|start| name.starts_with(start));
    humps.count() >= 1 && name.len() >= 8 && !is_conversion
}

/// The import that gives the file a name, or that the use itself is part of.
fn import<'a>(used: &Use<'a>, name: &str) -> Option<&'a Import> {
    let imports = &used.source.imports;
    let is_here = |import: &&Import| {
        import.bytes.contains(&used.node.start_byte()) && import.path.last().is_some_and(|last| last == name)
    };
    imports.iter().find(is_here).or_else(|| imports.iter().find(|import| import.local == name))
}

/// Whether `qualifier` and `name`, written at `used`, lead into the module of `definition`.
fn leads_to(used: &Use, qualifier: &[&str], name: &str, definition: &Definition, home: &Source) -> bool {
    let source = used.source;
    let in_import = source.imports.iter().any(|import| import.bytes.contains(&used.node.start_byte()));
    let qualifier = if in_import { &[] } else { qualifier };
    let reaches = |module: &[&str], exactly| reaches(used, module, exactly, definition, home);
    let first = qualifier.first().copied().unwrap_or(name);
    if used.local(first).is_some() && import(used, first).is_none() {
        return false;
    }
    if let Some(import) = import(used, first) {
        let mut path: Vec<&str> = import.path.iter().map(String::as_str).collect();
        if !qualifier.is_empty() {
            path.extend(&qualifier[1..]);
            return reaches(&path, false);
        }
        // A default import names the module alone.
        let is_default = source.language.family() == Language::JavaScript && reaches(&path, true);
        return is_default || (path.pop() == Some(name) && reaches(&path, false));
    }
    if in_import || !qualifier.is_empty() {
        return !in_import && matches!(source.language, Language::Rust | Language::Java) && reaches(qualifier, false);
    }
    // The nearest definition in the file hides all others.
    let visible = source.defined(name).filter(|own| own.owner().is_none() || source.language == Language::Java);
    let nearest = visible
        .filter(|own| used.scope.modules.starts_with(&own.scope.modules))
        .map(|own| own.scope.modules.len())
        .max();
    if source.path == home.path {
        return nearest == Some(definition.scope.modules.len())
            && used.scope.modules.starts_with(&definition.scope.modules);
    }
    let same_package = match source.language {
        Language::Go => source.folder() == home.folder() && source.package() == home.package(),
        Language::Java => {
            source.package().is_some() == home.package().is_some() && java_package(source) == java_package(home)
        }
        _ => false,
    };
    let mut globs = source.imports.iter().filter(|import| import.local == "*");
    nearest.is_none()
        && (same_package || globs.any(|glob| reaches(&glob.path.iter().map(String::as_str).collect::<Vec<_>>(), true)))
}

fn java_package(source: &Source) -> Vec<&str> {
    source
        .text
        .lines()
        .find_map(|line| line.strip_prefix("package ")?.split(';').next())
        .into_iter()
        .flat_map(words)
        .collect()
}

/// The path of a file as a module.
fn module_of(source: &Source) -> Vec<&str> {
    let mut parts: Vec<_> = source.path.rsplit_once('.').map_or("", |(stem, _)| stem).split('/').collect();
    parts.pop_if(|last| match source.language {
        Language::Rust => matches!(*last, "mod" | "lib" | "main"),
        _ => matches!(*last, "__init__" | "index"),
    });
    parts
}

/// Whether `module` is where `definition` stands or, unless `exactly`, a parent that may export it again.
fn reaches(used: &Use, module: &[&str], exactly: bool, definition: &Definition, home: &Source) -> bool {
    let mut target = module_of(home);
    target.extend(definition.scope.modules.iter().map(String::as_str));
    let fits = |start: &[&str], rest: &[&str]| {
        let path = [start, rest].concat();
        target.starts_with(&path) && (!exactly || target.len() == path.len())
    };
    let Some((&first, rest)) = module.split_first() else { return false };
    let here = module_of(used.source);
    let roots = || (0..target.len()).map(|length| &target[..length]);
    match used.source.language.family() {
        Language::Go if home.folder().is_empty() => {
            module.len() > 1 && module.iter().rev().take(2).any(|part| Some(*part) == home.package())
        }
        Language::Go => module.len() > 1 && module.ends_with(&home.folder().split('/').collect::<Vec<_>>()),
        Language::Java => {
            let package = java_package(home);
            module.strip_prefix(&package[..]).is_some_and(|rest| rest.is_empty() || rest.first() == target.last())
        }
        Language::Rust => {
            let source_root = |parts: &[&str]| parts.iter().rposition(|part| *part == "src").map(|at| at + 1);
            let mut inner = here.clone();
            inner.extend(used.scope.modules.iter().map(String::as_str));
            let ups = module.iter().take_while(|part| **part == "super").count();
            let outer = |from: &[&str]| fits(&from[..from.len().saturating_sub(ups)], &module[ups..]);
            match first {
                "crate" => fits(&here[..source_root(&here).unwrap_or(here.len().saturating_sub(1))], rest),
                "self" => fits(&inner, rest),
                "std" | "core" | "alloc" => false,
                _ if outer(&inner) || outer(&here) => true,
                _ => source_root(&target).is_some_and(|length| {
                    // A package's name is not known, but it ends like its folder, and its own tests sit beside `src`.
                    let root = &target[..length];
                    let package = &target[..length - 1];
                    let is_named = package.last().is_some_and(|folder| first.ends_with(&folder.replace('-', "_")));
                    let is_beside = here.starts_with(package) && source_root(&here).is_none();
                    ups == 0 && (is_named || is_beside) && fits(root, rest)
                }),
            }
        }
        _ if matches!(first, "." | "..") => {
            let mut path: Vec<_> = used.source.folder().split('/').filter(|part| !part.is_empty()).collect();
            for part in module {
                match *part {
                    ".." => drop(path.pop()),
                    "." | "" | "index" => {}
                    _ => path.push(part),
                }
            }
            fits(&path, &[])
        }
        // Below `src` everything is in a package, where `import json` does not mean the package's own `json`.
        Language::Python => roots().any(|root| {
            let is_source_root = matches!(root.last(), Some(&("src" | "lib" | "python")));
            (is_source_root || (here.starts_with(root) && !root.contains(&"src"))) && fits(root, module)
        }),
        // A package of the same workspace, such as `@shop/cart`, is taken to be in the folder of its name.
        _ if first.starts_with('@')
            && first.len() > 1
            && rest.first().is_some_and(|package| target.contains(package)) =>
        {
            let mut packages = roots().filter(|root| root.last() == rest.first() || root.ends_with(&[rest[0], "src"]));
            packages.any(|root| fits(root, &rest[1..]))
        }
        // An alias such as `@/` or `~/` stands for some folder above both files.
        _ => {
            first.starts_with(['@', '~', '#'])
                && !rest.is_empty()
                && roots().any(|root| here.starts_with(root) && fits(root, rest))
        }
    }
}
