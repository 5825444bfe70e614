//! What a user can tell the agent. Each command checks the status and appends in one transaction.

use super::{ending, jobs, title};
use crate::api::ApiError;
use crate::server::store::{Conversation, Draft};
use crate::server::{App, Result};
use crate::transcript::Status;
use protocol::*;
use rules::{Rule, RuleKind};
use std::sync::Arc;
use std::time::Duration;
use support::{digest, new_id};

pub fn check_text(text: &str) -> Result<()> {
    if text.trim().is_empty() {
        return Err(ApiError::invalid("The message is empty. Put what to ask in `text`."));
    }
    limits::oversized_message(text).map_or(Ok(()), |message| Err(ApiError::too_large(message)))
}

/// Starts a turn, or queues it behind the running one.
pub async fn send(app: &Arc<App>, conversation: &Conversation, params: TurnParams) -> Result<String> {
    let TurnParams { text, resume, idempotency_key, attachments, unattended } = params;
    let attachments = crate::server::attachments::for_message(app, conversation, &attachments).await?;
    let text = if attachments.is_empty() || !text.trim().is_empty() { text } else { String::new() };
    if (!resume && attachments.is_empty()) || !text.is_empty() {
        check_text(&text)?;
    }
    let message = UserMessage { text, attachments, unattended, mode: Mode::default() };
    app.store.keep_reserve().await?;
    // A repeated key names the same turn, so nothing else needs to remember it.
    let turn_id = idempotency_key
        .filter(|key| !key.is_empty())
        .map_or_else(new_id, |key| digest(format!("{} {key}", conversation.id))[..16].to_owned());
    let id = turn_id.clone();
    let decide = move |status: &Status| {
        let is_running = status.active_turn_id.is_some();
        if message.is_empty() && (is_running || status.turns == 0) {
            return Err(ApiError::new(
                409,
                "nothing_to_resume",
                "There is no stopped turn to pick up. Send a message instead.",
            ));
        }
        if is_running && status.queue.len() >= limits::QUEUED_MESSAGES {
            let message = format!(
                "{} messages are waiting already. Withdraw one, or wait for the turn to end.",
                status.queue.len()
            );
            return Err(ApiError::new(429, "queue_full", message));
        }
        let message = UserMessage { mode: status.mode, ..message };
        let titled = status.title.is_empty().then(|| title::provisional(&message));
        let body =
            if is_running { EventBody::TurnQueued { message, steer: false } } else { EventBody::TurnStarted(message) };
        Ok(std::iter::once(Draft::of_turn(&id, body)).chain(titled).collect())
    };
    let (owned, key, id) = (app.clone(), conversation.key, turn_id.clone());
    jobs::commit(app, conversation, async move { owned.store.open_turn(key, id, decide).await }).await?;
    Ok(turn_id)
}

pub async fn change_queued(
    app: &Arc<App>,
    conversation: &Conversation,
    turn_id: String,
    params: QueuedParams,
) -> Result<()> {
    params.text.as_deref().map(check_text).transpose()?;
    let decide = move |status: &Status| {
        let gone =
            || ApiError::new(409, "not_queued", "That message has already been sent or withdrawn. Send a new one.");
        let mut queued = status.queue.iter().find(|queued| queued.turn_id == turn_id).ok_or_else(gone)?.clone();
        queued.message.text = params.text.unwrap_or(queued.message.text);
        if params.send_now && status.active_turn_id.is_none() {
            return Ok(vec![ending::start(&queued, status)]);
        }
        Ok(vec![Draft::of_turn(
            &turn_id,
            EventBody::TurnQueued { message: queued.message, steer: queued.steer || params.send_now },
        )])
    };
    let (owned, key) = (app.clone(), conversation.key);
    jobs::commit(app, conversation, async move { owned.store.transact(key, decide).await }).await
}

