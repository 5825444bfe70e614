//! One step: asking the model, storing its reply as it streams, and trying again when that can help.

use super::ending::Ending;
use super::history::History;
use super::setting::Setting;
use super::turn::{Flow, Turn};
use crate::citations;
use crate::server::citations::Checker;
use crate::server::files::Files;
use crate::server::{Pacer, Result, now};
use crate::transcript::Status;
use base64::Engine;
use models::{Endpoint, ErrorKind, Message, ModelError, Pieces, Prompt, Reply, Stop};
use protocol::{Compaction, EventBody, Failure, Usage, Waiting};
use std::collections::HashMap;
use std::time::Duration;
use support::new_id;

const MAX_RETRIES: u32 = 3;
const LONGEST_WAIT: Duration = Duration::from_secs(120);
const MAX_CUTS: u32 = 5;
const MAX_CALLS: usize = 100;
const MAX_REPLY_BYTES: usize = 10_000_000;

pub enum Step {
    Calls,
    Last(Ending),
}

/// Counts the retries of one request.
#[derive(Default)]
pub struct Retries(u32);

impl Turn {
    pub async fn ask_model(&self, status: &Status, setting: &Setting, history: &mut History) -> Flow<Step> {
        let _in_use = self.app.jobs.use_model();
        let (mut retries, mut cuts, mut suspects_images) = (Retries::default(), 0, false);
        loop {
            // Each time, so that a local server which died is started again.
            let endpoint = self.open_model(status).await?;
            self.keep_within_window(&endpoint, history).await?;
            let message_id: String = new_id();
            let (error, was_partial) = match self.stream(&endpoint, setting, history, &message_id).await? {
                Ok((reply, text)) => {
                    self.append(suspects_images.then_some(EventBody::ContextCompacted(Compaction::Images))).await?;
                    let cited = self.check_citations(&message_id, &text).await?;
                    return self.conclude(&endpoint, history, message_id, reply, text.trim().is_empty(), cited).await;
                }
                Err(failure) => failure,
            };
            self.append(was_partial.then_some(EventBody::AssistantReplaced { message_id })).await?;
            let has_images = history.messages.iter().any(|message| !message.images().is_empty());
            let has_replay = history
                .messages
                .iter()
                .any(|message| matches!(message, Message::Assistant(reply) if reply.replay.is_some()));
            let was_mended = match error.kind {
                _ if cuts == MAX_CUTS => false,
                ErrorKind::Overflow(window) => self.recover_from_overflow(&endpoint, history, window).await?,
                ErrorKind::Images if has_images => self.cut(history, Compaction::Images).await.map(|()| true)?,
                // The cause may be another, so this cut is recorded only once it has helped.
                ErrorKind::Rejected if has_images => {
                    history.cut(Compaction::Images);
                    suspects_images = true;
                    true
                }
                ErrorKind::StaleReasoning if has_replay => {
                    self.cut(history, Compaction::Reasoning).await.map(|()| true)?
                }
                _ => false,
            };
            if was_mended { cuts += 1 } else { self.wait_to_retry(&endpoint, &error, &mut retries).await? }
        }
    }

    pub async fn open_model(&self, status: &Status) -> Flow<Endpoint> {
        let (models, id) = (&self.app.models, status.model.as_deref());
        if models.needs_loading(id) {
            self.say_waiting("Loading the local model…".to_owned(), None).await?;
        }
        let endpoint = self.unless_cancelled(models.open(id)).await??;
        if endpoint.needs_probe_first() {
            self.unless_cancelled(endpoint.probe()).await?;
        }
        Ok(endpoint)
    }

    pub async fn say_waiting(&self, message: String, wait: Option<Duration>) -> Result<()> {
        self.append([EventBody::ModelWaiting(Waiting {
            message,
            retry_at: wait.map(|wait| now() + wait.as_millis() as i64),
        })])
        .await
    }

