//! The agent's question, above the composer: its options, and a field for any other answer.

use super::kept_text::KeptText;
use crate::ui::draft;
use crate::ui::each::Each;
use crate::ui::rest::later;
use crate::ui::state::{Chat, report};
use crate::ui::widgets::{button, icon, problem};
use crate::{browser, markdown};
use leptos::prelude::*;
use protocol::{Question, limits};

#[component]
pub fn Questions() -> impl IntoView {
    let chat = Chat::get();

    let first = Memo::new(move |_| chat.status.read().pending_questions.first().cloned());
    view! {
        <Each each=move || first.get() key=|question| question.question_id.clone() let:question>
            {later(move |rest| (rest.question)(question))}
        </Each>
    }
}

#[component]
pub fn Asked(question: Question) -> impl IntoView {
    let chat = Chat::get();
    let error = RwSignal::new(None);
    let is_busy = StoredValue::new(false);
    let kept = KeptText::new(chat, format!("question:{}", question.question_id));
    let question_id = StoredValue::new(question.question_id);
    Effect::new(move || {
        let is_free = !draft::has_text() && browser::select("#message:focus").is_some();
        if let Some(field) = kept.field.get().filter(|_| is_free) {
            let _ = field.focus();
        }
    });
    // What has been typed goes along with an option.
    let answer = move |option: Option<String>| {
        let parts: Vec<String> = option.into_iter().chain(kept.text()).collect();
        if parts.is_empty() || std::mem::replace(&mut *is_busy.write_value(), true) {
            return;
        }
        let conversation = chat.api();
        let question_id = question_id.get_value();
        browser::focus_composer();
        report(error, async move {
            let outcome = kept.sending(conversation.reply(&question_id, parts.join("\n\n"))).await;
            is_busy.try_set_value(outcome.is_ok());
            outcome
        });
    };
    let on_key = move |event: web_sys::KeyboardEvent| {
        if browser::sends_text(&event) {
            event.prevent_default();
            answer(None);
        }
    };
    let placeholder = if question.options.is_empty() { "Your answer" } else { "Or write your own" };
    let option = |text: String| button("option", text.clone(), move || answer(Some(text.clone())));
    view! {
        <section class="prompt-card question" aria-label="Question">
            <div class="asked">
                {icon(icondata_lu::LuMessageCircleQuestion)}
                <div class="markdown" inner_html=markdown::to_html(&question.question)></div>
            </div>
            <div class="options">{question.options.into_iter().map(option).collect_view()}</div>
            {problem(error)}
            <div class="own-answer">
                <textarea
                    aria-label="Your answer"
                    rows="1"
                    placeholder=placeholder
                    maxlength=limits::ANSWER_CHARS
                    node_ref=kept.field
                    on:input=move |_| kept.keep(kept.text())
                    on:keydown=on_key
                ></textarea>
                {button("primary", "Answer", move || answer(None))}
            </div>
        </section>
    }
}
