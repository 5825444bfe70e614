//! Glob: the files whose paths match a pattern.

use super::arguments::{resolve, target};
use super::mending::{self, Dialects, FOLDER_PATH, Fields};
use super::path_pattern::{PathPattern, existing_folder};
use super::{Call, Context, Effect, Outcome, Places, Tool, hints};
use approvals::Access;

use protocol::{Heading, ToolCompletion, ToolIcon};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use support::{blocking, counted};
use workspace::{Origin, WorkspacePath};

const MAX_PATHS: usize = 500;
const MAX_COMPARED: usize = 1_000_000;

pub struct Glob {
    /// The part of the pattern before its first wildcard.
    folder: WorkspacePath,
    pattern: PathPattern,
    max_depth: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// Such as **/*.rs, or src/* to list one folder
    pattern: String,
}

impl Tool for Glob {
    const NAME: &str = "Glob";
    const DESCRIPTION: &str = "List files by path pattern. Skips what git ignores.";
    const EFFECT: Effect = Effect::Reads;
    const DIALECTS: Dialects = Dialects {
        names: "find_files file_search glob_file_search ls list_dir list_directory list_files",
        arguments: &[("pattern", "glob glob_pattern file_pattern")],
        reshape: join_folder,
    };
    type Arguments = Arguments;

    fn heading(arguments: &Value) -> Heading {
        Heading::new(ToolIcon::Folder, "List", target(arguments, &["pattern"]))
    }

    fn call(arguments: Arguments, places: &Places) -> Result<Call, String> {
        let pattern = arguments.pattern;
        let literal = existing_folder(&pattern, places);
        let fixed = pattern[literal..].find(['*', '?', '[', '{']).map_or(pattern.len(), |at| literal + at);
        let (folder, rest) = pattern.split_at(pattern[..fixed].rfind('/').map_or(0, |at| at + 1));
        let rest = match rest {
            "" | "." => "*".to_owned(),
            // As in .gitignore, a name or an extension is looked for at any depth.
            _ if pattern != "*" && !pattern.contains('/') => format!("**/{rest}"),
            _ => rest.to_owned(),
        };

        let max_depth = (!rest.contains("**")).then(|| rest.split('/').count());
        let glob = Self { folder: resolve(places, folder)?, pattern: PathPattern::new(&rest)?, max_depth };
        Ok(Call::running(Access::Read(glob.folder.clone()), |context| glob.run(context)))
    }
}

/// Other agents' tools take the folder apart from the pattern, or list it.
fn join_folder(fields: &mut Fields) -> Result<(), String> {
    let folder = mending::take(fields, "path").or_else(|| mending::take(fields, FOLDER_PATH.1));
    let Some(folder) = folder.as_ref().and_then(Value::as_str).filter(|own| !own.is_empty()) else { return Ok(()) };
    let pattern = fields.get("pattern").and_then(Value::as_str).unwrap_or("*");
    let folder = folder.trim_end_matches('/');
    let depth = if pattern == "*" || pattern.contains('/') { "" } else { "**/" };
    if !pattern.starts_with('/') && !pattern.starts_with(&format!("{folder}/")) {
        fields.insert("pattern".to_owned(), format!("{folder}/{depth}{pattern}").into());
    }
    Ok(())
}

impl Glob {
    async fn run(self, context: Context) -> Outcome {
        if *self.folder.origin() != Origin::Disk {
            let found = context.files().walk(&self.folder, self.max_depth).await?;
            return Ok(report(
                &context,
                found.iter().filter_map(|(path, is_folder)| self.listed(&context, path, *is_folder)).collect(),
            ));
        }
        if !self.folder.real().exists() {
            return Err(hints::no_such_path(&context, &self.folder).await);
        }
        Ok(blocking(move || self.find(&context)).await)
    }

    fn find(&self, context: &Context) -> ToolCompletion {
        let workspace = context.workspace();
        let mut paths = Vec::new();
        let mut links = Vec::new();
        for entry in workspace.list_under(self.folder.real(), self.max_depth, MAX_COMPARED) {
            let is_linked_folder = entry.is_linked_folder();
            let found = workspace.found(entry.real);
            paths.extend(self.listed(context, &found, entry.kind.is_dir()));
            if is_linked_folder && self.max_depth.is_none() && context.policy.may_search(&self.folder, &found) {
                links.push(found);
            }
        }
        let skipped = hints::skipped(context, &self.folder, links, !paths.is_empty());
        let mut completion = report(context, paths);
        if !skipped.is_empty() {
            completion.result += &format!("\n{}", skipped.trim_end());
        }
        completion
    }

    fn listed(&self, context: &Context, found: &WorkspacePath, is_folder: bool) -> Option<String> {
        let is_listed = self.pattern.matches(found.real().strip_prefix(self.folder.real()).ok()?)
            && context.policy.may_search(&self.folder, found);
        is_listed.then(|| format!("{}{}", found.shown(), if is_folder { "/" } else { "" }))
    }
}

fn report(context: &Context, mut paths: Vec<String>) -> ToolCompletion {
    let total = paths.len();
    // When not all fit, the shallow ones say most about a repository.
    paths.sort_by_cached_key(|path| (path.trim_end_matches('/').matches('/').count(), path.clone()));
    let mut bytes = 0;
    let fits = |path: &&String| {
        bytes += path.len() + 1;
        bytes <= context.max_bytes()
    };
    let shown = paths.iter().take(MAX_PATHS).take_while(fits).count();
    paths.truncate(shown);
    paths.sort();
    if total == 0 {
        paths.push("No files match. The pattern * lists the repository's top level.".to_owned());
    } else if shown < total {
        paths.push(format!("[Clipped: {shown} of {total} paths. Narrow the pattern.]"));
    }
    context.success(paths.join("\n"), counted(total, "path"))
}
