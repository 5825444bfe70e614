//! A conversation as a Markdown document.

use crate::transcript::{Item, ItemBody, ToolCall};
use protocol::{CitationDetail, CitationState, ItemId};
use pulldown_cmark::{Event, Parser};
use support::{fence_longer_than, fenced};

/// A message with its last block closed, so that it does not take in what follows it.
fn standing_alone(text: &str) -> String {
    const RAW_ENDINGS: [&str; 8] = ["-->", "?>", ">", "]]>", "</pre>", "</script>", "</style>", "</textarea>"];
    let is_closed = |text: &str| Parser::new(&format!("{text}\n\n---")).last() == Some(Event::Rule);
    if is_closed(text) {
        return text.to_owned();
    }
    let endings = ['`', '~'].map(|mark| fence_longer_than(text, mark)).into_iter().chain(RAW_ENDINGS.map(String::from));
    let mut closed = endings.map(|ending| format!("{}\n{ending}", text.trim_end_matches('\n')));
    closed.find(|text| is_closed(text)).unwrap_or_else(|| fenced("", text))
}

fn citation(CitationDetail { citation, then, .. }: &CitationDetail) -> String {
    let place = format!("`{}:{}-{}`", citation.path, citation.start_line, citation.end_line);
    let moved = if citation.state == CitationState::Moved { format!(" Now at {place}.") } else { String::new() };
    let seen = then.as_ref().map(|lines| format!("\n\n{}", fenced("", lines))).unwrap_or_default();
    format!("`{}`: {}{moved}{seen}", citation.label, citation.state.meaning())
}

pub fn markdown(title: &str, items: &[Item], citations: &[CitationDetail]) -> String {
    let mut blocks = vec![format!("# {title}")];
    blocks.extend(items.iter().filter_map(|item| block(item, citations)));
    blocks.join("\n\n") + "\n"
}

fn block(item: &Item, citations: &[CitationDetail]) -> Option<String> {
    match &item.body {
        ItemBody::User { text, attachments, .. } if !text.is_empty() || !attachments.is_empty() => {
            let mut block = format!("## You\n\n{}", standing_alone(text));
            for attachment in attachments {
                block += &format!("\n\nAttached: `{}`", attachment.name);
            }
            Some(block)
        }
        ItemBody::Assistant(_) => {
            let mut block = format!("## Codumentor\n\n{}", standing_alone(item.said()?));
            let own = citations.iter().filter(|detail| ItemId::of_message(&detail.citation.message_id) == item.id);
            let cited: Vec<String> = own.map(citation).collect();
            if !cited.is_empty() {
                block += &format!("\n\n### Citations\n\n{}", cited.join("\n\n"));
            }
            Some(block)
        }
        ItemBody::Tool(call) => Some(tool_call(call)),
        ItemBody::Failed(failure) => Some(format!("*{}*", failure.message)),
        ItemBody::Cancelled => Some("*Stopped.*".to_owned()),
        _ => None,
    }
}

fn tool_call(call: &ToolCall) -> String {
    let status = call.status.map_or("unfinished".to_owned(), |status| format!("{status:?}").to_lowercase());
    let target = if call.heading.target.is_empty() { call.arguments.to_string() } else { call.heading.target.clone() };
    let line = fenced("", &format!("{} {target} ({status})", call.name));
    match &call.diff {
        Some(diff) => format!("{line}\n\n{}", fenced("diff", diff)),
        None => line,
    }
}
