//! Taking a call as it was meant. Models bring the names and shapes of other agents' tools, and small ones get JSON
//! types wrong. What is plain is put right, and what could mean two things is refused.

use serde_json::{Map, Value};

pub type Fields = Map<String, Value>;

/// How other agents spell what a tool does.
#[derive(Clone, Copy)]
pub struct Dialects {
    /// Of the tool, with spaces between them. Here and below, case and punctuation do not count.
    pub names: &'static str,
    /// Each argument with its other names. Those in the items of a list are among them.
    pub arguments: &'static [(&'static str, &'static str)],
    /// For what takes more than a new name. It has to leave a right call as it is.
    pub reshape: fn(&mut Fields) -> Result<(), String>,
}

impl Dialects {
    pub const NONE: Self = Self { names: "", arguments: &[], reshape: |_| Ok(()) };
}

pub const FILE_PATH: (&str, &str) = ("path", "file_path file filename target_file absolute_path relative_path");
pub const FOLDER_PATH: (&str, &str) = ("path", "dir dir_path directory folder target_directory file_path file paths");

/// What some servers put around the arguments.
const WRAPPERS: [&str; 5] = ["arguments", "parameters", "args", "input", "properties"];

fn plain(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).map(|sign| sign.to_ascii_lowercase()).collect()
}

pub fn is_among(names: &str, name: &str) -> bool {
    let name = plain(name);
    names.split(' ').any(|own| !own.is_empty() && plain(own) == name)
}

/// A tool's name without a namespace before it, or a chat template's tokens after it.
pub fn bare_name(name: &str) -> &str {
    let name = name.split("<|").next().unwrap_or(name);
    name.trim().rsplit(['.', ':']).next().unwrap_or(name)
}

/// Removes the argument of one of these names.
pub fn take(fields: &mut Fields, names: &str) -> Option<Value> {
    let key = fields.keys().find(|key| is_among(names, key))?.clone();
    fields.shift_remove(&key)
}

pub fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.trim().parse().ok())
}

pub fn flag(value: &Value) -> Option<bool> {
    match value.to_string().trim_matches('"').to_lowercase().as_str() {
        "true" | "yes" | "1" => Some(true),
        "false" | "no" | "0" => Some(false),
        _ => None,
    }
}

/// Mending what has been mended changes nothing.
pub fn mend(sent: &Fields, schema: &Value, dialects: &Dialects) -> Result<Fields, String> {
    let mut fields = renamed(unwrapped(sent), schema, dialects)?;
    (dialects.reshape)(&mut fields)?;
    // Reshaping may have brought nested arguments up.
    retyped_fields(renamed(fields, schema, dialects)?, schema, dialects)
}

fn unwrapped(sent: &Fields) -> Fields {
    let wrapped = WRAPPERS.iter().find_map(|name| sent.get(*name)).filter(|_| sent.len() == 1);
    match wrapped {
        Some(Value::Object(inner)) => inner.clone(),
        Some(Value::String(text)) => serde_json::from_str(text).unwrap_or_else(|_| sent.clone()),
        _ => sent.clone(),
    }
}

fn renamed(sent: Fields, schema: &Value, dialects: &Dialects) -> Result<Fields, String> {
    let own_names = || schema["properties"].as_object().into_iter().flatten().map(|(name, _)| name.as_str());
    let mut fields = Fields::new();
    for (key, value) in sent.into_iter().filter(|(_, value)| !value.is_null()) {
        let has_other_name =
            |name: &&str| dialects.arguments.iter().any(|(own, others)| own == name && is_among(others, &key));
        let meant = own_names().find(|name| is_among(name, &key)).or_else(|| own_names().find(has_other_name));
        let name = meant.unwrap_or(&key);
        match fields.get(name) {
            Some(earlier) if *earlier != value => {
                return Err(format!("`{name}` is given twice, under two names and with two values. Give one"));
            }
            _ => fields.insert(name.to_owned(), value),
        };
    }
    Ok(fields)
}

fn retyped_fields(fields: Fields, schema: &Value, dialects: &Dialects) -> Result<Fields, String> {
    let mut mended = Fields::new();
    for (name, value) in fields {
        let own_schema = &schema["properties"][&name];
        // Models that must fill in every argument send an empty string for those that they do not want.
        let is_left_out = value == "" && own_schema["type"].as_str().is_some_and(|kind| kind != "string");
        if !is_left_out {
            mended.insert(name, retyped(value, own_schema, dialects)?);
        }
    }
    Ok(mended)
}

