//! Takes a leading `<think>…</think>` out of streamed content, wherever the chunks split it.

use crate::Pieces;

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";

#[derive(Default)]
pub struct ThinkTags {
    state: State,
    /// Text that may turn out to be the start of a tag.
    held: String,
}

#[derive(Default, PartialEq)]
enum State {
    #[default]
    Start,
    Thinking,
    AfterThinking,
    Answering,
}

impl ThinkTags {
    pub fn push(&mut self, content: &str, pieces: &mut Pieces) {
        if self.state == State::Answering {
            return pieces.text.push_str(content);
        }
        self.held += content;
        if self.state == State::Start {
            match self.held.trim_start().strip_prefix(OPEN) {
                Some(rest) => (self.held, self.state) = (rest.to_owned(), State::Thinking),
                None if OPEN.starts_with(self.held.trim_start()) => return,
                None => self.state = State::Answering,
            }
        }
        if self.state == State::Thinking {
            let Some(end) = self.held.find(CLOSE) else {
                let partial = self.held.rfind('<').filter(|&at| CLOSE.starts_with(&self.held[at..]));
                return pieces.reasoning.extend(self.held.drain(..partial.unwrap_or(self.held.len())));
            };
            pieces.reasoning.extend(self.held.drain(..end));
            self.held = self.held[CLOSE.len()..].to_owned();
            self.state = State::AfterThinking;
        }
        if self.state == State::AfterThinking {
            self.held = self.held.trim_start().to_owned();
            if self.held.is_empty() {
                return;
            }
            self.state = State::Answering;
        }
        self.finish(pieces);
    }

    pub fn finish(&mut self, pieces: &mut Pieces) {
        let target = if self.state == State::Thinking { &mut pieces.reasoning } else { &mut pieces.text };
        target.push_str(&std::mem::take(&mut self.held));
    }
}
