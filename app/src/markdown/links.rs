//! Links that Markdown leaves to its reader: a bare address is one, and one to a file is a citation.

use crate::citations::{self, Mention};
use linkify::{LinkFinder, LinkKind};
use percent_encoding::percent_decode_str;
use pulldown_cmark::{Event, LinkType, Tag, TagEnd};

/// The label of the citation that a link makes, if it leads to a file.
pub fn cited_by(tag: &Tag<'_>) -> Option<String> {
    let Tag::Link { dest_url, link_type, .. } = tag else { return None };
    let address = label_of(dest_url);
    let mention = Mention::of_label(&address);
    // A heading's anchor names no lines.
    let path = mention.path.split('#').next().unwrap_or_default();
    let is_a_path = !path.is_empty() && !path.contains([':', '?']) && !path.starts_with("//") && !path.ends_with('/');
    let label = if mention.lines.is_some() { &address } else { path };
    (is_a_path && *link_type != LinkType::Email).then(|| label.to_owned())
}

/// Forges need `?plain=1` to show the lines of a Markdown file.
pub fn label_of(address: &str) -> String {
    percent_decode_str(address.strip_prefix("file://").unwrap_or(address)).decode_utf8_lossy().replace("?plain=1#", "#")
}

/// Makes links of bare addresses. A link to a file whose words name lines gives way to those.
pub fn settle<'a>(events: impl Iterator<Item = Event<'a>>) -> Vec<Event<'a>> {
    let mut settled = Vec::new();
    let mut verbatim_depth = 0;
    for event in events {
        match &event {
            Event::Start(Tag::Link { .. } | Tag::Image { .. } | Tag::CodeBlock(_)) => verbatim_depth += 1,
            Event::End(TagEnd::Link | TagEnd::Image | TagEnd::CodeBlock) => verbatim_depth -= 1,
            _ => {}
        }
        match event {
            Event::End(TagEnd::Link) if words_name_the_lines(&settled) => drop(settled.remove(settled.len() - 2)),
            Event::Text(text) if verbatim_depth == 0 && text.contains("://") => link_addresses(&text, &mut settled),
            other => settled.push(other),
        }
    }
    settled
}

fn words_name_the_lines(events: &[Event<'_>]) -> bool {
    let [.., Event::Start(tag), Event::Text(words) | Event::Code(words)] = events else { return false };
    cited_by(tag).is_some_and(|label| Mention::of_label(&label).lines.is_none()) && !citations::find(words).is_empty()
}

fn link_addresses(text: &str, events: &mut Vec<Event<'_>>) {
    let mut done = 0;
    for found in LinkFinder::new().kinds(&[LinkKind::Url]).links(text) {
        // Chinese and Japanese put no space after an address.
        let address = found.as_str().split(|c: char| ('\u{3000}'..='\u{303f}').contains(&c) || c >= '\u{ff00}').next();
        let Some(address) = address.filter(|address| address.starts_with("http://") || address.starts_with("https://"))
        else {
            continue;
        };
        let dest_url = address.to_owned().into();
        events.extend([
            Event::Text(text[done..found.start()].to_owned().into()),
            Event::Start(Tag::Link { link_type: LinkType::Autolink, dest_url, title: "".into(), id: "".into() }),
            Event::Text(address.to_owned().into()),
            Event::End(TagEnd::Link),
        ]);
        done = found.start() + address.len();
    }
    events.push(Event::Text(text[done..].to_owned().into()));
}

#[cfg(test)]
mod tests {
    use super::{Event, link_addresses};
    use crate::markdown::{citations, to_html};
    use proptest::prelude::*;

    #[test]
    fn a_link_to_a_file_is_a_citation() {
        let text =
            "[a](src/a.rs), [b](b.rs#L3-L9), [`c.rs:4`](c.rs), [d](my%20d.md#usage), [e](https://e.org/e.rs), [f](#f)";
        assert_eq!(citations(text), ["src/a.rs", "b.rs#L3-L9", "c.rs:4", "my d.md"]);
        assert_eq!(to_html("[a](<\"a.rs>)"), "<p><a data-cite=\"&quot;a.rs\" data-named>a</a></p>\n");
    }

    #[test]
    fn a_bare_address_is_a_link_outside_code() {
        let link = r#"<a href="https://a.org/b_(c)" target="_blank" rel="noopener noreferrer">https://a.org/b_(c)</a>"#;
        assert_eq!(to_html("(See https://a.org/b_(c).)"), format!("<p>(See {link}.)</p>\n"));
        assert_eq!(to_html("见https://a.org/b_(c)。好"), format!("<p>见{link}。好</p>\n"));
        assert!(!to_html("`https://a.org`\n\n    https://a.org\n\nftp://a.org").contains("<a"));
    }

    #[test]
    fn a_footnote_is_drawn_as_one_and_a_character_class_is_not() {
        let html = "<p>Fast<sup>1</sup> [^a-z]</p>\n<div class=\"footnote\"><sup>1</sup>\n<p>Mostly.</p>\n</div>\n";
        assert_eq!(to_html("Fast[^1] [^a-z]\n\n[^1]: Mostly."), html);
    }

    proptest! {
        #![proptest_config(seeded::config(1000))]

        #[test]
        fn linking_addresses_changes_no_text(
            text in seeded::text(&["https://", "http://a.org", "ftp://", "a.org", "/", "(", ")", "。", "，", " "], 10),
        ) {
            let mut events = Vec::new();
            link_addresses(&text, &mut events);
            let mut shown = String::new();
            for event in events {
                if let Event::Text(words) = event {
                    shown += &words;
                }
            }
            prop_assert_eq!(shown, text);
        }
    }
}
