//! What does not change while the page is open.

use crate::browser::storage;
use leptos::prelude::*;
use protocol::{BasePath, Role};

/// The value of `data-theme` and its label. None follows the system.
pub const THEMES: [(&str, &str); 3] = [("", "System"), ("light", "Light"), ("dark", "Dark")];

pub fn theme_key(instance: &str) -> String {
    format!("codumentor:{instance}:theme")
}

#[derive(Clone, Copy)]
pub struct Facts {
    pub base: StoredValue<BasePath>,
    pub instance: StoredValue<String>,
    pub build: StoredValue<String>,

    pub user_name: StoredValue<String>,
    pub role: Role,
}

impl Facts {
    pub fn get() -> Self {
        expect_context()
    }

    pub fn set_theme(self, theme: &str) {
        if let Some(root) = document().document_element() {
            let _ = root.set_attribute("data-theme", theme);
        }
        storage::set_raw(&theme_key(&self.instance.read_value()), theme);
    }
}
