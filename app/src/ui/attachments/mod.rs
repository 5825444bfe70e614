//! Files on their way into the next message, and the folder on the user's own computer.

mod folder;
mod intake;
mod pills;
mod upload;

pub use intake::{AttachMenu, DropZone};
pub use pills::{Pills, pills, sent_pill};
pub use upload::upload;

use crate::api::conversation::Conversation;
use crate::browser::{self, storage};
use crate::ui::rest;
use crate::ui::state::{Chat, Plugins, Tray, Trays, Upload};
use leptos::prelude::*;
use leptos::task::spawn_local;
use protocol::{Attachment, AttachmentId, limits};
use web_sys::{Blob, File};

#[derive(Clone, Copy)]
pub struct Attachments {
    chat: Chat,
    plugins: Plugins,
    uploads: RwSignal<Vec<Upload>>,

    ready: RwSignal<Vec<Attachment>>,
    error: RwSignal<Option<String>>,
}

impl Attachments {
    pub fn new(chat: Chat, error: RwSignal<Option<String>>) -> Self {
        let attachments = Self::of(chat, error);
        Effect::new(move || attachments.ready.set(storage::get_json(&attachments.key()).unwrap_or_default()));
        attachments
    }

    fn of(chat: Chat, error: RwSignal<Option<String>>) -> Self {
        let Tray { uploads, ready } = Trays::get().of(chat.id());
        Self { chat, plugins: Plugins::get(), uploads, ready, error }
    }

    fn key(self) -> String {
        format!("draft:{}:files", self.chat.id())
    }

    /// Takes the key, as the conversation may have been left by now. Storage may hold another tab's files too.
    fn change(self, key: &str, change: impl Fn(&mut Vec<Attachment>)) {
        let mut stored = storage::get_json(key).unwrap_or_default();
        change(&mut stored);
        storage::set_list(key, &stored);
        self.ready.update(change);
    }

    /// `None` while one is still on its way.
    pub fn ids(self) -> Option<Vec<AttachmentId>> {
        if !self.uploads.read_untracked().is_empty() {
            return None;
        }
        Some(self.ready.get_untracked().into_iter().map(|attachment| attachment.id).collect())
    }

    /// What to call once these have been sent.
    pub fn forgetting(self, ids: Vec<AttachmentId>) -> impl FnOnce() {
        let key = self.key();
        move || self.change(&key, |ready| ready.retain(|attachment| !ids.contains(&attachment.id)))
    }

    fn remove(self, id: &AttachmentId) {
        self.forgetting(vec![id.to_owned()])();
        browser::focus_composer();
        discard(self.chat.api(), id);
    }

    fn complain(self, message: String) {
        if self.error.is_disposed() {
            return self.chat.notices.say(&message);
        }
        self.error.update(|error| {
            *error = Some(error.take().map_or(message.clone(), |earlier| format!("{earlier}\n{message}")))
        });
    }

    fn add_files(self, files: Vec<File>) {
        self.error.set(None);
        self.add(files.into_iter().map(|file| (file.name(), file.into())).collect());
    }

    /// One after the other, so that they reach the model in this order.
    fn add(self, mut files: Vec<(String, Blob)>) {
        let room =
            limits::ATTACHMENTS.saturating_sub(self.uploads.read_untracked().len() + self.ready.read_untracked().len());
        for (name, _) in files.split_off(room.min(files.len())) {
            self.complain(format!(
                "{name} was not attached: a message has at most {} attachments.",
                limits::ATTACHMENTS
            ));
        }
        let start = |(name, blob): (String, Blob)| {
            (Upload { key: browser::unique_key(), name, bytes: blob.size() as u64, sent: 0 }, blob)
        };
        let files: Vec<(Upload, Blob)> = files.into_iter().map(start).collect();
        self.uploads.update(|uploads| uploads.extend(files.iter().map(|(upload, _)| upload.clone())));
        let key = self.key();
        let conversation = self.chat.api();
        spawn_local(async move {
            for (upload, blob) in files {
                let uploaded = match rest::load().await {
                    Ok(rest) => (rest.upload)(conversation.clone(), self.uploads, upload.clone(), blob).await,
                    Err(error) => Err(error),
                };
                match uploaded {
                    Ok(Some(attachment)) if self.is_wanted(&upload) => {
                        self.change(&key, |ready| ready.push(attachment.clone()))
                    }
                    Ok(unwanted) => {
                        unwanted.iter().for_each(|attachment| discard(conversation.clone(), &attachment.id))
                    }
                    Err(error) if error.message.contains(&upload.name) => self.complain(error.message),
                    Err(error) => self.complain(format!("{} was not attached. {error}", upload.name)),
                }
                self.cancel(&upload.key);
            }
        });
    }

    fn cancel(self, key: &str) {
        self.uploads.update(|uploads| uploads.retain(|upload| upload.key != key));
    }

    fn is_wanted(self, upload: &Upload) -> bool {
        self.uploads.read_untracked().iter().any(|own| own.key == upload.key)
    }
}

fn discard(conversation: Conversation, id: &AttachmentId) {
    let id = id.clone();
    // One that stays on the server goes with its conversation.
    spawn_local(async move { drop(conversation.remove_attachment(&id).await) });
}
