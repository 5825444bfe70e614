//! Listing and connecting models.

use super::extract::{Body, Caller, Owner, Query};
use super::{Shared, Site};
use crate::api::ApiError;
use crate::server::Result;
use axum::Json;
use models::{Endpoint, ModelError};
use protocol::*;
use serde::Deserialize;

impl Site {
    /// Others than the owner learn only what they need to choose one.
    pub(super) fn models(&self, user: &User) -> ModelList {
        let mut list = self.app.models.list();
        if user.role != Role::Owner {
            list.env_keys.clear();
            for model in &mut list.models {
                (model.base_url, model.name, model.api_key_env) = (String::new(), model.id.clone(), None);
            }
        }
        list
    }
}

/// List the models that can be chosen
#[utoipa::path(get, path = "/ui/models", responses((status = OK, body = ModelList)))]
pub async fn list(site: Shared, Caller(user): Caller) -> Json<ModelList> {
    Json(site.models(&user))
}

/// Add or change a model
#[utoipa::path(post, path = "/ui/models", request_body = ModelParams, responses((status = OK, body = ModelList)))]
pub async fn save(site: Shared, _: Owner, Body(params): Body<ModelParams>) -> Result<Json<ModelList>> {
    site.app.models.save(&params)?;
    Ok(Json(site.app.models.list()))
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Which {
    id: String,
}

/// Remove a saved model
#[utoipa::path(delete, path = "/ui/models", params(Which), responses((status = OK, body = ModelList)))]
pub async fn remove(site: Shared, _: Owner, Query(which): Query<Which>) -> Result<Json<ModelList>> {
    site.app.models.remove(&which.id)?;
    Ok(Json(site.app.models.list()))
}

fn unusable(endpoint: &Endpoint, error: &ModelError) -> ApiError {
    let failure = error.failure(endpoint);
    ApiError::new(424, &failure.code, failure.message)
}

/// Ask a model server which models it has
#[utoipa::path(
    post, path = "/ui/models/offered",
    request_body = ModelParams, responses((status = OK, body = OfferedModels))
)]
pub async fn offered(site: Shared, _: Owner, Body(params): Body<ModelParams>) -> Result<Json<OfferedModels>> {
    let endpoint = site.app.models.open_form(&params).await?;
    Ok(Json(OfferedModels { names: endpoint.offered().await.map_err(|error| unusable(&endpoint, &error))? }))
}

/// Have a model answer one short message
#[utoipa::path(
    post, path = "/ui/models/test",
    request_body = ModelParams, responses((status = OK, body = ConnectionTest))
)]
pub async fn test(site: Shared, _: Owner, Body(params): Body<ModelParams>) -> Result<Json<ConnectionTest>> {
    let endpoint = site.app.models.open_form(&params).await?;
    let millis = endpoint.test().await.map_err(|error| unusable(&endpoint, &error))?;
    endpoint.probe().await;
    Ok(Json(ConnectionTest { millis, context_window: endpoint.window() }))
}

fn local_problem(reason: String) -> ApiError {
    ApiError::new(424, "local_model", reason)
}

/// Get a local model's size and how much of it is here
#[utoipa::path(get, path = "/ui/models/local", params(LocalParams), responses((status = OK, body = LocalStatus)))]
pub async fn local_status(site: Shared, _: Owner, Query(params): Query<LocalParams>) -> Result<Json<LocalStatus>> {
    site.app.models.local.status(&params.name).await.map(Json).map_err(local_problem)
}

/// Start or resume a local model's download
#[utoipa::path(post, path = "/ui/models/local", params(LocalParams), responses((status = OK, body = LocalStatus)))]
pub async fn download(site: Shared, owner: Owner, Query(params): Query<LocalParams>) -> Result<Json<LocalStatus>> {
    site.app.models.local.download(&params.name).await.map_err(local_problem)?;
    local_status(site, owner, Query(params)).await
}

/// Pause a local model's download
#[utoipa::path(delete, path = "/ui/models/local", params(LocalParams), responses((status = OK, body = LocalStatus)))]
pub async fn pause(site: Shared, owner: Owner, Query(params): Query<LocalParams>) -> Result<Json<LocalStatus>> {
    site.app.models.local.pause(&params.name).map_err(local_problem)?;
    local_status(site, owner, Query(params)).await
}

impl From<models::SetupError> for ApiError {
    fn from(error: models::SetupError) -> Self {
        match error {
            models::SetupError::Invalid(message) => Self::invalid(message),
            models::SetupError::TooMany => Self::too_large(error.to_string()),
            models::SetupError::Damaged { .. } => Self::new(500, "models_damaged", error.to_string()),
            models::SetupError::Unusable(failure) => Self::new(424, &failure.code, failure.message),
            models::SetupError::Unwritable(cause) => Self::internal(cause),
        }
    }
}
