//! Takes reasoning out of streamed content, where a server leaves it there between tags, wherever the chunks split it.

use crate::Pieces;

const TAGS: [(&str, &str); 9] = [
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("<reasoning>", "</reasoning>"),
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|channel>thought", "<channel|>"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
];
/// Some templates open this one themselves, so that only its end is in the content.
const LONE_END: &str = "</think>";
const MAX_UNOPENED_BYTES: usize = 500_000;

#[derive(Default)]
pub struct ThinkTags {
    state: State,
    /// Text that may turn out to be the start of a tag, or that has been given out and may turn out to be reasoning.
    held: String,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Start,
    /// With the tag that ends it.
    Thinking(&'static str),
    AfterThinking,
    Unopened,
    Answering,
}

impl ThinkTags {
    /// For a server that sends reasoning apart, whose content is then all answer.
    pub fn expect_no_lone_end(&mut self, pieces: &mut Pieces) {
        if matches!(self.state, State::Start | State::Unopened) {
            self.finish(pieces);
            self.state = State::Answering;
        }
    }

    pub fn push(&mut self, content: &str, pieces: &mut Pieces) {
        match self.state {
            State::Answering => pieces.text += content,
            State::Start => self.look_for_start(content, pieces),
            State::Thinking(end) => self.look_for_end(content, end, pieces),
            State::Unopened => self.look_for_lone_end(content, pieces),
            State::AfterThinking if content.trim_start().is_empty() => {}
            State::AfterThinking => self.go_on(State::Answering, content.trim_start(), pieces),
        }
    }

    fn go_on(&mut self, state: State, content: &str, pieces: &mut Pieces) {
        self.state = state;
        self.push(content, pieces);
    }

    fn look_for_start(&mut self, content: &str, pieces: &mut Pieces) {
        let held = std::mem::take(&mut self.held) + content;
        let start = held.trim_start();
        if let Some((rest, end)) = TAGS.iter().find_map(|(open, end)| Some((start.strip_prefix(open)?, end))) {
            self.go_on(State::Thinking(end), rest, pieces);
        } else if TAGS.iter().any(|(open, _)| open.starts_with(start)) {
            self.held = held;
        } else {
            self.go_on(State::Unopened, &held, pieces);
        }
    }

    fn look_for_end(&mut self, content: &str, end: &str, pieces: &mut Pieces) {
        let held = std::mem::take(&mut self.held) + content;
        if let Some((reasoning, rest)) = held.split_once(end) {
            pieces.reasoning += reasoning;
            return self.go_on(State::AfterThinking, rest, pieces);
        }
        let mut places = held.ceil_char_boundary(held.len().saturating_sub(end.len()))..held.len();
        let partial = places.find(|at| held.get(*at..).is_some_and(|tail| end.starts_with(tail))).unwrap_or(held.len());
        pieces.reasoning += &held[..partial];
        self.held = held[partial..].to_owned();
    }

    fn look_for_lone_end(&mut self, content: &str, pieces: &mut Pieces) {
        let from = self.held.floor_char_boundary(self.held.len().saturating_sub(LONE_END.len()));
        self.held += content;
        pieces.text += content;
        let found = self.held[from..].find(LONE_END).map(|at| from + at);
        if found.is_none() && self.held.len() <= MAX_UNOPENED_BYTES {
            return;
        }
        let held = std::mem::take(&mut self.held);
        self.state = State::Answering;
        // An answer about the tag has it in code, in quotes, in a sentence, or after its opening.
        let is_meant = |before: &&str| {
            before.matches('`').count().is_multiple_of(2)
                && !before.ends_with([' ', '"', '\'', '('])
                && !before.contains("<think>")
        };
        if let Some(reasoning) = found.map(|at| &held[..at]).filter(is_meant) {
            pieces.takes_back = pieces.text.len() < held.len();
            pieces.text.clear();
            pieces.reasoning += reasoning;
            self.go_on(State::AfterThinking, &held[reasoning.len() + LONE_END.len()..], pieces);
        }
    }

    pub fn finish(&mut self, pieces: &mut Pieces) {
        let held = std::mem::take(&mut self.held);
        match self.state {
            State::Thinking(_) => pieces.reasoning += &held,
            State::Start => pieces.text += &held,
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn content() -> impl Strategy<Value = String> {
        seeded::text(&["<think>", "</think>", "</", "<", "think", "◁think▷", "◁/think▷", "◁", "`", " ", "\n", "a"], 10)
    }

    fn read(content: &str, step: usize) -> Pieces {
        let mut tags = ThinkTags::default();
        let mut pieces = Pieces::default();
        let signs: Vec<char> = content.chars().collect();
        for chunk in signs.chunks(step) {
            tags.push(&chunk.iter().collect::<String>(), &mut pieces);
        }
        tags.finish(&mut pieces);
        pieces
    }

    proptest! {
        #![proptest_config(seeded::config(1000))]

        #[test]
        fn any_content_reads_the_same_however_it_is_split(content in content(), step in 1..12_usize) {
            prop_assert_eq!(read(&content, step), read(&content, content.len() + 1));
        }

        #[test]
        fn what_is_between_the_tags_is_reasoning(
            (open, end) in prop::sample::select(TAGS.to_vec()),
            reasoning in content(),
            answer in content(),
            step in 1..12_usize,
        ) {
            let whole = format!("{reasoning}{end}{answer}");
            let (reasoning, answer) = whole.split_once(end).unwrap();
            let pieces = read(&format!("\n{open}{whole}"), step);
            prop_assert_eq!((pieces.reasoning.as_str(), pieces.text.as_str()), (reasoning, answer.trim_start()));
        }
    }
}
