//! Results that are kept only to save time. One that is missing or cannot be read is made again.

use std::fs;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Repo, Result};

pub(crate) fn load<T: DeserializeOwned + Default>(repo: &Repo, name: &str) -> T {
    serde_json::from_slice(&fs::read(repo.state_dir().join("cache").join(name)).unwrap_or_default()).unwrap_or_default()
}

pub(crate) fn store(repo: &Repo, name: &str, value: &impl Serialize) -> Result<()> {
    let folder = repo.state_folder("cache")?;
    let file = tempfile::NamedTempFile::new_in(&folder)?;
    fs::write(&file, serde_json::to_vec(value).map_err(std::io::Error::from)?)?;
    Ok(file.persist(folder.join(name)).map(drop).map_err(|error| error.error)?)
}
