//! Getting a call past the judge, and past the user if it must ask. Each round starts from the log,
//! so a restart, an answer and a change of rules are all picked up the same way.

use super::calls::Batch;
use super::turn::Turn;
use crate::server::Result;
use crate::server::plugins::Hook;
use crate::server::store::Draft;
use crate::server::tools::{self, Call, Context};
use crate::transcript::{CallAnswer, Status};
use approvals::{Access, Judgement};
use models::Exchange;
use protocol::{Decision, EventBody, PermissionRequest, PermissionType, ToolCompletion, ToolStatus, Verdict};
use support::{blocking, new_id};

pub struct Cleared {
    pub call: Call,
    pub context: Context,
    pub why: String,
    /// Of the file whose diff the user approved.
    pub approved_digest: Option<String>,
}

/// The call with leave to run, or its result if it will not.
type Clearance = Result<Cleared, Box<ToolCompletion>>;

fn refusal(exchange: &Exchange, status: ToolStatus, result: String) -> Clearance {
    Err(Box::new(ToolCompletion::new(&exchange.id, status, result)))
}

impl Turn {
    pub async fn clear(&self, exchange: &Exchange, batch: &Batch) -> Result<Clearance> {
        if batch.is_nested && tools::reading_specs().iter().all(|tool| tool.name != exchange.name) {
            return Ok(refusal(
                exchange,
                ToolStatus::Denied,
                "Not run. A sub-agent can only use Read, Grep, Glob and Outline.".to_owned(),
            ));
        }
        let (mut rules, mut hooks) = (self.app.store.watch_rules(), None);
        loop {
            let (status, seq) = self.app.store.status(self.conversation.key).await?;
            let call = match Call::parse(
                &exchange.name,
                &exchange.arguments,
                &self.app.workspace,
                &self.app.plugins.servers(),
            ) {
                Ok(call) => call,
                Err(error) => return Ok(refusal(exchange, ToolStatus::Error, error)),
            };
            let policy = crate::server::policy::load(&self.app, self.conversation.user, &status).await?;
            let (judge, access) = (policy.clone(), call.access());
            let mut judgement = blocking(move || judge.judge(&access)).await;
            if hooks.is_none() && judgement.verdict() != Verdict::Deny {
                hooks =
                    Some(self.hooks(Hook::BeforeTool, || serde_json::json!({ "tool": exchange.describe() })).await?);
            }
            for outcome in hooks.iter() {
                outcome.blocked.iter().for_each(|reason| judgement.add(Verdict::Deny, reason));
                outcome.failed.iter().for_each(|reason| judgement.add(Verdict::Ask, reason));
            }
            let mut context = Context {
                app: self.app.clone(),
                conversation: self.conversation.clone(),
                turn_id: self.id.clone(),
                call_id: exchange.id.clone(),
                cancel: self.cancel.clone(),
                seen: batch.seen.clone(),
                max_bytes: batch.max_bytes,
                revealed: Vec::new(),
                policy,
            };
            let answer =
                status.open_calls.iter().find(|open| open.call_id == exchange.id).and_then(|open| open.answer.clone());
            let is_pending = status.pending_permissions.iter().any(|request| request.call_id == exchange.id);
            match (judgement.verdict(), answer) {
                (Verdict::Allow | Verdict::Deny, None) if is_pending => self.settle(exchange, &judgement).await?,
                (_, Some(CallAnswer { decision: Decision::Deny, why, note, .. })) => {
                    let note = note.map(|note| format!(" The user says: {note}")).unwrap_or_default();
                    return Ok(refusal(exchange, ToolStatus::Denied, format!("Not run. {why}.{note}")));
                }
                (Verdict::Deny, _) => {
                    return Ok(refusal(exchange, ToolStatus::Denied, format!("Not run. {}.", judgement.why())));
                }
                (_, Some(answer)) if answer.target != target(&call.access()) => {
                    return Ok(refusal(
                        exchange,
                        ToolStatus::Error,
                        "Not run: the path now leads elsewhere than was approved.".to_owned(),
                    ));
                }
                (_, Some(answer)) => {
                    context.revealed = judgement.named_secrets;
                    return Ok(Ok(Cleared { call, context, why: answer.why, approved_digest: answer.base_digest }));
                }
                (Verdict::Allow, None) => {
                    return Ok(Ok(Cleared { call, context, why: judgement.why(), approved_digest: None }));
                }
                (Verdict::Ask, None) if status.unattended => {
                    let rules: Vec<String> = judgement.similar().iter().map(|rule| format!("`{rule}`")).collect();
                    let remedy = if rules.is_empty() {
                        "Ask for it in the web UI".to_owned()
                    } else {
                        format!("The allow rule {} would let it run", rules.join(" and "))
                    };
                    return Ok(refusal(
                        exchange,
                        ToolStatus::Denied,
                        format!("Not run, as nobody is here to approve it. {}. {remedy}.", judgement.why()),
                    ));
                }
                (Verdict::Ask, None) if is_pending => {
                    let mut events = self.app.store.subscribe(self.conversation.key, seq);
                    tokio::select! {
                        event = events.next() => drop(event?),
                        _ = rules.changed() => {}
                    }
                }
                (Verdict::Ask, None) => match request(&call, &context, &judgement).await {
                    Ok(request) => self.append([EventBody::PermissionRequested(Box::new(request))]).await?,
                    Err(error) => return Ok(refusal(exchange, ToolStatus::Error, error)),
                },
            }
        }
    }

