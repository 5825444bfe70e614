//! What a page draws: its words with their places, and its straight lines.

use super::direction::is_backwards;
use hayro_interpret::font::{Glyph, GlyphRun};
use hayro_interpret::hayro_cmap::{BfString, WritingMode};
use hayro_interpret::hayro_syntax::object::{self, Dict};
use hayro_interpret::hayro_syntax::page::Page;
use hayro_interpret::kurbo::{Affine, BezPath, Line, PathEl, Point, Rect, Shape, Vec2};
use hayro_interpret::{
    BlendMode, ClipPath, Context, Device, DrawMode, DrawProps, Image, ImageDrawProps, InterpreterCache,
    InterpreterSettings, InterpreterWarning, RenderContent, SoftMask, TransformExt, interpret_page,
};
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use unicode_normalization::UnicodeNormalization;

const UNITS_PER_EM: f64 = 1000.0;
/// A gap of this many ems parts two words.
pub const WORD_GAP: f64 = 0.14;
/// A filled shape that is thinner than this many points is a line.
const THIN: f64 = 2.5;
/// Accents that TeX draws as letters of their own, each with the mark that Unicode composes.
const ACCENTS: [(char, char); 11] = [
    ('˘', '\u{306}'),
    ('¸', '\u{327}'),
    ('´', '\u{301}'),
    ('`', '\u{300}'),
    ('¨', '\u{308}'),
    ('ˆ', '\u{302}'),
    ('˜', '\u{303}'),
    ('ˇ', '\u{30c}'),
    ('˚', '\u{30a}'),
    ('˝', '\u{30b}'),
    ('¯', '\u{304}'),
];

/// In points, measured along the text's own direction, so that a page may lie on its side. `y` is the baseline, and
/// grows downwards.
#[derive(Clone)]
pub struct Word {
    pub text: String,
    pub left: f64,
    pub right: f64,
    pub y: f64,
    pub size: f64,
    /// In degrees.
    pub angle: i32,
    pub has_space_after: bool,
    pub font: Option<u128>,
}

#[derive(Clone, Copy, Default)]
pub struct Findings {
    pub has_pictures: bool,
    pub has_unknown_signs: bool,
}

/// What a font's letters have shown of it.
#[derive(Default)]
struct Widths {
    first: f64,
    /// A bit for each letter of the alphabet.
    letters: u32,
    differ: bool,
}

/// The letters that were last drawn at one height, each with its left edge.
#[derive(Default)]
struct Baseline {
    y: f64,
    furthest: f64,
    letters: Vec<(f64, char)>,
}

#[derive(Default)]
pub struct Drawing {
    pub words: Vec<Word>,
    pub lines: Vec<Line>,
    /// The middles of small round shapes: browsers draw bullets, and do not write them.
    pub dots: Vec<Point>,
    pub findings: Findings,
    page: Rect,
    widths: HashMap<u128, Widths>,
    baseline: Baseline,
    /// For each open stretch of marked content, the text that stands for its glyphs, until the first has taken it.
    replacements: Vec<Option<String>>,
}

/// `None` if the page has content that cannot be unpacked.
pub fn read<'a>(page: &Page<'a>, cache: &InterpreterCache<'a>) -> Option<Drawing> {
    let has_content = page.raw().get::<object::Stream>("Contents").is_some();
    if has_content && page.page_stream().is_none() {
        return None;
    }
    let lacks_font = Arc::new(AtomicBool::new(false));
    let noted = lacks_font.clone();
    let settings = InterpreterSettings {
        warning_sink: Arc::new(move |warning| {
            noted.fetch_or(matches!(warning, InterpreterWarning::UnsupportedFont), Relaxed);
        }),
        render_content: RenderContent::PAGE,
        ..InterpreterSettings::default()
    };
    let (width, height) = page.render_dimensions();
    let area = Rect::new(0.0, 0.0, width.into(), height.into());
    let mut drawing = Drawing { page: area, ..Drawing::default() };
    let mut context = Context::new(page.initial_transform(true).to_kurbo(), area, cache, page.xref(), settings);
    interpret_page(page, &mut context, &mut drawing);
    drawing.findings.has_unknown_signs |= lacks_font.load(Relaxed);
    Some(drawing)
}

/// A point as it lies once text at this angle runs to the right.
pub fn upright(point: Point, angle: i32) -> Point {
    if angle == 0 { point } else { Affine::rotate(-f64::from(angle).to_radians()) * point }
}

