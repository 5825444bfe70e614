//! Turning the citations of an answer into links that a forge follows.

use crate::citations::{self, Mention};
use crate::markdown;
use guides::Place;
use pulldown_cmark::{Event, LinkType, Tag, TagEnd};
use std::ops::Range;

pub enum Target {
    Lines(Place),
    File(String),
}

impl Target {
    fn address(&self, from: &str) -> String {
        match self {
            Self::Lines(place) => place.address(from),
            Self::File(path) => Place::address_of_file(path, from),
        }
    }

    /// With the words that the text had, but for numbers and names that are no longer right.
    fn link(&self, said: &str, from: &str) -> String {
        let words = match self {
            Self::Lines(place) => match Mention::of_label(said) {
                Mention { lines: None, .. } => place.numbers(),
                Mention { path, .. } if place.path.ends_with(path) => format!("{path}:{}", place.numbers()),
                _ => place.to_string(),
            },
            Self::File(path) => path.clone(),
        };
        format!("[`{}`]({})", words.replace('`', "'"), self.address(from))
    }
}

/// `from` is the guide's path. `target_of` says what a citation's label means, and the rest stays as it is.
pub fn with_links(text: &str, from: &str, mut target_of: impl FnMut(&str) -> Option<Target>) -> String {
    let mut edits: Vec<(Range<usize>, String)> = Vec::new();
    let mut verbatim_depth = 0;
    // The parser gives prose in pieces, cut at each sign that might have been markup.
    let mut prose = 0..0;
    let front_matter = text.strip_prefix("---\n").and_then(|rest| rest.find("\n---\n")).map_or(0, |at| at + 8);
    let events = markdown::parser(text).into_offset_iter();
    for (_, definition) in events.reference_definitions().iter() {
        let address_at = text[definition.span.clone()].find(&*definition.dest).map(|at| definition.span.start + at);
        if let Some((start, target)) = address_at.zip(target_of(&markdown::label_of(&definition.dest))) {
            edits.push((start..start + definition.dest.len(), target.address(from)));
        }
    }
    for (event, range) in events.filter(|(_, range)| range.start >= front_matter) {
        let is_bold_name = matches!(event, Event::Start(Tag::Strong) | Event::End(TagEnd::Strong))
            && text[range.clone()].starts_with("__");
        if verbatim_depth == 0 && (matches!(event, Event::Text(_)) || is_bold_name) {
            prose = if prose.is_empty() { range } else { prose.start..range.end.max(prose.end) };
            continue;
        }
        let run = std::mem::take(&mut prose);
        for mention in citations::find(&text[run.clone()]) {
            let place = run.start + mention.range.start..run.start + mention.range.end;
            let target = target_of(&mention.label(&text[run.clone()]));
            edits.extend(target.map(|own| (place.clone(), own.link(&text[place], from))));
        }
        match &event {
            Event::Code(code) if verbatim_depth == 0 => {
                edits.extend(linked_code(code, from, &mut target_of).map(|own| (range, own)))
            }
            Event::Start(tag @ (Tag::Link { .. } | Tag::Image { .. } | Tag::CodeBlock(_))) => {
                verbatim_depth += 1;
                edits.extend(relinked(&text[range.clone()], tag, from, &mut target_of).map(|own| (range, own)));
            }
            Event::End(TagEnd::Link | TagEnd::Image | TagEnd::CodeBlock) => verbatim_depth -= 1,
            _ => {}
        }
    }
    let mut linked = text.to_owned();
    edits.sort_by_key(|(range, _)| range.start);
    for (range, new) in edits.into_iter().rev() {
        // After an exclamation mark, a link would be an image.
        let gap = if text[..range.start].ends_with('!') { " " } else { "" };
        linked.replace_range(range, &format!("{gap}{new}"));
    }
    linked
}

fn linked_code(code: &str, from: &str, target_of: &mut impl FnMut(&str) -> Option<Target>) -> Option<String> {
    let mentions = citations::find_in_code(code);
    // A command that has a citation among its arguments stays whole.
    if mentions.first()?.range.start > 0 || mentions.last()?.range.end < code.len() {
        return None;
    }
    let link = |mention: &Mention| Some(target_of(&mention.label(code))?.link(&code[mention.range.clone()], from));
    Some(mentions.iter().map(link).collect::<Option<Vec<String>>>()?.join(", "))
}

/// An answer's links start at the workspace's top, and a guide's at the guide.
fn relinked(link: &str, tag: &Tag, from: &str, target_of: &mut impl FnMut(&str) -> Option<Target>) -> Option<String> {
    let label = markdown::cited_by(tag).filter(|_| matches!(tag, Tag::Link { link_type: LinkType::Inline, .. }))?;
    let words = &link[1..link.rfind("](")?];
    let bare = words.trim_matches('`');
    if Mention::of_label(bare).lines.is_none() {
        return Some(format!("[{words}]({})", target_of(&label)?.address(from)));
    }
    let has_lines = Mention::of_label(&label).lines.is_some();
    Some(target_of(if has_lines { &label } else { bare })?.link(bare, from))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(answer: &str, expected: &str) {
        let moved_down = |label: &str| {
            let Mention { path, lines, .. } = Mention::of_label(label);
            let Some((first, last)) = lines else { return Some(Target::File(path.to_owned())) };
            (path != "gone.rs")
                .then(|| Target::Lines(Place { path: path.to_owned(), first: first + 1, last: last + 1 }))
        };
        assert_eq!(with_links(answer, "docs/g.md", moved_down), expected);
    }

    #[test]
    fn each_form_of_citation_becomes_a_link() {
        check("See a.rs:1-2, 5-6.", "See [`a.rs:2-3`](../a.rs#L2-L3), [`6-7`](../a.rs#L6-L7).");
        check("- `my_a.rs:1` gone.rs:1", "- [`my_a.rs:2`](../my_a.rs#L2) gone.rs:1");
        check("In p/__init__.py:1.", "In [`p/__init__.py:2`](../p/__init__.py#L2).");
        check("[it](a.rs#L1) [all](a.rs) [a.rs:1](a.rs)", "[it](../a.rs#L2) [all](../a.rs) [`a.rs:2`](../a.rs#L2)");
        check("`run a.rs:1 -x` So!a.rs:1", "`run a.rs:1 -x` So! [`a.rs:2`](../a.rs#L2)");
        check("---\nsee: a.rs:1\n---\n[r][1]\n\n[1]: a.rs#L1", "---\nsee: a.rs:1\n---\n[r][1]\n\n[1]: ../a.rs#L2");
    }

    #[test]
    fn diagrams_and_other_links_stay() {
        let text = "```mermaid\ngraph TD\n  A[a.rs:1] --> B\n```\n[a.rs:1](https://example.org/a.rs#L1)";
        check(text, text);
    }
}
