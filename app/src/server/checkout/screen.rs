//! A command's output as it would be left on a terminal: without escape codes, and with the last frame of each
//! progress bar alone.

use anstream::adapter::strip_str;

/// A longer line is no progress bar.
const MAX_FRAME_BYTES: usize = 4000;
const MAX_CODE_BYTES: usize = 64;

pub struct Screen {
    decoder: encoding_rs::Decoder,
    /// The start of an escape code that lies across two reads. The library forgets where it was at the end of each.
    open_code: String,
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
        Self { decoder, open_code: String::new(), line: String::new(), is_redrawn: false, is_at_start: false }
    }
}

impl Screen {
    /// Gives the text that is now certain. No bytes mean the end.
    pub fn push(&mut self, bytes: &[u8]) -> String {
        let mut text = std::mem::take(&mut self.open_code);
        text.reserve(bytes.len() * 3 + 8);
        let _ = self.decoder.decode_to_string(bytes, &mut text, bytes.is_empty());
        if let Some(at) = text.rfind('\x1b').filter(|at| !bytes.is_empty() && is_unfinished(&text[*at..])) {
            self.open_code = text.split_off(at);
        }
        // These move the cursor to the start of its line too.
        let text = text.replace("\x1b[1G", "\r").replace("\x1b[G", "\r");
        let text: String = strip_str(&text).collect();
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

/// A code for a colour or the cursor ends with its first byte from `@` on.
fn is_unfinished(code: &str) -> bool {
    let is_open = |rest: &str| rest.len() < MAX_CODE_BYTES && rest.bytes().all(|byte| (b' '..b'@').contains(&byte));
    code == "\x1b" || code.strip_prefix("\x1b[").is_some_and(is_open)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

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

    const COLOUR: &str = "\x1b[1;32m";
    const COLOURED: &str = "([a1% é😀]|\x1b\\[1;32m){0,5}";

    fn shown(bytes: &[u8], step: usize) -> String {
        let mut screen = Screen::default();
        let text: String = bytes.chunks(step).map(|read| screen.push(read)).collect();
        text + &screen.push(&[])
    }

    proptest! {
        #![proptest_config(seeded::config(1000))]

        #[test]
        fn each_line_is_its_last_frame(frames in prop::collection::vec((COLOURED, "\r|\n|\r\n|\x1b\\[1?G"), 0..8)) {
            let mut sent = String::new();
            let mut plain = String::new();
            for (words, end) in &frames {
                sent.extend([words.as_str(), end.as_str()]);
                plain += &words.replace(COLOUR, "");
                plain += if end.ends_with('\n') { "\n" } else { "\r" };
            }
            let last = |line: &str| line.split('\r').rfind(|frame| !frame.is_empty()).unwrap_or_default().to_owned();
            let expected = plain.split('\n').map(last).collect::<Vec<_>>().join("\n");
            prop_assert_eq!(shown(sent.as_bytes(), sent.len() + 1), expected);
        }

        #[test]
        fn colours_go_wherever_the_reads_end(lines in prop::collection::vec(COLOURED, 0..4), step in 1..8_usize) {
            prop_assert_eq!(shown(lines.join("\r\n").as_bytes(), step), lines.join("\n").replace(COLOUR, ""));
        }

        #[test]
        fn no_escape_is_left_of_any_output(
            text in seeded::text(&["\x1b", "\x1b[", "\x1b]0;", "\x07", "1", "G", "m", "\r", "\n", "é"], 14),
            bytes in prop::collection::vec(any::<u8>(), 0..4),
            step in 1..8_usize,
        ) {
            let left = shown(&[text.as_bytes(), &bytes[..], text.as_bytes()].concat(), step);
            prop_assert!(!left.contains(['\x1b', '\r']), "{:?}", left);
        }
    }
}
