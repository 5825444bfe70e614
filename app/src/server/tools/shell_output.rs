//! A command's output, of any length, in bounded memory.

use super::Context;

use protocol::EventBody;
use std::io;

const MAX_LIVE_BYTES: usize = 500_000;

/// The start and the end of an output of any length, and what is still to be streamed.
pub struct Output {
    half: usize,
    head: String,
    tail: String,
    total: usize,
    pub live: String,
}

impl Output {
    pub fn new(max_bytes: usize) -> Self {
        Self { half: max_bytes / 2, head: String::new(), tail: String::new(), total: 0, live: String::new() }
    }

    pub fn push(&mut self, text: &str) {
        if self.total <= MAX_LIVE_BYTES {
            self.live += text;
            if self.total + text.len() > MAX_LIVE_BYTES {
                self.live += "\n[Too much to show live. The end appears when the command finishes.]\n";
            }
        }
        self.total += text.len();
        let room = if self.tail.is_empty() { text.floor_char_boundary(self.half - self.head.len()) } else { 0 };
        self.head += &text[..room];
        self.tail += &text[room..];
        self.tail.drain(..self.tail.ceil_char_boundary(self.tail.len().saturating_sub(self.half)));
    }

    pub async fn stream(&mut self, context: &Context) -> io::Result<()> {
        let body = EventBody::ToolOutput { call_id: context.call_id.clone(), text: std::mem::take(&mut self.live) };
        context.bench.turn.append([body]).await.map_err(io::Error::other)
    }

    pub fn finish(self) -> String {
        match self.total - self.head.len() - self.tail.len() {
            0 => self.head + &self.tail,
            omitted => support::join_clipped(&self.head, omitted, &self.tail),
        }
    }
}
