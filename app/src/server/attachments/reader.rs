//! Extracting documents, and remembering the latest, since one is read page by page and then cited.

use documents::{Extracted, Job, Kind};
use parking_lot::Mutex;
use process::Helper;
use protocol::limits::DOCUMENT_BYTES;
use std::collections::VecDeque;
use support::{blocking, digest};

const MAX_REMEMBERED_BYTES: usize = 8_000_000;
const MAX_REMEMBERED: usize = 200;

pub struct DocumentReader {
    helper: Helper,
    /// By the digest of the file, the newest first.
    remembered: Mutex<VecDeque<(String, Extracted)>>,
}

impl DocumentReader {
    pub fn new(helper: Helper) -> Self {
        Self { helper, remembered: Mutex::default() }
    }

    /// An error completes the sentence "It cannot be read:".
    pub async fn markdown_of(&self, html: &str) -> Result<String, String> {
        String::from_utf8(Job::Html.run(&self.helper, html.as_bytes()).await?).map_err(|error| error.to_string())
    }

    /// An error completes the sentence "It cannot be read:".
    pub async fn extract(&self, kind: Kind, bytes: Vec<u8>) -> Result<Extracted, String> {
        if kind != Kind::Notebook && bytes.len() as u64 > DOCUMENT_BYTES {
            return Err("it is larger than 20 MB. Convert it to text with a command, such as pdftotext".to_owned());
        }
        let (key, bytes) = blocking(move || (digest(&bytes), bytes)).await;
        if let Some((_, known)) = self.remembered.lock().iter().find(|(own, _)| *own == key) {
            return Ok(known.clone());
        }
        let extracted = kind.extract(&self.helper, bytes).await?;
        let mut remembered = self.remembered.lock();
        remembered.push_front((key, extracted.clone()));
        let mut total = 0;
        let fits = |(_, own): &&(String, Extracted)| {
            total += own.text.len();
            total <= MAX_REMEMBERED_BYTES
        };
        let count = remembered.iter().take(MAX_REMEMBERED).take_while(fits).count();
        remembered.truncate(count.max(1));
        Ok(extracted)
    }
}
