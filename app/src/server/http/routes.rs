//! Every route that needs credentials, and the OpenAPI description that their handlers make.

use super::{
    Site, accounts, attachments, code, conversations, events, extensions, highlight, history, login, metrics, models,
    openai, permissions,
};
use crate::api::ErrorEnvelope;

use serde_json::{Value, json};
use std::sync::Arc;
use utoipa::OpenApi;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

type Routes = OpenApiRouter<Arc<Site>>;

pub fn ui() -> Routes {
    Routes::new()
        .routes(routes!(conversations::list, conversations::create))
        .routes(routes!(conversations::configure, conversations::delete))
        .routes(routes!(conversations::restore))
        .routes(routes!(conversations::snapshot))
        .routes(routes!(events::stream))
        .routes(routes!(events::poll))
        .routes(routes!(conversations::send))
        .routes(routes!(conversations::change_queued))
        .routes(routes!(conversations::cancel))
        .routes(routes!(history::changes))
        .routes(routes!(history::undo))
        .routes(routes!(history::redo))
        .routes(routes!(history::fork))
        .routes(routes!(history::export))
        .routes(routes!(history::erase))
        .routes(routes!(history::share))
        .routes(routes!(history::search))
        .routes(routes!(permissions::answer))
        .routes(routes!(permissions::permit))
        .routes(routes!(permissions::revoke))
        .routes(routes!(permissions::get, permissions::put))
        .routes(routes!(permissions::try_call))
        .routes(routes!(permissions::tracked))
        .routes(routes!(attachments::upload))
        .routes(routes!(attachments::view, attachments::remove))
        .routes(routes!(attachments::image))
        .routes(routes!(attachments::upload_piece))
        .routes(routes!(attachments::set_folder))
        .routes(routes!(attachments::next_job))
        .routes(routes!(attachments::finish_job))
        .routes(routes!(code::citations))
        .routes(routes!(code::citation))
        .routes(routes!(code::file))
        .routes(routes!(code::find))
        .routes(routes!(code::tree))
        .routes(routes!(highlight::highlight))
        .routes(routes!(models::list, models::save, models::remove))
        .routes(routes!(models::offered))
        .routes(routes!(models::test))
        .routes(routes!(models::local_status, models::download, models::pause))
        .routes(routes!(extensions::list))
        .routes(routes!(extensions::switch))
        .routes(routes!(extensions::file))
        .routes(routes!(extensions::render))
        .routes(routes!(extensions::memories))
        .routes(routes!(extensions::edit_memory, extensions::forget))
        .routes(routes!(accounts::list, accounts::add))
        .routes(routes!(accounts::change, accounts::remove))
        .routes(routes!(accounts::add_token))
        .routes(routes!(accounts::revoke_token))
        .routes(routes!(login::sign_out))
}

pub fn openai() -> Routes {
    Routes::new().routes(routes!(openai::models)).routes(routes!(openai::complete))
}

pub fn operations() -> Routes {
    Routes::new().routes(routes!(metrics::metrics))
}

#[derive(OpenApi)]
#[openapi(
    info(
        title = "Codumentor",
        description = "The routes under /v1 need --openai-api.",
        license(name = "MIT OR Apache-2.0")
    ),
    components(schemas(ErrorEnvelope))
)]
struct Head;

/// With what all routes have in common filled in: credentials, errors, and the parameters in their paths.
pub fn description() -> Value {
    let mut description =
        json!(Routes::with_openapi(Head::openapi()).merge(ui()).merge(openai()).merge(operations()).into_openapi());
    description["components"]["securitySchemes"] = json!({ "token": { "type": "http", "scheme": "bearer" } });
    description["security"] = json!([{ "token": [] }]);
    let error = json!({ "description": "The cause and the remedy", "content": { "application/json": { "schema": { "$ref": "#/components/schemas/ErrorEnvelope" } } } });
    let mut paths = serde_json::Map::new();
    for (path, mut methods) in description["paths"].as_object().cloned().unwrap_or_default() {
        let path = path.replace("{*", "{");
        let names = path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
        let parameters: Value = names
            .map(|name| json!({ "name": name, "in": "path", "required": true, "schema": { "type": "string" } }))
            .collect();
        for (method, operation) in methods.as_object_mut().into_iter().flatten() {
            // utoipa calls a u32 an int32.
            let schemas = operation
                .get_mut("parameters")
                .and_then(Value::as_array_mut)
                .into_iter()
                .flatten()
                .map(|parameter| &mut parameter["schema"]);
            for schema in schemas.filter(|schema| schema["format"] == "int32") {
                (schema["format"], schema["maximum"]) = ("int64".into(), u32::MAX.into());
            }
            let body = operation.pointer("/requestBody/content/application~1json/schema/$ref").and_then(Value::as_str);
            if let Some(schema) = body.and_then(|name| description.pointer(name.trim_start_matches('#'))) {
                operation["requestBody"]["required"] = schema.get("required").is_some().into();
            }
            operation["responses"]["default"] = error.clone();
            operation["operationId"] = format!("{method}{}", path.replace(['{', '}'], "").replace('/', "_")).into();
        }
        methods["parameters"] = parameters;
        paths.insert(path, methods);
    }
    description["paths"] = paths.into();
    description
}
