//! Bringing a history up to date from the log.

use super::history::History;
use crate::server::store::{Log, Result};
use crate::server::tools::SeenFiles;
use protocol::EventBody;

impl History {
    /// What a summary stands for is not read.
    pub async fn load(log: &Log) -> Result<Self> {
        let mut history = Self::starting_after(log.summarised_seq().await?);
        if history.last_seq > 0 {
            history.seen = SeenFiles::by_digest(log.seen_files(history.last_seq).await?);
        }
        history.catch_up(log).await?;
        Ok(history)
    }

    pub async fn catch_up(&mut self, log: &Log) -> Result<()> {
        for event in log.history_events(self.last_seq).await? {
            let mut texts = Vec::new();
            if let EventBody::TurnStarted(message) | EventBody::TurnSteered { message, .. } = &event.body {
                for attachment in &message.attachments {
                    let (_, text) = log.attachment(&attachment.id).await?;
                    texts.push(text);
                }
            }
            self.apply(event, texts);
        }
        self.close_reply();
        Ok(())
    }
}
