//! The request for approval, above the composer: what will happen, why it asks, and the answers.

mod rule_form;

use super::chat::Chat;
use super::widgets::{Diff, button, icon, problem, revealed};
use crate::browser::api::{self, Method};
use crate::browser::{self, is_enter};
use crate::ui::each::Each;
use icondata_lu as icons;
use leptos::html::{Input, Section};
use leptos::prelude::*;
use leptos::task::spawn_local;
use protocol::*;
use wasm_bindgen::JsCast;

/// A key this soon after the dialog appears was meant for something else.
const GUARD_MILLIS: Millis = 500;

#[component]
pub fn Approvals() -> impl IntoView {
    let chat = Chat::get();
    let first = Memo::new(move |_| chat.status.read().pending_permissions.first().cloned());
    // Keyed, so that nothing typed into one request carries over to the next.
    view! { <Each each=move || first.get() key=|request| request.request_id.clone() let:request><Approval request /></Each> }
}

#[derive(Clone, Copy)]
pub struct Answerer {
    chat: Chat,
    path: StoredValue<String>,
    note: NodeRef<Input>,
    is_busy: RwSignal<bool>,
    error: RwSignal<Option<String>>,
}

impl Answerer {
    fn answer(self, decision: Decision, rule: Option<String>) {
        if self.is_busy.get_untracked() {
            return;
        }
        self.is_busy.set(true);
        let note = self.note.get_untracked().map(|note| note.value()).filter(|_| decision == Decision::Deny);
        let (path, params) = (self.path.get_value(), AnswerParams { decision, note, rule });
        browser::focus("#message");
        spawn_local(async move {
            // 409: another tab was first, and its answer is about to close this.
            if let Some(error) =
                api::send::<Empty>(Method::POST, &path, &params).await.err().filter(|error| error.status != 409)
            {
                self.error.set(Some(error.message));
                self.is_busy.set(false);
            } else if params.rule.is_some() {
                let _ = self.chat.session.refresh_permissions().await;
            }
        });
    }
}

/// The next request's buttons appear just where the last one's were.
fn ignore_second_click(event: web_sys::MouseEvent) {
    if event.detail() > 1 {
        event.stop_propagation();
    }
}

fn someone_is_typing() -> bool {
    let has_draft = browser::select("#message")
        .is_some_and(|field| !field.unchecked_into::<web_sys::HtmlTextAreaElement>().value().is_empty());
    has_draft || browser::select("dialog[open], input:focus, textarea:focus:not(#message)").is_some()
}

