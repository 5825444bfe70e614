//! Diagrams as SVG, and maths as MathML. What cannot be drawn as it is written gives an error, and no picture.

mod dot;
mod maths;
mod mermaid;

use math_core::MathDisplay;
use protocol::{Figure, Notation, RenderParams, RenderResponse, Rendered};

const MAX_ERROR_CHARS: usize = 200;

pub fn render(input: &[u8]) -> serde_json::Result<Vec<u8>> {
    let RenderParams { figures } = serde_json::from_slice(input)?;
    serde_json::to_vec(&RenderResponse { figures: figures.iter().map(draw).collect() })
}

fn draw(Figure { notation, source }: &Figure) -> Rendered {
    let drawn = std::panic::catch_unwind(|| match notation {
        Notation::Mermaid => mermaid::draw(source),
        Notation::Dot => dot::draw(source),
        Notation::Math => maths::typeset(source, MathDisplay::Block),
        Notation::InlineMath => maths::typeset(source, MathDisplay::Inline),
    });
    match drawn.unwrap_or_else(|_| Err("The renderer cannot lay this out.".to_owned())) {
        Ok(markup) => Rendered::Markup(markup),
        Err(error) => Rendered::Error(error.lines().next().unwrap_or_default().chars().take(MAX_ERROR_CHARS).collect()),
    }
}
