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
        if fresh != *self.list.read_untracked() {
            self.list.set(fresh);
        }
        Ok(())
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
