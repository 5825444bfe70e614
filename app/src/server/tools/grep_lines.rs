//! Finding the lines of one file that match, with those around them.

use super::listing::Excerpt;
use documents::{Kind, notebook};
use grep_matcher::Matcher;
use grep_regex::RegexMatcher;
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};
use std::fs::File;
use std::io::{self, Read};
use workspace::{WorkspacePath, text};

pub const MAX_MATCHES: usize = 300;
const MAX_LINE_BYTES: usize = 300;
/// Enough of a file to tell most binary ones by.
const START_BYTES: usize = 64_000;
const KEPT_BUFFER_BYTES: usize = 2_000_000;
const MAX_DECODED_BYTES: u64 = 50_000_000;

pub struct Line {
    pub number: u64,
    pub text: Excerpt,
    /// False for a line of context.
    pub is_match: bool,
}

#[derive(Clone)]
pub struct Query {
    pub matcher: RegexMatcher,
    pub context: usize,
    /// A file's first match is then all that is wanted of it.
    pub files_only: bool,
}

impl Query {
    /// Of a long line, the part with the match is shown.
    pub fn line(&self, number: u64, line: &str, is_match: bool) -> Line {
        let late = self.matcher.find(line.as_bytes()).ok().flatten().filter(|found| found.end() > MAX_LINE_BYTES);
        let from = late.map_or(0, |found| found.start().saturating_sub(100));
        Line { number, text: Excerpt::starting_at(line.trim_end_matches(['\r', '\n']), from, MAX_LINE_BYTES), is_match }
    }
}

/// What one thread keeps from file to file.
pub struct FileSearcher {
    searcher: Searcher,
    query: Query,
    bytes: Vec<u8>,
}

impl FileSearcher {
    pub fn new(query: Query) -> Self {
        let mut builder = SearcherBuilder::new();
        builder.binary_detection(BinaryDetection::quit(0)).heap_limit(Some(64 << 20));
        let searcher = builder.before_context(query.context).after_context(query.context).build();
        Self { searcher, query, bytes: Vec::new() }
    }

    pub fn in_text(&mut self, text: &str) -> Vec<Line> {
        let mut sink = Collector::new(&self.query);
        let _ = self.searcher.search_slice(&self.query.matcher, text.as_bytes(), &mut sink);
        sink.lines
    }

    /// In the text that Read would give. A file too large for that is searched as it streams by, as UTF-8.
    pub fn in_file(&mut self, path: &WorkspacePath) -> io::Result<Vec<Line>> {
        let mut sink = Collector::new(&self.query);
        let file = File::open(path.real())?;
        self.bytes.clear();
        self.bytes.shrink_to(KEPT_BUFFER_BYTES);
        self.bytes.reserve(START_BYTES);
        if (&file).take(START_BYTES as u64).read_to_end(&mut self.bytes)? == START_BYTES {
            if text::starts_as_binary(&self.bytes) {
                return Ok(Vec::new());
            }
            if file.metadata()?.len() > MAX_DECODED_BYTES {
                self.searcher.search_reader(&self.query.matcher, self.bytes.chain(&file), &mut sink)?;
                return Ok(sink.lines);
            }
            (&file).take(MAX_DECODED_BYTES).read_to_end(&mut self.bytes)?;
        }
        let is_notebook = Kind::by_name(path.shown()) == Some(Kind::Notebook);
        let cells = is_notebook.then(|| notebook::extract(&self.bytes).ok()).flatten().map(|cells| cells.text.into());
        let text = cells.or_else(|| text::decode(&self.bytes).map(|(text, _)| text)).unwrap_or_default();
        self.searcher.search_slice(&self.query.matcher, text.as_bytes(), &mut sink)?;
        Ok(sink.lines)
    }
}

struct Collector<'a> {
    query: &'a Query,
    lines: Vec<Line>,
    matches: usize,
}

impl<'a> Collector<'a> {
    fn new(query: &'a Query) -> Self {
        Self { query, lines: Vec::new(), matches: 0 }
    }

    fn push(&mut self, number: Option<u64>, bytes: &[u8], is_match: bool) {
        self.lines.push(self.query.line(number.unwrap_or(0), &String::from_utf8_lossy(bytes), is_match));
    }
}

impl Sink for Collector<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch<'_>) -> io::Result<bool> {
        self.push(found.line_number(), found.bytes(), true);
        self.matches += 1;
        Ok(self.matches <= MAX_MATCHES && !self.query.files_only)
    }

    fn context(&mut self, _: &Searcher, line: &SinkContext<'_>) -> io::Result<bool> {
        self.push(line.line_number(), line.bytes(), false);
        Ok(true)
    }
}
