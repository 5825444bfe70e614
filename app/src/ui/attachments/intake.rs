//! The ways in: the + menu, dropping, and pasting.

use super::{Attachments, folder};
use crate::browser::files_of;
use crate::ui::widgets::{button, icon, menu};
use icondata_lu as icons;
use leptos::ev;
use leptos::prelude::*;
use web_sys::{Blob, ClipboardEvent, DragEvent};

/// A longer paste becomes an attachment.
const LONG_PASTE_BYTES: usize = 20_000;
/// One that is too long for one attachment is split at line ends. This many full parts leave room in a message.
const MAX_PASTE_PARTS: usize = 18;

impl Attachments {
    pub fn paste(self, event: &ClipboardEvent) {
        let Some(data) = event.clipboard_data().filter(|_| self.plugins.can_attach.get_untracked()) else {
            return;
        };
        let text = data.get_data("text/plain").unwrap_or_default();
        let files = files_of(data.files());
        // A spreadsheet offers a picture of what was copied as well; a file manager, the files' names.
        if !files.is_empty() && (text.is_empty() || text.contains(&files[0].name())) {
            event.prevent_default();
            return self.add_files(files);
        }
        let part_bytes = protocol::limits::TEXT_FILE_BYTES as usize;
        if text.len() < LONG_PASTE_BYTES {
            return;
        }
        event.prevent_default();
        self.error.set(None);
        if text.len() > part_bytes * MAX_PASTE_PARTS {
            let [size, limit] = [text.len(), part_bytes * MAX_PASTE_PARTS].map(|bytes| bytes.div_ceil(1 << 10));
            let remedy = "Paste a part of it, or save it in the workspace and name the file.";
            return self.complain(format!("The pasted text is {size} KB and the limit is {limit} KB. {remedy}"));
        }
        let mut rest = text.as_str();
        let mut parts = Vec::new();
        while !rest.is_empty() {
            let most = &rest[..rest.floor_char_boundary(part_bytes)];
            let (part, after) =
                rest.split_at(most.rfind('\n').filter(|_| most.len() < rest.len()).map_or(most.len(), |end| end + 1));
            let name = if part.len() == text.len() {
                "pasted.txt".to_owned()
            } else {
                format!("pasted-part-{}.txt", parts.len() + 1)
            };
            parts.extend(Blob::new_with_str_sequence(&js_sys::Array::of1(&part.into())).map(|blob| (name, blob)));
            rest = after;
        }
        self.add(parts);
    }
}

#[component]
pub fn AttachMenu(attachments: Attachments) -> impl IntoView {
    let picker = NodeRef::<leptos::html::Input>::new();
    let obstacle = RwSignal::new(None);
    Effect::new(move || obstacle.set(folder::obstacle()));
    let picked = move |_| {
        if let Some(input) = picker.get_untracked() {
            attachments.add_files(files_of(input.files()));
            input.set_value("");
        }
    };
    let items = view! {
        {button("", "Attach File", move || picker.get_untracked().into_iter().for_each(|input| input.click()))}
        <button type="button" disabled=move || obstacle.get().is_some() on:click=move |_| folder::attach(attachments)>
            "Attach Local Folder"
        </button>
        {move || obstacle.get().map(|reason| view! { <p class="hint">{reason}</p> })}
    };
    view! {
        {menu(icons::LuPlus, "Attach", items.into_any())}
        <input type="file" multiple hidden aria-label="Files to attach" node_ref=picker on:change=picked />
    }
}

#[component]
pub fn DropZone(attachments: Attachments) -> impl IntoView {
    // Entering a child comes before leaving its parent, so they are counted.
    let depth = RwSignal::new(0_u32);
    let is_ours = move |event: &DragEvent| {
        let has_files = event.data_transfer().is_some_and(|data| data.types().includes(&"Files".into(), 0));
        // Left alone, the browser would leave the page to show the file.
        has_files.then(|| event.prevent_default()).is_some() && attachments.plugins.can_attach.get_untracked()
    };
    Effect::new(move || {
        let listeners = [
            window_event_listener(ev::dragenter, move |event| {
                depth.update(|depth| *depth += u32::from(is_ours(&event)))
            }),
            window_event_listener(ev::dragleave, move |_| depth.update(|depth| *depth = depth.saturating_sub(1))),
            window_event_listener(ev::dragover, move |event| {
                is_ours(&event);
            }),
            window_event_listener(ev::drop, move |event| {
                depth.set(0);
                if is_ours(&event) {
                    attachments.add_files(files_of(event.data_transfer().and_then(|data| data.files())));
                }
            }),
        ];
        on_cleanup(move || listeners.into_iter().for_each(|listener| listener.remove()));
    });
    move || {
        (depth.get() > 0).then(|| {
            view! {
                <div class="drop-zone">
                    <p>{icon(icons::LuPaperclip)}"Drop files to attach"</p>
                </div>
            }
        })
    }
}
