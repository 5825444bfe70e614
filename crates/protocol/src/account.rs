//! Who is asking.

use crate::{Millis, ProjectId, TokenId, UserId};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Asks questions; the agent can only read the workspace.
    Reader,
    /// May approve writes and commands inside the workspace and the sandbox.
    Member,
    Owner,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct User {
    pub id: UserId,
    pub name: String,
    pub role: Role,
    #[serde(default, skip_serializing_if = "ProjectAccess::is_all")]
    pub projects: ProjectAccess,
    /// They sign in at the identity provider, whose groups decide their role and projects.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_external: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum ProjectAccess {
    /// The user's role holds in every project, later ones too.
    #[default]
    All,
    /// Their role in each, by its id. Of the others they cannot tell that they exist.
    Only(BTreeMap<ProjectId, Role>),
}

impl ProjectAccess {
    pub fn none() -> Self {
        Self::Only(BTreeMap::new())
    }

    pub fn is_all(&self) -> bool {
        *self == Self::All
    }
}

impl User {
    pub fn role_in(&self, project: &ProjectId) -> Option<Role> {
        match &self.projects {
            ProjectAccess::All => Some(self.role),
            ProjectAccess::Only(roles) => roles.get(project).copied(),
        }
    }

    pub fn may_know(&self, project: &ProjectId) -> bool {
        self.role_in(project).is_some()
    }

    pub fn may_change(&self, project: &ProjectId) -> bool {
        self.role_in(project) > Some(Role::Reader)
    }
}

impl Role {
    pub fn word(self) -> &'static str {
        match self {
            Self::Reader => "reader",
            Self::Member => "member",
            Self::Owner => "owner",
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct NewUser {
    pub name: String,
    pub role: Role,
    pub password: String,
    #[serde(default)]
    pub projects: ProjectAccess,
}

/// The password stays out of logs.
impl std::fmt::Debug for NewUser {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("NewUser").field("name", &self.name).field("role", &self.role).finish_non_exhaustive()
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct UserParams {
    pub role: Option<Role>,
    pub password: Option<String>,
    pub projects: Option<ProjectAccess>,
}

#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct PasswordParams {
    pub current: String,
    pub new: String,
}

/// The password stays out of logs.
impl std::fmt::Debug for PasswordParams {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("PasswordParams").finish_non_exhaustive()
    }
}

/// The caller's own.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Account {
    pub tokens: Vec<ApiToken>,
    pub has_password: bool,
    /// Whether the server keeps an audit log.
    pub is_audited: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct TokenParams {
    /// The name of the user whose rules and conversations it has.
    pub user: String,
    #[serde(default)]
    pub label: String,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct ApiToken {
    pub id: TokenId,
    pub user: String,
    pub label: String,
    pub created_at: Millis,
    /// Only in the answer that made it.
    pub secret: Option<String>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Accounts {
    pub users: Vec<User>,
    pub tokens: Vec<ApiToken>,
}
