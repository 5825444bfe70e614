//! One step: asking the model, storing its reply as it streams, and trying again when that can help.

use super::{calls, written_calls};

use super::compaction::Compactor;
use super::ending::{Ending, Flow};
use super::history::History;
use super::link::{ModelLink, Retries};
use super::notices::{MAX_CALLS, calls_left_out, small_window, tools_left_out, truncation};
use super::setting::Setting;
use crate::citations;
use crate::server::budgets::Reservation;
use crate::server::citations::{Checker, unchecked_citations};
use crate::server::files::Files;
use crate::server::pacer::Pacer;
use crate::server::policies::Policies;
use crate::server::store::Result;
use crate::server::tasks::Tasks;
use crate::server::tools;
use crate::transcript::Status;
use base64::{Engine, engine::general_purpose::STANDARD};
use models::{
    Endpoint, ErrorKind, Exchange, Message, ModelError, Pieces, Prompt, Reply, ReplyStream, RequestedCall, Stop,
};
use protocol::{CallId, Compaction, EventBody, Failure, MessageId, Spending, Usage};
use std::collections::HashMap;
use support::new_id;

/// About, since each token comes in an event of its own.
const STREAMED_BYTES_PER_BYTE: usize = 50;
const MAX_CUTS: u32 = 5;
const MAX_REMINDERS: u32 = 2;
const MAX_REPLY_BYTES: usize = 10_000_000;
const CUT_BY_MODEL: &str = "The model reached its limit on output before it had finished.";
const CUT_BY_BUDGET: &str =
    "The reply was cut off where the budget ran out. Continue when that starts anew, or once the owner has raised it.";

pub struct ModelStep {
    link: ModelLink,
    compactor: Compactor,
    /// These two are for checking what an answer cites.
    files: Files,
    policies: Policies,
    tasks: Tasks,
}

pub enum Step {
    /// The model has made calls, or is asked again.
    GoesOn,

    Last(Ending),
}

/// How one request went.
enum Streamed {
    Whole { reply: Reply, text: String },
    Failed { error: ModelError, is_partly_stored: bool },
}

/// What was done to the history so that a refused request may pass.
#[derive(PartialEq)]
enum Mending {
    None,
    Recorded,
    /// The cause may be another, so this cut is recorded only once it has helped.
    ImagesLeftOut,
}

impl ModelStep {
    pub fn new(link: ModelLink, files: Files, policies: Policies, tasks: Tasks) -> Self {
        Self { compactor: Compactor { link: link.clone() }, link, files, policies, tasks }
    }

    /// Of the conversation's model, as far as it is known.
    pub fn window(&self, status: &Status) -> Option<u64> {
        status.window(self.link.models.window(status.model_in_use(|id| self.link.models.has(id))))
    }

    pub async fn ask(&self, status: &Status, setting: &Setting, history: &mut History) -> Flow<Step> {
        let _place = self.link.take_place(status).await?;
        if self.policies.role_in(&self.link.turn.log).await?.is_none() {
            return Err(
                Failure::paused("no_access", "The turn was paused, as your access to its project ended.").into()
            );
        }
        let _in_use = self.link.side_jobs.use_model();
        let turn = &self.link.turn;
        let mut retries = Retries::default();
        let mut cuts = 0;
        let mut has_left_out_images = false;
        loop {
            // Each time, so that a local server which died is started again.
            let endpoint = self.link.open(status).await?;
            Box::pin(self.compactor.keep_within_window(&endpoint, history)).await?;
            let mut message_id = new_id();
            // A person may take longer over an approval than a short cache lasts.
            let may_wait = !status.unattended && self.link.parent.is_none();
            let error = match Box::pin(self.request(&endpoint, setting, history, may_wait, &mut message_id)).await? {
                Streamed::Whole { reply, text } => {
                    if has_left_out_images {
                        turn.append([EventBody::ContextCompacted(Compaction::Images)]).await?;
                    }
                    return self.conclude(&endpoint, setting, history, message_id, reply, &text).await;
                }
                Streamed::Failed { error, is_partly_stored } => {
                    if is_partly_stored || error.kind == ErrorKind::OddEnding {
                        let spent =
                            EventBody::ModelUsed(Spending { usage: Usage::uncounted(), model: endpoint.id.clone() });
                        turn.append([spent]).await?;
                    }
                    if is_partly_stored {
                        turn.append([EventBody::broken_off(message_id)]).await?;
                    }
                    error
                }
            };
            let mending =
                if cuts < MAX_CUTS { self.mend(&endpoint, history, error.kind).await? } else { Mending::None };
            has_left_out_images |= mending == Mending::ImagesLeftOut;
            if mending == Mending::None {
                self.link.wait_to_retry(&endpoint, &error, &mut retries).await?;
            } else {
                cuts += 1;
            }
        }
    }

