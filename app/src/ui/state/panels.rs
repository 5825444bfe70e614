//! What is open over the page. None of it is in the address.

use leptos::prelude::*;

#[derive(Clone, Copy, PartialEq)]
pub enum Tab {
    Approvals,
    Models,
    Memory,
    Projects,
    Users,
    Usage,
    Audit,
    General,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Overlay {
    Palette,
    Shortcuts,
}

#[derive(Clone, Copy, Default)]
pub struct Panels {
    pub settings: RwSignal<Option<Tab>>,
    pub overlay: RwSignal<Option<Overlay>>,
    pub drawer_is_open: RwSignal<bool>,
    /// In the tree of files.
    pub open_folders: RwSignal<Vec<String>>,
}

impl Panels {
    pub fn get() -> Self {
        expect_context()
    }
}
