//! What a user says to a request for approval, to a question, and to a command that the sandbox blocked.

use super::Agent;
use super::error::{CommandError, Result};
use crate::server::store::{Draft, Log, StoreError};
use crate::transcript::Status;
use protocol::{
    AnswerParams, CallId, Decision, EventBody, QuestionId, QueuedParams, RequestId, SandboxBlock, TurnId, TurnParams,
    User, limits,
};
use rules::{Rule, RuleKind};
use std::sync::Arc;

impl Agent {
    pub async fn answer(&self, log: &Log, user: &User, request_id: RequestId, params: AnswerParams) -> Result<()> {
        let AnswerParams { decision, note, rule, similar } = params;
        let note = note.filter(|note| !note.trim().is_empty());
        if note.as_ref().is_some_and(|note| note.chars().count() > limits::NOTE_CHARS) {
            return Err(CommandError::LongNote);
        }
        let rule = rule.as_deref().map(Rule::parse).transpose().map_err(CommandError::BadRule)?;
        let why = explanation(decision, user, rule.as_ref());

        // The rule goes first, so that it is in force for the calls that follow this one. It may then
        // settle this request before the answer does, which is the same decision.
        let mut has_saved_rule = false;
        if let Some(rule) = &rule
            && log.status().await?.pending_permissions.iter().any(|request| request.request_id == request_id)
        {
            self.add_rule(user, rule, decision).await?;
            has_saved_rule = true;
        }
        let id = request_id.clone();
        let resolve = move |status: &Status| {
            let Some(request) = status.pending_permissions.iter().find(|request| request.request_id == id) else {
                return Ok(Vec::new());
            };
            if similar.is_some_and(|shown| shown != request.similar) {
                return Err(CommandError::RequestChanged);
            }
            let call_id = request.call_id.clone();
            let body = EventBody::PermissionResolved { request_id: id, call_id, decision, why, note };
            Ok(vec![Draft { turn_id: status.active_turn_id.clone(), body }])
        };
        if !log.try_transact(None, resolve).await?.is_empty() || has_saved_rule {
            return Ok(());
        }
        if log.has_request(&request_id).await? {
            Err(CommandError::AlreadyAnswered)
        } else {
            Err(CommandError::RequestNotFound)
        }
    }

    pub async fn reply(&self, log: &Log, question_id: QuestionId, answer: String) -> Result<()> {
        if answer.trim().is_empty() || answer.chars().count() > limits::ANSWER_CHARS {
            return Err(CommandError::BadAnswer);
        }
        let id = question_id.clone();
        let close = move |status: &Status| {
            let Some(question) = status.pending_questions.iter().find(|question| question.question_id == id) else {
                return Vec::new();
            };
            let body = EventBody::QuestionAnswered { question_id: id, call_id: question.call_id.clone(), answer };
            vec![Draft { turn_id: status.active_turn_id.clone(), body }]
        };
        if !log.transact(close).await?.is_empty() {
            return Ok(());
        }
        Err(if log.has_question(&question_id).await? {
            CommandError::QuestionClosed
        } else {
            CommandError::QuestionNotFound
        })
    }

    async fn add_rule(&self, user: &User, rule: &Rule, decision: Decision) -> Result<()> {
        loop {
            let mut rules = self.parts.store.rules(user.id).await?;
            let list = if decision == Decision::Deny { &mut rules.deny } else { &mut rules.allow };
            list.push(rule.to_string());
            *list = rules::normalise(list).map_err(CommandError::BadRuleList)?;
            match self.parts.store.save_rules(user.id, rules).await {
                Ok(_) => return Ok(()),
                Err(StoreError::StaleRevision) => {}
                Err(error) => return Err(error.into()),
            }
        }
    }

    /// Grants a blocked command, and only that one, what it lacked, and asks the agent to run it again.
    pub async fn permit(self: &Arc<Self>, log: &Log, call_id: &CallId) -> Result<TurnId> {
        let call = log.call(call_id).await?.ok_or(CommandError::CallNotBlocked)?;
        let (kind, flag) = match call.blocked {
            Some(SandboxBlock::Network) => (RuleKind::Network, "network"),
            Some(SandboxBlock::Files | SandboxBlock::UnixSocket) => (RuleKind::Unsandboxed, "unsandboxed"),
            Some(SandboxBlock::DeniedFile | SandboxBlock::Planning) | None => return Err(CommandError::CallNotBlocked),
        };
        let command = call.arguments["command"].as_str().unwrap_or_default();
        let (rules, lead) = match &call.hidden_path {
            Some(path) => {
                let would_ask = log.status().await?.approval == protocol::Approval::Ask;
                let mut rules = if would_ask { approvals::exact_rules(command, RuleKind::Shell) } else { Vec::new() };
                rules.push(approvals::reading_rule(path.as_ref()));
                (rules, format!("Run this again. I have let commands read {path}"))
            }
            None => (
                approvals::exact_rules(command, kind),
                format!("Run this again with {flag}: true, which I have permitted"),
            ),
        };
        log.append(vec![Draft::of_conversation(EventBody::Granted { rules })]).await?;
        let params = TurnParams {
            text: format!("{lead}:\n\n{command}"),
            idempotency_key: Some(format!("permit-{call_id}")),
            questions: log.status().await?.questions,
            ..TurnParams::default()
        };
        let turn_id = self.send(log, params).await?;
        match self.change_queued(log, turn_id.clone(), QueuedParams { send_now: true, ..QueuedParams::default() }).await
        {
            Ok(()) | Err(CommandError::NotQueued) => Ok(turn_id),
            Err(error) => Err(error),
        }
    }

    pub async fn revoke(&self, log: &Log, rule: String) -> Result<()> {
        let decide = |status: &Status| {
            if !status.grants.contains(&rule) {
                return Vec::new();
            }
            vec![Draft::of_conversation(EventBody::GrantRevoked { rule })]
        };
        log.transact(decide).await?;
        Ok(())
    }
}

fn explanation(decision: Decision, user: &User, rule: Option<&Rule>) -> String {
    let verb = match decision {
        Decision::Deny => "Denied",
        Decision::AllowOnce => "Allowed once",
        Decision::AllowConversation => "Allowed for this conversation",
    };
    match rule {
        Some(rule) => format!("{verb} by {}, who created the rule {rule}", user.name),
        None => format!("{verb} by {}", user.name),
    }
}
