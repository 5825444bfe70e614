//! Getting a call past the judge, and past the user if it must ask. Each round starts from the log,
//! so a restart, an answer and a change of rules are all picked up the same way.

use super::hooks::Hooks;
use crate::server::plugins::{Hook, Outcome, Plugins};
use crate::server::policies::Policies;
use crate::server::store::{Result, TurnLog};
use crate::server::tools::{self, Call, Context, Places, Toolbox, Workbench};
use crate::transcript::{CallAnswer, Status};
use approvals::{Access, Judgement};
use models::Exchange;
use protocol::{CallId, Decision, EventBody, PermissionRequest, PermissionType, ToolStatus, Verdict};
use serde_json::json;
use std::sync::Arc;
use support::{blocking, new_id};

#[derive(Clone)]
pub struct Gate {
    pub policies: Policies,
    pub plugins: Arc<Plugins>,
    pub hooks: Hooks,
}

pub enum Clearance {
    Cleared(Box<Cleared>),
    /// With the result that the call gets instead.
    Refused {
        status: ToolStatus,
        result: String,
    },
}

/// A call with leave to run.
pub struct Cleared {
    pub call: Call,
    pub context: Context,
    pub why: String,
    /// Of the file whose diff the user approved.
    pub approved_digest: Option<String>,
}

/// What one round comes to.
#[derive(Debug, PartialEq)]
enum Move {
    Run,
    RunAsApproved(CallAnswer),
    Refuse(ToolStatus, String),
    Ask,
    Wait,
    /// A new rule, grant or mode decides a request that waits.
    Settle(Decision),
}

impl Gate {
    pub async fn clear(&self, exchange: &Exchange, bench: &Arc<Workbench>) -> Result<Clearance> {
        if bench.is_sub_agents()
            && let Some(result) = sub_agent_refusal(&exchange.name)
        {
            return Ok(Clearance::Refused { status: ToolStatus::Denied, result });
        }
        let turn = &bench.turn;
        let mut rules = self.policies.watch();
        let mut hooks = None;
        loop {
            let (status, seq) = turn.log.status_with_seq().await?;
            let toolbox = Toolbox { servers: self.plugins.servers(), takes_questions: status.questions };
            let checkout = &bench.files.checkout;
            let policy = self.policies.load(checkout, turn.log.user(), &status).await?;
            let places = Places { workspace: checkout.workspace(), scratch: checkout.tmp_of(turn.log.id()) };
            let call = match toolbox.call(&exchange.name, &exchange.arguments, &places) {
                Ok(call) => call,
                Err(result) => return Ok(Clearance::Refused { status: ToolStatus::Error, result }),
            };

            let mut context = Context {
                bench: bench.clone(),
                call_id: exchange.id.clone(),
                policy: policy.clone(),
                revealed: Vec::new(),
                live_policy: self.policies.live(checkout.clone(), turn.log.clone(), policy.clone(), rules.clone()),
                guards_losses: policy.guards_losses(),
                is_unattended: status.unattended,
                last_output: Arc::default(),
            };
            let access = call.access.clone();
            let mut judgement = blocking(move || policy.judge(&access)).await;
            self.let_hooks_tighten(&mut judgement, &mut hooks, exchange).await?;

            match next_move(&judgement, &status, &exchange.id, &target(&call.access)) {
                Move::Run => {
                    let cleared = Cleared { call, context, why: judgement.why(), approved_digest: None };
                    return Ok(Clearance::Cleared(cleared.into()));
                }
                Move::RunAsApproved(answer) => {
                    context.revealed = judgement.named_secrets;
                    let cleared = Cleared { call, context, why: answer.why, approved_digest: answer.base_digest };
                    return Ok(Clearance::Cleared(cleared.into()));
                }
                Move::Refuse(status, result) => return Ok(Clearance::Refused { status, result }),
                Move::Ask => match request(call, &context, &judgement).await {
                    Ok(request) => turn.append([EventBody::PermissionRequested(request.into())]).await?,
                    Err(result) => return Ok(Clearance::Refused { status: ToolStatus::Error, result }),
                },
                Move::Wait => {
                    restate(turn, exchange.id.clone(), &judgement).await?;
                    let mut events = turn.log.subscribe(seq);
                    tokio::select! {
                        event = events.next() => drop(event?),
                        _ = rules.changed() => {}
                    }
                }
                Move::Settle(decision) => settle(turn, exchange.id.clone(), decision, judgement.why()).await?,
            }
        }
    }

