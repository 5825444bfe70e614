//! What a command, or Fetch, asks the user while it runs. A question ends with it.

use super::LivePolicy;
use crate::server::store::{Result, TurnLog};
use approvals::{Client, HostAccess, HostKind, Judgement, Policy};
use futures::FutureExt;
use futures::future::{BoxFuture, Shared, join_all};
use gateway::{Gatekeeper, Reach};
use parking_lot::Mutex;
use protocol::{AuditKind, CallId, Decision, EventBody, PermissionRequest, PermissionType, RequestId, Verdict};
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;
use support::{blocking, clip, new_id};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

const MAX_QUESTIONS: usize = 30;

/// Either says why.
type Leave = Result<String, String>;
type Judge = Arc<dyn Fn(&Policy) -> Judgement + Send + Sync>;

#[derive(Clone)]
pub struct Questions(Arc<Asking>);

struct Asking {
    turn: TurnLog,
    call_id: CallId,
    client: Client,
    is_unattended: bool,
    policy: tokio::sync::Mutex<LivePolicy>,
    ended: CancellationToken,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// By their targets. An answer holds for as long as the command runs.
    asked: HashMap<String, Shared<BoxFuture<'static, Leave>>>,
    refusals: BTreeSet<String>,
    /// Those that are in the audit log.
    hosts: BTreeSet<String>,
    open: usize,
    open_since: Option<Instant>,
    waited: Duration,
}

impl Questions {
    pub fn new(turn: TurnLog, call_id: CallId, client: Client, is_unattended: bool, policy: LivePolicy) -> Self {
        let ended = CancellationToken::new();
        let policy = policy.into();
        Self(Arc::new(Asking { turn, call_id, client, is_unattended, policy, ended, state: Mutex::default() }))
    }

    /// Cancelling it withdraws the open questions, and refuses later ones.
    pub fn ending(&self) -> &CancellationToken {
        &self.0.ended
    }

    /// The same, and returns once that is stored.
    pub async fn close(&self) {
        self.0.ended.cancel();
        let asked: Vec<_> = self.0.state.lock().asked.values().cloned().collect();
        join_all(asked).await;
    }

    /// How long the user has been waited for, which does not count against a time limit.
    pub fn waited(&self) -> Duration {
        let state = self.0.state.lock();
        state.waited + state.open_since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    /// A sentence for the model on each that has not been taken yet.
    pub fn take_refusals(&self) -> Vec<String> {
        std::mem::take(&mut self.0.state.lock().refusals).into_iter().collect()
    }

    /// One answer holds for all that the command goes on to change. `loss` is the first such thing.
    pub async fn may_lose(&self, loss: String) -> bool {
        let judge = move |_: &Policy| {
            let mut judgement = Judgement::default();
            judgement.add(Verdict::Ask, &loss);
            judgement
        };
        self.decide(PermissionType::ShellCommand, self.0.client.words(), Arc::new(judge)).await.is_ok()
    }

    /// Once for each, and before it is reached.
    async fn note_host(&self, target: String, why: &str) -> Result<(), String> {
        if !self.0.state.lock().hosts.contains(&target) {
            self.0.turn.log.audit(AuditKind::Host, &target, why).await.map_err(|error| error.to_string())?;
            self.0.state.lock().hosts.insert(target);
        }
        Ok(())
    }

    async fn decide(&self, kind: PermissionType, target: String, judge: Judge) -> Leave {
        let policy = self.0.policy.lock().await.current().await;
        let own_judge = judge.clone();
        let judgement = blocking(move || own_judge(&policy)).await;
        let leave = match judgement.verdict() {
            Verdict::Allow => Ok(judgement.why()),
            Verdict::Deny => Err(judgement.why()),
            Verdict::Ask if self.0.is_unattended => {
                let rule = judgement.similar().pop().map(|rule| format!(". The allow rule `{rule}` would let it"));
                Err(format!("{}, and nobody is here to approve it{}", judgement.why(), rule.unwrap_or_default()))
            }
            Verdict::Ask => self.ask_once(self.request(kind, target, &judgement), judge).await,
        };
        let mut state = self.0.state.lock();
        if let Err(why) = &leave
            && state.refusals.len() < MAX_QUESTIONS
        {
            state.refusals.insert(format!("[Sandbox: {}.]", why.trim_end_matches('.')));
        }
        leave
    }

    fn request(&self, permission_type: PermissionType, target: String, judgement: &Judgement) -> PermissionRequest {
        PermissionRequest {
            request_id: new_id(),
            call_id: self.0.call_id.clone(),
            permission_type,
            target,
            diff: None,
            base_digest: None,
            network: false,
            unsandboxed: false,
            no_sandbox: None,
            concerns: judgement.concerns(),
            similar: judgement.similar(),
            suggestions: judgement.suggestions(),
            offers_sandboxed: false,
            running_command: Some(clip(&self.0.client.words(), 500)),
        }
    }

    /// In a task of its own, as whoever asks first may give up, and the request has to be closed all the same.
    fn ask_once(&self, request: PermissionRequest, judge: Judge) -> BoxFuture<'static, Leave> {
        let mut state = self.0.state.lock();
        if let Some(asked) = state.asked.get(&request.target) {
            return asked.clone().boxed();
        }
        if state.asked.len() >= MAX_QUESTIONS || self.0.ended.is_cancelled() {
            return std::future::ready(Err(format!("A command can ask about {MAX_QUESTIONS} hosts while it runs")))
                .boxed();
        }
        state.open += 1;
        state.open_since.get_or_insert_with(Instant::now);
        let asking = self.0.clone();
        let target = request.target.clone();
        let task = tokio::spawn(async move {
            let leave = asking.ask(request, judge).await.unwrap_or_else(|error| Err(error.to_string()));
            let mut state = asking.state.lock();
            state.open -= 1;
            if state.open == 0 {
                let waited = state.open_since.take().map_or(Duration::ZERO, |since| since.elapsed());
                state.waited += waited;
            }
            leave
        });
        let answer = task.map(|leave| leave.unwrap_or_else(|error| Err(error.to_string()))).boxed().shared();
        state.asked.insert(target, answer.clone());
        answer.boxed()
    }
}

