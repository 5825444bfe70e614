//! A PDF's pages as pieces of text with their places. pdf_layout makes Markdown of those.

use super::Extracted;
use super::pdf_layout;
use super::pdf_lines::{Piece, is_backwards};
use pdf_extract::{ColorSpace, Document, MediaBox, OutputDev, OutputError, Path, PathOp, Transform};
use std::panic::{AssertUnwindSafe, catch_unwind};
use unicode_normalization::UnicodeNormalization;

const ENCRYPTED: &str = "it is protected by a password. Save a copy without one";

pub fn extract(bytes: &[u8]) -> Result<Extracted, String> {
    let mut document = Document::load_mem(bytes).map_err(|error| match error {
        pdf_extract::Error::Decryption(_) => ENCRYPTED.to_owned(),
        other => format!("it is damaged, or no PDF ({other}). Export it again"),
    })?;
    if document.is_encrypted() {
        document.decrypt("").map_err(|_| ENCRYPTED)?;
    }
    super::pdf_repair::repair(&mut document);
    let pages = read_pages(&document);
    let numbers = |is_wanted: fn(&Option<Vec<Piece>>) -> bool| {
        let numbers =
            pages.iter().zip(1..).filter(|(page, _)| is_wanted(page)).map(|(_, number): (_, u32)| number.to_string());
        numbers.collect::<Vec<_>>()
    };
    let broken = numbers(Option::is_none);
    let blank = numbers(|page| page.as_ref().is_some_and(Vec::is_empty));
    if broken.len() == pages.len() {
        return Err("it is damaged: none of its pages can be read. Export it again".to_owned());
    }
    if broken.len() + blank.len() == pages.len() {
        return Err("it has no text, so it is probably a scan. Run OCR on it, or attach its pages as images".to_owned());
    }
    let body_size = pdf_layout::usual_size(pages.iter().flatten().flatten());
    let page = |(pieces, number): (Option<Vec<Piece>>, u32)| {
        let text = match pieces {
            None => "[This page cannot be read.]".to_owned(),
            Some(pieces) if pieces.is_empty() => "[This page has no text: it is blank, or a scan.]".to_owned(),
            Some(pieces) => pdf_layout::markdown(pieces, body_size),
        };
        format!("[Page {number}]\n\n{text}\n\n")
    };
    let notes = [(blank, "No text (blank, or a scan)"), (broken, "Unreadable content")]
        .into_iter()
        .filter(|(pages, _)| !pages.is_empty());
    let notes: Vec<String> = notes
        .map(|(pages, what)| format!("{what} on page{} {}.", if pages.len() > 1 { "s" } else { "" }, pages.join(", ")))
        .collect();
    Ok(Extracted {
        text: pages.into_iter().zip(1..).map(page).collect(),
        note: (!notes.is_empty()).then(|| notes.join(" ")),
    })
}

/// `None` for a page that the library fails on, which it mostly does by panicking.
fn read_pages(document: &Document) -> Vec<Option<Vec<Piece>>> {
    // All at once while that works, as fonts are then loaded once.
    let mut reader = Reader::default();
    let _ = catch_unwind(AssertUnwindSafe(|| pdf_extract::output_doc(document, &mut reader)));
    let alone = |number: u32| {
        let mut reader = Reader::default();
        catch_unwind(AssertUnwindSafe(|| pdf_extract::output_doc_page(document, &mut reader, number))).ok()?.ok()?;
        reader.pages.pop()
    };
    let rest = document.get_pages().into_keys().skip(reader.pages.len()).map(alone);
    reader.pages.into_iter().map(Some).chain(rest).collect()
}

#[derive(Default)]
struct Reader {
    pages: Vec<Vec<Piece>>,
    pieces: Vec<Piece>,
    /// The middles of small filled shapes: browsers draw bullets, and do not write them.
    dots: Vec<(f64, f64)>,
}

impl OutputDev for Reader {
    fn begin_page(&mut self, _: u32, _: &MediaBox, _: Option<(f64, f64, f64, f64)>) -> Result<(), OutputError> {
        Ok(())
    }

    fn end_page(&mut self) -> Result<(), OutputError> {
        for piece in &mut self.pieces {
            let is_bullet = |(x, y): &(f64, f64)| {
                (0.0..2.0 * piece.size).contains(&(piece.left - x)) && (0.0..0.7 * piece.size).contains(&(piece.y - y))
            };
            if self.dots.iter().take(1000).any(is_bullet) {
                piece.text.insert_str(0, "• ");
            }
        }
        self.dots.clear();
        self.pages.push(std::mem::take(&mut self.pieces));
        Ok(())
    }

    fn output_character(
        &mut self,
        place: &Transform,
        width: f64,
        _: f64,
        font_size: f64,
        text: &str,
    ) -> Result<(), OutputError> {
        let size = font_size * (place.m11 * place.m22 - place.m12 * place.m21).abs().sqrt();
        // Along the baseline, so that a page may lie on its side.
        let (sin, cos) = place.m12.atan2(place.m11).sin_cos();
        let x = place.m31 * cos + place.m32 * sin;
        let y = place.m31 * sin - place.m32 * cos;
        let is_ligature = |c| matches!(c, '\u{fb00}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}');
        let text: String = if text.contains(is_ligature) { text.nfkc().collect() } else { text.replace('\0', "") };
        // Its line will be turned round, but the letters of one glyph are in order already.
        let text = if text.contains(is_backwards) { text.chars().rev().collect() } else { text };
        match self.pieces.last_mut().filter(|last| last.goes_on_at(x, y, size)) {
            Some(last) if text.trim().is_empty() => {
                let needs_space = !text.is_empty() && !last.text.ends_with(' ');
                if needs_space {
                    last.text.push(' ');
                }
            }
            Some(last) => {
                if x - last.right > 0.15 * size && !last.text.ends_with(' ') {
                    last.text.push(' ');
                }
                last.text += &text;
                last.right = last.right.max(x + width * size);
            }
            None if text.trim().is_empty() => {}
            None => self.pieces.push(Piece { text, left: x, right: x + width * size, y, size }),
        }
        Ok(())
    }

    fn begin_word(&mut self) -> Result<(), OutputError> {
        Ok(())
    }

    fn end_word(&mut self) -> Result<(), OutputError> {
        Ok(())
    }

    fn end_line(&mut self) -> Result<(), OutputError> {
        Ok(())
    }

    fn stroke(
        &mut self,
        place: &Transform,
        space: &ColorSpace,
        colour: &[f64],
        path: &Path,
    ) -> Result<(), OutputError> {
        self.fill(place, space, colour, path)
    }

    fn fill(&mut self, place: &Transform, _: &ColorSpace, _: &[f64], path: &Path) -> Result<(), OutputError> {
        let end = |step: &PathOp| match *step {
            PathOp::CurveTo(.., x, y) => {
                Some((x * place.m11 + y * place.m21 + place.m31, -(x * place.m12 + y * place.m22 + place.m32)))
            }
            _ => None,
        };
        let points: Vec<(f64, f64)> = path.ops.iter().filter_map(end).collect();
        let count = points.len() as f64;
        let middle = points.iter().fold((0.0, 0.0), |(x, y), point| (x + point.0 / count, y + point.1 / count));
        if points.len() >= 4 && points.iter().all(|(x, y)| (x - middle.0).hypot(y - middle.1) < 3.5) {
            self.dots.push(middle);
        }
        Ok(())
    }
}
