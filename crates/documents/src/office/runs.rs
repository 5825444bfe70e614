//! Spelling out in a Word document's text what only its formatting says, as in 10⁶ or a ticked box.

use super::package::{attribute, elements};
use roxmltree::{Document, Node};
use std::ops::Range;

const MARKUP: [&str; 4] = ["<w:vertAlign", "<w:sym", "<w:noBreakHyphen", "<w:vanish"];
/// The Symbol font's letters, in the order of the Latin ones that stand for them.
const GREEK_CAPITALS: &str = "ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ";
const GREEK: &str = "αβχδεφγηιϕκλμνοπθρστυϖωξψζ";

/// `None` if the part needs no change.
pub fn spelt_out(xml: &str) -> Option<String> {
    if !MARKUP.iter().any(|markup| xml.contains(markup)) {
        return None;
    }
    let document = Document::parse(xml).ok()?;
    let runs = elements(document.root(), "r").filter(|run| xml[run.range()].starts_with("<w:"));
    let mut edits: Vec<(Range<usize>, String)> = runs.flat_map(edits_of).collect();
    edits.sort_by_key(|(place, _)| place.start);
    let mut spelt = String::with_capacity(xml.len());
    let mut done = 0;
    for (place, text) in edits {
        // A run may stand inside an element that has been replaced already.
        let Some(before) = xml.get(done..place.start) else { continue };
        let escaped = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        spelt += before;
        spelt += &format!("<w:t xml:space=\"preserve\">{escaped}</w:t>");
        done = place.end;
    }
    Some(spelt + &xml[done..])
}

/// Elements of a run, each with the text that takes its place.
fn edits_of(run: Node) -> Vec<(Range<usize>, String)> {
    let look = run.children().find(|child| child.tag_name().name() == "rPr");
    let setting = |name: &str| look?.children().find(|child| child.tag_name().name() == name);
    let is_hidden = setting("vanish").is_some_and(|on| !matches!(attribute(on, "val"), Some("0" | "false")));
    let height = setting("vertAlign").and_then(|height| attribute(height, "val"));
    let edit = |part: Node| {
        let text = match (part.tag_name().name(), height) {
            ("t", _) if is_hidden => String::new(),
            ("t", Some("superscript")) => shifted(part.text()?, "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻", '^')?,
            ("t", Some("subscript")) => shifted(part.text()?, "₀₁₂₃₄₅₆₇₈₉₊₋", '_')?,
            ("noBreakHyphen", _) => "-".to_owned(),
            ("sym", _) => symbol(part).unwrap_or(char::REPLACEMENT_CHARACTER).to_string(),
            _ => return None,
        };
        Some((part.range(), text))
    };
    run.children().filter_map(edit).collect()
}

fn shifted(text: &str, digits: &str, mark: char) -> Option<String> {
    if !text.contains(char::is_alphanumeric) || ["st", "nd", "rd", "th"].contains(&text.trim()) {
        return None;
    }
    let small = |sign: char| if sign == ' ' { Some(' ') } else { digits.chars().nth("0123456789+-".find(sign)?) };
    text.chars().map(small).collect::<Option<String>>().or_else(|| Some(format!("{mark}({text})")))
}

fn symbol(element: Node) -> Option<char> {
    let code = u32::from_str_radix(attribute(element, "char")?, 16).ok()?;
    let low = (code & 0xff) as u8;
    Some(match (attribute(element, "font")?, low) {
        ("Symbol", b'A'..=b'Z') => GREEK_CAPITALS.chars().nth(usize::from(low - b'A'))?,
        ("Symbol", b'a'..=b'z') => GREEK.chars().nth(usize::from(low - b'a'))?,
        ("Symbol", 0x2d) => '−',
        ("Symbol", 0xa3) => '≤',
        ("Symbol", 0xa5) => '∞',
        ("Symbol", 0xae) | ("Wingdings", 0xe0) => '→',
        ("Symbol", 0xb0) => '°',
        ("Symbol", 0xb1) => '±',
        ("Symbol", 0xb3) => '≥',
        ("Symbol", 0xb4) => '×',
        ("Symbol", 0xb7) => '•',
        ("Symbol", 0xb9) => '≠',
        ("Wingdings", 0x6f | 0xa8) => '☐',
        ("Wingdings", 0xfb) => '✗',
        ("Wingdings", 0xfc) => '✓',
        ("Wingdings", 0x78 | 0xfd) => '☒',
        ("Wingdings", 0xfe) => '☑',
        (font, _) if font == "Symbol" || font.contains("dings") || code >= 0xf000 => return None,
        _ => char::from_u32(code).filter(|sign| !sign.is_control())?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn what_a_reader_sees_is_in_the_text() {
        let runs = r#"<w:r><w:t>10</w:t></w:r>
            <w:r><w:rPr><w:vertAlign w:val="superscript"/></w:rPr><w:t>6</w:t></w:r>
            <w:r><w:sym w:font="Symbol" w:char="F06D"/><w:t>g</w:t><w:noBreakHyphen/><w:t>x</w:t></w:r>
            <w:r><w:rPr><w:vertAlign w:val="subscript"/></w:rPr><w:t>i&lt;n</w:t></w:r>
            <w:r><w:rPr><w:vanish/></w:rPr><w:t>hidden</w:t></w:r>
            <w:r><w:sym w:font="Wingdings" w:char="F0FE"/></w:r>"#;
        let xml = spelt_out(&format!(r#"<w:p xmlns:w="word">{runs}</w:p>"#)).unwrap();
        let document = Document::parse(&xml).unwrap();
        let text: String = elements(document.root(), "t").filter_map(|part| part.text()).collect();
        assert_eq!(text, "10⁶μg-x_(i<n)☑");
    }

    proptest! {
        #![proptest_config(seeded::config(500))]

        #[test]
        fn any_run_is_spelt_out_as_xml_that_can_be_read(
            look in prop::sample::select(vec![
                "",
                "<w:vanish/>",
                r#"<w:vertAlign w:val="superscript"/>"#,
                r#"<w:vertAlign w:val="subscript"/>"#,
            ]),
            text in "(1|-| |th|é|日|&amp;|&lt;|\\]\\]&gt;){0,5}",
            font in "Symbol|Wingdings|Arial",
            code in prop_oneof![0..0x100_u32, 0xf000..0xf100_u32],
            inner in "(<w:r><w:noBreakHyphen/></w:r>)?",
        ) {
            let sign = format!(r#"<w:sym w:font="{font}" w:char="{code:04X}">{inner}</w:sym>"#);
            let xml = format!(r#"<w:p xmlns:w="word"><w:r><w:rPr>{look}</w:rPr><w:t>{text}</w:t>{sign}</w:r></w:p>"#);
            let spelt = spelt_out(&xml).unwrap();
            let document = Document::parse(&spelt).unwrap();
            let parts: Vec<&str> = elements(document.root(), "t").map(|part| part.text().unwrap_or_default()).collect();
            prop_assert_eq!(parts.len(), 2);
            prop_assert_eq!(parts[0].is_empty(), text.is_empty() || look == "<w:vanish/>");
            prop_assert_eq!(parts[1].chars().count(), 1);
        }
    }
}
