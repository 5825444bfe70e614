//! A seccomp filter hands the calls that change files to a listener, which Linux has had since 5.5.

mod calls;
mod kernel;
mod others;
mod thread;

pub use others::{Others, is_open_for_writing};

use crate::{Answer, Intent, Reads, Root};
use libc::seccomp_notif;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use std::io::{self, PipeReader};
use std::os::fd::OwnedFd;
use thread::Thread;

/// Once it is gone, each call that it would have heard of fails. So nothing is written unheard.
pub struct Listener {
    notices: OwnedFd,
    root: Root,
    reads: Reads,
    /// Calls that came before the start was over.
    early: Vec<seccomp_notif>,
}

/// Runs `spawn` so that the processes which it starts are heard, with all of theirs.
pub fn trace<T: Send>(
    root: Root,
    reads: Reads,
    spawn: impl FnOnce() -> io::Result<T> + Send,
) -> io::Result<(T, Listener)> {
    let (is_started, starting) = io::pipe()?;
    let (sender, installed) = std::sync::mpsc::channel();
    let filter = calls::filter(matches!(reads, Reads::Except(_)), root.real != root.seen_at);
    // A filter binds only the thread that takes it, and its children. This thread ends at once.
    let filtered = move || {
        let _starting = starting;
        let _ = sender.send((rustix::thread::gettid().as_raw_pid() as u32, kernel::install(&filter)?));
        spawn()
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().spawn_scoped(scope, filtered)?;
        let listening = installed.recv().map(|(starter, notices)| {
            let early = let_starter_through(&notices, starter, &is_started, || thread.is_finished());
            Listener { notices, root, reads, early }
        });
        let spawned = thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        Ok((spawned, listening.map_err(io::Error::other)?))
    })
}

/// The thread that starts the command may open files itself. Gives the calls of others that come meanwhile.
fn let_starter_through(
    notices: &OwnedFd,
    starter: u32,
    is_started: &PipeReader,
    is_finished: impl Fn() -> bool,
) -> Vec<seccomp_notif> {
    let mut early = Vec::new();
    loop {
        let mut sources = [PollFd::new(notices, PollFlags::IN), PollFd::new(is_started, PollFlags::IN)];
        let _ = poll(&mut sources, None);
        match sources[0].revents().contains(PollFlags::IN).then(|| kernel::receive(notices)) {
            Some(Ok(notice)) if notice.pid == starter => kernel::answer(notices, notice.id, Answer::Allow),
            Some(Ok(notice)) => early.push(notice),
            _ if is_finished() => return early,
            _ => std::thread::yield_now(),
        }
    }
}

impl Listener {
    /// Has `hear` answer each call, one at a time, until the processes have ended or the other end of `stop` is
    /// dropped. Calls then wait until it serves again. Blocks.
    pub fn serve(
        &mut self,
        stop: &PipeReader,
        others: &mut Others,
        mut hear: impl FnMut(Intent, &mut Others) -> Answer,
    ) {
        while !self.early.is_empty() || self.wait(stop, others) {
            // The caller may have been killed since.
            let Some(notice) = self.early.pop().or_else(|| kernel::receive(&self.notices).ok()) else { continue };
            others.begin_call(notice.pid);
            let thread = Thread { id: notice.pid, root: &self.root };
            if self.root.real != self.root.seen_at
                && let Some(answer) = calls::answer_for_open_file(&thread, &notice.data)
            {
                kernel::answer(&self.notices, notice.id, answer);
                continue;
            }
            let answer = match calls::intent(&thread, &notice.data, &self.reads) {
                Some(intent) => hear(intent, others),
                None => Answer::Allow,
            };
            kernel::answer(&self.notices, notice.id, answer);
        }
    }

    /// False if no call will come. What others do meanwhile is taken in, so that its queue does not overflow.
    fn wait(&self, stop: &PipeReader, others: &mut Others) -> bool {
        loop {
            let mut sources = vec![PollFd::new(&self.notices, PollFlags::IN), PollFd::new(stop, PollFlags::IN)];
            if let Some(events) = others.events() {
                sources.push(PollFd::new(events, PollFlags::IN));
            }
            match poll(&mut sources, None) {
                Ok(_) => {}
                Err(Errno::INTR) => continue,
                Err(_) => return false,
            }
            let notices = sources[0].revents();
            let is_stopped = !sources[1].revents().is_empty();
            if sources.get(2).is_some_and(|events| !events.revents().is_empty()) {
                others.catch_up();
            }
            if is_stopped || !notices.is_empty() {
                return !is_stopped && notices.contains(PollFlags::IN);
            }
        }
    }
}
