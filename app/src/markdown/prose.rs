//! Preparing the text outside code, so that the parser reads it as its writer meant it.

use super::maths;
use crate::citations;
use pulldown_cmark::{Event, Parser, Tag};
use std::borrow::Cow;

pub fn normalise(text: &str) -> Cow<'_, str> {
    if !["$", "\\(", "\\[", "__"].iter().any(|mark| text.contains(mark)) {
        return text.into();
    }
    let is_verbatim = |event: &Event<'_>| {
        matches!(
            event,
            Event::Code(_) | Event::InlineHtml(_) | Event::Start(Tag::CodeBlock(_) | Tag::HtmlBlock | Tag::Link { .. })
        )
    };
    let mut output = String::with_capacity(text.len());
    let mut done = 0;
    for (_, range) in Parser::new(text).into_offset_iter().filter(|(event, _)| is_verbatim(event)) {
        if let Some(before) = text.get(done..range.start) {
            maths::mark(&keep_underscores(before), &mut output);
            output += &text[range.clone()];
            done = range.end;
        }
    }
    maths::mark(&keep_underscores(&text[done..]), &mut output);
    output.into()
}

/// `pkg/__init__.py:2` has no word in bold.
fn keep_underscores(prose: &str) -> String {
    let mut kept = String::new();
    let mut done = 0;
    for mention in citations::find(prose).into_iter().filter(|mention| mention.path.matches("__").count() > 1) {
        kept += &prose[done..mention.range.start];
        kept += &prose[mention.range.clone()].replace('_', "\\_");
        done = mention.range.end;
    }
    kept + &prose[done..]
}

#[cfg(test)]
mod tests {
    use crate::markdown::{citations, to_html};

    #[test]
    fn underscores_in_a_citation_are_not_emphasis() {
        assert_eq!(citations("See pkg/__init__.py:2 and `a/__b__.py:3`."), ["pkg/__init__.py:2", "a/__b__.py:3"]);
        assert_eq!(to_html("__bold__"), "<p><strong>bold</strong></p>\n");
    }
}
