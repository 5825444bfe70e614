//! Mermaid. It is always light, as the colours that models write are: the page inverts it for the dark theme.

use merman::svg::{RootBackgroundPostprocessor, SvgPipeline};
use merman::{
    Engine, MermaidConfig, OperationControl, ParseOptions, RenderOutput, RenderRequest, Renderer, SvgRequest,
};
use serde_json::{Value, json};

/// The tags that labels use as tags.
const FORMATTING: [&str; 10] = ["b", "i", "u", "em", "strong", "code", "small", "sub", "sup", "span"];
/// Apart from each other and from the page, and pale enough for dark text.
const SERIES: [&str; 12] = [
    "#a5b4fc", "#fcd34d", "#86efac", "#fda4af", "#7dd3fc", "#fdba74", "#d8b4fe", "#5eead4", "#bef264", "#f9a8d4",
    "#cbd5e1", "#d6b98c",
];
/// Letters that look like angle brackets, and stand in for them while the diagram is laid out.
const OPENER: char = 'ᐸ';
const CLOSER: char = 'ᐳ';
const TEXT: &str = "#1d1d27";

pub fn draw(source: &str) -> Result<String, String> {
    let config = json!({
        "theme": "base", "look": "classic", "htmlLabels": false, "themeVariables": colours(),

        "layout": "dagre",
        // Otherwise an edge shows through its label.
        "themeCSS": ".edgeLabel rect { opacity: 1 } ",
    });
    let renderer = Renderer::new()
        .with_engine(Engine::new().with_site_config(MermaidConfig::from_value(config)))
        .with_parse_options(ParseOptions::strict());
    let pipeline = Some(SvgPipeline::resvg_safe().with_postprocessor(RootBackgroundPostprocessor::new("transparent")));
    let request = SvgRequest { pipeline, ..SvgRequest::default() };
    match renderer.render(RenderRequest::svg(&without_tags(source), OperationControl::new(), request)) {
        Ok(RenderOutput::Svg(Some(drawn))) => Ok(finished(drawn.svg())),
        Ok(_) => Err("This is no Mermaid diagram.".to_owned()),
        // The library would tell the reader how to build it.
        Err(error) if error.to_string().contains("feature") => {
            Err("This kind of diagram is not drawn here.".to_owned())
        }
        Err(error) if error.to_string().contains("`math`") => Err("Maths inside a diagram is not drawn.".to_owned()),
        Err(error) => Err(error.to_string()),
    }
}

fn finished(svg: &str) -> String {
    // A label would lose letters where the reader's font is a little wider than the one it was measured in.
    let unclipped = svg.replace(r#"style="overflow:hidden;"#, r#"style="overflow:visible;"#);
    unclipped.replace(OPENER, "&lt;").replace(CLOSER, "&gt;")
}

fn colours() -> Value {
    let mut colours = json!({
        "primaryColor": "#eeeefe",
        "primaryBorderColor": "#8c8c9b",
        "primaryTextColor": TEXT,
        "lineColor": "#5d5d6d",
        "secondaryColor": "#f7f7f9",
        "tertiaryColor": "#ffffff",
        "clusterBorder": "#c8c8d4",
        "fontFamily": "Arial, sans-serif",
        "pieOpacity": "1",
        "xyChart": { "backgroundColor": "transparent", "plotColorPalette": "#818cf8,#d97706,#16a34a,#e11d48,#0284c7" },
    });
    for (number, colour) in SERIES.into_iter().enumerate() {
        for name in [
            format!("pie{}", number + 1),
            format!("cScale{number}"),
            format!("git{number}"),
            format!("fillType{number}"),
        ] {
            colours[name] = colour.into();
        }
        for name in [format!("cScaleLabel{number}"), format!("gitBranchLabel{number}")] {
            colours[name] = TEXT.into();
        }
    }
    colours
}

/// Mermaid takes the `<T>` of `Vec<T>` for a tag and drops it, and without HTML it spells out a `<b>`.
fn without_tags(source: &str) -> String {
    let mut plain = String::with_capacity(source.len());
    let mut open_brackets = 0;
    let mut rest = source;
    while let Some(sign) = rest.chars().next() {
        rest = &rest[sign.len_utf8()..];
        let name = if sign == '<' && !plain.ends_with('<') { tag_name(rest) } else { None };
        match name {
            Some(name) if name.eq_ignore_ascii_case("br") => plain.push(sign),
            // `<b>` is a type unless something closes it.
            Some(name) if FORMATTING.contains(&name) && source.contains(&format!("</{name}>")) => {
                rest = rest.split_once('>').map_or(rest, |(_, after)| after);
            }
            Some(_) => {
                open_brackets += 1;
                plain.push(OPENER);
            }
            None if sign == '>' && open_brackets > 0 && !plain.ends_with(['-', '=']) => {
                open_brackets -= 1;
                plain.push(CLOSER);
            }
            None => {
                if sign == '\n' {
                    open_brackets = 0;
                }
                plain.push(sign);
            }
        }
    }
    plain
}

/// The word after a `<`, if a `>` follows on its line.
fn tag_name(after: &str) -> Option<&str> {
    let (tag, _) = after.lines().next()?.split_once('>')?;
    let name = tag.trim_start_matches('/').split(|c: char| !c.is_alphanumeric()).next()?;
    (name.starts_with(char::is_alphabetic) && !tag.ends_with(['-', '='])).then_some(name)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(seeded::config(1000))]

        #[test]
        fn a_diagram_without_formatting_loses_no_sign(
            source in seeded::text(&["<", ">", "Vec", "<T>", "<b>", "<br>", "-->", "=>", "<<", "\n", " ", "é"], 12),
        ) {
            let restored = |text: &str| text.replace(OPENER, "<").replace(CLOSER, ">");
            if !source.contains("</") {
                prop_assert_eq!(restored(&without_tags(&source)), restored(&source));
            }
        }
    }
}
