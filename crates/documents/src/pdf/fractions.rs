//! A fraction is words above and below a short rule, with the rest of its formula level with that.

use super::rules::{Rule, Rules};
use super::words::{WORD_GAP, Word};
use std::ops::Range;

/// More words than this are no half of a fraction.
const MAX_WORDS: usize = 30;

/// Makes one word of each, as in `(a + b)/2`.
pub fn join(words: &mut Vec<Word>, rules: &Rules) {
    let mut bars: Vec<Rule> = rules.horizontal.iter().copied().filter(|rule| rule.to - rule.from < 300.0).collect();
    // The inner ones first.
    bars.sort_by(|own, other| (own.to - own.from).total_cmp(&(other.to - other.from)));
    for bar in bars.into_iter().take(300) {
        if let Some((parts, fraction)) = fraction_at(words, bar) {
            words.splice(parts, [fraction]);
        }
    }
}

/// Typesetters draw the upper half and then the lower one, right after what leads up to them.
fn fraction_at(words: &[Word], bar: Rule) -> Option<(Range<usize>, Word)> {
    let is_within = |word: &Word| word.left > bar.from - 1.0 && word.right < bar.to + 1.0;
    let is_above = |word: &&Word| is_within(word) && (0.0..1.7 * word.size).contains(&(bar.at - word.y));
    let is_below = |word: &&Word| is_within(word) && (0.0..2.0 * word.size).contains(&(word.y - bar.at));
    let middle = 1 + words.windows(2).position(|pair| is_above(&&pair[0]) && is_below(&&pair[1]))?;
    let start = middle - words[..middle].iter().rev().take(MAX_WORDS).take_while(is_above).count();
    let end = middle + words[middle..].iter().take(MAX_WORDS).take_while(is_below).count();
    let is_level = |word: &&Word| {
        let distance = (bar.from - word.right).max(word.left - bar.to);
        (0.15..0.4).contains(&((word.y - bar.at) / word.size)) && (-1.0..word.size).contains(&distance)
    };
    let beside = words[..start].last().into_iter().chain(words.get(end)).find(is_level)?;
    // A table's rule is wider than the text on either side of it.
    let spans_the_bar = |half: &[Word]| {
        half[0].left < bar.from + 0.2 * beside.size && half[half.len() - 1].right > bar.to - 0.2 * beside.size
    };
    if !spans_the_bar(&words[start..middle]) && !spans_the_bar(&words[middle..end]) {
        return None;
    }
    let text = format!("{}/{}", half(&words[start..middle]), half(&words[middle..end]));
    Some((start..end, Word { text, left: bar.from, right: bar.to, has_space_after: false, ..beside.clone() }))
}

fn half(words: &[Word]) -> String {
    let mut text = words[0].text.clone();
    let mut base = &words[0];
    for (last, word) in words.iter().zip(&words[1..]) {
        match script(base.y, base.size, word) {
            Some(marked) => text += &marked,
            None => {
                base = word;
                text += if word.left - last.right > WORD_GAP * word.size { " " } else { "" };
                text += &word.text;
            }
        }
    }
    if text.chars().all(char::is_alphanumeric) { text } else { format!("({text})") }
}

/// `^2` or `_{ij}`, if the word is a superscript or subscript of text of this baseline and size. Without the mark,
/// ten to the sixth would read as 106.
pub fn script(y: f64, size: f64, word: &Word) -> Option<String> {
    let rise = (y - word.y) / size;
    if word.size > 0.9 * size || !(0.1..0.75).contains(&rise.abs()) {
        return None;
    }
    let is_plain = !word.text.contains(char::is_alphanumeric) || ["st", "nd", "rd", "th"].contains(&word.text.as_str());
    let mark = if rise > 0.0 { '^' } else { '_' };
    Some(match word.text.chars().count() {
        _ if is_plain && rise > 0.0 && !word.text.contains(['+', '−', '-']) => word.text.clone(),
        1 => format!("{mark}{}", word.text),
        _ => format!("{mark}{{{}}}", word.text),
    })
}
