//! Sending one file to the server, in pieces.

use crate::api::conversation::Conversation;
use crate::browser;
use crate::error::ApiError;
use crate::ui::rest::Uploaded;
use crate::ui::state::Upload;
use leptos::prelude::*;
use protocol::{Piece, UploadResponse, limits};
use web_sys::Blob;

/// Under nginx's default limit of 1 MB.
const PIECE_BYTES: u64 = 900_000;

/// It stops once the file is no longer among `uploads`.
pub async fn upload(
    conversation: Conversation,
    uploads: RwSignal<Vec<Upload>>,
    upload: Upload,
    blob: Blob,
) -> Uploaded {
    let Upload { key, name, bytes, .. } = &upload;
    let unreadable =
        || ApiError::invalid(format!("{name} cannot be read. If it is a folder, use Attach Local Folder."));
    let piece = |from: u64, length: u64| {
        blob.slice_with_f64_and_f64(from as f64, (from + length) as f64).map_err(|_| unreadable())
    };
    let start = browser::bytes_of(&piece(0, 4)?).await.ok_or_else(unreadable)?;
    if let Some(message) = limits::oversized_file(name, *bytes, size_limit(name, &start)) {
        return Err(ApiError::too_large(message));
    }
    let mut offset = 0;
    while uploads.read_untracked().iter().any(|own| own.key == *key) {
        uploads.update(|uploads| {
            if let Some(own) = uploads.iter_mut().find(|own| own.key == *key) {
                own.sent = (offset + PIECE_BYTES).min(*bytes);
            }
        });
        let position = Piece { name: name.clone(), size: *bytes as u32, offset: offset as u32 };
        let UploadResponse { attachment } = conversation.upload(key, &position, piece(offset, PIECE_BYTES)?).await?;
        if attachment.is_some() {
            return Ok(attachment);
        }
        offset += PIECE_BYTES;
    }
    Ok(None)
}

/// Documents and images may be larger than text. `start` is the file's first bytes.
fn size_limit(name: &str, start: &[u8]) -> u64 {
    const MARKS: [&[u8]; 7] = [b"%PDF", b"PK", b"\x89PNG", b"\xff\xd8", b"GIF8", b"RIFF", b"\xd0\xcf"];
    let name = name.to_ascii_lowercase();
    let has_mark = MARKS.iter().any(|mark| start.starts_with(mark));
    let ending = name.rsplit('.').next().unwrap_or_default();
    if has_mark || limits::DOCUMENT_ENDINGS.contains(&ending) {
        limits::DOCUMENT_BYTES
    } else {
        limits::TEXT_FILE_BYTES
    }
}