    /// Ends the turn instead, if the error will not pass or has been retried enough.
    pub async fn wait_to_retry(&self, endpoint: &Endpoint, error: &ModelError, retries: &mut Retries) -> Flow<()> {
        // A stall has cost minutes already.
        let most = if error.kind == ErrorKind::Stalled { 1 } else { MAX_RETRIES };
        let wait = error
            .retry_after
            .unwrap_or_else(|| Duration::from_secs(1 << retries.0).mul_f64(rand::random_range(0.7..1.1)));
        if !error.is_transient() || retries.0 >= most || wait > LONGEST_WAIT {
            return Err(error.failure(endpoint).into());
        }
        retries.0 += 1;
        self.say_waiting(format!("{} Retry {} of {most}", error.cause(endpoint), retries.0), Some(wait)).await?;
        self.unless_cancelled(tokio::time::sleep(wait)).await
    }

    /// The reply and its text; or the error and whether part of a reply was stored.
    async fn stream(
        &self,
        endpoint: &Endpoint,
        setting: &Setting,
        history: &History,
        message_id: &str,
    ) -> Flow<Result<(Reply, String), (ModelError, bool)>> {
        let images = self.images(history).await?;
        let prompt = Prompt {
            system: &setting.system,
            messages: &history.messages,
            tools: &setting.tools,
            images: &images,
            cache_key: Some(&self.conversation.id),
        };
        let mut stream = match self.unless_cancelled(endpoint.stream(&prompt)).await? {
            Ok(stream) => stream,
            Err(error) => return Ok(Err((error, false))),
        };
        // Now, since some servers tell a model's window only once it is loaded.
        let probed = endpoint.clone();
        self.app.spawn(async move { probed.probe().await });
        let (mut pieces, mut pacer, mut bytes, mut whole) = (Pieces::default(), Pacer::default(), 0, String::new());
        loop {
            let outcome = tokio::select! {
                biased;
                () = self.cancel.cancelled() => Some(None),
                () = pacer.due(pieces.text.len() + pieces.reasoning.len()), if pieces != Pieces::default() => None,
                read = stream.read(&mut pieces) => match read.transpose() {
                    None => continue,
                    ended => Some(ended),
                },
            };
            let Pieces { text, reasoning } = std::mem::take(&mut pieces);
            bytes += text.len() + reasoning.len();
            whole += &text;
            let id = || message_id.to_owned();
            let reasoning =
                (!reasoning.is_empty()).then(|| EventBody::AssistantReasoning { message_id: id(), text: reasoning });
            self.append(
                reasoning
                    .into_iter()
                    .chain((!text.is_empty()).then(|| EventBody::AssistantDelta { message_id: id(), text })),
            )
            .await?;
            match outcome {
                Some(Some(ended)) => {
                    return Ok(ended.map(|reply| (reply, whole)).map_err(|error| (error, bytes > 0)));
                }
                Some(None) => return Err(self.stopped(message_id, &whole).await),
                None if bytes > MAX_REPLY_BYTES => {
                    return Ok(Ok((Reply { stop: Stop::Length, ..Reply::default() }, whole)));
                }
                None => {}
            }
        }
    }

    async fn check_citations(&self, message_id: &str, text: &str) -> Result<Option<EventBody>> {
        if citations::find(text).is_empty() {
            return Ok(None);
        }
        let files = Files { app: &self.app, conversation: &self.conversation, turn_id: None };
        let policy = crate::server::policy::load(&self.app, self.conversation.user, &self.status().await?).await?;
        Checker::new(files, &policy).check(message_id, text).await
    }

    /// The words so far stay, so what they cite is checked as in any answer.
    async fn stopped(&self, message_id: &str, text: &str) -> Ending {
        let Ok(Some(cited)) = self.check_citations(message_id, text).await else { return Ending::cancelled() };
        let completed = EventBody::AssistantCompleted { message_id: message_id.to_owned(), usage: None, replay: None };
        Ending { last_events: vec![completed, cited], ..Ending::cancelled() }
    }

