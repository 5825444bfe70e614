//! Write: a whole file.

use super::arguments::{resolve_file, target};
use super::change::Base;
use super::mending::{Dialects, FILE_PATH, Fields};
use super::{Call, Change, Context, Effect, Places, Tool};
use approvals::Access;
use documents::{Kind, notebook};
use protocol::{Heading, Shown, ToolIcon, Verdict};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use workspace::WorkspacePath;

pub struct Write {
    path: WorkspacePath,
    content: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    path: String,
    /// The whole file
    content: String,
}

impl Tool for Write {
    const NAME: &str = "Write";
    const DESCRIPTION: &str = "Create a file, or replace all of one that you have read. To change a part, use Edit.";
    const EFFECT: Effect = Effect::Changes;
    const DIALECTS: Dialects = Dialects {
        names: "write_file create_file write_to_file",
        arguments: &[FILE_PATH, ("content", "contents text file_text")],
        reshape: text_from_data,
    };
    type Arguments = Arguments;

    fn heading(arguments: &Value) -> Heading {
        Heading::new(ToolIcon::NewFile, "Write", target(arguments, &["path"]))
    }

    fn call(arguments: Arguments, places: &Places) -> Result<Call, String> {
        if arguments.path.ends_with('/') {
            return Err("The path names a folder. Write a file in it, and the folder is made too.".to_owned());
        }
        let write = Self { path: resolve_file(places, &arguments.path)?, content: arguments.content };
        Ok(Call::changing(Access::Write(write.path.clone()), |context| write.plan(context)))
    }
}

/// Some servers parse an argument that looks like JSON, and some models send the data itself.
fn text_from_data(fields: &mut Fields) -> Result<(), String> {
    let path = fields.get("path").and_then(Value::as_str).unwrap_or_default().to_lowercase();
    let is_json = [".json", ".jsonc", ".json5", ".ipynb", ".webmanifest", "rc"].iter().any(|end| path.ends_with(end));
    let Some(content) = fields.get_mut("content").filter(|own| own.is_object() || own.is_array()) else {
        return Ok(());
    };
    let is_shell_settings = path.ends_with("rc") && content.is_array();
    if !is_json || is_shell_settings {
        return Err("`content` is data, and the file's name does not say how to write that. Send its text".to_owned());
    }
    if has_rounded_number(content) {
        return Err("`content` is data with a number too long to come through whole. Send its text".to_owned());
    }
    *content = format!("{content:#}\n").into();
    Ok(())
}

fn has_rounded_number(value: &Value) -> bool {
    match value {
        Value::Number(number) => number.is_f64() && number.as_f64().is_some_and(|number| number.abs() >= 1e15),
        Value::Array(items) => items.iter().any(has_rounded_number),
        Value::Object(fields) => fields.values().any(has_rounded_number),
        _ => false,
    }
}

impl Write {
    async fn plan(self, context: Context) -> Result<Change, String> {
        let base = Base::load(&context, &self.path).await?;
        // Read shows these as text, which is not what they hold.
        let shown = self.path.shown();
        match Kind::by_name(shown) {
            Some(Kind::Notebook) if !notebook::is_json(&self.content) => {
                return Err(format!("{shown} has to be JSON. To change a cell, use Edit."));
            }
            Some(Kind::Office | Kind::Pdf) if base.exists && base.file.is_none() => {
                return Err(format!("{shown} is a document, which text cannot replace. Write to another name."));
            }
            _ => {}
        }
        let may_read = context.policy.read(&self.path).verdict == Verdict::Allow;
        let present = base.file.as_ref().map(|file| file.text());
        let loses_nothing = present.as_ref().is_some_and(|text| text.is_empty() || (may_read && *text == self.content));
        if let Some(line) = context.bench.seen.first_unread(shown).filter(|_| base.exists && !loses_nothing) {
            let (unread, remedy) = match line {
                _ if base.file.is_none() => ("it", "Remove it with Shell first".to_owned()),
                1 => ("it", "Read it first, or use Edit".to_owned()),
                _ => ("all of it", format!("Read on with offset {line}, or use Edit")),
            };
            return Err(format!("{shown} exists, and you have not read {unread}, so nothing was written. {remedy}."));
        }
        let old = match present {
            Some(_) if !may_read => "[All of the present file, which is not shown]\n".to_owned(),
            present => present.unwrap_or_default(),
        };
        let content = base.completed(&context, self.content).await;
        let mut change = base.change(old, content.clone()).await?;
        // The model knows every line now, and not only those of the diff.
        change.shown = Shown::Written { path: self.path.shown().to_owned(), text: content };
        Ok(change)
    }
}
