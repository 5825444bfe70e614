//! Text that must not deceive its reader.

use crate::markdown::escape;

/// Text as HTML, with the characters that hide or reorder other text spelt out.
pub fn revealed(text: &str) -> String {
    revealed_in_html(&escape(text))
}

/// The same for what is HTML already.
pub fn revealed_in_html(text: &str) -> String {
    let mut html = String::with_capacity(text.len());
    for part in text.split_inclusive(is_deceptive) {
        let Some(last) = part.chars().next_back().filter(|&last| is_deceptive(last)) else {
            html += part;
            continue;
        };
        html += &part[..part.len() - last.len_utf8()];
        html += &format!("<span class=\"invisible\">U+{:04X}</span>", last as u32);
    }
    html
}

fn is_deceptive(character: char) -> bool {
    match character {
        ' ' | '\n' | '\t' => false,
        '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}' => true,
        '\u{180b}'..='\u{180f}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}' => true,
        '\u{2800}' | '\u{3164}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' | '\u{ffa0}' | '\u{fff9}'..='\u{fffb}' => true,
        '\u{1d173}'..='\u{1d17a}' | '\u{e0000}'..='\u{e0fff}' => true,
        _ => character.is_control() || character.is_whitespace(),
    }
}
