//! Grep: the lines that match a regular expression.

use super::arguments::{resolve, target};
use super::listing::{Excerpt, Listing};
use super::{Call, Context, Effect, Outcome, Places, Tool, hints};
use approvals::Access;
use documents::{Kind, notebook};
use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, sinks};
use ignore::WalkState;
use parking_lot::Mutex;
use protocol::{FolderCall, Heading, LOCAL_ROOT, ToolCompletion, ToolIcon};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use std::fs::File;
use std::io::Read;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use support::{blocking, counted};
use workspace::{Origin, WorkspacePath, text};

const MAX_MATCHES: usize = 300;
const MAX_LINE_BYTES: usize = 300;
const MAX_DOCUMENTS: usize = 20;
const MAX_DOCUMENT_BYTES: usize = 20_000_000;
/// Enough of a file to tell most binary ones by.
const START_BYTES: usize = 64_000;
const KEPT_BUFFER_BYTES: usize = 2_000_000;
const MAX_DECODED_BYTES: u64 = 50_000_000;
const PATTERN_HINT: &str =
    r"The pattern is a regular expression for one line: put \ before ( [ { . * + ? to mean them literally.";

pub struct Grep {
    path: WorkspacePath,
    pattern: String,
    matcher: RegexMatcher,
}

/// Per file, its matching lines with their numbers.
type Matches = Vec<(String, Vec<(u64, Excerpt)>)>;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    /// A regular expression; start it with (?i) to ignore case
    pattern: String,
    /// A file or folder, relative to the root; omit it for all
    path: Option<String>,
}

impl Tool for Grep {
    const NAME: &str = "Grep";
    const DESCRIPTION: &str = "Search the contents of files. Gives path:line:text. Skips what git ignores.";
    const EFFECT: Effect = Effect::Reads;
    type Arguments = Arguments;

    fn heading(arguments: &Value) -> Heading {
        Heading::new(ToolIcon::Search, "Search", target(arguments, &["pattern", "path"]))
    }

    fn call(arguments: Arguments, places: &Places) -> Result<Call, String> {
        let pattern = arguments.pattern;
        let matcher =
            RegexMatcherBuilder::new().multi_line(true).crlf(true).line_terminator(Some(b'\n')).build(&pattern);
        let matcher = matcher.map_err(|error| format!("{error}\n{PATTERN_HINT}"))?;
        let grep = Self { path: resolve(places, &arguments.path.unwrap_or_default())?, pattern, matcher };
        Ok(Call::running(Access::Read(grep.path.clone()), |context| grep.run(context)))
    }
}

impl Grep {
    async fn run(self, context: Context) -> Outcome {
        if *self.path.origin() != Origin::Disk {
            return self.search_elsewhere(&context).await;
        }
        if !self.path.real().exists() {
            return Err(hints::no_such_path(&context, &self.path).await);
        }
        let own = Arc::new(self);
        let walking = context.clone();
        let grep = own.clone();
        let mut found = blocking(move || grep.search(&walking)).await;
        let unsearched = own.search_documents(&context, &mut found).await;
        Ok(report(&context, found.matches, found.withheld, &unsearched))
    }

    /// Each takes a process, so only the first few are searched. Gives the others, and those that cannot be read.
    async fn search_documents(&self, context: &Context, found: &mut Found) -> Vec<String> {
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
                Some(extracted) => found.matches.push((path.shown().to_owned(), self.lines_in(&extracted.text))),
                None => unsearched.push(path.shown().to_owned()),
            }
        }
        unsearched
    }

    fn lines_in(&self, text: &str) -> Vec<(u64, Excerpt)> {
        let mut lines = Vec::new();
        let _ = Searcher::new().search_slice(&self.matcher, text.as_bytes(), collecting(&self.matcher, &mut lines));
        lines
    }

    /// The local folder is searched where it is, so that only matching lines leave it.
    async fn search_elsewhere(&self, context: &Context) -> Outcome {
        let entries = context.files().walk(&self.path, None).await?;
        let found = entries.into_iter().filter(|(_, is_folder)| !is_folder).map(|(path, _)| path);
        let (files, withheld): (Vec<_>, Vec<_>) = found.partition(|file| context.policy.may_search(&self.path, file));
        let mut matches = Matches::new();
        let mut paths = Vec::new();
        for file in &files {
            if let Origin::Local(path) = file.origin() {
                paths.push(path.clone());
                continue;
            }
            let bytes = context.files().read(file).await?.unwrap_or_default();
            let lines = self.lines_in(&context.files().text_of(file, bytes).await?.text);
            if !lines.is_empty() {
                matches.push((file.shown().to_owned(), lines));
            }
        }
        let (pattern, ignore_case) =
            self.pattern.strip_prefix("(?i)").map_or((&*self.pattern, false), |rest| (rest, true));
        for paths in paths.chunks(1000) {
            if matches.len() > MAX_MATCHES || context.cancel().is_cancelled() {
                break;
            }
            let call = FolderCall::Search {
                pattern: pattern.to_owned(),
                ignore_case,
                paths: paths.to_vec(),
                limit: MAX_MATCHES + 1,
            };
            let found =
                context.files().ask_page(call).await?.matches.into_iter().filter(|found| paths.contains(&found.path));
            matches.extend(found.map(|found| {
                (format!("{LOCAL_ROOT}/{}", found.path), vec![(found.line, shown(&self.matcher, &found.text))])
            }));
        }
        Ok(report(context, matches, withheld.len(), &[]))
    }

    fn search(&self, context: &Context) -> Found {
        let found = Mutex::new(Found::default());
        let count = AtomicUsize::new(0);
        let workspace = context.workspace();
        workspace.walk(self.path.real()).build_parallel().run(|| {
            let mut searcher = FileSearcher::new(self.matcher.clone());
            let found = &found;
            let count = &count;
            Box::new(move |entry| {
                if count.load(Relaxed) > MAX_MATCHES || context.cancel().is_cancelled() {
                    return WalkState::Quit;
                }
                let Some(entry) = entry.ok().filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()))
                else {
                    return WalkState::Continue;
                };
                let file = workspace.found(entry.into_path());
                if !context.policy.may_search(&self.path, &file) {
                    found.lock().withheld += 1;
                } else if matches!(Kind::by_name(file.shown()), Some(Kind::Pdf | Kind::Office)) {
                    found.lock().documents.push(file);
                } else if let Some(lines) = searcher.search(&file).ok().filter(|lines| !lines.is_empty()) {
                    // A file that vanished or cannot be opened holds no match.
                    count.fetch_add(lines.len(), Relaxed);
                    found.lock().matches.push((file.shown().to_owned(), lines));
                }
                WalkState::Continue
            })
        });
        found.into_inner()
    }
}

