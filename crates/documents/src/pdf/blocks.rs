//! From the lines of one column to headings, paragraphs, lists, code and tables.

use super::pieces::{Line, list_mark};
use super::rules::Rules;
use super::tables;
use support::fenced;

pub fn markdown(mut lines: &[Line], rules: &Rules, body_size: f64) -> Vec<String> {
    let mut blocks = Vec::new();
    let mut indents = Vec::new();
    while !lines.is_empty() {
        let (length, block) = code(lines)
            .or_else(|| tables::starting(lines, rules, body_size))
            .unwrap_or_else(|| paragraph(lines, rules, body_size, &mut indents));
        blocks.push(block);
        lines = &lines[length..];
    }
    blocks
}

/// Lines in a typewriter's font keep their indentation and their columns.
fn code(lines: &[Line]) -> Option<(usize, String)> {
    let pitch = lines[0].cells[0].pitch?;
    let is_code =
        |line: &&Line| line.cells.iter().all(|cell| cell.pitch.is_some_and(|own| (own / pitch - 1.0).abs() < 0.1));
    let code = &lines[..lines.iter().take_while(is_code).count()];
    if code.len() < 2 {
        return None;
    }
    let margin = code.iter().map(Line::left).fold(f64::MAX, f64::min);
    let leading = code.windows(2).map(|pair| pair[1].y - pair[0].y).fold(f64::MAX, f64::min);
    let mut text = String::new();
    for (at, line) in code.iter().enumerate() {
        if at > 0 && line.y - code[at - 1].y > 1.7 * leading {
            text.push('\n');
        }
        let mut row = String::new();
        for cell in &line.cells {
            let column = ((cell.left - margin) / pitch).round().min(400.0) as usize;
            let spaces = column.saturating_sub(row.chars().count()).max(usize::from(!row.is_empty()));
            row += &(" ".repeat(spaces) + &cell.text);
        }
        text += &(row + "\n");
    }
    Some((code.len(), fenced("", &text)))
}

/// `indents` are the left edges of the list items that are open.
fn paragraph(lines: &[Line], rules: &Rules, body_size: f64, indents: &mut Vec<f64>) -> (usize, String) {
    let first = &lines[0];
    let goes_on = |at: &usize| {
        let last = &lines[at - 1];
        let line = &lines[*at];
        line.y - last.y < 1.6 * line.size
            && (line.size - first.size).abs() < 0.1 * line.size
            && line.left() < last.right()
            && line.right() > last.left()
            && list_mark(&line.cells[0].text).is_none()
            && code(&lines[*at..]).is_none()
            && tables::starting(&lines[*at..], rules, body_size).is_none()
    };
    let length = 1 + (1..lines.len()).take_while(goes_on).count();
    let texts: Vec<String> = lines[..length].iter().map(Line::text).collect();
    let mut open = std::mem::take(indents);
    let level = [1.7, 1.3, 1.12].iter().position(|ratio| first.size >= body_size * ratio);
    if let Some(level) =
        level.filter(|_| length <= 3 && texts.concat().len() <= 200 && texts[0].contains(char::is_alphabetic))
    {
        return (length, format!("{} {}", "#".repeat(level + 1), texts.join(" ")));
    }
    let text = texts.join("\n");
    let Some((mark, rest)) = list_mark(&text) else { return (length, text) };
    open.retain(|left| (first.size..12.0 * first.size).contains(&(first.left() - left)));
    let item = format!("{}{mark} {rest}", "    ".repeat(open.len()));
    open.push(first.left());
    *indents = open;
    (length, item)
}
