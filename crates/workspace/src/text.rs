//! A text file as the model sees it, and the way back to bytes that changes nothing else.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use similar::{ChangeTag, TextDiff};
use std::time::Duration;

const DIFF_TIME: Duration = Duration::from_secs(1);

pub struct TextFile {
    /// With the file's own line ends, and without its byte-order mark.
    raw: String,
    encoding: &'static Encoding,
    bom: Vec<u8>,
}

impl TextFile {
    /// `None` for a binary file. What is not Unicode is read as Windows-1252, in which every byte
    /// is a character and so comes back as it was.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let (marked, bom_length) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
        let (bom, body) = bytes.split_at(bom_length);
        let decode = |encoding: &'static Encoding| {
            let raw = encoding.decode_without_bom_handling_and_without_replacement(body)?;
            (!raw.contains('\0')).then(|| Self { raw: raw.into_owned(), encoding, bom: bom.to_vec() })
        };
        decode(marked).or_else(|| decode(WINDOWS_1252))
    }

    pub fn is_unicode(&self) -> bool {
        self.encoding != WINDOWS_1252
    }

    /// With LF line ends.
    pub fn text(&self) -> String {
        self.raw.replace("\r\n", "\n")
    }

    /// The file with `text` in place of [`Self::text`]. Unchanged lines keep their own ends, and new
    /// ones take their neighbour's. Fails with a character that the encoding lacks.
    pub fn encode(&self, text: &str) -> Result<Vec<u8>, char> {
        let raw = if self.raw.contains("\r\n") { self.with_own_line_ends(text) } else { text.to_owned() };
        let mut bytes = self.bom.clone();
        if self.encoding == UTF_16LE {
            bytes.extend(raw.encode_utf16().flat_map(u16::to_le_bytes));
        } else if self.encoding == UTF_16BE {
            bytes.extend(raw.encode_utf16().flat_map(u16::to_be_bytes));
        } else {
            let (encoded, _, lossy) = self.encoding.encode(&raw);
            if lossy {
                return Err(raw.chars().find(|c| self.encoding.encode(&c.to_string()).2).unwrap_or('?'));
            }
            bytes.extend_from_slice(&encoded);
        }
        Ok(bytes)
    }

    fn with_own_line_ends(&self, text: &str) -> String {
        let plain = self.text();
        let own: Vec<&str> = self.raw.split_inclusive('\n').collect();
        let old: Vec<&str> = plain.split_inclusive('\n').collect();
        let new: Vec<&str> = text.split_inclusive('\n').collect();
        let mut crlf = own[0].ends_with("\r\n");
        let mut raw = String::with_capacity(text.len() + new.len());
        for change in TextDiff::configure().timeout(DIFF_TIME).diff_slices(&old, &new).iter_all_changes() {
            let own_line = change.old_index().map_or("", |index| own[index]);
            if own_line.ends_with('\n') {
                crlf = own_line.ends_with("\r\n");
            }
            match change.tag() {
                ChangeTag::Equal => raw.push_str(own_line),
                ChangeTag::Insert if crlf => raw.push_str(&change.value().replace("\r\n", "\n").replace('\n', "\r\n")),
                ChangeTag::Insert => raw.push_str(change.value()),
                ChangeTag::Delete => {}
            }
        }
        raw
    }
}

/// The hunks of a unified diff.
pub fn diff(old: &str, new: &str) -> String {
    TextDiff::configure().timeout(DIFF_TIME).diff_lines(old, new).unified_diff().to_string()
}

/// The same for two passages of a file, each of which starts at the line given.
pub fn diff_at(old: &[&str], old_line: usize, new: &[&str], new_line: usize) -> String {
    let diff = TextDiff::configure().timeout(DIFF_TIME).diff_slices(old, new);
    let mut hunks = String::new();
    for group in diff.grouped_ops(3) {
        let Some((first, last)) = group.first().zip(group.last()) else { continue };
        let old_lines = first.old_range().start..last.old_range().end;
        let new_lines = first.new_range().start..last.new_range().end;
        let old_start = old_line + old_lines.start;
        let new_start = new_line + new_lines.start;
        hunks += &format!("@@ -{old_start},{} +{new_start},{} @@\n", old_lines.len(), new_lines.len());
        for change in group.iter().flat_map(|step| diff.iter_changes(step)) {
            hunks += &format!("{}{}\n", change.tag(), change.value());
        }
    }
    hunks
}

/// How many lines a [`diff`] adds and removes.
pub fn diff_counts(diff: &str) -> (usize, usize) {
    let count = |mark| diff.lines().filter(|line| line.starts_with(mark)).count();
    (count('+'), count('-'))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn edited(bytes: &[u8], old: &str, new: &str) -> Result<Vec<u8>, char> {
        let file = TextFile::decode(bytes).unwrap();
        file.encode(&file.text().replacen(old, new, 1))
    }

    #[test]
    fn an_edit_leaves_every_other_byte() {
        assert_eq!(edited(b"a\r\nb\r\nc", "a\nb", "a\nx\nb").unwrap(), b"a\r\nx\r\nb\r\nc");
        assert_eq!(edited(b"a\nb\r\nc\nd\r\n", "b", "x\ny").unwrap(), b"a\nx\r\ny\r\nc\nd\r\n");
        assert_eq!(edited(b"\xef\xbb\xbfa\n", "a", "é").unwrap(), b"\xef\xbb\xbf\xc3\xa9\n");
        assert_eq!(edited(b"\xff\xfea\0\r\0\n\0", "a", "é").unwrap(), b"\xff\xfe\xe9\0\r\0\n\0");
        assert_eq!(edited(b"caf\xe9 \x81 a", " a", " ü").unwrap(), b"caf\xe9 \x81 \xfc");
        assert_eq!(edited(b"caf\xe9", "c", "日"), Err('日'));
    }

    proptest! {
        #![proptest_config(seeded::config(2000))]

        #[test]
        fn any_text_file_comes_back_as_it_was(
            bom in prop::sample::select(vec![&b""[..], b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff"]),
            body in prop::collection::vec(prop::sample::select(b"a\r\n\0\xc3\xa9\xd8\x81".to_vec()), 0..12),
        ) {
            let bytes = [bom, &body].concat();
            if let Some(file) = TextFile::decode(&bytes) {
                prop_assert_eq!(file.encode(&file.text()), Ok(bytes));
            }
        }

    }
}
