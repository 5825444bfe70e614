//! Rewrites the parts of a PDF that pdf-extract would misread.

use pdf_extract::content::{Content, Operation};
use pdf_extract::{Dictionary, Document, Object, Stream};

pub fn repair(document: &mut Document) {
    spell_out_widths(document);
    drop_images(document);
    spell_out_quotes(document);
}

/// It misreads widths that are given for a range, and a default width that is not whole.
fn spell_out_widths(document: &mut Document) {
    let spelled = |font: &Object| {
        let font = font.as_dict().ok().filter(|font| font.has_type(b"Font"))?;
        let list = font.get_deref(b"W", document).ok()?.as_array().ok()?;
        let mut items = list.iter().map(|item| document.dereference(item).map_or(item, |(_, item)| item));
        let mut widths = Vec::new();
        while let Some(first) = items.next()
            && let Some(second) = items.next()
        {
            let run = match second {
                Object::Array(_) => second.clone(),
                last => Object::Array(vec![
                    items.next()?.clone();
                    (last.as_i64().ok()? - first.as_i64().ok()? + 1).clamp(0, 65_536) as usize
                ]),
            };
            widths.extend([first.clone(), run]);
        }
        Some(widths)
    };
    let fonts: Vec<_> = document.objects.iter().filter_map(|(id, object)| Some((*id, spelled(object)?))).collect();
    for (id, widths) in fonts {
        let Ok(font) = document.get_dictionary_mut(id) else { continue };
        font.set("W", widths);
        if let Ok(width) = font.get(b"DW").and_then(Object::as_float) {
            font.set("DW", width.round() as i64);
        }
    }
}

/// It would inflate each, and read its pixels as if they were a page.
fn drop_images(document: &mut Document) {
    for stream in document.objects.values_mut().filter_map(|object| object.as_stream_mut().ok()) {
        if stream.dict.get(b"Subtype").and_then(Object::as_name).is_ok_and(|kind| kind == b"Image") {
            stream.set_plain_content(Vec::new());
        }
    }
}

/// It passes over the two operators that go to the next line and show text.
fn spell_out_quotes(document: &mut Document) {
    for page in document.get_pages().into_values() {
        let Ok(bytes) = document.get_page_content(page) else { continue };
        let is_quote = |pair: &[u8]| matches!(pair, [b')' | b'>' | b' ' | b'\n', b'\'' | b'"']);
        let Some(content) = bytes.windows(2).any(is_quote).then(|| Content::decode(&bytes).ok()).flatten() else {
            continue;
        };
        let plain = |step: Operation| match (step.operator.as_str(), step.operands.last()) {
            ("'" | "\"", Some(text)) => {
                vec![Operation::new("T*", Vec::new()), Operation::new("Tj", vec![text.clone()])]
            }
            ("BI", _) => Vec::new(),
            _ => vec![step],
        };
        let operations: Vec<_> = content.operations.into_iter().flat_map(plain).collect();
        if let Ok(bytes) = (Content { operations }).encode() {
            let stream = document.add_object(Stream::new(Dictionary::new(), bytes));
            let _ = document.get_dictionary_mut(page).map(|page| page.set("Contents", stream));
        }
    }
}
