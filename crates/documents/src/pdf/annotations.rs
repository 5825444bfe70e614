//! What a page says besides its text: the values of a form, the boxes that are crossed, and comments.

use super::words::{Drawing, Word, text_of};
use hayro_interpret::hayro_syntax::object::{self, Array, Dict, Name, Object};
use hayro_interpret::hayro_syntax::page::Page;
use hayro_interpret::kurbo::{Line, Rect};
use hayro_interpret::{RectExt, TransformExt};

const HIDDEN: u32 = 1 << 1;
const PUSH_BUTTON: u32 = 1 << 16;
/// Fields nest a few levels deep, unless a file has them in a ring.
const MAX_DEPTH: usize = 16;

/// Puts each value where its field is, so that it stands beside its label, and gives the comments.
pub fn add(page: &Page, drawing: &mut Drawing) -> Vec<String> {
    let mut comments = Vec::new();
    for annotation in page.raw().get::<Array>("Annots").iter().flat_map(Array::filter_iter::<Dict>) {
        if annotation.get::<u32>("F").unwrap_or(0) & HIDDEN != 0 {
            continue;
        }
        match annotation.get::<Name>("Subtype").as_ref().map(Name::as_str) {
            Some("Widget") => drawing.words.extend(field(page, &annotation)),
            Some("Link" | "Popup") => {}
            _ => {
                let words = annotation.get::<object::String>("Contents").map(|words| on_one_line(&words));
                comments.extend(words.filter(|words| !words.is_empty()).map(|words| format!("[Comment: {words}]")));
            }
        }
    }
    let crosses = crosses(&drawing.lines);
    drawing.words.extend(crosses.into_iter().map(|area| word_at("[x]".to_owned(), area)));
    comments
}

/// A form that was printed to PDF has its ticks as two strokes across a small square.
fn crosses(lines: &[Line]) -> Vec<Rect> {
    let area = |line: &Line| Rect::from_points(line.p0, line.p1);
    let slope = |line: &Line| (line.p1.y - line.p0.y) / (line.p1.x - line.p0.x);
    let is_a_cross = |pair: &&[Line]| {
        let [own, other] = [area(&pair[0]), area(&pair[1])];
        let is_small_square = (6.0..14.0).contains(&own.width()) && (own.width() - own.height()).abs() < 1.5;
        is_small_square
            && own.union(other).area() < 1.2 * own.intersect(other).area()
            && slope(&pair[0]) * slope(&pair[1]) < 0.0
    };
    lines.windows(2).filter(is_a_cross).map(|pair| area(&pair[0])).collect()
}

fn on_one_line(string: &object::String) -> String {
    text_of(string).split_whitespace().collect::<Vec<_>>().join(" ")
}

fn field(page: &Page, widget: &Dict) -> Option<Word> {
    let text = format!("[{}]", value(widget)?);
    let area =
        page.initial_transform(true).to_kurbo().transform_rect_bbox(widget.get::<object::Rect>("Rect")?.to_kurbo());
    Some(word_at(text, area))
}

fn word_at(text: String, area: Rect) -> Word {
    let size = area.height().clamp(6.0, 10.0);
    let y = area.y0 + area.height().min(2.4 * size) / 2.0 + 0.35 * size;
    let right = area.x1.min(area.x0 + 0.5 * size * text.len() as f64);
    Word { text, left: area.x0, right, y, size, angle: 0, has_space_after: true, font: None }
}

fn value(widget: &Dict) -> Option<String> {
    let lineage = || std::iter::successors(Some(widget.clone()), |field| field.get::<Dict>("Parent")).take(MAX_DEPTH);
    if lineage().find_map(|field| field.get::<Name>("FT"))?.as_str() == "Btn" {
        let flags = lineage().find_map(|field| field.get::<u32>("Ff")).unwrap_or(0);
        let state = widget.get::<Name>("AS").or_else(|| widget.get::<Name>("V"));
        let is_on = state.is_some_and(|state| !matches!(state.as_str(), "Off" | ""));
        return (flags & PUSH_BUTTON == 0).then(|| if is_on { "x" } else { " " }.to_owned());
    }
    let chosen: Vec<object::String> = match lineage().find_map(|field| field.get::<Object>("V"))? {
        Object::String(one) => vec![one],
        Object::Array(several) => several.filter_iter().collect(),
        _ => return None,
    };
    // A choice may be stored as a code, and shown in words.
    let options = lineage().find_map(|field| field.get::<Array>("Opt"));
    let shown = |code: &object::String| {
        let mut pairs = options.iter().flat_map(Array::filter_iter::<Array>).map(|pair| pair.filter_iter().collect());
        let pair: Option<Vec<object::String>> = pairs.find(|pair: &Vec<_>| pair.first() == Some(code));
        on_one_line(pair.as_ref().and_then(|pair| pair.last()).unwrap_or(code))
    };
    Some(chosen.iter().map(shown).collect::<Vec<_>>().join(", ")).filter(|text| !text.is_empty())
}
