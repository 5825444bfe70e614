//! Reading small settings files, with errors that say where to look.

use anyhow::{anyhow, bail, ensure};
use serde::de::DeserializeOwned;
use std::io::Read;
use std::path::Path;

const MAX_BYTES: u64 = 1_000_000;

/// A small settings file, in whatever encoding its byte-order mark names.
pub fn read_text(path: &Path) -> anyhow::Result<String> {
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
    read.map_err(|error| anyhow!("it cannot be read ({error}); check the path and its permissions."))?;
    ensure!(bytes.len() as u64 <= MAX_BYTES, "it is over the limit of 1 MB; check that it is the right file.");
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

pub fn parse_yaml<T: DeserializeOwned>(text: &str) -> anyhow::Result<T> {
    let error = match serde_saphyr::from_str(text) {
        Ok(value) => return Ok(value),
        Err(error) => error,
    };
    match error.without_snippet() {
        serde_saphyr::Error::SerdeUnknownField { field, expected, location } => {
            let nearest = expected.iter().min_by_key(|key| strsim::damerau_levenshtein(key, &field.to_lowercase()));
            bail!("line {}: unknown key `{field}`; did you mean `{}`?", location.line(), nearest.unwrap_or(&""))
        }
        other => {
            let line = other.location().and_then(|place| text.lines().nth((place.line() as usize).checked_sub(1)?));
            let key = line.and_then(|line| line.split_once(':')).map(|(key, _)| format!("at `{}`: ", key.trim()));
            bail!("{}{other}; correct that and start again.", key.unwrap_or_default())
        }
    }
}
