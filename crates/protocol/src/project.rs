//! The repositories that a server works on, and where in one a conversation works.

use crate::{ConversationId, ProjectId};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The id of the workspace that the server was started in.
pub const FIRST_PROJECT: &str = "workspace";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum CheckoutKind {
    /// In the project's own folder.
    #[default]
    InPlace,
    Branch,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[serde(default)]
pub struct ProjectSettings {
    /// Commands by name, which have to pass for a branch to land.
    pub checks: BTreeMap<String, String>,
    /// Runs in each new checkout.
    pub setup: String,
    /// For a new conversation.
    pub checkout: CheckoutKind,
    /// Rules, which hold here beside each user's own.
    pub allow: Vec<String>,
    pub deny: Vec<String>,
    /// For the model, beside the repository's own.
    pub instructions: String,
    pub forge: Option<Forge>,
}

/// Where pull requests are opened.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Forge {
    pub kind: ForgeKind,
    /// Of the repository's page, as in `https://github.com/OWNER/NAME`.
    pub url: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum ForgeKind {
    #[default]
    Github,
    Gitlab,
    Gitea,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Project {
    pub id: ProjectId,
    pub name: String,
    /// Empty for others than the owner.
    pub path: String,
    #[serde(flatten)]
    pub settings: ProjectSettings,
    pub has_token: bool,
    /// The caller may only read it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_read_only: bool,
    /// What its files suggest. None of it runs until the owner has made it a setting.
    pub suggested_checks: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct ProjectList {
    pub projects: Vec<Project>,
    /// For the owner: git's latest line on each clone that is under way.
    pub cloning: Vec<String>,
}

/// With either `path` or `url`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct NewProject {
    pub path: Option<String>,
    pub url: Option<String>,
    /// Also copy the conversations and memories that Codumentor kept when that folder was its workspace.
    #[serde(default)]
    pub import: bool,
    #[serde(flatten)]
    pub settings: ProjectSettings,
}

impl NewProject {
    /// From what a person typed: a git address, as in `https://HOST/NAME` or `USER@HOST:NAME`, or else a folder.
    pub fn at(source: &str) -> Self {
        let source = source.trim();
        let is_address = source.split('/').next().is_some_and(|first| first.contains(':'));
        Self {
            path: (!is_address).then(|| source.to_owned()),
            url: is_address.then(|| source.to_owned()),
            ..Self::default()
        }
    }
}

/// What is left out stays as it is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct ProjectParams {
    pub checks: Option<BTreeMap<String, String>>,
    pub setup: Option<String>,
    pub checkout: Option<CheckoutKind>,
    pub allow: Option<Vec<String>>,
    pub deny: Option<Vec<String>>,
    pub instructions: Option<String>,
    /// One with an empty `url` removes it. A token is never kept for another address than it was given for.
    pub forge: Option<Forge>,
    pub token: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct BranchInfo {
    pub conversation_id: ConversationId,
    pub project: ProjectId,
    pub name: String,
    /// What it takes of the disk, less what it shares.
    pub bytes: u64,
    pub is_shelved: bool,
    pub unlanded: bool,
    /// Its user has been removed, and its conversation with them.
    pub is_orphaned: bool,
    /// Brings it into the repository in which it is run.
    pub fetch_command: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct BranchList {
    pub branches: Vec<BranchInfo>,
    /// The copies of ignored folders that all of them share.
    pub shared_bytes: u64,
}
