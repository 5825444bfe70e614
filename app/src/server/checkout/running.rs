//! A command from its start to its end, whether a call waits for it or it is a job.

use super::journal::Watch;
use super::screen::Screen;
use super::spares::{KEPT_FOR, Launched};
use super::{Checkout, Order, Questions};
use approvals::Access;
use futures::FutureExt;
use futures::future::BoxFuture;
use protocol::Verdict;
use sandbox::{Explanation, Layout, Localhost, Refusals, Scratch};
use std::sync::Arc;
use std::time::Duration;
use support::blocking;
use tokio::io::AsyncReadExt;
use tokio_util::sync::DropGuard;
use tokio_util::task::AbortOnDropHandle;

const SCRATCH_CHECK_EVERY: Duration = Duration::from_millis(100);
const UNHEARD_CHECK_EVERY: Duration = Duration::from_millis(500);
const READ_BYTES: usize = 1 << 16;
const MAX_LAST_BYTES: usize = 16 * READ_BYTES;

pub struct Running {
    pub order: Order,
    pub questions: Questions,
    checkout: Arc<Checkout>,
    launched: Launched,
    watch: Watch,
    is_output_open: bool,
    /// The command has ended, and its sandbox has not.
    is_sandbox_spare: bool,
    buffer: Vec<u8>,
    screen: Screen,
    layout: Option<Arc<Layout>>,
    localhost: Option<Arc<Localhost>>,
    proxy: Option<AbortOnDropHandle<()>>,
    /// Gives the reason once the command has to be stopped.
    objection: BoxFuture<'static, Objection>,
    _withdraws_questions: DropGuard,
}

pub enum Objection {
    /// Its /tmp grew too large.
    Overfull,
    /// These words complete "It was stopped because".
    Forbidden(String),
}

pub enum Progress {
    Printed(String),
    Exited(i32),
    MustStop(Objection),
}

/// What there is to say of a command that has ended.
pub struct Aftermath {
    /// What it printed last.
    pub output: String,
    pub notices: Vec<String>,
    confined: Option<(Arc<Layout>, Refusals)>,
}

impl Aftermath {
    /// What the output suggests that the command was kept from.
    pub fn explain(&self, output: &str, may_have_failed: bool) -> Option<Explanation> {
        let (layout, refusals) = self.confined.as_ref()?;
        layout.explain(output, refusals, may_have_failed)
    }

    pub fn privilege_notice(&self, output: &str) -> Option<&'static str> {
        let notice = "[While Undo records a command, it cannot gain privileges. One that names sudo itself can.]";
        (self.confined.is_none() && output.contains("no new privileges")).then_some(notice)
    }
}

impl Running {
    pub(super) fn new(
        checkout: Arc<Checkout>,
        order: Order,
        questions: Questions,
        launched: Launched,
        watch: Watch,
    ) -> Self {
        Self {
            _withdraws_questions: questions.ending().clone().drop_guard(),
            objection: std::future::pending().boxed(),
            is_output_open: true,
            is_sandbox_spare: false,
            buffer: vec![0; READ_BYTES],
            screen: Screen::default(),
            layout: None,
            localhost: None,
            proxy: None,
            checkout,
            order,
            questions,
            launched,
            watch,
        }
    }

    pub(super) fn confined(
        mut self,
        layout: Option<Arc<Layout>>,
        localhost: Option<Arc<Localhost>>,
        proxy: Option<AbortOnDropHandle<()>>,
    ) -> Self {
        self.layout = layout;
        self.localhost = localhost;
        self.proxy = proxy;
        self.watch_for_objections();
        self
    }

    pub(super) fn become_job(&mut self) {
        self.order.is_job = true;
        self.watch_for_objections();
    }

    fn watch_for_objections(&mut self) {
        let overfull = until_overfull(self.layout.as_deref().map(Layout::scratch));
        let forbidden =
            until_forbidden(self.checkout.clone(), self.order.clone(), self.layout.clone(), self.watch.is_heard());
        self.objection = Box::pin(async {
            tokio::select! {
                () = overfull => Objection::Overfull,
                reason = forbidden => Objection::Forbidden(reason),
            }
        });
    }

    /// It can be cancelled without loss. After anything but output, only [`Self::finish`] is left to do.
    pub async fn progress(&mut self) -> Progress {
        loop {
            let Launched { process, output, orders } = &mut self.launched;
            tokio::select! {
                read = output.read(&mut self.buffer), if self.is_output_open => {
                    let text = self.take_in(read.unwrap_or(0));
                    if !text.is_empty() {
                        return Progress::Printed(text);
                    }
                }
                Some(code) = async { orders.as_mut()?.0.exit_code().await } => {
                    self.is_sandbox_spare = true;
                    return Progress::Exited(code);
                }
                status = process.0.wait() => {
                    return Progress::Exited(status.ok().and_then(|own| own.code()).unwrap_or(-1));
                }
                objection = &mut self.objection => return Progress::MustStop(objection),
            }
        }
    }

