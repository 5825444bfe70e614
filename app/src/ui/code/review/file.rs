//! One file of a review: its diff, reverting it, and writing a comment on a line.

use super::Reviewing;
use crate::api::conversation::Conversation;
use crate::browser;
use crate::ui::code::counts;
use crate::ui::code::file_diff::lines_view;
use crate::ui::widgets::{Diff, TextEditor, button, problem};
use leptos::prelude::*;
use leptos::task::spawn_local;
use protocol::{CommentParams, FileQuery, FileStatus, RevertParams, ReviewDiff, ReviewedFile, Role};

pub(super) fn file(reviewing: Reviewing, own: ReviewedFile, is_open: bool) -> AnyView {
    let is_drawn = RwSignal::new(is_open);
    let path = own.path.clone();
    let size = Memo::new(move |_| {
        reviewing.review.read().files.iter().find(|file| file.path == path).map(|file| (file.added, file.removed))
    });
    let note = match own.status {
        FileStatus::Added => "new".to_owned(),
        FileStatus::Deleted => "deleted".to_owned(),
        FileStatus::Renamed => format!("was {}", own.old_path.clone().unwrap_or_default()),
        FileStatus::Modified => String::new(),
    };
    let title = own.path.clone();
    let own = StoredValue::new(own);
    let draw = move |_| {
        is_drawn.maybe_update(|is_drawn| !std::mem::replace(is_drawn, true));
    };
    view! {
        <details open=is_open on:toggle=draw>
            <summary>
                <code>{title}</code>
                <span class="hint">{note}</span>
                {move || size.get().map(|(added, removed)| counts(added, removed))}
            </summary>
            {move || is_drawn.get().then(|| body(reviewing, own.get_value()))}
        </details>
    }
    .into_any()
}

fn body(reviewing: Reviewing, own: ReviewedFile) -> AnyView {
    let Reviewing { chat, review, fetched, is_split } = reviewing;
    let error = RwSignal::new(None);
    // The query is kept with its answer, since a revert has to be of the very diff that is shown.
    let shown = RwSignal::new(None::<(FileQuery, ReviewDiff)>);
    let round = StoredValue::new(0_u32);
    let path = StoredValue::new(own.path);
    Effect::new(move || {
        fetched.track();
        *round.write_value() += 1;
        let own_round = round.get_value();
        let base = review.read_untracked().base.clone();
        let query = FileQuery { path: path.get_value(), old_path: own.old_path.clone(), base };
        spawn_local(async move {
            let answer = chat.api().review_diff(&query).await;
            if round.try_get_value() != Some(own_round) {
                return;
            }
            error.set(answer.as_ref().err().map(|failure| failure.message.clone()));
            let fresh = answer.ok().map(|diff| (query, diff));
            if *shown.read_untracked() != fresh {
                shown.set(fresh);
            }
        });
    });
    let may_revert = chat.facts.role != Role::Reader;
    let revert = move |hunk: Option<usize>| {
        let Some((file, diff)) = shown.get_untracked() else { return };
        let id = chat.id();
        chat.notices.attempt(async move {
            let reverted = chat.api().revert(&RevertParams { file, hunk, digest: diff.digest }).await?;
            let part = if hunk.is_some() { "a change in " } else { "" };
            chat.notices.removed(format!("Reverted {part}{}.", reverted.path), move || {
                let conversation = Conversation(id.clone());
                let reverted = reverted.clone();
                async move { conversation.take_back(&reverted).await }
            });
            Ok(())
        });
    };
    let commented = RwSignal::new(None::<usize>);
    let commented_digest = StoredValue::new(None);
    let typed = StoredValue::new(String::new());
    // The file may leave the review while a comment is being written, which then moves to the composer.
    on_cleanup(move || {
        let Some(text) = typed.try_get_value().filter(|text| !text.is_empty()) else { return };
        request_animation_frame(move || {
            if !chat.status.is_disposed() {
                crate::ui::draft::add(&text);
            }
        });
    });
    let close = move || {
        typed.set_value(String::new());
        commented.set(None);
    };
    let on_click = move |event: web_sys::MouseEvent| {
        let number = |name: &str| browser::closest(&event, &format!("[{name}]"))?.get_attribute(name)?.parse().ok();
        if let Some(hunk) = number("data-hunk") {
            revert(Some(hunk));
        } else if let Some(line) = number("data-comment") {
            commented_digest.set_value(shown.read_untracked().as_ref().map(|(_, diff)| diff.digest.clone()));
            commented.set(Some(line));
        }
    };
    let save = move |text: Option<String>| {
        let Some((text, line)) = text.zip(commented.get_untracked()) else { return close() };
        let params = CommentParams { path: path.get_value(), line, text, digest: commented_digest.get_value() };
        chat.notices.attempt(async move { chat.api().comment(&params).await.map(|()| close()) });
    };
    // It stays while another line is chosen, so that no text is lost.
    let is_commenting = Memo::new(move |_| commented.read().is_some());
    let editor = move || {
        view! {
            <div class="comment-editor" on:input=move |event| typed.set_value(event_target_value(&event))>
                <p class="hint">{move || commented.get().map(|line| format!("On line {line}"))}</p>
                <TextEditor label="Comment" action="Add comment" value=String::new() on_done=save />
            </div>
        }
    };
    let diff = move || {
        let (_, ReviewDiff { lines, plain, .. }) = shown.get()?;
        if lines.is_empty() {
            return Some(view! { <Diff diff=plain /> }.into_any());
        }
        Some(lines_view(lines, is_split, true))
    };
    view! {
        <div class="reviewed" class:unchangeable=!may_revert on:click=on_click>
            {may_revert.then(|| button("quiet revert", "Revert file", move || revert(None)))}
            {problem(error)} {diff} {move || is_commenting.get().then(editor)}
        </div>
    }
    .into_any()
}
