//! The one way in which the page follows what is not in its conversation's log. The server counts the changes to each
//! topic. The counts come with the conversation's stream, and whatever shows a topic fetches it again when its count
//! has grown.

use crate::browser;
use crate::error::Result;
use futures::channel::mpsc::unbounded;
use futures::future::LocalBoxFuture;
use futures::{FutureExt, StreamExt};
use leptos::prelude::*;
use leptos::task::spawn_local_scoped_with_cancellation;
use protocol::{Revisions, Topic};

/// A burst of changes is fetched this often at most.
const PAUSE_MILLIS: u32 = 250;
const RETRY_MILLIS: u32 = 3000;

#[derive(Clone, Copy)]
pub struct News {
    revisions: RwSignal<Revisions>,
}

/// Whether what is on the page came with it, or has yet to be fetched.
#[derive(Clone, Copy)]
enum Start {
    Current,
    Empty(RwSignal<Option<String>>),
}

type Load = Box<dyn Fn() -> LocalBoxFuture<'static, Result<()>>>;

impl News {
    pub(super) fn new(revisions: Revisions) -> Self {
        Self { revisions: RwSignal::new(revisions) }
    }

    pub fn get() -> Self {
        expect_context()
    }

    pub fn take(self, fresh: Revisions) {
        let known = self.revisions.get_untracked();
        // The role decides what is drawn all over the page. Drafts are in storage.
        if fresh.role != known.role {
            return browser::reload();
        }
        if fresh != known {
            self.revisions.set(fresh);
        }
    }

    /// Runs `load` after each change, for as long as the calling component lasts.
    pub fn follow<Work: Future<Output = Result<()>> + 'static>(self, topic: Topic, load: impl Fn() -> Work + 'static) {
        self.run(vec![topic], Start::Current, Box::new(move || load().boxed_local()));
    }

    /// The same, and at once. `error` holds the cause for as long as loading fails.
    pub fn load<Work: Future<Output = Result<()>> + 'static>(
        self,
        topics: &[Topic],
        error: RwSignal<Option<String>>,
        load: impl Fn() -> Work + 'static,
    ) {
        self.run(topics.to_vec(), Start::Empty(error), Box::new(move || load().boxed_local()));
    }

    fn run(self, topics: Vec<Topic>, start: Start, load: Load) {
        let count = move |topic: &Topic| self.revisions.read().topics.get(*topic as usize).copied();
        let revision = Memo::new(move |_| topics.iter().map(count).collect::<Vec<_>>());
        let first = revision.get_untracked();
        let (sender, mut changes) = unbounded();
        Effect::new(move |has_run: Option<()>| {
            if revision.get() != first || has_run.is_some() || matches!(start, Start::Empty(_)) {
                let _ = sender.unbounded_send(());
            }
        });
        // One load at a time, so that an older answer never takes the place of a newer one.
        let mut work = Some(async move {
            while changes.next().await.is_some() {
                while changes.next().now_or_never().flatten().is_some() {}
                until_loaded(&load, start).await;
                browser::sleep(PAUSE_MILLIS).await;
            }
        });
        Effect::new(move |_: Option<()>| {
            if let Some(work) = work.take() {
                spawn_local_scoped_with_cancellation(work);
            }
        });
    }
}

async fn until_loaded(load: &Load, start: Start) {
    let mut has_failed = false;
    loop {
        let failure = load().await.err();
        if let Start::Empty(error) = start
            && (has_failed || failure.is_some())
        {
            error.set(failure.as_ref().map(|failure| failure.message.clone()));
        }
        // A refusal would only be repeated.
        if failure.is_none_or(|failure| (400..500).contains(&failure.status)) {
            return;
        }
        has_failed = true;
        browser::sleep(RETRY_MILLIS).await;
    }
}
