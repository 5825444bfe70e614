//! Grep: the lines that match a regular expression.

use super::{Arguments, Context, Outcome, hints, shorten_from};
use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, SearcherBuilder, sinks};
use ignore::WalkState;
use models::ToolSpec;
use parking_lot::Mutex;
use protocol::{FolderCall, LOCAL_ROOT};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use support::{blocking, counted};
use workspace::{Origin, WorkspacePath};

const MAX_MATCHES: usize = 300;
const MAX_LINE_BYTES: usize = 300;

#[derive(Clone)]
pub struct Grep {
    pub path: WorkspacePath,
    pattern: String,
    matcher: RegexMatcher,
}

pub fn spec() -> ToolSpec {
    let parameters = [
        ("pattern", "string", "A regular expression; start it with (?i) to ignore case"),
        ("path", "string", "A file or folder, relative to the root; omit it for all"),
    ];
    super::spec("Grep", "Search the contents of files. Gives path:line:text. Skips what git ignores.", 1, &parameters)
}

/// Per file, its matching lines with their numbers.
type Matches = Vec<(String, Vec<(u64, String)>)>;

impl Grep {
    pub(super) fn parse(arguments: &Arguments<'_>) -> Result<Self, String> {
        let pattern: String = arguments.required("pattern")?;
        let matcher =
            RegexMatcherBuilder::new().multi_line(true).crlf(true).line_terminator(Some(b'\n')).build(&pattern);
        let matcher = matcher.map_err(|error| format!("{error}\nThe pattern is a regular expression for one line: put \\ before ( [ {{ . * + ? to mean them literally."))?;
        Ok(Self {
            path: arguments.resolve(&arguments.optional::<String>("path")?.unwrap_or_default())?,
            pattern,
            matcher,
        })
    }

    pub async fn run(self, context: Context) -> Outcome {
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
        let found = context
            .files()
            .walk(&self.path, None)
            .await?
            .into_iter()
            .filter(|(_, is_folder)| !is_folder)
            .map(|(path, _)| path);
        let (files, withheld): (Vec<_>, Vec<_>) = found.partition(|file| context.policy.may_search(&self.path, file));
        let (mut matches, mut paths) = (Matches::new(), Vec::new());
        for file in &files {
            if let Origin::Local(path) = file.origin() {
                paths.push(path.clone());
                continue;
            }
            let (text, mut lines) = (context.files().read(file).await?.unwrap_or_default(), Vec::new());
            let sink = sinks::Lossy(|number, line| {
                lines.push((number, shown(&self.matcher, line)));
                Ok(lines.len() <= MAX_MATCHES)
            });
            let _ = SearcherBuilder::new().build().search_slice(&self.matcher, &text, sink);
            matches.extend((!lines.is_empty()).then(|| (file.shown().to_owned(), lines)));
        }
        let (pattern, ignore_case) =
            self.pattern.strip_prefix("(?i)").map_or((&*self.pattern, false), |rest| (rest, true));
        for paths in paths.chunks(1000) {
            if matches.len() > MAX_MATCHES || context.cancel.is_cancelled() {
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
        let (matches, count, withheld) = (Mutex::new(Matches::new()), AtomicUsize::new(0), AtomicUsize::new(0));
        let workspace = &context.app.workspace;
        workspace.walk(self.path.real()).build_parallel().run(|| {
            let mut searcher =
                SearcherBuilder::new().binary_detection(BinaryDetection::quit(0)).heap_limit(Some(64 << 20)).build();
            let (matcher, matches, count, withheld) = (self.matcher.clone(), &matches, &count, &withheld);
            Box::new(move |entry| {
                if count.load(Relaxed) > MAX_MATCHES || context.cancel.is_cancelled() {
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
fn shown(matcher: &RegexMatcher, line: &str) -> String {
    let late = matcher.find(line.as_bytes()).ok().flatten().filter(|found| found.end() > MAX_LINE_BYTES);
    shorten_from(
        line.trim_end_matches(['\r', '\n']),
        late.map_or(0, |found| found.start().saturating_sub(100)),
        MAX_LINE_BYTES,
    )
}

fn report(context: &Context, mut matches: Matches, withheld: usize) -> protocol::ToolCompletion {
    matches.sort();
    let lines = matches
        .iter()
        .flat_map(|(path, lines)| lines.iter().map(move |(number, line)| format!("{path}:{number}:{line}\n")));
    let (mut result, mut shown, mut is_clipped) = (String::new(), 0, false);
    for line in lines {
        is_clipped = shown == MAX_MATCHES || result.len() + line.len() > context.max_bytes;
        if is_clipped {
            result += "[Clipped: there are more matches. Narrow the pattern or the path.]\n";
            break;
        }
        result += &line;
        shown += 1;
    }
    if matches.is_empty() {
        result += "No matches. The search minds case unless the pattern starts with (?i).\n";
    }
    if withheld > 0 {
        result += &format!("[Not searched: {} denied or secret-looking.]\n", counted(withheld, "file"));
    }
    context.success(result, if is_clipped { format!("over {shown} matches") } else { counted(shown, "match") })
}
