//! Glob: the files whose paths match a pattern.

use super::arguments::{resolve, target};
use super::{Call, Context, Effect, Outcome, Places, Tool, hints};
use approvals::Access;
use globset::{GlobBuilder, GlobMatcher};
use protocol::{Heading, ToolCompletion, ToolIcon};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use support::{blocking, counted};
use workspace::{Origin, WorkspacePath};

const MAX_PATHS: usize = 500;

pub struct Glob {
    /// The part of the pattern before its first wildcard.
    folder: WorkspacePath,
    matcher: GlobMatcher,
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
    type Arguments = Arguments;

    fn heading(arguments: &Value) -> Heading {
        Heading::new(ToolIcon::Folder, "List", target(arguments, &["pattern"]))
    }

    fn call(arguments: Arguments, places: &Places) -> Result<Call, String> {
        let pattern = arguments.pattern;
        // A folder that exists is meant as it is, as with app/[id]/.
        let before_star = pattern.split('*').next().unwrap_or_default();
        let is_folder = |end: &usize| places.workspace.resolve(&pattern[..*end]).is_ok_and(|path| path.real().is_dir());
        let literal = before_star.rfind('/').filter(is_folder).unwrap_or(0);
        let fixed = pattern[literal..].find(['*', '?', '[', '{']).map_or(pattern.len(), |at| literal + at);
        let (folder, rest) = pattern.split_at(pattern[..fixed].rfind('/').map_or(0, |at| at + 1));
        let rest = match rest {
            "" | "." => "*".to_owned(),
            // As in .gitignore, a name or an extension is looked for at any depth.
            _ if pattern != "*" && !pattern.contains('/') => format!("**/{rest}"),
            _ => rest.to_owned(),
        };
        let glob = GlobBuilder::new(&rest)
            .literal_separator(true)
            .build()
            .map_err(|error| format!("{error}. A pattern looks like src/**/*.rs"))?;
        let max_depth = (!rest.contains("**")).then(|| rest.split('/').count());
        let glob = Self { folder: resolve(places, folder)?, matcher: glob.compile_matcher(), max_depth };
        Ok(Call::running(Access::Read(glob.folder.clone()), |context| glob.run(context)))
    }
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
        blocking(move || Ok(report(&context, self.find(&context)))).await
    }

    fn find(&self, context: &Context) -> Vec<String> {
        let workspace = context.workspace();
        let entries = workspace.walk(self.folder.real()).max_depth(self.max_depth).build().flatten().skip(1);
        let listed = |entry: ignore::DirEntry| {
            let is_folder = entry.file_type()?.is_dir();
            self.listed(context, &workspace.found(entry.into_path()), is_folder)
        };
        entries.take_while(|_| !context.cancel().is_cancelled()).filter_map(listed).collect()
    }

    fn listed(&self, context: &Context, found: &WorkspacePath, is_folder: bool) -> Option<String> {
        let is_listed = self.matcher.is_match(found.real().strip_prefix(self.folder.real()).ok()?)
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
