//! From an uploaded file to what the model gets of it.

pub mod folder;
mod inline;
mod upload;

pub use folder::LocalFolders;
pub use inline::{for_model, inline_lines};

use super::plugins::Plugins;
use super::store::{Log, StoreError};
use documents::{Extracted, Job};
use models::Models;
use process::Helper;
use protocol::{Attachment, AttachmentId, CLIENT_FILESYSTEM, ImageRef, limits};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use support::new_id;
use workspace::text::TextFile;

/// For all the attachments of a message, where the model's window is unknown.
const DEFAULT_INLINE_BYTES: usize = 400_000;
const COMPOUND_FILE: &[u8] = b"\xd0\xcf\x11\xe0";

#[derive(Debug, thiserror::Error)]
pub enum AttachmentError {
    #[error("The Client Filesystem plugin is switched off. The owner can switch it on in Extensions.")]
    Disabled,
    #[error("{name} cannot be read: {reason}.")]
    Unreadable { name: String, reason: String },
    #[error("{0}")]
    TooLarge(String),
    #[error("A message has at most {} attachments. Send the rest with another.", limits::ATTACHMENTS)]
    TooMany,
    #[error("That piece does not follow the ones so far. Upload the file again.")]
    PieceOutOfOrder,
    #[error("Too many uploads are unfinished. Try again later.")]
    TooManyUploads,
    #[error("Nothing waits for that answer any more. Ask for the next job.")]
    JobNotFound,
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Store(#[from] StoreError),
}

type Result<T, E = AttachmentError> = std::result::Result<T, E>;

pub struct Attachments {
    /// Where files wait until their last piece has come.
    uploads: PathBuf,
    helper: Helper,
    models: Arc<Models>,
    plugins: Arc<Plugins>,
}

impl Attachments {
    pub fn new(data: &Path, helper: Helper, models: Arc<Models>, plugins: Arc<Plugins>) -> Self {
        let uploads = data.join("uploads");
        upload::clear_abandoned(&uploads);
        Self { uploads, helper, models, plugins }
    }

    pub fn check_enabled(&self) -> Result<()> {
        if self.plugins.is_enabled(CLIENT_FILESYSTEM) { Ok(()) } else { Err(AttachmentError::Disabled) }
    }

    /// An image as models take it. The error says why it is no use to one.
    pub async fn prepare_image(&self, bytes: &[u8]) -> Result<Vec<u8>, String> {
        Job::Image.run(&self.helper, bytes).await
    }

    /// The error says why it is no use to a model.
    pub async fn store_image(&self, log: &Log, bytes: &[u8]) -> Result<ImageRef, String> {
        let bytes = self.prepare_image(bytes).await?;
        let digest = log.put_blob(&bytes).await.map_err(|error| error.to_string())?;
        let media_type = infer::get(&bytes).map_or("image/png", |kind| kind.mime_type());
        Ok(ImageRef { media_type: media_type.to_owned(), digest })
    }

    /// What a file is, is told by its bytes; its name only has to agree.
    pub async fn add(&self, log: &Log, name: &str, bytes: &[u8]) -> Result<Attachment> {
        let name = tidy_name(name);
        let unreadable = |reason: String| AttachmentError::Unreadable { name: name.clone(), reason };
        let mut attachment = Attachment {
            id: new_id(),
            name: name.clone(),
            bytes: bytes.len() as u64,
            image: None,
            note: None,
            inline_bytes: 0,
        };
        if is_image(bytes) {
            attachment.image = Some(self.store_image(log, bytes).await.map_err(unreadable)?);
            return Ok(log.add_attachment(attachment, "").await?);
        }
        let text = match document_job(&name, bytes).map_err(unreadable)? {
            Some(job) => {
                let json = job.run(&self.helper, bytes).await.map_err(unreadable)?;
                let extracted: Extracted = serde_json::from_slice(&json).map_err(std::io::Error::from)?;
                attachment.note = extracted.note;
                extracted.text
            }
            None => {
                let text = plain_text(bytes).map_err(unreadable)?;
                check_size(&name, attachment.bytes, limits::TEXT_FILE_BYTES)?;
                text
            }
        };
        Ok(log.add_attachment(attachment, &text).await?)
    }

    /// How much of each of `count` attachments goes into a message: together about a third of the window.
    pub async fn inline_bytes(&self, log: &Log, count: usize) -> Result<usize> {
        let status = log.status().await?;
        let window = status.window(self.models.window(status.model.as_deref()));
        let room = window.map_or(DEFAULT_INLINE_BYTES, |tokens| (tokens as usize).min(DEFAULT_INLINE_BYTES));
        Ok(room / count.max(1))
    }

    /// The attachments with these ids, as they go with a message.
    pub async fn for_message(&self, log: &Log, ids: &[AttachmentId]) -> Result<Vec<Attachment>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        if ids.len() > limits::ATTACHMENTS {
            return Err(AttachmentError::TooMany);
        }
        let inline_bytes = self.inline_bytes(log, ids.len()).await?;
        let mut attachments = Vec::new();
        for id in ids {
            let (attachment, _) = log.attachment(id).await?;
            attachments.push(Attachment { inline_bytes, ..attachment });
        }
        Ok(attachments)
    }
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

pub fn check_size(name: &str, bytes: u64, limit: u64) -> Result<()> {
    match limits::oversized_file(name, bytes, limit) {
        Some(message) => Err(AttachmentError::TooLarge(message)),
        None => Ok(()),
    }
}

/// What reads the file, or `None` if it is no document.
fn document_job(name: &str, bytes: &[u8]) -> Result<Option<Job>, String> {
    let is_named = |ending: &str| name.to_lowercase().ends_with(ending);
    if bytes.is_empty() {
        return Err("it is empty".to_owned());
    }
    if bytes.starts_with(b"%PDF-") || is_named(".pdf") {
        return Ok(Some(Job::Pdf));
    }
    if bytes.starts_with(COMPOUND_FILE) {
        let reason = "it is protected by a password, or in an old Office format. Save it as DOCX or PDF, without a \
            password";
        return Err(reason.to_owned());
    }
    let holds_a_document =
        bytes.starts_with(b"PK\x03\x04") && memchr::memmem::find(bytes, b"word/document.xml").is_some();
    Ok((is_named(".docx") || holds_a_document).then_some(Job::Docx))
}

fn plain_text(bytes: &[u8]) -> Result<String, String> {
    let file = TextFile::decode(bytes).ok_or("it is binary. Attach text, PDF, DOCX, PNG, JPEG, WebP or GIF")?;
    if !file.is_unicode() {
        return Err("it is binary, or text that is neither UTF-8 nor UTF-16. Save it as UTF-8".to_owned());
    }
    let text = file.text();
    Ok(if text.contains('\n') { text } else { text.replace('\r', "\n") })
}