#[derive(Default)]
struct Found {
    matches: Matches,
    /// How many files the rules kept out of the search.
    withheld: usize,
    /// Those whose text has yet to be extracted.
    documents: Vec<WorkspacePath>,
}

/// What one thread keeps from file to file.
struct FileSearcher {
    searcher: Searcher,
    matcher: RegexMatcher,
    bytes: Vec<u8>,
}

impl FileSearcher {
    fn new(matcher: RegexMatcher) -> Self {
        let searcher =
            SearcherBuilder::new().binary_detection(BinaryDetection::quit(0)).heap_limit(Some(64 << 20)).build();
        Self { searcher, matcher, bytes: Vec::new() }
    }

    /// In the text that Read would give. A file too large for that is searched as it streams by, as UTF-8.
    fn search(&mut self, path: &WorkspacePath) -> std::io::Result<Vec<(u64, Excerpt)>> {
        let mut lines = Vec::new();
        let sink = collecting(&self.matcher, &mut lines);
        let file = File::open(path.real())?;
        self.bytes.clear();
        self.bytes.shrink_to(KEPT_BUFFER_BYTES);
        self.bytes.reserve(START_BYTES);
        if (&file).take(START_BYTES as u64).read_to_end(&mut self.bytes)? == START_BYTES {
            if text::starts_as_binary(&self.bytes) {
                return Ok(Vec::new());
            }
            if file.metadata()?.len() > MAX_DECODED_BYTES {
                self.searcher.search_reader(&self.matcher, self.bytes.chain(&file), sink)?;
                return Ok(lines);
            }
            (&file).take(MAX_DECODED_BYTES).read_to_end(&mut self.bytes)?;
        }
        let is_notebook = Kind::by_name(path.shown()) == Some(Kind::Notebook);
        let cells = is_notebook.then(|| notebook::extract(&self.bytes).ok()).flatten().map(|cells| cells.text.into());
        let text = cells.or_else(|| text::decode(&self.bytes).map(|(text, _)| text)).unwrap_or_default();
        self.searcher.search_slice(&self.matcher, text.as_bytes(), sink)?;
        Ok(lines)
    }
}

fn collecting(matcher: &RegexMatcher, lines: &mut Vec<(u64, Excerpt)>) -> impl Sink<Error = std::io::Error> {
    sinks::Lossy(|number, line| {
        lines.push((number, shown(matcher, line)));
        Ok(lines.len() <= MAX_MATCHES)
    })
}

/// Of a long line, the part with the match.
fn shown(matcher: &RegexMatcher, line: &str) -> Excerpt {
    let late = matcher.find(line.as_bytes()).ok().flatten().filter(|found| found.end() > MAX_LINE_BYTES);
    Excerpt::starting_at(
        line.trim_end_matches(['\r', '\n']),
        late.map_or(0, |found| found.start().saturating_sub(100)),
        MAX_LINE_BYTES,
    )
}

fn report(context: &Context, mut matches: Matches, withheld: usize, unsearched: &[String]) -> ToolCompletion {
    // The sort is stable, and the lines of each file were found in order.
    matches.sort_by(|(path, _), (other, _)| path.cmp(other));
    let mut listing = Listing::new(context.max_bytes());
    let is_whole = list(&mut listing, matches);
    let count = listing.lines();
    if !is_whole {
        listing.add_note("[Clipped: there are more matches. Narrow the pattern or the path.]\n");
    } else if count == 0 {
        listing.add_note("No matches. The search minds case unless the pattern starts with (?i).\n");
    }
    if let Some(first) = unsearched.first() {
        let documents = counted(unsearched.len(), "document");
        listing.add_note(&format!("[Not searched: {documents}, such as {first}. Give one as the path, or Read it.]\n"));
    }
    if withheld > 0 {
        listing.add_note(&format!("[Not searched: {} denied or secret-looking.]\n", counted(withheld, "file")));
    }
    listing.finish(context, if is_whole { counted(count, "match") } else { format!("over {count} matches") })
}

/// False if not all of them fit.
fn list(listing: &mut Listing, matches: Matches) -> bool {
    for (path, lines) in matches {
        for (number, line) in lines {
            let label = format!("{path}:{number}:");
            if listing.lines() == MAX_MATCHES || !listing.add_line(&label, &path, number as usize, line) {
                return false;
            }
        }
    }
    true
}
