//! Read: a file's lines, numbered, or an image.

use super::{Arguments, Context, Outcome, hints, shorten, shorten_from};
use crate::server::attachments;
use models::ToolSpec;
use protocol::{SeenFile, ToolCompletion};
use support::{blocking, counted, digest};
use workspace::{WorkspacePath, text::TextFile};

const DEFAULT_LINES: usize = 1000;
const MAX_LINE_BYTES: usize = 2000;

#[derive(Clone)]
pub struct Read {
    pub path: WorkspacePath,
    offset: usize,
    limit: usize,
    from_byte: Option<usize>,
}

pub fn spec() -> ToolSpec {
    let parameters = [
        ("path", "string", "Relative to the repository's root"),
        ("offset", "integer", "First line, counted from 1"),
        ("limit", "integer", "How many lines"),
        ("from_byte", "integer", "Only to read on in a line that was cut"),
    ];
    super::spec("Read", "Read a text file, with line numbers, or look at an image.", 1, &parameters)
}

impl Read {
    pub(super) fn parse(arguments: &Arguments<'_>) -> Result<Self, String> {
        let offset = arguments.optional("offset")?.unwrap_or(1).max(1);
        let limit = arguments.optional("limit")?.filter(|&limit| limit > 0).unwrap_or(DEFAULT_LINES);
        Ok(Self { path: arguments.path()?, offset, limit, from_byte: arguments.optional("from_byte")? })
    }

    pub async fn run(self, context: Context) -> Outcome {
        let Some(bytes) = context.files().read(&self.path).await? else {
            return Err(hints::no_such_path(&context, &self.path).await);
        };
        if attachments::is_image(&bytes) {
            let (shown, image) =
                (self.path.shown(), attachments::store_image(&context.app, &context.conversation, &bytes).await);
            let image = Some(image.map_err(|reason| format!("{shown} cannot be read: {reason}."))?);
            return Ok(ToolCompletion { image, ..context.success(format!("{shown} is an image."), "image") });
        }
        blocking(move || self.lines(&context, &bytes)).await
    }

    fn lines(&self, context: &Context, bytes: &[u8]) -> Outcome {
        let shown = self.path.shown();
        let file = TextFile::decode(bytes)
            .ok_or_else(|| format!("{shown} is a binary file of {} bytes, not text.", bytes.len()))?;
        let text = file.text();
        let total = text.lines().count();
        if self.offset > total.max(1) {
            return Err(format!("{shown} has only {}. Give a smaller offset.", counted(total, "line")));
        }
        let (mut result, mut last) = (String::new(), self.offset - 1);
        for line in text.lines().skip(last).take(self.limit) {
            let from = self.from_byte.filter(|_| result.is_empty() && line.len() > MAX_LINE_BYTES);
            let shown = from.map_or_else(
                || shorten(line, MAX_LINE_BYTES),
                |from| shorten_from(line, from, context.max_bytes).into(),
            );
            let numbered = format!("{}\t{shown}\n", last + 1);
            if result.len() + numbered.len() > context.max_bytes && !result.is_empty() {
                break;
            }
            result += &numbered;
            last += 1;
        }
        if total == 0 {
            result += "[The file is empty.]";
        } else if last < total {
            result += &format!("[Clipped after line {last} of {total}. Read on with offset {}.]", last + 1);
        }
        if !file.is_unicode() {
            result += "[The file is not UTF-8, and is shown as Windows-1252.]";
        }
        let summary = if (self.offset, last) == (1, total) {
            counted(total, "line")
        } else {
            format!("lines {}–{last}", self.offset)
        };
        let mut completion = context.success(result, summary);
        completion.file = Some(shown.to_owned());
        completion.seen = Some(SeenFile { path: shown.to_owned(), digest: digest(bytes) });
        Ok(completion)
    }
}
