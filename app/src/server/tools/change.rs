//! A planned change to one file, which Write and Edit share.

use super::{Context, Outcome};
use crate::server::guides;
use protocol::{SeenFile, SeenLines, Shown};
use support::{blocking, digest};
use workspace::text::{TextFile, Unencodable};
use workspace::{Origin, WorkspacePath};

/// Stands for the digest of a file that does not exist.
const ABSENT: &str = "absent";
const MAX_NAMED_RUNS: usize = 20;

pub struct Change {
    pub path: WorkspacePath,
    bytes: Vec<u8>,
    pub diff: String,
    /// Of the file that the change was planned against, with its path, since a link may be moved.
    pub base_digest: String,
    /// What the model knows of the file once it is written.
    pub(super) shown: Shown,
}

/// The file that a change starts from.
pub(super) struct Base {
    path: WorkspacePath,
    digest: String,
    pub exists: bool,
    pub file: Option<TextFile<'static>>,
}

fn base_digest(path: &WorkspacePath, bytes: Option<&[u8]>) -> String {
    digest(format!("{}\0{}", path.shown(), bytes.map_or_else(|| ABSENT.to_owned(), digest)))
}

impl Base {
    /// Refuses a file that is no longer as the model last saw it.
    pub async fn load(context: &Context, path: &WorkspacePath) -> Result<Self, String> {
        let bytes = context.files().read(path).await?;
        if bytes
            .as_ref()
            .zip(context.bench.seen.digest(path.shown()))
            .is_some_and(|(bytes, seen)| digest(bytes) != seen)
        {
            return Err(Change::stale(path.shown()));
        }
        let digest = base_digest(path, bytes.as_deref());
        let exists = bytes.is_some();
        Ok(Self { path: path.clone(), digest, exists, file: bytes.and_then(TextFile::decode) })
    }

    /// `new` as it is to be written, which for a guide is with the fingerprints of what it cites.
    pub async fn completed(&self, context: &Context, new: String) -> String {
        if !::guides::is_in_folder(self.path.shown()) {
            return new;
        }
        let context = context.clone();
        let path = self.path.shown().to_owned();
        let old = self.file.as_ref().map(TextFile::text).unwrap_or_default();
        blocking(move || guides::completed(context.workspace(), &context.policy, &path, &old, new)).await
    }

    /// The change to `new`, with its diff from `old`.
    pub async fn change(self, old: String, new: String) -> Result<Change, String> {
        blocking(move || {
            let bytes = self.file.as_ref().map_or_else(|| Ok(new.clone().into_bytes()), |file| file.encode(&new));
            let shown = self.path.shown();
            let bytes = bytes.map_err(|why| match why {
                Unencodable::Sign(lacking) => {
                    format!("{shown} is not UTF-8, and its encoding has no “{lacking}”. Write the text without it.")
                }
                Unencodable::Line(number) => format!(
                    "Line {number} of {shown} has a byte that is shown as �, and would be lost. Write the sign that is \
                     meant in its place."
                ),
            })?;
            let diff = workspace::diff::unified(&old, &new.replace("\r\n", "\n"));
            let shown = Shown::Edited { path: self.path.shown().to_owned(), diff: diff.clone() };
            Ok(Change { path: self.path, bytes, diff, base_digest: self.digest, shown })
        })
        .await
    }
}

impl Change {
    pub fn stale(path: &str) -> String {
        format!(
            "{path} has changed since you last read it, so nothing was written. Read it again, then redo your change."
        )
    }

    pub(super) async fn apply(self, context: &Context) -> Outcome {
        let Self { path, bytes, diff, base_digest: planned, shown: lines } = self;
        let shown = path.shown().to_owned();
        let files = context.files();
        let journal = context.checkout().journal();
        let whole = matches!(lines, Shown::Written { .. }).then_some(SeenLines { first: 1, next: None });
        let seen = SeenFile { path: shown.clone(), digest: digest(&bytes), lines: whole };
        // So that one conversation's check and write are not split by another's.
        let held = if *path.origin() == Origin::Disk { Some(journal.hold_writes().await) } else { None };
        let old = files.read(&path).await?;
        if base_digest(&path, old.as_deref()) != planned {
            return Err(Self::stale(&shown));
        }
        journal.record_write(&context.bench.turn, &path, held, files.write(&path, bytes)).await?;
        let standing = standing_of_guide(context, &shown).await;
        let (added, removed) = workspace::diff::counts(&diff);
        let verb = if old.is_some() { "Changed" } else { "Created" };

        let result = if old.is_some_and(|old| digest(old) == seen.digest) {
            format!(
                "{shown} holds this text already. Its line ends and encoding are always kept; change those with Shell."
            )
        } else {
            format!("{verb} {shown}.{}{standing}", new_lines(&diff))
        };
        let mut completion = context.success(result, format!("+{added} −{removed}"));
        completion.seen = Some(seen);
        // A notebook is cited by the lines that Read gives, which are not those of its JSON.
        let is_document = documents::Kind::by_name(&shown).is_some();
        completion.shown =
            vec![if is_document { Shown::Written { path: shown.clone(), text: String::new() } } else { lines }];
        completion.file = Some(shown);
        Ok(completion)
    }
}

/// Where the added lines now are, so that the model can cite them without reading again.
fn new_lines(diff: &str) -> String {
    let mut runs: Vec<(usize, usize)> = Vec::new();
    let mut number = 0;
    for line in diff.lines() {
        if let Some((_, new_range)) = line.strip_prefix("@@").and_then(|header| header.split_once('+')) {
            number = new_range.split([',', ' ']).next().and_then(|first| first.parse().ok()).unwrap_or(0);
        } else if line.starts_with('+') {
            match runs.last_mut() {
                Some((_, last)) if *last + 1 == number => *last = number,
                _ => runs.push((number, number)),
            }
        }
        number += usize::from(line.starts_with(['+', ' ']));
    }
    let named =
        |&(first, last): &(usize, usize)| if first == last { first.to_string() } else { format!("{first}-{last}") };
    let listed: Vec<String> = runs.iter().take(MAX_NAMED_RUNS).map(named).collect();
    let more = if runs.len() > MAX_NAMED_RUNS { " and more" } else { "" };
    if runs.is_empty() { String::new() } else { format!(" New lines: {}{more}.", listed.join(", ")) }
}

/// So that the agent sees whether it has mended one. It is empty for any other file.
async fn standing_of_guide(context: &Context, path: &str) -> String {
    if !::guides::is_in_folder(path) {
        return String::new();
    }
    let context = context.clone();
    let path = path.to_owned();
    let note = blocking(move || guides::note_for_agent(context.workspace(), &context.policy, &path, ..)).await;
    format!("\n{note}").trim_end().to_owned()
}
