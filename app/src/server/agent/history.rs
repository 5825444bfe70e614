//! The fold from events to what the model is sent. It only ever appends, except at a recorded cut,
//! since every provider's cache matches on the prefix.

use super::situation;
use crate::server::attachments;
use crate::server::tools::SeenFiles;
use models::{AssistantMessage, Exchange, Message};
use protocol::*;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use support::clip;

const ASK_MODE: &str = "\n\n(Ask mode: for this message you can only read. Write, Edit and Shell are refused.)";
const PLAN_MODE: &str = "\n\n(Plan mode: for this message, change nothing. You can read, and run commands, to which \
    the repository is read-only. Find out what the work takes, and end with the whole plan as your answer: the steps, \
    the files, and how to check the result. The user will edit it or start it. After a comment, give all of it \
    again.)";
const OUTPUT_LIMIT: &str =
    "Your last reply reached the limit on output, and no call in it ran. Work in smaller pieces.";
/// What an image counts for in the size of a history.
const IMAGE_BYTES: usize = 5000;

#[derive(Default)]
pub struct History {
    pub messages: Vec<Message>,
    /// For each message, the `seq` of its first event; 0 for a summary.
    pub seqs: Vec<i64>,
    pub seen: SeenFiles,
    /// The size of the latest prompt that a model counted, and its count. A cut clears it.
    pub counted: Option<(usize, u64)>,
    pub last_seq: i64,
    /// The system prompt and the tools' descriptions.
    pub fixed_bytes: usize,
    /// The user's own words in the latest message.
    pub request: String,
    /// The first, which is in the system prompt, and the latest.
    pub situations: Option<(Situation, Situation)>,
    /// The folders whose instructions are in the messages, whole.
    pub instructed: HashSet<PathBuf>,
    /// The `seq` of each message that is ours and not the user's.
    pub reminders: Vec<i64>,
    /// How many of them have come since the model last made a call or the user spoke.
    pub fruitless_reminders: u32,
    /// Set while the turn is one that only compacts, to what the user wants kept.
    pub compaction_request: Option<String>,
    /// By the `seq` of their message: each attachment with its text, and how long it is in the message.
    attached: HashMap<i64, Vec<(Attachment, String, usize)>>,
    /// What happened between turns, for the next message.
    news: Vec<String>,
    /// Of jobs that have ended, for the next result or message.
    job_news: Vec<String>,
    /// The turn that started last.
    turn_id: Option<TurnId>,
    bytes: usize,
    streaming: Option<(i64, AssistantMessage)>,
}

pub fn size(message: &Message) -> usize {
    const FRAMING: usize = 20;
    let text = match message {
        Message::User { text, .. } => text.len(),
        Message::Assistant(reply) => {
            let call = |call: &Exchange| 3 * FRAMING + call.arguments.to_string().len() + call.result.len();
            reply.text.len()
                + reply.replay.as_ref().map_or(0, |_| reply.reasoning.len())
                + reply.calls.iter().map(call).sum::<usize>()
        }
    };
    FRAMING + text + message.images().len() * IMAGE_BYTES
}

impl History {
    pub fn starting_after(last_seq: i64) -> Self {
        Self { last_seq, ..Self::default() }
    }

    pub fn bytes(&self) -> usize {
        self.bytes + self.messages.last().map_or(0, size)
    }

    pub fn latest_replies(&self, count: usize) -> &[Message] {
        &self.messages[self.messages.len().saturating_sub(count)..]
    }

    pub fn replies(&self) -> impl Iterator<Item = &AssistantMessage> {
        self.messages.iter().filter_map(|message| match message {
            Message::Assistant(reply) => Some(reply),
            Message::User { .. } => None,
        })
    }

    pub fn has_images(&self) -> bool {
        self.messages.iter().any(|message| !message.images().is_empty())
    }

    /// The calls of the latest reply.
    pub fn calls(&self) -> &[Exchange] {
        if let Some(Message::Assistant(reply)) = self.messages.last() { &reply.calls } else { &[] }
    }

