//! A Word document as Markdown.

use super::{Extracted, table};
use roxmltree::{Document, Node};
use std::collections::HashMap;
use std::io::{Cursor, Read};
use zip::ZipArchive;

const MAX_PART_BYTES: u64 = 100_000_000;
/// Word's own limit.
const MAX_COLUMNS: usize = 63;

fn damaged(cause: impl std::fmt::Display) -> String {
    format!("it is damaged, or no DOCX ({cause}). Save it again as DOCX")
}

pub fn extract(bytes: &[u8]) -> Result<Extracted, String> {
    let mut archive = ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
    let mut part = |name: &str| {
        let Ok(file) = archive.by_name(&format!("word/{name}.xml")) else { return Ok("<none/>".to_owned()) };
        let mut xml = Vec::new();
        file.take(MAX_PART_BYTES + 1).read_to_end(&mut xml).map_err(damaged)?;
        if xml.len() as u64 > MAX_PART_BYTES {
            return Err("it inflates to over 100 MB. Attach a part of it".to_owned());
        }
        Ok(encoding_rs::UTF_8.decode(&xml).0.into_owned())
    };
    convert([&part("document")?, &part("styles")?, &part("numbering")?, &part("footnotes")?, &part("endnotes")?])
}

fn convert(parts: [&str; 5]) -> Result<Extracted, String> {
    let [document, styles, numbering, footnotes, endnotes] = parts.map(|xml| Document::parse(xml).map_err(damaged));
    let document = document?;
    let styles = styles?;
    let numbering = numbering?;
    let footnotes = footnotes?;
    let endnotes = endnotes?;
    let body = child(document.root_element(), "body").ok_or_else(|| damaged("it has no text part"))?;
    let mut writer = Writer {
        styles: by_attribute(styles.root_element(), "style", "styleId"),
        lists: by_attribute(numbering.root_element(), "num", "numId"),
        list_formats: by_attribute(numbering.root_element(), "abstractNum", "abstractNumId"),
        counters: HashMap::new(),
    };
    let mut blocks = writer.blocks(body);
    let notes = children(footnotes.root_element(), "footnote").chain(children(endnotes.root_element(), "endnote"));
    for note in notes.filter(|note| attribute(*note, "type").is_none()) {
        blocks.push(format!("{}: {}", note_mark(note), writer.blocks(note).join(" ").trim()));
    }
    if blocks.is_empty() {
        return Err("it has no text. If it holds pictures of text, attach those as images".to_owned());
    }
    let has = |(tag, _): &(&str, &str)| body.descendants().any(|node| node.tag_name().name() == *tag);
    let left_out: Vec<&str> =
        [("pic", "pictures"), ("commentReference", "comments")].into_iter().filter(has).map(|(_, what)| what).collect();
    let note = (!left_out.is_empty()).then(|| format!("Its {} are left out.", left_out.join(" and ")));
    Ok(Extracted { text: blocks.join("\n\n") + "\n", note })
}

// Names are matched without their namespace, of which the format has two.
fn children<'a>(node: Node<'a, 'a>, name: &'static str) -> impl Iterator<Item = Node<'a, 'a>> {
    node.children().filter(move |child| child.tag_name().name() == name)
}

fn child<'a>(node: Node<'a, 'a>, name: &'static str) -> Option<Node<'a, 'a>> {
    children(node, name).next()
}

fn attribute<'a>(node: Node<'a, 'a>, name: &str) -> Option<&'a str> {
    node.attributes().find(|attribute| attribute.name() == name).map(|attribute| attribute.value())
}

fn value<'a>(node: Node<'a, 'a>, path: &[&'static str]) -> Option<&'a str> {
    attribute(path.iter().try_fold(node, |node, name| child(node, name))?, "val")
}

fn number(node: Node<'_, '_>, path: &[&'static str]) -> Option<usize> {
    value(node, path)?.parse::<u16>().ok().map(usize::from)
}

fn by_attribute<'a>(root: Node<'a, 'a>, name: &'static str, key: &str) -> HashMap<&'a str, Node<'a, 'a>> {
    children(root, name).filter_map(|node| Some((attribute(node, key)?, node))).collect()
}

/// The children with this name, also those that a content control or a tracked insertion wraps.
fn parts<'a>(node: Node<'a, 'a>, names: &[&str]) -> Vec<Node<'a, 'a>> {
    let unwrap = |child: Node<'a, 'a>| match child.tag_name().name() {
        "sdt" | "sdtContent" | "customXml" | "ins" => parts(child, names),
        name => Vec::from_iter(names.contains(&name).then_some(child)),
    };
    node.children().flat_map(unwrap).collect()
}

