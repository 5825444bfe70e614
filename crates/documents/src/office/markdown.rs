//! anydoc's model of a document as Markdown for a model to read. Unlike the library's own, it escapes no `_` or `*`,
//! so that a search finds a name as it is written, and it marks slides and pictures.

use crate::table;
use anydoc::Format;
use anydoc::model::{Block, CellSlot, Document, Inline, LinkTarget, List, Table, TableKind, checkbox_text};
use support::fenced;

pub struct Writer {
    format: Format,
    pub pictures: usize,
    pub has_text: bool,
}

impl Writer {
    pub fn new(format: Format) -> Self {
        Self { format, pictures: 0, has_text: false }
    }

    pub fn document(&mut self, document: &Document) -> Vec<String> {
        let mut blocks = self.blocks(&document.blocks);
        for note in &document.notes {
            blocks.push(format!("[^{}]: {}", note.id, self.blocks(&note.blocks).join(" ")));
        }
        blocks
    }

    fn blocks(&mut self, blocks: &[Block]) -> Vec<String> {
        blocks.iter().map(|block| self.block(block)).filter(|text| !text.trim().is_empty()).collect()
    }

    fn block(&mut self, block: &Block) -> String {
        match block {
            Block::Heading { level, content, .. } => match self.inlines(content).replace('\n', " ").trim() {
                "" => String::new(),
                title => format!("{} {title}", "#".repeat(usize::from(*level).clamp(1, 6))),
            },
            Block::Paragraph(content) => self.inlines(content).trim_end().to_owned(),
            Block::List(list) => self.list(list),
            Block::Table(own) => self.table(own),
            Block::BlockQuote(quoted) if self.format == Format::Pptx => match self.blocks(quoted).join("\n") {
                notes if notes.is_empty() => notes,
                notes => format!("[Speaker's notes]\n{notes}"),
            },
            Block::BlockQuote(quoted) => {
                self.blocks(quoted).join("\n\n").lines().map(|line| format!("> {line}")).collect::<Vec<_>>().join("\n")
            }
            Block::CodeBlock { lang, text } => {
                self.has_text = true;
                fenced(lang.as_deref().unwrap_or_default(), text)
            }
            Block::Rule => "---".to_owned(),
            Block::Math(formula) => {
                self.has_text = true;
                format!("$${formula}$$")
            }
        }
    }

    fn list(&mut self, list: &List) -> String {
        let mut items = Vec::new();
        for (number, item) in (list.start..).zip(&list.items) {
            let mark = item.marker_label.clone().unwrap_or_else(|| list.marker.label(number));
            items.push(format!("{mark} {}", self.blocks(&item.blocks).join("\n").replace('\n', "\n    ")));
        }
        items.join("\n")
    }

    fn table(&mut self, own: &Table) -> String {
        let mut rows = Vec::new();
        for row in &own.grid {
            let cell = |slot: &CellSlot| match slot {
                CellSlot::Origin(cell) => self.blocks(&cell.blocks).join("\n"),
                CellSlot::Covered { .. } => String::new(),
            };
            rows.push(row.iter().map(cell).collect::<Vec<_>>());
        }
        rows.retain(|row| row.iter().any(|cell| !cell.is_empty()));
        if rows.is_empty() || own.kind == TableKind::Layout && own.is_single_cell() {
            return rows.concat().concat();
        }
        table(&rows)
    }

    fn inlines(&mut self, inlines: &[Inline]) -> String {
        let mut text = String::new();
        for inline in inlines {
            match inline {
                Inline::Text { text: words, style } => {
                    self.has_text |= !words.trim().is_empty();
                    // What is struck out no longer holds, which bold and italics do not say.
                    text += &if style.strike { format!("~~{words}~~") } else { words.clone() };
                }
                Inline::Link { content, target } => match (self.inlines(content), target) {
                    (words, LinkTarget::External(address)) if words != *address => {
                        text += &format!("[{words}]({address})")
                    }
                    (words, _) => text += &words,
                },
                Inline::Image { alt, .. } => {
                    self.pictures += 1;
                    let description = alt.split_whitespace().collect::<Vec<_>>().join(" ");
                    text += &if description.is_empty() {
                        "[Picture]".to_owned()
                    } else {
                        format!("[Picture: {description}]")
                    };
                }
                Inline::Anchor(anchor) => {
                    if let Some(number) = anchor.strip_prefix("slide-").filter(|_| self.format == Format::Pptx) {
                        text += &format!("[Slide {number}]");
                    }
                }
                Inline::NoteRef(id) => text += &format!("[^{id}]"),
                Inline::LineBreak => text.push('\n'),
                Inline::Math(formula) => {
                    self.has_text = true;
                    text += &format!("${formula}$");
                }
                Inline::Checkbox(is_checked) => text += checkbox_text(*is_checked),
            }
        }
        text
    }
}