    /// `texts` are those of the event's attachments.
    pub fn apply(&mut self, event: Event, texts: Vec<String>) {
        let seq = event.seq;
        self.last_seq = seq;
        if matches!(event.body, EventBody::TurnStarted(_)) {
            self.turn_id.clone_from(&event.turn_id);
        }
        let is_of_earlier_turn = self.turn_id.is_some() && event.turn_id != self.turn_id;
        if matches!(
            event.body,
            EventBody::TurnStarted(_) | EventBody::TurnSteered { .. } | EventBody::ToolStarted { .. }
        ) {
            self.fruitless_reminders = 0;
        }
        match event.body {
            EventBody::TurnStarted(message) if message.compacts => {
                self.compaction_request = slash_command(&message.text).map(|(_, focus)| focus.to_owned());
            }
            // Retry compacts again.
            EventBody::TurnStarted(message) if message.is_empty() && self.compaction_request.is_some() => {}
            EventBody::SituationNoted(now) => self.note_situation(now),
            EventBody::InstructionsAdded { path, text } => {
                self.instructed.extend(Path::new(&path).parent().map(Path::to_owned));
                self.add_context(format!(
                    "The repository's instructions for you in this folder, from {path}:\n\n{text}"
                ));
            }
            EventBody::Reminded { text } => {
                self.close_reply();
                self.reminders.push(seq);
                self.fruitless_reminders += 1;
                self.push(seq, Message::User { text: format!("[{text}]"), images: Vec::new() });
            }
            EventBody::TurnCompleted {} => {
                self.compaction_request = None;
                self.close_reply();
            }
            EventBody::TurnStarted(message) | EventBody::TurnSteered { message, .. } if !message.is_empty() => {
                self.push_message(seq, message, texts)
            }
            EventBody::TurnStarted(message) => self.pick_up(seq, message.mode),
            EventBody::HistoryImported { messages } => self.import(seq, messages),
            // A slow hook of an ended turn must not reach into a reply, or a request, of the next.
            EventBody::ContextAdded { source, text } if is_of_earlier_turn => {
                self.news.push(plugin_news(&source, &text))
            }
            EventBody::ContextAdded { source, text } => self.add_context(plugin_news(&source, &text)),
            EventBody::JobExited(JobExit { job_id, outcome, .. }) => {
                self.job_news.push(format!("Job {job_id} {outcome}."))
            }
            EventBody::FolderSet { name } => self.news.push(folder_news(name)),
            EventBody::TurnUndone { redo, outcome, .. } => self.news.push(undo_news(redo, &outcome)),
            EventBody::ToolStarted { parent: Some(_), .. } => {}
            EventBody::AssistantDelta { text, .. } => self.streaming(seq).text += &text,
            EventBody::AssistantReasoning { text, .. } => self.streaming(seq).reasoning += &text,
            EventBody::AssistantReplaced { .. } => self.streaming = None,
            EventBody::AssistantCompleted { usage, replay, .. } => {
                self.counted = usage.map(|usage| (self.bytes(), usage.input_tokens));
                self.streaming(seq).replay = replay;
            }
            EventBody::ToolStarted { call_id, name, arguments, .. } => {
                self.streaming(seq).calls.push(Exchange::new(call_id, name, arguments))
            }
            // Another model counts otherwise.
            EventBody::Configured { .. } => self.counted = None,
            EventBody::ToolCompleted(completion) => self.complete(*completion),
            EventBody::ContextCompacted(compaction) => self.cut(compaction),
            EventBody::TurnFailed(failure) if failure.code == "output_limit" => {
                self.close_reply();
                self.news.push(OUTPUT_LIMIT.to_owned());
            }
            body if body.ends_turn() => self.close_reply(),
            _ => {}
        }
    }

    fn note_situation(&mut self, now: Situation) {
        let Some((_, latest)) = &mut self.situations else {
            self.situations = Some((now.clone(), now));
            return;
        };
        let news = situation::changes(latest, &now);
        *latest = now;
        if !news.is_empty() {
            self.add_context(news);
        }
    }

