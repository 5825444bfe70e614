//! A PDF as Markdown. hayro reads the file and its fonts, and says where each letter stands. A PDF has no structure
//! to read, so columns, tables and paragraphs are told here from those places.
//!
//! letters → words (`words`) → pieces of lines (`pieces`) → columns (`columns`) → lines → `blocks` and `tables`

mod annotations;
mod blocks;
mod columns;
mod direction;
mod fractions;
mod pieces;
mod rules;
mod tables;
mod words;

use super::Extracted;
use hayro_interpret::InterpreterCache;
use hayro_interpret::hayro_syntax::{LoadPdfError, Pdf};
use pieces::Sheet;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use words::Findings;

/// A thread loads the fonts anew, which is worth it for this many pages.
const PAGES_FOR_A_THREAD: usize = 4;
const MAX_THREADS: usize = 4;

struct Page {
    /// One for each direction that text runs in, the main one first.
    sheets: Vec<Sheet>,
    comments: Vec<String>,
    findings: Findings,
}

pub fn extract(bytes: &[u8]) -> Result<Extracted, String> {
    let pdf = Pdf::new(bytes.to_vec()).map_err(|error| match error {
        LoadPdfError::Decryption(_) => "it is protected by a password. Save a copy without one",
        LoadPdfError::Invalid => "it is damaged, or no PDF. Export it again",
    })?;
    // The library would make what it can of the part that is there.
    if memchr::memmem::rfind(bytes, b"%%EOF").is_none_or(|end| bytes[end..].windows(6).any(|word| word == b"endobj")) {
        return Err("it is damaged: its end is missing. Download or export it again".to_owned());
    }
    let pages: Vec<Option<Page>> = in_parallel(pdf.pages().len(), |numbers| read_pages(&pdf, numbers));
    if pages.iter().all(Option::is_none) {
        return Err("it is damaged: none of its pages can be read. Export it again".to_owned());
    }
    if pages.iter().flatten().all(|page| page.sheets.is_empty()) {
        return Err("it has no text, so it is probably a scan. Run OCR on it, or attach its pages as images".to_owned());
    }
    let body_size = pieces::usual_size(pages.iter().flatten().flat_map(|page| &page.sheets));
    let write = |at: usize| format!("[Page {}]\n\n{}\n\n", at + 1, markdown(pages[at].as_ref(), body_size));
    let text = in_parallel(pages.len(), |numbers| numbers.map(write).collect()).concat();
    Ok(Extracted::new(text, &notes(&pages)))
}

