//! Keeping a history within the model's window: old tool output goes first, then earlier turns are
//! summarised, in as many requests as it takes.

use super::ending::Flow;
use super::history::{History, size};
use super::link::{ModelLink, Retries};
use crate::server::store::Result;
use crate::server::tools::{MAX_RESULT_BYTES, todos_as_text};
use models::{Completion, Endpoint, ErrorKind, Message};
use protocol::{Compaction, EventBody};
use support::clip;

/// Until a model has counted for us. Code is denser than prose.
const BYTES_PER_TOKEN: f64 = 3.3;
const OLD_RESULT_BYTES: usize = 200;
const MIN_CHUNK_BYTES: usize = 500;

const INSTRUCTION: &str = "Summarise this part of a conversation between a developer and a coding assistant, so that \
    the assistant can go on without it. Keep the developer's goals and constraints, decisions, what was changed, what \
    was found (with path:line), and what is left to do. Merge in the summary so far, if there is one. Answer with the \
    summary alone";

fn bytes_per_token(history: &History) -> f64 {
    let counted = history.counted.map(|(bytes, tokens)| (bytes + history.fixed_bytes) as f64 / tokens.max(1) as f64);
    counted.filter(|ratio| (1.0..8.0).contains(ratio)).unwrap_or(BYTES_PER_TOKEN)
}

/// How large the history may be, leaving a fifth of the window for the reply.
fn budget(endpoint: &Endpoint, history: &History) -> usize {
    let bytes = endpoint.working_window() as f64 * 0.8 * bytes_per_token(history);
    (bytes as usize).saturating_sub(history.fixed_bytes).max(2 * MIN_CHUNK_BYTES)
}

/// How large one tool result may be for a model.
pub fn result_limit(window: Option<u64>) -> usize {
    window.map_or(MAX_RESULT_BYTES, |tokens| (tokens as usize).clamp(1000, MAX_RESULT_BYTES))
}

pub struct Compactor {
    pub link: ModelLink,
}

impl Compactor {
    pub async fn cut(&self, history: &mut History, compaction: Compaction) -> Result<()> {
        self.link.turn.append([EventBody::ContextCompacted(compaction)]).await?;
        history.catch_up(&self.link.turn.log).await
    }

    pub async fn keep_within_window(&self, endpoint: &Endpoint, history: &mut History) -> Flow<()> {
        let budget = budget(endpoint, history);
        if history.bytes() > budget { self.shrink(endpoint, history, budget).await } else { Ok(()) }
    }

    /// Says whether the history is now smaller, and so worth sending again.
    pub async fn recover_from_overflow(
        &self,
        endpoint: &Endpoint,
        history: &mut History,
        window: Option<u64>,
    ) -> Flow<bool> {
        let before = history.bytes();
        let has_images = history.has_images();
        let refused = ((before + history.fixed_bytes) as f64 / bytes_per_token(history)) as u64;
        // Without a figure, all we know is that this was too much. An image may have been, by its bytes.
        if let Some(window) =
            window.or((refused > 4000 && !has_images && endpoint.window().is_none()).then_some(refused))
        {
            endpoint.learn_window(window);
        }
        self.shrink(endpoint, history, budget(endpoint, history).min(before * 2 / 3)).await?;
        if history.bytes() >= before && has_images {
            self.cut(history, Compaction::Images).await?;
        }
        Ok(history.bytes() < before)
    }

