//! Rendering a growing text without going back over it: finished blocks are frozen, and only the
//! last is drawn again.

use super::{parser, to_html};
use pulldown_cmark::{CodeBlockKind, Event, Tag};

/// An open block up to this size is drawn again for every delta. A larger one takes new text as it
/// is, and is drawn again when its fence closes, or else each time it has grown by an eighth. That
/// keeps the total work linear.
const REDRAW_BYTES: usize = 12_000;

#[derive(Debug, PartialEq)]
pub enum Patch {
    /// Add `frozen` after the finished blocks, and show `tail` in place of the open one.
    Blocks { frozen: String, tail: String },
    /// Add plain text to the open block, which is code or not.
    Text { text: String, in_code: bool },
    /// Show this in place of everything.
    Whole(String),
}

#[derive(Default)]
pub struct MarkdownStream {
    frozen_to: usize,
    drawn_to: usize,
    shown_to: usize,
    /// The character that closes the open block, if that is fenced code.
    fence: Option<char>,
}

impl MarkdownStream {
    /// `text` is the whole answer so far, and only ever grows.
    pub fn advance(&mut self, text: &str) -> Patch {
        let drawn = self.drawn_to - self.frozen_to;
        let can_wait = self.fence.is_some() || text.len() - self.drawn_to < drawn / 8;
        if drawn > REDRAW_BYTES && can_wait && !self.may_close_fence(text) {
            let added = text[self.shown_to..].to_owned();
            self.shown_to = text.len();
            return Patch::Text { text: added, in_code: self.fence.is_some() };
        }
        let open = &text[self.frozen_to..];
        // Half a line can look like the start of a block that it will not be.
        let whole_lines = &open[..open.rfind('\n').map_or(0, |at| at + 1)];
        let (last_start, fence) = last_block(whole_lines);
        self.frozen_to += last_start;
        self.drawn_to = text.len();
        self.shown_to = text.len();
        self.fence = fence;
        Patch::Blocks { frozen: to_html(&open[..last_start]), tail: to_html(&open[last_start..]) }
    }

    pub fn finish(&mut self, text: &str) -> Patch {
        // The definition of a link or a footnote may stand in another block than its use.
        if text.contains("]:") && (text.contains("[^") || parser(text).reference_definitions().iter().next().is_some())
        {
            return Patch::Whole(to_html(text));
        }
        let frozen = to_html(&text[self.frozen_to..]);
        self.frozen_to = text.len();
        self.drawn_to = text.len();
        self.shown_to = text.len();
        Patch::Blocks { frozen, tail: String::new() }
    }

    fn may_close_fence(&self, text: &str) -> bool {
        let recent = &text[text.floor_char_boundary(self.shown_to.saturating_sub(3))..];
        self.fence.is_some_and(|mark| recent.contains(&mark.to_string().repeat(3)))
    }
}

/// Where the line of the last top-level block starts, and its mark if it is an unclosed fence.
fn last_block(text: &str) -> (usize, Option<char>) {
    let mut depth = 0;
    let mut last = (0, None);
    for (event, range) in parser(text).into_offset_iter() {
        if depth == 0 {
            let source = &text[range.clone()];
            let is_fence = matches!(event, Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))));
            let unclosed = |mark: &char| !source.ends_with(*mark);
            let fence = source.trim_start().chars().next().filter(|_| is_fence).filter(unclosed);
            last = (text[..range.start].rfind('\n').map_or(0, |at| at + 1), fence);
        }
        match event {
            Event::Start(_) => depth += 1,
            Event::End(_) => depth -= 1,
            _ => {}
        }
    }
    last
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    /// The final HTML, and how many bytes were handed to the page on the way.
    fn stream(text: &str, step: usize) -> (String, usize) {
        let mut stream = MarkdownStream::default();
        let cuts = (0..text.len()).step_by(step).map(|at| text.floor_char_boundary(at));
        let mut patches: Vec<Patch> = cuts.map(|at| stream.advance(&text[..at])).collect();
        patches.push(stream.finish(text));
        let mut page = String::new();
        let mut work = 0;
        for patch in patches {
            match patch {
                Patch::Blocks { frozen, tail } => {
                    work += frozen.len() + tail.len();
                    page += &frozen;
                }
                Patch::Text { text, .. } => work += text.len(),
                Patch::Whole(html) => page = html,
            }
        }
        (page, work)
    }

    #[test]
    fn ten_times_the_text_is_at_most_ten_times_the_work() {
        for (head, line) in
            [("", "A paragraph.\n\n"), ("```rust\n", "let a = 1;\n"), ("", "- an item\n"), ("", "word ")]
        {
            let work = |lines| stream(&format!("{head}{}", line.repeat(lines)), 400).1;
            assert!(work(40_000) <= work(4_000) * 11, "{line}");
        }
    }

    const LINES: [&str; 18] = [
        "",
        "",
        "text *é*",
        "# Title",
        "- item",
        "  more",
        "1. one",
        "```",
        "```rust",
        "    code",
        "> quote",
        "| a | b |",
        "|---|---|",
        "---",
        "===",
        "<div>",
        "[a]",
        "[a]: https://example.org",
    ];

    proptest! {
        #![proptest_config(seeded::config(2000))]

        #[test]
        fn streaming_ends_as_rendering_at_once_does(
            lines in prop::collection::vec(prop::sample::select(&LINES[..]), 0..14),
            step in 1usize..12,
        ) {
            let text = lines.join("\n");
            prop_assert_eq!(stream(&text, step).0.replace('\n', ""), to_html(&text).replace('\n', ""));
        }
    }
}
