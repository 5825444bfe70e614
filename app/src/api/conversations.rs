//! The caller's conversations as a whole.

#[cfg(feature = "ssr")]
use super::transport::Context;
use super::transport::{Api, Get, Post};
use crate::error::{ApiError, Result};
use leptos::prelude::server;
use protocol::{ConversationId, ConversationList, ConversationParams, ConversationSummary, SearchResponse};

/// List conversations, newest first
#[cfg_attr(feature = "ssr", utoipa::path(
    get, path = "/ui/conversations",
    params(("cursor" = Option<String>, Query), ("deleted" = Option<bool>, Query), ("also" = Option<String>, Query)),
    responses((status = OK, body = ConversationList))
))]
#[server(name = ListCall, prefix = "/ui", endpoint = "conversations", protocol = Api<Get>)]
pub async fn list(
    cursor: Option<String>,
    #[server(default)] deleted: bool,
    also: Option<ConversationId>,
) -> Result<ConversationList, ApiError> {
    let Context { site, user } = Context::get()?;
    site.conversations(&user, deleted, cursor.as_deref(), also.as_ref()).await
}

/// Create a conversation
#[cfg_attr(feature = "ssr", utoipa::path(
    post, path = "/ui/conversations",
    request_body = ConversationParams,
    responses((status = OK, body = ConversationSummary))
))]
#[server(name = CreateCall, prefix = "/ui", endpoint = "conversations", protocol = Api<Post>)]
pub async fn create(#[server(flatten)] params: ConversationParams) -> Result<ConversationSummary, ApiError> {
    let Context { site, user } = Context::get()?;
    Ok(site.app.agent.create(&user, params).await?)
}

/// Search all that was said in the caller's conversations
#[cfg_attr(feature = "ssr", utoipa::path(
    get, path = "/ui/search",
    params(("q" = Option<String>, Query, description = "Words that must all occur; a phrase goes in double quotes.")),
    responses((status = OK, body = SearchResponse))
))]
#[server(name = SearchCall, prefix = "/ui", endpoint = "search", protocol = Api<Get>)]
pub async fn search(#[server(default)] q: String) -> Result<SearchResponse, ApiError> {
    let Context { site, user } = Context::get()?;
    Ok(site.app.store.search(&user, &q).await?)
}

/// Get the numbers that tell when lists and settings have changed
#[cfg_attr(feature = "ssr", utoipa::path(
    get, path = "/ui/revisions",
    responses((status = OK, body = protocol::Revisions))
))]
#[server(name = RevisionsCall, prefix = "/ui", endpoint = "revisions", protocol = Api<Get>)]
pub async fn revisions() -> Result<protocol::Revisions, ApiError> {
    let Context { site, user } = Context::get()?;
    Ok(site.revisions(&user))
}