    /// Aims well under `budget`, so that the next step need not cut again and spoil the cache.
    async fn shrink(&self, endpoint: &Endpoint, history: &mut History, budget: usize) -> Flow<()> {
        let target = budget * 2 / 3;
        let last_seq = history.seqs.last().copied().unwrap_or(0);
        if history.messages.last().is_some_and(|last| matches!(last, Message::User { .. }) && size(last) > target)
            && history.has_long_attachment(last_seq + 1, OLD_RESULT_BYTES)
        {
            let mut max_bytes = target / 2;
            while history.messages.last().is_some_and(|last| size(last) > target) && max_bytes >= OLD_RESULT_BYTES {
                self.clip_results(history, last_seq + 1, max_bytes).await?;
                max_bytes /= 4;
            }
        }
        // A message that is too large by itself is not helped by losing everything else.
        if history
            .messages
            .last()
            .is_none_or(|last| matches!(last, Message::User { .. }) && size(last) > budget * 5 / 4)
        {
            return Ok(());
        }
        self.clip_results(history, last_seq, OLD_RESULT_BYTES).await?;
        if history.bytes() <= target {
            return Ok(());
        }
        let share = (target / 2 / history.calls().len().max(1)).max(OLD_RESULT_BYTES);
        if history.messages.last().is_some_and(|last| size(last) > target) {
            self.clip_results(history, last_seq + 1, share).await?;
        }
        let kept_from = first_kept(history, target);
        if history.bytes() <= target || history.seqs[..kept_from].iter().all(|&seq| seq == 0) {
            return Ok(());
        }
        self.link.say_waiting("Summarising earlier turns to make room…".to_owned(), None).await?;
        let mut summary = self.summarise(endpoint, &history.messages[..kept_from], budget, "").await?;
        if let Some(request) = unkept_request(history, kept_from) {
            summary += &format!("{REQUEST_MARK}{}", clip(request, budget / 6));
        }
        let before_seq = history.seqs.get(kept_from).copied().unwrap_or(history.last_seq + 1);
        Ok(self.cut(history, Compaction::Summary { before_seq, summary }).await?)
    }

    /// For the user's own `/compact`. `focus` says what to keep above all.
    pub async fn summarise_all(&self, endpoint: &Endpoint, history: &History, focus: &str) -> Flow<Compaction> {
        self.link.say_waiting("Summarising the conversation…".to_owned(), None).await?;
        let budget = budget(endpoint, history);
        let summary = self.summarise(endpoint, &history.messages, budget, focus).await?;
        Ok(Compaction::Summary { before_seq: history.last_seq + 1, summary })
    }

    async fn clip_results(&self, history: &mut History, before_seq: i64, max_bytes: usize) -> Result<()> {
        let is_long = |call: &models::Exchange| call.result.len() > max_bytes + 100 || call.image.is_some();
        let mut older = history.messages.iter().zip(&history.seqs).filter(|(_, seq)| **seq < before_seq);
        if history.has_long_attachment(before_seq, max_bytes)
            || older.any(|(message, _)| matches!(message, Message::Assistant(reply) if reply.calls.iter().any(is_long)))
        {
            self.cut(history, Compaction::ToolOutput { before_seq, max_bytes }).await?;
        }
        Ok(())
    }

    async fn summarise(&self, endpoint: &Endpoint, messages: &[Message], budget: usize, focus: &str) -> Flow<String> {
        let focus =
            if focus.is_empty() { String::new() } else { format!(" The developer adds: {}", clip(focus, 2000)) };
        let side_model = self.link.open_side_model().await?;
        let endpoint = side_model.as_ref().unwrap_or(endpoint);
        let transcript: String = messages.iter().map(as_text).collect();
        let mut rest = transcript.as_str();
        let mut summary = String::new();
        let mut retries = Retries::default();
        // A side model may have the smaller window, and Ollama would not say so.
        let own_window = (endpoint.working_window() as f64 * BYTES_PER_TOKEN / 2.0) as usize;
        let mut chunk_bytes = (budget * 2 / 3).min(own_window).max(MIN_CHUNK_BYTES);
        while !rest.is_empty() {
            let (chunk, after) = rest.split_at(rest.floor_char_boundary(chunk_bytes));
            let so_far = clip(&summary, chunk_bytes / 3);
            let words = (chunk_bytes / 24).clamp(40, 800);
            let request = format!(
                "{INSTRUCTION}, in at most {words} words.{focus}\n\n\
                 <summary>\n{so_far}\n</summary>\n\n<part>\n{chunk}\n</part>"
            );
            match self.link.unless_cancelled(Box::pin(self.link.purse.complete(endpoint, request))).await?? {
                Ok(Completion { text, is_whole, spending }) => {
                    self.link.turn.append(spending.clone().map(EventBody::ModelUsed)).await?;
                    self.link.tell_parent(spending.map(EventBody::ModelUsed)).await?;
                    // A model that says nothing, refuses or is cut off must not erase the part, nor those before it.
                    summary = if is_whole && !text.is_empty() { text } else { so_far + &text + chunk };
                    rest = after;
                }
                Err(error) if matches!(error.kind, ErrorKind::Overflow(_)) && chunk_bytes > MIN_CHUNK_BYTES => {
                    chunk_bytes /= 2
                }
                Err(error) => self.link.wait_to_retry(endpoint, &error, &mut retries).await?,
            }
        }
        let mut summary = clip(&summary, (budget / 5).max(OLD_RESULT_BYTES));
        let todos = self.link.turn.log.status().await?.todos;
        if !todos.is_empty() {
            summary +=
                &format!("\n\nYour Todo list:{}", clip(&todos_as_text(&todos), (budget / 5).max(MIN_CHUNK_BYTES)));
        }
        Ok(summary)
    }
}

