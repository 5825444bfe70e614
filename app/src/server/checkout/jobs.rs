//! Commands that outlive their call. The log says which there are, and this holds those that run.

use super::Checkout;
use super::job_log::JobLog;
use super::running::{Objection, Progress, Running};
use crate::server::store::{Log, Result, TurnLog};
use crate::server::tasks::Tasks;
use parking_lot::Mutex;
use protocol::{ConversationId, EventBody, JobExit, JobOutput, TurnId, limits};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use support::{Clock, blocking, clip};
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

const MAX_IN_A_CONVERSATION: usize = 8;
const MAX_IN_ALL: usize = 200;
/// Without output, a look at its log or its preview, or a command of its conversation.
const IDLE_FOR: Duration = Duration::from_secs(2 * 3600);
/// Output that has come is given once no more has for this long.
const SETTLED_AFTER: Duration = Duration::from_millis(300);
/// Holds a file for each job that runs, so that a start after a crash finds their conversations.
const MARKS: &str = "running";

pub struct Jobs {
    folder: PathBuf,
    tasks: Tasks,
    clock: Clock,
    running: Mutex<HashMap<(ConversationId, u32), Arc<LiveJob>>>,
}

struct LiveJob {
    turn_id: TurnId,
    /// Tells of each piece of output.
    log: watch::Sender<JobLog>,
    used_at: Mutex<Instant>,
    /// Once it is told to stop: the words for that, and whether they are news to the user and the agent.
    stopping: watch::Sender<Option<(String, bool)>>,
    ended: CancellationToken,
}

impl Jobs {
    pub(super) fn new(folder: &Path, tasks: Tasks, clock: Clock) -> Self {
        Self { folder: folder.join("jobs"), tasks, clock, running: Mutex::default() }
    }

    /// The error is for the model.
    pub fn check_room(&self, conversation: &ConversationId) -> Result<(), String> {
        if self.of(conversation).len() >= MAX_IN_A_CONVERSATION {
            return Err(format!("A conversation runs {MAX_IN_A_CONVERSATION} jobs at most. Stop one first."));
        }
        if self.running.lock().len() >= MAX_IN_ALL {
            return Err(format!("The server runs {MAX_IN_ALL} jobs at most. Stop one first."));
        }
        Ok(())
    }

    fn of(&self, conversation: &ConversationId) -> Vec<(u32, Arc<LiveJob>)> {
        let running = self.running.lock();
        running.iter().filter(|((own, _), _)| own == conversation).map(|((_, id), job)| (*id, job.clone())).collect()
    }

    fn live(&self, conversation: &ConversationId, id: u32) -> Option<Arc<LiveJob>> {
        let job = self.running.lock().get(&(conversation.clone(), id)).cloned()?;
        *job.used_at.lock() = self.clock.instant();
        Some(job)
    }

    /// Someone has a use for the conversation's jobs, so they are not idle.
    pub fn touch(&self, conversation: &ConversationId) {
        for (_, job) in self.of(conversation) {
            *job.used_at.lock() = self.clock.instant();
        }
    }

    fn log_file(&self, conversation: &ConversationId, id: u32) -> PathBuf {
        self.folder.join(conversation.as_str()).join(id.to_string())
    }

    fn mark(&self, conversation: &ConversationId, id: u32) -> PathBuf {
        self.folder.join(MARKS).join(format!("{conversation}.{id}"))
    }

