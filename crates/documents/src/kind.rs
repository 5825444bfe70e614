//! Which files are documents, whose text has to be extracted.

use super::{Extracted, Job, notebook};
use process::Helper;
use protocol::limits::DOCUMENT_ENDINGS;

const ZIP: &[u8] = b"PK\x03\x04";
const COMPOUND_FILE: &[u8] = b"\xd0\xcf\x11\xe0";
/// Names in an archive that only an office document has.
const OFFICE_PARTS: [&str; 4] =
    ["word/document.xml", "xl/workbook.", "ppt/presentation.xml", "application/vnd.oasis.opendocument"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Pdf,
    Office,
    Notebook,
}

impl Kind {
    /// By its bytes, or else by what its name claims.
    pub fn of(name: &str, bytes: &[u8]) -> Option<Self> {
        let has = |part: &str| memchr::memmem::find(bytes, part.as_bytes()).is_some();
        if bytes.starts_with(b"%PDF-") {
            return Some(Self::Pdf);
        }
        if bytes.starts_with(COMPOUND_FILE) || (bytes.starts_with(ZIP) && OFFICE_PARTS.into_iter().any(has)) {
            return Some(Self::Office);
        }
        // Plenty of plain text is called .doc.
        Self::by_name(name).filter(|_| !name.to_lowercase().ends_with(".doc"))
    }

    pub fn by_name(name: &str) -> Option<Self> {
        let (_, ending) = name.rsplit_once('.')?;
        match *DOCUMENT_ENDINGS.iter().find(|known| known.eq_ignore_ascii_case(ending))? {
            "pdf" => Some(Self::Pdf),
            "ipynb" => Some(Self::Notebook),
            _ => Some(Self::Office),
        }
    }

    /// An error completes the sentence "It cannot be read:".
    pub async fn extract(self, helper: &Helper, bytes: Vec<u8>) -> Result<Extracted, String> {
        let job = match self {
            // It is plain JSON, which needs no process of its own.
            Self::Notebook => return support::blocking(move || notebook::extract(&bytes)).await,
            Self::Pdf => Job::Pdf,
            Self::Office => Job::Office,
        };
        serde_json::from_slice(&job.run(helper, &bytes).await?).map_err(|error| error.to_string())
    }
}