struct Writer<'a> {
    styles: HashMap<&'a str, Node<'a, 'a>>,
    lists: HashMap<&'a str, Node<'a, 'a>>,
    list_formats: HashMap<&'a str, Node<'a, 'a>>,
    /// Per list, the items so far at each level.
    counters: HashMap<&'a str, Vec<usize>>,
}

impl<'a> Writer<'a> {
    fn blocks(&mut self, parent: Node<'a, 'a>) -> Vec<String> {
        let block =
            |node: Node<'a, 'a>| if node.tag_name().name() == "p" { self.paragraph(node) } else { self.table(node) };
        parts(parent, &["p", "tbl"]).into_iter().map(block).filter(|block| !block.is_empty()).collect()
    }

    fn paragraph(&mut self, node: Node<'a, 'a>) -> String {
        let mut text = String::new();
        inline(node, &mut text);
        if text.trim().is_empty() {
            return String::new();
        }
        let style = |id: Option<&str>| self.styles.get(id?).copied();
        let styles =
            std::iter::successors(style(value(node, &["pPr", "pStyle"])), |own| style(value(*own, &["basedOn"])));
        let sources: Vec<Node<'a, 'a>> = std::iter::once(node).chain(styles.take(10)).collect();
        let heading = sources.iter().find_map(|source| {
            let name = value(*source, &["name"]).unwrap_or_default().to_lowercase();
            let named = if name == "title" {
                Some(1)
            } else {
                name.strip_prefix("heading ").and_then(|level| level.parse().ok())
            };
            named.or(number(*source, &["pPr", "outlineLvl"]).map(|level| level + 1))
        });
        let mark = match heading.filter(|level| (1..=9).contains(level)) {
            Some(level) => format!("{} ", "#".repeat(level.min(6))),
            None => self.list_mark(&sources).unwrap_or_default(),
        };
        mark + text.trim_end()
    }

    fn list_mark(&mut self, sources: &[Node<'a, 'a>]) -> Option<String> {
        let list =
            sources.iter().find_map(|source| value(*source, &["pPr", "numPr", "numId"])).filter(|id| *id != "0")?;
        let depth = sources.iter().find_map(|source| number(*source, &["pPr", "numPr", "ilvl"])).unwrap_or(0).min(8);
        let formats = self.lists.get(list).and_then(|list| self.list_formats.get(value(*list, &["abstractNumId"])?));
        let level = formats.and_then(|formats| {
            children(*formats, "lvl").find(|level| attribute(*level, "ilvl") == Some(&depth.to_string()))
        });
        let overrides = self.lists.get(list).into_iter().flat_map(|list| children(*list, "lvlOverride"));
        let restart = overrides
            .filter(|own| attribute(*own, "ilvl") == Some(&depth.to_string()))
            .find_map(|own| number(own, &["startOverride"]));
        let counters = self.counters.entry(list).or_default();
        counters.resize(depth + 1, 0);
        counters[depth] += 1;
        let mark = match level.filter(|level| !matches!(value(*level, &["numFmt"]), Some("bullet" | "none"))) {
            Some(level) => format!("{}.", restart.or(number(level, &["start"])).unwrap_or(1) + counters[depth] - 1),
            None => "-".to_owned(),
        };
        Some(format!("{}{mark} ", "    ".repeat(depth)))
    }

    /// A merged cell's text stands in its first place, and the others are empty.
    fn table(&mut self, node: Node<'a, 'a>) -> String {
        let mut rows = Vec::new();
        for row in parts(node, &["tr"]) {
            let mut cells = vec![String::new(); number(row, &["trPr", "gridBefore"]).unwrap_or(0).min(MAX_COLUMNS)];
            for cell in parts(row, &["tc"]) {
                cells.push(self.blocks(cell).join("\n"));
                cells.resize(
                    cells.len() + number(cell, &["tcPr", "gridSpan"]).unwrap_or(1).clamp(1, MAX_COLUMNS) - 1,
                    String::new(),
                );
            }
            rows.push(cells);
        }
        if rows.iter().flatten().all(String::is_empty) { String::new() } else { table(&rows) }
    }
}

