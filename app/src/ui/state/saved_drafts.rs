//! A conversation's unsent texts in the browser's storage. Each tab that types has its own, so
//! that sending in one tab, or closing it, loses nothing of another.

use crate::browser::storage;
use protocol::ConversationId;

pub struct SavedDrafts {
    /// Holds the text that was typed last, which a page that opens starts with.
    key: String,
}

impl SavedDrafts {
    pub fn of(conversation: &ConversationId) -> Self {
        Self { key: format!("draft:{conversation}") }
    }

    pub fn newest(&self) -> String {
        storage::get(&self.key).unwrap_or_default()
    }

    /// `old` is what this tab saved last.
    pub fn replace(&self, old: &str, new: &str) {
        let mut drafts = self.all();
        drafts.retain(|draft| draft != old && draft != new);
        if !new.is_empty() {
            drafts.insert(0, new.to_owned());
        }
        let (newest, others) = drafts.split_at(drafts.len().min(1));
        storage::set(&self.key, newest.first().map_or("", String::as_str));
        storage::set_list(&self.others_key(), others);
    }

    /// For a tab that leaves, and may be back at once.
    pub fn put_first(&self, own: &str) {
        self.replace(own, own);
    }

    pub fn has(&self, text: &str) -> bool {
        self.all().iter().any(|draft| draft == text)
    }

    fn all(&self) -> Vec<String> {
        let others: Vec<String> = storage::get_json(&self.others_key()).unwrap_or_default();
        storage::get(&self.key).into_iter().chain(others).collect()
    }

    fn others_key(&self) -> String {
        format!("{}:others", self.key)
    }
}
