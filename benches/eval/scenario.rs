//! The scenarios: a small project for each language, and what is asked of it.

use std::collections::BTreeMap;

use serde::Deserialize;

const PROJECTS: [&str; 3] = [
    include_str!("scenarios/python.toml"),
    include_str!("scenarios/javascript.toml"),
    include_str!("scenarios/rust.toml"),
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Project {
    pub test: String,
    pub files: BTreeMap<String, String>,
    #[serde(rename = "scenario")]
    pub scenarios: Vec<Scenario>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Feature,
    /// The hidden tests follow from an answer that the agent gets only if it asks.
    Question,
    /// The change is given, and conflicts with another that lands first.
    Conflict,
    /// The change is given, and only the reviewer's verdict counts.
    Review,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    pub name: String,
    pub kind: Kind,
    pub title: String,
    pub body: String,
    pub answer: Option<String>,
    /// Where the agent is to write it, this is a solution that shows the hidden tests to be fair.
    pub change: Vec<Edit>,
    /// The change passes its own tests, and fails the hidden ones.
    #[serde(default)]
    pub has_fault: bool,
    #[serde(default)]
    pub other_title: String,
    #[serde(default)]
    pub other: Vec<Edit>,
    /// What turns the other change into a resolution of the conflict.
    #[serde(default)]
    pub resolution: Vec<Edit>,
    pub hidden: Vec<Edit>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Edit {
    path: String,
    /// Without it, the new text goes at the end of the file.
    old: Option<String>,
    new: String,
}

pub fn projects() -> Vec<Project> {
    PROJECTS.iter().map(|text| toml::from_str(text).expect("the scenarios are valid")).collect()
}

impl Project {
    /// The files that these edits change, each in full.
    pub fn edited<'a>(&self, edits: impl IntoIterator<Item = &'a Edit>) -> BTreeMap<String, String> {
        let mut files = BTreeMap::new();
        for Edit { path, old, new } in edits {
            let text = files.entry(path.clone()).or_insert_with(|| self.files.get(path).cloned().unwrap_or_default());
            match old {
                Some(old) => {
                    assert_eq!(text.matches(old).count(), 1, "{path} holds {old:?} once");
                    *text = text.replace(old, new);
                }
                None => *text += new,
            }
        }
        files
    }
}

impl Scenario {
    pub fn requirement(&self) -> String {
        format!("{}\n\n{}", self.title, self.body)
    }
}