#[component]
fn Approval(request: PermissionRequest) -> impl IntoView {
    let (chat, section, shown_at, is_making_rule) =
        (Chat::get(), NodeRef::<Section>::new(), StoredValue::new(Millis::MAX), RwSignal::new(false));
    let path = StoredValue::new(chat.path(&format!("/permissions/{}", request.request_id)));
    let answerer =
        Answerer { chat, path, note: NodeRef::new(), is_busy: RwSignal::new(false), error: RwSignal::new(None) };
    Effect::new(move |_| {
        let section = section.get()?;
        shown_at.set_value(browser::now());
        // After the composer has had its draft back, or has let go of the message that led here.
        leptos::task::spawn_local_scoped_with_cancellation(async move {
            browser::sleep(0).await;
            while browser::select(".send[aria-busy=true]").is_some() {
                browser::sleep(20).await;
            }
            if !someone_is_typing() {
                let _ = section.focus();
            }
        });
        Some(())
    });
    let leave_form = move || {
        section.get_untracked().map(|section| section.focus());
        is_making_rule.set(false);
    };
    let is_fresh = move || browser::now() - shown_at.get_value() < GUARD_MILLIS;
    let on_key = move |event: web_sys::KeyboardEvent| {
        let on_dialog = event.target() == event.current_target();
        if on_dialog && event.key().chars().count() == 1 && !event.ctrl_key() && !event.meta_key()
            || on_dialog && browser::is_composing(&event)
        {
            // The start of a message, whose Enter must not land here.
            return browser::focus("#message");
        }
        let decision = match event.key().as_str() {
            _ if is_fresh() || event.repeat() || browser::is_composing(&event) => return,
            "Escape" if is_making_rule.get_untracked() => return leave_form(),
            "Escape" => Decision::Deny,
            _ if is_enter(&event) && on_dialog => Decision::AllowOnce,
            _ if is_enter(&event) && browser::closest(&event, ".note").is_some() => Decision::Deny,
            _ => return,
        };
        event.prevent_default();
        answerer.answer(decision, None);
    };
    let (glyph, title) = match request.permission_type {
        PermissionType::ShellCommand => (icons::LuSquareTerminal, "Run this command?"),
        PermissionType::FileWrite => (icons::LuFilePen, "Change this file?"),
        PermissionType::FileRead => (icons::LuFileText, "Read this file?"),
        PermissionType::McpTool => (icons::LuPlug, "Call this MCP tool?"),
    };
    let others =
        move || Some(chat.status.read().pending_permissions.len().saturating_sub(1)).filter(|&others| others > 0);
    let badge = |glyph, label: &'static str| view! { <span class="badge warning">{icon(glyph)}{label}</span> };
    let mut reasons: Vec<String> = request.concerns.iter().map(|concern| revealed(&concern.reason)).collect();
    reasons.dedup();
    let reason = |html: String| view! { <li inner_html={html.split('`').enumerate().map(|(index, part)| if index % 2 == 1 { format!("<code>{part}</code>") } else { part.to_owned() }).collect::<String>()}></li> };
    let (similar, suggestions) = (request.similar.clone(), request.suggestions.clone());
    let answers = move || {
        if is_making_rule.get() {
            return view! { <rule_form::RuleForm suggestions=suggestions.clone() answerer on_back=move |()| leave_form() /> }.into_any();
        }
        let covered = similar.iter().map(|rule| view! { " " <code inner_html=revealed(rule)></code> }).collect_view();
        let has_similar = !similar.is_empty();
        view! {
            <input class="note" aria-label="A word to the model if you deny" placeholder="If you deny: tell the model why (optional)" maxlength=limits::NOTE_CHARS node_ref=answerer.note />
            <div class="buttons">
                <button type="button" aria-keyshortcuts="Escape" on:click=move |_| answerer.answer(Decision::Deny, None)>"Deny"<kbd aria-hidden="true">"Esc"</kbd></button>
                <span class="spacer"></span>
                {button("", "Create Rule", move || is_making_rule.set(true))}
                {has_similar.then(|| button("", "Allow All in this Conversation", move || answerer.answer(Decision::AllowConversation, None)))}
                <button type="button" class="primary" aria-keyshortcuts="Enter" on:click=move |_| answerer.answer(Decision::AllowOnce, None)>"Allow Once"<kbd aria-hidden="true">"Enter"</kbd></button>
            </div>
            {has_similar.then(|| view! { <p class="hint covers">"Allow All covers" {covered} " until you revoke it in Settings."</p> })}
        }
        .into_any()
    };
    view! {
        <section class="approval" role="alertdialog" aria-label="Approval needed" aria-describedby="approval-target" tabindex="-1" node_ref=section on:keydown=on_key on:click:capture=ignore_second_click>
            <div class="approval-title">
                <h2>{icon(glyph)}{title}</h2>
                {request.network.then(|| badge(icons::LuGlobe, "Wants the network"))}
                {request.unsandboxed.then(|| badge(icons::LuShieldOff, "Outside the sandbox"))}
                {move || others().map(|others| view! { <span class="badge">{format!("{others} more waiting")}</span> })}
            </div>
            <div class="approval-body" tabindex="0">
                <pre id="approval-target" class="command" inner_html=marked(&request.target, &request.concerns)></pre>

                <ul class="reasons">{reasons.into_iter().take(8).map(reason).collect_view()}</ul>
                {request.no_sandbox.map(|reason| view! { <p class="caution">{reason}</p> })}
                {request.diff.map(|diff| view! { <Diff diff /> })}
            </div>
            {problem(answerer.error)}
            {answers}
        </section>
    }
}

/// The command as HTML, with the parts that need approval marked.
fn marked(command: &str, concerns: &[Concern]) -> String {
    let mut spans: Vec<(usize, usize)> = concerns.iter().filter_map(|concern| concern.span).collect();
    spans.sort_unstable();
    let (mut html, mut done) = (String::new(), 0);
    for (start, end) in spans {
        let start = start.max(done);
        if let Some((before, part)) =
            command.get(done..start).zip(command.get(start..end)).filter(|(_, part)| !part.is_empty())
        {
            html += &format!("{}<mark>{}</mark>", revealed(before), revealed(part));
            done = end;
        }
    }
    html + &revealed(&command[done..])
}
