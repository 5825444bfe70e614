//! A conversation's title: its first words at once, then the model's when it has nothing else to do.

use super::turn::Turn;
use crate::server::store::Draft;
use crate::transcript::Status;
use protocol::{EventBody, TitleSource, UserMessage};
use support::clip;

const MAX_CHARS: usize = 70;
/// A model that cannot give a title is not asked after every turn.
const MAX_TRIES: u32 = 3;

fn tidy(text: &str) -> String {
    let line = text.lines().map(str::trim).find(|line| !line.is_empty()).unwrap_or_default();
    let mut title: String = line.chars().filter(|c| !c.is_control()).take(MAX_CHARS).collect();
    title.extend(line.chars().nth(MAX_CHARS).map(|_| '…'));
    title
}

pub fn provisional(message: &UserMessage) -> Draft {
    let text = message
        .attachments
        .first()
        .filter(|_| message.text.is_empty())
        .map_or(&message.text, |attachment| &attachment.name);
    Draft::of_conversation(EventBody::Titled { title: tidy(text), source: TitleSource::FirstMessage })
}

pub async fn improve(turn: &Turn) -> Option<()> {
    let Turn { app, conversation, .. } = turn;
    let is_wanted = |status: &Status| status.title_source == TitleSource::FirstMessage && status.turns <= MAX_TRIES;
    turn.status().await.ok().filter(is_wanted)?;
    let ask = || async {
        let status = turn.status().await.ok().filter(is_wanted)?;
        let first =
            app.store.event_page(conversation.key, 0).await.ok()?.into_iter().find_map(|event| {
                match event.parse().ok()?.body {
                    EventBody::TurnStarted(message) => Some(message.text).filter(|text| !text.is_empty()),
                    _ => None,
                }
            })?;
        let request = format!(
            "Give a title of at most six words for a conversation that starts with this message. Answer with the title alone.\n\n{}",
            clip(&first, 1500)
        );
        app.models.open(status.model.as_deref()).await.ok()?.complete(request).await.ok()
    };
    let (answer, usage) = app.jobs.when_idle(ask).await??;
    let title = tidy(answer.trim_start_matches(['#', '*', ' ']).trim_start_matches("Title:"));
    let title = title.trim_matches(['"', '“', '”', '*', '.', ' ']).to_owned();
    let rename = move |status: &Status| {
        let is_better = status.title_source == TitleSource::FirstMessage && !title.is_empty();
        let titled = is_better.then_some(EventBody::Titled { title, source: TitleSource::Model });
        Ok(usage.map(EventBody::ModelUsed).into_iter().chain(titled).map(Draft::of_conversation).collect())
    };
    app.store.transact(conversation.key, rename).await.ok().map(drop)
}
