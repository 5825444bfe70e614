//! The OpenAPI description, made from the handlers and the server functions.

use super::routes;
use crate::api;
use crate::error::ErrorEnvelope;
use serde_json::{Map, Value, json};
use utoipa::OpenApi;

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
    let mut whole = Head::openapi();
    whole.merge(api::Description::openapi());
    for group in [routes::ui(), routes::openai(), routes::operations()] {
        whole.merge(group.into_openapi());
    }
    let mut description = json!(whole);
    description["components"]["securitySchemes"] = json!({ "token": { "type": "http", "scheme": "bearer" } });
    description["components"]["schemas"]["Provider"]["enum"] = json!(models::providers());
    description["security"] = json!([{ "token": [] }]);

    let mut paths = Map::new();
    for (path, mut methods) in description["paths"].as_object().cloned().unwrap_or_default() {
        let path = path.replace("{*", "{");
        for (method, operation) in methods.as_object_mut().into_iter().flatten() {
            let name = path.replace(['{', '}'], "").replace('/', "_");
            operation["operationId"] = format!("{method}{name}").into();
            complete(operation, &description);
        }
        methods["parameters"] = path_parameters(&path);
        paths.insert(path, methods);
    }
    description["paths"] = paths.into();
    description
}

fn path_parameters(path: &str) -> Value {
    let names = path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
    names.map(|name| json!({ "name": name, "in": "path", "required": true, "schema": { "type": "string" } })).collect()
}

fn complete(operation: &mut Value, description: &Value) {
    // utoipa tags a server function with the name of its module.
    if let Some(fields) = operation.as_object_mut() {
        fields.shift_remove("tags");
    }
    if let Some(Value::Array(parameters)) = operation.get_mut("parameters") {
        for parameter in parameters {
            // utoipa calls a u32 an int32.
            if parameter["schema"]["format"] == "int32" {
                parameter["schema"]["format"] = "int64".into();
                parameter["schema"]["maximum"] = u32::MAX.into();
            }
        }
    }
    // A body that is left out counts as `{}`.
    let body = operation.pointer("/requestBody/content/application~1json/schema/$ref").and_then(Value::as_str);
    if let Some(schema) = body.and_then(|name| description.pointer(name.trim_start_matches('#'))) {
        operation["requestBody"]["required"] = schema.get("required").is_some().into();
    }
    operation["responses"]["default"] = json!({
        "description": "The cause and the remedy",
        "content": { "application/json": { "schema": { "$ref": "#/components/schemas/ErrorEnvelope" } } },
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    fn operations(part: utoipa::openapi::OpenApi) -> BTreeSet<String> {
        let mut found = BTreeSet::new();
        for (path, methods) in json!(part)["paths"].as_object().unwrap() {
            for method in methods.as_object().unwrap().keys() {
                found.insert(format!("{} {path}", method.to_uppercase()));
            }
        }
        found
    }

    fn server_functions() -> BTreeSet<String> {
        leptos::server_fn::axum::server_fn_paths().map(|(path, method)| format!("{method} {path}")).collect()
    }

    #[test]
    fn each_server_function_is_described_where_it_is_served() {
        assert_eq!(operations(api::Description::openapi()), server_functions());
    }

    #[test]
    fn only_operations_with_an_id_in_their_path_have_a_route_handler() {
        let handled = operations(routes::ui().into_openapi());
        assert_eq!(handled.iter().find(|operation| !operation.contains('{')), None);
    }
}
