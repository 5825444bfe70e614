//! Grep: the lines that match a regular expression.

use super::arguments::{resolve, target};
use super::listing::{Excerpt, Listing};
use super::{Call, Context, Effect, Outcome, Tool, hints};
use approvals::Access;
use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, SearcherBuilder, sinks};
use ignore::WalkState;
use parking_lot::Mutex;
use protocol::{FolderCall, Heading, LOCAL_ROOT, ToolCompletion, ToolIcon};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use support::{blocking, counted};
use workspace::{Origin, Workspace, WorkspacePath};

const MAX_MATCHES: usize = 300;
const MAX_LINE_BYTES: usize = 300;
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

    fn call(arguments: Arguments, workspace: &Workspace) -> Result<Call, String> {
        let pattern = arguments.pattern;
        let matcher =
            RegexMatcherBuilder::new().multi_line(true).crlf(true).line_terminator(Some(b'\n')).build(&pattern);
        let matcher = matcher.map_err(|error| format!("{error}\n{PATTERN_HINT}"))?;
        let grep = Self { path: resolve(workspace, &arguments.path.unwrap_or_default())?, pattern, matcher };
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
        blocking(move || {
            let (matches, withheld) = self.search(&context);
            Ok(report(&context, matches, withheld))
        })
        .await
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
            let text = context.files().read(file).await?.unwrap_or_default();
            let mut lines = Vec::new();
            let sink = sinks::Lossy(|number, line| {
                lines.push((number, shown(&self.matcher, line)));
                Ok(lines.len() <= MAX_MATCHES)
            });
            let _ = SearcherBuilder::new().build().search_slice(&self.matcher, &text, sink);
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
        Ok(report(context, matches, withheld.len()))
    }

    /// The matches, and how many files the rules kept out of the search.
    fn search(&self, context: &Context) -> (Matches, usize) {
        let matches = Mutex::new(Matches::new());
        let count = AtomicUsize::new(0);
        let withheld = AtomicUsize::new(0);
        let workspace = context.workspace();
        workspace.walk(self.path.real()).build_parallel().run(|| {
            let mut searcher =
                SearcherBuilder::new().binary_detection(BinaryDetection::quit(0)).heap_limit(Some(64 << 20)).build();
            let matcher = self.matcher.clone();
            let matches = &matches;
            let count = &count;
            let withheld = &withheld;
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
                    withheld.fetch_add(1, Relaxed);
                    return WalkState::Continue;
                }
                let mut lines = Vec::new();
                let sink = sinks::Lossy(|number, line| {
                    lines.push((number, shown(&self.matcher, line)));
                    Ok(count.fetch_add(1, Relaxed) < MAX_MATCHES)
                });
                // A file that vanished or cannot be opened holds no match.
                let _ = searcher.search_path(&matcher, file.real(), sink);
                if !lines.is_empty() {
                    matches.lock().push((file.shown().to_owned(), lines));
                }
                WalkState::Continue
            })
        });
        (matches.into_inner(), withheld.into_inner())
    }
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

fn report(context: &Context, mut matches: Matches, withheld: usize) -> ToolCompletion {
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
