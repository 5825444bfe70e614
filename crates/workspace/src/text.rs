//! A text file as the model sees it, and the way back to bytes that changes nothing else.

use crate::diff::{self, Line};
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{
    Encoding, ISO_8859_2, ISO_8859_4, ISO_8859_13, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1250, WINDOWS_1252, WINDOWS_1254,
    WINDOWS_1257, WINDOWS_1258,
};
use std::borrow::Cow;

/// How much of a file, from its first byte that is not ASCII, its encoding is guessed from.
const SAMPLE_BYTES: usize = 32_000;
/// With fewer signs than this to tell these apart, the most common of them is the best guess.
const ENOUGH_TO_TELL: usize = 8;
static LATIN: [&Encoding; 8] =
    [WINDOWS_1250, WINDOWS_1252, WINDOWS_1254, WINDOWS_1257, WINDOWS_1258, ISO_8859_2, ISO_8859_4, ISO_8859_13];

/// The one way from bytes to text, without a byte-order mark and with the file's own line ends. `None` for a binary
/// file. What cannot be decoded becomes U+FFFD.
pub fn decode(bytes: &[u8]) -> Option<(Cow<'_, str>, &'static Encoding)> {
    if starts_as_binary(bytes) {
        return None;
    }
    let (text, encoding, has_errors) = encoding_of(bytes).decode(bytes);
    let is_binary = text.contains('\0') || (has_errors && !encoding.is_ascii_compatible());
    (!is_binary).then_some((text, encoding))
}

/// Whether [`decode`] would refuse every file that starts so.
pub fn starts_as_binary(start: &[u8]) -> bool {
    Encoding::for_bom(start).is_none() && start.contains(&0)
}

fn encoding_of(bytes: &[u8]) -> &'static Encoding {
    if Encoding::utf8_valid_up_to(bytes) == bytes.len() {
        return UTF_8;
    }
    let sample = &bytes[..bytes.len().min(Encoding::ascii_valid_up_to(bytes) + SAMPLE_BYTES)];
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(sample, sample.len() == bytes.len());
    let guess = detector.guess(None, Utf8Detection::Deny);
    let wide_signs = || bytes.utf8_chunks().flat_map(|chunk| chunk.valid().chars()).filter(|sign| !sign.is_ascii());
    let stray_bytes = bytes.utf8_chunks().filter(|chunk| !chunk.invalid().is_empty()).count();
    // A stray byte does not make UTF-8 something else. But many pairs of bytes in GBK and its kin are UTF-8 by chance.
    let is_utf8 = if LATIN.contains(&guess) {
        wide_signs().next().is_some()
    } else if guess.is_single_byte() || guess.decode(bytes).2 {
        wide_signs().count() >= stray_bytes
    } else {
        let is_plausible = |sign: &char| sign.len_utf8() > 2 || *sign <= 'ÿ';
        wide_signs().filter(is_plausible).count() > stray_bytes
    };
    match guess {
        _ if is_utf8 => UTF_8,
        _ if LATIN.contains(&guess) && stray_bytes < ENOUGH_TO_TELL => WINDOWS_1252,
        _ => guess,
    }
}

/// Why a text cannot be saved as its file was.
#[derive(Debug, PartialEq)]
pub enum Unencodable {
    /// The encoding has no such sign.
    Sign(char),
    /// This line, counted from 1, has changed and holds bytes that could not be decoded.
    Line(usize),
}

pub struct TextFile<'a> {
    bytes: Cow<'a, [u8]>,
    /// With the file's own line ends.
    raw: String,
    encoding: &'static Encoding,
}

impl<'a> TextFile<'a> {
    /// `None` for a binary file.
    pub fn decode(bytes: impl Into<Cow<'a, [u8]>>) -> Option<Self> {
        let bytes = bytes.into();
        let (raw, encoding) = decode(&bytes)?;
        let raw = raw.into_owned();
        Some(Self { bytes, raw, encoding })
    }

    /// What a reader should know of how it was decoded.
    pub fn note(&self) -> Option<String> {
        if ![UTF_8, UTF_16LE, UTF_16BE].contains(&self.encoding) {
            return Some(format!("The file is not UTF-8, and is read as {}, which is a guess.", self.encoding.name()));
        }
        self.is_lossy().then(|| "Some of the file's bytes are not UTF-8, and are shown as �.".to_owned())
    }

    fn is_lossy(&self) -> bool {
        self.raw.contains(char::REPLACEMENT_CHARACTER) && self.encoding.decode(&self.bytes).2
    }

    /// With LF line ends.
    pub fn text(&self) -> String {
        self.raw.replace("\r\n", "\n")
    }

    /// The file with `text` in place of [`Self::text`]. Unchanged lines keep their own ends, and new
    /// ones take their neighbour's.
    pub fn encode(&self, text: &str) -> Result<Vec<u8>, Unencodable> {
        let raw = if self.raw.contains("\r\n") { self.with_own_line_ends(text) } else { text.to_owned() };
        let (mark, body) = self.bytes.split_at(Encoding::for_bom(&self.bytes).map_or(0, |(_, length)| length));
        let mut bytes = mark.to_vec();
        if self.encoding == UTF_16LE {
            bytes.extend(raw.encode_utf16().flat_map(u16::to_le_bytes));
        } else if self.encoding == UTF_16BE {
            bytes.extend(raw.encode_utf16().flat_map(u16::to_be_bytes));
        } else if body == self.raw.as_bytes() {
            bytes.extend_from_slice(raw.as_bytes());
        } else {
            bytes.extend(self.with_own_bytes(body, &raw)?);
        }
        Ok(bytes)
    }