    fn take_in(&mut self, length: usize) -> String {
        self.is_output_open = length > 0;
        self.screen.push(&self.buffer[..length])
    }

    /// Gives its TERM traps time to finish. Its end shows in [`Self::progress`].
    pub(super) fn stop_gently(&self) {
        self.questions.ending().cancel();
        self.launched.process.stop_gently();
    }

    /// Ends what is left of it, and stores what it changed.
    pub async fn finish(mut self) -> Aftermath {
        // First, since a call that waits for an answer holds up all of the command's others.
        self.questions.close().await;
        self.is_sandbox_spare &= !self.order.is_job;
        if !self.is_sandbox_spare {
            self.launched.orders = None;
            let _ = self.launched.process.stop().await;
        }
        drop(self.proxy.take());
        let mut output = String::new();
        // Bounded, since a process that could not be killed may hold the pipe.
        let _ = tokio::time::timeout(Duration::from_secs(1), self.read_the_rest(&mut output)).await;
        let is_sandbox_spare = self.is_sandbox_spare && !self.is_output_open;
        let Self { checkout, order, questions, launched, watch, layout, localhost, .. } = self;
        // The next command is spared making these again. Ending a watch blocks.
        let kept = (localhost, layout.as_ref().and_then(|layout| layout.watch.clone()));
        tokio::spawn(tokio::time::sleep(KEPT_FOR).then(move |()| blocking(move || drop(kept))));
        // Before the changes are stored, as the store may need the room.
        let emptied = blocking(move || layout?.scratch().empty_if_over_limit()).await;
        let (guard, listener) = checkout.journal.finish(watch, &order.turn).await;
        if let Some(listener) = listener.filter(|_| is_sandbox_spare) {
            checkout.spares.keep(order.turn.log.id(), launched, listener);
        }
        let policy = order.policy.known().clone();
        let (mut notices, confined) = blocking(move || guard.finish(&checkout.sandbox, &policy)).await;
        notices.extend(emptied);
        notices.extend(questions.take_refusals());
        Aftermath { output, notices, confined }
    }

    async fn read_the_rest(&mut self, text: &mut String) {
        while self.is_output_open && text.len() <= MAX_LAST_BYTES {
            // A spare sandbox holds the pipe open, but all that its command wrote is in there by now.
            let length = if self.is_sandbox_spare {
                rustix::io::read(&self.launched.output, &mut self.buffer[..]).unwrap_or(0)
            } else {
                self.launched.output.read(&mut self.buffer).await.unwrap_or(0)
            };
            *text += &self.take_in(length);
        }
    }
}

async fn until_overfull(scratch: Option<Scratch>) {
    let Some(mut scratch) = scratch else { return std::future::pending().await };
    loop {
        tokio::time::sleep(SCRATCH_CHECK_EVERY).await;
        let Some(within_limit) = blocking(move || (!scratch.is_over_limit()).then_some(scratch)).await else { return };
        scratch = within_limit;
    }
}

/// Returns once the command has something that it may no longer have, and that cannot be taken from it.
async fn until_forbidden(
    checkout: Arc<Checkout>,
    mut order: Order,
    layout: Option<Arc<Layout>>,
    is_heard: bool,
) -> String {
    loop {
        let has_new_rules = tokio::select! {
            () = order.policy.until_outdated() => true,
            () = tokio::time::sleep(UNHEARD_CHECK_EVERY), if !is_heard => false,
        };
        let policy = order.policy.current().await;
        let checkout = checkout.clone();
        let order = order.clone();
        let layout = layout.clone();
        let check = move || {
            let judgement = policy.judge(&Access::Shell(order.access.clone()));
            if judgement.verdict() == Verdict::Deny {
                return Some(judgement.why());
            }
            let layout = layout?;
            if let Some(path) = layout.uncovered().filter(|_| !is_heard) {
                return Some(format!("{} was replaced, and the sandbox could no longer cover it", path.display()));
            }
            // Without the journal, a new file may well be the command's own. A job's is not given that benefit.
            if !has_new_rules && !order.is_job {
                return None;
            }
            let fresh = checkout.sandbox.layout(&policy, order.turn.log.id(), &order.revealed).ok()?;
            let path = layout.excess_over(&fresh, is_heard)?;
            Some(format!("it may no longer reach {}, and the sandbox cannot be narrowed", path.display()))
        };
        if let Some(reason) = blocking(check).await {
            return reason;
        }
    }
}