    /// The whole of a turn that only compacts. The cut is stored with its ending.
    pub async fn compact(&self, status: &Status, history: &History, focus: &str) -> Flow<Ending> {
        let _place = self.link.take_place(status).await?;
        let _in_use = self.link.side_jobs.use_model();
        let outcome = if history.replies().next().is_some() {
            let endpoint = self.link.open(status).await?;
            EventBody::ContextCompacted(self.compactor.summarise_all(&endpoint, history, focus).await?)
        } else {
            EventBody::Notice { text: "There is nothing to summarise yet.".to_owned() }
        };
        Ok(Ending { last_events: vec![outcome], body: EventBody::TurnCompleted {}.into() })
    }

    async fn mend(&self, endpoint: &Endpoint, history: &mut History, refusal: ErrorKind) -> Flow<Mending> {
        let cut = match refusal {
            ErrorKind::Overflow(window) => {
                let has_shrunk = self.compactor.recover_from_overflow(endpoint, history, window).await?;
                return Ok(if has_shrunk { Mending::Recorded } else { Mending::None });
            }
            ErrorKind::Rejected if history.has_images() => {
                history.cut(Compaction::Images);
                return Ok(Mending::ImagesLeftOut);
            }
            ErrorKind::Images if history.has_images() => Compaction::Images,
            ErrorKind::StaleReasoning if history.replies().any(|reply| reply.replay.is_some()) => Compaction::Reasoning,
            _ => return Ok(Mending::None),
        };
        self.compactor.cut(history, cut).await?;
        Ok(Mending::Recorded)
    }

    async fn request(
        &self,
        endpoint: &Endpoint,
        setting: &Setting,
        history: &History,
        may_wait: bool,
        message_id: &mut MessageId,
    ) -> Flow<Streamed> {
        let images = self.images(history).await?;
        let prompt = Prompt {
            system: &setting.system,
            messages: &history.messages,
            tools: &setting.tools,
            images: &images,
            cache_key: Some(self.link.turn.log.id().as_str()),
            may_wait,
        };
        let saying =
            self.link.say_waiting("Waiting for room in the budget, which other turns have reserved…".to_owned(), None);
        let reserving = Box::pin(self.link.purse.reserve(endpoint, Box::pin(endpoint.demand(&prompt)), saying));
        let mut reservation = self.link.unless_cancelled(reserving).await??;
        let stream = match self.link.unless_cancelled(reservation.endpoint.stream(&prompt)).await? {
            Ok(stream) => stream,
            Err(error) => {
                reservation.settle(Some(Usage::default())).await?;
                return Ok(Streamed::Failed { error, is_partly_stored: false });
            }
        };
        // Now, since some servers tell a model's window only once it is loaded.
        let probed = endpoint.clone();
        self.tasks.spawn(async move { probed.probe().await });
        let mut streamed = self.store_stream(stream, message_id, &mut reservation).await?;
        let mut usage = None;
        if let Streamed::Whole { reply, .. } = &mut streamed {
            reply.usage = endpoint.priced(reply.usage, may_wait).await;
            usage = reply.usage;
            if reply.stop == Stop::Length && reservation.is_short {
                reply.refusal = CUT_BY_BUDGET.to_owned();
            }
        }
        reservation.settle(usage).await?;
        Ok(streamed)
    }

