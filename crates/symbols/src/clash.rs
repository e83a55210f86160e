//! Compares two sides: what one did to its definitions, against what the other newly uses or defines.

use crate::change::{File, Side};
use crate::definition::{Definition, Kind};
use crate::language::Language;
use crate::refers::refers;
use crate::signature::{Call, Signature};
use crate::source::{Source, folder, words};
use crate::usage::Use;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Clash {
    pub name: String,
    /// Where the use or the second definition is, after its own side's change.
    pub path: String,
    pub line: usize,
    pub defined_in: String,
    pub kind: ClashKind,
    /// The side that changed or first added the definition: 0 for `a`, 1 for `b`.
    pub definer: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ClashKind {
    /// Removed or renamed.
    Removed,
    ParametersChanged,
    BothAdd,
}

/// The clashes between two changes to one base, sorted, with one for each name and pair of files.
pub fn clashes(a: &Side, b: &Side) -> Vec<Clash> {
    let mut found = Vec::new();
    for (definer, (side, other)) in [(a, b), (b, a)].into_iter().enumerate() {
        for home in &side.files {
            for file in other.files.iter().filter(|file| file.language.family() == home.language.family()) {
                let mut add = |name: &String, (kind, line)| {
                    let path = file.change.path.clone();
                    let defined_in = home.change.path.clone();
                    found.push(Clash { name: name.clone(), path, line, defined_in, kind, definer });
                };
                for name in home.glance().altered.iter().filter(|name| file.glance().words.contains(*name)) {
                    broken_use(name, (side, home), (other, file)).into_iter().for_each(|clash| add(name, clash));
                }
                if definer == 0 && share_names(home, file) {
                    for name in home.glance().introduced.intersection(&file.glance().introduced) {
                        added_twice(name, home, file)
                            .into_iter()
                            .for_each(|line| add(name, (ClashKind::BothAdd, line)));
                    }
                }
            }
        }
    }
    found.sort();
    found
}

/// The first new use of `name` in `file` that the change to `home` breaks.
fn broken_use(name: &str, (side, home): (&Side, &File), (other, file): (&Side, &File)) -> Option<(ClashKind, usize)> {
    let before = home.before()?;
    let mut breaks = Vec::new();
    for old in before.defined(name).filter(|old| !old.overrides()) {
        let new = successors(old, side, home);
        let is_kept =
            new.iter().any(|new| new.signature == old.signature || new.signature.is_none() && new.kind == old.kind);
        // Where both sides touch one definition, the uses of each follow its own version.
        let is_redefined = || {
            other.files.iter().any(|own| {
                own.change.path == home.change.path
                    && own.glance().altered.contains(name)
                    && !successors(old, other, own).iter().any(|new| new.signature == old.signature)
            })
        };
        if !is_kept && (!new.is_empty() || !lives_on(old, home.after()?)) && !is_redefined() {
            breaks.push((old, new));
        }
    }
    if breaks.is_empty() {
        return None;
    }
    let source = file.after()?;
    let identifiers = file.glance().added.iter().flat_map(|bytes| source.identifiers(name, bytes.clone()));
    identifiers.filter_map(|node| Use::at(source, node)).find_map(|used| {
        let kind = breaks.iter().filter(|(old, _)| refers(&used, old, before)).find_map(|(old, new)| {
            if new.is_empty() {
                // The other side may bring a definition of its own.
                let is_brought = || {
                    other
                        .files
                        .iter()
                        .filter(|own| own.glance().introduced.contains(name))
                        .any(|own| added(name, own).any(|new| new.owner() == old.owner()))
                };
                return (!is_brought()).then_some(ClashKind::Removed);
            }
            is_misfit(&used, old, new, before)?.then_some(ClashKind::ParametersChanged)
        })?;
        Some((kind, used.line()))
    })
}

/// What `old` has become: the definitions of its name in its scope or, if it moved, in another file.
fn successors<'a>(old: &'a Definition, side: &'a Side, home: &'a File) -> Vec<&'a Definition> {
    let in_place = home.after().into_iter().flat_map(|after| after.defined(&old.name));
    let in_place: Vec<_> =
        in_place.filter(|new| new.scope.modules == old.scope.modules && new.owner() == old.owner()).collect();
    if !in_place.is_empty() {
        return in_place;
    }
    let files = side.files.iter().filter(|file| {
        file.language.family() == home.language.family() && file.glance().introduced.contains(&old.name)
    });
    // A method that turns up in another type is taken to be inherited or embedded from there, or its type renamed.
    let is_same = |new: &&Definition| new.owner().is_some() == old.owner().is_some();
    added(&old.name, home).chain(files.flat_map(|file| added(&old.name, file))).filter(is_same).collect()
}

