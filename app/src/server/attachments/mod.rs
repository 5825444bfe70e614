//! From an uploaded file to what the model gets of it.

pub mod folder;
mod inline;
mod reader;
mod upload;

pub use folder::LocalFolders;
pub use inline::{for_model, inline_lines};
pub use reader::DocumentReader;

use super::plugins::Plugins;
use super::store::{Log, StoreError};
use documents::{Extracted, Job, Kind};
use models::Models;
use process::Helper;
use protocol::{Attachment, AttachmentId, CLIENT_FILESYSTEM, ImageRef, limits};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use support::new_id;
use workspace::text::TextFile;

/// For all the attachments of a message, where the model's window is unknown.
const DEFAULT_INLINE_BYTES: usize = 400_000;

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
    pub documents: Arc<DocumentReader>,
    models: Arc<Models>,
    plugins: Arc<Plugins>,
}

impl Attachments {
    pub fn new(data: &Path, helper: Helper, models: Arc<Models>, plugins: Arc<Plugins>) -> Self {
        let uploads = data.join("uploads");
        upload::clear_abandoned(&uploads);
        Self { uploads, documents: Arc::new(DocumentReader::new(helper.clone())), helper, models, plugins }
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
        if bytes.is_empty() {
            return Err(unreadable("it is empty".to_owned()));
        }
        let Extracted { text, note } = match Kind::of(&name, bytes) {
            // It is not remembered, as the store keeps the text, and erases it with the conversation.
            Some(kind) => kind.extract(&self.helper, bytes.to_vec()).await.map_err(unreadable)?,
            None => {
                let extracted = plain_text(bytes).map_err(unreadable)?;
                check_size(&name, attachment.bytes, limits::TEXT_FILE_BYTES)?;
                extracted
            }
        };
        attachment.note = note;
        Ok(log.add_attachment(attachment, &text).await?)
    }

    /// How much of each of `count` attachments goes into a message: together about a third of the window.
    pub async fn inline_bytes(&self, log: &Log, count: usize) -> Result<usize> {
        let status = log.status().await?;
        let window = status.window(self.models.window(status.model_in_use(|id| self.models.has(id))));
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

fn plain_text(bytes: &[u8]) -> Result<Extracted, String> {
    let file = TextFile::decode(bytes)
        .ok_or("it is binary. Attach text, PDF, DOCX, XLSX, PPTX, a notebook, PNG, JPEG, WebP or GIF")?;
    let text = file.text();
    let text = if text.contains('\n') { text } else { text.replace('\r', "\n") };
    Ok(Extracted { text, note: file.note() })
}
