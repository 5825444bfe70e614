//! Getting a local model's file: its size first, then the download.

use super::model_form::Form;
use crate::api;
use crate::browser::sleep;
use crate::error::Result;
use crate::ui::widgets::{button, byte_size};
use leptos::prelude::*;
use leptos::task::{spawn_local, spawn_local_scoped_with_cancellation};
use protocol::{DownloadState, LocalStatus};

#[component]
pub fn LocalModel(form: Form, is_ready: RwSignal<bool>) -> impl IntoView {
    let status = RwSignal::new(None::<LocalStatus>);
    let commands = Trigger::new();
    let name = Memo::new(move |_| form.params.read().name.trim().to_owned());
    let show = move |answer: Result<LocalStatus>| {
        form.error.set(answer.as_ref().map_or_else(|error| Some(error.message.clone()), |status| status.error.clone()));
        is_ready.set(answer.as_ref().is_ok_and(|status| status.state == DownloadState::Ready));
        status.set(answer.ok());
    };
    Effect::new(move |last_name: Option<String>| {
        commands.track();
        let asked = name.get();
        if last_name.as_ref() != Some(&asked) {
            is_ready.set(false);
            status.set(None);
        }
        spawn_local_scoped_with_cancellation(async move {
            loop {
                // Also lets typing settle.
                sleep(400).await;
                show(api::models::local_status(asked.clone()).await);
                let state = status.read_untracked().as_ref().map(|status| status.state);
                if state != Some(DownloadState::Downloading) {
                    return;
                }
            }
        });
        name.get()
    });
    let command = move |downloads: bool| {
        let name = name.get_untracked();
        spawn_local(async move {
            show(if downloads { api::models::download(name).await } else { api::models::pause(name).await });
            commands.notify();
        });
    };
    let state =
        Memo::new(move |_| status.read().as_ref().map(|status| (status.state, status.total_bytes, status.has_server)));
    let bytes = move || status.read().as_ref().map_or(0, |status| status.bytes);
    let controls = move |(state, total, has_server): (DownloadState, u64, bool)| {
        let done = move || {
            if bytes() == total {
                "Checking…".to_owned()
            } else {
                format!("{} of {}", byte_size(bytes()), byte_size(total))
            }
        };
        let progress = move || {
            view! {
                <progress aria-label="Download" max=total value=bytes></progress>
                <span class="hint">{done}</span>
            }
        };
        let step = match state {
            DownloadState::Ready => {
                view! { <span class="badge good">{format!("Ready, {}", byte_size(total))}</span> }.into_any()
            }
            DownloadState::Downloading => view! {
                {progress()}
                {button("", "Pause", move || command(false))}
            }
            .into_any(),
            DownloadState::Absent if untrack(bytes) > 0 => view! {
                {progress()}
                {button("primary", "Resume", move || command(true))}
            }
            .into_any(),
            DownloadState::Absent => button("primary", format!("Download {}", byte_size(total)), move || command(true)),
        };
        let no_server = (!has_server).then(|| {
            view! {
                <p class="caution">
                    "llama-server is not installed. Start Codumentor with " <code>"scripts/run"</code>
                    ", which fetches it, or install llama.cpp (" <code>"brew install llama.cpp"</code>
                    ", or conda-forge's package) and put it on PATH."
                </p>
            }
        });
        view! {
            <div class="buttons download">{step}</div>
            {no_server}
        }
    };
    let file_field = form.field(
        "Model file",
        "text",
        "owner/repository/file.gguf",
        |params| params.name.clone(),
        |params, name| params.name = name,
    );
    view! {
        {file_field}
        <p class="hint">
            "A GGUF file on huggingface.co, or the absolute path of one on the server. "
            "The suggested one is chosen for 8 GB of memory."
        </p>
        {move || state.get().map(controls)}
    }
}
