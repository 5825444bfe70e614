//! What anydoc passes over. The text of headers and comments is added, and the rest is named.

use super::package::{Package, attribute, elements};
use anydoc::Format;
use roxmltree::{Document, Node};

pub fn add(package: Option<&mut Package>, format: Format, blocks: &mut Vec<String>, notes: &mut Vec<String>) {
    match (format, package) {
        (Format::Docx, Some(package)) => of_text(package, blocks, notes),
        (Format::Excel, Some(package)) if !package.names("xl/workbook").is_empty() => {
            of_workbook(package, blocks, notes)
        }
        (Format::Pptx, Some(package)) => of_slides(package, blocks, notes),
        _ => notes.push("In this format, any headers, footers, comments and hidden parts are left out.".to_owned()),
    }
}

fn words(within: Node) -> String {
    let mut words = String::new();
    // A text box is there twice, the second time for older programs.
    let is_a_copy = |node: Node| node.ancestors().any(|outer| outer.tag_name().name() == "Fallback");
    for node in within.descendants() {
        match node.tag_name().name() {
            "t" | "text" if !is_a_copy(node) => words += node.text().unwrap_or_default(),
            "p" | "tab" | "br" => words.push(' '),
            _ => {}
        }
    }
    words.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// What `describe` makes of each such element in the parts whose names start with `start`, each text once.
fn gathered(
    package: &mut Package,
    start: &str,
    element: &str,
    describe: impl Fn(Node, String) -> String,
) -> Vec<String> {
    let mut found = Vec::new();
    for name in package.names(start) {
        let xml = package.text(&name);
        let Ok(part) = Document::parse(&xml) else { continue };
        for node in elements(part.root(), element) {
            let words = words(node);
            if !words.is_empty() {
                found.push(describe(node, words));
            }
        }
    }
    let mut known = std::collections::HashSet::new();
    found.retain(|text| known.insert(text.clone()));
    found
}

fn of_text(package: &mut Package, blocks: &mut Vec<String>, notes: &mut Vec<String>) {
    blocks.splice(0..0, gathered(package, "word/header", "hdr", |_, words| format!("[Header: {words}]")));
    blocks.extend(gathered(package, "word/footer", "ftr", |_, words| format!("[Footer: {words}]")));
    let body = package.text("word/document.xml");
    let has_comments = body.contains(":commentReference");
    let parsed = has_comments.then(|| Document::parse(&body).ok()).flatten();
    let comment = |comment: Node, words: String| {
        let passage = parsed.as_ref().and_then(|body| commented_passage(body, attribute(comment, "id")?));
        let about = passage.map(|passage| format!(" on “{passage}”")).unwrap_or_default();
        format!("[Comment by {}{about}: {words}]", attribute(comment, "author").unwrap_or("someone"))
    };
    blocks.extend(gathered(package, "word/comments.", "comment", comment));
    if ["<w:ins ", "<w:del ", "<w:moveTo "].into_iter().any(|mark| body.contains(mark)) {
        notes.push("Its tracked changes are given as if they were accepted.".to_owned());
    }
}

/// The start of the text that a comment is about.
fn commented_passage(body: &Document, id: &str) -> Option<String> {
    const MAX_BYTES: usize = 120;
    let is_mark = |node: &Node, name: &str| node.tag_name().name() == name && attribute(*node, "id") == Some(id);
    let from_start = body.descendants().skip_while(|node| !is_mark(node, "commentRangeStart"));
    let mut passage = String::new();
    for node in from_start.take_while(|node| !is_mark(node, "commentRangeEnd")) {
        match node.tag_name().name() {
            "t" => passage += node.text().unwrap_or_default(),
            "p" => passage.push(' '),
            _ => {}
        }
        if passage.len() > MAX_BYTES {
            passage.replace_range(passage.floor_char_boundary(MAX_BYTES).., "…");
            break;
        }
    }
    (!passage.trim().is_empty()).then(|| passage.trim().to_owned())
}

fn of_workbook(package: &mut Package, blocks: &mut Vec<String>, notes: &mut Vec<String>) {
    let comment = |comment: Node, words: String| {
        format!("[Comment on cell {}: {words}]", attribute(comment, "ref").unwrap_or_default())
    };
    blocks.extend(gathered(package, "xl/comments", "comment", comment));
    let workbook = package.text("xl/workbook.xml");
    if let Ok(workbook) = Document::parse(&workbook) {
        let is_hidden = |sheet: &Node| attribute(*sheet, "state").is_some_and(|state| state != "visible");
        let hidden: Vec<&str> =
            elements(workbook.root(), "sheet").filter(is_hidden).filter_map(|sheet| attribute(sheet, "name")).collect();
        if !hidden.is_empty() {
            notes.push(format!("Hidden sheets are left out: {}.", hidden.join(", ")));
        }
    }
    let sheets: Vec<String> = package.names("xl/worksheets/").iter().map(|name| package.text(name)).collect();
    let has = |marks: &[&str]| sheets.iter().any(|sheet| marks.iter().any(|mark| sheet.contains(mark)));
    if has(&[r#" hidden="1""#, r#" hidden="true""#]) {
        notes.push("Hidden and filtered rows and columns are left out.".to_owned());
    }
    if has(&["</f><v></v>", "</f><v/>", "</f><v />", "</f></c>"]) {
        notes.push("Some formulas were saved without their values, and their cells are empty here.".to_owned());
    } else if has(&["</f>"]) {
        notes.push("Cells show their values, and not their formulas.".to_owned());
    }
    if !package.names("xl/drawings/drawing").is_empty() {
        notes.push("Its charts and pictures are left out.".to_owned());
    }
}

fn of_slides(package: &mut Package, blocks: &mut Vec<String>, notes: &mut Vec<String>) {
    blocks.extend(gathered(package, "ppt/comments/", "cm", |_, words| format!("[Comment: {words}]")));
    if package.names("ppt/slides/slide").iter().any(|name| package.text(name).contains(r#" show="0""#)) {
        notes.push("Hidden slides are given with the others.".to_owned());
    }
}
