//! Markdown to HTML that is safe to put in the page, whoever wrote it.

mod links;
mod maths;
mod prose;
mod stream;

pub use links::{cited_by, label_of};
pub use stream::{MarkdownStream, Patch};

use crate::citations::{self, Mention};
use pulldown_cmark::{CodeBlockKind, Event, LinkType, Options, Parser, Tag, TagEnd, TextMergeStream, html};

/// Browsers lay out deeper nesting slowly, or not at all.
const MAX_DEPTH: usize = 64;

const CODE_CLOSER: &str = "</code></pre></div>\n";
const LINK_CLOSER: &str = "</a>";
const LONG_CODE_BYTES: usize = 50_000;

pub fn parser(text: &str) -> Parser<'_> {
    let blocks = Options::ENABLE_TABLES | Options::ENABLE_TASKLISTS | Options::ENABLE_FOOTNOTES;
    Parser::new_ext(text, blocks | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_MATH)
}

pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    // Writing to a string cannot fail.
    let _ = pulldown_cmark_escape::escape_html(&mut escaped, text);
    escaped
}

/// What looks like a citation in a piece of prose or inline code, outside code blocks and links.
fn mentions<'a>(event: &'a Event<'_>, closers: &[Option<&str>]) -> (&'a str, Vec<Mention<'a>>) {
    match event {
        _ if closers.iter().any(|closer| matches!(closer, Some(CODE_CLOSER | LINK_CLOSER))) => ("", Vec::new()),
        Event::Text(text) => (text, citations::find(text)),
        Event::Code(code) => (code, citations::find_in_code(code)),
        _ => ("", Vec::new()),
    }
}

/// Each is an anchor without a target, and so plain text until the server has vouched for it.
fn with_anchors(text: &str, mentions: &[Mention<'_>]) -> String {
    let mut html = String::new();
    let mut done = 0;
    for mention in mentions {
        let range = &mention.range;
        let label = escape(&mention.label(text));
        html += &format!(
            "{}<a data-cite=\"{label}\">{}</a>",
            escape(&text[done..range.start]),
            chip_html(&text[range.clone()])
        );
        done = range.end;
    }
    html + &escape(&text[done..])
}

/// A line must not break at the hyphen of a range.
pub fn chip_html(words: &str) -> String {
    match words.rsplit_once('-').filter(|(_, end)| end.ends_with(|c: char| c.is_ascii_digit())) {
        Some((head, _)) => {
            let (path, range) = words.split_at(head.trim_end_matches(|c: char| c.is_ascii_digit()).len());
            format!("{}<span>{}</span>", escape(path), escape(range))
        }
        None => escape(words),
    }
}

fn formula(source: &str, class: &str) -> Option<Event<'static>> {
    Some(Event::InlineHtml(
        format!("<span class=\"{class}\"><code data-language=\"math\">{}</code></span>", escape(source)).into(),
    ))
}

pub fn to_html(text: &str) -> String {
    render(text, |_| {})
}

/// The paragraph or the list's item at a line, counted from 1, as plain text.
pub fn words_around(text: &str, line: usize) -> String {
    let lines: Vec<&str> = text.lines().collect();
    let is_item = |line: &str| line.trim_start().trim_start_matches(char::is_numeric).starts_with(['-', '*', '.', '|']);
    let is_joined =
        |next: &usize| !(lines[next - 1].trim().is_empty() || lines[*next].trim().is_empty() || is_item(lines[*next]));
    let own = line.clamp(1, lines.len().max(1)) - 1;
    let first = own - (1..=own).rev().take_while(is_joined).count();
    let count = own - first + 1 + (own + 1..lines.len()).take_while(is_joined).count();
    let block: Vec<&str> = lines.iter().skip(first).take(count).map(|line| line.trim()).collect();
    let words = |event| match event {
        Event::Text(words) | Event::Code(words) => Some(words.into_string()),
        _ => None,
    };
    parser(&block.join(" ")).filter_map(words).collect()
}

