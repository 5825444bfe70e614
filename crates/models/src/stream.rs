//! A reply as it arrives.

use super::sse::Splitter;
use super::surrogates::Joiner;
use super::{ErrorKind, ModelError, Parser, Pieces, Reply};
use protocol::limits;
use serde_json::Value;
use std::time::Duration;
use tokio::time::{Instant, timeout_at};

/// On the wire, where four characters can take 300 bytes.
const MAX_STREAM_BYTES: usize = 500_000_000;

/// From bytes to a reply, with no I/O.
pub(super) struct Decoder {
    splitter: Splitter,
    joiner: Joiner,
    parser: Box<dyn Parser>,
}

impl Decoder {
    pub fn new(parser: Box<dyn Parser>) -> Self {
        Self { splitter: Splitter::default(), joiner: Joiner::default(), parser }
    }

    /// `None` for `bytes` is the end of the body.
    pub fn push(&mut self, bytes: Option<&[u8]>, pieces: &mut Pieces) -> Result<Option<Reply>, ModelError> {
        let mut events = Vec::new();
        match bytes {
            Some(bytes) => self.splitter.push(bytes, &mut events)?,
            None => self.splitter.finish(&mut events),
        }
        for data in events {
            if data == b"[DONE]" {
                return self.finish(true, pieces);
            }
            let data = self.joiner.mend(data);
            if self.parser.text_event(&data, pieces) {
                continue;
            }
            let event: Value = serde_json::from_slice(&data).map_err(|_| ModelError::unreadable(&data))?;
            if !event["error"].is_null()
                || event["type"] == "error"
                || event["object"] == "error"
                || !event[0]["error"].is_null()
            {
                return Err(ModelError::of_body(None, &event));
            }
            if self.parser.event(&event, pieces)? {
                return self.finish(false, pieces);
            }
        }
        if bytes.is_some() { Ok(None) } else { self.finish(false, pieces) }
    }

    fn finish(&mut self, saw_done: bool, pieces: &mut Pieces) -> Result<Option<Reply>, ModelError> {
        let mut reply = self.parser.finish(saw_done, pieces)?;
        // The reply is worth more than reasoning that could not be read back from the store.
        reply.replay.take_if(|replay| limits::is_nested_beyond(replay, limits::NESTING));
        Ok(Some(reply))
    }
}

pub struct ReplyStream {
    response: reqwest::Response,
    decoder: Decoder,
    patience: Duration,
    heard_at: Instant,
    bytes: usize,
}

impl ReplyStream {
    pub(super) fn new(response: reqwest::Response, parser: Box<dyn Parser>, patience: Duration) -> Self {
        Self { response, decoder: Decoder::new(parser), patience, heard_at: Instant::now(), bytes: 0 }
    }

    /// How many have arrived.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Adds what arrives next to `pieces`, and gives the reply once it has ended. Safe to cancel.
    pub async fn read(&mut self, pieces: &mut Pieces) -> Result<Option<Reply>, ModelError> {
        let chunk = timeout_at(self.heard_at + self.patience, self.response.chunk()).await;
        // A broken connection is judged like its end: by whether the reply was complete.
        let chunk = chunk.map_err(|_| ModelError::stalled(self.patience))?.unwrap_or(None);
        self.heard_at = Instant::now();
        self.bytes += chunk.as_ref().map_or(0, |chunk| chunk.len());
        if self.bytes > MAX_STREAM_BYTES {
            return Err(ModelError::new(ErrorKind::Rejected, "its reply went on past 500 MB"));
        }
        self.decoder.push(chunk.as_deref(), pieces)
    }
}