const REQUEST_MARK: &str = "\n\nThe request that you are working on, word for word:\n";

/// The newest messages that fill half the target stay, and the user's newest always.
fn first_kept(history: &History, target: usize) -> usize {
    let mut bytes = 0;
    let fitting = history.messages.iter().rev().take_while(|message| {
        bytes += size(message);
        bytes <= target / 2
    });
    let keeps_last =
        history.messages.last().is_some_and(|last| matches!(last, Message::User { .. }) || size(last) <= target);
    let first = history.messages.len() - fitting.count().max(usize::from(keeps_last));
    // Whole turns where there are any.
    history.messages[first..]
        .iter()
        .position(|message| matches!(message, Message::User { .. }))
        .map_or(first, |turn| first + turn)
}

/// The user's latest message, if the cut falls within its turn.
fn unkept_request(history: &History, kept_from: usize) -> Option<&str> {
    let is_request =
        |(message, seq): (&Message, &i64)| matches!(message, Message::User { .. }) && !history.reminders.contains(seq);
    let position = history.messages.iter().zip(&history.seqs).rposition(is_request)?;
    if position >= kept_from {
        return None;
    }
    let Message::User { text, .. } = &history.messages[position] else { return None };
    if history.seqs[position] == 0 { text.rsplit_once(REQUEST_MARK).map(|(_, request)| request) } else { Some(text) }
}

fn as_text(message: &Message) -> String {
    match message {
        Message::User { text, .. } => format!("Developer: {}\n\n", clip(text, 20_000)),
        Message::Assistant(reply) => {
            let calls = reply.calls.iter().map(|call| {
                format!("[{} {}: {}]\n", call.name, clip(&call.arguments.to_string(), 300), clip(&call.result, 600))
            });
            format!("Assistant: {}\n{}\n", clip(&reply.text, 20_000), calls.collect::<String>())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use models::AssistantMessage;

    /// Each of `messages` is `u` for the user's or `a` for the model's, and its size in hundreds of bytes.
    fn history(messages: &str) -> History {
        let mut history = History::default();
        for (seq, word) in (1..).zip(messages.split(' ')) {
            let text = format!("{seq:080}") + &"x".repeat(100 * (word[1..].parse::<usize>().unwrap() - 1));
            history.seqs.push(seq);
            history.messages.push(match &word[..1] {
                "u" => Message::User { text, images: Vec::new() },
                _ => Message::Assistant(AssistantMessage { text, ..AssistantMessage::default() }),
            });
        }
        history
    }

    #[track_caller]
    fn check(messages: &str, target: usize, first: usize, restates_request: bool) {
        let history = history(messages);
        assert_eq!(first_kept(&history, target), first);
        assert_eq!(unkept_request(&history, first).is_some(), restates_request);
    }

    #[test]
    fn a_summary_leaves_the_newest_whole_turns() {
        check("u1 a1 u1 a1 u1", 1000, 0, false);
        check("u1 a1 u1 a1 u1", 800, 2, false);
        check("u1 a9 u1 a1 u1", 1000, 2, false);
        check("u1 a1 u9", 400, 2, false);
    }

    #[test]
    fn a_cut_within_a_turn_restates_its_request() {
        check("u1 a3 a3 a1", 400, 3, true);
        check("u1 a1 a9", 400, 3, true);
    }

    #[test]
    fn a_result_may_take_about_a_third_of_a_small_window() {
        let limits = [None, Some(10), Some(4096), Some(200_000)].map(result_limit);
        assert_eq!(limits, [MAX_RESULT_BYTES, 1000, 4096, MAX_RESULT_BYTES]);
    }
}
