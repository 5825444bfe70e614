//! A conversation as a Markdown document.

use crate::transcript::{Item, ItemBody};
use protocol::{CitationDetail, CitationState};

/// In a fence that nothing in the text can close.
fn fenced(language: &str, text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", text.trim_end_matches('\n'))
}

fn citation(CitationDetail { citation, then, .. }: &CitationDetail) -> String {
    let place = format!("`{}:{}-{}`", citation.path, citation.start_line, citation.end_line);
    let moved = if citation.state == CitationState::Moved { format!(" Now at {place}.") } else { String::new() };
    let seen = then.as_ref().map(|lines| format!("\n\n{}", fenced("", lines))).unwrap_or_default();
    format!("`{}`: {}{moved}{seen}", citation.label, citation.state.meaning())
}

pub fn markdown(title: &str, items: &[Item], citations: &[CitationDetail]) -> String {
    let block = |item: &Item| match &item.body {
        ItemBody::User { text, attachments, .. } if !text.is_empty() || !attachments.is_empty() => {
            let attached: String =
                attachments.iter().map(|attachment| format!("\n\nAttached: `{}`", attachment.name)).collect();
            Some(format!("## You\n\n{text}{attached}"))
        }
        ItemBody::Assistant(_) => {
            let own =
                citations.iter().filter(|detail| item.id.strip_prefix("message-") == Some(&detail.citation.message_id));
            let cited: Vec<String> = own.map(citation).collect();
            let cited =
                if cited.is_empty() { String::new() } else { format!("\n\n### Citations\n\n{}", cited.join("\n\n")) };
            Some(format!("## Codumentor\n\n{}{cited}", item.said()?))
        }
        ItemBody::Tool(call) => {
            let target =
                ["command", "pattern", "path", "task"].into_iter().find_map(|name| call.arguments[name].as_str());
            let status = call.status.map_or("unfinished".to_owned(), |status| format!("{status:?}").to_lowercase());
            let diff = call.diff.as_ref().map(|diff| format!("\n\n{}", fenced("diff", diff))).unwrap_or_default();
            Some(
                fenced(
                    "",
                    &format!(
                        "{} {} ({status})",
                        call.name,
                        target.map_or_else(|| call.arguments.to_string(), str::to_owned)
                    ),
                ) + &diff,
            )
        }
        ItemBody::Failed(failure) => Some(format!("*{}*", failure.message)),
        ItemBody::Cancelled => Some("*Stopped.*".to_owned()),
        _ => None,
    };
    std::iter::once(format!("# {title}")).chain(items.iter().filter_map(block)).collect::<Vec<_>>().join("\n\n") + "\n"
}
