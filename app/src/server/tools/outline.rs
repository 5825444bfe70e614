//! Outline: the definitions in a file or folder, or where a name is defined.

use super::arguments::{resolve, target};

use super::listing::{Excerpt, Listing};
use super::mending::{Dialects, FOLDER_PATH};
use super::{Call, Context, Effect, Outcome, Places, Tool, hints};
use approvals::Access;

use parking_lot::Mutex;
use protocol::{Heading, ToolCompletion, ToolIcon};
use schemars::JsonSchema;
use search::{definitions, is_code};
use serde::Deserialize;
use serde_json::Value;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};
use support::{blocking, counted};
use workspace::text::TextFile;
use workspace::{Origin, WorkspacePath};

const MAX_SOURCE_BYTES: usize = 2_000_000;
const MAX_LINE_BYTES: usize = 160;
/// About the length of a range such as `120-135`, with its tab and line feed.
const LABEL_BYTES: usize = 9;
const PATIENCE: Duration = Duration::from_secs(20);

pub struct Outline {
    path: WorkspacePath,
    name: Option<String>,
    /// `Store` in `Store::open`.
    owner: Option<String>,
}

struct OutlinedFile {
    path: String,
    /// The first and last line of each definition, and the text of the first.
    definitions: Vec<((usize, usize), Excerpt)>,
    /// About how long it is in a result.
    bytes: usize,
}

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// A file or folder; omit it for all
    path: Option<String>,
    /// Find where this is defined
    name: Option<String>,
}

impl Tool for Outline {
    const NAME: &str = "Outline";
    const DESCRIPTION: &str = "List definitions with their lines, so as to Read only the lines you need.";
    const EFFECT: Effect = Effect::Reads;
    const DIALECTS: Dialects = Dialects { arguments: &[FOLDER_PATH, ("name", "symbol query")], ..Dialects::NONE };
    type Arguments = Arguments;

    fn heading(arguments: &Value) -> Heading {
        Heading::new(ToolIcon::Outline, "Outline", target(arguments, &["name", "path"]))
    }

    fn call(arguments: Arguments, places: &Places) -> Result<Call, String> {
        let name = arguments.name.unwrap_or_default();
        // `Store::open` and `Store.open` are defined as `open`.
        let mut parts =
            name.trim().trim_end_matches(['(', ')', '?', '!', '=']).rsplit([':', '.']).filter(|part| !part.is_empty());
        let outline = Self {
            path: resolve(places, &arguments.path.unwrap_or_default())?,
            name: parts.next().map(str::to_owned),
            owner: parts.next().map(str::to_owned),
        };
        Ok(Call::running(Access::Read(outline.path.clone()), |context| outline.run(context)))
    }
}

impl Outline {
    async fn run(self, context: Context) -> Outcome {
        if *self.path.origin() == Origin::Disk && self.path.real().is_dir() {
            return Ok(blocking(move || self.of_folder(&context)).await);
        }
        let Some(bytes) = context.files().read(&self.path).await? else {
            return Err(hints::no_such_path(&context, &self.path).await);
        };
        if !is_code(self.path.real()) {
            return Err(format!(
                "Outline knows source files, by their endings. Use Grep or Read on {}.",
                self.path.shown()
            ));
        }
        let file = blocking(move || self.of_file(&self.path, &bytes, usize::MAX)).await;
        Ok(report(&context, Vec::from_iter(file), false))
    }

    /// `None` if it has none of the definitions that are wanted.
    fn of_file(&self, path: &WorkspacePath, bytes: &[u8], max_depth: usize) -> Option<OutlinedFile> {
        let lacks_name = self.name.as_ref().is_some_and(|name| memchr::memmem::find(bytes, name.as_bytes()).is_none());
        if bytes.len() > MAX_SOURCE_BYTES || lacks_name {
            return None;
        }
        let source = TextFile::decode(bytes)?.text();
        let lines: Vec<&str> = source.lines().collect();
        let mut file =
            OutlinedFile { path: path.shown().to_owned(), definitions: Vec::new(), bytes: path.shown().len() };
        let mut around: Vec<String> = Vec::new();
        for found in definitions(path.real(), &source) {
            around.truncate(found.depth);
            // At the top of a file, the owner may be its module or a receiver.
            let has_owner = self.owner.as_ref().is_none_or(|owner| around.is_empty() || around.contains(owner));
            let is_wanted =
                self.name.as_ref().map_or(found.depth <= max_depth, |name| found.name == *name && has_owner);
            around.push(found.name);
            if is_wanted && let Some(line) = lines.get(found.lines.0 - 1) {
                file.bytes += line.len().min(MAX_LINE_BYTES) + LABEL_BYTES;
                file.definitions.push((found.lines, Excerpt::of(line, MAX_LINE_BYTES)));
            }
        }
        (!file.definitions.is_empty()).then_some(file)
    }

    fn of_folder(&self, context: &Context) -> ToolCompletion {
        let workspace = context.workspace();
        let start = Instant::now();
        let found = Mutex::new(Vec::new());
        let bytes = AtomicUsize::new(0);
        // More than fits, so that in most folders the cut falls by name and not by chance.
        let is_over = || {
            bytes.load(Relaxed) > 8 * context.max_bytes()
                || start.elapsed() > PATIENCE
                || context.cancel().is_cancelled()
        };
        let outline = |entry: workspace::Found| {
            if !is_code(&entry.real) || !entry.kind.is_file() {
                return None;
            }
            let file = workspace.found(entry.real);
            if !context.policy.may_search(&self.path, &file) {
                return None;
            }
            self.of_file(&file, &file.read().ok()??, 0)
        };
        workspace.search(self.path.real(), || {
            |entry| {
                if let Some(file) = outline(entry) {
                    bytes.fetch_add(file.bytes, Relaxed);
                    found.lock().push(file);
                }
                if is_over() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            }
        });
        report(context, found.into_inner(), is_over())
    }
}

fn report(context: &Context, mut files: Vec<OutlinedFile>, is_partial: bool) -> ToolCompletion {
    files.sort_by(|file, other| file.path.cmp(&other.path));
    let mut listing = Listing::new(context.max_bytes());
    let is_whole = list(&mut listing, files);
    let count = listing.lines();
    if is_partial || !is_whole {
        listing.add_note("[Clipped: there may be more. Narrow the path, or give a name.]");
    } else if count == 0 {
        listing.add_note("No definitions. A name must match exactly. Try Search or Grep.");
    }
    listing.finish(context, counted(count, "definition"))
}

/// False if not all of them fit.
fn list(listing: &mut Listing, files: Vec<OutlinedFile>) -> bool {
    for file in files {
        // The path stands on a line of its own, before the file's first definition.
        let mut heading = format!("{}\n", file.path);
        for ((first, last), line) in file.definitions {
            let label = format!("{}{first}-{last}\t", std::mem::take(&mut heading));
            if !listing.add_line(&label, &file.path, first, line) {
                return false;
            }
        }
    }
    true
}
