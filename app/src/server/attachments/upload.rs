//! A file that arrives in pieces, each small enough for any proxy.

use crate::api::ApiError;
use crate::server::store::Conversation;
use crate::server::{App, Result};
use protocol::{Attachment, limits};
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;
use support::{blocking, digest};

const FOLDER: &str = "uploads";
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);
const MAX_UNFINISHED: usize = 100;

#[derive(serde::Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Piece {
    name: String,
    /// Of the whole file.
    size: u32,
    /// Where this piece goes. Pieces are sent in order.
    offset: u32,
}

/// Removes the uploads that nobody goes on with, and counts the others.
pub fn clear_uploads(data: &Path) -> usize {
    let is_abandoned = |entry: &std::fs::DirEntry| {
        entry
            .metadata()
            .and_then(|file| file.modified())
            .is_ok_and(|at| at.elapsed().is_ok_and(|age| age > ABANDONED_AFTER))
    };
    let entries = data.join(FOLDER).read_dir().into_iter().flatten().flatten();
    entries.filter(|entry| !is_abandoned(entry) || std::fs::remove_file(entry.path()).is_err()).count()
}

/// Gives the attachment once the file is whole.
pub async fn receive(
    app: &App,
    conversation: &Conversation,
    key: &str,
    piece: Piece,
    bytes: Vec<u8>,
) -> Result<Option<Attachment>> {
    let Piece { name, size, offset } = piece;
    let (size, offset) = (u64::from(size), u64::from(offset));
    if let Some(message) = limits::oversized_file(&name, size, limits::DOCUMENT_BYTES) {
        return Err(ApiError::too_large(message));
    }
    let (data, file_name) = (app.data.path().to_owned(), digest(format!("{} {key}", conversation.id)));
    let append = move || -> io::Result<Result<Option<Vec<u8>>>> {
        let (path, end) = (data.join(FOLDER).join(file_name), offset + bytes.len() as u64);
        if end > size || offset > path.metadata().map_or(0, |file| file.len()) {
            return Ok(Err(ApiError::new(
                409,
                "piece_out_of_order",
                "That piece does not follow the ones so far. Upload the file again.",
            )));
        }
        if offset == 0 && clear_uploads(&data) >= MAX_UNFINISHED {
            return Ok(Err(ApiError::new(
                429,
                "too_many_uploads",
                "Too many uploads are unfinished. Try again later.",
            )));
        }
        std::fs::create_dir_all(data.join(FOLDER))?;
        let mut file = std::fs::File::options().create(true).append(true).open(&path)?;
        file.set_len(offset)?;
        file.write_all(&bytes)?;
        (end == size)
            .then(|| std::fs::read(&path).and_then(|whole| std::fs::remove_file(&path).map(|()| whole)))
            .transpose()
            .map(Ok)
    };
    match blocking(append).await.map_err(ApiError::internal)?? {
        Some(whole) => super::add(app, conversation, &name, &whole).await.map(Some),
        None => Ok(None),
    }
}