fn in_parallel<T: Send>(pages: usize, work: impl Fn(Range<usize>) -> Vec<T> + Sync) -> Vec<T> {
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    let share = pages.div_ceil(threads).max(PAGES_FOR_A_THREAD);
    let work = &work;
    std::thread::scope(|scope| {
        let start = |first: usize| scope.spawn(move || work(first..pages.min(first + share)));
        let others: Vec<_> = (share..pages).step_by(share).map(start).collect();
        let mut done = work(0..share.min(pages));
        for thread in others {
            done.extend(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        done
    })
}

/// `None` for a page that the library fails on.
fn read_pages(pdf: &Pdf, numbers: Range<usize>) -> Vec<Option<Page>> {
    let cache = InterpreterCache::new();
    let read = |page| {
        let mut drawing = words::read(page, &cache)?;
        let comments = annotations::add(page, &mut drawing);
        Some(Page { findings: drawing.findings, sheets: pieces::sheets(drawing), comments })
    };
    pdf.pages()[numbers].iter().map(|page| catch_unwind(AssertUnwindSafe(|| read(page))).ok().flatten()).collect()
}

fn markdown(page: Option<&Page>, body_size: f64) -> String {
    let Some(page) = page else { return "[This page cannot be read.]".to_owned() };
    let mut parts = Vec::new();
    if page.sheets.is_empty() {
        parts.push("[This page has no text: it is blank, or a scan.]".to_owned());
    }
    for sheet in &page.sheets {
        for column in columns::split(sheet.pieces.iter().collect(), &sheet.rules) {
            parts.extend(blocks::markdown(&pieces::lines(&column, &sheet.rules), &sheet.rules, body_size));
        }
    }
    parts.extend_from_slice(&page.comments);
    parts.join("\n\n")
}

fn notes(pages: &[Option<Page>]) -> Vec<String> {
    let mut notes = Vec::new();
    let mut note = |what: &str, is_so: fn(Option<&Page>) -> bool| {
        let numbers: Vec<usize> = (1..=pages.len()).filter(|number| is_so(pages[number - 1].as_ref())).collect();
        if !numbers.is_empty() {
            notes.push(format!("{what} on {}.", page_list(&numbers)));
        }
    };
    note("No text (blank, or a scan)", |page| page.is_some_and(|page| page.sheets.is_empty()));
    note("Unreadable content", |page| page.is_none());
    note("Signs that the file gives no text for, shown as �,", |page| {
        page.is_some_and(|page| page.findings.has_unknown_signs)
    });
    note("Pictures are left out", |page| {
        page.is_some_and(|page| page.findings.has_pictures && !page.sheets.is_empty())
    });
    notes
}

/// As in "pages 1-3, 7".
fn page_list(numbers: &[usize]) -> String {
    const MAX_RANGES: usize = 12;
    let range = |run: &[usize]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    let ranges: Vec<String> = numbers.chunk_by(|own, next| own + 1 == *next).map(range).collect();
    match ranges.len() {
        _ if numbers.len() == 1 => format!("page {}", numbers[0]),
        ..=MAX_RANGES => format!("pages {}", ranges.join(", ")),
        _ => format!("{} pages, the first being {}", numbers.len(), ranges[..MAX_RANGES].join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn with_one_page(content: &str) -> String {
        let stream = format!("<< /Length {} >>\nstream\n{content}\nendstream", content.len());
        let objects = [
            "<< /Type /Catalog /Pages 2 0 R >>",
            "<< /Type /Pages /Kids [3 0 R] /Count 1 /MediaBox [0 0 612 792] >>",
            "<< /Type /Page /Parent 2 0 R /Contents 5 0 R /Resources << /Font << /F1 4 0 R >> >> >>",
            "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>",
            stream.as_str(),
        ];
        let mut file = "%PDF-1.4\n".to_owned();
        let mut table = "xref\n0 6\n0000000000 65535 f \n".to_owned();
        for (number, object) in (1..).zip(objects) {
            table += &format!("{:010} 00000 n \n", file.len());
            file += &format!("{number} 0 obj\n{object}\nendobj\n");
        }
        format!("{file}{table}trailer\n<< /Size 6 /Root 1 0 R >>\nstartxref\n{}\n%%EOF\n", file.len())
    }

    proptest! {
        #![proptest_config(seeded::config(40))]

        #[test]
        fn no_layout_loses_a_word(
            places in prop::collection::btree_map((0..20_u32, 0..8_u32), 8..13_u32, 1..80),
            boxes in prop::collection::vec((0..20_u32, 0..8_u32), 0..30),
        ) {
            let word = |row: u32, column: u32| format!("w{row:02}c{column}");
            let mut content = String::new();
            for (&(row, column), size) in &places {
                let place = format!("{} {}", 40 + column * 45, 700 - row * 18);
                content += &format!("BT /F1 {size} Tf {place} Td ({}) Tj ET\n", word(row, column));
            }
            for (row, column) in boxes {
                content += &format!("{} {} 45 18 re S\n", 38 + column * 45, 695 - row * 18);
            }
            let text = extract(with_one_page(&content).as_bytes()).unwrap().text;
            for (row, column) in places.into_keys() {
                prop_assert!(text.contains(&word(row, column)), "{} is not in {}", word(row, column), text);
            }
        }
    }
}
