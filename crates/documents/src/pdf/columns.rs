//! Telling a page's columns, which are read one after the other, from a table's, which are read across.
//!
//! Taking columns for a table only makes them awkward to read, while taking a table for columns parts each name from
//! its amount. So a gap parts columns only where running text wraps beside it.

use super::pieces::{Line, Piece, lines};
use super::rules::Rules;
use std::ops::Range;

/// In ems.
const MIN_GUTTER: f64 = 0.65;
const MIN_COLUMN_WIDTH: f64 = 8.0;
const MAX_DEPTH: usize = 8;
/// Of one region, the tallest first.
const MAX_GUTTERS_TRIED: usize = 40;

/// A strip that no text crosses, beside a run of bands.
struct Gutter {
    bands: Range<usize>,
    left: f64,
    right: f64,
}

/// The parts of a page, in the order of reading.
pub fn split<'a>(pieces: Vec<&'a Piece>, rules: &Rules) -> Vec<Vec<&'a Piece>> {
    let mut parts = Vec::new();
    split_into(pieces, rules, 0, &mut parts);
    parts
}

fn split_into<'a>(mut pieces: Vec<&'a Piece>, rules: &Rules, depth: usize, parts: &mut Vec<Vec<&'a Piece>>) {
    pieces.sort_by(|own, other| own.top().total_cmp(&other.top()));
    let bands = bands(&pieces);
    for gutter in gutters(&bands).iter().take(if depth < MAX_DEPTH { MAX_GUTTERS_TRIED } else { 0 }) {
        let mut beside = bands[gutter.bands.clone()].concat();
        beside.sort_by_key(|piece| piece.order);
        let is_left = |piece: &Piece| piece.left < gutter.left;
        if !parts_columns(&beside, gutter, rules) {
            continue;
        }
        split_into(bands[..gutter.bands.start].concat(), rules, depth + 1, parts);
        // In the order of drawing, what follows both columns comes last, though it may stand under the first.
        for run in beside.chunk_by(|own, next| is_left(own) == is_left(next)) {
            split_into(run.to_vec(), rules, depth + 1, parts);
        }
        return split_into(bands[gutter.bands.end..].concat(), rules, depth + 1, parts);
    }
    parts.extend((!pieces.is_empty()).then_some(pieces));
}

/// Pieces whose heights overlap, from the top.
fn bands<'a, 'b>(sorted: &'b [&'a Piece]) -> Vec<&'b [&'a Piece]> {
    let mut bottom = f64::MIN;
    let overlaps = |own: &&Piece, next: &&Piece| {
        bottom = bottom.max(own.y);
        next.top() < bottom
    };
    sorted.chunk_by(overlaps).collect()
}

fn gaps(band: &[&Piece]) -> Vec<(f64, f64)> {
    let mut sorted = band.to_vec();
    sorted.sort_by(|own, other| own.left.total_cmp(&other.left));
    let mut gaps = Vec::new();
    let mut edge = f64::NEG_INFINITY;
    for piece in sorted {
        gaps.push((edge, piece.left));
        edge = edge.max(piece.right);
    }
    gaps.push((edge, f64::INFINITY));
    gaps
}

