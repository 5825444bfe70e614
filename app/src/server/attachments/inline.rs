//! The part of an attachment that goes into its message.

use protocol::{ATTACHMENTS_ROOT, Attachment};

/// The lines that go into the message, each with its number.
pub fn inline_lines<'a>(attachment: &Attachment, text: &'a str) -> impl Iterator<Item = (usize, &'a str)> + use<'a> {
    let kept = &text[..text.floor_char_boundary(attachment.inline_bytes)];
    let whole_lines = kept.rfind('\n').filter(|_| kept.len() < text.len()).map_or(kept, |end| &kept[..end]);
    (1..).zip(whole_lines.lines())
}

pub fn for_model(attachment: &Attachment, text: &str) -> String {
    let path = format!("{ATTACHMENTS_ROOT}/{}", attachment.name);
    if attachment.image.is_some() {
        return format!("[Attached image: {}]", attachment.name);
    }
    let lines: String = inline_lines(attachment, text).map(|(number, line)| format!("{number}\t{line}\n")).collect();
    let mut notes: Vec<String> = attachment.note.iter().cloned().collect();
    if attachment.inline_bytes < text.len() {
        let shown = lines.lines().count();
        let total = text.lines().count();
        notes.push(format!(
            "Only the start is here: {shown} of {total} lines. Use Read and Grep on {path} for the rest."
        ));
    }
    let notes: String = notes.iter().map(|note| format!("[{note}]\n")).collect();
    format!("[Attached file: {path}]\n{lines}{notes}[End of {path}]")
}
