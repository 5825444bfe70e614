//! The end of a job's output, in bounded memory.

use protocol::JobOutput;
use serde::{Deserialize, Serialize};

/// At least this much is kept, and a quarter more at most.
const KEPT_BYTES: usize = 200_000;

#[derive(Default, Serialize, Deserialize)]
pub struct JobLog {
    /// How many bytes came before `text`.
    start: usize,
    text: String,
    /// How far the agent has read.
    read_to: usize,
}

impl JobLog {
    pub fn push(&mut self, text: &str) {
        self.text += text;
        if self.text.len() > KEPT_BYTES + KEPT_BYTES / 4 {
            let dropped = self.text.ceil_char_boundary(self.text.len() - KEPT_BYTES);
            self.text.drain(..dropped);
            self.start += dropped;
        }
    }

    pub fn since(&self, from: usize) -> JobOutput {
        let text = self.text[self.text.ceil_char_boundary(from.saturating_sub(self.start))..].to_owned();
        JobOutput { text, skipped: self.start.saturating_sub(from), next: self.start + self.text.len() }
    }

    pub fn has_unread(&self) -> bool {
        self.read_to < self.start + self.text.len()
    }

    /// What the agent has not had yet.
    pub fn take_unread(&mut self) -> JobOutput {
        let unread = self.since(self.read_to);
        self.read_to = unread.next;
        unread
    }
}
