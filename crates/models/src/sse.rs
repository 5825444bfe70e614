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

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn split(body: &str, step: usize) -> Vec<Vec<u8>> {
        let mut splitter = Splitter::default();
        let mut events = Vec::new();
        for chunk in body.as_bytes().chunks(step) {
            assert!(splitter.push(chunk, &mut events).is_ok());
        }
        splitter.finish(&mut events);
        events
    }

    proptest! {
        #![proptest_config(seeded::config(1000))]

        #[test]
        fn events_come_back_however_they_are_framed(
            sent in prop::collection::vec(prop::collection::vec("(data:|[!-~é😀])([ -~é😀]{0,6}[!-~])?", 1..3), 1..4),
            start in "\u{feff}?",
            other_line in "(: ping\n|event: a\r\n|id: 1\n)?",
            field in "data: ?",
            end in "\r?\n",
            step in 1..20_usize,
        ) {
            let event = |lines: &Vec<String>| {
                let framed: Vec<String> = lines.iter().map(|line| format!("{other_line}{field}{line}")).collect();
                framed.join(end.as_str())
            };
            let body = start + &sent.iter().map(event).collect::<Vec<_>>().join(end.repeat(2).as_str());
            let expected: Vec<Vec<u8>> = sent.iter().map(|lines| lines.join("\n").into_bytes()).collect();
            prop_assert_eq!(split(&body, step), expected);
        }

        #[test]
        fn any_body_gives_the_same_events_however_it_is_split(
            body in seeded::text(&["data:", "data", " ", "\n", "\n\n", "\r\n", "\u{feff}", "{", "<", "a"], 14),
            step in 1..8_usize,
        ) {
            // White space before plain JSON is dropped or kept with the reads, and means nothing.
            let trimmed = |step: usize| -> Vec<Vec<u8>> {
                split(&body, step).iter().map(|event| event.trim_ascii_start().to_vec()).collect()
            };
            prop_assert_eq!(trimmed(step), trimmed(body.len() + 1));
        }
    }
}
