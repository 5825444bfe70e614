//! Edit: exact passages of a file for others.

use super::arguments::{resolve_file, target};
use super::change::Base;
use super::mending::{Dialects, FILE_PATH};
use super::replacement::Replacement;
use super::{Call, Change, Context, Effect, Places, Tool, hints};
use approvals::Access;
use documents::Kind;
use protocol::{Heading, ToolIcon};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use support::blocking;
use workspace::WorkspacePath;

const MAX_EDITS: usize = 200;

pub struct Edit {
    path: WorkspacePath,
    replacements: Vec<Replacement>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    path: String,
    /// Exact text that occurs once, without line numbers
    old_text: Option<String>,
    new_text: Option<String>,
    /// Replace every occurrence
    #[serde(default)]
    replace_all: bool,
    /// Instead: several, applied in order, all or none
    #[serde(default)]
    edits: Vec<Replacement>,
    /// Another agent's way to replace several occurrences.
    #[schemars(skip)]
    expected_replacements: Option<usize>,
}

impl Tool for Edit {
    const NAME: &str = "Edit";
    const DESCRIPTION: &str = "Replace passages of a file.";
    const EFFECT: Effect = Effect::Changes;
    const DIALECTS: Dialects = Dialects {
        names: "multi_edit edit_file str_replace replace search_replace replace_string_in_file",
        arguments: &[
            FILE_PATH,
            ("old_text", "old_string old_str old search find"),
            ("new_text", "new_string new_str new replace replacement"),
            ("replace_all", "all"),
            ("edits", "replacements changes"),
        ],
        ..Dialects::NONE
    };
    type Arguments = Arguments;

    fn heading(arguments: &Value) -> Heading {
        Heading::new(ToolIcon::Edit, "Edit", target(arguments, &["path"]))
    }

    fn call(arguments: Arguments, places: &Places) -> Result<Call, String> {
        let edit = Self { path: resolve_file(places, &arguments.path)?, replacements: arguments.replacements()? };
        Ok(Call::changing(Access::Edit(edit.path.clone()), |context| edit.plan(context)))
    }
}

impl Arguments {
    fn replacements(self) -> Result<Vec<Replacement>, String> {
        let Self { old_text, new_text, replace_all, edits, expected_replacements, .. } = self;
        if edits.is_empty() {
            let missing = |name: &str| format!("`{name}` is missing. Give old_text and new_text, or edits.");
            let old_text = old_text.ok_or_else(|| missing("old_text"))?;
            let new_text = new_text.ok_or_else(|| missing("new_text"))?;
            return Ok(vec![Replacement { old_text, new_text, replace_all, expected_replacements }.checked()?]);
        }
        if old_text.is_some_and(|text| !text.is_empty()) {
            return Err("Both old_text and edits are given, so their order is unclear. Put all in edits.".to_owned());
        }
        if replace_all && edits.iter().any(|edit| !edit.replace_all) {
            return Err("It is unclear which of the edits replace_all is for. Set it in each of those.".to_owned());
        }
        if edits.len() > MAX_EDITS {
            return Err(format!("A call has at most {MAX_EDITS} edits. Make several calls."));
        }
        let count = edits.len();
        let checked = |(index, edit): (usize, Replacement)| edit.checked().map_err(|why| of_edit(index, count, why));
        edits.into_iter().enumerate().map(checked).collect()
    }
}

fn of_edit(index: usize, count: usize, problem: String) -> String {
    if count == 1 { problem } else { format!("No edit was made. In edit {} of {count}: {problem}", index + 1) }
}

impl Edit {
    async fn plan(self, context: Context) -> Result<Change, String> {
        let base = Base::load(&context, &self.path).await?;
        if !base.exists {
            return Err(hints::no_such_path(&context, &self.path).await);
        }
        let Some(file) = &base.file else {
            return Err(format!("{} is a binary file, which Edit cannot change.", self.path.shown()));
        };
        let old = file.text();
        let (old, new) = blocking(move || self.applied_to(old.clone()).map(|new| (old, new))).await?;
        let new = base.completed(&context, new).await;
        base.change(old, new).await
    }

    fn applied_to(&self, mut text: String) -> Result<String, String> {
        let shown = self.path.shown();
        let is_notebook = Kind::by_name(shown) == Some(Kind::Notebook);
        for (index, replacement) in self.replacements.iter().enumerate() {
            let applied = if is_notebook {
                replacement.applied_to_notebook(&text, shown)
            } else {
                replacement.applied_to(&text, shown)
            };
            text = applied.map_err(|problem| of_edit(index, self.replacements.len(), problem))?;
        }
        Ok(text)
    }
}
