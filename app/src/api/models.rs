//! Listing and connecting models.

#[cfg(feature = "ssr")]
use super::transport::Context;
use super::transport::{Api, Delete, Get, OwnerOnly, Post, PostQuery, SlowPost};
use crate::error::{ApiError, Result};
use leptos::prelude::server;
use protocol::{ConnectionTest, LocalStatus, ModelList, ModelParams, OfferedModels};

/// List the models that can be chosen
#[cfg_attr(feature = "ssr", utoipa::path(get, path = "/ui/models", responses((status = OK, body = ModelList))))]
#[server(name = ListCall, prefix = "/ui", endpoint = "models", protocol = Api<Get>)]
pub async fn list() -> Result<ModelList, ApiError> {
    let Context { site, user } = Context::get()?;
    Ok(site.models(&user))
}

/// Add or change a model
#[cfg_attr(
    feature = "ssr",
    utoipa::path(post, path = "/ui/models", request_body = ModelParams, responses((status = OK, body = ModelList)))
)]
#[server(name = SaveCall, prefix = "/ui", endpoint = "models", protocol = Api<Post, OwnerOnly>)]
pub async fn save(#[server(flatten)] params: ModelParams) -> Result<ModelList, ApiError> {
    let Context { site, .. } = Context::get()?;
    site.app.models.save(&params)?;
    audit(&site, format!("Save the model {}", params.name)).await?;
    Ok(changed(&site))
}

/// Remove a saved model
#[cfg_attr(feature = "ssr", utoipa::path(
    delete, path = "/ui/models",
    params(("id" = String, Query)),
    responses((status = OK, body = ModelList))
))]
#[server(name = RemoveCall, prefix = "/ui", endpoint = "models", protocol = Api<Delete, OwnerOnly>)]
pub async fn remove(id: String) -> Result<ModelList, ApiError> {
    let Context { site, .. } = Context::get()?;
    site.app.models.remove(&id)?;
    audit(&site, format!("Remove the model {id}")).await?;
    Ok(changed(&site))
}

/// Bring back a model that was removed since the server started, with its key
#[cfg_attr(feature = "ssr", utoipa::path(
    post, path = "/ui/models/restore",
    params(("id" = String, Query)),
    responses((status = OK, body = ModelList))
))]
#[server(name = RestoreCall, prefix = "/ui", endpoint = "models/restore", protocol = Api<PostQuery, OwnerOnly>)]
pub async fn restore(id: String) -> Result<ModelList, ApiError> {
    let Context { site, .. } = Context::get()?;
    site.app.models.restore(&id)?;
    audit(&site, format!("Restore the model {id}")).await?;
    Ok(changed(&site))
}

/// Choose the model that new conversations start with
#[cfg_attr(feature = "ssr", utoipa::path(
    post, path = "/ui/models/default",
    params(("id" = String, Query)),
    responses((status = OK, body = ModelList))
))]
#[server(name = DefaultCall, prefix = "/ui", endpoint = "models/default", protocol = Api<PostQuery, OwnerOnly>)]
pub async fn choose_default(id: String) -> Result<ModelList, ApiError> {
    let Context { site, .. } = Context::get()?;
    site.app.models.choose_default(&id)?;
    audit(&site, format!("Make the model {id} the default")).await?;
    Ok(changed(&site))
}

/// Ask a model server which models it has
#[cfg_attr(feature = "ssr", utoipa::path(
    post, path = "/ui/models/offered",
    request_body = ModelParams,
    responses((status = OK, body = OfferedModels))
))]
#[server(name = OfferedCall, prefix = "/ui", endpoint = "models/offered", protocol = Api<SlowPost, OwnerOnly>)]
pub async fn offered(#[server(flatten)] params: ModelParams) -> Result<OfferedModels, ApiError> {
    let Context { site, .. } = Context::get()?;
    let endpoint = site.app.models.open_form(&params).await?;
    let names = endpoint.offered().await.map_err(|error| error.failure(&endpoint))?;
    Ok(OfferedModels { names })
}

/// Send a model what a turn sends, and check that it makes a tool call
#[cfg_attr(feature = "ssr", utoipa::path(
    post, path = "/ui/models/test",
    request_body = ModelParams,
    responses((status = OK, body = ConnectionTest))
))]
#[server(name = TestCall, prefix = "/ui", endpoint = "models/test", protocol = Api<SlowPost, OwnerOnly>)]
pub async fn test(#[server(flatten)] params: ModelParams) -> Result<ConnectionTest, ApiError> {
    let Context { site, user } = Context::get()?;
    let endpoint = site.app.models.open_form(&params).await?;
    let setting = crate::server::agent::Setting::for_trial(site.app.plugins.servers());
    let (millis, spent) =
        endpoint.test(&setting.system, &setting.tools).await.map_err(|error| error.failure(&endpoint))?;
    for spending in &spent {
        site.app.store.count_spending(user.id, spending).await?;
    }
    endpoint.probe().await;
    Ok(ConnectionTest { millis, context_window: endpoint.window() })
}

/// Get a local model's size and how much of it is here
#[cfg_attr(feature = "ssr", utoipa::path(
    get, path = "/ui/models/local",
    params(("name" = String, Query, description = "A file on huggingface.co or on the server.")),
    responses((status = OK, body = LocalStatus))
))]
#[server(name = LocalStatusCall, prefix = "/ui", endpoint = "models/local", protocol = Api<Get, OwnerOnly>)]
pub async fn local_status(name: String) -> Result<LocalStatus, ApiError> {
    let Context { site, .. } = Context::get()?;
    site.app.models.local.status(&name).await.map_err(local_problem)
}

/// Start or resume a local model's download
#[cfg_attr(feature = "ssr", utoipa::path(
    post, path = "/ui/models/local",
    params(("name" = String, Query, description = "A file on huggingface.co or on the server.")),
    responses((status = OK, body = LocalStatus))
))]
#[server(name = DownloadCall, prefix = "/ui", endpoint = "models/local", protocol = Api<PostQuery, OwnerOnly>)]
pub async fn download(name: String) -> Result<LocalStatus, ApiError> {
    let Context { site, .. } = Context::get()?;
    site.app.models.local.download(&name).await.map_err(local_problem)?;
    site.app.models.local.status(&name).await.map_err(local_problem)
}

/// Pause a local model's download
#[cfg_attr(feature = "ssr", utoipa::path(
    delete, path = "/ui/models/local",
    params(("name" = String, Query, description = "A file on huggingface.co or on the server.")),
    responses((status = OK, body = LocalStatus))
))]
#[server(name = PauseCall, prefix = "/ui", endpoint = "models/local", protocol = Api<Delete, OwnerOnly>)]
pub async fn pause(name: String) -> Result<LocalStatus, ApiError> {
    let Context { site, .. } = Context::get()?;
    site.app.models.local.pause(&name).map_err(local_problem)?;
    site.app.models.local.status(&name).await.map_err(local_problem)
}

#[cfg(feature = "ssr")]
fn local_problem(reason: String) -> ApiError {
    ApiError::new(424, "local_model", reason)
}

/// Tells every page of the change, and gives the list.
#[cfg(feature = "ssr")]
fn changed(site: &crate::server::http::site::Site) -> ModelList {
    site.app.store.announce(protocol::Topic::Models, crate::server::store::Audience::Everyone);
    site.app.models.list()
}

#[cfg(feature = "ssr")]
async fn audit(site: &crate::server::http::site::Site, detail: String) -> Result<()> {
    Ok(site.app.store.audit(Some(protocol::UserId::OWNER), protocol::AuditKind::Settings, &detail).await?)
}
