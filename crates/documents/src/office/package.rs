//! The archive that a DOCX, XLSX or PPTX is, for what anydoc does not hand over.

use roxmltree::Node;
use std::collections::HashMap;
use std::io::{Cursor, Read, Write};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

/// anydoc refuses a file with a larger part.
const MAX_PART_BYTES: u64 = 128 << 20;

pub struct Package<'a>(ZipArchive<Cursor<&'a [u8]>>);

impl<'a> Package<'a> {
    pub fn open(bytes: &'a [u8]) -> Option<Self> {
        ZipArchive::new(Cursor::new(bytes)).ok().map(Self)
    }

    /// The XML parts whose names start so, `header2` before `header10`.
    pub fn names(&self, start: &str) -> Vec<String> {
        let is_wanted = |name: &&str| name.starts_with(start) && name.ends_with(".xml");
        let mut names: Vec<String> = self.0.file_names().filter(is_wanted).map(str::to_owned).collect();
        names.sort_by(|own, other| (own.len(), own).cmp(&(other.len(), other)));
        names
    }

    /// Empty if there is no such part.
    pub fn text(&mut self, name: &str) -> String {
        let mut bytes = Vec::new();
        if let Ok(part) = self.0.by_name(name) {
            // Damage is for anydoc to report.
            let _ = part.take(MAX_PART_BYTES).read_to_end(&mut bytes);
        }
        encoding_rs::UTF_8.decode(&bytes).0.into_owned()
    }

    /// A copy that has these parts in place of its own, or besides them.
    pub fn with_parts(&mut self, parts: &HashMap<String, String>) -> zip::result::ZipResult<Vec<u8>> {
        let mut copy = ZipWriter::new(Cursor::new(Vec::new()));
        for index in 0..self.0.len() {
            let part = self.0.by_index_raw(index)?;
            if !parts.contains_key(part.name()) {
                copy.raw_copy_file(part)?;
            }
        }
        for (name, text) in parts {
            copy.start_file(name, SimpleFileOptions::default().compression_method(CompressionMethod::Stored))?;
            copy.write_all(text.as_bytes())?;
        }
        Ok(copy.finish()?.into_inner())
    }
}

/// Names are matched without their namespace, of which the format has two.
pub fn elements<'a, 'input>(within: Node<'a, 'input>, name: &str) -> impl Iterator<Item = Node<'a, 'input>> {
    within.descendants().filter(move |node| node.tag_name().name() == name)
}

pub fn attribute<'a>(element: Node<'a, '_>, name: &str) -> Option<&'a str> {
    element.attributes().find(|attribute| attribute.name() == name).map(|attribute| attribute.value())
}
