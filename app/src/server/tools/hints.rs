//! Errors that teach: what the model probably meant.

use super::Context;
use support::blocking;
use workspace::WorkspacePath;

const MAX_FILES_COMPARED: usize = 100_000;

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
    for entry in workspace.walk(root.real()).build().flatten().skip(1).take(MAX_FILES_COMPARED) {
        let likeness =
            strsim::normalized_damerau_levenshtein(&name, &entry.file_name().to_string_lossy().to_lowercase());
        if likeness >= 0.6 {
            let found = workspace.found(entry.into_path());
            scored.push((2.0 * likeness + strsim::sorensen_dice(wanted.shown(), found.shown()), found));
        }
    }
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    let readable = scored.iter().filter(|(_, found)| context.policy.may_search(&root, found));
    readable.take(3).map(|(_, found)| found.shown().to_owned()).collect()
}