    /// For Retry and Continue, which bring no message.
    fn pick_up(&mut self, seq: i64, mode: Mode) {
        // A history must not end with the model's own words.
        let ends_with_answer =
            matches!(self.messages.last(), Some(Message::Assistant(reply)) if reply.calls.is_empty());
        if ends_with_answer || !self.news.is_empty() {
            let text = "Continue from where you stopped.".to_owned();
            self.push_message(seq, UserMessage { text, mode, ..UserMessage::default() }, Vec::new());
        }
    }

    fn import(&mut self, seq: i64, messages: Vec<ImportedMessage>) {
        for ImportedMessage { role, text } in messages {
            match role.as_str() {
                _ if text.trim().is_empty() => {}
                "assistant" if !self.messages.is_empty() => {
                    self.push(seq, Message::Assistant(AssistantMessage { text, ..AssistantMessage::default() }));
                }
                "user" => self.push_message(seq, UserMessage { text, ..UserMessage::default() }, Vec::new()),
                _ => self.news.push(format!("From the client, as {role}: {text}")),
            }
        }
    }

    /// Takes in a finished reply. Its calls are stored with it, so they have all been seen.
    pub fn close_reply(&mut self) {
        if let Some((seq, reply)) =
            self.streaming.take().filter(|(_, reply)| !reply.text.trim().is_empty() || !reply.calls.is_empty())
        {
            self.push(seq, Message::Assistant(reply));
        }
    }

    fn streaming(&mut self, seq: i64) -> &mut AssistantMessage {
        &mut self.streaming.get_or_insert_with(|| (seq, AssistantMessage::default())).1
    }

    /// Attachments come first, so that a cut can shorten them in place.
    fn push_message(&mut self, seq: i64, message: UserMessage, texts: Vec<String>) {
        let images = message.attachments.iter().filter_map(|attachment| attachment.image.clone()).collect();
        let mut attached: Vec<_> =
            message.attachments.into_iter().zip(texts).map(|(attachment, text)| (attachment, text, 0)).collect();
        let mut text = write_out(&mut attached);
        text.extend(self.news.drain(..).chain(self.job_news.drain(..)).map(|news| format!("[{news}]\n\n")));
        text += message.expansion.as_ref().unwrap_or(&message.text);
        text += match message.mode {
            Mode::Ask => ASK_MODE,
            Mode::Plan => PLAN_MODE,
            Mode::Work => "",
        };
        self.compaction_request = None;
        if !attached.is_empty() {
            self.attached.insert(seq, attached);
        }
        self.request = message.text;
        self.push(seq, Message::User { text, images });
    }

    /// It joins what the model has not been sent yet, or else waits for the next message.
    fn add_context(&mut self, context: String) {
        self.close_reply();
        match self.messages.last_mut() {
            Some(Message::User { text, .. }) => *text += &format!("\n\n[{context}]"),
            Some(Message::Assistant(AssistantMessage { calls, .. })) if !calls.is_empty() => {
                let last = calls.len() - 1;
                calls[last].result += &format!("\n\n[{context}]");
            }
            _ => self.news.push(context),
        }
    }

    /// Whether a cut to `max_bytes` would shorten an attachment of a message before `before_seq`.
    pub fn has_long_attachment(&self, before_seq: i64, max_bytes: usize) -> bool {
        let mut attached =
            self.attached.iter().filter(|(seq, _)| **seq < before_seq).flat_map(|(_, attached)| attached);
        attached.any(|(attachment, text, _)| attachment.inline_bytes.min(text.len()) > max_bytes)
    }

    fn push(&mut self, seq: i64, message: Message) {
        // Only the last message still changes, so all before it are counted once.
        self.bytes = self.bytes();
        self.messages.push(message);
        self.seqs.push(seq);
    }

