//! An edit to a card, as it travels in a request.

use prd_model::{CardId, Footprint, Size, Spec, normalize_tag};
use serde::{Deserialize, Serialize};

/// A change to a card. Whatever it does not name stays as it is, so two edits at once do not undo each other.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Edit {
    pub title: Option<String>,
    pub body: Option<String>,
    pub priority: Option<u8>,
    pub size: Option<Size>,
    pub lite: Option<bool>,
    pub hold: Option<bool>,
    pub hold_plan: Option<bool>,
    pub fixes_tests: Option<bool>,
    /// An empty name leaves the choice to the roles again.
    pub agent: Option<String>,
    pub add: Lists,
    pub remove: Lists,
    pub plan: Option<Plan>,
}

/// A plan that a person brings, with the files that it names.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub text: String,
    pub footprint: Footprint,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Lists {
    pub files: Vec<String>,
    pub tags: Vec<String>,
    pub labels: Vec<String>,
    pub after: Vec<CardId>,
}

impl Edit {
    /// The edit that turns one description of a card into another.
    pub fn between(old: &Spec, new: &Spec) -> Edit {
        fn changed<T: PartialEq + Clone>(old: &T, new: &T) -> Option<T> {
            (old != new).then(|| new.clone())
        }
        fn only<T: PartialEq + Clone>(these: &[T], without: &[T]) -> Vec<T> {
            these.iter().filter(|entry| !without.contains(entry)).cloned().collect()
        }
        let lists = |a: &Spec, b: &Spec| Lists {
            files: only(&a.files, &b.files),
            tags: only(&a.tags, &b.tags),
            labels: only(&a.labels, &b.labels),
            after: only(&a.after, &b.after),
        };
        Edit {
            title: changed(&old.title, &new.title),
            body: changed(&old.body, &new.body),
            priority: changed(&old.priority, &new.priority),
            size: changed(&old.size, &new.size),
            lite: changed(&old.lite, &new.lite),
            hold: changed(&old.hold, &new.hold),
            hold_plan: changed(&old.hold_plan, &new.hold_plan),
            fixes_tests: changed(&old.fixes_tests, &new.fixes_tests),
            agent: changed(&old.agent, &new.agent).map(Option::unwrap_or_default),
            add: lists(new, old),
            remove: lists(old, new),
            plan: None,
        }
    }

    /// Without the removals that have been made already.
    pub(crate) fn still_to_do(mut self, now: &Spec) -> Edit {
        self.remove.files.retain(|file| now.files.contains(file));
        self.remove.tags.retain(|tag| now.tags.contains(tag));
        self.remove.labels.retain(|label| now.labels.contains(label));
        self.remove.after.retain(|id| now.after.contains(id));
        self
    }

    pub fn applied_to(&self, old: &Spec) -> prd_model::Result<Spec> {
        fn edit<T: PartialEq + Clone + std::fmt::Display>(
            what: &str,
            old: &[T],
            remove: &[T],
            add: &[T],
        ) -> prd_model::Result<Vec<T>> {
            if let Some(absent) = remove.iter().find(|entry| !old.contains(entry)) {
                return Err(prd_model::Error::new(format!("the card has no {what} {absent} to remove")));
            }
            Ok(old.iter().filter(|entry| !remove.contains(entry)).chain(add).cloned().collect())
        }
        let tags: Vec<String> = self.remove.tags.iter().map(|tag| normalize_tag(tag)).collect::<Result<_, _>>()?;
        Ok(Spec {
            title: self.title.clone().unwrap_or_else(|| old.title.clone()),
            body: self.body.clone().unwrap_or_else(|| old.body.clone()),
            files: edit("file", &old.files, &self.remove.files, &self.add.files)?,
            tags: edit("tag", &old.tags, &tags, &self.add.tags)?,
            labels: edit("label", &old.labels, &self.remove.labels, &self.add.labels)?,
            after: edit("prerequisite", &old.after, &self.remove.after, &self.add.after)?,
            priority: self.priority.unwrap_or(old.priority),
            size: self.size.unwrap_or(old.size),
            lite: self.lite.unwrap_or(old.lite),
            hold: self.hold.unwrap_or(old.hold),
            hold_plan: self.hold_plan.unwrap_or(old.hold_plan),
            fixes_tests: self.fixes_tests.unwrap_or(old.fixes_tests),
            agent: self.agent.clone().or_else(|| old.agent.clone()),
        })
    }
}
