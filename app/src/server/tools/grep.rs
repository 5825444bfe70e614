//! Grep: the lines that match a regular expression.

use super::arguments::{resolve, target};
use super::grep_lines::{FileSearcher, Line, MAX_MATCHES, Query};
use super::listing::Listing;
use super::mending::{self, Dialects, FOLDER_PATH, Fields};
use super::path_pattern::{PathPattern, existing_folder};
use super::{Call, Context, Effect, Outcome, Places, Tool, hints};
use approvals::Access;
use documents::Kind;
use grep_regex::RegexMatcherBuilder;
use ignore::types::TypesBuilder;
use parking_lot::Mutex;
use protocol::{FolderCall, Heading, LOCAL_ROOT, ToolCompletion, ToolIcon};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use support::{blocking, counted};
use workspace::{Origin, WorkspacePath};

const MAX_CONTEXT: usize = 50;
const MAX_DOCUMENTS: usize = 20;
const MAX_DOCUMENT_BYTES: usize = 20_000_000;
const PATTERN_HINT: &str =
    r"The pattern is a regular expression for one line: put \ before ( [ { . * + ? to mean them literally.";

pub struct Grep {
    path: WorkspacePath,
    pattern: String,
    ignore_case: bool,
    query: Query,
    glob: Option<FileFilter>,
}

struct FileFilter {
    /// The pattern is for what follows it.
    folder: String,
    pattern: PathPattern,
    leaves_out: bool,
}

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// A regular expression
    pattern: String,
    /// A file or folder; omit it for all
    path: Option<String>,
    /// Only such files, as in *.{ts,tsx}; ! before it leaves them out
    glob: Option<String>,
    /// Lines to show around each match
    #[serde(default)]
    context: usize,
    #[serde(default)]
    files_only: bool,
    #[serde(default)]
    ignore_case: bool,
}

#[derive(Default)]
struct Found {
    files: Vec<(String, Vec<Line>)>,
    /// How many files the rules kept out of the search.
    withheld: usize,
    /// Those whose text has yet to be extracted.
    documents: Vec<WorkspacePath>,
    linked_folders: Vec<WorkspacePath>,
    /// On what else was not searched.
    notes: String,
}

impl Tool for Grep {
    const NAME: &str = "Grep";
    const DESCRIPTION: &str = "Search the contents of files. Gives path:line:text. Skips what git ignores, unless \
        that is the path.";
    const EFFECT: Effect = Effect::Reads;
    const DIALECTS: Dialects = Dialects {
        names: "grep_search grep_files rg ripgrep search_file_content search_files",
        arguments: &[
            FOLDER_PATH,
            ("pattern", "query regex"),
            ("glob", "include include_pattern file_pattern"),
            ("context", "-C context_lines"),
            ("files_only", "-l files_with_matches names_only"),
            ("ignore_case", "-i case_insensitive"),
        ],
        reshape: from_ripgrep_options,
    };
    type Arguments = Arguments;

    fn heading(arguments: &Value) -> Heading {
        Heading::new(ToolIcon::Search, "Search", target(arguments, &["pattern", "glob", "path"]))
    }

    fn call(arguments: Arguments, places: &Places) -> Result<Call, String> {
        let Arguments { pattern, path, glob, context, files_only, ignore_case } = arguments;
        let mut builder = RegexMatcherBuilder::new();
        builder.multi_line(true).crlf(true).line_terminator(Some(b'\n')).case_insensitive(ignore_case);
        let matcher = builder.build(&pattern).map_err(|error| format!("{error}\n{PATTERN_HINT}"))?;
        let mut grep = Self {
            path: resolve(places, &path.unwrap_or_default())?,
            query: Query { matcher, context: if files_only { 0 } else { context.min(MAX_CONTEXT) }, files_only },
            glob: None,
            pattern,
            ignore_case,
        };
        if let Some(glob) = glob.filter(|glob| !glob.is_empty()) {
            grep.narrow(&glob, places)?;
        }
        Ok(Call::running(Access::Read(grep.path.clone()), |context| grep.run(context)))
    }
}

fn from_ripgrep_options(fields: &mut Fields) -> Result<(), String> {
    // One that is not known stays, so that the model hears that it was ignored.
    if fields.get("output_mode").is_some_and(|mode| mode == "content" || mode == "files_with_matches")
        && let Some(mode) = mending::take(fields, "output_mode")
    {
        fields.entry("files_only").or_insert((mode == "files_with_matches").into());
    }
    if let Some(minds_case) = mending::take(fields, "case_sensitive").as_ref().and_then(mending::flag) {
        fields.entry("ignore_case").or_insert((!minds_case).into());
    }
    let sides = ["-A after_context", "-B before_context"].map(|names| mending::take(fields, names));
    if let Some(lines) = sides.iter().flatten().filter_map(mending::number).reduce(f64::max) {
        fields.entry("context").or_insert(lines.into());
    }
    if let Some(Value::String(kind)) = mending::take(fields, "type file_type").filter(|kind| kind != "") {
        let known = TypesBuilder::new().add_defaults().definitions().into_iter().find(|known| known.name() == kind);
        let ending = || format!("*.{}", kind.trim_start_matches('.'));
        fields
            .entry("glob")
            .or_insert(known.map_or_else(ending, |known| format!("{{{}}}", known.globs().join(","))).into());
    }
    if let Some(Value::Array(globs)) = fields.get("glob").filter(|globs| !globs.to_string().contains("\"!")) {
        let globs: Vec<&str> = globs.iter().filter_map(Value::as_str).collect();
        fields.insert("glob".to_owned(), format!("{{{}}}", globs.join(",")).into());
    }
    Ok(())
}

