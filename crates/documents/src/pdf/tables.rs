//! Lines that share their gaps are a table. A row is what stands on one baseline, so it is whole in whatever order
//! its cells were drawn. Lines are joined into one row only where it is plain that a cell has wrapped.

use super::pieces::{Line, Piece};
use super::rules::Rules;
use crate::table;

/// In ems: the widest gap between two rows.
const MAX_ROW_GAP: f64 = 4.0;
/// How many lines with one cell may stand between two with several.
const MAX_LONE_LINES: usize = 12;

#[derive(Clone, Copy)]
struct Column {
    left: f64,
    right: f64,
}

impl Column {
    fn holds(&self, cell: &Piece) -> bool {
        cell.left < self.right && self.left < cell.right
    }
}

/// The table that the lines start with, and how many of them it takes.
pub fn starting(lines: &[Line], rules: &Rules, body_size: f64) -> Option<(usize, String)> {
    let lines = &lines[..extent(lines, rules, body_size)?];
    let columns = columns(lines, rules);
    let placed: Vec<Vec<String>> = lines.iter().map(|line| placed(line, &columns)).collect();
    let is_divided = |row: &&Vec<String>| filled(row).count() > 1;
    if placed.iter().filter(is_divided).count() < 2 {
        return None;
    }
    Some((lines.len(), table(&rows(lines, placed, &columns, rules))))
}

fn filled(row: &[String]) -> impl Iterator<Item = usize> {
    (0..row.len()).filter(|&column| !row[column].is_empty())
}

/// Whether a line has a gap where the other has one too, or has nothing.
fn shares_a_gap(own: &Line, other: &Line) -> bool {
    own.cells.windows(2).any(|pair| {
        let is_free = |x: f64| !other.cells.iter().any(|cell| cell.left < x && x < cell.right);
        let edges = other.cells.iter().flat_map(|cell| [cell.left - 1.0, cell.right + 1.0]);
        let gap = pair[0].right..pair[1].left;
        edges.chain([gap.start + 1.0, gap.end - 1.0]).any(|x| gap.contains(&x) && is_free(x))
    })
}

fn extent(lines: &[Line], rules: &Rules, body_size: f64) -> Option<usize> {
    let is_heading = |line: &Line| {
        line.size >= 1.12 * body_size
            && line.cells.len() == 2
            && is_number(&line.cells[0].text)
            && line.cells[1].left - line.cells[0].right < 2.0 * line.size
    };
    let is_row = |line: &Line| line.cells.len() > 1 && !is_heading(line);
    let mut last_row = lines.first().filter(|line| is_row(line))?;
    let mut rows = 1;
    let mut length = 1;
    for (at, line) in lines.iter().enumerate().skip(1) {
        let above = &lines[at - 1];
        let is_boxed = |y: f64| rules.part_sideways(last_row.cells[0].right, last_row.right(), y);
        let is_in_the_grid = is_boxed(line.y - 0.3 * line.size) && is_boxed(above.y + 0.3 * (line.y - above.y));
        if (line.y - above.y > MAX_ROW_GAP * line.size && !is_in_the_grid) || is_heading(line) {
            break;
        }
        if is_row(line) && (shares_a_gap(line, last_row) || is_in_the_grid) {
            last_row = line;
            rows += 1;
            length = at + 1;
            continue;
        }
        let spanned = last_row.cells.iter().filter(|cell| cell.left < line.right() && line.left() < cell.right).count();
        let is_alike = line.size < 1.1 * last_row.size;
        if !is_in_the_grid && (spanned > 1 || !is_alike || at - length >= MAX_LONE_LINES) {
            break;
        }
        // A cell's last line ends the table, unlike a line of prose under it.
        let wraps = line.y - above.y < 1.45 * line.size && line.left() > last_row.cells[0].right;
        if at == length && (is_in_the_grid || wraps) {
            length += 1;
        }
    }
    (rows >= 2).then_some(length)
}

/// Narrow cells are placed first. One that lies over two columns spans them, and does not join them.
fn columns(lines: &[Line], rules: &Rules) -> Vec<Column> {
    let mut cells: Vec<&Piece> =
        lines.iter().filter(|line| line.cells.len() > 1).flat_map(|line| &line.cells).collect();
    cells.sort_by(|own, other| (own.right - own.left).total_cmp(&(other.right - other.left)));
    let mut columns = Vec::<Column>::new();
    for cell in cells {
        let first = columns.partition_point(|column| column.right <= cell.left);
        match columns[first..].iter().take_while(|column| column.holds(cell)).count() {
            0 => columns.insert(first, Column { left: cell.left, right: cell.right }),
            1 => {
                columns[first] =
                    Column { left: columns[first].left.min(cell.left), right: columns[first].right.max(cell.right) }
            }
            _ => {}
        }
    }
    columns.dedup_by(|next, last| {
        let is_one = are_one_column(*last, *next, lines, rules);
        if is_one {
            last.right = next.right;
        }
        is_one
    });
    columns
}

