//! Telling the user how something went.

use crate::browser::clipboard;
use crate::error::Result;
use leptos::prelude::*;
use leptos::task::spawn_local;
use std::sync::Arc;

#[derive(Clone)]
pub struct Toast {
    pub text: String,
    pub is_problem: bool,
    /// What takes a removal back.
    pub undo: Option<Arc<dyn Fn() + Send + Sync>>,
}

#[derive(Clone, Copy, Default)]
pub struct Notices {
    pub toast: RwSignal<Option<Toast>>,
    /// For a screen reader.
    pub announcement: RwSignal<String>,
}

impl Notices {
    pub fn get() -> Self {
        expect_context()
    }

    pub fn say(self, text: &str) {
        self.toast.set(Some(Toast { text: text.to_owned(), is_problem: false, undo: None }));
    }

    /// Says that something was removed, and offers to take that back. `undo` may outlive the component that gives it.
    pub fn removed<Work: Future<Output = Result<()>> + 'static>(
        self,
        text: String,
        undo: impl Fn() -> Work + Send + Sync + 'static,
    ) {
        // The removal before this one is offered next.
        let earlier = self.toast.get_untracked().filter(|toast| toast.undo.is_some());
        let take_back = move || {
            self.toast.set(earlier.clone());
            self.attempt(undo());
        };
        self.toast.set(Some(Toast { text, is_problem: false, undo: Some(Arc::new(take_back)) }));
    }

    pub fn complain(self, text: String) {
        self.toast.set(Some(Toast { text, is_problem: true, undo: None }));
    }

    /// Runs a request in the background, and shows its error if it has one.
    pub fn attempt(self, work: impl Future<Output = Result<()>> + 'static) {
        spawn_local(async move {
            if let Err(error) = work.await {
                self.complain(error.message);
            }
        });
    }

    pub fn copy(self, text: String, confirmation: &'static str) {
        spawn_local(async move {
            if clipboard::copy(&text).await {
                self.say(confirmation);
            } else {
                self.complain("The browser refused to copy.".to_owned());
            }
        });
    }
}

/// Runs a request in the background, and keeps its error, or the lack of one, in `error`.
pub fn report(error: RwSignal<Option<String>>, work: impl Future<Output = Result<()>> + 'static) {
    spawn_local(async move { error.set(work.await.err().map(|failure| failure.message)) });
}