impl Grep {
    /// A folder that the glob starts with is searched as if it were the path, and so even if git ignores it.
    fn narrow(&mut self, glob: &str, places: &Places) -> Result<(), String> {
        let leaves_out = glob.starts_with('!');
        let kept = glob.trim_start_matches('!').trim_start_matches("./");
        let (named, rest) = kept.split_at(existing_folder(kept, places));
        let folder = resolve(places, named)?;
        let is_within = !named.is_empty() && folder.real().starts_with(self.path.real());
        let pattern = match kept {
            _ if is_within && rest == "/" => "**".to_owned(),
            _ if is_within => rest[1..].to_owned(),
            _ if kept.ends_with('/') => format!("**/{kept}**"),
            _ if kept.contains(",*") && !kept.contains('{') => format!("**/{{{kept}}}"),
            _ => format!("**/{}", kept.trim_start_matches("**/")),
        };
        let start = if is_within && folder.shown() != "." { folder.shown() } else { "" };
        self.glob = Some(FileFilter { folder: start.to_owned(), pattern: PathPattern::new(&pattern)?, leaves_out });
        if is_within && !leaves_out {
            self.path = folder;
        }
        Ok(())
    }

    async fn run(self, context: Context) -> Outcome {
        if *self.path.origin() != Origin::Disk {
            return Ok(self.report(&context, self.search_elsewhere(&context).await?));
        }
        if !self.path.real().exists() {
            return Err(hints::no_such_path(&context, &self.path).await);
        }
        let own = Arc::new(self);
        let walking = context.clone();
        let grep = own.clone();
        let mut found = blocking(move || grep.search(&walking)).await;
        own.search_documents(&context, &mut found).await;
        Ok(own.report(&context, found))
    }

    fn is_wanted(&self, file: &WorkspacePath) -> bool {
        self.glob.as_ref().is_none_or(|FileFilter { folder, pattern, leaves_out }| {
            Path::new(file.shown()).strip_prefix(folder).is_ok_and(|rest| pattern.matches(rest)) != *leaves_out
        })
    }

    fn search(&self, context: &Context) -> Found {
        let found = Mutex::new(Found::default());
        let count = AtomicUsize::new(0);
        let workspace = context.workspace();
        workspace.search(self.path.real(), || {
            let mut searcher = FileSearcher::new(self.query.clone());
            let found = &found;
            let count = &count;
            move |entry| {
                if count.load(Relaxed) > MAX_MATCHES || context.cancel().is_cancelled() {
                    return ControlFlow::Break(());
                }
                let is_linked_folder = entry.is_linked_folder();
                let file = workspace.found(entry.real);
                if !(is_linked_folder || (entry.kind.is_file() && self.is_wanted(&file))) {
                    return ControlFlow::Continue(());
                }
                if !context.policy.may_search(&self.path, &file) {
                    found.lock().withheld += 1;
                } else if is_linked_folder {
                    found.lock().linked_folders.push(file);
                } else if matches!(Kind::by_name(file.shown()), Some(Kind::Pdf | Kind::Office)) {
                    found.lock().documents.push(file);
                } else if let Some(lines) = searcher.in_file(&file).ok().filter(|lines| !lines.is_empty()) {
                    // A file that vanished or cannot be opened holds no match.
                    count.fetch_add(lines.iter().filter(|line| line.is_match).count(), Relaxed);
                    found.lock().files.push((file.shown().to_owned(), lines));
                }
                ControlFlow::Continue(())
            }
        });
        let mut found = found.into_inner();
        let links = std::mem::take(&mut found.linked_folders);
        found.notes = hints::skipped(context, &self.path, links, !found.files.is_empty());
        found
    }

