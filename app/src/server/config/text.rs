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
            let problem = match other.location().zip(plain_words(other)) {
                Some((place, words)) => format!("line {}: {words}", place.line()),
                None => other.to_string(),
            };
            bail!("{}{problem}; correct that and start again.", key.unwrap_or_default())
        }
    }
}

/// The library speaks of Rust's types.
fn plain_words(error: &serde_saphyr::Error) -> Option<String> {
    use serde_saphyr::Error::*;
    let wanted = |kind: &str| match kind {
        _ if kind.contains("bool") => "true or false",
        _ if kind.contains("nonzero") => "a whole number from 1",
        "u16" => "a whole number from 0 to 65535",
        _ if kind.starts_with(['u', 'i']) => "a whole number, in digits alone",
        _ if kind.contains("sequence") => "a list, such as [a, b]",
        _ if kind.contains("map") || kind.contains("struct") => "keys with their values, indented on the next lines",
        _ => "a word or a text",
    };
    Some(match error {
        InvalidScalar { ty, .. } => format!("this takes {}", wanted(ty)),
        Unexpected { expected, .. } => format!("this takes {}", wanted(expected)),
        SerdeInvalidType { expected, .. } | SerdeInvalidValue { expected, .. } => {
            format!("this takes {}", wanted(expected))
        }
        NumericUnderscoresDisabled { .. } => format!("this takes {}", wanted("u64")),
        NullIntoString { .. } => "this needs a value".to_owned(),
        SerdeMissingField { field, .. } => format!("`{field}` is missing"),
        DuplicateMappingKey { .. } => "this key is there twice".to_owned(),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::super::File;
    use super::*;

    #[test]
    fn a_mistake_is_named_in_a_users_words() {
        for (yaml, words) in [
            ("model:\n  name: a\n  context_window: 32k", "at `context_window`: line 3: this takes a whole number, in"),
            ("agent:\n  max_steps: 0", "a whole number from 1"),
            ("model:\n  name:\n  base_url: a", "this needs a value"),
            ("model:\n  base_url: a", "`name` is missing"),
            ("model: llama", "keys with their values"),
            ("sandbox:\n  enabled: maybe", "true or false"),
            ("permissions:\n  deny: Read", "a list"),
            ("api:\napi:", "there twice"),
        ] {
            let error = parse_yaml::<File>(yaml).err().unwrap().to_string();
            assert!(error.contains(words), "{yaml}: {error}");
        }
    }
}
