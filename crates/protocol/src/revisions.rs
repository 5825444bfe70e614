//! How a page learns that something outside its conversation's log has changed.

use crate::Role;
use serde::{Deserialize, Serialize};

/// What a page shows, and has to fetch again when it changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Topic {
    Conversations,
    Rules,
    Models,
    Plugins,
    Memories,
    Accounts,
    Files,
    Projects,
}

impl Topic {
    pub const ALL: [Self; 8] = [
        Self::Conversations,
        Self::Rules,
        Self::Models,
        Self::Plugins,
        Self::Memories,
        Self::Accounts,
        Self::Files,
        Self::Projects,
    ];
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Revisions {
    /// For conversations, rules, models, plugins, memories, accounts, files and projects, a number that changes when
    /// they do.
    pub topics: Vec<i64>,
    /// The caller's, as it is now.
    pub role: Role,
}