    async fn images(&self, history: &History) -> Result<HashMap<String, String>> {
        let mut images = HashMap::new();
        for image in history.messages.iter().flat_map(Message::images) {
            let bytes = self.app.store.blob(self.conversation.key, &image.digest).await?;
            images.insert(image.digest, base64::engine::general_purpose::STANDARD.encode(bytes));
        }
        Ok(images)
    }

    async fn conclude(
        &self,
        endpoint: &Endpoint,
        history: &History,
        message_id: String,
        reply: Reply,
        said_nothing: bool,
        cited: Option<EventBody>,
    ) -> Flow<Step> {
        let usage = reply.usage.map(|usage| Usage { context_window: endpoint.window(), ..usage });
        let replay = reply.replay.map(|data| endpoint.replay(data));
        let mut events = vec![EventBody::AssistantCompleted { message_id, usage, replay }];
        events.extend(cited);
        let notice = truncation(endpoint, history, usage);
        let body = match reply.stop {
            Stop::Length => EventBody::TurnFailed(Failure::paused(
                "output_limit",
                "The model reached its limit on output before it had finished.",
            )),
            Stop::Refused => EventBody::TurnFailed(Failure::error(
                "model_refused",
                "The provider's filter stopped the reply. Put the request another way, or choose another model.",
            )),
            Stop::Finished if reply.calls.is_empty() => EventBody::TurnCompleted {},
            Stop::Finished => {
                let mut ids: Vec<String> = Vec::new();
                for call in reply.calls.into_iter().take(MAX_CALLS) {
                    let call_id = if ids.contains(&call.id) || !self.is_fresh_id(&call.id).await? {
                        format!("call_{}", new_id::<String>())
                    } else {
                        call.id.clone()
                    };
                    ids.push(call_id.clone());
                    events.push(EventBody::ToolStarted {
                        call_id,
                        arguments: call.parsed_arguments(),
                        name: call.name,
                        parent: None,
                    });
                }
                self.append(events.into_iter().chain(notice)).await?;
                return Ok(Step::Calls);
            }
        };
        let is_empty = said_nothing && reply.stop == Stop::Finished;
        events.extend(notice.into_iter().chain(
            is_empty.then(|| EventBody::Notice { text: "The model ended its turn without a word.".to_owned() }),
        ));
        Ok(Step::Last(Ending { last_events: events, body }))
    }

    async fn is_fresh_id(&self, id: &str) -> Result<bool> {
        let is_valid =
            (1..=40).contains(&id.len()) && id.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
        Ok(is_valid && self.app.store.item(self.conversation.key, &format!("call-{id}")).await?.is_none())
    }
}

/// Ollama drops the oldest messages without a word. It shows as a count that falls while the history grows.
fn truncation(endpoint: &Endpoint, history: &History, usage: Option<Usage>) -> Option<EventBody> {
    let ((bytes_before, tokens_before), usage) = history.counted.zip(usage)?;
    // Templates drop old reasoning, which lowers the count too.
    let has_reasoning = history
        .messages
        .iter()
        .any(|message| matches!(message, Message::Assistant(reply) if !reply.reasoning.is_empty()));
    let has_fallen = usage.input_tokens < if has_reasoning { tokens_before / 2 } else { tokens_before };
    let is_truncated = history.bytes() > bytes_before && has_fallen && endpoint.may_truncate();
    is_truncated.then(|| EventBody::Notice {
            text: format!(
                "The conversation grew, but the model's server counted fewer tokens ({} after {tokens_before}), so it is silently \
                 dropping old messages. For Ollama, start it with OLLAMA_CONTEXT_LENGTH=64000; otherwise set the model's real \
                 context window in Settings.",
                usage.input_tokens
            ),
        })
}
