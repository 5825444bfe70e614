//! Making a tool's schema one that every format takes. The server still checks the arguments against its own.

use protocol::limits;
use serde_json::{Map, Value, json};

const MAX_BYTES: usize = 100_000;
const MAX_NESTING: usize = 40;
/// What only some engines of regular expressions know.
const RARE_SYNTAX: [&str; 6] = ["(?=", "(?!", "(?<", "\\p{", "\\P{", "\\u"];

/// The error says why the tool is left out.
pub fn portable(schema: &Value) -> Result<Value, String> {
    if limits::is_nested_beyond(schema, MAX_NESTING) || schema.to_string().len() > MAX_BYTES {
        return Err("Its schema is over 100 KB, or nested over 40 deep.".to_owned());
    }
    let mut top = match resolved(schema, schema) {
        Value::Null => Map::new(),
        Value::Object(fields) if fields.get("type").is_none_or(|kind| kind.to_string().contains("object")) => {
            fields.clone()
        }
        _ => return Err("Its schema is not that of an object.".to_owned()),
    };
    if !top.get("properties").is_some_and(Value::is_object) {
        top.insert("properties".to_owned(), json!({}));
    }
    for keyword in ["allOf", "anyOf", "oneOf"] {
        if let Some(Value::Array(branches)) = top.shift_remove(keyword) {
            let branches: Vec<&Value> = branches.iter().map(|branch| resolved(branch, schema)).collect();
            merge(&mut top, &branches, keyword == "allOf");
        }
    }
    for (keyword, value) in ["$defs", "definitions"].iter().filter_map(|key| schema.as_object()?.get_key_value(*key)) {
        top.insert(keyword.clone(), value.clone());
    }
    top.retain(|keyword, _| !["not", "enum", "const", "$schema", "$id"].contains(&keyword.as_str()));
    top.insert("type".to_owned(), "object".into());
    let mut top = Value::Object(top);
    mend(&mut top);
    Ok(top)
}

fn resolved<'a>(part: &'a Value, whole: &'a Value) -> &'a Value {
    part["$ref"].as_str().and_then(|place| whole.pointer(place.strip_prefix('#')?)).unwrap_or(part)
}

/// All the branches' properties, of which those are required that every choice needs.
fn merge(top: &mut Map<String, Value>, branches: &[&Value], all_apply: bool) {
    let required_by = |branch: &Value| branch["required"].as_array().cloned().unwrap_or_default();
    let mut required = top.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
    for name in branches.iter().flat_map(|branch| required_by(branch)) {
        let is_needed = all_apply || branches.iter().all(|branch| required_by(branch).contains(&name));
        if is_needed && !required.contains(&name) {
            required.push(name);
        }
    }
    top.insert("required".to_owned(), required.into());
    for (name, own) in branches.iter().filter_map(|branch| branch["properties"].as_object()).flatten() {
        let merged = &mut top["properties"][name];
        if merged.is_null() {
            *merged = own.clone();
        } else if merged != own && !all_apply {
            *merged = json!({ "anyOf": [merged.take(), own] });
        }
    }
    if !all_apply {
        let choices: Vec<String> = branches.iter().map(|branch| Value::from(required_by(branch)).to_string()).collect();
        add_note(top, &format!("Give one of these sets of arguments: {}.", choices.join(", ")));
    }
}

fn add_note(schema: &mut Map<String, Value>, note: &str) {
    let description = schema.get("description").and_then(Value::as_str).unwrap_or_default();
    schema.insert("description".to_owned(), format!("{description} {note}").trim().into());
}

fn mend(schema: &mut Value) {
    let Some(fields) = schema.as_object_mut() else { return };
    fields.retain(|keyword, value| match keyword.as_str() {
        "required" => value.as_array().is_some_and(|names| !names.is_empty()),
        "const" | "default" => true,
        _ => !value.is_null(),
    });
    if fields.get("type").is_some_and(|kind| kind == "array") && !fields.contains_key("items") {
        fields.insert("items".to_owned(), json!({}));
    }
    let pattern = fields.get("pattern").and_then(Value::as_str).unwrap_or_default().to_owned();
    if RARE_SYNTAX.iter().any(|syntax| pattern.contains(syntax)) {
        fields.shift_remove("pattern");
        add_note(fields, &format!("It matches {pattern}"));
    }
    for (keyword, value) in fields {
        match (keyword.as_str(), value) {
            ("properties" | "$defs" | "definitions", Value::Object(named)) => named.values_mut().for_each(mend),
            ("allOf" | "anyOf" | "oneOf" | "prefixItems", Value::Array(listed)) => listed.iter_mut().for_each(mend),
            ("items" | "additionalProperties", inner) => mend(inner),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn any_schema() -> impl Strategy<Value = Value> {
        let word = "object|array|a|#|#/\\$defs/a|#/properties|\\(\\?=é\\)".prop_map(Value::String);
        let leaf = prop_oneof![1 => Just(Value::Null), 1 => Just(json!(true)), 4 => word];
        leaf.prop_recursive(5, 60, 4, |inner| {
            let key = "type|properties|required|allOf|anyOf|oneOf|not|enum|items|pattern|\\$ref|\\$defs|a";
            let fields = prop::collection::vec((key, inner.clone()), 0..5);
            let object = fields.prop_map(|fields| Value::Object(fields.into_iter().collect()));
            prop_oneof![1 => prop::collection::vec(inner, 0..3).prop_map(Value::Array), 3 => object]
        })
    }

    proptest! {
        #![proptest_config(seeded::config(1000))]

        #[test]
        fn any_schema_becomes_that_of_a_plain_object_or_is_refused(schema in any_schema()) {
            if let Ok(made) = portable(&schema) {
                prop_assert!(made["type"] == "object" && made["properties"].is_object(), "{}", made);
                for keyword in ["allOf", "anyOf", "oneOf", "not", "enum"] {
                    prop_assert!(made.get(keyword).is_none(), "{}", made);
                }
                for (name, _) in resolved(&schema, &schema)["properties"].as_object().into_iter().flatten() {
                    prop_assert!(made["properties"].get(name).is_some(), "{}", made);
                }
            }
        }
    }
}