/// A string of the file's own, which is UTF-16, UTF-8 or nearly Windows-1252.
pub fn text_of(string: &object::String) -> String {
    encoding_rs::WINDOWS_1252.decode(string.as_bytes()).0.into_owned()
}

impl Drawing {
    /// The width of each of a font's letters in ems, if all have the same.
    pub fn pitch_of(&self, font: Option<u128>) -> Option<f64> {
        let widths = self.widths.get(&font?)?;
        (!widths.differ && widths.letters.count_ones() >= 5).then_some(widths.first)
    }

    /// Some programs make text look bold by drawing it again, a hair to the side.
    fn is_struck_again(&mut self, glyph: &Word, text: &str) -> bool {
        let Some(letter) = text.chars().next() else { return false };
        let is_near = |own: f64, other: f64| (own - other).abs() < 0.08 * glyph.size;
        if !is_near(self.baseline.y, glyph.y) {
            self.baseline =
                Baseline { y: glyph.y, furthest: f64::MIN, letters: std::mem::take(&mut self.baseline.letters) };
            self.baseline.letters.clear();
        }
        let goes_back = glyph.left < self.baseline.furthest + 0.08 * glyph.size;
        let mut recent = self.baseline.letters.iter().rev().take(200);
        if goes_back && recent.any(|(left, own)| *own == letter && is_near(*left, glyph.left)) {
            return true;
        }
        self.baseline.furthest = self.baseline.furthest.max(glyph.left);
        self.baseline.letters.push((glyph.left, letter));
        false
    }

    fn note_width(&mut self, font: u128, letter: char, width: f64) {
        let widths = self.widths.entry(font).or_insert(Widths { first: width, ..Widths::default() });
        widths.differ |= (widths.first - width).abs() > 0.005;
        widths.letters |= 1 << (letter.to_ascii_lowercase() as u8 - b'a');
    }

    /// Adds a glyph whose `text` is still empty.
    fn add(&mut self, mut glyph: Word, text: &str) {
        let is_next = |last: &&mut Word| {
            last.angle == glyph.angle
                && (last.y - glyph.y).abs() < 0.1 * glyph.size
                && (-glyph.size..glyph.size).contains(&(glyph.left - last.right))
        };
        let last = self.words.last_mut().filter(is_next);
        if !text.is_empty() && text.chars().all(char::is_whitespace) {
            last.into_iter().for_each(|last| last.has_space_after = true);
            return;
        }
        let goes_on = |last: &&mut Word| {
            !last.has_space_after
                && glyph.left - last.right < WORD_GAP * glyph.size
                && glyph.left > last.left - 0.3 * glyph.size
        };
        let Some(last) = last.filter(goes_on) else {
            glyph.text = text.to_owned();
            self.words.extend((!text.is_empty()).then_some(glyph));
            return;
        };
        let is_on_top = glyph.left < last.right - 0.2 * glyph.size;
        let mark_of = |sign: Option<char>| ACCENTS.iter().find(|(accent, _)| is_on_top && Some(*accent) == sign);
        if let Some((_, mark)) = mark_of(last.text.chars().last()) {
            last.text.pop();
            last.text.extend(text.replace('ı', "i").chars().chain([*mark]).nfc());
        } else if let Some((_, mark)) = mark_of(text.chars().next()) {
            last.text = last.text.chars().chain([*mark]).nfc().collect();
        } else if !(text == "\u{fffd}" && last.text.ends_with("\u{fffd}\u{fffd}\u{fffd}")) {
            // More of them in a row would say no more.
            last.text += text;
        }
        last.right = last.right.max(glyph.right);
    }