    /// Answers a waiting request that a new rule, grant or mode now decides.
    async fn settle(&self, exchange: &Exchange, judgement: &Judgement) -> Result<()> {
        let decision = if judgement.verdict() == Verdict::Allow { Decision::AllowOnce } else { Decision::Deny };
        let (turn_id, call_id, why) = (self.id.clone(), exchange.id.clone(), judgement.why());
        let resolve = move |status: &Status| {
            let request_id = status
                .pending_permissions
                .iter()
                .find(|request| request.call_id == call_id)
                .map(|request| request.request_id.clone());
            let body = request_id.map(|request_id| EventBody::PermissionResolved {
                request_id,
                call_id,
                decision,
                why,
                note: None,
            });
            Ok(body.map(|body| Draft::of_turn(&turn_id, body)).into_iter().collect())
        };
        self.app.store.transact(self.conversation.key, resolve).await.map(drop)
    }
}

fn target(access: &Access) -> String {
    match access {
        Access::Read(path) | Access::Write(path) | Access::Edit(path) => path.shown().to_owned(),
        Access::Shell(shell) => shell.command.clone(),
        Access::Mcp { name, arguments } => format!("{name} {arguments}"),
        Access::Nothing => "A sub-agent's search".to_owned(),
    }
}

/// Fails with what to tell the model if the call could not work anyway, which spares the user a question.
async fn request(call: &Call, context: &Context, judgement: &Judgement) -> Result<PermissionRequest, String> {
    let access = call.access();
    let change = match call.plan(context).await {
        // Why an edit does not match tells what the file holds, so that too waits for approval.
        Err(_) if matches!(&access, Access::Edit(path) if context.policy.read(path).verdict != Verdict::Allow) => None,
        planned => planned?,
    };
    let (diff, base_digest) = change.map(|change| (change.diff, change.base_digest)).unzip();
    let (permission_type, shell) = match &access {
        Access::Read(_) | Access::Nothing => (PermissionType::FileRead, None),
        Access::Mcp { .. } => (PermissionType::McpTool, None),
        Access::Write(_) | Access::Edit(_) => (PermissionType::FileWrite, None),
        Access::Shell(shell) => (PermissionType::ShellCommand, Some(shell)),
    };
    Ok(PermissionRequest {
        request_id: new_id(),
        call_id: context.call_id.clone(),
        permission_type,
        target: target(&access),
        diff,
        base_digest,
        network: shell.is_some_and(|shell| shell.network),
        unsandboxed: shell.is_some_and(|shell| shell.unsandboxed),
        no_sandbox: context.policy.no_sandbox.clone(),
        concerns: judgement.concerns(),
        similar: judgement.similar(),
        suggestions: judgement.suggestions(),
    })
}