    /// The message gets a new id if the text so far turns out to be reasoning.
    async fn store_stream(
        &self,
        mut stream: ReplyStream,
        message_id: &mut MessageId,
        reservation: &mut Reservation,
    ) -> Flow<Streamed> {
        enum Pause {
            Due,
            Cancelled,
            Ended(Box<Result<Reply, ModelError>>),
        }
        let mut pieces = Pieces::default();
        let mut pacer = Pacer::default();
        let mut text = String::new();
        let mut stored_bytes = 0;
        loop {
            let new_bytes = pieces.text.len() + pieces.reasoning.len();
            // A call's arguments come in no piece.
            reservation.note_reply(stream.bytes() / STREAMED_BYTES_PER_BYTE);
            let pause = tokio::select! {
                biased;
                () = self.link.cancel.cancelled() => Pause::Cancelled,
                () = pacer.due(new_bytes), if new_bytes > 0 => Pause::Due,
                read = stream.read(&mut pieces) => match read.transpose() {
                    Some(ended) => Pause::Ended(Box::new(ended)),
                    None => continue,
                },
            };
            if pieces.takes_back && !text.is_empty() {
                let message_id = std::mem::replace(message_id, new_id());
                self.link.turn.append([EventBody::AssistantReplaced { message_id, was_reasoning: true }]).await?;
                text.clear();
            }
            stored_bytes += pieces.text.len() + pieces.reasoning.len();
            reservation.note_reply(stored_bytes);
            text += &pieces.text;
            self.link.turn.append(deltas(std::mem::take(&mut pieces), message_id)).await?;
            match pause {
                Pause::Ended(ended) => {
                    return Ok(match *ended {
                        Ok(reply) => Streamed::Whole { reply, text },
                        Err(error) => Streamed::Failed { error, is_partly_stored: stored_bytes > 0 },
                    });
                }
                Pause::Cancelled => return Err(self.stopped(message_id, &text).await),
                Pause::Due if stored_bytes > MAX_REPLY_BYTES => {
                    return Ok(Streamed::Whole { reply: Reply { stop: Stop::Length, ..Reply::default() }, text });
                }
                Pause::Due => {}
            }
        }
    }

    async fn check_citations(&self, message_id: &MessageId, text: &str) -> Result<Option<EventBody>> {
        if !citations::may_be_in(text) {
            return Ok(None);
        }
        let log = &self.files.log;
        let policy = self.policies.for_viewer(&self.files.checkout, log.user(), log).await?;
        Checker::new(&self.files, &policy).check(message_id, text).await
    }

    /// The words so far stay, so what they cite is checked as in any answer.
    async fn stopped(&self, message_id: &MessageId, text: &str) -> Ending {
        let Ok(Some(cited)) = self.check_citations(message_id, text).await else { return Ending::cancelled() };
        let completed =
            EventBody::AssistantCompleted { message_id: message_id.clone(), usage: None, replay: None, model: None };
        Ending { last_events: vec![completed, cited], ..Ending::cancelled() }
    }

    async fn images(&self, history: &History) -> Result<HashMap<String, String>> {
        let mut images = HashMap::new();
        for image in history.messages.iter().flat_map(Message::images) {
            let bytes = self.link.turn.log.blob(&image.digest).await?;
            images.insert(image.digest, STANDARD.encode(bytes));
        }
        Ok(images)
    }