/// A value that cannot be made to fit stays as it is, and is refused when it is read.
fn retyped(value: Value, schema: &Value, dialects: &Dialects) -> Result<Value, String> {
    let wanted = schema["type"].as_str().unwrap_or_default();
    Ok(match (wanted, value) {
        ("integer", value) => match number(&value) {
            Some(number) if number.fract() == 0.0 => (number as i64).into(),
            Some(number) => number.into(),
            None => value,
        },
        ("boolean", value) => flag(&value).map_or(value, Value::from),
        ("string", value @ (Value::Number(_) | Value::Bool(_))) => value.to_string().into(),
        ("string", Value::Array(mut items)) if items.len() == 1 && items[0].is_string() => items.remove(0),
        ("string", Value::String(word)) if schema["enum"].is_array() => choice(word, schema, dialects),
        ("array", value) => {
            let items = list(value).into_iter().map(|item| retyped(item, &schema["items"], dialects));
            items.collect::<Result<Vec<Value>, String>>()?.into()
        }
        ("object", Value::Object(fields)) => {
            retyped_fields(renamed(fields, schema, dialects)?, schema, dialects)?.into()
        }
        (_, value) => value,
    })
}

/// A list, which may have come as its JSON, or as its only item.
pub fn list(value: Value) -> Vec<Value> {
    match value {
        Value::Array(items) => items,
        Value::String(text) => serde_json::from_str(&text).unwrap_or_else(|_| vec![text.into()]),
        only => vec![only],
    }
}

fn choice(word: String, schema: &Value, dialects: &Dialects) -> Value {
    let is_meant = |own: &&Value| {
        let own = own.as_str().unwrap_or_default();
        is_among(own, &word) || dialects.arguments.iter().any(|(name, others)| *name == own && is_among(others, &word))
    };
    schema["enum"].as_array().into_iter().flatten().find(is_meant).cloned().unwrap_or_else(|| word.into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use serde_json::json;

    fn mended(sent: &Fields) -> Result<Fields, String> {
        let schema = json!({ "properties": {
            "path": { "type": "string" },
            "limit": { "type": "integer" },
            "all": { "type": "boolean" },
            "names": { "type": "array", "items": { "type": "string" } },
        } });
        mend(sent, &schema, &Dialects { arguments: &[FILE_PATH], ..Dialects::NONE })
    }

    fn any_value() -> impl Strategy<Value = Value> {
        let text = seeded::text(&["1", ".", "-", "[", "]", "\"", "true", "No", " "], 4).prop_map(Value::String);
        let leaf = prop_oneof![Just(Value::Null), any::<bool>().prop_map(Value::Bool), Just(json!(7)), text];
        leaf.prop_recursive(2, 6, 2, |inner| prop::collection::vec(inner, 0..3).prop_map(Value::Array))
    }

    proptest! {
        #![proptest_config(seeded::config(1000))]

        #[test]
        fn a_call_in_any_dialect_is_taken_as_it_was_meant(
            path in seeded::text(&["a.rs", "/", "\"", "[", "1", " "], 5),
            name in "path|file_path|filePath|Target-File",
            limit in any::<i32>(),
            is_quoted in any::<bool>(),
            wrapper in prop::option::of(prop::sample::select(WRAPPERS.to_vec())),
        ) {
            let meant = json!({ "path": path, "limit": limit, "all": true, "names": [path] });
            let mut sent = json!({ "limit": limit, "ALL": "yes", "names": json!([path]).to_string(), "other": null });
            sent[name.as_str()] = json!(path);
            if is_quoted {
                sent["limit"] = json!(limit.to_string());
            }
            if let Some(wrapper) = wrapper {
                let inner = if is_quoted { json!(sent.to_string()) } else { sent };
                sent = Value::Object(Fields::from_iter([(wrapper.to_owned(), inner)]));
            }
            prop_assert_eq!(mended(sent.as_object().unwrap()).map(Value::Object), Ok(meant));
        }

        #[test]
        fn mending_twice_is_mending_once(
            sent in prop::collection::vec(("path|file|Limit|all|names|other", any_value()), 0..4),
        ) {
            if let Ok(once) = mended(&Fields::from_iter(sent)) {
                prop_assert_eq!(mended(&once), Ok(once));
            }
        }
    }
}