    fn complete(&mut self, completion: ToolCompletion) {
        self.close_reply();
        if let Some(seen) = completion.seen {
            self.seen.note(seen);
        }
        if let Some(Message::Assistant(reply)) = self.messages.last_mut()
            && let Some(call) = reply.calls.iter_mut().find(|call| call.id == completion.call_id)
        {
            // A hook may have added context to it already.
            call.result = completion.result + &call.result;
            for news in self.job_news.drain(..).filter(|news| !call.result.contains(news)).collect::<Vec<_>>() {
                call.result += &format!("\n[{news}]");
            }
            call.image = completion.image;
            call.is_error = completion.status != ToolStatus::Success;
        }
    }

    pub fn cut(&mut self, compaction: Compaction) {
        if let Compaction::Summary { before_seq, summary } = &compaction {
            let kept = self.seqs.partition_point(|seq| seq < before_seq);
            let text = format!("The earlier part of our conversation was summarised to make room:\n\n{summary}");
            self.messages.splice(..kept, [Message::User { text, images: Vec::new() }]);
            self.seqs.splice(..kept, [0]);
            self.attached.retain(|seq, _| seq >= before_seq);
        }
        for (message, seq) in self.messages.iter_mut().zip(&self.seqs) {
            let reply = match message {
                Message::User { text, images } if compaction == Compaction::Images && !images.is_empty() => {
                    images.clear();
                    *text += "\n[The attached images are left out: the model refused them.]";
                    continue;
                }
                Message::User { text, .. } => {
                    if let Compaction::ToolOutput { before_seq, max_bytes } = &compaction
                        && let Some(attached) = self.attached.get_mut(seq)
                        && seq < before_seq
                    {
                        let old_length: usize = attached.iter().map(|(.., length)| length).sum();
                        for (attachment, ..) in attached.iter_mut() {
                            attachment.inline_bytes = attachment.inline_bytes.min(*max_bytes);
                        }
                        text.replace_range(..old_length, &write_out(attached));
                    }
                    continue;
                }
                Message::Assistant(reply) => reply,
            };
            // Signed reasoning is bound to the exact history before it. Chat Completions' is not,
            // and some of its servers insist on having it.
            reply.replay.take_if(|replay| compaction == Compaction::Reasoning || replay.data.is_array());
            for call in &mut reply.calls {
                match compaction {
                    Compaction::ToolOutput { before_seq, max_bytes } if *seq < before_seq => {
                        call.result = clip(&call.result, max_bytes);
                        call.image = None;
                    }
                    Compaction::Images if call.image.take().is_some() => {
                        call.result += " It cannot be shown: the model refused it."
                    }
                    _ => {}
                }
            }
        }
        if matches!(compaction, Compaction::Summary { .. } | Compaction::ToolOutput { .. }) {
            self.instructed.clear();
        }
        self.counted = None;
        self.bytes = self.messages.iter().rev().skip(1).map(size).sum();
    }
}

fn plugin_news(source: &str, text: &str) -> String {
    format!("From the plugin {source}: {text}")
}

fn folder_news(name: Option<String>) -> String {
    match name {
        Some(name) => format!(
            "The user attached the folder “{name}” on their own computer. Read, Grep, Glob, Write and Edit reach it \
             as {LOCAL_ROOT}/; Shell does not."
        ),
        None => format!("The folder {LOCAL_ROOT}/ is no longer attached."),
    }
}

fn undo_news(redo: bool, outcome: &UndoOutcome) -> String {
    let did = if redo { "brought back" } else { "undid" };
    let files = clip(&outcome.reverted.join(", "), 2000);
    format!(
        "The user {did} the changes that an earlier turn made to: {files}. Read them again before you rely on them."
    )
}

fn write_out(attached: &mut [(Attachment, String, usize)]) -> String {
    let one = |(attachment, text, length): &mut (Attachment, String, usize)| {
        let written = attachments::for_model(attachment, text) + "\n\n";
        *length = written.len();
        written
    };
    attached.iter_mut().map(one).collect()
}
