//! A reply as it arrives.

use super::sse::Splitter;
use super::surrogates::Joiner;
use super::{ErrorKind, ModelError, Parser, Pieces, Reply};
use protocol::limits;
use serde_json::Value;
use std::time::Duration;
use tokio::time::{Instant, sleep_until, timeout_at};

/// On the wire, where four characters can take 300 bytes.
const MAX_STREAM_BYTES: usize = 500_000_000;
const SPELL: Duration = Duration::from_micros(500);
/// A stream is dense if its chunks come closer together than this.
const DENSE_GAP: Duration = Duration::from_micros(200);
const REST: Duration = Duration::from_millis(5);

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
    /// When the present spell of reading began, and how many chunks it has had.
    spell: (Instant, u32),
}

impl ReplyStream {
    pub(super) fn new(response: reqwest::Response, parser: Box<dyn Parser>, patience: Duration) -> Self {
        let now = Instant::now();
        Self { response, decoder: Decoder::new(parser), patience, heard_at: now, bytes: 0, spell: (now, 0) }
    }

    /// How many have arrived.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Adds what arrives next to `pieces`, and gives the reply once it has ended. Safe to cancel.
    pub async fn read(&mut self, pieces: &mut Pieces) -> Result<Option<Reply>, ModelError> {
        self.rest_if_dense().await;
        let chunk = timeout_at(self.heard_at + self.patience, self.response.chunk()).await;
        // A broken connection is judged like its end: by whether the reply was complete.
        let chunk = chunk.map_err(|_| ModelError::stalled(self.patience))?.unwrap_or(None);
        self.heard_at = Instant::now();
        self.spell.1 += 1;
        self.bytes += chunk.as_ref().map_or(0, |chunk| chunk.len());
        if self.bytes > MAX_STREAM_BYTES {
            return Err(ModelError::new(ErrorKind::Rejected, "its reply went on past 500 MB"));
        }
        self.decoder.push(chunk.as_deref(), pieces)
    }

    /// Waking for each packet of a very fast stream costs more than reading it. A rest lets them gather.
    async fn rest_if_dense(&mut self) {
        let (begun_at, chunks) = self.spell;
        let lasted = self.heard_at - begun_at;
        if lasted < SPELL {
            return;
        }
        if lasted < DENSE_GAP * chunks {
            sleep_until(self.heard_at + REST).await;
        }
        self.spell = (Instant::now(), 0);
    }
}