    /// Each takes a process, so only the first few are searched.
    async fn search_documents(&self, context: &Context, found: &mut Found) {
        found.documents.sort_by(|own, other| own.shown().cmp(other.shown()));
        let mut unsearched = Vec::new();
        let mut bytes_read = 0;
        for (count, path) in found.documents.iter().enumerate() {
            let has_room = count < MAX_DOCUMENTS && bytes_read < MAX_DOCUMENT_BYTES && !context.cancel().is_cancelled();
            let bytes = if has_room { context.files().read(path).await.ok().flatten() } else { None };
            bytes_read += bytes.as_ref().map_or(0, Vec::len);
            let extracted = match bytes {
                Some(bytes) => context.files().text_of(path, bytes).await.ok(),
                None => None,
            };
            match extracted {
                Some(extracted) => found.files.push((path.shown().to_owned(), self.lines_in(&extracted.text))),
                None => unsearched.push(path.shown()),
            }
        }
        if let Some(first) = unsearched.first() {
            let documents = counted(unsearched.len(), "document");
            found.notes +=
                &format!("[Not searched: {documents}, such as {first}. Give one as the path, or Read it.]\n");
        }
    }

    fn lines_in(&self, text: &str) -> Vec<Line> {
        FileSearcher::new(self.query.clone()).in_text(text)
    }

    /// The local folder is searched where it is, so that only matching lines leave it.
    async fn search_elsewhere(&self, context: &Context) -> Result<Found, String> {
        let mut found = Found::default();
        let mut paths = Vec::new();
        for (file, is_folder) in context.files().walk(&self.path, None).await? {
            if is_folder || !self.is_wanted(&file) {
                continue;
            }
            if !context.policy.may_search(&self.path, &file) {
                found.withheld += 1;
            } else if let Origin::Local(path) = file.origin() {
                paths.push(path.clone());
            } else {
                let bytes = context.files().read(&file).await?.unwrap_or_default();
                let lines = self.lines_in(&context.files().text_of(&file, bytes).await?.text);
                found.files.push((file.shown().to_owned(), lines));
            }
        }
        if self.query.context > 0 && !paths.is_empty() {
            found.notes += "[The local folder gives no lines of context.]\n";
        }
        let pattern = self.pattern.trim_start_matches("(?i)");
        for paths in paths.chunks(1000) {
            if found.files.len() > MAX_MATCHES || context.cancel().is_cancelled() {
                break;
            }
            let call = FolderCall::Search {
                pattern: pattern.to_owned(),
                ignore_case: self.ignore_case || pattern != self.pattern,
                paths: paths.to_vec(),
                limit: MAX_MATCHES + 1,
            };
            for own in context.files().ask_page(call).await?.matches.iter().filter(|own| paths.contains(&own.path)) {
                let line = self.query.line(own.line, &own.text, true);
                found.files.push((format!("{LOCAL_ROOT}/{}", own.path), vec![line]));
            }
        }
        Ok(found)
    }

    fn report(&self, context: &Context, mut found: Found) -> ToolCompletion {
        found.files.retain(|(_, lines)| !lines.is_empty());
        // The sort is stable, and the lines of each file were found in order.
        found.files.sort_by(|(path, _), (other, _)| path.cmp(other));
        let total = found.files.iter().flat_map(|(_, lines)| lines).filter(|line| line.is_match).count();
        let mut listing = Listing::new(context.max_bytes());
        let (count, is_whole) = if self.query.files_only {
            list_names(&mut listing, found.files)
        } else {
            self.list(&mut listing, found.files)
        };
        let is_whole = is_whole && total <= MAX_MATCHES;
        if !is_whole {
            listing.add_note("[Clipped: there are more matches. Narrow the pattern, the path or the glob.]\n");
        } else if count == 0 {
            let case = if self.ignore_case { "" } else { " The search minds case unless ignore_case is set." };
            listing.add_note(&format!("No matches.{case}\n"));
        }
        listing.add_note(&found.notes);
        if found.withheld > 0 {
            let files = counted(found.withheld, "file");
            listing.add_note(&format!("[Not searched: {files} denied or secret-looking.]\n"));
        }
        let summary = counted(count, if self.query.files_only { "file" } else { "match" });
        listing.finish(context, if is_whole { summary } else { format!("over {summary}") })
    }

    /// Gives how many matches were listed, and whether that is all.
    fn list(&self, listing: &mut Listing, files: Vec<(String, Vec<Line>)>) -> (usize, bool) {
        let mut count = 0;
        for (path, lines) in files {
            let mut next_number = None;
            for Line { number, text, is_match } in lines {
                let is_apart = self.query.context > 0 && listing.lines() > 0 && next_number != Some(number);
                let gap = if is_apart { "--\n" } else { "" };
                let mark = if is_match { ':' } else { '-' };
                let label = format!("{gap}{path}{mark}{number}{mark}");
                if (is_match && count == MAX_MATCHES) || !listing.add_line(&label, &path, number as usize, text) {
                    return (count, false);
                }
                count += usize::from(is_match);
                next_number = Some(number + 1);
            }
        }
        (count, true)
    }
}

fn list_names(listing: &mut Listing, mut files: Vec<(String, Vec<Line>)>) -> (usize, bool) {
    files.dedup_by(|(path, _), (other, _)| path == other);
    let fitting = files.iter().take(MAX_MATCHES).take_while(|(path, _)| listing.add_row(&format!("{path}\n"))).count();
    (fitting, fitting == files.len())
}
