//! Getting a local model's file: its size first, then the download.

use super::model_form::Form;
use crate::browser::api::{self, Method};
use crate::browser::sleep;
use crate::ui::widgets::{button, byte_size};
use leptos::prelude::*;
use leptos::task::{spawn_local, spawn_local_scoped_with_cancellation};
use protocol::{DownloadState, Empty, LocalStatus, encode};

#[component]
pub fn LocalModel(form: Form, is_ready: RwSignal<bool>) -> impl IntoView {
    let (status, commands) = (RwSignal::new(None::<LocalStatus>), Trigger::new());
    let path = Memo::new(move |_| format!("/ui/models/local?name={}", encode(form.params.read().name.trim())));
    let show = move |answer: api::Result<LocalStatus>| {
        form.error.set(answer.as_ref().map_or_else(|error| Some(error.message.clone()), |status| status.error.clone()));
        is_ready.set(answer.as_ref().is_ok_and(|status| status.state == DownloadState::Ready));
        status.set(answer.ok());
    };
    Effect::new(move |last_path: Option<String>| {
        commands.track();
        let asked = path.get();
        if last_path.as_ref() != Some(&asked) {
            is_ready.set(false);
            status.set(None);
        }
        spawn_local_scoped_with_cancellation(async move {
            loop {
                // Also lets typing settle.
                sleep(400).await;
                show(api::get(&asked).await);
                if status.with_untracked(|status| {
                    status.as_ref().is_none_or(|status| status.state != DownloadState::Downloading)
                }) {
                    return;
                }
            }
        });
        path.get()
    });
    let command = move |method: Method| {
        let path = path.get_untracked();
        spawn_local(async move {
            show(api::send(method, &path, &Empty {}).await);
            commands.notify();
        });
    };
    let state =
        Memo::new(move |_| status.read().as_ref().map(|status| (status.state, status.total_bytes, status.has_server)));
    let bytes = move || status.read().as_ref().map_or(0, |status| status.bytes);
    let controls = move |(state, total, has_server): (DownloadState, u64, bool)| {
        let progress = move || {
            view! {
                <progress aria-label="Download" max=total value=bytes></progress>
                <span class="hint">{move || if bytes() == total { "Checking…".to_owned() } else { format!("{} of {}", byte_size(bytes()), byte_size(total)) }}</span>
            }
        };
        let step = match state {
            DownloadState::Ready => {
                view! { <span class="badge good">{format!("Ready, {}", byte_size(total))}</span> }.into_any()
            }
            DownloadState::Downloading => {
                view! { {progress()}{button("", "Pause", move || command(Method::DELETE))} }.into_any()
            }
            DownloadState::Absent if untrack(bytes) > 0 => {
                view! { {progress()}{button("primary", "Resume", move || command(Method::POST))} }.into_any()
            }
            DownloadState::Absent => {
                button("primary", format!("Download {}", byte_size(total)), move || command(Method::POST))
            }
        };
        view! {
            <div class="buttons download">{step}</div>
            {(!has_server).then(|| view! {
                <p class="caution">
                    "llama-server is not installed. Start Codumentor with " <code>"scripts/run"</code> ", which fetches it, or install llama.cpp ("
                    <code>"brew install llama.cpp"</code> ", or conda-forge's package) and put it on PATH."
                </p>
            })}
        }
    };
    view! {
        {form.field("Model file", "text", "owner/repository/file.gguf", |params| params.name.clone(), |params, name| params.name = name)}
        <p class="hint">"A GGUF file on huggingface.co, or the absolute path of one on the server. The suggested one is chosen for 8 GB of memory."</p>
        {move || state.get().map(controls)}
    }
}