    /// The log of a job that a crash ended, or that came with a fork, is empty.
    async fn with_log<T: Send + 'static>(
        &self,
        conversation: &ConversationId,
        id: u32,
        work: impl FnOnce(&mut JobLog) -> T + Send + 'static,
    ) -> T {
        let Some(job) = self.live(conversation, id) else {
            let file = self.log_file(conversation, id);
            return blocking(move || {
                let json = std::fs::read(&file).unwrap_or_default();
                let mut log: JobLog = serde_json::from_slice(&json).unwrap_or_default();
                let had_unread = log.has_unread();
                let outcome = work(&mut log);
                if had_unread != log.has_unread() {
                    save(&file, &log);
                }
                outcome
            })
            .await;
        };
        let mut outcome = None;
        job.log.send_if_modified(|log| outcome.replace(work(log)).is_some());
        outcome.expect("the closure has run")
    }

    pub async fn output(&self, conversation: &ConversationId, id: u32, from: usize) -> JobOutput {
        self.with_log(conversation, id, move |log| log.since(from)).await
    }

    pub async fn take_unread(&self, conversation: &ConversationId, id: u32) -> JobOutput {
        self.with_log(conversation, id, JobLog::take_unread).await
    }

    /// Returns when the job has ended, or has printed something new and then paused.
    pub async fn until_news(&self, conversation: &ConversationId, id: u32) {
        let Some(job) = self.live(conversation, id) else { return };
        let mut log = job.log.subscribe();
        let settled = async {
            let _ = log.wait_for(JobLog::has_unread).await;
            while tokio::time::timeout(SETTLED_AFTER, log.changed()).await.is_ok() {}
        };
        job.ended.run_until_cancelled(settled).await;
    }

    /// Returns once its end is stored. `outcome` follows the words "Job 1".
    pub async fn stop(&self, conversation: &ConversationId, id: u32, outcome: &str) {
        if let Some(job) = self.live(conversation, id) {
            job.tell_to_stop(outcome, false);
            tokio::select! {
                () = job.ended.cancelled() => {}
                () = self.tasks.shutdown.cancelled() => {}
            }
        }
    }

    /// Those of one turn, or all.
    pub async fn stop_all(&self, conversation: &ConversationId, turn_id: Option<&TurnId>, outcome: &str) {
        let jobs = self.of(conversation).into_iter().filter(|(_, job)| turn_id.is_none_or(|id| job.turn_id == *id));
        futures::future::join_all(jobs.map(|(id, _)| self.stop(conversation, id, outcome))).await;
    }

    /// Those of every conversation, which are each told of it.
    pub async fn stop_everything(&self, outcome: &str) {
        let jobs: Vec<Arc<LiveJob>> = self.running.lock().values().cloned().collect();
        jobs.iter().for_each(|job| job.tell_to_stop(outcome, true));
        futures::future::join_all(jobs.iter().map(|job| job.ended.cancelled())).await;
    }

    /// For once the end of another server's jobs is stored.
    pub fn forget_marks(&self, conversation: &ConversationId) {
        for (_, mark) in self.left_running().into_iter().filter(|(own, _)| own == conversation) {
            let _ = std::fs::remove_file(mark);
        }
    }

    /// The conversations that had jobs when the server last stopped, each with the mark to remove once that is stored.
    pub fn left_running(&self) -> Vec<(ConversationId, PathBuf)> {
        let marks = self.folder.join(MARKS).read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        marks.filter_map(|mark| Some((mark.file_stem()?.to_str()?.into(), mark))).collect()
    }

    pub(super) async fn forget(&self, conversation: &ConversationId) {
        let _ = tokio::fs::remove_dir_all(self.folder.join(conversation.as_str())).await;
    }
}

impl LiveJob {
    fn tell_to_stop(&self, outcome: &str, is_news: bool) {
        self.stopping.send_if_modified(|own| own.is_none() && own.replace((outcome.to_owned(), is_news)).is_none());
    }
}

/// On a full disk the log is lost, and the job's end is stored all the same.
fn save(file: &Path, log: &JobLog) {
    let _ = std::fs::create_dir_all(file.parent().unwrap_or(file));
    let _ = std::fs::write(file, serde_json::to_vec(log).unwrap_or_default());
}