/// The same for a note and for its reference.
fn note_mark(node: Node<'_, '_>) -> String {
    let series = if node.tag_name().name().starts_with("endnote") { "e" } else { "" };
    format!("[^{series}{}]", attribute(node, "id").unwrap_or_default())
}

/// The marks around text that would read as another number without them: 10^(6) is not 106.
fn marks<'a>(node: Node<'a, 'a>) -> (&'static str, &'static str) {
    let is_struck = |name| {
        child(node, "rPr")
            .and_then(|look| child(look, name))
            .is_some_and(|mark| !matches!(attribute(mark, "val"), Some("0" | "false")))
    };
    match (node.tag_name().name(), value(node, &["rPr", "vertAlign"])) {
        ("r", _) if child(node, "t").is_none() => ("", ""),
        ("r", _) if is_struck("strike") || is_struck("dstrike") => ("~~", "~~"),
        ("r", Some("superscript")) | ("sup", _) => ("^(", ")"),
        ("r", Some("subscript")) | ("sub", _) => ("_(", ")"),
        ("num" | "d", _) => ("(", ")"),
        ("den", _) => ("/(", ")"),
        ("rad", _) => ("√(", ")"),
        // A text box holds paragraphs.
        ("p", _) => ("", "\n"),
        _ => ("", ""),
    }
}

fn inline<'a>(node: Node<'a, 'a>, text: &mut String) {
    for child in node.children() {
        match child.tag_name().name() {
            "t" => *text += child.text().unwrap_or_default(),
            "tab" => text.push('\t'),
            "br" | "cr" => text.push('\n'),
            "noBreakHyphen" => text.push('-'),
            "footnoteReference" | "endnoteReference" => *text += &note_mark(child),
            // A fallback holds a text box's paragraphs again.
            "pPr" | "rPr" | "del" | "moveFrom" | "Fallback" => {}
            _ => {
                let (opener, closer) = marks(child);
                *text += opener;
                inline(child, text);
                *text += closer;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn markdown(body: &str) -> Result<String, String> {
        convert([&format!("<document><body>{body}</body></document>"), "<a/>", "<a/>", "<a/>", "<a/>"])
            .map(|extracted| extracted.text)
    }

    #[test]
    fn cells_keep_their_columns() {
        let cell =
            |text: &str, span| format!("<tc><tcPr><gridSpan val='{span}'/></tcPr><p><r><t>{text}</t></r></p></tc>");
        let rows = format!(
            "<tr>{}{}{}</tr><tr>{}{}</tr>",
            cell("a", 1),
            cell("", 1),
            cell("c|", 1),
            cell("d", 2),
            cell("f", 1)
        );
        assert_eq!(
            markdown(&format!("<tbl>{rows}</tbl>")).unwrap(),
            "| a |  | c\\| |\n| --- | --- | --- |\n| d |  | f |\n"
        );
    }

    #[test]
    fn numbers_keep_their_meaning() {
        let run = |look: &str, text: &str| format!("<r><rPr>{look}</rPr><t>{text}</t></r>");
        let half = format!("<f><num>{}</num><den>{}</den></f>", run("", "1"), run("", "2"));
        let runs = [
            run("", "10"),
            run("<vertAlign val='superscript'/>", "6"),
            run("<strike/>", "100"),
            run("<strike val='0'/>", "80"),
            half,
        ];
        assert_eq!(markdown(&format!("<p>{}</p>", runs.concat())).unwrap(), "10^(6)~~100~~80(1)/(2)\n");
    }

    fn element() -> impl Strategy<Value = String> {
        let names =
            ["p", "tbl", "tr", "tc", "tcPr", "gridSpan", "pPr", "numPr", "numId", "ilvl", "outlineLvl", "sdt", "r"];
        Just("<t>x</t>".to_owned()).prop_recursive(7, 60, 4, move |inner| {
            let values = prop::sample::select(&["0", "1", "9", "65535", "-1", ""][..]);
            (prop::sample::select(names.to_vec()), values, prop::collection::vec(inner, 0..4))
                .prop_map(|(name, value, inner)| format!("<{name} val='{value}'>{}</{name}>", inner.concat()))
        })
    }

    proptest! {
        #![proptest_config(seeded::config(500))]

        #[test]
        fn any_nesting_keeps_the_last_paragraph(body in element()) {
            let xml = format!("<p>{body}</p><tbl><tr><tc>{body}</tc></tr></tbl>{body}<p><t>end</t></p>");
            let text = markdown(&xml).unwrap();
            prop_assert!(text.ends_with("end\n"));
        }
    }
}
