//! Pieces of text on a page, and the lines that they make.

/// Text on one baseline with no wide gap in it. `y` grows downwards.
pub struct Piece {
    pub text: String,
    pub left: f64,
    pub right: f64,
    pub y: f64,
    pub size: f64,
}

impl Piece {
    pub fn goes_on_at(&self, x: f64, y: f64, size: f64) -> bool {
        let size = size.max(self.size);
        let widest_gap = if list_mark(self.text.trim()).is_some_and(|(_, rest)| rest.is_empty()) {
            3.0
        } else if self.text.ends_with(' ') {
            1.2
        } else {
            0.6
        };
        (y - self.y).abs() < 0.5 * size && (-size..widest_gap * size).contains(&(x - self.right))
    }

    fn is_level_with(&self, other: &Self) -> bool {
        (self.y - other.y).abs() < 0.5 * self.size
    }

    pub fn is_beside(&self, next: &Self) -> bool {
        self.is_level_with(next) && next.left >= self.right
    }

    fn joined(run: &[Self]) -> Self {
        let mut run: Vec<&Self> = run.iter().collect();
        run.sort_by(|a, b| a.left.total_cmp(&b.left));
        let text = run.iter().map(|piece| piece.text.trim()).collect::<Vec<_>>().join(" ");
        Self { text, right: run[run.len() - 1].right, ..*run[0] }
    }
}

/// The mark in Markdown, and the text after it.
pub fn list_mark(text: &str) -> Option<(&str, &str)> {
    let (first, rest) = text.split_once(' ').unwrap_or((text, ""));
    let is_bullet = first.chars().count() == 1
        && first.starts_with(|c| "•◦▪‣●○■".contains(c) || ('\u{f000}'..='\u{f0ff}').contains(&c));
    let is_number = first.strip_suffix(['.', ')']).is_some_and(|number| number.parse::<u8>().is_ok());
    (is_bullet || is_number).then_some((if is_bullet { "-" } else { first }, rest))
}

/// Hebrew and Arabic are drawn from the left, and so backwards.
pub fn is_backwards(c: char) -> bool {
    matches!(c, '\u{590}'..='\u{65f}' | '\u{66a}'..='\u{8ff}')
}

pub fn in_reading_order(text: &str) -> String {
    let words: Vec<&str> = text.split(' ').collect();
    let run = |run: &[&str]| {
        if run[0].contains(is_backwards) { run.join(" ").chars().rev().collect() } else { run.join(" ") }
    };
    let mut runs: Vec<String> =
        words.chunk_by(|a, b| a.contains(is_backwards) == b.contains(is_backwards)).map(run).collect();
    if text.chars().filter(|&c| is_backwards(c)).count() > text.chars().filter(char::is_ascii_alphabetic).count() {
        runs.reverse();
    }
    runs.join(" ")
}

/// Joins the pieces that are one line after all: runs written from the right, the words of a
/// stretched line, and a heading with its number.
pub fn mend(pieces: &[Piece], body_size: f64) -> Vec<Piece> {
    let is_leftwards =
        |a: &Piece, b: &Piece| a.is_level_with(b) && b.left < a.left && (a.left - b.right).abs() < a.size;
    let pieces: Vec<Piece> = pieces.chunk_by(is_leftwards).map(Piece::joined).collect();
    let mut runs = pieces.chunk_by(Piece::is_beside).peekable();
    let mut mended = Vec::<Piece>::new();
    let mut was_whole = false;
    while let Some(run) = runs.next() {
        let first = &run[0];
        let last = &run[run.len() - 1];
        let below = runs.peek().filter(|run| run.len() == 1).map(|run| &run[0]);
        let is_justified = mended.last().filter(|_| was_whole).into_iter().chain(below).any(|line| {
            (line.y - first.y).abs() < 1.6 * first.size
                && (line.left - first.left).abs() < 2.0 * first.size
                && (line.right - last.right).abs() < 0.15 * first.size
        });
        let is_heading = run.len() == 2
            && first.size >= 1.12 * body_size
            && last.left - first.right < 1.5 * first.size
            && first.text.chars().all(|c| c == '.' || c.is_ascii_digit());
        was_whole = run.len() == 1 || is_justified || is_heading;
        mended.extend(run.chunks(if was_whole { run.len() } else { 1 }).map(Piece::joined));
    }
    mended
}