/// Those with text on both sides, the ones beside most text first.
fn gutters(bands: &[&[&Piece]]) -> Vec<Gutter> {
    let mut closed = Vec::new();
    let mut open = Vec::<Gutter>::new();
    for (at, band) in bands.iter().enumerate() {
        let min_width = MIN_GUTTER * band.iter().map(|piece| piece.size).fold(10.0, f64::min);
        let gaps: Vec<(f64, f64)> = gaps(band).into_iter().filter(|(left, right)| right - left >= min_width).collect();
        let mut still_open = Vec::<Gutter>::new();
        for gutter in open {
            let narrowed = gaps.iter().map(|(left, right)| (left.max(gutter.left), right.min(gutter.right)));
            let bands = gutter.bands.start..at + 1;
            let count = still_open.len();
            let wide_enough = narrowed.filter(|(left, right)| right - left >= min_width);
            still_open.extend(wide_enough.map(|(left, right)| Gutter { bands: bands.clone(), left, right }));
            if still_open.len() == count {
                closed.push(gutter);
            }
        }
        for (left, right) in gaps {
            // A sliver of a gap that was open before says nothing of the rest of it.
            let is_known = |gutter: &Gutter| gutter.left < left + min_width && gutter.right > right - min_width;
            if !still_open.iter().any(|gutter| is_known(gutter) || (gutter.left, gutter.right) == (left, right)) {
                still_open.push(Gutter { bands: at..at + 1, left, right });
            }
        }
        // Of two that have narrowed to the same strip, the older is the taller.
        still_open.sort_by(|own, other| own.left.total_cmp(&other.left).then(own.bands.start.cmp(&other.bands.start)));
        still_open.dedup_by(|next, last| (next.left, next.right) == (last.left, last.right));
        open = still_open;
    }
    closed.extend(open);
    closed.retain(|gutter| gutter.left.is_finite() && gutter.right.is_finite());
    let pieces_beside = |gutter: &Gutter| bands[gutter.bands.clone()].iter().map(|band| band.len()).sum::<usize>();
    closed.sort_by_cached_key(|gutter| std::cmp::Reverse(pieces_beside(gutter)));
    closed
}

/// `beside` is in the order of drawing.
fn parts_columns(beside: &[&Piece], gutter: &Gutter, rules: &Rules) -> bool {
    let is_left = |piece: &&Piece| piece.left < gutter.left;
    let crossings = beside.windows(2).filter(|pair| is_left(&pair[0]) != is_left(&pair[1])).count();
    let (left, right): (Vec<&Piece>, Vec<&Piece>) = beside.iter().copied().partition(is_left);
    if left.is_empty() || right.is_empty() || crossings > 3 + left.len().min(right.len()) / 4 {
        return false;
    }
    let [left, right] = [left, right].map(|side| lines(&side, rules));
    let top = left[0].y.max(right[0].y);
    let bottom = left[left.len() - 1].y.min(right[right.len() - 1].y);
    let crosses = |rule: &&super::rules::Rule| rule.from < gutter.left && rule.to > gutter.right;
    if rules.across(top, bottom).iter().filter(crosses).count() >= 2 {
        return false;
    }
    // Where there are more columns, it is the nearest on each side that counts.
    let wraps_left = wraps(&left.iter().filter_map(|line| line.cells.last()).collect::<Vec<_>>());
    let wraps_right = wraps(&right.iter().map(|line| &line.cells[0]).collect::<Vec<_>>());
    match (wraps_left, wraps_right) {
        (0, 0) => false,
        (0, count) => count >= 3 && !is_level_with(&left, &right),
        (count, 0) => count >= 3 && !is_level_with(&right, &left),
        (left_count, right_count) => crossings < left_count + right_count,
    }
}

/// How many of the cells fill the width of a column of text, and go on in mid-sentence on the next line.
fn wraps(cells: &[&Piece]) -> usize {
    let mut widths: Vec<f64> = cells.iter().map(|cell| cell.right - cell.left).collect();
    widths.sort_by(f64::total_cmp);
    let full_width = widths[widths.len() * 9 / 10];
    let goes_on = |pair: &&[&Piece]| {
        let [own, next] = pair else { return false };
        own.right - own.left > (0.8 * full_width).max(MIN_COLUMN_WIDTH * own.size)
            && next.y - own.y < 2.1 * own.size
            && next.text.starts_with(|c: char| c.is_alphabetic() && !c.is_uppercase())
    };
    cells.windows(2).filter(goes_on).count()
}

/// Whether nearly each of the lines has its partner on the other side, as in a table.
fn is_level_with(lines: &[Line], others: &[Line]) -> bool {
    let has_partner = |line: &&Line| {
        let nearest = others.partition_point(|other| other.y < line.y - 0.2 * line.size);
        others.get(nearest).is_some_and(|other| other.y < line.y + 0.2 * line.size)
    };
    4 * lines.iter().filter(has_partner).count() >= 3 * lines.len()
}
