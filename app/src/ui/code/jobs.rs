//! The conversation's background jobs, each with its live log.

use crate::browser;
use crate::ui::each::Each;
use crate::ui::state::Chat;
use crate::ui::widgets::{button, problem};
use leptos::prelude::*;
use leptos::task::spawn_local_scoped_with_cancellation;
use protocol::Job;

const ASK_EVERY_MILLIS: u32 = 500;
const SHOWN_BYTES: usize = 200_000;

#[component]
pub fn Jobs(chat: Chat) -> impl IntoView {
    let ids = Memo::new(move |_| chat.status.read().jobs.iter().rev().map(|job| job.job_id).collect::<Vec<_>>());
    let empty = move || {
        let words = "No jobs yet. Ask the agent to start a server or a long command in the background.";
        ids.read().is_empty().then(|| view! { <p class="pane-empty">{words}</p> })
    };
    view! {
        <div class="jobs">
            {empty}
            <Each each=move || ids.get() key=|id| *id children=move |id| job(chat, id) />
        </div>
    }
}

fn job(chat: Chat, id: u32) -> AnyView {
    let job = Memo::new(move |_| {
        let found = chat.status.try_with(|status| status.jobs.iter().find(|job| job.job_id == id).cloned());
        found.flatten().unwrap_or_default()
    });
    let is_newest = chat.status.read_untracked().jobs.last().is_some_and(|last| last.job_id == id);
    let is_open = RwSignal::new(is_newest || job.read_untracked().running);
    let is_stopping = RwSignal::new(false);
    let stop = move || {
        is_stopping.set(true);
        chat.notices.attempt(async move { chat.api().stop_job(id).await.inspect_err(|_| is_stopping.set(false)) });
    };
    let state = move || match job.get().outcome {
        Some(outcome) => outcome,
        None if is_stopping.get() => "is stopping…".to_owned(),
        None => "is running".to_owned(),
    };
    let can_stop = move || job.read().running && !chat.read_only && !is_stopping.get();
    view! {
        <section class="job" aria-label=format!("Job {id}")>
            <div class="job-bar">
                <button
                    type="button"
                    class="job-line"
                    aria-expanded=move || is_open.get().to_string()
                    on:click=move |_| is_open.update(|is_open| *is_open = !*is_open)
                >
                    <code>{job.get_untracked().command}</code>
                    <span class="hint" class:alive=move || job.read().running>{format!("Job {id} ")}{state}</span>
                </button>
                {move || can_stop().then(|| button("", "Stop job", stop))}
            </div>
            {move || is_open.get().then(|| log(chat, id, job))}
        </section>
    }
    .into_any()
}

fn log(chat: Chat, id: u32, job: Memo<Job>) -> AnyView {
    let text = RwSignal::new(None::<String>);
    let error = RwSignal::new(None::<String>);
    let follow = async move {
        let mut from = 0;
        loop {
            // Before the request, so that one more is made after its end.
            let was_running = job.read_untracked().running;
            let output = chat.api().job_output(id, from).await;
            let failure = output.as_ref().err().map(|error| error.message.clone());
            error.maybe_update(|shown| std::mem::replace(shown, failure.clone()) != failure);
            if let Ok(output) = output {
                text.maybe_update(|text| {
                    let is_first = text.is_none();
                    let text = text.get_or_insert_default();
                    text.extend([if output.skipped > 0 { "…\n" } else { "" }, &output.text]);
                    text.drain(..text.ceil_char_boundary(text.len().saturating_sub(SHOWN_BYTES)));
                    is_first || output.next > from
                });
                from = output.next;
                if !was_running {
                    return;
                }
            }
            browser::sleep(if document().hidden() { 10 * ASK_EVERY_MILLIS } else { ASK_EVERY_MILLIS }).await;
        }
    };
    spawn_local_scoped_with_cancellation(follow);
    let shown = move || text.get().map(|text| if text.is_empty() { "No output.".to_owned() } else { text });
    view! {
        {problem(error)}
        <pre class="output growing" tabindex="0" role="log" aria-live="off" aria-label="Output">
            <span>{shown}</span>
        </pre>
    }
    .into_any()
}
