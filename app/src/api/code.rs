//! Finding files, and colouring code.

#[cfg(feature = "ssr")]
use super::transport::Context;
use super::transport::{Api, Get, Post};
use crate::error::{ApiError, Result};
#[cfg(feature = "ssr")]
use crate::server::highlight::block;
use leptos::prelude::server;
use protocol::{CodeHits, ConversationId, HighlightParams, HighlightResponse, PathList, ProjectId};

/// Find files and folders by a few letters of their paths
#[cfg_attr(feature = "ssr", utoipa::path(
    get, path = "/ui/files",
    params(
        ("q" = Option<String>, Query),
        ("conversation" = Option<String>, Query, description = "In its checkout.")
    ),
    responses((status = OK, body = PathList))
))]
#[server(name = FindCall, prefix = "/ui", endpoint = "files", protocol = Api<Get>)]
pub async fn find(#[server(default)] q: String, conversation: Option<ConversationId>) -> Result<PathList, ApiError> {
    let Context { site, user } = Context::get()?;
    Ok(site.browser(&user, conversation.as_ref()).await?.find(q).await)
}

/// Find the passages that best answer a question, or define a name
#[cfg_attr(feature = "ssr", utoipa::path(
    get, path = "/ui/code-search",
    params(protocol::CodeSearchParams), responses((status = OK, body = CodeHits))
))]
#[server(name = CodeSearchCall, prefix = "/ui", endpoint = "code-search", protocol = Api<Get>)]
pub async fn search(
    #[server(default)] q: String,
    project: Option<ProjectId>,
    conversation: Option<ConversationId>,
    #[server(default)] all: bool,
    #[server(default)] quick: bool,
) -> Result<CodeHits, ApiError> {
    let Context { site, user } = Context::get()?;
    site.search_code(&user, protocol::CodeSearchParams { q, project, conversation, all, quick }).await
}

/// List one folder of the workspace, its folders first
#[cfg_attr(feature = "ssr", utoipa::path(
    get, path = "/ui/tree",
    params(
        ("path" = Option<String>, Query),
        ("conversation" = Option<String>, Query, description = "In its checkout.")
    ),
    responses((status = OK, body = PathList))
))]
#[server(name = TreeCall, prefix = "/ui", endpoint = "tree", protocol = Api<Get>)]
pub async fn tree(#[server(default)] path: String, conversation: Option<ConversationId>) -> Result<PathList, ApiError> {
    let Context { site, user } = Context::get()?;
    Ok(site.browser(&user, conversation.as_ref()).await?.list(path).await)
}

/// Highlight blocks of code
#[cfg_attr(feature = "ssr", utoipa::path(
    post, path = "/ui/highlight",
    request_body = HighlightParams,
    responses((status = OK, body = HighlightResponse))
))]
#[server(name = HighlightCall, prefix = "/ui", endpoint = "highlight", protocol = Api<Post>)]
pub async fn highlight(#[server(flatten)] params: HighlightParams) -> Result<HighlightResponse, ApiError> {
    use protocol::limits::HIGHLIGHT_BLOCKS;

    if params.blocks.len() > HIGHLIGHT_BLOCKS {
        return Err(ApiError::too_large(format!("Send at most {HIGHLIGHT_BLOCKS} blocks at a time.")));
    }
    let blocks = support::blocking(move || params.blocks.iter().map(block).collect()).await;
    Ok(HighlightResponse { blocks })
}
