//! Words that stand close together make pieces, and pieces on one baseline make a line.

use super::direction::in_reading_order;
use super::fractions;
use super::rules::Rules;
use super::words::{Drawing, WORD_GAP, Word, upright};
use std::collections::BTreeMap;

/// In ems: the widest gap within a piece; the same after a space that was drawn, and after a list's mark.
const PIECE_GAP: f64 = 0.6;
const SPACED_GAP: f64 = 1.2;
const MARK_GAP: f64 = 3.0;

/// Text on one baseline with no wide gap or rule in it.
#[derive(Clone)]
pub struct Piece {
    pub text: String,
    pub left: f64,
    pub right: f64,
    pub y: f64,
    pub size: f64,
    /// When it was drawn.
    pub order: usize,
    /// The width of each letter, if all have the same.
    pub pitch: Option<f64>,
    has_space_after: bool,
}

/// A page's text in one direction.
pub struct Sheet {
    pub pieces: Vec<Piece>,
    pub rules: Rules,
}

/// Its cells are from the left, and their text is in the order of reading.
pub struct Line {
    pub cells: Vec<Piece>,
    pub y: f64,
    pub size: f64,
}

/// The mark in Markdown, and the text after it.
pub fn list_mark(text: &str) -> Option<(&str, &str)> {
    let (first, rest) = text.split_once(' ').unwrap_or((text, ""));
    let is_bullet = first.chars().count() == 1
        && first.starts_with(|c| "•◦▪‣●○■".contains(c) || ('\u{f000}'..='\u{f0ff}').contains(&c));
    let is_number = first.strip_suffix(['.', ')']).is_some_and(|number| number.parse::<u8>().is_ok());
    (is_bullet || is_number).then_some((if is_bullet { "-" } else { first }, rest))
}

impl Piece {
    pub fn top(&self) -> f64 {
        self.y - 0.7 * self.size
    }

    /// Whether text that starts at `left` goes on with it.
    fn reaches(&self, left: f64, size: f64, rules: &Rules) -> bool {
        let size = size.max(self.size);
        // A box to tick belongs to the label after it, though its own edge stands between them.
        if matches!(self.text.as_str(), "[x]" | "[ ]") {
            return (-0.6 * size..SPACED_GAP * size).contains(&(left - self.right));
        }
        let widest_gap = match list_mark(&self.text) {
            Some((_, "")) => MARK_GAP,
            _ if self.has_space_after => SPACED_GAP,
            _ => PIECE_GAP.max(self.pitch.map_or(0.0, |pitch| 1.9 * pitch / size)),
        };
        (-0.6 * size..widest_gap * size).contains(&(left - self.right))
            && !rules.part_sideways(self.right, left, self.y - 0.3 * self.size)
    }

    fn append(&mut self, next: &Self) {
        let gap = next.left - self.right;
        let spaces = match self.pitch.zip(next.pitch) {
            // TeX's listings pad each word, so a gap is often a little wider than its spaces.
            Some((pitch, _)) if gap > pitch => (gap / pitch + 0.1) as usize,
            Some((pitch, _)) => usize::from(self.has_space_after || gap > 0.6 * pitch),
            _ => usize::from(
                gap > WORD_GAP * self.size.min(next.size) || (self.has_space_after && gap > -0.1 * self.size),
            ),
        };
        self.text.extend(std::iter::repeat_n(' ', spaces));
        self.text += &next.text;
        // It may have started with a small mark.
        if next.size > 1.1 * self.size && next.text.len() > self.text.len() / 2 {
            self.y = next.y;
            self.size = next.size;
        }
        self.right = self.right.max(next.right);
        self.pitch = self.pitch.filter(|_| next.pitch.is_some());
        self.has_space_after = next.has_space_after;
    }
}

