//! The request for approval, above the composer: what will happen, why it asks, and the answers.

mod answerer;
mod details;
mod keys;
mod rule_form;

use super::each::Each;
use super::rest::{TypedNote, later};
use super::state::Chat;
use super::widgets::{button, problem, revealed};
use answerer::Answerer;
use keys::Keys;
use leptos::prelude::*;
use protocol::{ConversationParams, Decision, PermissionRequest, limits};

#[component]
pub fn Approvals() -> impl IntoView {
    let chat = Chat::get();
    let first = Memo::new(move |_| chat.status.read().pending_permissions.first().cloned());
    // A request that new rules have changed is drawn again, and keeps its note.
    let typed_note = StoredValue::new(None);
    // Keyed, so that nothing typed into one request carries over to the next.
    view! {
        <Each each=move || first.get() key=|request| (request.request_id.clone(), grounds(request)) let:request>
            {later(move |rest| (rest.approval)(request, typed_note))}
        </Each>
    }
}

/// What new rules can change in a request that waits.
fn grounds(request: &PermissionRequest) -> Vec<String> {
    request.concerns.iter().map(|concern| &concern.reason).chain(&request.similar).cloned().collect()
}

#[component]
pub fn Approval(request: PermissionRequest, typed_note: TypedNote) -> impl IntoView {
    let answerer = Answerer::new(&request);
    let id = request.request_id.clone();
    let typed = typed_note.get_value().filter(|(own, _)| *own == id).map(|(_, text)| text);
    Effect::new(move |_| answerer.note.get().zip(typed.as_ref()).map(|(note, typed)| note.set_value(typed)));
    let keep_note = move |_| typed_note.set_value(answerer.note.get_untracked().map(|note| (id.clone(), note.value())));
    let keys = Keys::new(answerer);
    let chat = Chat::get();
    let is_level_offered = request.offers_sandboxed;
    // No rule says what a running command may destroy.
    let can_make_rule = request.holds_a_call() || !request.suggestions.is_empty();
    let has_parts = request.concerns.len() > 1;
    let similar = request.similar.clone();
    let suggestions = request.suggestions.clone();
    let answers = move || {
        if !keys.is_making_rule.get() {
            let level = is_level_offered.then(|| offer(chat));
            return view! { {answers(answerer, keys, &similar, can_make_rule)} {level} }.into_any();
        }
        let suggestions = suggestions.clone();
        view! { <rule_form::RuleForm suggestions has_parts answerer on_back=move |()| keys.leave_form() /> }.into_any()
    };
    view! {
        <section
            class="approval"
            role="alertdialog"
            aria-label="Approval needed"
            aria-describedby="approval-target"
            tabindex="-1"
            node_ref=keys.dialog
            on:keydown=move |event| keys.pressed(&event)
            on:input=keep_note
            on:click:capture=move |event| keys.screen_click(&event)
        >
            <details::Details request />
            {problem(answerer.error)}
            {answers}
        </section>
    }
}

fn offer(chat: Chat) -> AnyView {
    let choose = move || {
        crate::browser::focus("#message");
        chat.configure(ConversationParams {
            approval: Some(protocol::Approval::Sandboxed),
            ..ConversationParams::default()
        });
    };
    view! {
        <p class="hint offer">
            <span>"This stays in the workspace and its sandbox. Such work can run unasked in this conversation."</span>
            {button("quiet", "Stop asking for sandboxed work", choose)}
        </p>
    }
    .into_any()
}

/// `similar` holds the rules that Allow All would grant.
fn answers(answerer: Answerer, keys: Keys, similar: &[String], can_make_rule: bool) -> AnyView {
    let answer = move |decision: Decision| answerer.answer(decision, None);
    let has_similar = !similar.is_empty();
    let allow_all = || button("", "Allow All in this Conversation", move || answer(Decision::AllowConversation));
    let code = |rule: &String| view! { " " <code inner_html=revealed(rule)></code> };
    let covered = similar.iter().map(code).collect_view();
    let has_registries = similar.iter().any(|rule| rule.contains(rules::REGISTRIES));
    let registries = has_registries.then_some(" Those are the package registries of npm, PyPI, crates.io and others.");
    let covers = view! {
        <p class="hint covers">"Allow All covers" {covered} " until you revoke it in Settings." {registries}</p>
    };
    view! {
        <input
            class="note"
            aria-label="A word to the model if you deny"
            placeholder="If you deny: say why (optional)"
            maxlength=limits::NOTE_CHARS
            node_ref=answerer.note
        />
        <div class="buttons">
            <button type="button" aria-keyshortcuts="Escape" on:click=move |_| answer(Decision::Deny)>
                "Deny"
                <kbd aria-hidden="true">"Esc"</kbd>
            </button>
            <span class="spacer"></span>
            {can_make_rule.then(|| button("", "Create Rule", move || keys.is_making_rule.set(true)))}
            {has_similar.then(allow_all)}
            <button
                type="button"
                class="primary"
                aria-keyshortcuts="Enter"
                on:click=move |_| answer(Decision::AllowOnce)
            >
                "Allow Once"
                <kbd aria-hidden="true">"Enter"</kbd>
            </button>
        </div>
        {has_similar.then_some(covers)}
    }
    .into_any()
}
