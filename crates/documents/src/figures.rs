//! Diagrams as SVG, and maths as MathML.

use layout::backends::svg::SVGWriter;
use layout::gv::{DotParser, GraphBuilder};
use math_core::{LatexToMathML, MathCoreConfig, MathDisplay};
use merman::svg::{RootBackgroundPostprocessor, SvgPipeline};
use merman::{
    Engine, MermaidConfig, OperationControl, ParseOptions, RenderOutput, RenderRequest, Renderer, SvgRequest,
};
use protocol::{Figure, Notation, RenderParams, RenderResponse, Rendered};

const MAX_ERROR_CHARS: usize = 200;

pub fn render(input: &[u8]) -> serde_json::Result<Vec<u8>> {
    let RenderParams { figures } = serde_json::from_slice(input)?;
    let draw = |Figure { notation, source }: &Figure| {
        let drawn = std::panic::catch_unwind(|| match notation {
            Notation::Mermaid => mermaid(source),
            Notation::Dot => dot(source),
            Notation::Math => maths(source, MathDisplay::Block),
            Notation::InlineMath => maths(source, MathDisplay::Inline),
        });
        let short = |error: String| {
            Rendered::Error(error.lines().next().unwrap_or_default().chars().take(MAX_ERROR_CHARS).collect())
        };
        match drawn {
            Ok(Ok(markup)) => Rendered::Markup(markup),
            Ok(Err(error)) => short(error),
            Err(_) => short("The renderer cannot lay this out.".to_owned()),
        }
    };
    serde_json::to_vec(&RenderResponse { figures: figures.iter().map(draw).collect() })
}

/// Always light, as the colours that models write are: the page inverts it for the dark theme.
fn mermaid(source: &str) -> Result<String, String> {
    let colours = serde_json::json!({
        "primaryColor": "#eeeefe",
        "primaryBorderColor": "#8c8c9b",
        "primaryTextColor": "#1d1d27",
        "lineColor": "#5d5d6d",
        "secondaryColor": "#f7f7f9",
        "tertiaryColor": "#ffffff",
        "clusterBorder": "#c8c8d4",
        "fontFamily": "Arial, sans-serif",
    });
    let config = serde_json::json!({
        "theme": "base", "layout": "dagre", "look": "classic", "htmlLabels": false, "themeVariables": colours,
        // Otherwise an edge shows through its label.
        "themeCSS": ".edgeLabel rect { opacity: 1 }",
    });
    let renderer = Renderer::new()
        .with_engine(Engine::new().with_site_config(MermaidConfig::from_value(config)))
        .with_parse_options(ParseOptions::strict());
    let pipeline = Some(SvgPipeline::resvg_safe().with_postprocessor(RootBackgroundPostprocessor::new("transparent")));
    match renderer.render(RenderRequest::svg(
        source,
        OperationControl::new(),
        SvgRequest { pipeline, ..SvgRequest::default() },
    )) {
        Ok(RenderOutput::Svg(Some(drawn))) => Ok(drawn.svg().to_owned()),
        Ok(_) => Err("This is no Mermaid diagram.".to_owned()),
        Err(error) => Err(error.to_string()),
    }
}

fn dot(source: &str) -> Result<String, String> {
    let mut builder = GraphBuilder::new();
    let mut svg = SVGWriter::new();
    let explain = |error: String| {
        if error == "port" {
            "An edge needs one node at each end; a -> {b c} is not supported.".to_owned()
        } else {
            error
        }
    };
    builder.visit_graph(&DotParser::new(source).process().map_err(explain)?);
    builder.get().do_it(false, false, false, &mut svg);
    Ok(svg.finalize().replace("Times, serif", "Arial, sans-serif"))
}

fn maths(source: &str, display: MathDisplay) -> Result<String, String> {
    let converter = LatexToMathML::new(MathCoreConfig::default()).map_err(|_| "The renderer cannot start.")?;
    converter
        .convert_with_local_state(source, display)
        .map(|converted| converted.mathml)
        .map_err(|error| error.to_string())
}
