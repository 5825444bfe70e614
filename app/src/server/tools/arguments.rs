//! A tool's arguments: their schema for the model, and reading what it sends, with errors that show what is taken.

use super::mending::Fields;
use models::ToolSpec;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use std::path::PathBuf;
use workspace::{Workspace, WorkspacePath};

pub const NOT_AN_OBJECT: &str = "The arguments are not a valid JSON object, or are nested over 64 levels deep";

pub fn schema<Arguments: JsonSchema>() -> Value {
    let settings = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
    let generator = settings.with_transform(RecursiveTransform(shorten_schema)).into_generator();
    let schema = generator.into_root_schema_for::<Arguments>().to_value();
    let properties = schema.get("properties").cloned().unwrap_or_else(|| json!({}));
    let required = schema.get("required").cloned().unwrap_or_else(|| json!([]));
    json!({ "type": "object", "properties": properties, "required": required })
}

/// Every request carries the schemas, and some providers refuse formats and lists of types.
fn shorten_schema(schema: &mut Schema) {
    for keyword in ["format", "minimum", "maximum", "default"] {
        schema.remove(keyword);
    }
    if let Some(Value::Array(types)) = schema.get("type")
        && let Some(own) = types.iter().find(|own| **own != "null")
    {
        schema.insert("type".to_owned(), own.clone());
    }
}

/// `fields` have been mended.
pub fn parse<Arguments: DeserializeOwned>(fields: Fields, spec: &ToolSpec) -> Result<Arguments, String> {
    let mut required = spec.parameters["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    if let Some(name) = required.find(|name| !fields.contains_key(*name)) {
        return Err(misuse(&format!("`{name}` is missing"), spec));
    }
    serde_path_to_error::deserialize(Value::Object(fields))
        .map_err(|error| misuse(&format!("`{}` is wrong: {}", error.path(), error.inner()), spec))
}

fn properties(spec: &ToolSpec) -> impl Iterator<Item = (&String, &Value)> {
    spec.parameters["properties"].as_object().into_iter().flatten()
}

pub fn misuse(problem: &str, spec: &ToolSpec) -> String {
    let describe =
        |(name, schema): (&String, &Value)| format!("{name} ({})", schema["type"].as_str().unwrap_or_default());
    let taken: Vec<String> = properties(spec).map(describe).collect();
    format!("{problem}. Nothing was run. {} takes: {}.", spec.name, taken.join(", "))
}

/// Where a call's paths lead.
pub struct Places<'a> {
    pub workspace: &'a Workspace,
    /// The folder that is /tmp to the conversation's commands.
    pub scratch: Option<PathBuf>,
}

pub fn resolve(places: &Places, path: &str) -> Result<WorkspacePath, String> {
    places.workspace.resolve_typed(path).map_err(|error| format!("The path cannot be used: {error}."))
}

/// The same for one file, which may be in the commands' /tmp.
pub fn resolve_file(places: &Places, path: &str) -> Result<WorkspacePath, String> {
    let in_scratch = places.scratch.as_ref().and_then(|scratch| places.workspace.in_scratch(path, scratch));
    in_scratch.map_or_else(|| resolve(places, path), Ok)
}

/// For a heading: those of the named arguments that are given, as in "main in src".
pub fn target(sent: &Value, names: &[&str]) -> String {
    let given = names.iter().filter_map(|name| sent[name].as_str()).filter(|text| !text.is_empty());
    given.collect::<Vec<_>>().join(" in ")
}
