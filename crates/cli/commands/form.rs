//! A card as a person edits it: its fields as TOML between fences, and then its body.

use prd_model::Spec;
use prd_runner::{Error, Result};
use toml::Table;

const FENCE: &str = "+++\n";

/// Every field but the body, including the switches that the stored form leaves out while they are off.
fn fields(spec: &Spec) -> Result<Table> {
    let mut fields = Table::try_from(spec).map_err(Error::new)?;
    fields.remove("body");
    for switch in ["lite", "hold", "hold_plan", "fixes_tests"] {
        fields.entry(switch).or_insert(false.into());
    }
    fields.entry("agent").or_insert("".into());
    Ok(fields)
}

pub fn to_text(spec: &Spec) -> Result<String> {
    Ok(format!("{FENCE}{}{FENCE}\n{}\n", fields(spec)?, spec.body))
}

pub fn from_text(text: &str) -> Result<Spec> {
    let parts = text.trim_start().strip_prefix(FENCE).and_then(|rest| rest.split_once("\n+++"));
    let (written, body) = parts.ok_or_else(|| Error::new("the card's fields must stand between two lines of +++"))?;
    let known = fields(&Spec::default())?;
    if let Some(key) = written.parse::<Table>().map_err(Error::new)?.keys().find(|key| !known.contains_key(*key)) {
        let known: Vec<&str> = known.keys().map(String::as_str).collect();
        return Err(Error::new(format!("the key {key} is none of {}", known.join(", "))));
    }
    Spec { body: body.to_owned(), ..toml::from_str(written).map_err(Error::new)? }.checked()
}
