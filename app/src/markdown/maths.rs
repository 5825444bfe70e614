//! Telling maths from prices and variables.

/// Also bounds the search for a closing mark.
const LONGEST_BYTES: usize = 4000;

/// Adds prose with `\(…\)` and `\[…\]` in dollars, and with each dollar that is no maths escaped.
pub fn mark(mut rest: &str, output: &mut String) {
    while let Some(at) = rest.find(['$', '\\']) {
        *output += &rest[..at];
        rest = &rest[at..];
        let follows_a_price = rest.starts_with('$') && output.ends_with(|c: char| c.is_ascii_digit());
        let found = formula(&rest[..rest.floor_char_boundary(LONGEST_BYTES)]).filter(|_| !follows_a_price);
        let taken = if let Some((source, mark, length)) = found {
            // On one line, so that a line of it that starts with `-` or `=` is no block.
            *output += &[mark, &on_one_line(source), mark].concat();
            length
        } else if rest.starts_with('$') {
            *output += "\\$";
            1
        } else {
            let escape = rest.ceil_char_boundary(2);
            *output += &rest[..escape];
            escape
        };
        rest = &rest[taken..];
    }
    *output += rest;
}

/// Without the marks of a quotation around it, and without its comments, which end with their lines.
fn on_one_line(source: &str) -> String {
    let is_quoted = source.lines().skip(1).all(|line| line.trim_start().starts_with('>'));
    let mut joined = String::new();
    for (number, mut line) in source.lines().enumerate() {
        if is_quoted && number > 0 {
            line = line.trim_start_matches(['>', ' ']);
        }
        // After a number it means percent, whatever TeX would make of it.
        let is_comment = |at: &usize| !line[..*at].ends_with(|c: char| c == '\\' || c.is_ascii_digit());
        let end = line.match_indices('%').map(|(at, _)| at).find(is_comment).filter(|_| source.contains('\n'));
        joined += &line[..end.unwrap_or(line.len())];
        joined.push(' ');
    }
    joined.trim().to_owned()
}

/// The source, its mark in dollars and the length of the formula that `text` starts with.
fn formula(text: &str) -> Option<(&str, &'static str, usize)> {
    let forms = [("$$", "$$", "$$"), ("\\[", "\\]", "$$"), ("\\(", "\\)", "$"), ("$", "$", "$")];
    let (open, close, mark) = forms.into_iter().find(|(open, ..)| text.starts_with(open))?;
    let (source, after) = text[open.len()..].split_once(close)?;
    let is_maths = match open {
        "$" => {
            !is_a_price(source)
                && source.trim() == source
                && !source.contains('\n')
                && !source.ends_with('\\')
                && !after.starts_with(|c: char| c.is_ascii_alphanumeric() || "{(".contains(c))
        }
        // `\[1\]` is a footnote.
        "\\[" => source.contains(['\\', '^', '_', '=']) || source.starts_with(char::is_whitespace),
        _ => true,
    };
    (is_maths && !source.trim().is_empty() && !source.contains("\n\n")).then_some((
        source,
        mark,
        text.len() - after.len(),
    ))
}

/// A number and then words, with nothing that only maths has.
fn is_a_price(source: &str) -> bool {
    let has_words = source.split(|c: char| !c.is_alphabetic()).any(|word| word.len() > 1);
    source.starts_with(|c: char| c.is_ascii_digit())
        && has_words
        && source.contains(' ')
        && !source.contains(['\\', '^', '_', '=', '+'])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::markdown::to_html;
    use proptest::prelude::*;

    #[test]
    fn prices_stay_prices() {
        for text in [
            "$5 and $10",
            "R$ 12 ou R$ 15",
            "$2bn to $4bn",
            "$HOME/$USER",
            "$5-$10",
            "${A}/${B}",
            "10$-20$",
            "$5 (US$)",
            "$5/month or 50$/year",
        ] {
            assert_eq!(to_html(text), format!("<p>{text}</p>\n"));
        }
    }

    #[test]
    fn maths_is_marked_outside_code() {
        for text in [
            "$x^2$",
            "\\(x^2\\)",
            "$$x^2$$",
            "\\[\nx^2\n\\]",
            "$5 or $x^2$",
            "> $$\n> x^2\n> $$",
            "$$\n% A square.\nx^2\n$$",
        ] {
            assert!(to_html(text).contains("data-language=\"math\">x^2</code>"), "{text}");
        }
        assert!(to_html("\\[ x \\]").contains("math\">x</code>") && !to_html("\\[1\\]").contains("math"));
        assert_eq!(to_html("`\\(x\\) $y$`"), "<p><code>\\(x\\) $y$</code></p>\n");
    }

    proptest! {
        #![proptest_config(seeded::config(1000))]

        #[test]
        fn marking_loses_no_word(
            text in seeded::text(&["$", "$$", "\\(", "\\)", "\\[", "\\]", "\\", "x^2", "5", "é", " ", "\n", "> "], 14),
        ) {
            // A comment in a formula is dropped on purpose.
            let text = text.replace('%', "");
            let mut marked = String::new();
            mark(&text, &mut marked);
            let letters = |text: &str| text.replace(|sign: char| !sign.is_alphanumeric(), "");
            prop_assert_eq!(letters(&marked), letters(&text));
        }
    }
}