pub fn sheets(mut drawing: Drawing) -> Vec<Sheet> {
    let mut by_angle = BTreeMap::<i32, Vec<Word>>::new();
    for word in std::mem::take(&mut drawing.words) {
        by_angle.entry(word.angle).or_default().push(word);
    }
    let sheet = |(angle, mut words): (i32, Vec<Word>)| {
        let rules = Rules::new(&drawing.lines, angle);
        fractions::join(&mut words, &rules);
        let mut pieces = joined(words, &drawing, &rules);
        for dot in drawing.dots.iter().take(1000).map(|dot| upright(*dot, angle)) {
            let is_after_it = |piece: &&mut Piece| {
                (0.0..2.0 * piece.size).contains(&(piece.left - dot.x)) && (piece.top()..piece.y).contains(&dot.y)
            };
            if let Some(piece) = pieces.iter_mut().find(is_after_it).filter(|piece| !piece.text.starts_with('•')) {
                piece.text.insert_str(0, "• ");
            }
        }
        Sheet { pieces, rules }
    };
    let mut sheets: Vec<Sheet> = by_angle.into_iter().map(sheet).collect();
    sheets.sort_by_key(|sheet| std::cmp::Reverse(sheet.pieces.len()));
    sheets
}

/// Only words that were drawn one after the other are joined, which keeps a narrow gutter between two columns.
fn joined(words: Vec<Word>, drawing: &Drawing, rules: &Rules) -> Vec<Piece> {
    let mut pieces = Vec::<Piece>::new();
    for word in words {
        let order = pieces.len();
        let pitch = drawing.pitch_of(word.font).map(|ems| ems * word.size);
        // A subscript may start back under a superscript.
        let is_at_its_end = |last: &&Piece| {
            (-3.0 * last.size..0.3 * last.size).contains(&(word.left - last.right)) && word.left > last.left
        };
        let script = pieces.last().filter(is_at_its_end).and_then(|last| fractions::script(last.y, last.size, &word));
        // A tall bracket or a sum hangs from a baseline of its own.
        let leeway = if word.text.chars().all(|c| "()[]{}∑∏∫√".contains(c)) { 1.7 } else { 0.5 };
        let Word { text, left, right, y, size, has_space_after, .. } = word;
        let piece = Piece { text, left, right, y, size, order, pitch, has_space_after };
        match (pieces.last_mut(), script) {
            (Some(last), Some(text)) => last.append(&Piece { text, size: last.size, ..piece }),
            (Some(last), None)
                if (last.y - y).abs() < leeway * size.max(last.size) && last.reaches(left, size, rules) =>
            {
                last.append(&piece)
            }
            _ => pieces.push(piece),
        }
    }
    pieces
}

pub fn usual_size<'a>(sheets: impl Iterator<Item = &'a Sheet>) -> f64 {
    let mut bytes = BTreeMap::<u32, usize>::new();
    for piece in sheets.flat_map(|sheet| &sheet.pieces) {
        // Long lines count for more, or a document of tables would have all its prose for headings.
        *bytes.entry((piece.size * 10.0).round() as u32).or_default() += piece.text.len().min(100).pow(2);
    }
    bytes.into_iter().max_by_key(|(_, bytes)| *bytes).map_or(0.0, |(size, _)| f64::from(size) / 10.0)
}

/// From the top, in whatever order the pieces were drawn.
pub fn lines(pieces: &[&Piece], rules: &Rules) -> Vec<Line> {
    let mut sorted = pieces.to_vec();
    sorted.sort_by(|own, other| own.y.total_cmp(&other.y));
    let mut lines = Vec::new();
    let mut rest = &mut sorted[..];
    while let Some(&first) = rest.first() {
        let is_level = |piece: &&&Piece| piece.y - first.y < 0.45 * piece.size.min(first.size);
        let count = rest.iter().take_while(is_level).count().max(1);
        let (level, below) = rest.split_at_mut(count);
        level.sort_by(|own, other| own.left.total_cmp(&other.left));
        lines.push(line(level, rules));
        rest = below;
    }
    mend_stretched(&mut lines, rules);
    lines
}