/// Stops a running turn or withdraws a queued one. Returns once that is on disk.
pub async fn cancel(app: &App, conversation: &Conversation, turn_id: &str) -> Result<()> {
    if !app.store.has_turn(conversation.key, turn_id).await? {
        return Err(ApiError::turn_not_found());
    }
    let id = turn_id.to_owned();
    let withdraw = move |status: &Status| {
        let queued = status.queue.iter().filter(|queued| queued.turn_id == id);
        Ok(queued.map(|_| Draft::of_turn(&id, EventBody::TurnCancelled { withdrawn: true })).collect())
    };
    app.store.transact(conversation.key, withdraw).await?;
    app.jobs.cancel_token(turn_id).cancel();
    let ended = async {
        loop {
            let (status, seq) = app.store.status(conversation.key).await?;
            if status.active_turn_id.as_deref() != Some(turn_id) {
                app.jobs.forget(turn_id);
                return Ok(());
            }
            app.store.subscribe(conversation.key, seq).next().await?;
        }
    };
    let slow =
        |_| ApiError::new(503, "still_stopping", "The turn was told to stop, and has not yet. Wait for its ending.");
    tokio::time::timeout(Duration::from_secs(15), ended).await.map_err(slow)?
}

/// Withdraws the queue, and stops the running turn.
pub async fn stop_all(app: &App, conversation: &Conversation) -> Result<()> {
    let (status, _) = app.store.status(conversation.key).await?;
    for turn_id in status.queue.iter().map(|queued| &queued.turn_id).chain(&status.active_turn_id) {
        cancel(app, conversation, turn_id).await?;
    }
    Ok(())
}

pub async fn answer(
    app: &App,
    conversation: &Conversation,
    user: &User,
    request_id: String,
    params: AnswerParams,
) -> Result<()> {
    let AnswerParams { decision, note, rule } = params;
    let note = note.filter(|note| !note.trim().is_empty());
    if note.as_ref().is_some_and(|note| note.chars().count() > limits::NOTE_CHARS) {
        return Err(ApiError::too_large(format!(
            "A note has at most {} characters. Send more as a message.",
            limits::NOTE_CHARS
        )));
    }
    let rule =
        rule.as_deref().map(Rule::parse).transpose().map_err(|reason| ApiError::new(400, "invalid_rule", reason))?;
    let verb = match decision {
        Decision::Deny => "Denied",
        Decision::AllowOnce => "Allowed once",
        Decision::AllowConversation => "Allowed for this conversation",
    };
    let why = format!(
        "{verb} by {}{}",
        user.name,
        rule.as_ref().map(|rule| format!(", who created the rule {rule}")).unwrap_or_default()
    );
    let id = request_id.clone();
    let resolve = move |status: &Status| {
        let pending = status.pending_permissions.iter().find(|request| request.request_id == id);
        let body = pending.map(|request| EventBody::PermissionResolved {
            request_id: id,
            call_id: request.call_id.clone(),
            decision,
            why,
            note,
        });
        Ok(body.map(|body| Draft { turn_id: status.active_turn_id.clone(), body }).into_iter().collect())
    };
    // The rule goes first, so that it is in force for the calls that follow this one. It may then
    // settle this request before the answer does, which is the same decision.
    let is_pending =
        |status: &Status| status.pending_permissions.iter().any(|request| request.request_id == request_id);
    let saves_rule = rule.is_some() && is_pending(&app.store.status(conversation.key).await?.0);
    if let Some(rule) = rule.filter(|_| saves_rule) {
        add_rule(app, user, &rule, decision == Decision::Deny).await?;
    }
    if !app.store.transact(conversation.key, resolve).await?.is_empty() || saves_rule {
        return Ok(());
    }
    Err(if app.store.has_request(conversation.key, &request_id).await? {
        ApiError::new(409, "already_answered", "That request has been answered already, or its turn has ended.")
    } else {
        ApiError::new(404, "request_not_found", "This conversation has no such request. Check the id.")
    })
}

