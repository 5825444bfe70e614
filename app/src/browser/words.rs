//! Marking the words that a search found.

use leptos::prelude::document;

use web_sys::{Element, Node};

const SHOW_TEXT: u32 = 4;

/// Marks where `words` first stand under `root`, in place of any earlier mark. Markdown may have put a part of them in
/// an element of its own, and then the longest word stands for all.
pub fn mark(root: &Element, words: &str) -> Option<Element> {
    if let Some(earlier) = super::select("mark.found") {
        let parent = earlier.parent_node()?;
        earlier.replace_with_with_str_1(&earlier.text_content().unwrap_or_default()).ok()?;
        parent.normalize();
    }
    let longest = words.split(|c: char| !c.is_alphanumeric()).max_by_key(|word| word.len())?;
    [words, longest].into_iter().filter(|text| !text.is_empty()).find_map(|text| mark_exactly(root, text))
}

fn mark_exactly(root: &Element, text: &str) -> Option<Element> {
    let walker = document().create_tree_walker_with_what_to_show(root, SHOW_TEXT).ok()?;
    let place_in = |node: Node| {
        let before = node.text_content()?.split_once(text)?.0.encode_utf16().count();
        Some((node, before as u32))
    };
    let (node, start) = std::iter::from_fn(|| walker.next_node().ok()?).find_map(place_in)?;
    let range = document().create_range().ok()?;
    range.set_start(&node, start).ok()?;
    range.set_end(&node, start + text.encode_utf16().count() as u32).ok()?;
    let mark = document().create_element("mark").ok()?;
    mark.set_class_name("found");
    range.surround_contents(&mark).ok()?;
    Some(mark)
}
