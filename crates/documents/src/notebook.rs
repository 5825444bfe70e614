//! A Jupyter notebook as its cells and their text output, and the way from a passage of that back to its JSON.

use super::Extracted;
use serde_json::Value;
use support::fenced;
use support::{clip, counted};

/// Of one output. A training loop prints megabytes.
const MAX_OUTPUT_BYTES: usize = 20_000;

#[derive(Default)]
struct LeftOut {
    outputs: usize,
    clipped: usize,
}

pub fn extract(bytes: &[u8]) -> Result<Extracted, String> {
    let (json, ..) = encoding_rs::UTF_8.decode(bytes);
    let notebook: Value = serde_json::from_str(&json)
        .map_err(|error| format!("it is damaged, or no notebook ({error}). Save it again"))?;
    let cells = notebook["cells"].as_array().ok_or("it has no cells. Save it again with Jupyter 4 or later")?;
    let metadata = &notebook["metadata"];
    let language = metadata["language_info"]["name"].as_str().or(metadata["kernelspec"]["language"].as_str());
    let mut left_out = LeftOut::default();
    let mut blocks = Vec::new();
    for (number, cell) in (1..).zip(cells) {
        let kind = cell["cell_type"].as_str().unwrap_or("raw");
        let source = without_embedded_files(&joined(&cell["source"]), &mut left_out);
        let source = if kind == "code" { fenced(language.unwrap_or_default(), &source) } else { source };
        blocks.push(format!("[Cell {number}: {kind}]\n{}", source.trim_end()));
        left_out.outputs += cell["attachments"].as_object().map_or(0, serde_json::Map::len);
        blocks.extend(cell["outputs"].as_array().into_iter().flatten().map(|own| output(own, &mut left_out)));
    }
    let mut notes = Vec::new();
    if left_out.outputs > 0 {
        notes.push(format!("Images and other rich outputs are left out, {} in all.", left_out.outputs));
    }
    if left_out.clipped > 0 {
        notes.push(format!("The middle of {} is left out.", counted(left_out.clipped, "long output")));
    }
    Ok(Extracted::new(blocks.join("\n\n") + "\n", &notes))
}

/// The format allows a text or a list of its lines.
fn joined(text: &Value) -> String {
    match text {
        Value::Array(lines) => lines.iter().filter_map(Value::as_str).collect(),
        other => other.as_str().unwrap_or_default().to_owned(),
    }
}

fn output(output: &Value, left_out: &mut LeftOut) -> String {
    let data = &output["data"];
    let text = match output["traceback"].as_array() {
        Some(frames) => frames.iter().filter_map(Value::as_str).collect::<Vec<_>>().join("\n"),
        None => [&output["text"], &data["text/markdown"], &data["text/plain"]]
            .into_iter()
            .find(|text| !text.is_null())
            .map_or_else(String::new, joined),
    };
    // A table's HTML repeats its plain text, but `<IPython.core.display.HTML object>` stands for more.
    let is_lost = |kind: &&String| {
        let is_repeated = kind.starts_with("text/") && !text.is_empty() && !text.starts_with('<');
        !matches!(kind.as_str(), "text/plain" | "text/markdown") && !is_repeated
    };
    if let Some(kind) = data.as_object().and_then(|kinds| kinds.keys().find(is_lost)) {
        left_out.outputs += 1;
        return format!("[Output: {kind}, left out]\n{text}").trim_end().to_owned();
    }
    let text = without_embedded_files(&anstream::adapter::strip_str(&text).to_string(), left_out);
    left_out.clipped += usize::from(text.len() > MAX_OUTPUT_BYTES);
    format!("[Output]\n{}", fenced("", &clip(&text, MAX_OUTPUT_BYTES)))
}

fn without_embedded_files(text: &str, left_out: &mut LeftOut) -> String {
    let mut parts = text.split(";base64,");
    let mut kept = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let rest = part.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "+/=".contains(c));
        kept += ";base64,";
        if part.len() - rest.len() > 200 {
            left_out.outputs += 1;
            kept += "…";
            kept += rest;
        } else {
            kept += part;
        }
    }
    kept
}

pub fn is_json(text: &str) -> bool {
    serde_json::from_str::<Value>(text).is_ok()
}

/// A passage of a cell as the notebook's JSON spells it, where Jupyter gives each line a string of its own.
pub fn spelt_in(json: &str, passage: &str) -> String {
    let next_string = json.split_once("\"source\": [\n").map(|(_, rest)| {
        let indent = &rest[..rest.len() - rest.trim_start_matches([' ', '\t']).len()];
        format!("\",\n{indent}\"")
    });
    let mut spelt = String::new();
    for line in passage.split_inclusive('\n') {
        let quoted = Value::from(line).to_string();
        spelt += &quoted[1..quoted.len() - 1];
        if line.ends_with('\n') {
            spelt += next_string.as_deref().unwrap_or_default();
        }
    }
    spelt
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use serde_json::json;

    proptest! {
        #![proptest_config(seeded::config(500))]

        #[test]
        fn a_cell_is_shown_whole_and_found_again_in_the_json(
            source in seeded::text(&["\n", "\"", "\\", "```", ";base64,", "QUJD", " ", "\"source\": [\n"], 12),
            printed in seeded::text(&["\x1b[31m", "\x1b", "\n", "<", ";base64,", "é"], 8),
            kind in "code|markdown|raw",
        ) {
            let source = source + "end";
            let lines: Vec<&str> = source.split_inclusive('\n').collect();
            let outputs = json!([{ "text": printed }, { "traceback": [printed] }, { "data": { "image/png": "" } }]);
            let notebook = json!({ "cells": [{ "cell_type": kind, "source": lines, "outputs": outputs }] });
            let written = serde_json::to_string_pretty(&notebook).unwrap();
            prop_assert!(extract(written.as_bytes()).unwrap().text.contains(&source));
            prop_assert!(written.contains(&spelt_in(&written, &source)));
        }
    }
}
