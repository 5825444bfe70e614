//! Splits a response body into its events' data. A body of plain JSON comes out as one event.

use super::{ErrorKind, ModelError};

const MAX_EVENT_BYTES: usize = 20_000_000;

#[derive(Default)]
pub struct Splitter {
    line: Vec<u8>,
    data: Vec<u8>,
    is_plain: Option<bool>,
}

impl Splitter {
    pub fn push(&mut self, bytes: &[u8], events: &mut Vec<Vec<u8>>) -> Result<(), ModelError> {
        if self.is_plain.is_none() {
            self.is_plain = bytes.trim_ascii_start().first().map(|first| b"{[<".contains(first));
        }
        for part in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.line.extend_from_slice(part);
            if part.ends_with(b"\n") && self.is_plain != Some(true) {
                self.end_line(events);
            }
        }
        if self.line.len() + self.data.len() > MAX_EVENT_BYTES {
            return Err(ModelError::new(ErrorKind::Rejected, "it sent one event of over 20 MB"));
        }
        Ok(())
    }

    /// Not every server ends its last event with a blank line.
    pub fn finish(&mut self, events: &mut Vec<Vec<u8>>) {
        if self.is_plain == Some(true) {
            return events.push(std::mem::take(&mut self.line));
        }
        self.end_line(events);
        self.end_line(events);
    }

    fn end_line(&mut self, events: &mut Vec<Vec<u8>>) {
        let line = self.line.trim_ascii_end();
        if let Some(data) = line.strip_prefix(b"\xef\xbb\xbf").unwrap_or(line).strip_prefix(b"data:") {
            if !self.data.is_empty() {
                self.data.push(b'\n');
            }
            self.data.extend_from_slice(data.trim_ascii_start());
        } else if line.is_empty() && !self.data.is_empty() {
            events.push(std::mem::take(&mut self.data));
        }
        self.line.clear();
    }
}
