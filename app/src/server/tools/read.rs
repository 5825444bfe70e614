//! Read: a file's lines, numbered, or an image.

use super::arguments::{resolve_file, target};
use super::listing::{Excerpt, Listing};
use super::mending::{self, Dialects, FILE_PATH, Fields};
use super::{Call, Context, Effect, Outcome, Places, Tool, hints};
use crate::server::{attachments, guides};
use approvals::Access;
use documents::Extracted;
use protocol::{Heading, SeenFile, SeenLines, ToolCompletion, ToolIcon};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use support::{blocking, counted, digest};

use workspace::WorkspacePath;

const DEFAULT_LINES: usize = 1000;
const MAX_LINE_BYTES: usize = 2000;

pub struct Read {
    path: WorkspacePath,
    offset: usize,
    limit: usize,
    from_byte: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    path: String,
    /// First line, counted from 1
    offset: Option<usize>,
    /// How many lines
    limit: Option<usize>,
    /// Only to read on in a line that was cut
    from_byte: Option<usize>,
}

impl Tool for Read {
    const NAME: &str = "Read";
    const DESCRIPTION: &str = "Read a text file or a document, with line numbers, or look at an image.";
    const EFFECT: Effect = Effect::Reads;
    const DIALECTS: Dialects = Dialects {
        names: "read_file view view_file open_file cat",
        arguments: &[
            FILE_PATH,
            ("offset", "start_line line_start from_line start line"),
            ("limit", "num_lines max_lines"),
        ],
        reshape: limit_from_last_line,
    };
    type Arguments = Arguments;

    fn heading(arguments: &Value) -> Heading {
        Heading::new(ToolIcon::File, "Read", target(arguments, &["path"]))
    }

    fn call(arguments: Arguments, places: &Places) -> Result<Call, String> {
        let read = Self {
            path: resolve_file(places, &arguments.path)?,
            offset: arguments.offset.unwrap_or(1).max(1),
            limit: arguments.limit.filter(|&limit| limit > 0).unwrap_or(DEFAULT_LINES),
            from_byte: arguments.from_byte,
        };
        Ok(Call::running(Access::Read(read.path.clone()), |context| read.run(context)))
    }
}

fn limit_from_last_line(fields: &mut Fields) -> Result<(), String> {
    let mut last = mending::take(fields, "end_line line_end to_line end");
    if let Some(range) = mending::take(fields, "view_range") {
        fields.insert("offset".to_owned(), range[0].clone());
        last = Some(range[1].clone());
    }
    // Other tools take -1 for the file's end.
    let Some(last) = last.as_ref().and_then(mending::number).filter(|last| *last > 0.0) else { return Ok(()) };
    let first = fields.get("offset").and_then(mending::number).unwrap_or(1.0).max(1.0);
    let count = last - first + 1.0;
    if count < 1.0 || fields.get("limit").and_then(mending::number).is_some_and(|limit| limit != count) {
        return Err("The last line does not fit the first line and the limit. Give offset and limit alone".to_owned());
    }
    fields.insert("limit".to_owned(), count.into());
    Ok(())
}

impl Read {
    async fn run(self, context: Context) -> Outcome {
        let Some(bytes) = context.files().read(&self.path).await? else {
            return Err(hints::no_such_path(&context, &self.path).await);
        };
        if attachments::is_image(&bytes) {
            let path = self.path.shown();
            let image =
                context.store_image(&bytes).await.map_err(|reason| format!("{path} cannot be read: {reason}."))?;
            return Ok(ToolCompletion {
                image: Some(image),
                ..context.success(format!("{path} is an image."), "image")
            });
        }
        let seen = digest(&bytes);
        let extracted = context.files().text_of(&self.path, bytes).await.map_err(|reason| reason + ".")?;
        blocking(move || self.lines(&context, extracted, seen)).await
    }

    /// `seen` is the digest of the file's bytes.
    fn lines(&self, context: &Context, Extracted { text, note }: Extracted, seen: String) -> Outcome {
        let path = self.path.shown();
        let total = text.lines().count();
        if self.offset > total.max(1) {
            return Err(format!("{path} has only {}. Give a smaller offset.", counted(total, "line")));
        }
        let mut listing = Listing::new(context.max_bytes());
        for (number, line) in (1..).zip(text.lines()).skip(self.offset - 1).take(self.limit) {
            let excerpt = match self.from_byte {
                Some(from) if number == self.offset && line.len() > MAX_LINE_BYTES => {
                    Excerpt::starting_at(line, from, context.max_bytes())
                }
                _ => Excerpt::of(line, MAX_LINE_BYTES),
            };
            if !listing.add_line(&format!("{number}\t"), path, number, excerpt) {
                break;
            }
        }
        let last = self.offset - 1 + listing.lines();
        if total == 0 {
            listing.add_note("[The file is empty.]");
        } else if last < total && listing.lines() == self.limit && self.limit != DEFAULT_LINES {
            listing.add_note(&format!("[The file has {total} lines.]"));
        } else if last < total {
            listing.add_note(&format!("[Clipped after line {last} of {total}. Read on with offset {}.]", last + 1));
        }
        if let Some(note) = note {
            listing.add_note(&format!("[{note}]"));
        }
        listing.add_note(&guides::note_for_agent(context.workspace(), &context.policy, path, ..));
        let summary =
            if listing.lines() == total { counted(total, "line") } else { format!("lines {}–{last}", self.offset) };
        let mut completion = listing.finish(context, summary);
        completion.file = Some(path.to_owned());
        let lines = SeenLines { first: self.offset, next: (last < total).then_some(last + 1) };
        completion.seen = Some(SeenFile { path: path.to_owned(), digest: seen, lines: Some(lines) });
        Ok(completion)
    }
}