/// The definitions of `name` that a change adds to a file.
fn added<'a>(name: &'a str, file: &'a File) -> impl Iterator<Item = &'a Definition> {
    let is_old = move |new: &Definition| {
        file.change.before.contains(name)
            && file.before().is_none_or(|before| before.defined(name).any(|old| is_duplicate(old, new, file.language)))
    };
    file.after().into_iter().flat_map(|after| after.defined(name)).filter(move |new| !is_old(new))
}

/// Whether a name without a definition may still work: imported, inherited, generated, or lost to a syntax error.
fn lives_on(old: &Definition, after: &Source) -> bool {
    let mut remaining = after.identifiers(&old.name, 0..after.text.len()).peekable();
    if remaining.peek().is_some() && after.tree.root_node().has_error() {
        return true;
    }
    let mut uses = remaining.filter_map(|node| Use::at(after, node));
    let Some(owner) = old.owner() else {
        let is_imported = after.imports.iter().any(|import| import.local == old.name);
        // A Python module can make up its names on demand.
        let is_dynamic = after.defined("__getattr__").any(|own| own.owner().is_none());
        let is_named_outside_functions = |used: Use| {
            let is_export = used.qualifier.last() == Some(&"exports");
            (used.qualifier.is_empty() || is_export) && used.arguments.is_none() && !used.scope.local
        };
        let is_alias = after
            .identifiers(&old.name, 0..after.text.len())
            .filter_map(|node| node.parent())
            .any(|parent| parent.kind() == "export_specifier");
        return is_imported || is_alias || is_dynamic || uses.any(is_named_outside_functions);
    };
    !old.bases.is_empty() && uses.any(|used| used.is_on_self() && used.scope.types.iter().any(|outer| outer == owner))
}

/// Whether a call suits `old` and none of its successors. `None` where that cannot be told.
fn is_misfit(used: &Use, old: &Definition, new: &[&Definition], before: &Source) -> Option<bool> {
    let mut call = Call::read(used.source, used.arguments?)?;
    let was = old.signature.as_ref()?;
    if was.takes_self
        && old.kind != Kind::Constructor
        && used.qualifier.last().is_some_and(|last| Some(*last) == old.owner() || *last == "Self")
    {
        call.positional = call.positional.checked_sub(1)?;
    }
    let now: Vec<&Signature> = new.iter().filter_map(|new| new.signature.as_ref()).collect();
    // Among overloads only the count tells, since the arguments' types are unknown.
    let olds = before.defined(&old.name).filter(|other| other.scope == old.scope && other.signature.is_some());
    let is_overloaded = now.len() > 1 || olds.count() > 1;
    let suits = |is: &&Signature| is.accepts(&call) && (is_overloaded || is.keeps_meaning(was, &call));
    Some(was.accepts(&call) && !now.is_empty() && !now.iter().any(suits))
}

/// Whether two files may define into one namespace.
fn share_names(a: &File, b: &File) -> bool {
    a.change.path == b.change.path || (a.language == Language::Go && folder(&a.change.path) == folder(&b.change.path))
}

/// The line at which `second` adds a definition that `first` adds too.
fn added_twice(name: &str, first: &File, second: &File) -> Option<usize> {
    let one = first.after()?;
    let two = second.after()?;
    let is_rival =
        one.path == two.path || (one.package() == two.package() && !is_conditional(one) && !is_conditional(two));
    if !is_rival || name == "_" || (name == "init" && first.language == Language::Go) {
        return None;
    }
    // Git keeps one copy of the same text in the same place.
    let is_shared = |a: &Definition, b: &Definition| {
        let above = |source: &Source, own: &Definition| {
            source.text[..own.bytes.start]
                .lines()
                .rev()
                .skip(1)
                .filter(|line| !line.trim().is_empty())
                .take(2)
                .collect::<String>()
        };
        one.path == two.path && one.text[a.bytes.clone()] == two.text[b.bytes.clone()] && above(one, a) == above(two, b)
    };
    let is_variant =
        |own: &Definition| words(&own.attributes).any(|word| matches!(word, "cfg" | "overload" | "setter"));
    let collides = |b: &&Definition| {
        added(name, first).any(|a| {
            is_duplicate(a, b, first.language)
                && !is_shared(a, b)
                && (a.attributes == b.attributes || !is_variant(a) || !is_variant(b))
        })
    };
    added(name, second).find(collides).map(|b| *b.lines.start())
}

fn is_duplicate(a: &Definition, b: &Definition, language: Language) -> bool {
    let is_overload = language == Language::Java
        && a.signature.as_ref().zip(b.signature.as_ref()).is_some_and(|(a, b)| !a.has_types_of(b));
    a.scope == b.scope && !is_overload && (a.kind == b.kind || matches!(language, Language::Python | Language::Go))
}

/// Whether a Go file is built only for some systems.
fn is_conditional(source: &Source) -> bool {
    let systems = ["linux", "darwin", "windows", "freebsd", "js", "amd64", "arm64"];
    source.text.contains("//go:build") || source.path.split(['_', '.']).skip(1).any(|part| systems.contains(&part))
}
