//! Errors that teach: what the model probably meant.

use super::Context;
use support::{blocking, counted};
use workspace::WorkspacePath;

const MAX_FILES_COMPARED: usize = 100_000;
const MAX_NAMED: usize = 8;

pub async fn no_such_path(context: &Context, path: &WorkspacePath) -> String {
    if path.shown().starts_with("/tmp/") && context.checkout().has_sandbox().await {
        return format!(
            "{} does not exist. If a command made it, use Shell: commands have a /tmp of their own.",
            path.shown()
        );
    }
    let context = context.clone();
    let wanted = path.clone();
    let nearest = blocking(move || nearest_paths(&context, &wanted)).await;
    let hint = if nearest.is_empty() {
        "Find the file with Glob.".to_owned()
    } else {
        format!("Did you mean {}?", nearest.join(" or "))
    };
    format!("{} does not exist. Paths are relative to the repository's root. {hint}", path.shown())
}

fn nearest_paths(context: &Context, wanted: &WorkspacePath) -> Vec<String> {
    let workspace = context.workspace();
    let root = workspace.found(workspace.root().to_owned());
    let name = wanted.real().file_name().unwrap_or_default();
    let name = name.to_string_lossy().to_lowercase();
    let mut scored = Vec::new();
    for entry in workspace.list_under(root.real(), None, MAX_FILES_COMPARED) {
        let own_name = entry.real.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let likeness = strsim::normalized_damerau_levenshtein(&name, &own_name);
        if likeness >= 0.6 {
            let found = workspace.found(entry.real);
            scored.push((2.0 * likeness + strsim::sorensen_dice(wanted.shown(), found.shown()), found));
        }
    }
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    let readable = scored.iter().filter(|(_, found)| context.policy.may_search(&root, found));
    readable.take(3).map(|(_, found)| found.shown().to_owned()).collect()
}

/// Says what a search of `from` has passed over. Nearly every search skips something that git ignores, as the tools'
/// descriptions say, so that is named only if the search found nothing. Blocks.
pub fn skipped(context: &Context, from: &WorkspacePath, links: Vec<WorkspacePath>, has_found: bool) -> String {
    let mut notes = String::new();
    if !links.is_empty() {
        notes += &format!("[Links to folders are not followed: {}. Give one as the path.]\n", named(links));
    }
    if has_found {
        return notes;
    }
    let workspace = context.workspace();
    let mut ignored: Vec<WorkspacePath> =
        workspace.ignored_under(from.real()).into_iter().map(|real| workspace.found(real)).collect();
    ignored.retain(|path| context.policy.may_search(from, path));
    if !ignored.is_empty() {
        let paths = counted(ignored.len(), "path");
        ignored.retain(|path| path.real().is_dir());
        let examples = if ignored.is_empty() { String::new() } else { format!(", such as {}", named(ignored)) };
        notes += &format!("[Skipped: {paths} that git ignores{examples}. Name one to search all of it.]\n");
    }
    notes
}

fn named(paths: Vec<WorkspacePath>) -> String {
    let mut names: Vec<&str> = paths.iter().map(WorkspacePath::shown).collect();
    names.sort_by_key(|name| (name.matches('/').count(), *name));
    let rest = if names.len() > MAX_NAMED { ", …" } else { "" };
    names.truncate(MAX_NAMED);
    names.join(", ") + rest
}
