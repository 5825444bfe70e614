//! The repositories that the server works on.

use crate::api;
use crate::error::Result;
use leptos::prelude::*;
use protocol::{ProjectId, ProjectList};

#[derive(Clone, Copy)]
pub struct Projects {
    pub list: RwSignal<ProjectList>,
}

impl Projects {
    pub fn get() -> Self {
        expect_context()
    }

    pub async fn refresh(self) -> Result<()> {
        let fresh = api::projects::list().await?;
        // The role decides what is drawn all over the page. Drafts are in storage.
        let is_known = |id: &ProjectId| self.list.read_untracked().projects.iter().any(|own| own.id == *id);
        let has_new_role =
            fresh.projects.iter().any(|own| is_known(&own.id) && own.is_read_only != self.is_read_only(&own.id));
        let has_first = self.list.read_untracked().projects.is_empty() && !fresh.projects.is_empty();
        if has_new_role || has_first {
            crate::browser::reload();
        }
        if fresh != *self.list.read_untracked() {
            self.list.set(fresh);
        }
        Ok(())
    }

    pub fn is_read_only(self, id: &ProjectId) -> bool {
        self.list.read_untracked().projects.iter().any(|own| own.id == *id && own.is_read_only)
    }

    pub fn are_several(self) -> bool {
        self.list.read().projects.len() > 1
    }

    pub fn name_of(self, id: &ProjectId) -> String {
        self.list.read().projects.iter().find(|own| own.id == *id).map(|own| own.name.clone()).unwrap_or_default()
    }

    /// The name of the only one, or else their number.
    pub fn caption(self) -> String {
        match self.list.read().projects.as_slice() {
            [only] => only.name.clone(),
            all => format!("{} projects", all.len()),
        }
    }
}