    fn text_for(&mut self, glyph: &Glyph, text: &mut String) {
        text.clear();
        if let Some(replacement) = self.replacements.iter_mut().flatten().next() {
            std::mem::swap(text, replacement);
        } else {
            match glyph.as_unicode() {
                Some(BfString::Char(letter)) => text.push(letter),
                Some(BfString::String(letters)) => *text = letters,
                None => text.push(char::REPLACEMENT_CHARACTER),
            }
        }
        if text.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
            return;
        }
        let is_ligature = |c| matches!(c, '\u{fb00}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}' | '\u{2f00}'..='\u{2fdf}');
        if text.contains(is_ligature) {
            *text = text.nfkc().collect();
        }
        text.retain(|c| c.is_whitespace() || !c.is_control());
        // Its line will be turned round, but the letters of one glyph are in order already.
        if text.contains(is_backwards) {
            *text = text.chars().rev().collect();
        }
        self.findings.has_unknown_signs |= text.contains(char::REPLACEMENT_CHARACTER);
    }

    fn add_shape(&mut self, steps: &[PathEl], transform: Affine, is_stroked: bool) {
        let outline = transform.transform_rect_bbox(steps.bounding_box());
        let Rect { x0, y0, x1, y1 } = outline;
        if steps.iter().any(|step| matches!(step, PathEl::CurveTo(..) | PathEl::QuadTo(..))) {
            let is_dot = outline.width() < 7.0 && (outline.width() - outline.height()).abs() < 0.5;
            self.dots.extend(is_dot.then(|| outline.center()));
        } else if is_stroked {
            self.lines
                .extend(steps.path_segments(1.0).filter_map(|segment| segment.as_line()).map(|line| transform * line));
        } else if outline.height() < THIN {
            self.lines.push(Line::new((x0, (y0 + y1) / 2.0), (x1, (y0 + y1) / 2.0)));
        } else if outline.width() < THIN {
            self.lines.push(Line::new(((x0 + x1) / 2.0, y0), ((x0 + x1) / 2.0, y1)));
        }
    }
}

impl<'a> Device<'a> for Drawing {
    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, 'a>, props: DrawProps<'a>, _: &DrawMode) {
        let Some(first) = run.glyphs().first() else { return };
        let is_vertical = run.writing_mode() == WritingMode::Vertical;
        let [a, b, c, d, ..] = (props.transform * first.transform()).as_coeffs();
        let size = UNITS_PER_EM * c.hypot(d);
        let heading = if is_vertical { Vec2::new(-c, -d) } else { Vec2::new(a, b) };
        // A scan's lines are a little askew, each by its own amount.
        let angle = ((heading.atan2().to_degrees() / 15.0).round() as i32 * 15).rem_euclid(360);
        let font = match &**first {
            Glyph::Outline(glyph) => Some(glyph.identifier().font_key()),
            Glyph::Type3(_) => None,
        };
        let mut text = String::new();
        for glyph in run.glyphs().iter().filter(|_| size.is_normal()) {
            let place = props.transform * glyph.transform();
            let origin = place * Point::ZERO;
            if !self.page.inflate(size, size).contains(origin) {
                continue;
            }
            let advance = match &**glyph {
                _ if is_vertical => Some(UNITS_PER_EM as f32),
                Glyph::Outline(glyph) => glyph.advance_width(),
                Glyph::Type3(glyph) => glyph.advance_width(),
            };
            let width = f64::from(advance.unwrap_or(500.0)) * heading.length();
            self.text_for(glyph, &mut text);
            if let Some((font, letter)) = font.zip(text.chars().next().filter(char::is_ascii_alphabetic)) {
                self.note_width(font, letter, width / size);
            }
            let Point { x: left, y } = upright(origin, angle);
            let word =
                Word { text: String::new(), left, right: left + width, y, size, angle, has_space_after: false, font };
            if !self.is_struck_again(&word, &text) {
                self.add(word, &text);
            }
        }
    }

    fn draw_path(&mut self, path: &BezPath, props: DrawProps<'a>, mode: &DrawMode) {
        for shape in path.elements().chunk_by(|_, next| !matches!(next, PathEl::MoveTo(_))) {
            if matches!(shape, [PathEl::MoveTo(_), _, ..]) {
                self.add_shape(shape, props.transform, !matches!(mode, DrawMode::Fill(_)));
            }
        }
    }

    /// A logo is not worth a note.
    fn draw_image(&mut self, image: Image<'a, '_>, props: ImageDrawProps<'a>) {
        let pixels = Rect::new(0.0, 0.0, image.width().into(), image.height().into());
        self.findings.has_pictures |= props.transform.transform_rect_bbox(pixels).area() > 0.03 * self.page.area();
    }

    fn begin_marked_content(&mut self, _: &[u8], properties: Option<&Dict<'_>>) {
        let actual = properties.and_then(|properties| properties.get::<object::String>("ActualText"));
        self.replacements.push(actual.as_ref().map(text_of));
    }

    fn end_marked_content(&mut self) {
        self.replacements.pop();
    }

    fn push_clip_path(&mut self, _: &ClipPath) {}

    fn push_clip_rect(&mut self, _: &Rect) {}

    fn pop_clip(&mut self) {}

    fn push_transparency_group(&mut self, _: f32, _: Option<SoftMask<'a>>, _: BlendMode, _: bool, _: bool) {}

    fn pop_transparency_group(&mut self) {}
}
