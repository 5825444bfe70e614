//! LaTeX's maths as MathML.

use math_core::{LatexToMathML, MathCoreConfig, MathDisplay};

pub fn typeset(source: &str, display: MathDisplay) -> Result<String, String> {
    let converter = LatexToMathML::new(MathCoreConfig::default()).map_err(|_| "The renderer cannot start.")?;
    let converted = converter.convert_with_local_state(&with_percent_signs(source), display).map(|done| done.mathml);
    converted.map_err(|error| error.to_string())
}

/// To TeX a `%` hides the rest of its line. After a number, or in a formula of one line, that is never what was meant.
fn with_percent_signs(source: &str) -> String {
    let is_one_line = !source.trim().contains('\n');
    let mut escaped = String::with_capacity(source.len());
    for sign in source.chars() {
        if sign == '%' && !escaped.ends_with('\\') && (is_one_line || escaped.ends_with(|c: char| c.is_ascii_digit())) {
            escaped.push('\\');
        }
        escaped.push(sign);
    }
    escaped
}
