//! What the agent remembers, to reword or delete.

use crate::api;
use crate::ui::each::Each;
use crate::ui::state::{Address, News, Notices, report};
use crate::ui::widgets::{TextEditor, icon_button, problem};
use icondata_lu as icons;
use leptos::prelude::*;
use protocol::{Memory, Route, Topic};

#[component]
pub fn MemorySettings() -> impl IntoView {
    let address = Address::get();
    let notices = Notices::get();
    let error = RwSignal::new(None);
    let list = RwSignal::new(None::<Vec<Memory>>);
    let load = move || async move { api::extensions::memories().await.map(|fresh| list.set(Some(fresh.memories))) };
    News::get().load(&[Topic::Memories], error, load);
    let row = move |memory: Memory| {
        let is_editing = RwSignal::new(false);
        let id = memory.id;
        let save = move |text: Option<String>| {
            let Some(text) = text else { return is_editing.set(false) };
            report(error, async move {
                api::extensions::edit_memory(id, text).await?;
                is_editing.set(false);
                load().await
            });
        };
        let whole = StoredValue::new(memory.clone());
        let forget = move || {
            let memory = whole.get_value();
            report(error, async move {
                api::extensions::forget(id).await?;
                notices.removed("Memory deleted.".to_owned(), move || {
                    let restoring = api::extensions::remember(memory.clone());
                    async move { restoring.await.map(|fresh| list.set(Some(fresh.memories))) }
                });
                load().await
            });
        };
        let source = Route::Conversation { id: memory.conversation_id, turn: Some(memory.turn_id) };
        let content = move || {
            if is_editing.get() {
                return view! { <TextEditor label="Memory" action="Save" value=memory.text.clone() on_done=save /> }
                    .into_any();
            }
            view! {
                <div>
                    <p>{memory.text.clone()}</p>
                    <p class="hint">
                        {if memory.is_preference { "A preference, from " } else { "A fact, from " }}
                        <a href=address.href(&source) on:click=address.follow(source.clone())>
                            "this turn"
                        </a>
                    </p>
                </div>
                {icon_button(icons::LuPencil, "Edit memory", move || is_editing.set(true))}
                {icon_button(icons::LuTrash2, "Delete memory", forget)}
            }
            .into_any()
        };
        view! { <li>{content}</li> }
    };
    let when_empty = move || {
        list.read()
            .as_ref()
            .is_some_and(Vec::is_empty)
            .then(|| view! { <p class="hint">"Nothing is remembered yet."</p> })
    };
    view! {
        <section aria-label="Memories">
            <h3>
                "Memories"
                <span class="hint">
                    "Noted after a turn, and given to the model when they bear on a message. They are yours alone."
                </span>
            </h3>
            {problem(error)}
            <ul class="rows">
                <Each
                    each=move || list.get().unwrap_or_default()
                    key=|memory| (memory.id, memory.text.clone())
                    children=row
                />
            </ul>
            {when_empty}
        </section>
    }
}