impl Checkout {
    /// Makes a command a job, and gives its id. The agent has had what it has `printed`.
    pub async fn keep_running(self: &Arc<Self>, mut running: Running, printed: &str) -> Result<u32> {
        let turn = running.order.turn.clone();
        let conversation = turn.log.id();
        let command = clip(&running.order.access.command, 500);
        // Only the conversation's one turn starts jobs, and one at a time.
        let id = turn.log.status().await?.jobs.last().map_or(1, |last| last.job_id + 1);
        let mark = self.jobs.mark(conversation, id);
        let _ = std::fs::create_dir_all(self.jobs.folder.join(MARKS)).and_then(|()| std::fs::write(mark, ""));
        let _ = std::fs::remove_file(self.jobs.log_file(conversation, id.saturating_sub(limits::LISTED_JOBS as u32)));
        let mut log = JobLog::default();
        log.push(printed);
        log.take_unread();
        let job = Arc::new(LiveJob {
            turn_id: turn.id.clone(),
            log: watch::Sender::new(log),
            used_at: Mutex::new(self.jobs.clock.instant()),
            stopping: watch::Sender::default(),
            ended: CancellationToken::new(),
        });
        // It can be stopped as soon as anyone can have heard of it.
        self.jobs.running.lock().insert((conversation.clone(), id), job.clone());
        let started = turn.append([EventBody::JobStarted { job_id: id, command }]).await;
        if started.is_err() {
            job.tell_to_stop("could not be recorded", false);
        }
        running.become_job();
        self.jobs.tasks.spawn(self.clone().see_through(running, id, job));
        started.map(|()| id)
    }

    async fn see_through(self: Arc<Self>, mut running: Running, id: u32, job: Arc<LiveJob>) {
        let clock = &self.jobs.clock;
        let mut stopping = job.stopping.subscribe();
        stopping.mark_changed();
        let exit_code = loop {
            let idle_in = (*job.used_at.lock() + IDLE_FOR).saturating_duration_since(clock.instant());
            if idle_in.is_zero() {
                job.tell_to_stop("was stopped after two hours without output or use", true);
            }
            tokio::select! {
                progress = running.progress() => match progress {
                    Progress::Printed(text) => {
                        *job.used_at.lock() = clock.instant();
                        job.log.send_modify(|log| log.push(&text));
                    }
                    Progress::Exited(code) => break Some(code),
                    Progress::MustStop(objection) => {
                        let reason = match objection {
                            Objection::Overfull => "its /tmp is full".to_owned(),
                            Objection::Forbidden(reason) => reason,
                        };
                        job.tell_to_stop(&format!("was stopped: {reason}"), true);
                        break None;
                    }
                },
                _ = stopping.changed() => if stopping.borrow().is_some() { running.stop_gently() },
                () = clock.sleep(idle_in), if !idle_in.is_zero() => {}
            }
        };
        let turn = running.order.turn.clone();
        let aftermath = running.finish().await;
        let stopped = job.stopping.borrow().clone();
        let exit_code = exit_code.filter(|_| stopped.is_none());
        job.log.send_modify(|log| {
            log.push(&aftermath.output);
            let explained = aftermath.explain(&log.since(0).text, exit_code.is_some_and(|code| code != 0));
            for notice in explained.map(|found| found.notice).iter().chain(&aftermath.notices) {
                log.push(&format!("\n{notice}"));
            }
        });
        let (outcome, unexpected) =
            stopped.unwrap_or_else(|| (format!("exited with code {}", exit_code.unwrap_or(-1)), true));
        self.record_exit(&turn, &job, JobExit { job_id: id, exit_code, outcome, unexpected }).await;
    }

    /// Keeps trying while the disk is full, or the job would be shown as running.
    async fn record_exit(&self, turn: &TurnLog, job: &LiveJob, exit: JobExit) {
        let conversation = turn.log.id();
        let id = exit.job_id;
        // While its turn runs, that will end with a card of its own.
        if turn.log.status().await.is_ok_and(|status| status.active_turn_id.as_ref() != Some(&turn.id)) {
            let _ = self.journal.store_summary(turn).await;
        }
        while turn.append([EventBody::JobExited(exit.clone())]).await == Err(crate::server::store::StoreError::DiskFull)
        {
            self.jobs.clock.sleep(Duration::from_secs(2)).await;
        }
        save(&self.jobs.log_file(conversation, id), &job.log.borrow());
        self.jobs.running.lock().remove(&(conversation.clone(), id));
        let _ = std::fs::remove_file(self.jobs.mark(conversation, id));
        job.ended.cancel();
    }

    /// The turn's jobs whose changes an undo has to have. A server that writes only caches is not among them.
    pub fn has_writing_job(&self, log: &Log, turn_id: &TurnId) -> bool {
        self.jobs.of(log.id()).iter().any(|(_, job)| job.turn_id == *turn_id)
            && self.journal.has_copies(&log.of_turn(turn_id.clone()))
    }
}
