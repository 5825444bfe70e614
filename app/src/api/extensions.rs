//! Plugins, and what the built-in ones need of the server.

#[cfg(feature = "ssr")]
use super::transport::Context;
use super::transport::{Api, Get, Post};
use crate::browser::http::{Method, Patience, Request};
use crate::error::{ApiError, Result};
use leptos::prelude::server;
use protocol::{
    CommandList, ExtensionList, ExtensionParams, Memory, MemoryId, MemoryList, MemoryParams, RenderParams,
    RenderResponse, SignInParams, SignInResponse, encode,
};

/// List the plugins, reading their folders again
#[cfg_attr(feature = "ssr", utoipa::path(get, path = "/ui/extensions", responses((status = OK, body = ExtensionList))))]
#[server(name = ListCall, prefix = "/ui", endpoint = "extensions", protocol = Api<Get>)]
pub async fn list() -> Result<ExtensionList, ApiError> {
    let Context { site, user } = Context::get()?;
    let mut list = site.app.plugins.load().await?;
    if user.role != protocol::Role::Owner {
        // An error may quote what a hook made of someone else's conversation.
        for extension in list.extensions.iter_mut().filter(|extension| extension.last_error.is_some()) {
            extension.last_error = Some("The owner can see the details.".to_owned());
        }
    }
    Ok(list)
}

/// Draw diagrams and typeset maths
#[cfg_attr(feature = "ssr", utoipa::path(
    post, path = "/ui/render",
    request_body = RenderParams,
    responses((status = OK, body = RenderResponse))
))]
#[server(name = RenderCall, prefix = "/ui", endpoint = "render", protocol = Api<Post>)]
pub async fn render(#[server(flatten)] params: RenderParams) -> Result<RenderResponse, ApiError> {
    const MAX_FIGURES: usize = 200;
    const MAX_FIGURE_BYTES: usize = 50_000;

    let Context { site, .. } = Context::get()?;
    let has_large_one = params.figures.iter().any(|figure| figure.source.len() > MAX_FIGURE_BYTES);
    if params.figures.len() > MAX_FIGURES || has_large_one {
        return Err(ApiError::too_large(format!("At most {MAX_FIGURES} figures of 50 KB each are drawn at a time.")));
    }
    let figures = serde_json::to_vec(&params).map_err(ApiError::internal)?;
    let Ok(drawn) = documents::Job::Figures.run(&site.app.host.helper, &figures).await else {
        return Err(ApiError::new(422, "not_drawn", "This is too complex to draw. Split it up."));
    };
    serde_json::from_slice(&drawn).map_err(ApiError::internal)
}

/// List the caller's memories
#[cfg_attr(feature = "ssr", utoipa::path(get, path = "/ui/memories", responses((status = OK, body = MemoryList))))]
#[server(name = MemoriesCall, prefix = "/ui", endpoint = "memories", protocol = Api<Get>)]
pub async fn memories() -> Result<MemoryList, ApiError> {
    let Context { site, user } = Context::get()?;
    Ok(MemoryList { memories: site.app.store.memories(&user).await? })
}

/// Bring back a memory that was deleted, as it was listed
#[cfg_attr(feature = "ssr", utoipa::path(
    post, path = "/ui/memories",
    request_body = Memory,
    responses((status = OK, body = MemoryList))
))]
#[server(name = RememberCall, prefix = "/ui", endpoint = "memories", protocol = Api<Post>)]
pub async fn remember(#[server(flatten)] memory: Memory) -> Result<MemoryList, ApiError> {
    let Context { site, user } = Context::get()?;
    let log = site.readable(&memory.conversation_id, &user).await?;
    if log.user() != user.id {
        return Err(ApiError::conversation_not_found());
    }
    let text = crate::server::http::site::memory_text(&memory.text)?;
    site.app.store.remember(&log, &memory.turn_id, &text, memory.is_preference).await?;
    Ok(MemoryList { memories: site.app.store.memories(&user).await? })
}

pub async fn switch(plugin_id: &str, tool: Option<String>, enabled: bool) -> Result<ExtensionList> {
    let path = format!("/ui/extensions/{}", encode(plugin_id));
    Request::new(Method::PATCH, &path).json(&ExtensionParams { enabled, tool }).send().await
}

pub async fn sign_in(server: &str) -> Result<SignInResponse> {
    let params = SignInParams { redirect_uri: crate::browser::absolute_url(&format!("/ui/mcp/{server}/signed-in")) };
    Request::new(Method::POST, &format!("/ui/mcp/{server}/sign-in")).json(&params).patience(Patience::Long).send().await
}

pub async fn sign_out(server: &str) -> Result<()> {
    Request::new(Method::DELETE, &format!("/ui/mcp/{server}/sign-in")).run().await
}

pub async fn edit_memory(id: MemoryId, text: String) -> Result<()> {
    Request::new(Method::PATCH, &format!("/ui/memories/{id}")).json(&MemoryParams { text }).run().await
}

pub async fn forget(id: MemoryId) -> Result<()> {
    Request::new(Method::DELETE, &format!("/ui/memories/{id}")).run().await
}

/// List what a message can start with after a slash: built-in commands, prompt files and skills
#[cfg_attr(feature = "ssr", utoipa::path(
    get, path = "/ui/commands",
    params(("conversation" = Option<String>, Query, description = "In its checkout.")),
    responses((status = OK, body = CommandList))
))]
#[server(name = CommandsCall, prefix = "/ui", endpoint = "commands", protocol = Api<Get>)]
pub async fn commands(conversation: Option<protocol::ConversationId>) -> Result<CommandList, ApiError> {
    let Context { site, user } = Context::get()?;
    let checkout = site.checkout(&user, conversation.as_ref()).await?;
    Ok(CommandList { commands: site.app.agent.commands(&checkout, user.id).await? })
}