impl Asking {
    async fn ask(&self, request: PermissionRequest, judge: Judge) -> Result<Leave> {
        let mut policy = self.policy.lock().await.clone();
        let (_, seq) = self.turn.log.status_with_seq().await?;
        let mut events = self.turn.log.subscribe(seq);
        let id = request.request_id.clone();
        let subject = request.concerns.first().map(|concern| concern.reason.clone()).unwrap_or_default();
        self.turn.append([EventBody::PermissionRequested(request.into())]).await?;
        let mut has_ended = false;
        loop {
            tokio::select! {
                event = events.next() => {
                    let event = event?;
                    if event.json.contains(id.as_str())
                        && let EventBody::PermissionResolved { decision, why, note, .. } = event.parse()?.body
                    {
                        let note = note.map(|note| format!(". The user says: {note}")).unwrap_or_default();
                        let refusal = format!("{subject}. {why}{note}");
                        return Ok(if decision == Decision::Deny { Err(refusal) } else { Ok(why) });
                    }
                }
                () = self.ended.cancelled(), if !has_ended => {
                    has_ended = true;
                    self.settle(&id, Decision::Deny, "The command ended before anyone answered".to_owned()).await?;
                }
                () = policy.until_outdated() => {
                    let current = policy.current().await;
                    let judge = judge.clone();
                    let judgement = blocking(move || judge(&current)).await;
                    match judgement.verdict() {
                        Verdict::Allow => self.settle(&id, Decision::AllowOnce, judgement.why()).await?,
                        Verdict::Deny => self.settle(&id, Decision::Deny, judgement.why()).await?,
                        Verdict::Ask => {}
                    }
                }
            }
        }
    }

    async fn settle(&self, id: &RequestId, decision: Decision, why: String) -> Result<()> {
        let id = id.clone();
        self.turn
            .transact(move |status| {
                let waiting = status.pending_permissions.iter().find(|request| request.request_id == id);
                waiting.map(|request| request.resolved(decision, why)).into_iter().collect()
            })
            .await
    }
}

impl Gatekeeper for Questions {
    async fn admit(&self, host: &str, port: u16, reach: Reach) -> Result<(), String> {
        let is_second_look = reach == Reach::Resolved;
        let access = host_access(self.0.client.clone(), host, port, reach);
        let target = access.target();
        let judge = Arc::new(move |policy: &Policy| policy.judge_host(&access));
        let why = self.decide(PermissionType::NetworkHost, target.clone(), judge).await?;
        if is_second_look { Ok(()) } else { self.note_host(target, &why).await }
    }
}

/// Keeps the gate of a command's proxy.
pub(super) struct Doorman {
    pub questions: Questions,
    /// The command has been granted the whole network.
    pub has_network: bool,
    /// The server's own network is a part of that, which it is for the owner alone.
    pub has_local_network: bool,
}

impl Gatekeeper for Doorman {
    async fn admit(&self, host: &str, port: u16, reach: Reach) -> Result<(), String> {
        match reach {
            _ if !self.has_network => self.questions.admit(host, port, reach).await,
            Reach::Local(_) if !self.has_local_network => self.questions.admit(host, port, reach).await,
            Reach::Resolved | Reach::Local(Some(_)) => Ok(()),
            _ => self.questions.note_host(format!("{host}:{port}"), "The command has the network").await,
        }
    }
}

pub fn host_access(client: Client, host: &str, port: u16, reach: Reach) -> HostAccess {
    let kind = match reach {
        Reach::Public => HostKind::Public,
        Reach::Mirror => HostKind::Mirror,
        Reach::Local(name) => HostKind::Local(name),
        Reach::Resolved => HostKind::Resolved,
    };
    HostAccess { client, host: host.to_owned(), port, kind }
}