/// In justified text, spaces may be as wide as the gaps of a table. Such a line ends where its neighbours do.
fn mend_stretched(lines: &mut [Line], rules: &Rules) {
    for at in 0..lines.len() {
        let line = &lines[at];
        let is_a_space = |pair: &[Piece]| {
            pair[1].left - pair[0].right < 2.5 * line.size && !rules.part_sideways(pair[0].right, pair[1].left, line.y)
        };
        let is_flush = |other: &Line| {
            other.cells.len() == 1
                && (other.y - line.y).abs() < 4.0 * line.size
                && (other.left() - line.left()).abs() < 2.5 * line.size
                && (other.right() - line.right()).abs() < 0.15 * line.size
        };
        let is_prose = line.cells.len() > 1 && line.cells.iter().all(|cell| cell.text.contains(char::is_alphabetic));
        let mut neighbours = lines[at.saturating_sub(3)..].iter().take(7);
        if is_prose && line.cells.windows(2).all(is_a_space) && neighbours.any(is_flush) {
            lines[at].cells = vec![Piece { text: line.text(), right: line.right(), ..line.cells[0].clone() }];
        }
    }
}

/// The dots that lead the eye to a number say nothing, and may be most of a page.
fn without_leaders(text: &str) -> String {
    let is_leader = |c: char| matches!(c, '.' | '·');
    let signs: Vec<char> = text.chars().collect();
    let is_filler = |c: &char| is_leader(*c) || *c == ' ';
    let mut shortened = String::with_capacity(text.len());
    for run in signs.chunk_by(|own, next| is_filler(own) == is_filler(next)) {
        let is_a_leader = run.iter().filter(|c| is_leader(**c)).count() > 8;
        if is_a_leader { shortened += " … " } else { shortened.extend(run) }
    }
    shortened.trim().to_owned()
}

fn line(pieces: &[&Piece], rules: &Rules) -> Line {
    let mut cells = Vec::<Piece>::new();
    for (at, piece) in pieces.iter().enumerate() {
        let is_struck_twice = |last: &&Piece| last.text == piece.text && piece.left - last.left < 0.2 * piece.size;
        if pieces[..at].last().is_some_and(is_struck_twice) {
            continue;
        }
        match cells.last_mut().filter(|last| last.reaches(piece.left, piece.size, rules)) {
            Some(last) => last.append(piece),
            None => cells.push((*piece).clone()),
        }
    }
    for cell in &mut cells {
        cell.text = in_reading_order(&cell.text);
        if cell.pitch.is_none() && ["....", ". . .", "··"].iter().any(|dots| cell.text.contains(dots)) {
            cell.text = without_leaders(&cell.text);
        }
    }
    // Elsewhere a dash is an empty cell, and an unknown sign may be anything.
    if let [mark, item] = &mut cells[..]
        && ["–", "-", "*", "\u{fffd}"].contains(&mark.text.as_str())
        && item.left - mark.right < 2.0 * item.size
    {
        cells = vec![Piece { text: format!("• {}", item.text), left: mark.left, ..item.clone() }];
    }
    let longest = cells.iter().max_by_key(|cell| cell.text.len()).unwrap_or(pieces[0]);
    Line { y: longest.y, size: longest.size, cells }
}

impl Line {
    pub fn left(&self) -> f64 {
        self.cells[0].left
    }

    pub fn right(&self) -> f64 {
        self.cells.iter().map(|cell| cell.right).fold(f64::MIN, f64::max)
    }

    pub fn text(&self) -> String {
        let mut cells: Vec<&str> = self.cells.iter().map(|cell| cell.text.as_str()).collect();
        if cells.iter().all(|cell| cell.starts_with(super::direction::is_backwards)) {
            cells.reverse();
        }
        cells.join(" ")
    }
}
