//! Shortening and counting in messages.

/// At most about `max_bytes` of `text`: its start and its end, with a notice between.
pub fn clip(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        return text.to_owned();
    }
    let head = text.floor_char_boundary(max_bytes / 2);
    let tail = text.ceil_char_boundary(text.len() - max_bytes / 2);
    join_clipped(&text[..head], tail - head, &text[tail..])
}

pub fn join_clipped(head: &str, omitted: usize, tail: &str) -> String {
    format!("{head}\n[… {omitted} bytes clipped …]\n{tail}")
}

/// `1 file`, `2 files`.
pub fn counted(count: usize, noun: &str) -> String {
    let ending = match (count, noun.ends_with("ch")) {
        (1, _) => "",
        (_, true) => "es",
        (_, false) => "s",
    };
    format!("{count} {noun}{ending}")
}

/// For Markdown.
pub fn fence_longer_than(text: &str, mark: char) -> String {
    let longest = text.split(|c| c != mark).map(str::len).max().unwrap_or(0);
    mark.to_string().repeat(longest.max(2) + 1)
}

/// In a fence that nothing in the text can close.
pub fn fenced(language: &str, text: &str) -> String {
    let fence = fence_longer_than(text, '`');
    format!("{fence}{language}\n{}\n{fence}", text.trim_end_matches('\n'))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(seeded::config(2000))]

        #[test]
        fn clipping_cuts_between_characters(text in "[aé日😀]{0,40}", max in 0usize..60) {
            let clipped = clip(&text, max);
            prop_assert!(clipped == text || (clipped.contains("bytes clipped") && clipped.len() <= max + 32));
        }
    }
}
