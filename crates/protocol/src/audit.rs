//! The audit log.

use crate::Millis;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum AuditKind {
    SignIn,
    Access,
    Rules,
    Settings,
    Command,
    Write,
    /// A call of an MCP server's.
    Tool,
    Host,
    Landing,
}

impl AuditKind {
    pub const ALL: [Self; 9] = [
        Self::SignIn,
        Self::Access,
        Self::Rules,
        Self::Settings,
        Self::Command,
        Self::Write,
        Self::Tool,
        Self::Host,
        Self::Landing,
    ];

    pub fn word(self) -> &'static str {
        match self {
            Self::SignIn => "sign_in",
            Self::Access => "access",
            Self::Rules => "rules",
            Self::Settings => "settings",
            Self::Command => "command",
            Self::Write => "write",
            Self::Tool => "tool",
            Self::Host => "host",
            Self::Landing => "landing",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct AuditEntry {
    pub id: i64,
    pub at: Millis,
    /// The name that they had. It is empty for somebody unknown.
    pub user: String,
    pub kind: AuditKind,
    pub project: Option<String>,
    pub conversation: Option<String>,
    pub detail: String,
    /// The rule, grant or person.
    pub allowed_by: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
pub struct AuditFilter {
    /// A user's name.
    pub user: Option<String>,
    #[cfg_attr(feature = "schema", param(inline))]
    pub kind: Option<AuditKind>,
    /// A project's id.
    pub project: Option<String>,
    /// A text in the detail, or a conversation's id.
    pub q: Option<String>,
    /// The first day, as in 2027-01-31, in UTC.
    pub from: Option<String>,
    /// The last day.
    pub to: Option<String>,
    /// Only entries with a lower id.
    pub before: Option<i64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct AuditPage {
    /// The newest first.
    pub entries: Vec<AuditEntry>,
    pub has_more: bool,
    /// Absent while the log is off.
    pub keep_days: Option<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct AuditSettings {
    pub keep_days: u32,
}
