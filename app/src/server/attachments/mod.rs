//! From an uploaded file to what the model gets of it.

pub mod folder;
mod upload;

pub use upload::{Piece, clear_uploads, receive};

use super::store::Conversation;
use super::{App, Result};
use crate::api::ApiError;
use documents::{Extracted, Job};
use protocol::{ATTACHMENTS_ROOT, Attachment, CLIENT_FILESYSTEM, ImageRef, limits};
use support::new_id;
use workspace::text::TextFile;

/// For all the attachments of a message, where the model's window is unknown.
const DEFAULT_INLINE_BYTES: usize = 400_000;
const COMPOUND_FILE: &[u8] = b"\xd0\xcf\x11\xe0";

pub fn check_enabled(app: &App) -> Result<()> {
    let off = || {
        ApiError::new(
            403,
            "plugin_disabled",
            "The Client Filesystem plugin is switched off. The owner can switch it on in Extensions.",
        )
    };
    app.plugins.is_enabled(CLIENT_FILESYSTEM).then_some(()).ok_or_else(off)
}

/// A name that is one plain part of a path.
pub fn tidy_name(name: &str) -> String {
    let name = name.rsplit(['/', '\\']).next().unwrap_or_default().trim();
    let name: String = name.chars().filter(|c| !c.is_control()).take(200).collect();
    if name.trim_matches('.').is_empty() { "file".to_owned() } else { name }
}

pub fn is_image(bytes: &[u8]) -> bool {
    let is_known =
        |kind: infer::Type| matches!(kind.mime_type(), "image/png" | "image/jpeg" | "image/gif" | "image/webp");
    infer::get(bytes).is_some_and(is_known) && bytes.iter().take(200).any(|&byte| byte == 0)
}

/// The error says why it is no use to a model.
pub async fn store_image(app: &App, conversation: &Conversation, bytes: &[u8]) -> Result<ImageRef, String> {
    let bytes = Job::Image.run(&app.helper, bytes).await?;
    let digest = app.store.put_blob(conversation.key, &bytes).await.map_err(|error| error.message)?;
    Ok(ImageRef { media_type: infer::get(&bytes).map_or("image/png", |kind| kind.mime_type()).to_owned(), digest })
}

/// What a file is, is told by its bytes; its name only has to agree.
pub async fn add(app: &App, conversation: &Conversation, name: &str, bytes: &[u8]) -> Result<Attachment> {
    let name = tidy_name(name);
    let refusal = |reason: String| ApiError::new(422, "unreadable_file", format!("{name} cannot be read: {reason}."));
    let mut attachment = Attachment {
        id: new_id(),
        name: name.clone(),
        bytes: bytes.len() as u64,
        image: None,
        note: None,
        inline_bytes: 0,
    };
    let is_named = |ending: &str| name.to_lowercase().ends_with(ending);
    let job = match bytes {
        [] => return Err(refusal("it is empty".to_owned())),
        _ if is_image(bytes) => {
            attachment.image = Some(store_image(app, conversation, bytes).await.map_err(refusal)?);
            return app.store.add_attachment(conversation.key, attachment, "").await;
        }
        _ if bytes.starts_with(b"%PDF-") || is_named(".pdf") => Some(Job::Pdf),
        _ if bytes.starts_with(COMPOUND_FILE) => {
            return Err(refusal(
                "it is protected by a password, or in an old Office format. Save it as DOCX or PDF, without a password"
                    .to_owned(),
            ));
        }
        _ if is_named(".docx")
            || (bytes.starts_with(b"PK\x03\x04") && memchr::memmem::find(bytes, b"word/document.xml").is_some()) =>
        {
            Some(Job::Docx)
        }
        _ => None,
    };
    let text = if let Some(job) = job {
        let extracted: Extracted =
            serde_json::from_slice(&job.run(&app.helper, bytes).await.map_err(refusal)?).map_err(ApiError::internal)?;
        attachment.note = extracted.note;
        extracted.text
    } else {
        let file = TextFile::decode(bytes)
            .ok_or_else(|| refusal("it is binary. Attach text, PDF, DOCX, PNG, JPEG, WebP or GIF".to_owned()))?;
        if !file.is_unicode() {
            return Err(refusal("it is binary, or text that is neither UTF-8 nor UTF-16. Save it as UTF-8".to_owned()));
        }
        limits::oversized_file(&name, bytes.len() as u64, limits::TEXT_FILE_BYTES)
            .map_or(Ok(()), |message| Err(ApiError::too_large(message)))?;
        let text = file.text();
        if text.contains('\n') { text } else { text.replace('\r', "\n") }
    };
    app.store.add_attachment(conversation.key, attachment, &text).await
}

/// How much of each of `count` attachments goes into a message: together about a third of the window.
pub fn inline_bytes(window: Option<u64>, count: usize) -> usize {
    window.map_or(DEFAULT_INLINE_BYTES, |tokens| (tokens as usize).min(DEFAULT_INLINE_BYTES)) / count.max(1)
}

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
        let (shown, total) = (lines.lines().count(), text.lines().count());
        notes.push(format!(
            "Only the start is here: {shown} of {total} lines. Use Read and Grep on {path} for the rest."
        ));
    }
    let notes: String = notes.iter().map(|note| format!("[{note}]\n")).collect();
    format!("[Attached file: {path}]\n{lines}{notes}[End of {path}]")
}

/// The attachments with these ids, as they go with a message.
pub async fn for_message(app: &App, conversation: &Conversation, ids: &[String]) -> Result<Vec<Attachment>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    if ids.len() > limits::ATTACHMENTS {
        return Err(ApiError::too_large(format!(
            "A message has at most {} attachments. Send the rest with another.",
            limits::ATTACHMENTS
        )));
    }
    let (inline_bytes, mut attachments) = (inline_bytes(window(app, conversation).await?, ids.len()), Vec::new());
    for id in ids {
        attachments.push(Attachment { inline_bytes, ..app.store.attachment(conversation.key, id).await?.0 });
    }
    Ok(attachments)
}

pub async fn window(app: &App, conversation: &Conversation) -> Result<Option<u64>> {
    Ok(app.window(&app.store.status(conversation.key).await?.0))
}
