//! From pieces of text on a page to headings, paragraphs, lists and tables. Producers write text in
//! reading order, column by column and cell by cell, so that order is kept.

use super::pdf_lines::{Piece, in_reading_order, list_mark, mend};
use super::table;
use std::collections::BTreeMap;

pub fn usual_size<'a>(pieces: impl Iterator<Item = &'a Piece>) -> f64 {
    let mut bytes = BTreeMap::<u32, usize>::new();
    for piece in pieces {
        *bytes.entry((piece.size * 10.0).round() as u32).or_default() += piece.text.len();
    }
    bytes.into_iter().max_by_key(|(_, bytes)| *bytes).map_or(0.0, |(size, _)| f64::from(size) / 10.0)
}

/// Lines that follow each other: a paragraph, or a cell.
#[derive(Clone)]
struct Block {
    lines: Vec<String>,
    left: f64,
    right: f64,
    top: f64,
    bottom: f64,
    size: f64,
}

impl Block {
    /// A long block beside another is a column of the page, not a cell.
    fn is_beside(&self, next: &Self) -> bool {
        next.left >= self.right
            && next.top < self.bottom + 1.25 * self.size
            && self.top < next.bottom + 1.25 * next.size
            && self.lines.len().max(next.lines.len()) <= 12
    }

    fn overlaps(&self, other: &Self) -> bool {
        self.left < other.right && other.left < self.right
    }

    fn absorb(&mut self, below: &Self) {
        self.left = self.left.min(below.left);
        self.right = self.right.max(below.right);
        self.bottom = below.bottom;
        self.lines.extend_from_slice(&below.lines);
    }
}

fn blocks(pieces: Vec<Piece>) -> Vec<Block> {
    let mut blocks = Vec::<Block>::new();
    let mut pieces = pieces.into_iter().peekable();
    while let Some(piece) = pieces.next() {
        let text = in_reading_order(piece.text.trim());
        let starts_row = pieces.peek().is_some_and(|next| piece.is_beside(next));
        // A line that starts left of a row's last cell is not that cell's.
        let is_after_row =
            matches!(&blocks[..], [.., before, last] if before.is_beside(last) && piece.left < before.right);
        let goes_on = |block: &&mut Block| {
            let is_next_line = (0.5 * piece.size..1.6 * piece.size).contains(&(piece.y - block.bottom))
                && (piece.size - block.size).abs() < 0.1 * piece.size;
            is_next_line
                && piece.left < block.right
                && piece.right > block.left
                && !starts_row
                && !is_after_row
                && list_mark(&text).is_none()
        };
        match blocks.last_mut().filter(goes_on) {
            Some(block) => {
                block.left = block.left.min(piece.left);
                block.right = block.right.max(piece.right);
                block.bottom = piece.y;
                block.lines.push(text);
            }
            None => blocks.push(Block {
                lines: vec![text],
                left: piece.left,
                right: piece.right,
                top: piece.y,
                bottom: piece.y,
                size: piece.size,
            }),
        }
    }
    blocks
}

/// Cells side by side, and the blocks that they are made of.
#[derive(Default)]
struct Row {
    cells: Vec<Block>,
    blocks: Vec<Block>,
}

fn rows(blocks: Vec<Block>) -> Vec<Row> {
    let mut rows = Vec::<Row>::new();
    let mut blocks = blocks.into_iter().peekable();
    while let Some(block) = blocks.next() {
        let starts_row = blocks.peek().is_some_and(|next| {
            block.is_beside(next)
                && next.top > block.top - 0.5 * block.size
                && next.bottom < block.bottom + 0.5 * block.size
        });
        let mut row = rows.pop().unwrap_or_default();
        match &mut row.cells[..] {
            [.., last] if last.is_beside(&block) => row.cells.push(block.clone()),
            [.., before, last]
                if !starts_row
                    && block.left >= before.right
                    && last.overlaps(&block)
                    && last.lines.len() < 24
                    && (0.0..3.0 * block.size).contains(&(block.top - last.bottom)) =>
            {
                last.absorb(&block)
            }
            _ => {
                let full = std::mem::replace(&mut row, Row { cells: vec![block.clone()], blocks: Vec::new() });
                if !full.cells.is_empty() {
                    rows.push(full);
                }
            }
        }
        row.blocks.push(block);
        rows.push(row);
    }
    rows
}

pub fn markdown(pieces: Vec<Piece>, body_size: f64) -> String {
    let rows = rows(blocks(mend(&pieces, body_size)));
    // A row with one cell filled is known by the rows around it.
    let is_tabular = |at: usize| match (&rows[at].cells[..], rows.get(at.wrapping_sub(1)), rows.get(at + 1)) {
        ([cell], Some(Row { cells: above, .. }), Some(Row { cells: below, .. })) => {
            above.len() > 1
                && below.len() > 1
                && (cell.size - below[0].size).abs() < 0.1 * cell.size
                && below.iter().filter(|other| cell.overlaps(other)).count() <= 1
                && (above[above.len() - 1].left - below[below.len() - 1].left).abs() < cell.size
        }
        (cells, ..) => cells.len() > 1,
    };
    let places = Vec::from_iter(0..rows.len());
    let mut indents = Vec::new();
    let mut parts = Vec::new();
    for group in places.chunk_by(|&a, &b| is_tabular(a) && is_tabular(b) && rows[b].cells[0].top > rows[a].cells[0].top)
    {
        match group {
            &[at] => parts.extend(rows[at].blocks.iter().map(|block| paragraph(block, body_size, &mut indents))),
            _ => parts.push(table(&in_columns(&group.iter().map(|&at| &rows[at].cells[..]).collect::<Vec<_>>()))),
        }
    }
    parts.join("\n\n")
}

/// `indents` are the left edges of the list items that are open.
fn paragraph(block: &Block, body_size: f64, indents: &mut Vec<f64>) -> String {
    let mut open = std::mem::take(indents);
    let level =
        [1.7, 1.3, 1.12].iter().position(|ratio| block.size >= body_size * ratio).filter(|_| block.lines.len() <= 3);
    if let Some(level) = level {
        return format!("{} {}", "#".repeat(level + 1), block.lines.join(" "));
    }
    let text = block.lines.join("\n");
    let Some((mark, rest)) = list_mark(&text) else { return text };
    open.retain(|left| (block.size..12.0 * block.size).contains(&(block.left - left)));
    let item = format!("{}{mark} {rest}", "    ".repeat(open.len()));
    open.push(block.left);
    *indents = open;
    item
}

/// The row with most cells gives the columns, so that an empty cell leaves its place empty.
fn in_columns(rows: &[&[Block]]) -> Vec<Vec<String>> {
    let widest = rows.iter().map(|row| row.len()).max().unwrap_or(0);
    let mut columns = vec![(f64::MAX, f64::MIN); widest];
    for (column, cell) in rows.iter().filter(|row| row.len() == widest).flat_map(|row| row.iter().enumerate()) {
        columns[column] = (columns[column].0.min(cell.left), columns[column].1.max(cell.right));
    }
    let place = |row: &&[Block]| {
        let mut cells = Vec::new();
        for (at, cell) in row.iter().enumerate() {
            let by_position = columns.iter().position(|(_, right)| cell.left < *right).unwrap_or(widest);
            let last_possible = widest - (row.len() - at);
            let column = by_position.min(last_possible);
            cells.resize(column.max(cells.len()), String::new());
            cells.push(cell.lines.join(" "));
        }
        cells
    };
    rows.iter().map(place).collect()
}
