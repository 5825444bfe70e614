//! Outline: the definitions in a file or folder, or where a name is defined.

use super::definitions::{definitions, language};
use super::{Arguments, Context, Outcome, hints, shorten};
use ignore::WalkState;
use models::ToolSpec;
use parking_lot::Mutex;
use protocol::ToolCompletion;
use std::time::{Duration, Instant};
use support::{blocking, counted};
use workspace::text::TextFile;
use workspace::{Origin, WorkspacePath};

const MAX_SOURCE_BYTES: usize = 2_000_000;
const PATIENCE: Duration = Duration::from_secs(20);
const LANGUAGES: &str = "Rust, Python, JavaScript, TypeScript, Go, Java and C";

#[derive(Clone)]
pub struct Outline {
    pub path: WorkspacePath,
    name: Option<String>,
}

pub fn spec() -> ToolSpec {
    let parameters = [
        ("path", "string", "A file or folder, relative to the root; omit it for all"),
        ("name", "string", "Find where this is defined"),
    ];
    super::spec("Outline", "List definitions with their lines, so as to Read only the lines you need.", 0, &parameters)
}

impl Outline {
    pub(super) fn parse(arguments: &Arguments<'_>) -> Result<Self, String> {
        // `Store::open` and `Store.open` are defined as `open`.
        let last_part = |name: String| name.trim().trim_end_matches("()").rsplit([':', '.']).next().map(str::to_owned);
        let name = arguments.optional("name")?.and_then(last_part).filter(|name| !name.is_empty());
        Ok(Self { path: arguments.resolve(&arguments.optional::<String>("path")?.unwrap_or_default())?, name })
    }

    pub async fn run(self, context: Context) -> Outcome {
        if *self.path.origin() == Origin::Disk && self.path.real().is_dir() {
            return blocking(move || Ok(self.of_folder(&context))).await;
        }
        let Some(bytes) = context.files().read(&self.path).await? else {
            return Err(hints::no_such_path(&context, &self.path).await);
        };
        language(self.path.real())
            .ok_or_else(|| format!("Outline knows {LANGUAGES}. Use Grep or Read on {}.", self.path.shown()))?;
        blocking(move || Ok(report(&context, Vec::from_iter(self.of_file(&self.path, &bytes, usize::MAX)), false)))
            .await
    }

    /// The path, and a line for each definition.
    fn of_file(&self, path: &WorkspacePath, bytes: &[u8], max_depth: usize) -> Option<String> {
        let may_define = |name: &String| memchr::memmem::find(bytes, name.as_bytes()).is_some();
        (bytes.len() <= MAX_SOURCE_BYTES && self.name.as_ref().is_none_or(may_define)).then_some(())?;
        let source = TextFile::decode(bytes)?.text();
        let lines: Vec<&str> = source.lines().collect();
        let wanted = definitions(&language(path.real())?, &source).into_iter();
        let wanted =
            wanted.filter(|found| self.name.as_ref().map_or(found.depth <= max_depth, |name| found.name == *name));
        let listed: String = wanted
            .filter_map(|found| {
                Some(format!("{}-{}\t{}\n", found.lines.0, found.lines.1, shorten(lines.get(found.lines.0 - 1)?, 160)))
            })
            .collect();
        (!listed.is_empty()).then(|| format!("{}\n{listed}", path.shown()))
    }

    fn of_folder(&self, context: &Context) -> ToolCompletion {
        let (workspace, start, found) = (&context.app.workspace, Instant::now(), Mutex::new((Vec::new(), 0)));
        // More than fits, so that in most folders the cut falls by name and not by chance.
        let is_over =
            || found.lock().1 > 8 * context.max_bytes || start.elapsed() > PATIENCE || context.cancel.is_cancelled();
        let outline = |entry: ignore::DirEntry| {
            language(entry.path()).filter(|_| entry.file_type().is_some_and(|kind| kind.is_file()))?;
            let file =
                Some(workspace.found(entry.into_path())).filter(|file| context.policy.may_search(&self.path, file))?;
            self.of_file(&file, &file.read().ok()??, 0)
        };
        workspace.walk(self.path.real()).build_parallel().run(|| {
            Box::new(|entry| {
                if let Some(text) = entry.ok().and_then(outline) {
                    let mut found = found.lock();
                    found.1 += text.len();
                    found.0.push(text);
                }
                if is_over() { WalkState::Quit } else { WalkState::Continue }
            })
        });
        let is_partial = is_over();
        report(context, found.into_inner().0, is_partial)
    }
}

fn report(context: &Context, mut files: Vec<String>, is_partial: bool) -> ToolCompletion {
    files.sort();
    let mut result = files.concat();
    let is_clipped = result.len() > context.max_bytes;
    if is_clipped {
        result.truncate(result[..result.floor_char_boundary(context.max_bytes)].rfind('\n').map_or(0, |end| end + 1));
    }
    let summary = counted(result.lines().filter(|line| line.contains('\t')).count(), "definition");
    if is_clipped || is_partial {
        result += "[Clipped: there may be more. Narrow the path, or give a name.]";
    } else if result.is_empty() {
        result = format!("No definitions. Outline knows {LANGUAGES}, and a name must match exactly. Try Grep.");
    }
    context.success(result, summary)
}
