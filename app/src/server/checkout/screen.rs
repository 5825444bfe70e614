//! A command's output as it would be left on a terminal: without escape codes, and with the last frame of each
//! progress bar alone.

use anstream::adapter::StripStr;

/// A longer line is no progress bar.
const MAX_FRAME_BYTES: usize = 4000;

pub struct Screen {
    decoder: encoding_rs::Decoder,
    /// Escape codes may lie across two reads.
    stripper: StripStr,
    /// What has not been given out of the line that is being written.
    line: String,
    /// The line has been gone over, so it is held back until it ends.
    is_redrawn: bool,
    /// A carriage return came last. Before a line feed it is only a line's end.
    is_at_start: bool,
}

impl Default for Screen {
    fn default() -> Self {
        let decoder = encoding_rs::UTF_8.new_decoder();
        Self { decoder, stripper: StripStr::new(), line: String::new(), is_redrawn: false, is_at_start: false }
    }
}

impl Screen {
    /// Gives the text that is now certain. No bytes mean the end.
    pub fn push(&mut self, bytes: &[u8]) -> String {
        let mut text = String::with_capacity(bytes.len() * 3 + 8);
        let _ = self.decoder.decode_to_string(bytes, &mut text, bytes.is_empty());
        // These move the cursor to the start of its line too.
        let text = text.replace("\x1b[1G", "\r").replace("\x1b[G", "\r");
        let text: String = self.stripper.strip_next(&text).collect();
        let mut certain = String::with_capacity(text.len());
        for piece in text.split_inclusive(['\r', '\n']) {
            let words = piece.trim_end_matches(['\r', '\n']);
            if self.is_at_start && !words.is_empty() {
                self.line.clear();
                self.is_redrawn = true;
            }
            self.line += words;
            self.is_at_start = piece.ends_with('\r');
            if piece.ends_with('\n') {
                certain.extend([std::mem::take(&mut self.line).as_str(), "\n"]);
                self.is_redrawn = false;
            }
        }
        if !(self.is_redrawn || self.is_at_start) || bytes.is_empty() || self.line.len() > MAX_FRAME_BYTES {
            certain += &std::mem::take(&mut self.line);
        }
        certain
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(reads: &[&str], expected: &str) {
        let mut screen = Screen::default();
        assert_eq!(reads.iter().chain(&[""]).map(|read| screen.push(read.as_bytes())).collect::<String>(), expected);
    }

    #[test]
    fn only_the_last_frame_stays() {
        check(&["\r1%", "\r\x1b[3", "2m2%\x1b[0m", "\r3%\nwarning\n"], "3%\nwarning\n");
        check(&["1%\r", "2%\r"], "2%");
        check(&["one\r", "\ntwo\r\n"], "one\ntwo\n");
        check(&["wait", "ing\n"], "waiting\n");
    }
}
