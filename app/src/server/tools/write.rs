//! Write: a whole file.

use super::arguments::{resolve_file, target};
use super::change::Base;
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
    /// Relative to the repository's root
    path: String,
    /// The whole file
    content: String,
}

impl Tool for Write {
    const NAME: &str = "Write";
    const DESCRIPTION: &str = "Create a file, or replace all of one. To change a part, use Edit.";
    const EFFECT: Effect = Effect::Changes;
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
        let old = match &base.file {
            _ if !base.exists => String::new(),
            _ if context.policy.read(&self.path).verdict != Verdict::Allow => {
                "[All of the present file, which is not shown]\n".to_owned()
            }
            Some(file) => file.text(),
            None => "[All of the present file, which is binary]\n".to_owned(),
        };
        let mut change = base.change(old, self.content.clone()).await?;
        // The model knows every line now, and not only those of the diff.
        change.shown = Shown::Written { path: self.path.shown().to_owned(), text: self.content };
        Ok(change)
    }
}