/// What may be citations, as `data-cite` has them, each once.
#[cfg(feature = "ssr")]
pub fn citations(text: &str) -> Vec<String> {
    let mut labels = Vec::new();
    let mut known = std::collections::HashSet::new();
    if citations::may_be_in(text) {
        render(text, |label| {
            if known.insert(label.to_owned()) {
                labels.push(label.to_owned());
            }
        });
    }
    labels
}

fn render(text: &str, mut cited: impl FnMut(&str)) -> String {
    let text = prose::normalise(text);
    let mut closers = Vec::new();
    let events = links::settle(TextMergeStream::new(parser(&text))).into_iter().filter_map(|event| match event {
        Event::InlineMath(source) => formula(&source, "math inline"),
        Event::DisplayMath(source) => formula(&source, "math"),
        Event::Start(_) if closers.len() >= MAX_DEPTH => {
            closers.push(Some(""));
            None
        }
        Event::Start(tag) => {
            if let Some(label) = links::cited_by(&tag) {
                cited(&label);
            }
            let own = own_markup(&tag);
            closers.push(own.as_ref().map(|(_, closer)| *closer));
            Some(own.map_or(Event::Start(tag), |(opener, _)| Event::InlineHtml(opener.into())))
        }
        Event::End(tag) => {
            Some(closers.pop().flatten().map_or(Event::End(tag), |closer| Event::InlineHtml(closer.into())))
        }
        Event::Text(code) if code.len() > LONG_CODE_BYTES && closers.last() == Some(&Some(CODE_CLOSER)) => {
            Some(Event::InlineHtml(in_runs(&code).into()))
        }
        // Models break lines in table cells this way.
        Event::InlineHtml(raw) if matches!(&*raw, "<br>" | "<br/>" | "<br />") => Some(Event::HardBreak),
        Event::Html(raw) | Event::InlineHtml(raw) => Some(Event::Text(raw)),
        Event::FootnoteReference(name) => Some(Event::InlineHtml(format!("<sup>{}</sup>", escape(&name)).into())),
        Event::TaskListMarker(done) => Some(Event::Text(if done { "☑ " } else { "☐ " }.into())),
        other => {
            let (text, found) = mentions(&other, &closers);
            if found.is_empty() {
                return Some(other);
            }
            for mention in &found {
                cited(&mention.label(text));
            }
            let html = with_anchors(text, &found);
            Some(Event::InlineHtml(
                if matches!(other, Event::Code(_)) { format!("<code>{html}</code>") } else { html }.into(),
            ))
        }
    });
    // Wide tables scroll inside a wrapper, which keyboards can reach.
    let events = events.flat_map(|event| match event {
        Event::Start(Tag::Table(_)) => {
            [Some(Event::InlineHtml(r#"<div class="table" tabindex="0">"#.into())), Some(event)]
        }
        Event::End(TagEnd::Table) => [Some(event), Some(Event::InlineHtml("</div>".into()))],
        _ => [Some(event), None],
    });
    let mut output = String::with_capacity(text.len() * 3 / 2);
    html::push_html(&mut output, events.flatten());
    output
}

/// Long code in runs of lines, of which the browser lays out only those in view.
fn in_runs(code: &str) -> String {
    let lines: Vec<&str> = code.split_inclusive('\n').collect();
    lines.chunks(200).map(|run| format!("<span class=\"run\">{}</span>", escape(&run.concat()))).collect()
}

/// The opening and closing HTML of tags that are not left to pulldown-cmark.
fn own_markup(tag: &Tag<'_>) -> Option<(String, &'static str)> {
    if let Some(label) = links::cited_by(tag) {
        return Some((format!("<a data-cite=\"{}\" data-named>", escape(&label)), LINK_CLOSER));
    }
    match tag {
        // The library's own markup has ids, which would be the writer's to choose.
        Tag::FootnoteDefinition(name) => {
            Some((format!("<div class=\"footnote\"><sup>{}</sup>", escape(name)), "</div>\n"))
        }
        Tag::HtmlBlock => Some((r#"<p class="raw">"#.to_owned(), "</p>\n")),
        Tag::CodeBlock(kind) => {
            let info = if let CodeBlockKind::Fenced(info) = kind { &**info } else { "" };
            let language = escape(info.split([' ', ',', ':']).next().unwrap_or_default());
            let opener = format!(
                "<div class=\"code\"><div class=\"code-bar\"><span>{language}</span>\
                 <button type=\"button\" data-copy>Copy</button></div>\
                 <pre tabindex=\"0\"><code data-language=\"{language}\">"
            );
            Some((opener, CODE_CLOSER))
        }
        Tag::Link { link_type: LinkType::Email, dest_url, .. } => Some(link(&format!("mailto:{dest_url}"), "")),
        Tag::Link { dest_url, .. } => Some(link(dest_url, "")),
        // Loading an image would tell its host whatever the model put in the address.
        Tag::Image { dest_url, .. } => Some(link(dest_url, "Image: ")),
        _ => None,
    }
}

fn link(url: &str, label: &str) -> (String, &'static str) {
    let scheme = url.split_once(':').map(|(scheme, _)| scheme.to_ascii_lowercase());
    if matches!(scheme.as_deref(), Some("http" | "https" | "mailto")) {
        (format!(r#"<a href="{}" target="_blank" rel="noopener noreferrer">{label}"#, escape(url)), LINK_CLOSER)
    } else {
        (format!(r#"<span title="{}">{label}"#, escape(url)), "</span>")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use regex::Regex;
    use std::sync::LazyLock;

    #[test]
    fn model_text_stays_text() {
        for (markdown, html) in [
            ("<script>x</script>", "<p class=\"raw\">&lt;script&gt;x&lt;/script&gt;</p>\n"),
            ("Vec<u8> <img onerror=x>", "<p>Vec&lt;u8&gt; &lt;img onerror=x&gt;</p>\n"),
            ("[a](JavaScript:alert(1))", "<p><span title=\"JavaScript:alert(1)\">a</span></p>\n"),
            (
                "![cat](https://example.org/c.png?\"x)",
                "<p><a href=\"https://example.org/c.png?&quot;x\" target=\"_blank\" \
                 rel=\"noopener noreferrer\">Image: cat</a></p>\n",
            ),
        ] {
            assert_eq!(to_html(markdown), html);
        }
        assert!(to_html("```\"><b>\nx\n```").contains("data-language=\"&quot;&gt;&lt;b&gt;\""));
    }

    #[test]
    fn nesting_is_flattened_past_the_limit() {
        let html = to_html(&format!("{}deep", "> ".repeat(5000)));
        assert_eq!((html.matches("<blockquote>").count(), html.matches("</blockquote>").count()), (64, 64));
        assert!(html.contains("deep"));
    }

    const TOKENS: &[&str] = &[
        "[", "](", ")", "![", "]", "[^1]", ": ", "<", ">", "\"", "<img ", "data:", "https://", "a.org", "a.rs:1-2",
        "#L1", "%22", "&lt;", "`", "```", "$", "\\(", "\\)", "__", "*", "\n", "\n\n", "- ", "|", " ",
    ];

    static OWN_TAG: LazyLock<Regex> = LazyLock::new(|| {
        let names = "p|h[1-6r]|a|span|div|pre|code|button|sup|em|strong|del|[uo]l|li|blockquote|table|\
            thead|tbody|t[rhd]|br";
        let plain = r#"(class|data-[a-z]+|target|rel|title|type|tabindex|start|style)(="[^"<]*")?"#;
        let address = r#"href="(?i:https?|mailto):[^"<]*""#;
        Regex::new(&format!("</?({names})( ({plain}|{address}))*( /)?>")).unwrap()
    });

    proptest! {
        #![proptest_config(seeded::config(1000))]

        #[test]
        fn any_text_gives_only_the_pages_own_tags(text in seeded::text(TOKENS, 20)) {
            let html = to_html(&text);
            prop_assert!(!OWN_TAG.replace_all(&html, "").contains('<'), "{}", html);
        }
    }
}