    /// The hooks run once for a call, and not for one that the rules deny. `known` keeps what they said.
    async fn let_hooks_tighten(
        &self,
        judgement: &mut Judgement,
        known: &mut Option<Outcome>,
        exchange: &Exchange,
    ) -> Result<()> {
        if known.is_none() && judgement.verdict() != Verdict::Deny {
            *known = Some(self.hooks.run(Hook::BeforeTool, || json!({ "tool": exchange.describe() })).await?);
        }
        let Some(outcome) = known else { return Ok(()) };
        if let Some(reason) = &outcome.blocked {
            judgement.add(Verdict::Deny, reason);
        }
        if let Some(reason) = &outcome.failed {
            judgement.add(Verdict::Ask, reason);
        }
        Ok(())
    }
}

fn next_move(judgement: &Judgement, status: &Status, call_id: &CallId, target: &str) -> Move {
    let open = status.open_calls.iter().find(|open| open.call_id == *call_id);
    let answer = open.and_then(|open| open.answer.clone());
    let is_pending = status.pending_permissions.iter().any(|request| request.call_id == *call_id);
    match (judgement.verdict(), answer) {
        (Verdict::Allow, None) if is_pending => Move::Settle(Decision::AllowOnce),
        (Verdict::Deny, None) if is_pending => Move::Settle(Decision::Deny),
        (_, Some(CallAnswer { decision: Decision::Deny, why, note, .. })) => {
            let note = note.map(|note| format!(" The user says: {note}")).unwrap_or_default();
            Move::Refuse(ToolStatus::Denied, format!("Not run. {why}.{note}"))
        }
        (Verdict::Deny, _) => Move::Refuse(ToolStatus::Denied, format!("Not run. {}.", judgement.why())),
        (_, Some(answer)) if answer.target != target => {
            Move::Refuse(ToolStatus::Error, "Not run: the path now leads elsewhere than was approved.".to_owned())
        }
        (_, Some(answer)) => Move::RunAsApproved(answer),
        (Verdict::Allow, None) => Move::Run,
        (Verdict::Ask, None) if status.unattended => Move::Refuse(ToolStatus::Denied, unattended_refusal(judgement)),
        (Verdict::Ask, None) if is_pending => Move::Wait,
        (Verdict::Ask, None) => Move::Ask,
    }
}

fn unattended_refusal(judgement: &Judgement) -> String {
    let rules: Vec<String> = judgement.similar().iter().map(|rule| format!("`{rule}`")).collect();
    let remedy = if rules.is_empty() {
        "Ask for it in the web UI".to_owned()
    } else {
        format!("The allow rule {} would let it run", rules.join(" and "))
    };
    format!("Not run, as nobody is here to approve it. {}. {remedy}.", judgement.why())
}

fn sub_agent_refusal(name: &str) -> Option<String> {
    let mut names: Vec<String> = tools::sub_agent_specs().into_iter().map(|spec| spec.name).collect();
    if names.iter().any(|own| own == name) {
        return None;
    }
    let last = names.pop().unwrap_or_default();
    Some(format!("Not run. A sub-agent can only use {} and {last}.", names.join(", ")))
}

/// Keeps a waiting request true to the rules, of which a new one may have settled a part of it.
async fn restate(turn: &TurnLog, call_id: CallId, judgement: &Judgement) -> Result<()> {
    let concerns = judgement.concerns();
    let similar = judgement.similar();
    let suggestions = judgement.suggestions();
    let offers_sandboxed = judgement.is_contained();
    let restated = move |status: &Status| {
        let waiting = status.pending_permissions.iter().find(|request| request.call_id == call_id);
        let Some(outdated) = waiting.filter(|request| request.concerns != concerns || request.similar != similar)
        else {
            return Vec::new();
        };
        let request = PermissionRequest { concerns, similar, suggestions, offers_sandboxed, ..outdated.clone() };
        vec![EventBody::PermissionRequested(request.into())]
    };
    turn.transact(restated).await
}

async fn settle(turn: &TurnLog, call_id: CallId, decision: Decision, why: String) -> Result<()> {
    let resolve = move |status: &Status| {
        let waiting = status.pending_permissions.iter().find(|request| request.call_id == call_id);
        waiting.map(|request| request.resolved(decision, why)).into_iter().collect()
    };
    turn.transact(resolve).await
}

fn target(access: &Access) -> String {
    match access {
        Access::Read(path) | Access::Write(path) | Access::Edit(path) => path.shown().to_owned(),
        Access::Shell(shell) => shell.command.clone(),
        Access::Fetch(host) => host.target(),
        Access::Mcp { name, arguments, .. } => format!("{name} {arguments}"),
        Access::Nothing => "A step within the conversation".to_owned(),
    }
}

