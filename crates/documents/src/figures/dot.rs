//! DOT, drawn by a port of Graphviz itself.

use graphviz_pure::{Diagnostic, DiagnosticLevel, GlobalAttrs};

/// In a warning, these mean that a part of the picture is missing.
const LOSSES: [&str; 3] = ["image", "shapefile", "No such file"];

pub fn draw(source: &str) -> Result<String, String> {
    // As SVG, Graphviz would give only the first.
    if graphviz_pure::parse_dot_all(source, &GlobalAttrs::default()).is_ok_and(|graphs| graphs.output().len() > 1) {
        return Err("Each graph needs a block of its own.".to_owned());
    }
    let drawn =
        graphviz_pure::render_dot_all(source, "dot", "svg", &defaults(source)).map_err(|error| error.to_string())?;
    let (mut graphs, diagnostics) = drawn.into_parts();
    if diagnostics.iter().any(|diagnostic| LOSSES.iter().any(|loss| diagnostic.message().contains(loss))) {
        return Err("A graph cannot load images.".to_owned());
    }
    if let Some(error) = diagnostics.iter().find(|diagnostic| is_an_error(diagnostic)) {
        return Err(error.message().to_owned());
    }
    graphs.pop().ok_or_else(|| "This is no DOT graph.".to_owned())
}

/// These would override the graph's own, so each is given only to one that does not mention it.
fn defaults(source: &str) -> GlobalAttrs {
    let mut defaults = GlobalAttrs::default();
    for (name, value) in [("bgcolor", "transparent"), ("pad", "0.15"), ("fontname", "Helvetica")] {
        if !source.contains(name) {
            defaults.graph.insert(name.to_owned(), value.to_owned());
        }
    }
    if !source.contains("fontname") {
        defaults.node.insert("fontname".to_owned(), "Helvetica".to_owned());
        defaults.edge.insert("fontname".to_owned(), "Helvetica".to_owned());
    }
    defaults
}

/// Graphviz goes on after some, such as a label that it cannot read.
fn is_an_error(diagnostic: &Diagnostic) -> bool {
    diagnostic.level() == DiagnosticLevel::Error
}
