//! All that a conversation has changed, with its checks and comments, and landing it.

mod checks;
mod comments;
mod file;
mod guides;
mod landing;

use super::changes::{OPEN_FILES, layout_switch};
use crate::ui::each::Each;
use crate::ui::state::{Chat, Pane};
use crate::ui::widgets::{button, problem};
use leptos::prelude::*;
use protocol::{Review, Topic};

/// Each press of "Show more" lists this many more.
const LISTED_FILES: usize = 200;

/// What the parts of the review share.
#[derive(Clone, Copy)]
struct Reviewing {
    chat: Chat,
    review: RwSignal<Review>,
    /// Notifies when the review has been fetched again.
    fetched: Trigger,
    is_split: RwSignal<bool>,
}

#[component]
pub fn ReviewPane(chat: Chat) -> AnyView {
    if chat.read_only {
        return view! { <p class="pane-empty">"No turn in view has changed a file."</p> }.into_any();
    }
    let (is_split, layouts) = layout_switch();
    let reviewing = Reviewing { chat, review: RwSignal::default(), fetched: Trigger::new(), is_split };
    let review = reviewing.review;
    let error = RwSignal::new(None);
    let only_new = RwSignal::new(false);
    let is_loaded = RwSignal::new(false);
    let load = move || async move {
        let asked = only_new.try_get_untracked().unwrap_or_default();
        let fresh = chat.api().review(asked).await?;
        if only_new.try_get_untracked() == Some(asked) {
            review.set(fresh);
            is_loaded.set(true);
            reviewing.fetched.notify();
        }
        Ok(())
    };
    chat.news.load(&[Topic::Files, Topic::Rules, Topic::Projects, Topic::Conversations], error, load);
    Effect::watch(move || only_new.get(), move |_, _, _| chat.notices.attempt(load()), false);
    // The user may have been in their editor.
    let returned = window_event_listener(leptos::ev::focus, move |_| chat.notices.attempt(load()));
    on_cleanup(move || returned.remove());
    let scope = move |is_new: bool, label: &'static str| {
        let is_chosen = move || (only_new.get() == is_new).to_string();
        view! { <button type="button" aria-pressed=is_chosen on:click=move |_| only_new.set(is_new)>{label}</button> }
    };
    let has_begun = Memo::new(move |_| review.read().tree.is_some());
    let mark_seen = move || {
        let tree = review.read_untracked().tree.clone().unwrap_or_default();
        chat.notices.attempt(async move {
            chat.api().mark_seen(tree).await?;
            chat.notices.say("What changes from now on is under New.");
            Ok(())
        });
    };
    let scopes = move || {
        view! {
            <div class="segmented" role="group" aria-label="Which changes">
                {scope(false, "All")} {scope(true, "New")}
            </div>
            {button("quiet", "Mark as seen", mark_seen)}
        }
    };
    let latest_turn = move || {
        let turn_id = super::latest_turn_with_changes(chat)?;
        let show = move || chat.address.show(Some(Pane::Changes { turn_id: turn_id.clone(), path: None }));
        Some(button("quiet", "Latest turn", show))
    };
    let listed = RwSignal::new(LISTED_FILES);
    let files = move || review.read().files.iter().take(listed.get()).cloned().enumerate().collect::<Vec<_>>();
    let rest = move || match review.read().files.len() {
        0 if is_loaded.get() => {
            view! { <p class="pane-empty">{why_empty(&review.read(), only_new.get())}</p> }.into_any()
        }
        count if count > listed.get() => {
            button("quiet", format!("Show more of {count} files"), move || *listed.write() += LISTED_FILES)
        }
        _ => ().into_any(),
    };
    view! {
        <div class="pane-tools review-tools">
            <h2>"All changes"</h2> {move || has_begun.get().then(scopes)} {latest_turn} {layouts}
        </div>
        <div class="full-diff">
            {problem(error)}
            <div class="review">
                {landing::standing(reviewing)} {checks::checks(reviewing)} {guides::stale(reviewing)}
                {comments::comments(reviewing)}
                {move || has_begun.get().then(|| landing::actions(reviewing))}
            </div>
            <Each
                each=files
                key=|(_, own)| (own.path.clone(), own.old_path.clone(), own.status)
                children=move |(index, own)| file::file(reviewing, own, index < OPEN_FILES)
            />
            {rest}
        </div>
    }
    .into_any()
}

fn why_empty(review: &Review, only_new: bool) -> String {
    match &review.target {
        Some(target) if review.tree.is_some() && !only_new => format!("Nothing is left to land on {target}."),
        _ => "Nothing has changed.".to_owned(),
    }
}

impl Reviewing {
    /// Says something to the agent for the user. A double click says it once.
    fn tell_agent(self, about: &str, text: String) {
        let key = format!("{about}:{}", crate::browser::now() / 5000);
        self.chat.send_for(&key, text);
    }
}