    async fn conclude(
        &self,
        endpoint: &Endpoint,
        setting: &Setting,
        history: &History,
        message_id: MessageId,
        reply: Reply,
        text: &str,
    ) -> Flow<Step> {
        let cited = self.check_citations(&message_id, text).await?;
        let usage = reply.usage.map(|usage| Usage { context_window: endpoint.window(), ..usage });
        let spending = usage.map(|usage| Spending { usage, model: endpoint.id.clone() });
        self.link.tell_parent(spending.map(EventBody::ModelUsed)).await?;
        let replay = reply.replay.map(|data| endpoint.replay(data));
        let mut events =
            vec![EventBody::AssistantCompleted { message_id, usage, replay, model: Some(endpoint.id.clone()) }];
        events.extend(cited);
        events.extend(unchecked_citations(text));
        let mut notice =
            Vec::from_iter(truncation(endpoint, history, usage).or_else(|| small_window(endpoint, history)));
        if self.link.parent.is_none() {
            notice.extend(tools_left_out(&endpoint.newly_left_out(&setting.tools)));
        }
        if reply.stop == Stop::Finished && !reply.calls.is_empty() {
            let left_out = calls_left_out(reply.calls.len());
            events.extend(self.opened_calls(reply.calls, setting).await?);
            events.extend(left_out);
            events.extend(notice);
            self.link.turn.append(events).await?;
            return Ok(Step::GoesOn);
        }
        events.extend(notice);
        if reply.stop == Stop::Finished && written_calls::is_written_call(text, &setting.tools) {
            if history.fruitless_reminders >= MAX_REMINDERS {
                let failure = Failure::error("calls_as_text", written_calls::EXPLANATION);
                return Ok(Step::Last(Ending { last_events: events, ..failure.into() }));
            }
            events.push(EventBody::Notice { text: "The model wrote a call as text, and is asked again.".to_owned() });
            events.push(EventBody::Reminded { text: written_calls::REMINDER.to_owned() });
            self.link.turn.append(events).await?;
            return Ok(Step::GoesOn);
        }
        if reply.stop == Stop::Finished && text.trim().is_empty() {
            events.push(EventBody::Notice { text: "The model ended its turn without a word.".to_owned() });
        }
        Ok(Step::Last(Ending { last_events: events, body: ending_of(reply.stop, &reply.refusal).into() }))
    }

    /// A call keeps the model's id for it, unless that is unusable or has been used.
    async fn opened_calls(&self, requested: Vec<RequestedCall>, setting: &Setting) -> Result<Vec<EventBody>> {
        let mut opened: Vec<Exchange> = Vec::new();
        for call in requested.into_iter().take(MAX_CALLS) {
            let mut id = CallId::from(call.id.as_str());
            let is_taken = opened.iter().any(|other| other.id == id) || self.link.turn.log.call(&id).await?.is_some();
            // A sub-agent's has to be new in its parent's log too.
            if is_taken || !is_usable_id(&call.id) || self.link.parent.is_some() {
                id = calls::new_call_id();
            }
            let arguments = call.parsed_arguments();
            let (name, arguments) = tools::as_meant(call.name, arguments, &setting.tools);
            opened.push(Exchange::new(id, name, arguments));
        }
        Ok(opened.iter().map(|call| calls::started(call, None)).collect())
    }
}

fn is_usable_id(id: &str) -> bool {
    (1..=40).contains(&id.len()) && id.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-')
}

fn deltas(pieces: Pieces, message_id: &MessageId) -> Vec<EventBody> {
    let mut events = Vec::new();
    if !pieces.reasoning.is_empty() {
        events.push(EventBody::AssistantReasoning { message_id: message_id.clone(), text: pieces.reasoning });
    }
    if !pieces.text.is_empty() {
        events.push(EventBody::AssistantDelta { message_id: message_id.clone(), text: pieces.text });
    }
    events
}

fn ending_of(stop: Stop, refusal: &str) -> EventBody {
    match stop {
        Stop::Finished => EventBody::TurnCompleted {},
        Stop::Length => {
            let message = if refusal == CUT_BY_BUDGET { CUT_BY_BUDGET } else { CUT_BY_MODEL };
            EventBody::TurnFailed(Failure::paused("output_limit", message))
        }
        Stop::Refused => {
            let why = if refusal.is_empty() { String::new() } else { format!(" ({})", support::clip(refusal, 600)) };
            let remedy = "Put the request another way, or choose another model.";
            EventBody::TurnFailed(Failure::error(
                "model_refused",
                format!("The provider's filter stopped the reply{why}. {remedy}"),
            ))
        }
    }
}