async fn add_rule(app: &App, user: &User, rule: &Rule, denies: bool) -> Result<()> {
    loop {
        let mut rules = app.store.rules(user.id).await?;
        let list = if denies { &mut rules.deny } else { &mut rules.allow };
        list.push(rule.to_string());
        *list = rules::normalise(list).map_err(ApiError::invalid)?;
        match app.store.save_rules(user.id, rules).await {
            Err(error) if error.status == 409 => {}
            saved => return saved.map(drop),
        }
    }
}

/// Grants a blocked command, and only that one, what it lacked, and asks the agent to run it again.
pub async fn permit(app: &Arc<App>, conversation: &Conversation, call_id: &str) -> Result<String> {
    let item = app.store.item(conversation.key, &format!("call-{call_id}")).await?;
    let call = item.as_ref().and_then(|item| item.tool());
    let (network, flag) = match call.and_then(|call| call.blocked) {
        Some(SandboxBlock::Network) => (true, "network"),
        Some(SandboxBlock::Files | SandboxBlock::UnixSocket) => (false, "unsandboxed"),
        _ => {
            return Err(ApiError::new(
                404,
                "call_not_found",
                "No call with that id was blocked by the sandbox. Check the id.",
            ));
        }
    };
    let command = call.and_then(|call| call.arguments["command"].as_str()).unwrap_or_default();
    let rules = approvals::exact_rules(command, if network { RuleKind::Network } else { RuleKind::Unsandboxed });
    app.store.append(conversation.key, vec![Draft::of_conversation(EventBody::Granted { rules })]).await?;
    let text = format!("Run this again with {flag}: true, which I have permitted:\n\n{command}");
    let turn_id = send(
        app,
        conversation,
        TurnParams { text, idempotency_key: Some(format!("permit-{call_id}")), ..TurnParams::default() },
    )
    .await?;
    match change_queued(app, conversation, turn_id.clone(), QueuedParams { text: None, send_now: true }).await {
        Err(error) if error.code != "not_queued" => Err(error),
        _ => Ok(turn_id),
    }
}

pub async fn revoke(app: &App, conversation: &Conversation, rule: String) -> Result<()> {
    let decide = |status: &Status| {
        Ok(status
            .grants
            .contains(&rule)
            .then(|| Draft::of_conversation(EventBody::GrantRevoked { rule }))
            .into_iter()
            .collect())
    };
    app.store.transact(conversation.key, decide).await.map(drop)
}

pub fn checked(app: &App, params: ConversationParams) -> Result<ConversationParams> {
    let ConversationParams { title, mode, model } = params;
    let title = title.map(|title| title.split_whitespace().collect::<Vec<_>>().join(" "));
    if title.as_ref().is_some_and(|title| title.is_empty() || title.chars().count() > limits::TITLE_CHARS) {
        return Err(ApiError::invalid(format!("A title has from 1 to {} characters.", limits::TITLE_CHARS)));
    }
    if model.as_ref().is_some_and(|id| app.models.list().models.iter().all(|known| known.id != *id)) {
        return Err(ApiError::invalid("No model has that id. GET /ui/models lists them."));
    }
    Ok(ConversationParams { title, mode, model })
}

/// Takes what [`checked`] gave.
pub async fn configure(app: &App, conversation: &Conversation, params: ConversationParams) -> Result<()> {
    let ConversationParams { title, mode, model } = params;
    let decide = move |status: &Status| {
        let titled = title.map(|title| EventBody::Titled { title, source: TitleSource::User });
        let (mode, model) = (mode.unwrap_or(status.mode), model.or_else(|| status.model.clone()));
        let configured =
            (mode != status.mode || model != status.model).then_some(EventBody::Configured { mode, model });
        Ok(titled.into_iter().chain(configured).map(Draft::of_conversation).collect())
    };
    app.store.transact(conversation.key, decide).await.map(drop)
}