/// Cells that are aligned in different ways, such as a head at the left over numbers at the right, may not overlap.
fn are_one_column(left: Column, right: Column, lines: &[Line], rules: &Rules) -> bool {
    let mut left_only = Vec::new();
    let mut right_only = Vec::new();
    let mut spanning = 0;
    for (at, line) in lines.iter().enumerate() {
        let own = line.cells.iter().position(|cell| left.holds(cell));
        let other = line.cells.iter().rposition(|cell| right.holds(cell));
        match (own, other) {
            (Some(own), Some(other)) if own != other => return false,
            (Some(_), Some(_)) => spanning += 1,
            (Some(_), None) => left_only.push(at),
            (None, Some(_)) => right_only.push(at),
            (None, None) => {}
        }
    }
    let is_ruled_at = |from: f64, to: f64| lines.iter().any(|line| rules.part_sideways(from, to, line.y));
    if is_ruled_at(left.right, right.left) {
        return false;
    }
    let is_in_a_grid = lines
        .iter()
        .any(|line| line.cells.windows(2).any(|pair| rules.part_sideways(pair[0].right, pair[1].left, line.y)));
    // A head by itself over one of two columns of figures, such as debits and credits, has a neighbour in its line.
    is_in_a_grid
        || spanning > 1
        || left_only == [0]
        || right_only == [0]
        || left_only.is_empty()
        || right_only.is_empty()
}

fn placed(line: &Line, columns: &[Column]) -> Vec<String> {
    let mut row = vec![String::new(); columns.len()];
    let mut next_free = 0;
    for cell in &line.cells {
        let distance = |column: &usize| (columns[*column].left - cell.right).max(cell.left - columns[*column].right);
        let column = (next_free..columns.len()).find(|&column| columns[column].holds(cell));
        let nearest = || (0..columns.len()).min_by(|own, other| distance(own).total_cmp(&distance(other)));
        let column = column.or_else(nearest).unwrap_or_default();
        add(&mut row[column], &cell.text);
        next_free = column + 1;
    }
    row
}

fn add(cell: &mut String, more: &str) {
    if !cell.is_empty() && !more.is_empty() {
        cell.push(' ');
    }
    *cell += more;
}

fn is_number(text: &str) -> bool {
    text.contains(char::is_numeric) && !text.contains(char::is_alphabetic)
}

fn rows(lines: &[Line], placed: Vec<Vec<String>>, columns: &[Column], rules: &Rules) -> Vec<Vec<String>> {
    let left = columns[0].left;
    let right = columns[columns.len() - 1].right;
    let rules_above = |at: usize| {
        let across = rules.across(lines[at - 1].y - 0.3 * lines[at - 1].size, lines[at].y - 0.3 * lines[at].size);
        across.iter().filter(move |rule| rule.from < right && rule.to > left)
    };
    // With rules only above and below its head and its end, a table has several rows between two of them.
    let has_ruled_rows = (1..lines.len()).filter(|&at| rules_above(at).next().is_some()).count() >= 2;
    let mut rows = Vec::<Vec<String>>::new();
    let mut row_start = 0;
    for (at, mut cells) in placed.into_iter().enumerate() {
        let Some(row) = rows.last_mut() else {
            rows.push(cells);
            continue;
        };
        let is_ruled_off = rules_above(at).next().is_some();
        let is_close = lines[at].y - lines[at - 1].y < 1.45 * lines[at].size;
        let is_head = row_start == 0 && (at + 1..lines.len().min(5)).any(|below| rules_above(below).next().is_some());
        let goes_on = if has_ruled_rows || is_head {
            !is_another_record(row, &cells)
        } else {
            is_close && has_wrapped(row, &cells)
        };
        if goes_on && !is_ruled_off {
            row.iter_mut().zip(&cells).for_each(|(cell, more)| add(cell, more));
            continue;
        }
        row_start = at;
        // A cell that spans rows has no rule above it, and belongs to the first of them.
        if is_ruled_off && has_ruled_rows && lines[at].y - lines[at - 1].y < 1.2 * lines[at].size {
            for (column, Column { left, right }) in columns.iter().enumerate() {
                if row[column].is_empty() && rules_above(at).all(|rule| rule.to <= *left || rule.from >= *right) {
                    row[column] = std::mem::take(&mut cells[column]);
                }
            }
        }
        rows.push(cells);
    }
    rows.retain(|row| filled(row).next().is_some());
    rows
}

/// For two lines with no rule between them, in a table that has rules.
fn is_another_record(row: &[String], cells: &[String]) -> bool {
    let shared: Vec<usize> = filled(cells).filter(|&column| !row[column].is_empty()).collect();
    let repeats_a_number = shared.iter().any(|&column| is_number(&row[column]) && is_number(&cells[column]));
    let is_as_full = shared.len() >= 2 && shared.len() == filled(row).count();
    let is_in_mid_sentence =
        shared.iter().any(|&column| cells[column].starts_with(|c: char| c.is_lowercase() || c == '('));
    let is_a_subheading =
        shared == [0] && filled(cells).count() == 1 && filled(row).any(|column| is_number(&row[column]));
    let follows_a_subheading =
        filled(row).eq([0]) && shared == [0] && (row[0].ends_with(':') || cells.iter().any(|cell| is_number(cell)));
    repeats_a_number || (!is_in_mid_sentence && (is_as_full || is_a_subheading || follows_a_subheading))
}

/// The same, in one that has none.
fn has_wrapped(row: &[String], cells: &[String]) -> bool {
    let goes_on = |column: usize| {
        let is_in_mid_sentence = cells[column].starts_with(char::is_lowercase);
        row[column].contains(' ') && !is_number(&cells[column]) && (column > 0 || is_in_mid_sentence)
    };
    filled(cells).all(goes_on) && filled(cells).count() < filled(row).count()
}
