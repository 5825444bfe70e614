//! Sending the answer to one request.

use crate::browser;
use crate::ui::state::{Chat, RuleBook, report};
use leptos::html::Input;
use leptos::prelude::*;
use leptos::task::spawn_local;
use protocol::{AnswerParams, Decision, PermissionRequest, RequestId};

/// By then a request that a new rule covers has left the page.
const SETTLED_WITHIN: std::time::Duration = std::time::Duration::from_secs(1);
const NOT_COVERED: &str = "The rule is saved, and this request still waits. Press Back to answer it.";

#[derive(Clone, Copy)]
pub struct Answerer {
    pub note: NodeRef<Input>,
    pub error: RwSignal<Option<String>>,
    chat: Chat,
    rule_book: RuleBook,
    request_id: StoredValue<RequestId>,
    /// The rules that the dialog says Allow All would grant.
    similar: StoredValue<Vec<String>>,
    is_busy: RwSignal<bool>,
}

impl Answerer {
    pub fn new(request: &PermissionRequest) -> Self {
        Self {
            note: NodeRef::new(),
            error: RwSignal::new(None),
            chat: Chat::get(),
            rule_book: RuleBook::get(),
            request_id: StoredValue::new(request.request_id.clone()),
            similar: StoredValue::new(request.similar.clone()),
            is_busy: RwSignal::new(false),
        }
    }

    /// This is no answer: the server settles the request if the rule covers all of it, and else asks for the rest.
    pub fn add_allow_rule(self, rule: String) {
        report(self.error, async move {
            self.rule_book.change(|rules| rules.allow.push(rule.clone())).await?;
            browser::focus("#message");
            let still_asking = move || self.error.set(Some(NOT_COVERED.to_owned()));
            set_timeout(still_asking, SETTLED_WITHIN);
            Ok(())
        });
    }

    pub fn answer(self, decision: Decision, rule: Option<String>) {
        if self.is_busy.get_untracked() {
            return;
        }
        self.is_busy.set(true);
        let note = self.note.get_untracked().map(|note| note.value()).filter(|_| decision == Decision::Deny);
        let similar = (decision == Decision::AllowConversation).then(|| self.similar.get_value());
        let params = AnswerParams { decision, note, rule, similar };
        let conversation = self.chat.api();
        let request_id = self.request_id.get_value();
        browser::focus("#message");
        spawn_local(async move {
            match conversation.answer(&request_id, &params).await {
                // With a 409, another tab was first, and its answer is about to close this.
                Err(error) if error.status != 409 => {
                    self.error.set(Some(error.message));
                    self.is_busy.set(false);
                }
                _ if params.rule.is_some() => drop(self.rule_book.refresh().await),
                _ => {}
            }
        });
    }
}