/// Fails with what to tell the model if the call could not work anyway, which spares the user a question.
async fn request(call: Call, context: &Context, judgement: &Judgement) -> Result<PermissionRequest, String> {
    let access = call.access.clone();
    let prepared = match call.prepare(context).await {
        Ok(prepared) => Some(prepared),
        // Why an edit does not match tells what the file holds, so that too waits for approval.
        Err(_) if matches!(&access, Access::Edit(path) if context.policy.read(path).verdict != Verdict::Allow) => None,
        Err(error) => return Err(error),
    };
    let change = prepared.as_ref().and_then(|prepared| prepared.change());
    let (permission_type, shell) = match &access {
        Access::Read(_) | Access::Nothing => (PermissionType::FileRead, None),
        Access::Fetch(_) => (PermissionType::NetworkHost, None),
        Access::Mcp { .. } => (PermissionType::McpTool, None),
        Access::Write(_) | Access::Edit(_) => (PermissionType::FileWrite, None),
        Access::Shell(shell) => (PermissionType::ShellCommand, Some(shell)),
    };
    Ok(PermissionRequest {
        request_id: new_id(),
        call_id: context.call_id.clone(),
        permission_type,
        target: target(&access),
        diff: change.map(|change| change.diff.clone()),
        base_digest: change.map(|change| change.base_digest.clone()),
        network: shell.is_some_and(|shell| shell.network),
        unsandboxed: shell.is_some_and(|shell| shell.unsandboxed),
        no_sandbox: context.policy.no_sandbox.clone(),
        concerns: judgement.concerns(),
        similar: judgement.similar(),
        suggestions: judgement.suggestions(),
        offers_sandboxed: judgement.is_contained(),
        running_command: None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::transcript::OpenCall;
    use Verdict::{Allow, Ask, Deny};

    const TARGET: &str = "a.txt";

    #[track_caller]
    fn check(verdict: Verdict, status: &Status, expected: Move) {
        let mut judgement = Judgement::default();
        judgement.add(verdict, "The judge's reason");
        assert_eq!(next_move(&judgement, status, &"call".into(), TARGET), expected);
    }

    fn waiting() -> Status {
        let request = json!({
            "request_id": "request", "call_id": "call", "permission_type": "file_write", "target": TARGET,
            "network": false, "unsandboxed": false, "concerns": [], "similar": [], "suggestions": [],
        });
        Status { pending_permissions: vec![serde_json::from_value(request).unwrap()], ..Status::default() }
    }

    fn answer(decision: Decision, target: &str) -> CallAnswer {
        CallAnswer { decision, why: "By Ada".to_owned(), note: None, target: target.to_owned(), base_digest: None }
    }

    fn answered(answer: CallAnswer) -> Status {
        let call =
            OpenCall { call_id: "call".into(), running: false, nested: false, answer: Some(answer), reply: None };
        Status { open_calls: vec![call], ..Status::default() }
    }

    fn denied(result: &str) -> Move {
        Move::Refuse(ToolStatus::Denied, result.to_owned())
    }

    #[test]
    fn a_new_call_goes_by_the_verdict() {
        check(Allow, &Status::default(), Move::Run);
        check(Ask, &Status::default(), Move::Ask);
        check(Deny, &Status::default(), denied("Not run. The judge's reason."));
    }

    #[test]
    fn with_nobody_there_what_would_ask_is_denied() {
        let unattended = Status { unattended: true, ..Status::default() };
        let result = "Not run, as nobody is here to approve it. The judge's reason. Ask for it in the web UI.";
        check(Ask, &unattended, denied(result));
        check(Allow, &unattended, Move::Run);
    }

    #[test]
    fn a_waiting_request_is_settled_once_the_rules_decide() {
        check(Ask, &waiting(), Move::Wait);
        check(Allow, &waiting(), Move::Settle(Decision::AllowOnce));
        check(Deny, &waiting(), Move::Settle(Decision::Deny));
    }

    #[test]
    fn a_denial_stands_from_either_side() {
        let noted = CallAnswer { note: Some("Not now".to_owned()), ..answer(Decision::Deny, TARGET) };
        check(Allow, &answered(noted), denied("Not run. By Ada. The user says: Not now"));
        check(Deny, &answered(answer(Decision::AllowOnce, TARGET)), denied("Not run. The judge's reason."));
    }

    #[test]
    fn an_approval_holds_only_for_what_was_shown() {
        let approval = answer(Decision::AllowOnce, TARGET);
        check(Ask, &answered(approval.clone()), Move::RunAsApproved(approval));
        let moved = Move::Refuse(ToolStatus::Error, "Not run: the path now leads elsewhere than was approved.".into());
        check(Ask, &answered(answer(Decision::AllowOnce, "b.txt")), moved);
    }
}
