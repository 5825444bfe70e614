//! Word, Excel and PowerPoint files, and their relatives, as Markdown. anydoc reads them.

mod markdown;
mod omissions;
mod package;
mod preparation;
mod runs;

use super::Extracted;
use anydoc::{ConvertError, Format};
use package::Package;

pub fn extract(bytes: &[u8]) -> Result<Extracted, String> {
    let format = match Format::from_bytes(bytes) {
        Some(format) if format != Format::Pdf => format,
        // It fails with the most telling cause, such as a password.
        _ => Format::Docx,
    };
    let mut package = Package::open(bytes);
    let prepared = package.as_mut().and_then(|package| preparation::prepared(package, format));
    let document =
        anydoc::to_document(prepared.as_deref().unwrap_or(bytes), format).map_err(|error| reason(&error, bytes))?;
    let mut writer = markdown::Writer::new(format);
    let mut blocks = writer.document(&document);
    let mut notes = Vec::new();
    if writer.pictures > 0 {
        notes.push("Its pictures are left out.".to_owned());
    }
    omissions::add(package.as_mut(), format, &mut blocks, &mut notes);
    if blocks.is_empty() || !writer.has_text {
        return Err("it has no text. If it holds pictures of text, attach those as images".to_owned());
    }
    Ok(Extracted::new(blocks.join("\n\n") + "\n", &notes))
}

fn reason(error: &ConvertError, bytes: &[u8]) -> String {
    match error {
        ConvertError::Encrypted => "it is protected by a password. Save a copy without one".to_owned(),
        ConvertError::ResourceLimit { .. } => {
            format!("it is damaged, or inflates to more than is taken ({error}). Try a part of it")
        }
        _ if bytes.starts_with(b"\xd0\xcf") => {
            "it is protected by a password, damaged, or no Office document. Save it again, without a password"
                .to_owned()
        }
        _ => format!("it is damaged, or no DOCX, XLSX or PPTX ({error}). Save it again"),
    }
}
