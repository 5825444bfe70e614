//! A conversation's title: its first words at once, then the model's when it has nothing else to do.

use super::side_jobs::SideJobs;
use crate::server::store::{Draft, Log, TurnLog};
use crate::transcript::Status;
use models::Models;
use protocol::{EventBody, TitleSource, UserMessage};
use support::clip;

const INSTRUCTION: &str = "Give a title of at most six words for a conversation that starts with this message. \
    Answer with the title alone.";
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
    let text = match message.attachments.first() {
        Some(attachment) if message.text.is_empty() => &attachment.name,
        _ => &message.text,
    };
    Draft::of_conversation(EventBody::Titled { title: tidy(text), source: TitleSource::FirstMessage })
}

/// Its cost counts towards `turn`.
pub async fn improve(turn: &TurnLog, models: &Models, side_jobs: &SideJobs) {
    let log = &turn.log;
    if !is_wanted(log).await {
        return;
    }
    let ask = || async {
        // The user may have named it while this waited.
        if !is_wanted(log).await {
            return None;
        }
        let request = format!("{INSTRUCTION}\n\n{}", clip(&first_message(log).await?, 1500));
        side_jobs.complete(models, log, request).await
    };
    let Some((answer, usage)) = side_jobs.when_idle(ask).await else { return };
    let title = tidy(answer.trim_start_matches(['#', '*', ' ']).trim_start_matches("Title:"));
    let title = title.trim_matches(['"', '“', '”', '*', '.', ' ']).to_owned();
    let mut drafts = Vec::from_iter(usage.map(|spending| Draft::of_turn(&turn.id, EventBody::ModelUsed(spending))));
    let rename = move |status: &Status| {
        if status.title_source == TitleSource::FirstMessage && !title.is_empty() {
            drafts.push(Draft::of_conversation(EventBody::Titled { title, source: TitleSource::Model }));
        }
        drafts
    };
    let _ = log.transact(rename).await;
}

async fn is_wanted(log: &Log) -> bool {
    let Ok(status) = log.status().await else { return false };
    status.title_source == TitleSource::FirstMessage && status.turns <= MAX_TRIES
}

async fn first_message(log: &Log) -> Option<String> {
    for event in log.event_page(0).await.ok()? {
        if let EventBody::TurnStarted(message) = event.parse().ok()?.body
            && !message.text.is_empty()
        {
            return Some(message.text);
        }
    }
    None
}
