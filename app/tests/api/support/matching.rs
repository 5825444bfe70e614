//! Comparing JSON with the part of it that a test cares about.

use super::{Value, json};
use regex::Regex;

/// The key of an object that stands for any string which a regular expression is found in.
const PATTERN: &str = "$pattern";

pub fn matching(pattern: &str) -> Value {
    json!({ PATTERN: pattern })
}

pub fn containing(part: &str) -> Value {
    matching(&regex::escape(part))
}

/// An object may have more fields than are expected, at any depth. A list has just the expected items.
#[track_caller]
pub fn assert_like(actual: &(impl serde::Serialize + ?Sized), expected: Value) {
    let actual = json!(actual);
    assert!(is_like(&actual, &expected), "expected {expected:#}\nfound {actual:#}");
}

fn is_like(actual: &Value, expected: &Value) -> bool {
    match (actual, expected) {
        (Value::String(text), Value::Object(fields)) if fields.contains_key(PATTERN) => {
            Regex::new(self::text(&fields[PATTERN])).unwrap().is_match(text)
        }
        (Value::Object(found), Value::Object(fields)) => {
            fields.iter().all(|(name, field)| found.get(name).is_some_and(|found| is_like(found, field)))
        }
        (Value::Array(found), Value::Array(items)) => {
            found.len() == items.len() && found.iter().zip(items).all(|(found, item)| is_like(found, item))
        }
        _ => actual == expected,
    }
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is no string"))
}

#[track_caller]
pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("{value} is no list"))
}

/// One field of each item, as a JSON list.
pub fn each(items: &[Value], field: &str) -> Value {
    items.iter().map(|item| item[field].clone()).collect()
}

/// An object with the fields of both.
pub fn merged(mut object: Value, more: Value) -> Value {
    for (name, value) in more.as_object().unwrap() {
        object[name] = value.clone();
    }
    object
}

#[test]
fn only_more_fields_are_overlooked() {
    let actual = json!({ "a": [1, { "b": "some text", "c": null }] });
    assert!(is_like(&actual, &json!({ "a": [1, { "b": containing("me t") }] })));
    let unlike = [
        json!({ "a": [1] }),
        json!({ "a": [2, {}] }),
        json!({ "a": [1, { "b": matching("^text") }] }),
        json!({ "a": [1, { "c": matching("") }] }),
        json!({ "absent": null }),
    ];
    for expected in unlike {
        assert!(!is_like(&actual, &expected), "{expected}");
    }
}