    /// Decoding may not be reversible, so each line that stays keeps the bytes that it had.
    fn with_own_bytes(&self, body: &[u8], raw: &str) -> Result<Vec<u8>, Unencodable> {
        let own: Vec<&[u8]> = body.split_inclusive(|byte| *byte == b'\n').collect();
        let old: Vec<&str> = self.raw.split_inclusive('\n').collect();
        let new: Vec<&str> = raw.split_inclusive('\n').collect();
        let is_lossy = self.is_lossy();
        let mut bytes = Vec::with_capacity(body.len());
        for line in diff::lines(&old, &new) {
            let number = match line {
                Line::Added(number) => number,
                Line::Removed(_) => continue,
                Line::Kept(index) => {
                    bytes.extend_from_slice(own[index]);
                    continue;
                }
            };
            let line = new[number];
            if is_lossy && line.contains(char::REPLACEMENT_CHARACTER) {
                return Err(Unencodable::Line(number + 1));
            }
            // Shift_JIS takes ¥ without complaint, and gives a backslash back.
            let survives =
                |text: &str| self.encoding.decode_without_bom_handling(&self.encoding.encode(text).0).0 == text;
            if !survives(line) {
                let is_lacking = |sign: &char| !survives(&sign.to_string());
                return Err(Unencodable::Sign(line.chars().find(is_lacking).unwrap_or('?')));
            }
            bytes.extend_from_slice(&self.encoding.encode(line).0);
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
        for line in diff::lines(&old, &new) {
            if let Line::Kept(index) | Line::Removed(index) = line
                && own[index].ends_with('\n')
            {
                crlf = own[index].ends_with("\r\n");
            }
            match line {
                Line::Kept(index) => raw.push_str(own[index]),
                Line::Added(index) if crlf => raw.push_str(&new[index].replace("\r\n", "\n").replace('\n', "\r\n")),
                Line::Added(index) => raw.push_str(new[index]),
                Line::Removed(_) => {}
            }
        }
        raw
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn edited(bytes: &[u8], old: &str, new: &str) -> Result<Vec<u8>, Unencodable> {
        let file = TextFile::decode(bytes).unwrap();
        file.encode(&file.text().replacen(old, new, 1))
    }

    #[test]
    fn an_edit_leaves_every_other_byte() {
        assert_eq!(edited(b"a\r\nb\r\nc", "a\nb", "a\nx\nb").unwrap(), b"a\r\nx\r\nb\r\nc");
        assert_eq!(edited(b"a\nb\r\nc\nd\r\n", "b", "x\ny").unwrap(), b"a\nx\r\ny\r\nc\nd\r\n");
        assert_eq!(edited(b"\xef\xbb\xbfa\n", "a", "é").unwrap(), b"\xef\xbb\xbf\xc3\xa9\n");
        assert_eq!(edited(b"\xff\xfea\0\r\0\n\0", "a", "é").unwrap(), b"\xff\xfe\xe9\0\r\0\n\0");
        assert_eq!(edited(b"caf\xe9 \x80 a", " a", " ü").unwrap(), b"caf\xe9 \x80 \xfc");
        assert_eq!(edited(b"caf\xe9", "c", "日"), Err(Unencodable::Sign('日')));
    }

    #[test]
    fn a_stray_byte_in_utf_8_is_kept_and_never_saved_as_what_it_was_shown_as() {
        let file = ["café\n".as_bytes(), b"it\x92s\nx\n"].concat();
        assert_eq!(edited(&file, "x", "ë").unwrap(), ["café\n".as_bytes(), b"it\x92s\n", "ë\n".as_bytes()].concat());
        assert_eq!(edited(&file, "it", "that"), Err(Unencodable::Line(2)));
        assert_eq!(edited(&file, "\u{fffd}", "'").unwrap(), "café\nit's\nx\n".as_bytes());
    }

    #[test]
    fn the_usual_older_encodings_are_told_apart() {
        for (encoding, text) in [
            (encoding_rs::GBK, "// 计算订单的总金额，包含税费和运费\nint total;"),
            (encoding_rs::SHIFT_JIS, "// 注文の合計金額を計算する\nint total;"),
            (encoding_rs::EUC_KR, "// 주문의 총액을 계산합니다\nint total;"),
            (encoding_rs::WINDOWS_1251, "// Считает сумму заказа\nint total;"),
            (encoding_rs::WINDOWS_1252, "Kunde;Betrag\nMüller;12,50 €"),
        ] {
            let bytes = encoding.encode(text).0;
            assert_eq!(decode(&bytes), Some((text.into(), encoding)));
        }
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
                prop_assert_eq!(file.encode(&file.text()), Ok(bytes.clone()));
            }
        }

    }

    #[test]
    fn short_files_are_read_in_their_own_encoding() {
        use encoding_rs::{GBK, SHIFT_JIS};
        for (encoding, text) in
            [(GBK, "// 状态\nint x = 1;\n// 失败\n"), (WINDOWS_1252, "tea;£5\n"), (WINDOWS_1252, "naïve")]
        {
            assert_eq!(decode(&encoding.encode(text).0).unwrap().0, text);
        }
        assert_eq!(decode(b"caf\xc3\xa9 \x93a\x94").unwrap().0, "café �a�");
        let japanese = SHIFT_JIS.encode("// これは日本語のコメントです\n").0;
        let file = TextFile::decode(japanese).unwrap();
        assert_eq!(file.encode(&(file.text() + "¥100\n")), Err(Unencodable::Sign('¥')));
    }
}
