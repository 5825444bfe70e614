//! A file that arrives in pieces, each small enough for any proxy.

use super::{AttachmentError, Attachments, Result, check_size};
use crate::server::store::Log;
use protocol::{Attachment, Piece, limits};
use std::io::Write;
use std::path::Path;
use std::time::Duration;
use support::{blocking, digest};

const ABANDONED_AFTER: Duration = Duration::from_secs(3600);
const MAX_UNFINISHED: usize = 100;

impl Attachments {
    /// Gives the attachment once the file is whole.
    pub async fn receive(&self, log: &Log, key: &str, piece: Piece, bytes: Vec<u8>) -> Result<Option<Attachment>> {
        check_size(&piece.name, piece.size.into(), limits::DOCUMENT_BYTES)?;
        let name = piece.name.clone();
        let folder = self.uploads.clone();
        let file_name = digest(format!("{} {key}", log.id()));
        match blocking(move || append(&folder, &file_name, &piece, &bytes)).await? {
            Some(whole) => Ok(Some(self.add(log, &name, &whole).await?)),
            None => Ok(None),
        }
    }
}

/// Gives the whole file with its last piece.
fn append(folder: &Path, file_name: &str, piece: &Piece, bytes: &[u8]) -> Result<Option<Vec<u8>>> {
    let path = folder.join(file_name);
    let size = u64::from(piece.size);
    let offset = u64::from(piece.offset);
    let end = offset + bytes.len() as u64;
    if end > size || offset > path.metadata().map_or(0, |file| file.len()) {
        return Err(AttachmentError::PieceOutOfOrder);
    }
    if offset == 0 && clear_abandoned(folder) >= MAX_UNFINISHED {
        return Err(AttachmentError::TooManyUploads);
    }
    std::fs::create_dir_all(folder)?;
    let mut file = std::fs::File::options().create(true).append(true).open(&path)?;
    file.set_len(offset)?;
    file.write_all(bytes)?;
    if end < size {
        return Ok(None);
    }
    let whole = std::fs::read(&path)?;
    std::fs::remove_file(&path)?;
    Ok(Some(whole))
}

/// Removes the uploads that nobody goes on with, and counts the others.
pub(super) fn clear_abandoned(folder: &Path) -> usize {
    let Ok(entries) = folder.read_dir() else { return 0 };
    let mut left = 0;
    for entry in entries.flatten() {
        let modified = entry.metadata().and_then(|file| file.modified());
        let is_abandoned = modified.is_ok_and(|at| at.elapsed().is_ok_and(|age| age > ABANDONED_AFTER));
        if !is_abandoned || std::fs::remove_file(entry.path()).is_err() {
            left += 1;
        }
    }
    left
}
