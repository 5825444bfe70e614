//! Additions to a package, without which anydoc leaves out or mistakes numbers that a reader goes by.

use super::package::{Package, attribute, elements};
use anydoc::Format;
use roxmltree::{Document, Node};
use std::collections::{BTreeMap, HashMap};

const SLIDE_LINK: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/slide";
const RELATIONSHIPS: &str = "http://schemas.openxmlformats.org/package/2006/relationships";

/// `None` if the package needs none.
pub fn prepared(package: &mut Package, format: Format) -> Option<Vec<u8>> {
    let parts = match format {
        Format::Docx => Some(changed_word_parts(package)).filter(|parts| !parts.is_empty())?,
        Format::Pptx => slides_linked_to_themselves(package),
        _ => return None,
    };
    package.with_parts(&parts).ok()
}

fn changed_word_parts(package: &mut Package) -> HashMap<String, String> {
    let mut parts = HashMap::new();
    parts.extend(levels_bound_to_styles(package).map(|xml| ("word/numbering.xml".to_owned(), xml)));
    for name in ["word/document.xml", "word/footnotes.xml", "word/endnotes.xml"] {
        parts.extend(super::runs::spelt_out(&package.text(name)).map(|xml| (name.to_owned(), xml)));
    }
    parts
}

/// anydoc says where a slide starts only if a link leads there.
fn slides_linked_to_themselves(package: &mut Package) -> HashMap<String, String> {
    let mut parts = HashMap::new();
    for slide in package.names("ppt/slides/slide") {
        let file = &slide["ppt/slides/".len()..];
        let name = format!("ppt/slides/_rels/{file}.rels");
        let links = package.text(&name);
        let others = match links.rsplit_once("</Relationships>") {
            Some((others, _)) => others.to_owned(),
            None => format!(r#"<Relationships xmlns="{RELATIONSHIPS}">"#),
        };
        let own = format!(r#"<Relationship Id="itself" Type="{SLIDE_LINK}" Target="{file}"/>"#);
        parts.insert(name, format!("{others}{own}</Relationships>"));
    }
    parts
}

fn value<'a>(within: Node<'a, '_>, name: &str) -> Option<&'a str> {
    attribute(elements(within, name).next()?, "val")
}

/// Word takes a style's level of numbering from the style. anydoc takes it only from the list's own mention of the
/// style, and numbers 1.1 as 2 where that is missing.
fn levels_bound_to_styles(package: &mut Package) -> Option<String> {
    let styles_xml = package.text("word/styles.xml");
    let mut numbering_xml = package.text("word/numbering.xml");
    let styles = Document::parse(&styles_xml).ok()?;
    let numbering = Document::parse(&numbering_xml).ok()?;
    let binding = |style: Node| {
        let with = |name, key, id: &str, within| elements(within, name).find(|node| attribute(*node, key) == Some(id));
        let list = with("num", "numId", value(style, "numId")?, numbering.root())?;
        let definition = with("abstractNum", "abstractNumId", value(list, "abstractNumId")?, numbering.root())?;
        let level = with("lvl", "ilvl", value(style, "ilvl")?, definition)?;
        let id = attribute(style, "styleId").filter(|id| !id.contains(['"', '&', '<']))?;
        let place = level.first_child().filter(|_| value(level, "pStyle").is_none())?.range().start;
        Some((place, format!(r#"<w:pStyle w:val="{id}"/>"#)))
    };
    let bindings: BTreeMap<usize, String> = elements(styles.root(), "style").filter_map(binding).collect();
    if bindings.is_empty() || !numbering_xml.contains("xmlns:w=") {
        return None;
    }
    for (place, binding) in bindings.iter().rev() {
        numbering_xml.insert_str(*place, binding);
    }
    Some(numbering_xml)
}
