//! The Preview tab: what a port of the conversation's private localhost serves.

use crate::browser;
use crate::ui::state::{Chat, Pane};
use crate::ui::widgets::{icon, icon_button, problem};
use icondata_lu as icons;
use leptos::prelude::*;
use leptos::task::spawn_local_scoped_with_cancellation;
use protocol::{JobList, Port};

const ASK_EVERY_MILLIS: u32 = 1000;
/// It cannot lead this page away, as `allow-top-navigation` is not among these.
const MAY: &str = "allow-scripts allow-same-origin allow-forms allow-modals allow-popups allow-downloads";
const ELSEWHERE: &str = "Previews open under *.localhost, which works only on the server's own machine or through an \
    SSH tunnel. The owner can set preview.url in codumentor.yaml.";

#[component]
pub fn Served(chat: Chat, wanted: Memo<Option<u16>>) -> impl IntoView {
    let list = RwSignal::new(None::<JobList>);
    let error = RwSignal::new(None::<String>);
    spawn_local_scoped_with_cancellation(async move {
        loop {
            let fresh = chat.api().jobs().await;
            let failure = fresh.as_ref().err().map(|error| error.message.clone());
            error.maybe_update(|shown| std::mem::replace(shown, failure.clone()) != failure);
            if let Ok(fresh) = fresh {
                list.maybe_update(|known| known.replace(fresh.clone()) != Some(fresh));
            }
            browser::sleep(if document().hidden() { 10 * ASK_EVERY_MILLIS } else { ASK_EVERY_MILLIS }).await;
        }
    });
    let ports = Memo::new(move |_| list.read().as_ref().map(|list| list.ports.clone()).unwrap_or_default());
    // A server that restarts is gone for a moment, and its page should not be.
    let shown = Memo::new(move |before: Option<&Option<Port>>| {
        let before = before.cloned().flatten();
        let port = wanted.get().or(before.as_ref().map(|own| own.port));
        let ports = ports.read();
        let is_alive = chat.status.read().jobs.iter().any(|job| job.running);
        let found = ports.iter().find(|own| Some(own.port) == port).cloned();
        found.or(ports.first().cloned()).or(before.filter(|_| is_alive))
    });
    let reloaded = Trigger::new();
    let choice = move |Port { port, .. }| {
        view! {
            <button
                type="button"
                aria-pressed=move || shown.read().as_ref().is_some_and(|own| own.port == port).to_string()
                on:click=move |_| chat.address.show(Some(Pane::Preview(Some(port))))
            >
                {format!("localhost:{port}")}
            </button>
        }
    };
    let frame = move |url: String| {
        let is_here = window()
            .location()
            .hostname()
            .is_ok_and(|host| host.ends_with("localhost") || host == "127.0.0.1" || host == "[::1]");
        let note = (url.contains(".localhost") && !is_here).then(|| view! { <p class="caution">{ELSEWHERE}</p> });
        let own_window = url.clone();
        view! {
            <div class="pane-tools">
                <div class="segmented" role="group" aria-label="Port">
                    {move || ports.get().into_iter().map(choice).collect_view()}
                </div>
                <span class="spacer"></span>
                {icon_button(icons::LuRotateCw, "Reload the preview", move || reloaded.notify())}
                <a
                    class="icon-button"
                    href=own_window
                    target="_blank"
                    rel="noopener noreferrer"
                    aria-label="Open in a window"
                    title="Open in a window"
                >
                    {icon(icons::LuExternalLink)}
                </a>
            </div>
            {note}
            {move || {
                reloaded.track();
                view! { <iframe class="served" title="Preview" sandbox=MAY src=url.clone()></iframe> }.into_any()
            }}
        }
        .into_any()
    };
    let why_none = move || match list.get()? {
        JobList { no_preview: Some(cause), .. } => Some(cause),
        _ if chat.read_only => Some("A preview opens only for those who can work in its conversation.".to_owned()),
        _ => Some(
            "Nothing is being served. Ask the agent to start your development server, and it appears here.".to_owned(),
        ),
    };
    let content = move || match shown.get() {
        Some(port) => frame(port.url),
        None => view! { <p class="pane-empty">{why_none}</p> }.into_any(),
    };
    view! { {problem(error)} {content} }
}
